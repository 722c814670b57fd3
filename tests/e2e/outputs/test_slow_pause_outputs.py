"""`serve` and `top` tell of each slow pause: in the metrics, as an OTLP log record, and in a frame.

They also show the heap, and a kill for memory.
"""

import collections
import json
import os
import signal

import pytest

from harness import PYTHON, ask, start, wait_until
from harness.builds import AS_IS, debian_build
from harness.otlp_receiver import Answer, Receiver, failure, partial_success
from harness.planted import SOURCES, Planted, host_cgroup, planted_command
from harness.serving import Server
from harness.top import Frames

RECORDS = "hookline_collector_otlp_log_records_total"
VERDICTS = {"work", "safepoint", "throttled", "cpu_contention", "paging", "unknown"}

# A finalizer runs inside the collection, so it makes the pause slow on any machine.
PAUSING_PYTHON = """
import gc, json, sys, time
class Slow:
    def __del__(self):
        until = time.monotonic() + 0.03
        while time.monotonic() < until:
            pass
gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    periods = []
    for _ in range(int(line)):
        cycle = Slow()
        cycle.itself = cycle
        del cycle
        before = time.time_ns()
        gc.collect(0)
        periods.append((before, time.time_ns()))
    print(json.dumps(periods), flush=True)
"""


@pytest.fixture
def target(root):
    process = start(PYTHON, "-c", PAUSING_PYTHON, env={"OTEL_SERVICE_NAME": "shop"})
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def pause(target, times):
    """The wall-clock times before and after each, by the target's own account."""
    return json.loads(ask(target, times))


def serve(target, receiver, *options, **variables):
    schedule = {"OTEL_METRIC_EXPORT_INTERVAL": "50", "OTEL_BLRP_SCHEDULE_DELAY": "10"}
    return Server("--pid", target.pid, "--otlp-endpoint", receiver.url, *options, env={"PATH": os.defpath, **schedule, **variables})


def wait_for_records(server, delivered, dropped):
    server.scrape_until(lambda metrics: (metrics.total(RECORDS, result="delivered"), metrics.total(RECORDS, result="dropped")) == (delivered, dropped))


def test_each_slow_pause_is_a_record_at_its_own_time_and_is_in_the_metrics(target, receiver):
    server = serve(target, receiver, OTEL_METRICS_EXPORTER="none", OTEL_LOGS_EXPORTER="otlp")
    at_start = server.scrape().series("hookline_slow_pause_seconds_total", service="shop")
    assert {labels["verdict"]: value for labels, value in at_start} == dict.fromkeys(VERDICTS, 0)

    periods = pause(target, 3)
    wait_until(lambda: len(receiver.records()) == 3)  # with no scrape to prompt it
    slack = 1_000_000  # for reading one clock against the other
    for record, (before, after) in zip(receiver.records(), periods):
        seconds = record.attributes["hookline.pause.seconds"]
        assert seconds >= 0.03 and before - slack <= record.time and record.time + seconds * 1e9 <= after + slack
        assert (record.event_name, record.severity[1]) == ("hookline.slow_pause", "WARN" if seconds >= 1 else "INFO")
        assert record.attributes["hookline.pause.event"] == "gc_pause" and record.attributes["hookline.pause.cpu_seconds"] > 0
        assert {"service.name": "shop", "process.pid": target.pid, "process.runtime.name": "cpython"}.items() <= record.resource.items()

    wait_for_records(server, delivered=3, dropped=0)
    metrics = server.scrape()
    assert metrics.by_label("hookline_slow_pauses_total", "verdict") == collections.Counter(record.attributes["hookline.pause.verdict"] for record in receiver.records())
    assert metrics.total("hookline_slow_pause_seconds_total") == pytest.approx(sum(record.attributes["hookline.pause.seconds"] for record in receiver.records()))
    assert not receiver.requests


def test_a_receiver_without_logs_still_gets_the_metrics_and_is_told_of_once(target, receiver):
    receiver.log_answer = failure(404)
    server = serve(target, receiver)
    for count in (1, 2):
        pause(target, 1)
        wait_for_records(server, delivered=0, dropped=count)
    receiver.wait_for("hookline_slow_pauses_total", 2)
    assert server.scrape().total("hookline_collector_otlp_exports_total", result="failed") == 0
    (complaint,) = [line for line in server.stop().splitlines() if "cannot push" in line]
    assert "/v1/logs" in complaint and "OTEL_LOGS_EXPORTER=none" in complaint


def test_a_full_queue_drops_records_and_a_silent_receiver_holds_up_nothing(target, receiver):
    receiver.log_answer = Answer(silent=True)
    server = serve(target, receiver, OTEL_BLRP_MAX_QUEUE_SIZE="2", OTEL_EXPORTER_OTLP_LOGS_TIMEOUT="0", OTEL_BLRP_EXPORT_TIMEOUT="0")
    pause(target, 1)
    wait_until(lambda: receiver.log_requests)
    pause(target, 5)
    wait_for_records(server, delivered=0, dropped=3)
    receiver.wait_for("hookline_slow_pauses_total", 6)
    server.stop()


def test_a_batch_is_retried_and_rejected_records_count_as_dropped(target, receiver):
    receiver.log_script = [failure(503), Answer(), partial_success(1, "too old")]
    server = serve(target, receiver, OTEL_EXPORTER_OTLP_LOGS_COMPRESSION="gzip")
    pause(target, 1)
    wait_for_records(server, delivered=1, dropped=0)
    assert receiver.log_requests[0].body == receiver.log_requests[1].body
    pause(target, 1)
    wait_for_records(server, delivered=1, dropped=1)
    assert "it rejected 1 of the records" in server.stop()


def test_the_last_push_has_the_records_that_were_still_waiting(target, receiver):
    server = serve(target, receiver, OTEL_BLRP_SCHEDULE_DELAY="3600000", OTEL_METRIC_EXPORT_INTERVAL="3600000")
    pause(target, 2)
    server.stop()
    assert len(receiver.records()) == 2


@pytest.mark.parametrize(
    "options, variables, name", [([], {}, "hookline"), (["--names", "otel"], {}, "shop"), (["--names", "otel"], {"OTEL_SERVICE_NAME": "own"}, "own")]
)
def test_under_names_otel_a_services_metrics_have_its_name(target, receiver, options, variables, name):
    serve(target, receiver, *options, **variables)
    pause(target, 1)
    request = receiver.wait_for("hookline_slow_pauses_total", 1, service="shop")
    assert {point.resource["service.name"] for point in request.points(service="shop")} == {name}


def test_top_shows_the_verdict_once_there_has_been_a_slow_pause(target):
    frames = Frames("--pid", target.pid)
    assert "VERDICT" not in frames.row(target.pid, SERVICE="shop")
    pause(target, 1)
    frames.until(lambda: frames.rows[target.pid].get("VERDICT") in VERDICTS)


def test_a_throttled_pause_has_that_verdict_in_the_metrics_and_in_its_record(root, receiver):
    with host_cgroup("cpu") as group:
        target = Planted(start(*group.enter, PYTHON, SOURCES / "planted.py"))
        target("fill", 300)
        server = serve(target, receiver)
        with group.cpu_limit(0.02):
            target("collect")
        assert group.read("cpu.stat", "nr_throttled") > 0
        wait_until(receiver.records)
        (record,) = receiver.records()
        assert (record.attributes["hookline.pause.verdict"], record.attributes["hookline.pause.throttled"]) == ("throttled", True)
        assert server.scrape().by_label("hookline_slow_pauses_total", "verdict") == {"throttled": 1}


@pytest.mark.parametrize("runtimes", [{"cpython"}, {"cpython", "hookline"}], ids=len)
def test_a_kill_for_memory_is_counted_once(root, build, runtimes):
    hooks = ["env", f"LD_PRELOAD={build('planted/planted.c', '-shared', '-fPIC')}"] if "hookline" in runtimes else []
    with host_cgroup("memory") as group:
        group.limit_memory("32M")
        target = Planted(start(*group.enter, *hooks, PYTHON, SOURCES / "planted.py"))
        target("leak", 8)
        server = Server("--pid", target.pid)
        before = server.scrape()
        assert all(before.series("hookline_lost_events_total", runtime=runtime) for runtime in runtimes)
        assert before.total("hookline_oom_kills_total") == 0 and before.total("hookline_cgroup_memory_limit_bytes") == 32 << 20
        assert before.total("hookline_resident_memory_bytes") == before.total("hookline_resident_memory_bytes", runtime="cpython") > 8_000_000
        print("leak 1000", file=target.process.stdin, flush=True)
        assert target.process.wait() == -signal.SIGKILL
        server.scrape_until(lambda metrics: metrics.total("hookline_oom_kills_total", pid=target.pid) == 1)


def test_top_shows_the_heap_of_a_runtime_that_tells_it_only_at_a_collection(root, public_folder):
    target = Planted(start(*planted_command(debian_build("node", AS_IS), public_folder)))
    target("leak", 20)
    frames = Frames("--pid", target.pid)
    target("collect")
    frames.until(lambda: frames.rows.get(target.pid, {}).get("HEAP", "").endswith("MiB"))
    assert float(frames.rows[target.pid]["HEAP"].removesuffix("MiB")) > 10
