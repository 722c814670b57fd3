"""bpftrace runs the programs of `hookline script` and the shipped tools, and they count as hookline does.

All of them watch one run of a target, which waits until they are attached."""

import os
import platform
import re
import shlex
import shutil

import pytest
from generated_program import GeneratedTrace, script

from harness import HOOKLINE, PROGRAMS, PYTHON, ROOT, TIMEOUT, account_in, ask, execute, maps_in, need, start
from harness.bpftrace_program import ATTACHED, Trace, waiting
from harness.builds import debian_builds

TOOLS = ROOT / "bpf/tools"
ADAPTER = ["--adapter", PROGRAMS / "script_target.toml"]
TOOLS_BY_RUNTIME = {
    "hotspot": ["gc_pauses", "slow_gcs", "class_loads", "method_counts"],
    "cpython": ["gc_pauses", "slow_gcs", "class_loads"],
    "ruby": ["gc_pauses", "slow_gcs", "class_loads", "method_counts", "exceptions"],
    "php": ["class_loads", "method_counts", "exceptions"],
    "hookline": ["gc_pauses", "slow_gcs", "class_loads", "method_counts", "exceptions"],
}


def tool_path(tool, runtime):
    return TOOLS / ("gc_pauses.bt" if tool == "gc_pauses" else f"{tool}_{runtime}.bt")


@pytest.fixture
def private(public_folder):
    """Gives the words that start a copy of one of Debian's runtimes."""
    return lambda runtime: next(build for build in debian_builds() if build.runtime == runtime).command(public_folder, private=True)


@pytest.fixture
def watch(hookline, tmp_path):
    """Gives the generated program's trace, each tool's, hookline's report and the target's account."""

    def watch(target, options=(), runtime=None, file=None, slow_ms="0", line="\n"):
        trace = GeneratedTrace(target.pid, tmp_path, *([file] if file else ["--pid", target.pid]), *options)
        tools = {
            tool: Trace(tool_path(tool, runtime), target.pid, tmp_path / f"{tool}.out", [slow_ms] * (tool == "slow_gcs"))
            for tool in TOOLS_BY_RUNTIME.get(runtime, [])
        }
        for each in (trace, *tools.values()):
            each.await_probes()
        attached = hookline.attach(target.pid, options=[*options, "--max-overhead", "off"])
        account = account_in(target.communicate(line, timeout=TIMEOUT)[0])
        for each in (trace, *tools.values()):
            each.collect()
        return trace, tools, attached.report(interrupt=False), account

    return watch


@pytest.fixture
def program(build, tmp_path):
    """A private copy, so that no other test's probes are on its file."""
    return shutil.copy(build("script_target.c"), tmp_path)


def test_every_shipped_tool_is_run_here_and_says_how_to_run_it():
    tested = {tool_path(tool, runtime) for runtime, tools in TOOLS_BY_RUNTIME.items() for tool in tools}
    assert set(TOOLS.iterdir()) == tested
    for tool in tested:
        assert os.access(tool, os.X_OK) and f"-p PID {tool.name}" in tool.read_text()


def test_hotspot(watch, private, tmp_path):
    need("java", "javac")
    execute("javac", "-d", tmp_path, PROGRAMS / "script_target.java")
    jvm = waiting(*private("hotspot"), "-XX:+UseSerialGC", "-Xmx32m", "-XX:+DTraceMethodProbes", "-cp", tmp_path, "Scripted")
    trace, tools, report, beans = watch(jvm, ["--methods", "--classes"], "hotspot")

    assert trace["gc"] == report.by_label("gc", "collector") == beans and beans["Copy"] > 2
    assert {name: trace.timed("gc_ns", name) for name in beans} == beans
    assert trace["gc_cause"] == {"Copy,Allocation Failure": beans["Copy"], "MarkSweepCompact,System.gc()": 1}
    assert trace["gc_pause"] == trace.timed("gc_pause_ns") == tools["gc_pauses"]["pauses"] == report.count("gc_pause")
    others = report.by_label("vm_pause", "operation")
    assert trace["vm_pause"].keys() >= others.keys() and trace["vm_pause"]["ThreadDump"] == others["ThreadDump"] == 3
    assert trace.timed("vm_pause_ns", "ThreadDump") == 3 <= tools["gc_pauses"]["vm_pauses"]
    assert tools["gc_pauses"]["stopped_ns"] > tools["gc_pauses"]["total_ns"]
    assert sorted(tools["slow_gcs"].column(3)) == sorted(name for name in beans for _ in range(beans[name]))

    classes = {name.replace("/", "."): count for name, count in trace["class_load"].items()}
    assert classes == report.by_label("class_load", "class") and classes["Scripted$Late"] == 1
    assert sorted(tools["class_loads"].column(2)) == sorted(trace["class_load"])

    assert trace["method"]["Scripted,fibonacci"] == report.count("method", method="Scripted.fibonacci") == 1973
    assert tools["method_counts"]["calls"]["Scripted,fibonacci"] == 1973
    assert trace["method_total_ns"]["Scripted,fibonacci"] > 0
    assert "stays empty" not in trace.text


def test_pauses_are_sorted_by_their_operations(watch, build, tmp_path):
    target = start(shutil.copy(build("stopping.c"), tmp_path))
    assert ask(target, "") == "done"
    words = "Collect stop go stop Dump Revoke go stop Revoke CollectYoung go stop Collec go stop Exit exit\n"
    trace, _, report, _ = watch(target, ["--adapter", PROGRAMS / "stopping.toml"], line=words)
    assert trace["gc_pause"] == report.count("gc_pause") == 1
    assert trace["vm_pause"] == report.by_label("vm_pause", "operation") == {"none": 1, "Dump": 1, "Collec": 1}


def test_cpython(watch, private):
    (python,) = private("cpython")
    target = waiting(python, PROGRAMS / "script_target.py")
    trace, tools, report, account = watch(target, ["--classes"], "cpython", file=python)

    assert sum(trace["gc_collected"].values()) == account.pop("collected") == sum(map(int, tools["slow_gcs"].column(4)))
    assert trace["gc"] == account
    assert {f"generation {key}": count for key, count in account.items()} == report.by_label("gc", "collector")
    assert trace["gc_pause"] == tools["gc_pauses"].timed("pause_us") == tools["slow_gcs"]["slow"] == sum(account.values())
    assert trace["class_load"] == report.by_label("class_load", "class") == {"colorsys": 1}
    assert tools["class_loads"].column(2) == ["colorsys"]


def test_ruby(watch, private):
    need("ruby")
    options = ["--events", "gc,gc_pause,exception", "--methods", "--classes"]
    trace, tools, report, account = watch(waiting(*private("ruby"), PROGRAMS / "script_target.rb"), options, "ruby")

    assert trace["gc"] == report.by_label("gc", "collector") == {"mark and sweep": account["collections"]}
    assert tools["slow_gcs"]["slow"] == account["collections"]
    assert trace["gc_pause"] == trace.timed("gc_pause_ns") == report.count("gc_pause")
    # The tool has only the USDT probes, which miss the later steps of marking.
    assert account["collections"] <= tools["gc_pauses"]["pauses"] <= trace["gc_pause"]
    assert trace["exception"] == tools["exceptions"]["exceptions"] == report.by_label("exception", "type") == {"KeyError": 70}
    assert trace.omissions == [] and "\nuprobe:" in trace.text
    assert trace["class_load"] == report.by_label("class_load", "class") == {"shellwords": 1}
    assert tools["class_loads"].column(2) == ["shellwords"]
    assert (trace["method"]["Counter,step"], trace["method"]["Counter,fail"]) == (500, 70)
    assert trace["method"] == tools["method_counts"]["calls"]


def test_php(watch, private):
    need("php")
    target = waiting(*private("php"), PROGRAMS / "script_target.php", env={**os.environ, "USE_ZEND_DTRACE": "1"})
    trace, tools, report, _ = watch(target, ["--methods"], "php")

    calls = {key.replace(",", ""): count for key, count in trace["method"].items()}
    assert calls == report.by_label("method", "method") and (calls["Counter::step"], calls["fail"]) == (5000, 70)
    assert trace.timed("method_ns") == sum(calls.values())
    assert (tools["method_counts"]["calls"]["Counter,step"], tools["method_counts"]["calls"][",fail"]) == (5000, 70)
    assert trace["exception"] == tools["exceptions"]["exceptions"] == report.by_label("exception", "type") == {"RangeException": 70}
    assert trace["class_load"] == tools["class_loads"]["loads"] == report.count("class_load") == 1
    assert [line.partition(":")[0] for line in trace.omissions] == ["gc is left out", "gc_cause is left out", "gc_pause is left out", "class_load is incomplete"]


def test_the_standard_hooks(watch, program):
    options = ["--events", "gc,gc_pause,exception", "--methods", "--classes"]
    trace, tools, report, account = watch(waiting(program), options, "hookline", slow_ms="25")
    rounds = account["rounds"]

    assert trace["gc"] == report.by_label("gc", "collector") == {"young": rounds, "full": 1}
    assert trace["gc_freed_bytes"] == {"young": 4096 * rounds, "full": 4096}
    assert trace["gc_pause"] == tools["gc_pauses"]["pauses"] == tools["slow_gcs"]["collections"] == rounds + 1
    assert tools["gc_pauses"]["longest_us"] * 1000 >= account["pause_ns"]
    assert tools["slow_gcs"].lines[-1][3:] == ["4096", "full"] and tools["slow_gcs"]["slow"] < rounds
    assert trace["method"] == tools["method_counts"]["calls"] == report.by_label("method", "method") == {"Main.run": rounds}
    assert trace["exception"] == tools["exceptions"]["exceptions"] == report.by_label("exception", "type") == {"Oops": rounds}
    assert trace["class_load"] == {"Main": rounds} and tools["class_loads"].column(2) == ["Main"] * rounds


def test_own_hooks_have_named_fields_and_pair_by_token(watch, program):
    trace, _, report, account = watch(waiting(program), ["--events", "app.*"], file=program)
    rounds = account["rounds"]

    assert trace["app_order"] == {"NZ,0,1": rounds / 2, "NZ,-1,1": rounds / 2}
    assert sum(trace["app_order_ns"].values()) == sum(row["sums"]["ns"] for row in report.rows("app.order")) == 5 * rounds
    assert "$comm = str(arg0, arg1);" in trace.text and "// $str = str(" in trace.text

    assert trace["app_job_begun"] == report.by_label("app.job", "token") == {"short": 1, "long": 1, "abandoned": 1}
    assert trace["app_job"] == {"short,ok": 1, "long,failed": 1}
    assert (trace["app_job_start"], trace["app_job_bytes"]) == ({"short,ok": 1, "long,failed": 2}, {"short,ok": 10, "long,failed": 20})
    assert trace["app_job_total_ns"]["long,failed"] - trace["app_job_total_ns"]["short,ok"] > account["pause_ns"] / 2

    # These fill BPF's stack, and most of the first one's fields are past the sixth argument.
    wide = "NZ,NZ,-7,0xbeef,1,2"
    assert (trace["app_wide"], trace["app_wide_h"], trace.timed("app_wide_ns", wide)) == ({wide: rounds}, {wide: 5 * rounds}, rounds)
    assert trace["app_crowded"] == {"a,b,c,1,2": rounds} and report.count("app.crowded") == report.count("app.wide") == rounds
    assert "The label c is left out" in trace.text and "The label d is left out" in trace.text


def test_an_adapter_with_every_pairing_and_hostile_text(watch, program):
    trace, _, report, account = watch(waiting(program), [*ADAPTER, "--events", "db.*"])
    rounds, pause = account["rounds"], account["pause_ns"]

    assert trace["db_stack"] == report.by_label("db.stack", "level") == {"1": 1, "3": 1}
    assert trace["db_stack_total_ns"]["1"] >= pause + trace["db_stack_total_ns"]["3"]
    assert trace["db_outermost"] == trace["db_outermost_levels"] == report.by_label("db.outermost", "level") == {"1": 1}
    assert trace["db_outermost_total_ns"]["1"] >= pause
    assert trace["db_burst"] == report.by_label("db.burst", "first_pool") == {"0": rounds}
    assert trace["db_unwanted_burst"] == report.count("db.unwanted_burst") == 0
    assert trace["db_odd_burst"] == report.by_label("db.odd_burst", "parity") == {"1": rounds / 2}
    assert trace["db_call"] == report.by_label("db.call", "function") == {"1": 1, "2": 1}
    assert list(trace["db_call_total_ns"]) == ["1"] and trace["db_call_total_ns"]["1"] >= pause

    assert trace["db_lock"] == dict.fromkeys(["none,-1", "shared,0", ",1"], rounds / 4) and report.count("db.lock") == rounds * 3 / 4
    tables = trace["db_table"]
    assert tables.pop("u,users") + tables.pop("u,orders") == report.count("db.table", table="u")
    ((odd_name, count),) = tables.items()
    assert odd_name.startswith(',old"\n\x1b[2J') and count == report.count("db.table", table='old"\n\x1b[2J\ufffd')
    assert (trace["db_eight"], sum(trace["db_eight_last"].values())) == (report.by_label("db.eight", "parity"), -7 * rounds)
    if platform.machine() == "x86_64":
        assert trace["db_awkward"] == {"44,1": rounds} and report.count("db.awkward", high="44", low="1") == rounds

    assert trace["db_hostile"] == {f'"; }} BEGIN {{ exit(); }} /*\\x0a\\x1b[2J\\,{mode}': rounds / 4 for mode in range(-1, 3)}
    assert trace.text.replace("\n", "").isprintable()


def test_a_probe_that_nothing_describes_is_counted_by_the_headers_other_line(root, program, tmp_path):
    need("bpftrace")
    text = script(program, "--events", "other:unknown").stdout
    (tmp_path / "hookline.bt").write_text(text)
    (line,) = re.findall(r"sudo (bpftrace .* -c .*)", text)
    output = execute(*shlex.split(line.replace(" ARGUMENTS", "")), cwd=tmp_path).stdout
    assert maps_in(output) == {"other_unknown": account_in(output)["rounds"]}


@pytest.mark.parametrize("name", ["a b é$1'", '"*[x]\\ \x1b[2J { exit(); }'])
def test_an_odd_path_stays_a_path(watch, program, tmp_path, name):
    path = shutil.move(program, tmp_path / name)
    trace, _, _, account = watch(waiting(path), ["--events", "gc_pause"], file=path)
    assert trace["gc_pause"] == account["rounds"] + 1 and "\x1b" not in trace.text


def test_a_process_in_another_mount_namespace(watch, program, tmp_path):
    need("unshare")
    (tmp_path / "inside").mkdir()
    inside = 'mount -t tmpfs none "$1" && cp "$0" "$1/app" && exec "$1/app"'
    trace, _, _, account = watch(waiting("unshare", "-m", "sh", "-c", inside, program, tmp_path / "inside"), ["--events", "gc_pause"])
    assert trace["gc_pause"] == account["rounds"] + 1


def test_a_file_that_bpftrace_cannot_open_is_an_error(root, program, tmp_path):
    assert "colon" in script(shutil.copy(program, tmp_path / "a:b"), status=1).stderr
    target = waiting(program)
    os.unlink(program)
    assert "was deleted or replaced" in script("--pid", target.pid, "--events", "gc", status=1).stderr


def test_a_probe_that_two_files_of_a_process_have_is_left_out(root, build, program):
    library = build("script_target.c", "-shared", "-fPIC", name="twin.so")
    target = waiting(program, env={**os.environ, "LD_PRELOAD": str(library)})
    assert "several files have the probe vm:gc_begin" in script("--pid", target.pid, "--events", "gc", status=1).stderr


def test_a_tools_check_fails_for_two_copies_of_a_runtime_that_has_function_probes(root, tmp_path):
    library = next(build for build in debian_builds() if build.runtime == "ruby").probed_file
    copies = [shutil.copy(library, tmp_path / name) for name in ("one.so", "two.so")]
    target = waiting(PYTHON, "-c", "import ctypes, sys; [*map(ctypes.CDLL, sys.argv[1:])]; print('ready', flush=True); input()", *copies)
    assert "several files have the probe ruby:" in script("--pid", target.pid, "--events", "heap_after_gc_bytes", status=1).stderr


@pytest.mark.parametrize("source", ["script", "tool"])
def test_the_headers_command_attaches_nothing_when_two_files_have_a_probe(root, build, program, tmp_path, source):
    """bpftrace would put a breakpoint at the library's address, but in the program."""
    need("bpftrace")
    library = build("script_target.c", "-shared", "-fPIC", name="twin.so")
    target = waiting(program, env={**os.environ, "LD_PRELOAD": str(library)})
    text = script(program, "--events", "gc_pause").stdout if source == "script" else (TOOLS / "gc_pauses.bt").read_text()
    for name in ("hookline.bt", "gc_pauses.bt"):
        (tmp_path / name).write_text(text)
    command = re.search(r"sudo (.*&&\n// +)?.*-p PID .*", text)[0].replace("\n//", "").replace("sudo", "timeout 30 env")
    path = {"PATH": f"{HOOKLINE.parent}:{os.environ['PATH']}", ATTACHED: "1"}
    refusal = execute("sh", "-c", command.replace("PID", str(target.pid)), cwd=tmp_path, env=path, status=None)
    assert refusal.returncode != 0 and ATTACHED not in refusal.stderr
    assert ("several files have the probe" if source == "tool" else "exceeds the current limit") in refusal.stderr
    assert account_in(target.communicate("\n")[0])["rounds"] > 0


def test_bad_requests_name_the_cause_and_print_no_program(program):
    need("php")
    for words, status, cause in [
        ([], 2, "either a FILE or --pid"),
        (["/no/such/file"], 1, "no such file"),
        (["/bin/true"], 1, "has no probes: name a library"),
        ([program, "--events", "app.ordr"], 2, "app.order"),
        ([program, "--events", "compile"], 1, "no event matches 'compile'"),
        ([shutil.which("php"), "--events", "gc"], 1, "gc is left out: it needs a probe inside zend_gc_collect_cycles"),
    ]:
        result = script(*words, status=status)
        assert cause in result.stderr and not result.stdout
