"""Every output shows the whole of a stop: of a JVM that is slow to reach its safepoints, and of one that lasts."""

import re
import signal
from types import SimpleNamespace

import pytest

from harness import HOOKLINE, PROGRAMS, TIMEOUT, Report, ask, execute, need, start, wait_until
from harness.page import number, plotted
from harness.safepoint_log import NO_IDLE_SAFEPOINTS, log_option, safepoints_in
from harness.top import Frames, seconds

ADAPTER = ["--adapter", PROGRAMS / "stopping.toml"]


@pytest.fixture
def jvm(root, tmp_path):
    need("javac", "java")
    execute("javac", "-d", tmp_path, PROGRAMS / "SlowToStop.java", PROGRAMS / "planted/Planted.java")
    log = tmp_path / "safepoints.log"
    flags = ["-Xbatch", "-XX:-TieredCompilation", "-XX:+UseParallelGC", *NO_IDLE_SAFEPOINTS]
    process = start("java", *flags, log_option(log), "-cp", tmp_path, "SlowToStop")
    assert process.stdout.readline() == "ready\n"

    def stall():
        """The seconds of each of its two stops, by its own log."""
        before = len(safepoints_in(log))
        assert ask(process, "go") == "done"
        wait_until(lambda: len(safepoints_in(log)) >= before + 2)
        assert all(int(ns) > 50e6 for ns in re.findall(r"Reaching safepoint: (\d+)", log.read_text())[before:]), "the loop polls"
        return [safepoint.seconds for safepoint in safepoints_in(log)[before:]]

    return SimpleNamespace(pid=process.pid, stall=stall, end=process.stdin.close)


def about(value):
    return pytest.approx(value, rel=0.04)


@pytest.mark.alone
def test_top_shows_the_whole_of_each_stop(jvm):
    frames = Frames("--pid", jvm.pid, "--window", "all")
    stops = jvm.stall()
    jvm.end()
    row = frames.row(jvm.pid, NOTES="ended")
    assert int(row["PAUSES"]) == len(stops) == 2 and seconds(row["MAX"]) == about(max(stops))
    # The time watched is shown to a tenth of a second.
    assert sum(stops) / (float(row["STOP%"][:-1]) / 100) == pytest.approx(seconds(row["WATCHED"]), abs=0.06, rel=0.03)


@pytest.mark.alone
def test_the_table_the_page_and_a_check_show_the_whole_of_each_stop(jvm, browser, tmp_path):
    outputs = ["--json", tmp_path / "a.json", "--html", tmp_path / "a.html"]
    attach = start(HOOKLINE, "attach", "--pid", jvm.pid, *outputs, "--fail-if", "gc_pause.max > 50ms", "--fail-if", "stopped.count == 2")
    assert "watching" in attach.stderr.readline()
    stops = jvm.stall()
    attach.send_signal(signal.SIGINT)
    report = Report(tmp_path / "a.json", *attach.communicate(timeout=TIMEOUT))
    assert attach.returncode == 1 and report.stderr.count("hookline: failed") == 2

    (process,) = report.processes
    share = sum(stops) / process["duration_seconds"]
    assert process["stopped_fraction"] == about(share)
    assert process["gc_pause_fraction"] == about(stops[0] / process["duration_seconds"])
    assert number(re.search(r", ([\d.]+%) stopped\n", report.stdout)[1]) == about(share)

    browser.open(tmp_path / "a.html")
    assert number(browser.text("[data-topic=paused] .figure")) == about(share)
    assert number(browser.text("[data-topic=longest] .figure")) == about(max(stops))
    assert [took / 1e9 for _, took in sorted(plotted(browser, "#pause-chart"))] == about(stops)
    assert sum(paused or 0 for _, paused in plotted(browser, "#paused-chart")) / 1e9 == about(sum(stops))
    assert {row["Kind"]: number(row["Length"]) for row in browser.rows("#pause-table")} == about({"gc_pause": stops[0], "vm_pause": stops[1]})


@pytest.mark.alone
def test_top_shows_a_pause_whose_kind_is_not_known_yet(root, build):
    target = start(build("stopping.c"))
    ask(target, "")
    frames = Frames("--pid", target.pid, *ADAPTER, "--window", "300ms")
    ask(target, "stop")
    assert frames.row(target.pid, NOTES="stopped", **{"STOP%": "100%"})["MAX"].startswith(">")
    ask(target, "Dump go")
    frames.row(target.pid, NOTES="-", **{"STOP%": "0%"})


@pytest.mark.parametrize("before, during", [("", "stop"), ("stop", "go")], ids=["at the end", "at the start"])
def test_a_check_does_not_pass_on_a_pause_that_the_watch_cuts(root, build, before, during):
    target = start(build("stopping.c"))
    ask(target, before)
    attach = start(HOOKLINE, "attach", "--pid", target.pid, *ADAPTER, "--fail-if", "stopped.max > 1h")
    assert "watching" in attach.stderr.readline()
    ask(target, during)
    attach.send_signal(signal.SIGINT)
    _, said = attach.communicate(timeout=TIMEOUT)
    assert attach.returncode == 1 and re.search("cannot judge .* was cut by the start or the end", said)
