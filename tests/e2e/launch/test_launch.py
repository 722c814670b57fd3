"""Under `hookline run`, a command and its descendants have the status and the output that they have alone."""

import os
import platform
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import HOOKLINE, PROGRAMS, PYTHON, Report, execute, need, start, wait_until
from harness.toolchains import debian_go, go_environment

METHODS = ["--methods"]
WAYS = "execve execv execvp execvpe execl execlp execle fexecve execveat SYS_execve SYS_execveat posix_spawn posix_spawnp system popen".split()
BINDINGS = {"lazy": ["-Wl,-z,lazy"], "now": ["-Wl,-z,now"], "no PLT": ["-fno-plt"], "no PLT or RELRO": ["-fno-plt", "-Wl,-z,norelro"]}


def as_alone(hookline, *command, options=(), **settings):
    alone = execute(*command, status=None, **settings)
    report = hookline.run(*command, options=options, status=alone.returncode, **settings)
    # The table comes after an empty line.
    assert (report.stdout, report.stderr[: len(alone.stderr) + 1]) == (alone.stdout, alone.stderr + "\n")
    return report


@pytest.fixture
def cases(build):
    return build("cases.c")


@pytest.fixture
def loader(cases):
    return re.search(r"interpreter: (.*)]", execute("readelf", "-l", cases).stdout)[1]


def build_go(folder, name, *flags, cgo=0):
    execute(debian_go(), "build", *flags, "-o", folder / f"{name}{cgo}", PROGRAMS / f"{name}.go", env=go_environment(CGO_ENABLED=str(cgo)))
    return folder / f"{name}{cgo}"


@pytest.fixture(scope="module")
def go_program(public_folder):
    return build_go(public_folder, "greets", "-buildmode=pie")


@pytest.fixture(scope="module", params=[0, 1], ids=["static", "cgo"])
def go_launcher(public_folder, request):
    return build_go(public_folder, "launches", cgo=request.param)


@pytest.fixture
def busybox():
    need("busybox")
    if "INTERP" in execute("readelf", "-l", shutil.which("busybox")).stdout:
        pytest.skip("busybox is not static: install busybox-static")
    return "busybox"


@pytest.fixture
def other_root(tmp_path):
    for path in {"/bin/sh", "/bin/true", *(word for word in execute("ldd", "/bin/sh").stdout.split() if word.startswith("/"))}:
        (tmp_path / "root" / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "root" / path[1:])
    return tmp_path / "root"


@pytest.fixture
def large_tls(build):
    return build("large_tls.c", "-shared", "-fPIC", "-DBYTES=4000", name="large_tls.so")


@pytest.fixture
def program_32(build):
    if platform.machine() != "x86_64" or not Path("/lib/ld-linux.so.2").exists():
        pytest.skip("there is no 32-bit loader: install libc6-i386")
    return build("exits_32.s", "-m32", "-nostdlib", "-pie")


def test_a_go_program_without_libc_runs_as_the_command_and_as_any_descendant(hookline, build, go_program):
    assert "greetings" in as_alone(hookline, go_program).stderr
    as_alone(hookline, "sh", "-c", f"{go_program}; echo $?")
    assert as_alone(hookline, build("starts.c", "-static"), "execv", "--", go_program, options=["--launcher", "starts"]).stdout == "execv: 0\n"


def test_valgrind_finds_no_error_of_hooklines(hookline):
    need("valgrind")
    as_alone(hookline, "valgrind", "-q", "--error-exitcode=9", "/bin/true")


def test_a_32_bit_command_or_interpreter_runs_as_alone(hookline, program_32, tmp_path):
    (script := tmp_path / "script").write_text(f"#! {program_32} -x\n")
    script.chmod(0o755)
    for command in ([program_32], [script], ["sh", "-c", f"{script}; echo $?"]):
        as_alone(hookline, *command)


@pytest.mark.parametrize("binding", BINDINGS)
def test_each_way_of_starting_a_program_holds_it_only_if_it_can_be_held(hookline, build, program_32, binding):
    starts = build("starts.c", *BINDINGS[binding])
    report = as_alone(hookline, starts, *WAYS, "--", program_32, env={"PATH": f"/nowhere:{program_32.parent}"})
    assert report.stdout == "".join(f"{way}: {7 << 8}\n" for way in WAYS)

    (ticks := starts.with_name("ticks")).write_text(f'#!/bin/sh\nexec {build("cases.c")} echo a b "$@"\n')
    ticks.chmod(0o755)
    report = hookline.run(starts, *WAYS, "--", ticks, env={"PATH": str(ticks.parent)})
    assert (len(report.processes), report.count("app.tick"), report.codes) == (len(WAYS), 3 * len(WAYS) - 2, set())


def test_a_child_in_another_root_runs_as_alone(hookline, build, other_root):
    assert "not_held" in as_alone(hookline, "chroot", other_root, "/bin/true").codes
    for ways in (WAYS, ["popen"]):
        report = as_alone(hookline, build("starts.c"), f"root={other_root}", *ways, "--", "/bin/true", env={"PATH": "/bin"})
        assert report.stdout == "".join(f"{way}: 0\n" for way in ways)


def test_a_32_bit_child_of_a_static_parent_runs_as_alone(hookline, build, busybox, program_32):
    library = build("large_tls.c", "-m32", "-nostdlib", "-shared", "-fPIC", "-DBYTES=4000", name="large_tls_32.so")
    with_tls = build("exits_32.s", "-m32", "-nostdlib", "-pie", "-Wl,--no-as-needed", library)
    for program in (program_32, with_tls, f"/lib/ld-linux.so.2 {with_tls}"):
        assert as_alone(hookline, busybox, "sh", "-c", f"{program}; echo $?").stdout == "7\n"
    as_alone(hookline, "env", build("starts.c", "-static"), *WAYS, "--", program_32, env={"PATH": f"/bin:{program_32.parent}"})


def test_a_32_bit_child_of_go_runs_as_alone(hookline, go_launcher, program_32):
    assert as_alone(hookline, go_launcher, program_32).stdout == "exit status 7\n"


def test_a_chrooted_child_of_busybox_runs_as_alone(hookline, busybox, other_root):
    hide = f"mount -t tmpfs none {os.environ['HOOKLINE_CACHE_DIR']}; /usr/bin/printf hidden"
    for words in (["chroot", other_root, "/bin/true"], ["sh", "-c", 'cd "$ROOT";chroot . /bin/true'], ["unshare", "-m", busybox, "sh", "-c", hide]):
        assert "not_held" in as_alone(hookline, "env", busybox, *words, env={"ROOT": str(other_root)}).codes


def test_a_chrooted_child_of_a_busybox_script_runs_as_alone(hookline, busybox, other_root, tmp_path):
    (script := tmp_path / "script").write_text(f"#!{shutil.which(busybox)} sh\n#{'.' * 3000}\nchroot {other_root} /bin/true\n")
    script.chmod(0o755)
    for command in ([script], [busybox, "sh", "-e", script]):
        as_alone(hookline, *command)


def test_a_chrooted_child_of_go_runs_as_alone(hookline, go_launcher, other_root):
    assert as_alone(hookline, go_launcher, "/bin/true", env={"ROOT": str(other_root)}).stdout == "<nil>\n"


def test_a_chrooted_child_of_a_static_parent_runs_as_alone_even_if_its_tls_is_large(hookline, build, other_root, large_tls):
    (other_root / str(large_tls)[1:]).parent.mkdir(parents=True)
    shutil.copy(large_tls, other_root / str(large_tls)[1:])
    shutil.copy(build("starts.c", "-Wl,--no-as-needed", large_tls), other_root)
    assert as_alone(hookline, build("starts.c", "-static"), "root=.", "execv", "--", "/starts", cwd=other_root).stdout == "execv: 0\n"


def test_a_program_behind_a_go_launcher_has_a_notice_or_is_exact_if_that_is_named(hookline, go_launcher, cases):
    report = as_alone(hookline, go_launcher, cases, "ticks", options=["--launcher", go_launcher.name[:-1]])
    assert "late_attach" in report.codes and f"add --launcher {go_launcher.name} if" in report.notice("behind_launcher")
    assert "no process was found" not in report.stderr
    for name in (go_launcher, f"other,{go_launcher.name}"):
        report = as_alone(hookline, "env", go_launcher, cases, "ticks", options=["--launcher", name])
        assert (report.count("app.tick"), report.codes) == (1000, set())


def test_a_check_that_names_the_runtime_does_not_pass_over_a_program_that_was_missed(hookline, go_launcher, cases):
    script = f"{cases} echo a; {go_launcher} {cases} ticks"
    hookline.run("sh", "-c", script, options=["--fail-if", "hookline:app.tick.count > 500"], status=1)


@pytest.mark.parametrize("name", ["", "--methods", "sup*", "folder/"])
def test_a_launcher_needs_a_name(name):
    assert "a program's name" in execute(HOOKLINE, "run", "--launcher", name, "--", "true", status=125).stderr


def test_a_program_behind_tini_and_gosu_is_exact(hookline, cases):
    need("tini-static", "gosu")
    report = as_alone(hookline, "tini-static", "-s", "-p", "SIGTERM", "--", "gosu", "nobody", cases, "echo", "mount", "tini-static")
    assert (report.count("app.tick"), report.codes) == (2, set())


def test_tini_does_not_get_the_library_for_a_program_that_could_not_bear_it(hookline, busybox, program_32, other_root):
    need("tini-static")
    for words in ([program_32], [busybox, "chroot", other_root, "/bin/true"]):
        as_alone(hookline, "tini-static", "-s", "--", *words)


@pytest.fixture
def static_shell(busybox, tmp_path):
    (tmp_path / "sh").symlink_to(shutil.which(busybox))
    return tmp_path / "sh"


def test_a_static_shell_holds_the_programs_that_its_line_names_by_path(hookline, static_shell, cases):
    report = as_alone(hookline, static_shell, "-c", f"echo a | {cases} ticks 2>&1 && ({cases} ticks); true\nexec {cases} ticks")
    assert (report.count("app.tick"), report.codes) == (3000, set())


def test_a_static_env_holds_a_program_that_it_names_by_path(hookline, static_shell, cases, other_root):
    (env := static_shell.with_name("env")).symlink_to(static_shell.resolve())
    for command in ([cases, "ticks"], [static_shell, "-c", f"{cases} ticks"]):
        report = as_alone(hookline, env, "A=b", *command)
        assert (report.count("app.tick"), report.codes) == (1000, set())
    as_alone(hookline, env, "A=b", "chroot", other_root, "/bin/true")


@pytest.mark.parametrize("line", ["true; {}", "echo `{}`", 'echo "$({})"', "true &{}", "A=b {}", "exec {}", "eval {}", "true >&2\n{}", "/bin/true|{}"])
def test_a_static_shell_does_not_get_the_library_if_any_command_could_not_bear_it(hookline, static_shell, other_root, program_32, line):
    for command in (program_32, f"chroot {other_root} /bin/true"):
        as_alone(hookline, static_shell, "-c", line.format(command) + "; wait")


def test_a_shell_can_evaluate_its_environment(hookline):
    script = 'eval "$(env | grep -e ^LD_ -e ^HOOKLINE_)"; echo done'
    assert as_alone(hookline, "/bin/bash", "-euc", script, options=METHODS).stdout == "done\n"


def test_a_thread_with_a_small_stack_can_pass_on_a_large_environment(hookline, build, program_32):
    env = {f"V{number}": "" for number in range(20_000)}
    ways = ["execve", "posix_spawn", "posix_spawn", "system"]
    for program in (program_32, build("starts.c", "-static")):
        as_alone(hookline, build("starts.c"), "small_stack", *ways, "--", program, env=env)


def test_static_tls_that_is_widely_aligned_loads_and_the_report_says_so(hookline, build, cases):
    library = build("large_tls.c", "-shared", "-fPIC", "-DBYTES=8", "-DALIGNMENT=128", name="aligned_tls.so")
    assert as_alone(hookline, "env", f"LD_PRELOAD={library}", cases, "ticks").codes & {"not_held", "late_attach"}


def test_a_loader_that_is_run_as_a_program_and_not_held_has_a_notice(hookline, loader, cases):
    assert hookline.run("env", "-i", loader, cases, "echo", "a").codes & {"not_held", "late_attach"}


def test_large_static_tls_loads_when_the_loader_is_the_command(hookline, loader, cases, large_tls):
    report = as_alone(hookline, loader, "--preload", large_tls, cases, "echo", "", "a b")
    assert (report.count("app.tick"), report.codes) == (2, set())
    as_alone(hookline, loader, "--preload", large_tls, "--argv0", "name", "/bin/cat", "/proc/self/comm", "/proc/self/cmdline")


def test_large_static_tls_leaves_no_tunables_behind(hookline, large_tls):
    as_alone(hookline, "env", f"LD_PRELOAD={large_tls}", "printenv", "GLIBC_TUNABLES")


@pytest.mark.parametrize("privilege", ["chmod u+s", "chmod g+s", "chmod 4711", "setcap cap_net_bind_service=ep"])
def test_a_privileged_program_with_large_static_tls_runs(hookline, build, large_tls, privilege):
    need(privilege.split()[0], "gosu")
    program = build("starts.c", "-Wl,--no-as-needed", large_tls, name=re.sub(r"\W", "_", privilege))
    execute(*privilege.split(), program)
    for launcher in (["env"], [build("starts.c", "-static"), "execv", "--"]):
        as_alone(hookline, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *launcher, program)
    for user in ("nobody", "sync"):  # the second is a program's name too
        as_alone(hookline, "gosu", user, program)
    assert "not_held" not in as_alone(hookline, program).codes  # root gains nothing from it


def test_large_static_tls_loads_when_the_effective_user_is_not_the_real_one(hookline, build, large_tls):
    as_alone(hookline, "setpriv", "--euid=65534", build("starts.c", "-Wl,--no-as-needed", large_tls))


@pytest.mark.parametrize("flags", [[], ["-DPER_THREAD"], ["-DPER_THREAD", "-fuse-ld=gold", "-Wl,-z,now,--hash-style=sysv"]])
def test_a_programs_own_allocator_starts_as_it_does_alone(hookline, build, flags):
    allocator = build("allocator.c", "-shared", "-fPIC", *flags, name="allocator.so")
    command = ["env", f"LD_PRELOAD={allocator}", "ALLOCATOR_SETTING=mine", build("starts.c"), "posix_spawn", "--", build("starts.c", "-static")]
    report = as_alone(hookline, *command)
    assert (report.stdout, report.codes - {"nothing_seen"}) == ("posix_spawn: 0\nsetting: mine\n", set())


def test_a_cpp_program_can_catch_running_out_of_memory(hookline, build):
    assert as_alone(hookline, build("exhausts.cpp")).stderr.startswith("caught\ncaught\n")
    assert hookline.run(HOOKLINE, "run", "--", build("exhausts.cpp")).stderr.startswith("caught\ncaught\n")


def test_a_signal_handler_in_a_library_uses_tls_without_malloc(hookline, build):
    library = build("samples.c", "-shared", "-fPIC", name="samples.so")
    assert as_alone(hookline, "env", f"LD_PRELOAD={library}", "true").stdout == "11 samples, 0 bytes\n"


def test_a_filter_that_is_inherited_from_a_static_parent_kills_nothing(hookline, build):
    as_alone(hookline, build("sandboxes.c", "-static"), "exec", build("sandboxes.c"), "then", "/bin/true", options=["--launcher", "sandboxes"])


def test_a_sandbox_can_look_up_a_symbol_of_a_library_that_is_not_yet_attached(hookline, build):
    """lld lets a library's segments share pages, and such a library is attached only after its relocation."""
    need("ld.lld")
    plugin = build("foreign.c", "-DHOOKLINE_DISABLE", "-shared", "-fPIC", "-fuse-ld=lld", name="plugin.so")
    as_alone(hookline, build("sandboxes.c"), "load", plugin, options=["--adapter", PROGRAMS / "foreign.toml"])


def test_a_sandbox_that_forbids_opening_files_can_still_execute(hookline, build):
    static = build("starts.c", "-static")
    assert as_alone(hookline, build("starts.c"), "confined", "execv", "--", static).stdout == "execv: 0\n"


def test_the_users_own_audit_library_stays_where_hooklines_is_withheld(hookline):
    report = hookline.run("env", "VALGRIND_LAUNCHER=x", "printenv", "LD_AUDIT", env={"LD_AUDIT": "/a.so:/b.so"})
    assert report.stdout == "/a.so:/b.so\n"


@pytest.mark.parametrize("options", [[], METHODS])
def test_a_script_can_give_pythonpath_a_default(hookline, tmp_path, options):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/mine.py").write_text("divmod(1, 1); print('mine')")
    report = as_alone(hookline, "sh", "-c", f"PYTHONPATH=${{PYTHONPATH:-lib}} {PYTHON} -c 'import mine'", options=options, cwd=tmp_path)
    assert (report.stdout, report.count("method", method="builtins.divmod")) == ("mine\n", len(options))


def test_neither_a_script_nor_a_runtime_sees_a_switch(hookline):
    need("ruby", "php")
    script = f"""
        printenv PYTHONPATH JAVA_TOOL_OPTIONS USE_ZEND_DTRACE RUBYOPT
        {PYTHON} -c 'import os, sys; print(os.getenv("PYTHONPATH"), sys.path)'
        {PYTHON} -W ignore -BS -c 'import sys; print(sys.path)'
        ruby -e 'p ENV["RUBYOPT"], ENV["PYTHONPATH"], $VERBOSE'
        ruby --disable=rubyopt -e 'p ENV["RUBYOPT"]'
        php -r 'var_dump(getenv("USE_ZEND_DTRACE"), get_loaded_extensions(), get_loaded_extensions(true));'"""
    as_alone(hookline, "sh", "-c", script, options=METHODS, env={"RUBYOPT": "-W0 --disable-gems"})


def test_a_python_that_takes_getenv_from_its_got_gets_the_bridge(hookline, build):
    """conda's and Arch's are compiled so. This program stands in for one: it is known by what it exports."""
    program = build("reads_pythonpath.c", "-fno-plt", "-rdynamic")
    offered, _, own = hookline.run(program, options=METHODS, env={"PYTHONPATH": "/mine"}).stdout.partition(":")
    assert (Path(offered, "sitecustomize.py").exists(), own) == (True, "/mine\n")


def test_java_says_nothing_of_its_switch(hookline):
    need("java")
    report = as_alone(hookline, "sh", "-c", "java -Xshare:auto -version 2>&1 | head -1", options=METHODS)
    assert "version" in report.stdout and report.count("method") > 0


def test_java_gets_its_switches_as_options_which_yield_to_the_users(hookline, tmp_path):
    """JDK 8 would ignore a -XX:Flags in the environment, and any JVM reads only the last one."""
    need("java")
    (tmp_path / "own.flags").write_text("+ExitOnOutOfMemoryError\n")
    java = ["java", f"-XX:Flags={tmp_path}/own.flags", "-XX:-DTraceMethodProbes", "-XX:+PrintFlagsFinal", "-version"]
    report = hookline.run(*java, options=["--events", "method,hotspot.monitor_contended"])
    flags = dict(re.findall(r"(DTraceM\w+|ExitOnOutOfMemoryError) += (\w+)", report.stdout))
    assert flags == {"DTraceMethodProbes": "false", "DTraceMonitorProbes": "true", "ExitOnOutOfMemoryError": "true"}


def test_a_jvm_without_probes_gets_no_option_since_it_might_refuse_it(hookline, tmp_path):
    need("java", "objcopy")
    home = Path(shutil.which("java")).resolve().parents[1]
    (tmp_path / "server").mkdir()
    execute("objcopy", "--remove-section=.note.stapsdt", home / "lib/server/libjvm.so", tmp_path / "server/libjvm.so")
    script = f"mount --bind {tmp_path}/server/libjvm.so {home}/lib/server/libjvm.so; java -XX:+PrintCommandLineFlags -version"
    assert "method is not counted" in as_alone(hookline, "unshare", "-m", "sh", "-c", script, options=METHODS).notice("methods_unavailable")


@pytest.mark.alone
@pytest.mark.parametrize("hide", ["mount -t tmpfs none {0}", "mount --bind -o noexec {0} {0}"])
def test_runtimes_that_cannot_load_from_the_cache_run_and_the_report_says_so(hookline, hide):
    need("java", "ruby")
    hookline.run("true")
    script = hide.format(os.environ["HOOKLINE_CACHE_DIR"]) + "; java -version && ruby -e 'def f = sleep(0.3); f; puts 1'"
    report = as_alone(hookline, "unshare", "-m", "sh", "-c", script, options=METHODS)
    assert report.stdout == "1\n" and not report.rows("method")
    assert "cache is hidden" in report.notice("methods_off")


def test_ruby_runs_without_its_switch_if_only_that_file_is_hidden(hookline):
    need("ruby")
    script = 'mount -t tmpfs none /mnt; cp -a "$0"/*audit* /mnt; mount --bind /mnt "$0"; ruby -e "puts 1"'
    report = hookline.run("unshare", "-m", "sh", "-c", script, os.environ["HOOKLINE_CACHE_DIR"], options=METHODS)
    assert (report.stdout, report.codes) == ("1\n", {"methods_off"})


@pytest.mark.parametrize("jit", ["off", "tracing", "function"])
@pytest.mark.parametrize("option", ["--methods", "--classes"])
def test_php_recurses_as_deep_as_alone_and_keeps_its_jit(hookline, option, jit):
    need("php")
    settings = ["-dopcache.enable_cli=1", "-dopcache.jit_buffer_size=16M", f"-dopcache.jit={jit}", "-dopcache.optimization_level=0"]
    report = as_alone(hookline, "php", *settings, PROGRAMS / "recursion.php", options=[option])
    assert report.stdout == f"50000\n20000\njit: {int(jit != 'off')}\n"
    calls = {"main": 1, "depth": 70_002, "{closure}": 1, "step": 5000}
    assert (report.by_label("method", "method"), report.count("class_load")) == (calls if option == "--methods" else {}, 1)


def test_php_is_counted_once_if_the_user_has_set_its_switch(hookline):
    need("php")
    report = hookline.run("php", PROGRAMS / "account.php", options=METHODS, env={"USE_ZEND_DTRACE": "1"})
    assert report.count("method", method="Counter::step") == 5000


def test_without_the_audit_library_the_switches_are_in_the_environment(hookline):
    report = hookline.run("printenv", "USE_ZEND_DTRACE", "RUBYOPT", "JAVA_TOOL_OPTIONS", "PYTHONPATH", options=[*METHODS, "--no-hold"])
    assert len(report.stdout.splitlines()) == 4


def test_an_adapters_own_switch_is_in_the_environment(hookline, tmp_path):
    (adapter := tmp_path / "db.toml").write_text(
        'runtime = "db"\n[switches.on]\nvariable = "DB_OPTIONS"\nvalue = "-v"\nappend = true\n[[event]]\nname = "query"\nprobe = "query"\nswitch = "on"\n'
    )
    options = ["--adapter", adapter, "--events", "db.query"]
    assert hookline.run("printenv", "DB_OPTIONS", options=options, env={"DB_OPTIONS": "-x"}).stdout == "-x -v\n"


@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGTSTP])
def test_a_stopped_collector_is_waited_for_once_and_is_exact_when_it_goes_on(root, cases, tmp_path, stop):
    """Each exec used to wait for five seconds, so these would outlast the harness's patience."""
    script = f"read go; for i in $(seq 20); do {cases} echo a; {PYTHON} -c ''; done; touch missed; read go; {cases} ticks"
    command = [HOOKLINE, "run", *METHODS, "--json", tmp_path / "report.json", "--", "sh", "-c", f"echo ready; {script}"]
    collector = start(*command, cwd=tmp_path, process_group=0)
    collector.stdout.readline()
    collector.send_signal(stop)
    wait_until(lambda: "T (stopped)" in Path(f"/proc/{collector.pid}/status").read_text())
    print(file=collector.stdin, flush=True)
    wait_until((tmp_path / "missed").exists)
    collector.send_signal(signal.SIGCONT)
    wait_until(lambda: "poll" in Path(f"/proc/{collector.pid}/wchan").read_text())
    report = Report(tmp_path / "report.json", *collector.communicate("\n"))
    assert report.count("app.tick", who="main") == 1000
    assert "cases" in report.notice("not_held") + report.notice("late_attach")


@pytest.mark.alone
def test_a_runtime_behind_a_static_wrapper_is_switched_on_if_that_is_named_and_else_the_report_says_so(hookline, build, tmp_path):
    need("ruby")
    (script := tmp_path / "script").write_text("#!/usr/bin/env ruby\ndef step = 1\n7.times { step }\nsleep 0.3\n")
    script.chmod(0o755)
    command = [build("starts.c", "-static"), "execv", "--", script]
    report = hookline.run(*command, options=METHODS)
    assert "methods_off" in report.codes and "--launcher starts " in report.notice("behind_launcher")
    report = hookline.run(*command, options=[*METHODS, "--launcher", "starts"])
    assert (report.count("method", method="Object#step"), report.codes) == (7, {"switch_set"})
