"""A program that confines itself lives, and its lane's counts equal its own."""

import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, NO_LOSS, PYTHON, RUNTIME, account_in, ask, execute, need, start, wait_until
from serving import Namespace
from test_lane import METHODS, NOBODY, anybody, nobody, paths_of  # noqa: F401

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


def fire_until_in_lane(target, collector_pid):
    wait_until(lambda: ask(target, "f") and "hookline-lane" in Path(f"/proc/{collector_pid}/maps").read_text())


def confine_and_end(target):
    """Returns how many it has fired."""
    fired = account_in(ask(target, "c"))
    assert target.wait() == 0
    return fired["fired"]


@pytest.mark.parametrize("way", CLOCK_BANS)
def test_a_program_that_gives_up_its_clock_is_counted_under_run(anybody, confines, way):
    report = anybody.run(confines, way, options=METHODS)
    assert_exact(report, account_in(report.stdout)["fired"])
    assert paths_of(report) == paths_of(report, "app.work") == {"lane"}
    if report.codes:  # a kernel for arm64 may never take the counter away
        assert report.codes == {"lane_untimed"} and 0 < report.row("app.work")["timed_fraction"] < 1


@pytest.mark.parametrize("way", ["strict_by_syscall", "tsc_by_prctl", "tsc_on_early_thread"])
def test_a_program_that_gives_up_its_clock_is_counted_under_attach(hookline, confines, way):
    target = waiting(start(confines, way))
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    fire_until_in_lane(target, attached.process.pid)
    fired = confine_and_end(target)
    report = attached.report(interrupt=False)
    assert_exact(report, fired)
    assert report.row("gc_pause")["seconds"] > 0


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
    fire_until_in_lane(target, attached.process.pid)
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
    attached = hookline.attach(target.pid, options=METHODS)
    fire_until_in_lane(target, attached.process.pid)
    attached.report()
    confine_and_end(target)


def test_linking_the_runtime_defines_no_function_of_libc(confines):
    assert not {"prctl", "syscall"} & set(execute("nm", "--defined-only", "--format=just-symbols", confines).stdout.split())
