"""Spans with one end: those that are open when their process exits, and pauses that the watch cuts."""

import json
import re
import time

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS, PYTHON, ask, execute, need, start
from harness.checks import checks, verdicts

DAEMON_THREAD = """
import threading, time
def wait():
    started.set()
    time.sleep(600)
started = threading.Event()
threading.Thread(target=wait, daemon=True).start()
started.wait()
"""
# The finalizer runs inside a collection, which so lasts until the next line of input.
HELD_COLLECTION = """
import gc, sys
gc.disable()
class Cycle:
    def __del__(self):
        print("collecting", flush=True)
        sys.stdin.readline()
while sys.stdin.readline():
    cycle = Cycle()
    cycle.itself = cycle
    del cycle
    gc.collect()
    print("collected", flush=True)
"""


@pytest.fixture(scope="module")
def exits_in_main(public_folder):
    need("java", "javac")
    execute("javac", "-d", public_folder / "exits", PROGRAMS / "ExitsInMain.java")
    return ["-cp", public_folder / "exits", "ExitsInMain"]


def judge(report, tmp_path, *conditions):
    (tmp_path / "saved.json").write_text(json.dumps(report.json))
    found = verdicts(execute(HOOKLINE, "report", tmp_path / "saved.json", *checks(*conditions), status=None).stderr)
    return [found[condition] for condition in conditions]


def test_a_jvms_calls_that_are_open_at_its_exit_are_no_loss(hookline, exits_in_main, tmp_path):
    report = hookline.run("java", *exits_in_main, options=["--methods", *checks("lost > 0", "method.max > 10m")])
    assert report.lost == NO_LOSS and report.count("method", method="ExitsInMain.step") == 100
    main = report.row("method", method="ExitsInMain.main")
    assert (main["count"], main["open_at_exit"]["count"]) == (1, 1)
    assert 0.2 < main["open_at_exit"]["max_seconds"] < report.json["duration_seconds"]
    table = execute(HOOKLINE, "report", "-", input=json.dumps(report.json)).stdout
    assert "open at exit" in table and "untimed" not in table and table.endswith("Nothing was lost.\n")
    # It slept for 200 ms, which is in no total.
    conditions = [f"method{{method=*.main}}.{measure} > 150ms" for measure in ("max", "total", "p50")]
    assert judge(report, tmp_path, *conditions) == ["cannot judge"] * 3


def test_a_collection_that_is_open_at_the_exit_is_no_loss_but_its_pause_is(hookline):
    need(PYTHON)
    report = hookline.run(PYTHON, "-c", HELD_COLLECTION.replace("        sys.stdin.readline()", "        __import__('os')._exit(0)"), input="\n")
    assert (report.row("gc", collector="generation 2")["open_at_exit"]["count"], report.lost["unpaired"]) == (1, 1)


def test_a_daemon_threads_calls_in_the_lane_are_no_loss(hookline):
    need(PYTHON)
    report = hookline.run(PYTHON, "-c", DAEMON_THREAD, options=["--methods", "--timing", "all", *checks("lost > 0", "method.max > 10m")])
    assert report.lost == NO_LOSS and report.row("method", method="__main__.wait")["open_at_exit"]["count"] == 1


def test_the_calls_of_rubygems_before_the_program_have_both_ends(hookline):
    need("ruby")
    report = hookline.run("ruby", "-e", "def step; end; 7.times { step }", options=["--methods", *checks("lost > 0")])
    assert (report.lost, report.count("method", method="Object#step")) == (NO_LOSS, 7)


def test_only_the_calls_on_the_stack_are_open_at_exit(hookline, build):
    report = hookline.run(build("calls.c"), input="enter\njump 5\n", options=["--methods"])
    assert (report.row("method", method="down")["open_at_exit"]["count"], report.lost["unpaired"]) == (1, 5)
    assert "open_at_exit" not in report.row("method", method="thrower")


def test_a_call_that_is_open_while_its_process_runs_on_is_a_loss(hookline, build):
    target = start(build("calls.c"))
    attached = hookline.attach(target.pid, options=["--methods", "--max-overhead", "off"])
    assert ask(target, "enter") == "done"
    report = attached.report()
    assert report.lost["unpaired"] == 1 and "open_at_exit" not in report.row("method", method="down")


@pytest.mark.parametrize(
    "before, first, last, as_gc_pause",
    [("stop", "", "go", "cannot judge"), ("", "stop", "", "cannot judge"), ("", "stop Collect", "", "failed")],
)
def test_the_part_of_a_cut_pause_that_was_seen_can_fail_a_check(hookline, build, tmp_path, before, first, last, as_gc_pause):
    target = start(build("stopping.c"))
    assert ask(target, before) == "done"
    earliest = time.monotonic()
    attached = hookline.attach(target.pid, options=["--adapter", PROGRAMS / "stopping.toml"])
    assert ask(target, first) == "done"
    time.sleep(0.3)
    assert ask(target, last) == "done"
    report = attached.report()
    assert 0.3 <= report.processes[0]["cut_stopped"]["max_seconds"] <= time.monotonic() - earliest
    settled = ["stopped.max > 250ms", "stopped.total > 250ms", "stopped.p99 > 250ms", "stopped_fraction > 1%"]
    assert judge(report, tmp_path, *settled) == ["failed"] * 4
    assert judge(report, tmp_path, "gc_pause.max > 250ms", "stopped.max > 10m") == [as_gc_pause, "cannot judge"]


@pytest.mark.parametrize("cut_at_start", [True, False])
def test_a_python_collection_that_the_watch_cuts_passes_no_check(hookline, tmp_path, cut_at_start):
    need(PYTHON)
    target = start(PYTHON, "-c", HELD_COLLECTION)
    assert ask(target, "") == "collecting"
    if not cut_at_start:
        assert ask(target, "") == "collected"
    attached = hookline.attach(target.pid)
    if not cut_at_start:
        assert ask(target, "") == "collecting"
    time.sleep(0.3)
    if cut_at_start:
        assert ask(target, "") == "collected"
    report = attached.report()
    assert judge(report, tmp_path, "gc_pause.max > 250ms", "gc_pause.max > 10m", "gc.max > 10m") == ["failed", "cannot judge", "cannot judge"]
    table = execute(HOOKLINE, "report", "-", input=json.dumps(report.json)).stdout
    assert float(re.search(r"at least ([\d.]+)% stopped", table)[1]) > 29 / report.processes[0]["duration_seconds"]


@pytest.mark.alone
@pytest.mark.parametrize("finalizer, verdict", [("while True: pass", "cannot judge"), ("pass", "passed")])
def test_a_python_that_may_have_collected_for_the_whole_watch_passes_no_check(hookline, tmp_path, finalizer, verdict):
    need(PYTHON)
    target = start(PYTHON, "-c", HELD_COLLECTION.replace("        sys.stdin.readline()", f"        {finalizer}"))
    assert ask(target, "") == "collecting"
    assert finalizer != "pass" or target.stdout.readline() == "collected\n"
    attached = hookline.attach(target.pid)
    time.sleep(0.3)
    assert judge(attached.report(), tmp_path, "stopped.max > 100ms", "class_load.count > 0") == [verdict, "passed"]
