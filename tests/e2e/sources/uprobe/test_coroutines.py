"""Trapped calls nest within their coroutines. The times are held against the account of programs/switching.c."""

import json
import shutil

import pytest

from harness import NO_LOSS, PROGRAMS, ask, execute, start, wait_until
from harness.switching import assert_true_times, calls_by_path, rows_by_method

SCHEDULER = PROGRAMS / "scheduler.c"
ADAPTER = ["--adapter", PROGRAMS / "switching.toml"]
ON_COROUTINES = {"a_outer", "a_outer;a_work", "b_outer", "b_outer;b_work"}


@pytest.fixture
def program_with(build, tmp_path):
    """Gives a private copy of the program, and the options to watch its calls with."""

    def program_with(switches):
        if switches == "in a library":
            library = shutil.copy(build("scheduler.c", "-shared", "-fPIC", name="libscheduler.so"), tmp_path)
            built = build("switching.c", "-c", name="switching.o")
            execute("gcc", "-pthread", built, library, "-o", tmp_path / "switching")
            return tmp_path / "switching", ["--methods"]
        flags = {"beside the calls": [], "by an adapter": ["-DWITHOUT_HOOKS"], "untold": ["-DUNTOLD"]}[switches]
        return shutil.copy(build("switching.c", SCHEDULER, *flags), tmp_path), ["--methods", *ADAPTER * (switches == "by an adapter")]

    return program_with


@pytest.fixture
def paths(tmp_path):
    """The options that keep call paths."""
    return ["--folded", tmp_path / "folded"]


@pytest.mark.parametrize("switches", ["beside the calls", "in a library", "by an adapter"])
def test_calls_nest_within_their_coroutine_on_any_thread(hookline, program_with, paths, switches):
    program, options = program_with(switches)
    report = hookline.run(program, options=[*options, *paths], input="iiim")
    (process,) = report.processes
    assert calls_by_path(process) == {"schedule": 3, "schedule;tick": 12, "tick": 1, "a_outer": 4, "a_outer;a_work": 4, "b_outer": 3, "b_outer;b_work": 3}
    assert_true_times(report)
    rows = rows_by_method(report)
    for caller, callee in ("a_outer", "a_work"), ("b_outer", "b_work"):
        assert rows[caller]["self_seconds"] == pytest.approx(rows[caller]["seconds"] - rows[callee]["seconds"], abs=1e-8)
    assert ({row["name"] for row in process["events"]}, report.lost, report.codes) == ({"method"}, NO_LOSS, set())


def test_without_switches_the_times_stay_consistent(hookline, program_with):
    program, options = program_with("untold")
    report = hookline.run(program, options=options, input="iiis")
    rows = rows_by_method(report).values()
    assert sum(row["self_seconds"] for row in rows) <= report.json["duration_seconds"]
    assert all(row["self_seconds"] <= row["seconds"] <= row["count"] * row["max_seconds"] for row in rows)
    assert (len(rows), report.lost) == (6, NO_LOSS)
    assert_true_times(report)


def test_a_call_meets_its_end_after_a_switch_that_went_unseen(hookline, program_with):
    program, options = program_with("beside the calls")
    report = hookline.run(program, options=options, input="uu")
    assert (report.by_label("method", "method"), report.lost) == ({"a_outer": 2, "a_work": 2}, NO_LOSS)
    assert_true_times(report)


def test_an_adapter_whose_switch_is_missing_says_so(hookline, program_with, tmp_path):
    program, _ = program_with("by an adapter")
    (tmp_path / "other.toml").write_text(ADAPTER[1].read_text().replace("switched", "swapped"))
    report = hookline.run(program, options=["--methods", "--adapter", tmp_path / "other.toml"], input="i")
    assert "cannot tell coroutines apart" in report.notice("site_skipped") and report.count("method") == 9


def test_the_switch_has_a_row_only_if_it_is_named(hookline, program_with, paths):
    program, options = program_with("beside the calls")
    report = hookline.run(program, options=[*options, *paths, "--events", "vm.switch_stack"], input="i")
    assert report.count("vm.switch_stack") == 8
    assert calls_by_path(report.processes[0]).keys() == {"schedule", "schedule;tick", *ON_COROUTINES}


def test_the_calls_of_suspended_coroutines_are_open_at_exit(hookline, program_with):
    program, options = program_with("beside the calls")
    report = hookline.run(program, options=options, input="l")
    assert {method: row["open_at_exit"]["count"] for method, row in rows_by_method(report).items()} == {"a_outer": 1, "b_outer": 1}
    assert report.lost == NO_LOSS


def test_a_forked_child_goes_on_in_its_parents_coroutine(hookline, program_with, paths):
    program, options = program_with("beside the calls")
    report = hookline.run(program, options=[*options, *paths, "--attach", "per-file"], input="f")
    assert [calls_by_path(process) for process in report.processes if "calls" in process] == [{"a_outer": 1, "a_outer;a_work": 1, "tick": 1}]


def test_a_watch_that_begins_inside_a_coroutine_gives_no_call_a_false_caller(hookline, program_with, paths):
    program, options = program_with("beside the calls")
    target = start(program)
    assert ask(target, "w") == "inside"
    attached = hookline.attach(target.pid, options=[*options, *paths, "--max-overhead", "off"])
    output = target.communicate("\n")[0]
    report = attached.report(interrupt=False)
    report.stdout = output
    assert calls_by_path(report.processes[0]) == {"a_outer": 1, "tick": 1, "a_work": 1}
    assert_true_times(report)
    assert report.lost == NO_LOSS


@pytest.mark.parametrize("switches", ["beside the calls", "in a library"])
def test_the_governor_takes_calls_and_switches_out_together(hookline, program_with, paths, switches):
    program, options = program_with(switches)
    target = start(program)
    assert ask(target, ".") == "done"
    attached = hookline.attach(target.pid, options=[*options, *paths, "--max-overhead", "5%"])
    for state in ("calls off, switches off", "calls on, switches on") * 2:
        wait_until(lambda: ask(target, "s?" if "off" in state else "?") == state)
    assert ask(target, "ss.") == "done"
    report = attached.report()
    found = calls_by_path(report.processes[0]).keys()
    # A window may open between a call and its callee.
    assert {"tick", *ON_COROUTINES} <= found <= {"tick", "a_work", "b_work", *ON_COROUTINES}
    assert "partly_observed" in report.codes


def test_a_coroutine_is_a_track_of_its_own(hookline, program_with, tmp_path):
    program, options = program_with("beside the calls")
    streams = ["--trace", tmp_path / "trace", "--follow=json", "--follow-to", tmp_path / "lines"]
    hookline.run(program, options=[*options, *streams], input="im")
    lines = [json.loads(line) for line in (tmp_path / "lines").read_text().splitlines()]
    tracks = {}
    for line in lines:
        tracks.setdefault((line["tid"], line["thread"].split()[0]), set()).add(line["fields"]["method"])
    assert sorted((kind, sorted(methods)) for (_, kind), methods in tracks.items()) == [
        ("coroutine", ["a_outer", "a_work"]),
        ("coroutine", ["b_outer", "b_work"]),
        ("switching", ["schedule", "tick"]),
        ("switching", ["tick"]),
    ]
    spans = [event for event in json.loads((tmp_path / "trace").read_text())["traceEvents"] if event["ph"] != "M"]
    assert [(span["ph"], span["tid"]) for span in spans] == [("X", line["tid"]) for line in lines]
