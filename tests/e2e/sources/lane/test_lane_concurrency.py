"""Coroutines, async spans, gauges and crowds of threads in the fast lane. The figures are the programs' own."""

import pytest

from harness import LANE, NO_LOSS, PROGRAMS, account_in, ask
from harness.switching import assert_true_times, calls_by_path, gauges_in, rows_by_method
from harness.lane import METHODS, call_until_in_lane, paths_of, running

# A lane's clock may run a little differently from the program's.
CLOCK_ERROR = 0.001


@pytest.fixture
def paths():
    """The options that keep call paths."""
    return ["--folded", "/dev/null"]


def test_calls_nest_within_their_coroutine_on_any_thread(anybody, build, paths):
    report = anybody.run(build("switching.c", PROGRAMS / "scheduler.c", *LANE), options=paths, input="iiimu")
    (process,) = report.processes
    assert calls_by_path(process) == {"schedule": 3, "schedule;tick": 12, "tick": 1, "a_outer": 5, "a_outer;a_work": 4, "a_work": 1, "b_outer": 3, "b_outer;b_work": 3}
    assert_true_times(report, CLOCK_ERROR)
    assert ({row["name"] for row in process["events"]}, paths_of(report), report.lost) == ({"method"}, {"lane"}, NO_LOSS)


def test_without_switches_the_times_stay_consistent(hookline, build):
    report = hookline.run(build("switching.c", PROGRAMS / "scheduler.c", "-DUNTOLD", *LANE), options=METHODS, input="iii")
    rows = rows_by_method(report).values()
    assert sum(row["self_seconds"] for row in rows) <= report.row("method", method="schedule")["seconds"] * 1.0001
    assert all(row["self_seconds"] <= row["seconds"] <= row["count"] * row["max_seconds"] for row in rows)
    assert (len(rows), paths_of(report), report.lost) == (6, {"lane"}, NO_LOSS)
    assert_true_times(report, CLOCK_ERROR)


@pytest.mark.parametrize("coroutines, requests", [(7, 5000), (20_000, 3)])
def test_coroutines_that_wander_between_threads_keep_their_paths(hookline, busy_runtime, paths, coroutines, requests):
    report = hookline.run(busy_runtime, f"coroutines {coroutines} {requests}", options=paths)
    each = coroutines * requests
    assert calls_by_path(report.processes[0]) == {"worker": 4, "request": each, "request;step": each, "request;step;leaf": each}
    assert (paths_of(report), report.lost) == ({"lane"}, NO_LOSS)


def test_async_spans_and_gauges_are_as_by_traps(anybody, build):
    report = anybody.run(build("concurrent.c", *LANE), input="\n\n")
    account, rows = account_in(report.stdout), report.rows("gc")
    assert {row["labels"]["collector"]: (row["count"], row["sums"]["freed_bytes"]) for row in rows} == {"first": (2, 200), "second": (2, 400), "third": (2, 800)}
    assert account["gc at least"] * (1 - CLOCK_ERROR) <= sum(row["seconds"] for row in rows) * 1e9 <= account["gc at most"] * (1 + CLOCK_ERROR)
    assert (paths_of(report, "gc"), report.row("app.bound")["timed_fraction"], report.lost) == ({"lane"}, 0, {**NO_LOSS, "unpaired": 4})
    assert gauges_in(report) == {
        ("app.queue.depth", "jobs"): (4, -2, 9),
        ("app.queue.depth", "mail"): (1, 1, 1),
        ("app.compact.before_bytes", "old"): (5000, 5000, 5000),
        ("app.compact.after_bytes",): (2000, 2000, 2000),
    }


@pytest.mark.parametrize("events", ["app.step.fuel", "app.[st]tep.f*"])
def test_a_gauge_can_be_asked_for_alone(anybody, build, events):
    report = anybody.run(build("concurrent.c", *LANE), options=["--events", events], input="\n")
    assert (gauges_in(report), report.processes[0]["events"], report.codes) == ({("app.step.fuel",): (7, 7, 7)}, [], set())


def test_each_collector_gets_the_extremes_of_its_own_time(hookline, busy_runtime):
    target = running(busy_runtime)
    first = hookline.attach(target.pid, options=["--events", "method,app.*", "--max-overhead", "off"])
    ask(target, "levels 500 0")
    call_until_in_lane(target)
    ask(target, "levels -100 100")
    second = hookline.attach(target.pid)
    ask(target, "levels 7 3")
    assert [gauges_in(watch.report())["app.queue.depth",] for watch in (first, second)] == [(3, -100, 500), (3, 3, 7)]


@pytest.mark.alone
def test_a_crowd_of_threads_uses_up_no_rows_and_no_paths(nobody, busy_runtime, paths):
    """Tallies of their own would take 200 MiB."""
    report = nobody.run(busy_runtime, "crowd 1000 800", options=paths)
    assert calls_by_path(report.processes[0]) == {"caller": 800_000, **{f"caller;method {number}": 1000 for number in range(800)}}
    assert report.lost == NO_LOSS and "lane_full" not in report.codes


def test_threads_that_were_deep_once_leave_their_frames_to_others(hookline, busy_runtime):
    report = hookline.run(busy_runtime, "deep_threads 65000 0", options=METHODS)
    row = report.row("method", method="descend")
    assert (row["count"], "timed_fraction" in row, "open_at_exit" in row, report.lost) == (9 * 65_000, False, False, NO_LOSS)
