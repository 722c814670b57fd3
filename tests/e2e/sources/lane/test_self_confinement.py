"""A program that confines itself lives, and its lane's counts equal its own."""

import platform
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, NO_LOSS, PYTHON, RUNTIME, account_in, ask, execute, need, start, wait_until
from harness.lane import METHODS, NOBODY, fire_until_in_lane, paths_of
from harness.serving import Namespace

LINKED = (*RUNTIME, "-lstdc++")
CLOCK_BANS = ["strict_by_prctl", "strict_by_syscall", "tsc_by_prctl", "tsc_by_syscall", "tsc_by_dlsym", "tsc_on_thread"]
CLOCK_SOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"


@pytest.fixture
def confines(build):
    return build("confines.c", *LINKED)


def assert_exact(report, fired):
    assert (report.count("app.work"), report.count("method", method="known"), report.lost) == (fired, fired, NO_LOSS)


def waiting(target):
    ask(target, "?")
    return target


def confine_and_end(target):
    """Returns how many it has fired."""
    fired = account_in(ask(target, "c"))
    assert target.wait() == 0
    return fired["fired"]


def attach_and_confine(hookline, *command):
    target = waiting(start(*command))
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    fire_until_in_lane(target, "f", attached.process.pid)
    fired = confine_and_end(target)
    report = attached.report(interrupt=False)
    assert_exact(report, fired)
    return report


@pytest.mark.parametrize("way", CLOCK_BANS)
def test_a_program_that_gives_up_its_clock_is_counted_under_run(anybody, confines, way):
    report = anybody.run(confines, way, options=METHODS)
    assert_exact(report, account_in(report.stdout)["fired"])
    assert paths_of(report) == paths_of(report, "app.work") == {"lane"}
    if report.codes:  # a kernel for arm64 may never take the counter away
        assert report.codes == {"lane_untimed"} and 0 < report.row("app.work")["timed_fraction"] < 1


@pytest.mark.parametrize("way", ["strict_by_syscall", "tsc_by_prctl", "tsc_on_early_thread"])
def test_a_program_that_gives_up_its_clock_is_counted_under_attach(hookline, confines, way):
    assert attach_and_confine(hookline, confines, way).row("gc_pause")["seconds"] > 0


@pytest.mark.parametrize("way", ["strict_by_prctl", "tsc_by_syscall"])
def test_a_program_that_gives_up_its_clock_is_counted_under_serve(root, confines, tmp_path, way):
    space = Namespace()
    target = waiting(space.start(shutil.copy(confines, tmp_path), way))
    server = space.serve("--exe", tmp_path / "confines", "--max-overhead", "off")
    for _ in range(50):
        ask(target, "f")
    fired = confine_and_end(target)
    server.scrape_until(lambda metrics: metrics.total("hookline_app_work_duration_seconds_count") == fired)


def test_the_lane_of_an_earlier_collector_is_safe_too(hookline, confines):
    target = waiting(start(confines, "strict_by_prctl"))
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    fire_until_in_lane(target, "f", attached.process.pid)
    attached.report()
    again = hookline.attach(target.pid, options=METHODS)
    before = account_in(ask(target, "?"))["fired"]
    fired = confine_and_end(target)
    assert_exact(again.report(interrupt=False), fired - before)


@pytest.mark.parametrize(
    "flags",
    [
        (*LINKED, "-static"),
        (*LINKED, "-fno-plt", "-Wl,-z,now", "-Wl,--hash-style=sysv"),
        (*LINKED, "-no-pie", "-fno-pie"),
        (f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib,--no-as-needed", "-lhookline"),
    ],
    ids=["static", "now", "no-pie", "shared"],
)
def test_the_way_of_linking_does_not_matter(hookline, build, flags):
    report = hookline.run(build("confines.c", *flags), "strict_by_syscall", options=METHODS)
    assert_exact(report, account_in(report.stdout)["fired"])


def test_a_static_program_that_cannot_confine_itself_keeps_its_clock(hookline, build):
    report = hookline.run(build("bakery.c", *LINKED, "-static"), options=METHODS)
    assert (paths_of(report), report.codes) == ({"lane"}, set()) and report.row("method", method="bake")["seconds"] > 0


STRICT, NO_COUNTER = "PR_SET_SECCOMP,SECCOMP_MODE_STRICT", "PR_SET_TSC,PR_TSC_SIGSEGV"
STRICT_CALL, NO_COUNTER_CALL = "SYS_seccomp,SECCOMP_SET_MODE_STRICT,0", f"SYS_prctl,{NO_COUNTER}"


@pytest.mark.parametrize(
    "saved, call, flags",
    [
        ("prctl", STRICT, ()),
        ("prctl", NO_COUNTER, ("-no-pie", "-fno-pie")),
        ("syscall", STRICT_CALL, ("-fno-plt",)),
        ("table[0]", NO_COUNTER, ("-DIN_TABLE=prctl",)),
        ("table[0]", NO_COUNTER_CALL, ("-DIN_TABLE=syscall", "-O0")),
        ('dlsym(RTLD_DEFAULT,"prctl")', STRICT, ()),
        ('dlsym(RTLD_DEFAULT,"syscall")', NO_COUNTER_CALL, ()),
    ],
)
def test_a_pointer_that_was_saved_before_the_lane_opened_is_safe(hookline, build, saved, call, flags):
    attach_and_confine(hookline, build("confines.c", *LINKED, f"-DSAVED={saved}", f"-DCALL={call}", *flags), "by_pointer")


@pytest.mark.parametrize("flags", [(), ("-fno-plt",), ("-no-pie", "-fno-pie"), ("-DASSEMBLY=SYS_prctl,PR_SET_PDEATHSIG,0", "-falign-functions=256")])
def test_a_program_whose_requests_can_all_be_seen_keeps_its_clock_under_attach(hookline, build, flags):
    report = attach_and_confine(hookline, build("confines.c", *LINKED, *flags), "nothing")
    assert (report.codes, paths_of(report, "app.work")) == (set(), {"lane"})


def test_under_run_the_program_has_saved_no_pointer_yet_and_keeps_its_clock(hookline, build):
    program = build("confines.c", *LINKED, "-DSAVED=prctl", f"-DCALL={STRICT}")
    assert hookline.run(program, "nothing", options=METHODS).codes == set()
    report = hookline.run(program, "by_pointer", options=METHODS)
    assert_exact(report, account_in(report.stdout)["fired"])


@pytest.mark.parametrize("call", [STRICT_CALL, NO_COUNTER_CALL])
@pytest.mark.parametrize("flags", [(), ("-O0",), ("-DINLINING=noipa",), ("-DINLINING=noipa", "-O0")], ids=" ".join)
def test_a_request_in_assembly_is_found_in_the_program(hookline, build, call, flags):
    program = build("confines.c", *LINKED, f"-DASSEMBLY={call}", *flags)
    report = hookline.run(program, "by_assembly", options=METHODS)
    assert_exact(report, account_in(report.stdout)["fired"])
    attach_and_confine(hookline, program, "by_assembly")


def test_a_request_in_assembly_is_found_in_a_plugin_with_hooks(hookline, build):
    command = [build("runs_plugin.c", *LINKED), build("confines.c", "-shared", "-fPIC", f"-DASSEMBLY={STRICT_CALL}"), "by_assembly"]
    report = hookline.run(*command, options=METHODS)  # the plugin comes after the lane
    assert_exact(report, account_in(report.stdout)["fired"])
    attach_and_confine(hookline, *command)


def test_a_runtime_with_a_foreign_function_interface_may_have_saved_any_pointer(hookline, build):
    flags = ["-DSAVED=dlsym(RTLD_DEFAULT,looked_up)", f"-DCALL={STRICT}", "-DIN_TABLE=ffi_call", "-include", "ffi.h", "-lffi"]
    attach_and_confine(hookline, build("confines.c", *LINKED, *flags), "by_pointer")


FOREIGN_CALLS = {
    "ctypes": "import ctypes; saved = ctypes.CDLL(None).{}",
    "cffi": """import _cffi_backend as c; long = c.new_primitive_type("long")
saved = c.load_library(None).load_function(c.new_function_type((long, long), long), "{}")""",
}
SAVES_AND_CALLS = """
import os, sys
{}
{}
def f(): pass
print(flush=True)
calls = 0
while (order := input()) != "c":
    for _ in range(200 * (order == "f")):
        f()
        calls += 1
    print(hookline.counts_calls(), flush=True)
saved(*map(int, sys.argv[1:]))
for _ in range(999): f()
print("fired:", calls + 999, flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("bridge_first", [True, False])
@pytest.mark.parametrize("interface, function", [("ctypes", "prctl"), ("ctypes", "syscall"), ("cffi", "prctl")])
def test_python_keeps_its_clock_until_it_calls_a_function_that_it_saved(hookline, tmp_path, interface, function, bridge_first):
    (module,) = (BUILD / "python/module").glob("hookline.*.so")
    shutil.copy(module, tmp_path)
    arguments = [26, 2] if function == "prctl" else [{"x86_64": 157, "aarch64": 167}[platform.machine()], 26, 2]
    steps = [FOREIGN_CALLS[interface].format(function), "import hookline"]
    script = SAVES_AND_CALLS.format(*(reversed(steps) if bridge_first else steps))
    target = start("env", f"PYTHONPATH={tmp_path}", PYTHON, "-c", script, *arguments)
    assert target.stdout.readline() == "\n"
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    wait_until(lambda: ask(target, "?") == "True")
    fire_until_in_lane(target, "f", attached.process.pid)
    ask(target, "f")
    fired = confine_and_end(target)
    row = attached.report(interrupt=False).row("method", method="__main__.f")
    assert row["count"] == fired and row["timed_fraction"] * fired > row.get("trapped", 0) + 100


def test_python_may_give_up_its_clock_through_ctypes(hookline):
    script = "import ctypes, os\ndef f(): pass\nf()\nctypes.CDLL(None).prctl(26, 2)\nfor _ in range(999): f()\nos._exit(0)"
    assert hookline.run(PYTHON, "-c", script, options=METHODS).count("method", method="__main__.f") == 1000


@pytest.mark.parametrize("way", ["filter_by_prctl", "filter_by_libseccomp", "filter_from_another_thread", "strict_by_prctl", "nothing"])
def test_a_clock_that_is_a_system_call_is_not_read_under_a_filter(hookline, build, tmp_path, way):
    need("unshare")
    (tmp_path / "source").write_text("hpet\n")
    unstable = ["unshare", "-m", "sh", "-c", f'mount --bind {tmp_path}/source {CLOCK_SOURCE} && exec "$@"', "-"]
    report = hookline.run(build("confines.c", *LINKED, "-DREAL_CLOCK_CALL", "-DWITH_LIBSECCOMP"), way, options=METHODS, through=unstable)
    assert_exact(report, account_in(report.stdout)["fired"])
    assert ("lane_untimed" in report.codes) == (way != "nothing")


def test_a_filter_leaves_the_cycle_counter_alone(anybody, confines):
    has_counter = Path(CLOCK_SOURCE).read_text().strip() in ("tsc", "arch_sys_counter")
    assert anybody.run(confines, "filter_by_prctl", options=METHODS).codes == (set() if has_counter else {"lane_untimed"})


@pytest.mark.parametrize("way, use", [("filter_by_prctl", "auto"), ("strict_by_syscall", "on"), ("filter_by_assembly", "auto"), ("filter_by_assembly", "on")])
def test_a_confined_lane_does_not_grow_and_its_new_methods_trap(hookline, confines, way, use):
    report = hookline.run(confines, way, 5000, options=[*METHODS, "--max-rows", 10_000, "--lane", use])
    fired = account_in(report.stdout)["fired"]
    assert_exact(report, fired)
    assert report.by_label("method", "method") == {"known": fired, **{f"m{index}": 1 for index in range(5000)}}
    assert paths_of(report) == {"lane", "uprobe"}


def test_without_traps_a_lane_that_cannot_grow_says_so(nobody, confines):
    report = nobody.run(confines, "filter_by_assembly", 5000, options=[*METHODS, "--max-rows", 10_000])
    fired = account_in(report.stdout)["fired"]
    assert_exact(report, fired)
    assert report.count("method") == fired + 5000 and report.count("method", overflow="true") > 0
    assert "could not grow" in report.notice("lane_full")


@pytest.mark.parametrize("methods", [100, 20_000])
def test_a_limit_on_address_space_leaves_the_program_its_memory(anybody, confines, methods):
    report = anybody.run(confines, "limit_address_space", methods, options=METHODS)
    assert report.count("method") + report.lost["map_full"] == account_in(report.stdout)["fired"] + methods


@pytest.fixture
def small(build):
    """It fits the usual limit on locked memory, of 8 MiB, with room to spare."""
    return build("confines.c", *RUNTIME, "-Wl,-Bstatic", "-lstdc++", "-Wl,-Bdynamic")


def room_to_lock(program):
    """What the program needs alone, and 2 MiB for the lane and for what `run` loads."""
    alone = waiting(start(program, "nothing"))
    kibibytes = int(re.findall(r"VmSize:\s*(\d+)", Path(f"/proc/{alone.pid}/status").read_text())[0])
    return ["prlimit", f"--memlock={(kibibytes + 2048) * 1024}"]


def test_an_ordinary_user_may_lock_its_memory_under_run(hookline, nobody, small):
    limit = room_to_lock(small)
    for report in (hookline.run(*limit, *NOBODY, small, "lock_memory", 100, options=METHODS), nobody.run(*limit, small, "lock_memory", 100, options=METHODS)):
        assert_exact(report, account_in(report.stdout)["fired"])
        assert paths_of(report) == {"lane"}


def test_an_ordinary_user_may_lock_its_memory_after_the_collector_has_left(hookline, small):
    target = waiting(start(*room_to_lock(small), *NOBODY, small, "lock_memory"))
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    fire_until_in_lane(target, "f", attached.process.pid)
    attached.report()
    confine_and_end(target)


def test_linking_the_runtime_defines_no_function_of_libc(confines):
    assert not {"prctl", "syscall"} & set(execute("nm", "--defined-only", "--format=just-symbols", confines).stdout.split())
