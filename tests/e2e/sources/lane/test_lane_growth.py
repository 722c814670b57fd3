"""A lane starts small, grows with use, and says what it has no room for."""

import re
import signal
from pathlib import Path

import pytest

from harness import NO_LOSS, PYTHON, Report, ask, start, wait_until
from harness.lane import METHODS, call_until_in_lane, paths_of, running

ALL_ROWS = [*METHODS, "--max-rows", 100_000]


def address_space_of(target):
    return 1024 * int(re.findall(r"VmSize:\s*(\d+)", Path(f"/proc/{target.pid}/status").read_text())[0])


def test_a_lane_with_a_hundred_methods_takes_under_a_mebibyte(hookline, runtime):
    target = running(runtime, "many_methods 100 30")
    before = address_space_of(target)
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    made = call_until_in_lane(target)
    ask(target, "many_methods 100 30")
    assert 0 < address_space_of(target) - before < 2**20
    report = attached.report()
    assert (report.count("method"), paths_of(report)) == (made + 100, {"lane"})


def test_a_lane_grows_without_its_descriptor(anybody, runtime):
    report = anybody.run(runtime, "close_descriptors", "many_methods 20000 30", "worker 400", options=ALL_ROWS)
    assert len(report.by_label("method", "method")) == 20_003 and report.count("method") == 20_401
    assert (paths_of(report), report.lost, report.codes) == ({"lane"}, NO_LOSS, set())


@pytest.mark.alone
def test_a_lane_grows_under_attach(hookline, runtime):
    target = running(runtime)
    attached = hookline.attach(target.pid, options=[*ALL_ROWS, "--max-overhead", "off"])
    made = call_until_in_lane(target)
    rounds = []
    size_of_file = lambda: sum(int(size) for size in re.findall(r"memfd:hookline-lane.*\nSize:\s*(\d+)", Path(f"/proc/{target.pid}/smaps").read_text()))
    wait_until(lambda: rounds.append(ask(target, "many_methods 3000 30")) or size_of_file() > 1024)
    report = attached.report()
    assert (report.count("method"), report.count("method", overflow="true"), report.lost) == (made + 3000 * len(rounds), 0, NO_LOSS)


def test_a_stopped_collector_does_not_hold_a_growing_lane_for_ever(nobody, runtime):
    collector = start(*nobody.command(runtime, options=ALL_ROWS))
    ask(collector, "nothing")
    collector.send_signal(signal.SIGSTOP)
    wait_until(lambda: "T (stopped)" in Path(f"/proc/{collector.pid}/status").read_text())
    assert ask(collector, "many_methods 20000 30") == "on"
    collector.send_signal(signal.SIGCONT)
    collector.communicate()
    report = Report(nobody.path, "", "")
    assert report.count("method") + report.lost["map_full"] == 20_000 and "lane_full" in report.codes


@pytest.mark.alone
def test_a_crowd_of_new_threads_does_not_starve_the_collector_that_it_waits_for(anybody, runtime):
    report = anybody.run("prlimit", "--cpu=20", runtime, "crowd 40 1000", options=METHODS)
    assert report.by_label("method", "method") == {"branch": 10_000, "leaf": 30_000}
    # On a busy machine the consent to grow can come too late for a duration, and the report then says so.
    assert {**report.lost, "map_full": 0} == NO_LOSS and (report.lost["map_full"] == 0 or "lane_full" in report.codes)


@pytest.mark.alone
def test_two_thousand_threads_of_python_keep_their_rows(nobody):
    script = """
import threading
def f(): pass
def work():
    all_there.wait()
    for _ in range(100): f()
    all_there.wait()
threading.stack_size(1 << 17)
all_there = threading.Barrier(2000)
threads = [threading.Thread(target=work) for _ in range(2000)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""
    report = nobody.run(PYTHON, "-c", script, options=METHODS)
    assert (report.count("method", method="__main__.f"), report.count("method", overflow="true"), report.lost["map_full"]) == (200_000, 0, 0)


def test_a_flood_of_methods_leaves_room_for_the_other_events(hookline, runtime):
    report = hookline.run(runtime, "many_methods 200000 30", "collect 3 2000", options=METHODS)
    row = report.row("gc", collector="young")
    assert row["count"] == 3 and row["p50_seconds"] >= 0.0019 and row["max_seconds"] >= 0.002 and "timed_fraction" not in row
    assert len(report.by_label("heap.freed", "kind")) == 300 and "trapped" not in row
    assert report.count("method") + report.lost["map_full"] == 200_000 and "lane_full" in report.codes
