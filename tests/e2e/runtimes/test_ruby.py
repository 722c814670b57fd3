"""Counts on Debian's Ruby equal its own accounts."""

import pytest

from harness import NO_LOSS, PROGRAMS, account_in, need, start
from harness.coroutines import assert_true_times, callers_in

FIBERS = ["ruby", "--disable-gems", PROGRAMS / "fibers.rb"]
ON_FIBERS = ["whole", "first", "second", "each_item", "scheduled_first", "scheduled_second"]
OBJECT = "Object#"


def test_ruby_collections_equal_gc_count_and_calls_the_loop(each_backend):
    need("ruby")
    report = each_backend.run("ruby", PROGRAMS / "account.rb", options=["--methods", "--classes"])
    assert report.count("gc") == account_in(report.stdout)["collections"]
    assert report.count("gc_pause") > report.count("gc")
    assert (report.count("method", method="Counter#step"), report.count("method", method="Counter#fail")) == (5000, 70)
    assert report.count("exception", type="KeyError") == 70
    assert report.count("class_load", **{"class": "shellwords"}) == 1
    assert report.codes == {"switch_set"}


def test_calls_on_fibers_enumerators_and_a_scheduler_have_true_times_and_callers(hookline, tmp_path):
    need("ruby")
    folded = tmp_path / "calls.folded"
    report = hookline.run(*FIBERS, "turns", options=["--methods", "--folded", folded])
    assert_true_times(report, report.stdout, ON_FIBERS, OBJECT)
    assert callers_in(folded, "later", OBJECT) == {("turns", "around", "whole"), *(("around", name) for name in ON_FIBERS[1:])}
    assert (report.lost, report.codes) == (NO_LOSS, {"switch_set"})


@pytest.mark.parametrize("case, more", [("waits", []), ("waits_in_fiber", ["late"])])
def test_calls_on_fibers_have_true_times_wherever_the_tracer_comes(hookline, case, more):
    need("ruby")
    target = start(*FIBERS, case)
    assert target.stdout.readline() == "ready\n"
    attached = hookline.attach(target.pid, options=["--methods", "--max-overhead", "off"])
    output, _ = target.communicate("\n")
    assert_true_times(attached.report(interrupt=False), output, ON_FIBERS + more, OBJECT)


def test_calls_of_an_abandoned_fiber_get_no_time_and_no_later_calls(hookline, tmp_path):
    need("ruby")
    folded = tmp_path / "calls.folded"
    report = hookline.run(*FIBERS, "abandons", options=["--methods", "--folded", folded])
    row = report.row("method", method="Object#abandoned")
    assert row["count"] == 100 and not row.get("seconds")
    assert callers_in(folded, "fresh", OBJECT) == callers_in(folded, "abandoned", OBJECT) == {()}
