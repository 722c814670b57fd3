"""A program that runs a copy of its own code lives, and the report says what cannot be counted."""

import os
import platform
import shutil
import signal
from pathlib import Path

import pytest

from harness import FOUR_CAPABILITIES, HOOKLINE, PROGRAMS, RUNTIME, TIMEOUT, Hookline, ask, execute, has_breakpoints, need, need_uprobe_multi, only_capabilities, start, stop_as_a_job, wait_until
from harness.builds import AS_IS, NO_NOTES
from harness.containers import Unit
from harness.serving import Namespace, Server

ADAPTER = ["--adapter", PROGRAMS / "plain_probe.toml"]
BY_LIBRARY, BY_ITSELF = ["mmap", "munmap", "mremap", "file"], ["mremap", "file"]
BY_SYSCALL = "-DBY_LIBC_SYSCALL"
LIBRARIES = {"library": [], "library by syscall": [BY_SYSCALL]}
PLUGINS = {
    "plugin": [],
    "plugin by syscall": [BY_SYSCALL],
    "plugin that moves as it is loaded": ["-DMOVES_WHEN_LOADED"],
    "plugin whose first part is code": ["-Wl,-z,noseparate-code"],
    "plugin for large pages": ["-Wl,-z,max-page-size=0x10000"],
}
PLUGINS_OF_ONE_WAY = {"plugin without madvise": ["-DONLY_BY_MREMAP"], "plugin without mprotect": ["-DONLY_THROUGH_FILE"]}
SELF_MOVERS = {
    "itself": [],
    "static": ["-static"],
    "stripped": ["-static", "-s"],
    "syscall": [BY_SYSCALL],
    "syscall unoptimised": [BY_SYSCALL, "-O0"],
    "syscall without /proc": [BY_SYSCALL, "-DBY_PROGRAM_HEADERS"],
    "syscall stripped": [BY_SYSCALL, "-static", "-s"],
}
if platform.machine() == "x86_64":
    SELF_MOVERS["assembly"] = ["-DOWN_SYSTEM_CALLS"]
    SELF_MOVERS["assembly without /proc"] = ["-DOWN_SYSTEM_CALLS", "-DBY_PROGRAM_HEADERS"]
    SELF_MOVERS["syscall without PLT"] = [BY_SYSCALL, "-fno-plt"]
    SELF_MOVERS["syscall with IBT"] = [BY_SYSCALL, "-fcf-protection", "-Wl,-z,ibtplt"]
WAYS = [(mover, way) for movers, ways in ((LIBRARIES, BY_LIBRARY), (SELF_MOVERS, BY_ITSELF)) for mover in movers for way in ways]
PLUGIN_WAYS = [*((plugin, "mremap") for plugin in PLUGINS), *zip(PLUGINS_OF_ONE_WAY, ["mremap", "file"])]
TCMALLOC = f"/usr/lib/{platform.machine()}-linux-gnu/libtcmalloc_minimal.so.4"

MOST_STARTS = 100

# A slow machine can miss the half second that a load waits for its guard. The program must live even then.
TRIES_FOR_A_GUARD = range(3)

SCRIPT = """<?php
function attempt($number) { if ($number % 4 == 0) throw new LogicException(); }
$caught = 0;
do {
    for ($number = 0; $number < 100; $number++) {
        try { attempt($number); } catch (LogicException $expected) { $caught++; }
    }
    // These run the rest of the code that has function probes.
    include __DIR__ . "/included.php";
    $cycle = new stdClass();
    $cycle->self = $cycle;
    unset($cycle);
    gc_collect_cycles();
    $is_moved = preg_match('~/php[^/\\n]*\\n\\S+ r-xp \\S+ 00:~', file_get_contents('/proc/self/maps'));
    echo "$caught ", $is_moved ? "moved" : "in place", "\\n";
} while (fgets(STDIN));
"""


@pytest.fixture
def moved(build, tmp_path):
    """Makes a private copy of the program, with that mover."""

    def make(mover):
        if mover in SELF_MOVERS:
            return shutil.copy(build("moved.c", *SELF_MOVERS[mover]), tmp_path)
        if mover in (plugins := PLUGINS | PLUGINS_OF_ONE_WAY):
            plugin = build("code_mover.c", "-shared", "-fPIC", *plugins[mover], name="libmover.so")
            return shutil.copy(build("moved.c", f'-DMOVED_BY_DLOPEN="{plugin}"'), tmp_path)
        library = build("code_mover.c", "-shared", "-fPIC", *LIBRARIES[mover], name="libmover.so")
        return shutil.copy(build("moved.c", "-DMOVED_BY_LIBRARY", library), tmp_path)

    return make


@pytest.fixture(params=[AS_IS, NO_NOTES])
def form(request):
    return request.param


@pytest.fixture
def huge_php(tmp_path, form):
    """A private PHP that moves the middle of its code, whenever the loader happens to put a whole huge page there."""
    need("php", "objcopy")
    (tmp_path / "included.php").write_text("<?php")
    (tmp_path / "script.php").write_text(SCRIPT)
    php = shutil.copy(Path(shutil.which("php")).resolve(), tmp_path)
    if form == NO_NOTES:
        execute("objcopy", "--remove-section=.note.stapsdt", php)
    return [php, "-n", "-dzend_extension=opcache", "-dopcache.enable_cli=1", "-dopcache.huge_code_pages=1", tmp_path / "script.php"]


def ready(*words, **options):
    process = start(*words, **options)
    process.first_answer = process.stdout.readline().strip()
    return process


def is_guarded(process):
    return has_breakpoints(process.pid, "libc.so")


def assert_ends_well(process):
    process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0


@pytest.mark.parametrize("mover, way", WAYS)
def test_under_run_it_lives_and_what_came_before_the_move_is_counted(hookline, moved, mover, way):
    report = hookline.run(moved(mover), 7, way, 100, options=ADAPTER)
    assert report.stdout.startswith("107 ")
    assert (report.count("app.tick"), report.count("app.plain")) == (7, 7)
    assert "runs a copy of the code in" in report.notice("code_copied")
    assert "Nothing was lost" not in report.stderr


@pytest.mark.alone
@pytest.mark.parametrize("mover, way", [("library", "mmap"), ("itself", "mremap"), ("stripped", "mremap"), *PLUGIN_WAYS])
def test_under_attach_it_lives_and_its_hook_goes_off(each_backend, moved, mover, way):
    for _ in TRIES_FOR_A_GUARD:
        process = ready(moved(mover))
        attached = each_backend.attach(process.pid, options=ADAPTER)
        assert ask(process, "7") == "7 on"
        assert ask(process, f"{way}\n100").startswith("7 ") and process.stdout.readline().startswith("107 ")
        report = attached.report()
        assert (report.count("app.tick"), ask(process, "1")) == (7, "108 off")
        assert_ends_well(process)
        if "code_copied" in report.codes:
            break
    assert "code_copied" in report.codes


@pytest.mark.parametrize("ticks", [0, 7])
def test_it_lives_under_two_collectors_that_probe_neighbouring_instructions(hookline, moved, tmp_path, ticks):
    """Where the kernel can, one probes a hook's long nop, which its first hit turns into a call."""
    process = ready(moved("itself"))
    (tmp_path / "perf").mkdir()
    collectors = [each.attach(process.pid) for each in (hookline, Hookline(tmp_path / "perf", "perf"))]
    assert ask(process, f"{ticks}\nfile\n100") and process.stdout.readline()
    assert process.stdout.readline().startswith(f"{ticks + 100} ")
    assert [attached.report().count("app.tick") for attached in collectors] == [ticks, ticks]
    assert ask(process, "1") == f"{ticks + 101} off"


def test_a_function_that_is_copied_elsewhere_runs_there(hookline, moved):
    report = hookline.run(moved("itself"), 7, "elsewhere", 100, options=ADAPTER)
    assert (report.stdout, report.count("app.tick")) == ("108 on\n", 107)


def test_a_mover_is_guarded_and_a_program_that_only_links_the_runtime_is_not(hookline, build, moved):
    """The lane makes mapping calls too, but a guard would make every one of the program's trap."""
    mover, other = ready(moved("itself")), ready(build("moved.c", "-DNEVER_MOVED", *RUNTIME, "-lstdc++"))
    hookline.attach(mover.pid), hookline.attach(other.pid)
    assert (is_guarded(mover), is_guarded(other)) == (True, False)


@pytest.mark.alone
def test_a_plugin_is_guarded_by_the_time_it_is_loaded_unless_it_is_harmless(hookline, build, moved):
    program, other = moved("plugin"), ready(build("moved.c", '-DMOVED_BY_DLOPEN="libm.so.6"'))
    hookline.attach(other.pid)
    assert (ask(other, "load"), is_guarded(other)) == ("0 on", False)
    for _ in TRIES_FOR_A_GUARD:
        mover = ready(program)
        hookline.attach(mover.pid)
        assert not is_guarded(mover)
        if (answer := ask(mover, "load")) == "0 on":
            break
    assert (answer, is_guarded(mover)) == ("0 on", True)


def test_a_plugin_that_only_links_the_runtime_does_not_wait_for_a_stopped_collector(hookline, build):
    plugin = build("tick_module.c", "-shared", "-fPIC", *RUNTIME, "-lstdc++", name="libhooked.so")
    process = ready(build("moved.c", f'-DMOVED_BY_DLOPEN="{plugin}"'))
    attached = hookline.attach(process.pid, options=ADAPTER)
    stop_as_a_job(attached.process, signal.SIGSTOP)
    assert ask(process, "load") == "0 on"


@pytest.mark.alone
def test_loads_wait_only_once_for_a_stopped_collector_and_are_counted_and_guarded_again_when_it_goes_on(each_backend, moved):
    """A load that waits uses the processor, for half a second."""
    for _ in TRIES_FOR_A_GUARD:
        process = ready(moved("plugin"))
        attached = each_backend.attach(process.pid, options=ADAPTER)
        stop_as_a_job(attached.process, signal.SIGSTOP)
        assert {ask(process, "load") for _ in range(40)} == {"0 off"}
        assert int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) < 5e9
        attached.process.send_signal(signal.SIGCONT)
        wait_until(lambda: ask(process, "load") == "0 on" and is_guarded(process))
        assert ask(process, "7") == "7 on"
        assert ask(process, "mremap\n100") and process.stdout.readline().startswith("107 ")
        report = attached.report()
        assert (report.count("app.tick"), report.codes - {"code_copied"}) == (7, {"interrupted"})
        if "code_copied" in report.codes:
            break
    assert "code_copied" in report.codes


@pytest.mark.parametrize("blow", [signal.SIGSTOP, signal.SIGKILL])
def test_it_lives_if_it_loads_a_mover_when_the_collector_cannot_guard_it(each_backend, moved, blow):
    process = ready(moved("plugin"))
    attached = each_backend.attach(process.pid, options=ADAPTER)
    attached.process.send_signal(blow)
    assert ask(process, "mremap\n100") and process.stdout.readline() == "100 off\n"
    assert_ends_well(process)


@pytest.mark.alone
@pytest.mark.parametrize("stopped", [0, 1])
def test_a_second_collector_tells_of_the_gap_that_a_stopped_one_made_and_counts_again(hookline, moved, stopped):
    process = ready(moved("plugin"))
    collectors = [hookline.attach(process.pid, options=ADAPTER) for _ in range(2)]
    stop_as_a_job(collectors[stopped].process, signal.SIGSTOP)
    assert ask(process, "load") == "0 off"
    wait_until(lambda: ask(process, "libm") == "0 on")
    assert ask(process, "7") == "7 on"
    report = collectors[1 - stopped].report()
    assert (report.count("app.tick"), report.codes) == (7, {"interrupted"})


def test_it_lives_if_it_loads_a_mover_while_run_is_stopped(root, moved):
    collector = start(HOOKLINE, "run", *ADAPTER, "--", "sh", "-c", 'echo $$; exec "$0"', moved("plugin"))
    pid = int(collector.stdout.readline())
    assert collector.stdout.readline() == "0 on\n"
    wait_until(lambda: has_breakpoints(pid, "ld-linux"))
    stop_as_a_job(collector, signal.SIGSTOP)
    collector.stdin.write("mremap\n100\n")
    collector.stdin.close()
    wait_until(lambda: ") Z " in Path(f"/proc/{pid}/stat").read_text())
    collector.send_signal(signal.SIGCONT)
    assert (collector.stdout.read(), collector.wait()) == ("0 off\n100 off\n", 0)


@pytest.mark.alone
def test_under_run_a_crowd_that_loads_a_mover_late_loses_nothing(hookline, moved):
    workers = 'for n in 1 2 3 4 5 6 7 8; do (sleep 2; echo load; echo 100) | "$0" & done; wait'
    report = hookline.run("sh", "-c", workers, moved("plugin"), options=ADAPTER)
    assert (report.stdout.count("100 on"), report.count("app.tick"), report.codes) == (8, 800, set())


@pytest.mark.alone
def test_a_crowd_that_loads_a_mover_at_once_lives_and_each_gets_a_notice(each_backend, moved):
    program = moved("plugin")
    crowd = [ready(program) for _ in range(12)]
    attached = each_backend.attach(*(process.pid for process in crowd), options=ADAPTER)
    for process in crowd:
        print("mremap\n100", file=process.stdin, flush=True)
    for process in crowd:
        assert_ends_well(process)
    notices = [notice for notice in attached.report().json["notices"] if notice["code"] in ("code_copied", "interrupted")]
    assert {pid for notice in notices for pid in notice.get("pids", [notice["pid"]])} == {process.pid for process in crowd}


@pytest.mark.alone
def test_it_lives_if_it_moves_the_c_library_with_the_guards_own_breakpoints_and_is_counted_again(hookline, moved):
    process = ready(moved("itself"))
    attached = hookline.attach(process.pid, options=ADAPTER)
    assert ask(process, "libc") == "0 off"
    wait_until(lambda: ask(process, "nothing") == "0 on")
    assert ask(process, "100") == "100 on"
    report = attached.report()
    assert (report.count("app.tick"), report.codes) == (100, {"interrupted"})
    assert ask(process, "1") == "101 off"


@pytest.mark.alone
@pytest.mark.parametrize("ticks", [0, 7])
def test_it_lives_and_loads_on_if_it_moves_the_c_library_before_the_loader_and_the_program(each_backend, moved, ticks):
    process = ready(moved("plugin"))
    attached = each_backend.attach(process.pid, options=ADAPTER)
    assert ask(process, str(ticks or "libm")) and ask(process, "everything") and ask(process, "100").startswith(f"{ticks + 100} ")
    report = attached.report()
    assert (report.count("app.tick"), "interrupted" in report.codes) == (ticks, True)
    assert ask(process, "libm") == f"{ticks + 100} off"
    assert_ends_well(process)


@pytest.mark.parametrize("way", BY_LIBRARY)
def test_it_lives_if_tcmalloc_has_taken_the_place_of_the_mapping_functions(hookline, moved, way):
    if not Path(TCMALLOC).exists():
        pytest.skip("there is no tcmalloc: install libtcmalloc-minimal4")
    report = hookline.run("env", f"LD_PRELOAD={TCMALLOC}", moved("library"), 7, way, 100, options=ADAPTER)
    assert (report.stdout[:4], report.count("app.tick"), report.codes) == ("107 ", 7, {"code_copied"})


@pytest.mark.parametrize("mover, way", [(mover, way) for mover, way in WAYS if "syscall" not in mover])
def test_an_attach_after_the_move_says_why_it_sees_nothing(hookline, moved, mover, way):
    process = ready(moved(mover), way)
    attached = hookline.attach(process.pid)
    assert ask(process, "5") == "5 off"
    report = attached.report()
    assert "code_copied" in report.codes and "watch for longer" not in report.notice("nothing_seen")


def test_doctor_says_that_the_code_is_a_copy_once_it_is(root, moved):
    process = ready(moved("itself"))
    assert "runs a copy" not in execute(HOOKLINE, "doctor", "--pid", process.pid, status=None).stdout
    ask(process, "mremap")
    assert "runs a copy of the code in" in execute(HOOKLINE, "doctor", "--pid", process.pid, status=None).stdout


@pytest.mark.parametrize("mover, way", [("library", "mmap"), ("library", "mremap"), ("itself", "file"), ("stripped", "mremap"), ("plugin", "mremap")])
def test_under_serve_it_lives_whenever_the_attach_comes(root, moved, mover, way):
    program, space = moved(mover), Namespace()
    space.serve("--attach", "per-process", *ADAPTER)
    for head_start in range(1, 6000, 100):
        process = space.start(program, head_start, way, 100)
        assert process.stdout.readline().startswith(f"{head_start + 100} ")
        assert_ends_well(process)


def test_under_serve_it_lives_if_the_mover_is_a_librarys_library(root, build, tmp_path):
    """Such a library is mapped after libc. A pipe of its name holds the loader up there, until a 32-bit header sends it on."""
    mover = build("code_mover.c", "-shared", "-fPIC", "-Dmove_code=move_it", "-Wl,-soname,libindirect.so", name="libindirect.so")
    source = "void move_it(char*, long); void move_code(char* way, long inside) { move_it(way, inside); }"
    execute("gcc", "-shared", "-fPIC", "-xc", "-", "-xnone", mover, "-o", tmp_path / "libbetween.so", input=source)
    program = build("moved.c", "-DMOVED_BY_LIBRARY", tmp_path / "libbetween.so", f"-Wl,-rpath-link,{mover.parent}")
    os.mkfifo(gate := tmp_path / mover.name)
    space = Namespace()
    server = space.serve("--attach", "per-process", *ADAPTER)
    for _ in range(10):
        process = space.start(program, "mmap", 100, env={**os.environ, "LD_LIBRARY_PATH": f"{tmp_path}:{mover.parent}"})
        with gate.open("wb") as header:
            server.scrape(), server.scrape()  # the collector has had its look by then
            header.write(b"\x7fELF\x01".ljust(64, b"\0"))
        assert process.stdout.readline().startswith("100 ")
        assert_ends_well(process)


def test_a_file_that_a_library_has_moved_loses_its_per_file_link(root, moved):
    """The file shows no signs, and its next process would have breakpoints before it has a guard."""
    program, space = moved("library"), Namespace()
    in_place, copy = space.start(program), space.start(program, "mmap")
    assert (in_place.stdout.readline(), copy.stdout.readline()) == ("0 off\n", "0 off\n")
    server = space.serve("--attach", "per-file", *ADAPTER)
    server.scrape_until(lambda seen: ask(in_place, "1") and seen.total("hookline_app_tick_total"))
    for _ in range(10):
        process = space.start(program, "mmap", 100)
        assert process.stdout.readline().startswith("100 ")
        assert_ends_well(process)


def test_a_program_that_runs_itself_again_is_still_guarded(hookline, moved):
    """Its links outlive the exec, so the new program has breakpoints before anybody looks at it."""
    process = ready(moved("itself"), "mremap", 3)
    attached = hookline.attach(process.pid, options=ADAPTER)
    for _ in range(5):
        assert ask(process, "exec").startswith("3 ")
    assert "code_copied" in attached.report().codes
    assert_ends_well(process)


@pytest.mark.alone
@pytest.mark.parametrize("mover, way", [("library", "mmap"), ("itself", "mremap"), ("plugin", "munmap")])
def test_serve_guards_another_users_process_with_its_few_rights(root, moved, public_folder, mover, way):
    program = shutil.copy(moved(mover), public_folder / f"moved-by-{mover}")
    process = ready(program, user="nobody")
    server = Server("--pid", process.pid, *ADAPTER)
    assert ask(process, "7") == "7 on"
    assert ask(process, f"{way}\n100").startswith("7 ") and process.stdout.readline().startswith("107 ")
    server.scrape_until(lambda seen: "code_copied" in seen.notices())
    wait_until(lambda: ask(process, "1").endswith("off"))
    server.stop()
    assert_ends_well(process)


@pytest.fixture
def others_plugin_loader(root, moved, public_folder):
    return ready(shutil.copy(moved("plugin"), public_folder / "moved-by-plugin"), user="nobody")


def as_a_service_with(capabilities):
    need_uprobe_multi()
    return only_capabilities(capabilities, user=65533)


@pytest.mark.alone
@pytest.mark.parametrize("is_service", [False, True], ids=["root", "the unit's rights"])
@pytest.mark.parametrize("way, is_stopped", [("munmap", True), ("file", True), ("everything", False)])
def test_serve_takes_its_breakpoints_out_of_another_users_process(others_plugin_loader, is_service, way, is_stopped):
    """They are in memory that the process itself cannot write."""
    process, granted = others_plugin_loader, " ".join(Unit().values("AmbientCapabilities")).lower().replace("cap_", "").split()
    server = Server("--pid", process.pid, *ADAPTER, through=as_a_service_with(granted) if is_service else ())
    if is_stopped:
        stop_as_a_job(server.process, signal.SIGSTOP)
    assert ask(process, way) and ask(process, "100").startswith("100 ")
    server.process.send_signal(signal.SIGCONT)
    server.scrape_until(lambda seen: "interrupted" in seen.notices())
    assert "CAP_DAC_OVERRIDE" not in server.stop()
    assert_ends_well(process)


def test_without_the_right_to_take_them_out_it_leaves_them_for_the_kernel_to_remove(others_plugin_loader):
    """The kernel would keep a breakpoint whose semaphore has been lowered."""
    process = others_plugin_loader
    server = Server("--pid", process.pid, *ADAPTER, through=as_a_service_with(FOUR_CAPABILITIES))
    stop_as_a_job(server.process, signal.SIGSTOP)
    assert ask(process, "load") == "0 on"
    server.process.send_signal(signal.SIGCONT)
    server.scrape_until(lambda seen: "interrupted" in seen.notices())
    assert "grant CAP_DAC_OVERRIDE" in server.stop()
    wait_until(lambda: ask(process, "1").endswith("off"))
    assert_ends_well(process)


def test_doctor_names_the_right_to_take_them_out(root):
    four = as_a_service_with(FOUR_CAPABILITIES)
    assert "needs CAP_DAC_OVERRIDE to take its breakpoints out" in execute(*four, HOOKLINE, "doctor").stdout


@pytest.mark.parametrize("form, options", [(AS_IS, []), (AS_IS, ["--methods"]), (NO_NOTES, [])])
def test_php_with_huge_code_pages_lives_under_run_and_is_exact_or_says_why_not(each_backend, huge_php, options):
    moves = 0
    for _ in range(MOST_STARTS):
        report = each_backend.run(*huge_php, options=options)
        assert report.stdout in ("25 moved\n", "25 in place\n")
        if "code_copied" not in report.codes:
            assert (report.count("exception"), report.count("method", method="attempt")) == (25, 100 * len(options))
            assert (report.count("gc"), report.count("class_load")) == (1, 2)
        elif (moves := moves + 1) == 2:
            return
    pytest.fail("PHP never moved its probes")


def test_php_with_huge_code_pages_lives_under_per_file_links(root, huge_php):
    space, switch = Namespace(), {**os.environ, "USE_ZEND_DTRACE": "1"}
    server = space.serve("--attach", "per-file", "--methods")
    # While this one lives, a per-file link would put breakpoints into every other.
    resident = space.start(huge_php[0], "-n", huge_php[-1], env=switch)
    assert resident.stdout.readline() == "25 in place\n"
    server.scrape_until(lambda seen: ask(resident, "") and seen.total("hookline_exception_total"))
    answers = set()
    for _ in range(30):
        process = space.start(*huge_php, env=switch)
        answers.add(process.stdout.readline())
        assert_ends_well(process)
    assert "25 moved\n" in answers


def test_an_attach_to_php_that_has_moved_its_code_says_so(hookline, huge_php):
    for _ in range(MOST_STARTS):
        process = ready(*huge_php)
        attached = hookline.attach(process.pid)
        ask(process, "")
        if (report := attached.report()).count("exception") != 25:
            assert process.first_answer == "25 moved" and "opcache.huge_code_pages" in report.notice("code_copied")
            return
    pytest.fail("PHP never moved its probes")
