"""No slow call is missed, and --follow prints those from the lane. The times are those of programs/busy_runtime.c."""

import json
import signal
from pathlib import Path

import pytest

from harness import NO_LOSS, Report, account_in, ask, start, wait_until
from harness.lane import METHODS, call_until_in_lane, paths_of, running

# A begin is known to within one tick, which may come this late.
LATEST_TICK = 0.010


def followed(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.alone
def test_one_slow_call_in_ten_million_is_in_the_maximum_and_the_histogram_once(anybody, busy_runtime):
    report = anybody.run(busy_runtime, "rarely_slow 10000000 21", options=METHODS)
    row, own = report.row("method", method="lookup"), account_in(report.stdout)["slow"] / 1e9
    assert (row["count"], report.lost) == (10_000_000, NO_LOSS) and row["timed_fraction"] < 0.1
    assert 0.021 <= row["max_seconds"] <= own + LATEST_TICK and row["p99_seconds"] < 1e-5
    assert sum(count for nanoseconds, count in row["histogram_ns"] if nanoseconds > 20e6) == 1
    assert 0.021 <= row["seconds"] <= report.row("method", method="serve")["seconds"]


@pytest.mark.alone
@pytest.mark.parametrize("milliseconds, threshold, timed", [(30, "25ms", False), (15, "12ms", True)])
def test_follow_prints_the_slow_calls_and_keeps_the_lane(hookline, busy_runtime, tmp_path, milliseconds, threshold, timed):
    options = ["--filter", "lookup", "--follow=json", "--follow-to", tmp_path / "lines", "--slower-than", threshold]
    report = hookline.run(busy_runtime, f"rarely_slow 2000000 {milliseconds}", options=options)
    (line,), row = followed(tmp_path / "lines"), report.row("method", method="lookup")
    assert (line["name"], line["fields"], line["tid"], line["thread"]) == ("method", {"method": "lookup"}, line["pid"], "busy_runtime")
    assert milliseconds / 1000 <= line["seconds"] <= account_in(report.stdout)["slow"] / 1e9 + LATEST_TICK
    assert 0 < line["at_seconds"] < report.json["duration_seconds"] - line["seconds"]
    assert (row["count"], row["path"], "trapped" in row, "timed_fraction" not in row) == (2_000_000, "lane", False, timed)


@pytest.mark.alone
def test_an_attach_follows_only_the_slow_calls_of_its_own_time(hookline, busy_runtime, tmp_path):
    target = running(busy_runtime)
    for number in range(2):
        lines = tmp_path / f"lines{number}"
        attached = hookline.attach(target.pid, options=[*METHODS, "--follow=json", "--follow-to", lines, "--slower-than", "30ms"])
        call_until_in_lane(target)
        ask(target, f"rarely_slow 200000 {40 + 30 * number}")
        wait_until(lambda: lines.exists() and len(followed(lines)) >= 2)
        report = attached.report()
        assert [line["fields"]["method"] for line in followed(lines)] == ["lookup", "serve"]
        assert followed(lines)[0]["seconds"] >= 0.04 + 0.03 * number and paths_of(report) == {"lane"}


@pytest.mark.alone
def test_the_first_call_after_an_attach_opens_the_lane_and_is_the_caller_of_the_next(hookline, busy_runtime):
    def has_no_traps():
        target = running(busy_runtime)
        attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
        ask(target, "rarely_slow 200000 30")
        report = attached.report()
        serve, lookup = (report.row("method", method=name) for name in ("serve", "lookup"))
        return "trapped" not in serve and serve["self_seconds"] == pytest.approx(serve["seconds"] - lookup["seconds"], abs=1e-6)

    # The thread waits only a few milliseconds for the collector.
    assert any(has_no_traps() for _ in range(5))


def test_slow_calls_that_outrun_the_ring_are_a_gap(hookline, busy_runtime, tmp_path):
    options = [*METHODS, "--follow=json", "--follow-to", tmp_path / "lines", "--slower-than", "20ms"]
    report = hookline.run(busy_runtime, "deep_and_slow 20000 25", options=options)
    lines = followed(tmp_path / "lines")
    printed, in_gaps = sum("name" in line for line in lines), sum(line["gap"]["ring_full"] for line in lines if "gap" in line)
    assert (report.count("method"), printed + in_gaps, report.lost["ring_full"]) == (20_000, 20_000, in_gaps)


def test_a_collector_that_was_stopped_says_so_and_the_lane_times_every_call_meanwhile(nobody, busy_runtime):
    collector = start(*nobody.command(busy_runtime, options=METHODS))
    ask(collector, "calls 100000")
    collector.send_signal(signal.SIGSTOP)
    wait_until(lambda: "T (stopped)" in Path(f"/proc/{collector.pid}/status").read_text())
    ask(collector, "deep_and_slow 1 20")
    ask(collector, "rarely_slow 20000 30")
    collector.send_signal(signal.SIGCONT)
    ask(collector, "deep_and_slow 1 20")
    collector.communicate()
    report = Report(nobody.path, "", "")
    assert report.row("method", method="lookup")["max_seconds"] >= 0.03 and "held up" in report.notice("slow_calls_missed")
