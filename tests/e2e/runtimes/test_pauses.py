"""Stopped time is the whole stop: gc_pause and vm_pause against the JVM's log, and against a runtime that follows a script."""

import collections
import json
import re
import statistics

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS, ask, execute, need, start
from harness.safepoint_log import COLLECTORS, log_option, safepoints_in

ADAPTER = ["--adapter", PROGRAMS / "stopping.toml"]
# Those of JDK 17, named in full so that the adapter's prefixes are put to the test.
GC_OPERATIONS = re.compile(
    r"GenCollect(Full|ForAllocation)|ParallelGC(FailedAllocation|SystemGC)|CollectForMetadataAllocation"
    r"|G1(Collect(Full|ForAllocation)|Concurrent|Pause(Remark|Cleanup)|TryInitiateConcMark)|Z(Mark(Start|End)|RelocateStart)"
    r"|Shenandoah(InitMark|FinalMarkStartEvac|(Init|Final)UpdateRefs|FinalRoots|DegeneratedGC|FullGC)"
)


@pytest.fixture(scope="module")
def classes(public_folder):
    need("java", "javac")
    execute("javac", "-d", public_folder / "stops", PROGRAMS / "Stops.java")
    return public_folder / "stops"


@pytest.fixture
def log(tmp_path):
    return tmp_path / "safepoints.log"


@pytest.fixture
def java(classes, log):
    return lambda *flags: ["java", "-Xmx64m", *flags, log_option(log), "-cp", classes, "Stops"]


def pauses_in(path):
    """The stream's pauses, each with its operation or else its event's name."""
    events = [json.loads(line) for line in path.read_text().splitlines()]
    return [(event["fields"].get("operation", event["name"]), event["seconds"]) for event in events if event["name"].endswith("_pause")]


@pytest.mark.alone
@pytest.mark.parametrize("collector", COLLECTORS)
def test_each_safepoint_of_the_log_is_one_pause_of_the_right_kind(hookline, java, log, tmp_path, collector):
    stream = tmp_path / "stream.json"
    options = ["--follow=json", "--follow-to", stream, "--events", "gc_pause,vm_pause"]
    report = hookline.run(*java(f"-XX:+Use{collector}"), "every-reason", tmp_path / "heap.hprof", options=options)

    logged = [("gc_pause" if GC_OPERATIONS.fullmatch(name) else name, seconds) for name, seconds in safepoints_in(log)]
    counts = collections.Counter(name for name, _ in logged)
    assert report.count("gc_pause") == counts.pop("gc_pause")
    assert report.by_label("vm_pause", "operation") == counts
    assert counts.keys() >= {"ThreadDump", "FindDeadlocks", "HeapDumper", "GC_HeapInspection"}
    # While native code prevents a collection, the JVM may allocate straight into its old generation.
    assert (report.lost, report.codes - {"high_gauge"}) == (NO_LOSS, {"stale_gauge"} if collector == "ZGC" else set())

    streamed = pauses_in(stream)
    assert [name for name, _ in streamed] == [name for name, _ in logged]
    # On a busy machine a few differ more. bench/pauses.py holds the totals to their target.
    assert statistics.median(abs(ours - its) for (_, ours), (_, its) in zip(streamed, logged)) < 0.001


@pytest.mark.alone
@pytest.mark.parametrize(
    "mode, event, operation",
    [("slow-collections", "gc_pause", "ParallelGCSystemGC"), ("slow-thread-dumps", "vm_pause", "ThreadDump")],
)
def test_the_wait_for_a_safepoint_is_part_of_the_pause_and_fails_a_check(hookline, java, log, mode, event, operation):
    command = java("-XX:+UseParallelGC", "-Xbatch", "-XX:-TieredCompilation")
    report = hookline.run(*command, mode, options=["--fail-if", f"{event}.max > 100ms"], status=1)
    logged = [seconds for name, seconds in safepoints_in(log) if name == operation]
    assert len(logged) == 2 and max(logged) > 0.15
    row = report.row(event, **({"operation": operation} if event == "vm_pause" else {}))
    assert (row["count"], row["seconds"]) == (2, pytest.approx(sum(logged), rel=0.1))
    assert f"failed '{event}.max > 100ms'" in report.stderr


@pytest.mark.parametrize("mode", ["return", "exit"])
def test_the_safepoint_at_exit_is_neither_a_pause_nor_a_loss(each_backend, java, log, mode):
    report = each_backend.run(*java(), mode, options=["--events", "gc_pause,vm_pause"])
    assert (report.count("gc_pause"), report.count("vm_pause")) == (0, len(safepoints_in(log)))
    assert report.rows("vm_pause") and report.lost == NO_LOSS


def pauses_of(report):
    return {**report.by_label("vm_pause", "operation"), "gc_pause": report.count("gc_pause")}


SCRIPT = """
    Handshake CollectConcurrently
    stop go
    stop Dump go
    stop Dump Revoke go
    stop Revoke CollectYoung Dump go
    stop SixteenByteSweeper go
    stop SixteenByteSweeq go
    stop Collec go
    stop Exit exit
"""
SCRIPTED = ["none", "Dump", "Dump", "gc_pause", "gc_pause", "SixteenByteSweeq", "Collec"]


def test_any_operation_of_the_collector_makes_a_gc_pause_and_otherwise_the_first_is_the_label(each_backend, build, tmp_path):
    stream, trace = tmp_path / "stream.json", tmp_path / "trace.json"
    options = [*ADAPTER, "--follow=json", "--follow-to", stream, "--trace", trace]
    report = each_backend.run(build("stopping.c"), options=options, input=SCRIPT)
    assert (pauses_of(report), report.lost) == (collections.Counter(SCRIPTED), NO_LOSS)
    assert [name for name, _ in pauses_in(stream)] == SCRIPTED
    spans = [span for span in json.loads(trace.read_text())["traceEvents"] if span["ph"] == "X"]
    assert [span["args"].get("operation", span["name"]) for span in spans] == SCRIPTED


def test_the_timeline_holds_both_kinds(hookline, build):
    report = hookline.run(build("stopping.c"), options=ADAPTER, input=SCRIPT)
    timeline = report.processes[0]["timeline"]
    assert (len(timeline["pauses"]), len(timeline["vm_pauses"])) == (2, 5)
    stopped = sum(row["seconds"] for row in report.rows("gc_pause") + report.rows("vm_pause"))
    assert sum(pauses for _, pauses, _, _ in timeline["slices"]) == len(SCRIPTED)
    assert sum(nanoseconds for _, _, nanoseconds, _ in timeline["slices"]) == pytest.approx(stopped * 1e9)


@pytest.mark.parametrize("event, other, count", [("gc_pause", "vm_pause", 2), ("vm_pause", "gc_pause", 5)])
def test_either_kind_can_be_watched_alone(hookline, build, event, other, count):
    report = hookline.run(build("stopping.c"), options=[*ADAPTER, "--events", event], input=SCRIPT)
    assert (report.count(event), report.rows(other), report.lost) == (count, [], NO_LOSS)


@pytest.mark.parametrize(
    "before, during, loss",
    [
        ("stop", "Collect go stop Dump go", "unpaired"),
        ("", "stop Dump go stop", "unpaired"),
        ("", "stop Dump go stop Collect", "unpaired"),
        ("", "stop Collect stop Dump go", "unpaired"),
        ("", "stop Dump go stop unreadable go", "unreadable_string"),
    ],
)
def test_a_pause_that_is_not_seen_whole_is_one_loss(hookline, build, before, during, loss):
    target = start(build("stopping.c"))
    assert ask(target, before) == "done"
    attached = hookline.attach(target.pid, options=ADAPTER)
    assert ask(target, during) == "done"
    report = attached.report()
    assert (pauses_of(report), report.lost) == ({"Dump": 1, "gc_pause": 0}, {**NO_LOSS, loss: 1})


def test_a_process_that_dies_while_it_waits_for_its_threads_has_lost_that_pause(hookline, build):
    assert hookline.run(build("stopping.c"), options=ADAPTER, input="stop\n").lost == {**NO_LOSS, "unpaired": 1}


def test_a_jvm_that_stands_still_for_the_whole_watch_passes_no_check(hookline, tmp_path):
    need("java", "javac")
    execute("javac", "-d", tmp_path, PROGRAMS / "Hung.java")
    flags = ["-XX:+UseParallelGC", "-Xbatch", "-XX:-TieredCompilation", "-XX:+SafepointTimeout", "-XX:SafepointTimeoutDelay=100"]
    jvm = start("java", "-Xmx64m", *flags, "-cp", tmp_path, "Hung")
    while "Timeout detected" not in (line := jvm.stdout.readline()):
        assert line
    result = execute(HOOKLINE, "attach", "--pid", jvm.pid, "--duration", "100ms", "--json", "-", "--fail-if", "stopped.max > 1m", "--fail-if", "stopped.p99 > 50ms", status=1)
    report = json.loads(result.stdout)
    assert "failed 'stopped.p99 > 50ms'" in result.stderr
    assert "cannot judge 'stopped.max > 1m'" in result.stderr and report["lost"]["unpaired"] == 1
    assert "still_paused" in {notice["code"] for notice in report["notices"]}
    frame = execute(HOOKLINE, "top", "--pid", jvm.pid, "--frames", 1, "--interval", "200ms").stdout
    assert "stood still" in frame and "Nothing was lost" not in frame
