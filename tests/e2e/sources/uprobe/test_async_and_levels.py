"""Trapped spans that end on another thread, and the gauges of hooks. The figures are those of programs/concurrent.c."""

import json

import pytest

from harness import HOOKLINE, NO_LOSS, account_in, ask, execute
from harness.bpftrace_program import waiting
from harness.checks import checks, verdicts
from harness.switching import gauges_in
from harness.serving import Server

QUEUES = {("app.queue.depth", "jobs"): (4, -2, 9), ("app.queue.depth", "mail"): (1, 1, 1)}
HEAP = {("app.compact.before_bytes", "old"): (5000, 5000, 5000), ("app.compact.after_bytes",): (2000, 2000, 2000)}
FUEL = {("app.step.fuel",): (7, 7, 7)}


@pytest.fixture
def program(build):
    return build("concurrent.c")


def test_only_an_async_span_may_end_on_another_thread(each_backend, program):
    report = each_backend.run(program, input="\n\n")
    account, rows = account_in(report.stdout), report.rows("gc")
    assert {row["labels"]["collector"]: (row["count"], row["sums"]["freed_bytes"]) for row in rows} == {"first": (2, 200), "second": (2, 400), "third": (2, 800)}
    assert account["gc at least"] <= sum(row["seconds"] for row in rows) * 1e9 <= account["gc at most"]
    assert (report.count("app.wide"), "timed_fraction" in report.row("app.wide")) == (2, False)
    # Each of these is a begin without an end, and an end without a begin.
    assert (report.row("app.bound")["timed_fraction"], report.lost) == (0, {**NO_LOSS, "unpaired": 4})


def test_async_spans_that_cross_make_a_valid_trace(hookline, program, tmp_path):
    streams = ["--trace", tmp_path / "trace", "--follow=json", "--follow-to", tmp_path / "lines"]
    hookline.run(program, options=["--events", "gc", *streams], input="\n")
    fields = [{"collector": "first", "freed_bytes": 100}, {"collector": "second", "freed_bytes": 200}, {"collector": "third", "freed_bytes": 400}]
    assert [json.loads(line)["fields"] for line in (tmp_path / "lines").read_text().splitlines()] == fields
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"]
    assert [event["args"] for event in events if event["ph"] in "Xb"] == fields
    assert sum(event["ph"] == "X" for event in events) <= 1
    assert [event["id2"] for event in events if event["ph"] == "b"] == [event["id2"] for event in events if event["ph"] == "e"]


@pytest.mark.parametrize(
    "events, gauges, rows",
    [
        (None, QUEUES | HEAP, {"gc", "app.bound", "app.wide", "app.queue", "app.compact"}),
        ("app.queue,app.step", QUEUES | FUEL, {"app.queue", "app.step"}),
        ("app.queue.depth", QUEUES, set()),
    ],
)
def test_a_level_is_a_gauge_that_comes_with_its_hook(hookline, program, events, gauges, rows):
    report = hookline.run(program, options=["--events", events] if events else [], input="\n")
    assert (gauges_in(report), {row["name"] for row in report.processes[0]["events"]}, report.codes) == (gauges, rows, set())
    assert "app.queue.depth" in report.stderr


def test_a_gauge_that_is_never_read_is_no_cause_for_a_notice(hookline, program):
    report = hookline.run(program, options=["--events", "app.queue.depth"])
    assert (gauges_in(report), report.codes) == ({}, set())


def test_a_hooks_gauge_can_be_checked(root, program):
    conditions = {"app.queue.depth{name=jobs}.max > 8": "failed", "app.queue.depth{name=*}.max > 0": "failed", "app.queue.depth{name=mail}.last > 1": "passed"}
    said = execute(HOOKLINE, "run", "--events", "app.queue", *checks(*conditions), "--", program, input="\n", status=1).stderr
    assert verdicts(said) == conditions


def test_a_hooks_gauge_is_a_metric(root, program):
    target = waiting(program)
    server = Server("--pid", target.pid)
    assert ask(target, "") == "done"
    metrics = server.scrape_until(lambda metrics: metrics.total("hookline_app_compact_after_bytes") == 2000)
    assert metrics.by_label("hookline_app_queue_depth", "name") == {"jobs": 4, "mail": 1}


def test_list_shows_levels_and_async_spans(program):
    probes = {probe["name"]: probe for probe in json.loads(execute(HOOKLINE, "list", "--json", program).stdout)["files"][0]["probes"]}
    assert {name for name, probe in probes.items() if probe["async"]} == {"gc_begin", "gc_end", "wide_begin", "wide_end"}
    assert (probes["compact_end"]["gauges"], probes["compact_end"]["fields"][0]["type"]) == (["app.compact.after_bytes"], "level")
    lines = [" ".join(line.split()) for line in execute(HOOKLINE, "list", program).stdout.splitlines()]
    assert "vm:gc_end 1 gc (async) arg0 amount freed_bytes, arg1 token" in lines
