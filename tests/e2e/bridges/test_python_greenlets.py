"""Calls on greenlets keep their times and callers across switches."""

import pytest

from harness import BUILD, NO_LOSS, PROGRAMS, PYTHON, execute, start
from harness.coroutines import assert_true_times, callers_in

PROGRAM = PROGRAMS / "greenlets.py"
MODULE = BUILD / "python/module"
MAIN = "__main__."
TIMED = ["first", "second", "generator", "dropped"]


@pytest.fixture(autouse=True)
def bridge_and_greenlet():
    if not list(MODULE.glob("hookline.*.so")):
        pytest.skip("the bridge was not built: python3-dev is not installed")
    if execute(PYTHON, "-c", "import greenlet", status=None).returncode != 0:
        pytest.skip("python3-greenlet is not installed")


@pytest.fixture
def folded(tmp_path):
    return tmp_path / "calls.folded"


def check_turns(report, output, folded):
    assert_true_times(report, output, TIMED, MAIN)
    assert {path[-1:] for path in callers_in(folded, "later", MAIN)} == {("first",), ("second",), ("generator",), ("turns",)}
    assert all(callers_in(folded, name, MAIN) == {()} for name in [*TIMED, "fresh"])


@pytest.mark.parametrize("lane", ["on", "off"])
def test_a_call_lasts_until_it_returns(hookline, folded, lane):
    report = hookline.run(PYTHON, PROGRAM, "turns", options=["--methods", "--lane", lane, "--folded", folded])
    check_turns(report, report.stdout, folded)
    assert report.lost == NO_LOSS


@pytest.mark.parametrize("lane", ["on", "off"])
@pytest.mark.parametrize("case", ["imports_after_tracer", "tracer_comes_in_greenlet"])
def test_a_tracer_comes_in_mid_run(hookline, folded, case, lane):
    target = start("env", f"PYTHONPATH={MODULE}", PYTHON, PROGRAM, case)
    assert target.stdout.readline() == "ready\n"
    attached = hookline.attach(target.pid, options=["--methods", "--max-overhead", "off", "--lane", lane, "--folded", folded])
    output, _ = target.communicate("\n")
    report = attached.report(interrupt=False)
    if lane == "off":
        check_turns(report, output, folded)
    else:  # the lane opens at some moment in between, and its paths lack the callers from before that
        assert_true_times(report, output, TIMED, MAIN)


def test_the_programs_own_trace_function_and_profiler_see_the_same(hookline, folded):
    alone = execute(PYTHON, PROGRAM, "own_tools").stderr
    report = hookline.run(PYTHON, PROGRAM, "own_tools", options=["--methods", "--folded", folded])
    assert {"switch", "throw", "later call"} <= set(alone.splitlines()) and report.stderr.startswith(alone)
    check_turns(report, report.stdout, folded)


def test_the_calls_of_a_suspended_greenlet_end_with_its_thread(hookline):
    report = hookline.run(PYTHON, PROGRAM, "thread_ends", options=["--methods"])
    assert_true_times(report, report.stdout, ["stranded"], MAIN)
    assert report.lost == NO_LOSS


def test_a_greenlet_that_ends_unseen_gets_no_time_and_no_later_calls(hookline, folded):
    report = hookline.run(PYTHON, PROGRAM, "ends_unseen", options=["--methods", "--folded", folded])
    row = report.row("method", method=f"{MAIN}stranded")
    assert row["count"] == row["open_at_exit"]["count"] == 1 and not row.get("max_seconds")
    assert callers_in(folded, "fresh", MAIN) == {()}
