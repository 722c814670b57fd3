"""Reads real requests of `hookline serve` with OpenTelemetry's own definitions. scripts/check-otlp runs it.

That checks the encoder, and also otlp_receiver.py, on which the tests rely.
"""

import importlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from harness.otlp_receiver import Point, Receiver, Record, Value, decode, decode_logs, partial_success

# Only the script's own environment has it, so the type checker cannot.
OFFICIAL = importlib.import_module("opentelemetry.proto.collector.metrics.v1.metrics_service_pb2")
OFFICIAL_LOGS = importlib.import_module("opentelemetry.proto.collector.logs.v1.logs_service_pb2")

TARGET = """
import gc, sys
gc.disable()
kept = [[] for _ in range(4_000_000)]  # which makes the collections slow pauses
print(flush=True)
sys.stdin.readline()
for generation in (0, 0, 1, 2):
    gc.collect(generation)
sys.stdin.readline()
"""


def attributes(pairs: Any) -> dict[str, Value]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def official_points(body: bytes) -> Iterator[Point]:
    request = OFFICIAL.ExportMetricsServiceRequest.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "a request has fields that OTLP does not define"
    for group in request.resource_metrics:
        yield from points_in(group)


def points_in(group: Any) -> Iterator[Point]:
    (scope,) = group.scope_metrics
    assert scope.scope.name == "hookline"
    for metric in scope.metrics:
        kind = metric.WhichOneof("data")
        data = getattr(metric, kind)
        temporality = getattr(data, "aggregation_temporality", 0)
        assert metric.description and data.data_points, f"{metric.name} is incomplete"
        if kind != "gauge":
            temporalities = data.DESCRIPTOR.fields_by_name["aggregation_temporality"].enum_type
            assert temporalities.values_by_number[temporality].name == "AGGREGATION_TEMPORALITY_CUMULATIVE"
        heading = (metric.name, metric.unit, kind, temporality, getattr(data, "is_monotonic", False), attributes(group.resource.attributes))
        for point in data.data_points:
            identity = (attributes(point.attributes), point.start_time_unix_nano, point.time_unix_nano)
            assert point.start_time_unix_nano <= point.time_unix_nano
            assert point.start_time_unix_nano or kind == "gauge", f"{metric.name} has no start time"
            if kind == "histogram":
                bounds, counts = list(point.explicit_bounds), list(point.bucket_counts)
                assert bounds == sorted(set(bounds)) and len(counts) == len(bounds) + 1 and sum(counts) == point.count
                yield Point(*heading, *identity, point.count, point.sum, counts, bounds)
            else:
                yield Point(*heading, *identity, getattr(point, point.WhichOneof("value")))


def official_records(body: bytes) -> Iterator[Record]:
    request = OFFICIAL_LOGS.ExportLogsServiceRequest.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "a request has fields that OTLP does not define"
    for group in request.resource_logs:
        (scope,) = group.scope_logs
        assert scope.scope.name == "hookline"
        for record in scope.log_records:
            severities = record.DESCRIPTOR.fields_by_name["severity_number"].enum_type
            assert severities.values_by_number[record.severity_number].name == f"SEVERITY_NUMBER_{record.severity_text}"
            assert 0 < record.time_unix_nano < record.observed_time_unix_nano
            content = (record.event_name, record.body.string_value, (record.severity_number, record.severity_text))
            yield Record(attributes(group.resource.attributes), attributes(record.attributes), *content, record.time_unix_nano, record.observed_time_unix_nano)


def pushed_to(hookline: str, names: str, compression: str) -> Receiver:
    pipe = subprocess.PIPE
    with Receiver() as receiver, subprocess.Popen(["/usr/bin/python3", "-c", TARGET], env={"OTEL_SERVICE_NAME": "shop"}, stdin=pipe, stdout=pipe, text=True) as target:
        assert target.stdout and target.stdout.readline()
        command = [hookline, "serve", "--pid", str(target.pid), "--listen", "127.0.0.1:0", "--names", names, "--otlp-endpoint", receiver.url]
        variables = {"PATH": os.defpath, "OTEL_METRIC_EXPORT_INTERVAL": "100", "OTEL_EXPORTER_OTLP_COMPRESSION": compression}
        with subprocess.Popen(command, env=variables, stderr=pipe, text=True) as server:
            try:
                assert server.stderr
                log = ""
                while "serving on" not in log:
                    line = server.stderr.readline()
                    assert line, log
                    log += line
                print(file=target.stdin, flush=True)
                receiver.wait_for("cpython.gc.collections" if names == "otel" else "hookline_gc_duration_seconds", 4)
            finally:
                server.terminate()
                server.communicate()
        return receiver


def main(hookline: str) -> None:
    receivers = [pushed_to(hookline, "hookline", "none"), pushed_to(hookline, "otel", "gzip")]
    bodies = [request.body for receiver in receivers for request in receiver.requests]
    points = [point for body in bodies for point in official_points(body)]
    assert points == [point for body in bodies for point in decode(body)], "the tests' receiver reads them otherwise"
    assert {point.kind for point in points} == {"gauge", "sum", "histogram"}
    partial = OFFICIAL.ExportMetricsServiceResponse.FromString(partial_success(300, "why").body).partial_success
    assert (partial.rejected_data_points, partial.error_message) == (300, "why")
    assert {point.resource["service.name"] for point in points} == {"hookline", "shop"}

    log_bodies = [request.body for receiver in receivers for request in receiver.log_requests]
    records = [record for body in log_bodies for record in official_records(body)]
    assert records and records == [record for body in log_bodies for record in decode_logs(body)], "the tests' receiver reads them otherwise"
    partial = OFFICIAL_LOGS.ExportLogsServiceResponse.FromString(partial_success(2, "why").body).partial_success
    assert (partial.rejected_log_records, partial.error_message) == (2, "why")
    print(f"{len(bodies) + len(log_bodies)} requests with {len(points)} points and {len(records)} log records agree with the official definitions.")


if __name__ == "__main__":
    main(sys.argv[1])
