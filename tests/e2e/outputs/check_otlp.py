"""Reads real requests of `hookline serve` with OpenTelemetry's own definitions. scripts/check-otlp runs it.

That checks the encoder, and also otlp_receiver.py, on which the tests rely.
"""

import importlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from harness.otlp_receiver import Point, Receiver, decode, partial_success

# Only the script's own environment has it, so the type checker cannot.
OFFICIAL = importlib.import_module("opentelemetry.proto.collector.metrics.v1.metrics_service_pb2")

TARGET = """
import gc, sys
gc.disable()
print(flush=True)
sys.stdin.readline()
for generation in (0, 0, 1, 2):
    gc.collect(generation)
sys.stdin.readline()
"""


def attributes(pairs: Any) -> dict[str, str | int]:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


def official_points(body: bytes) -> Iterator[Point]:
    request = OFFICIAL.ExportMetricsServiceRequest.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "a request has fields that OTLP does not define"
    (group,) = request.resource_metrics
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


def pushed_bodies(hookline: str, names: str, compression: str) -> list[bytes]:
    pipe = subprocess.PIPE
    with Receiver() as receiver, subprocess.Popen(["/usr/bin/python3", "-c", TARGET], stdin=pipe, stdout=pipe, text=True) as target:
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
        return [request.body for request in receiver.requests]


def main(hookline: str) -> None:
    bodies = pushed_bodies(hookline, "hookline", "none") + pushed_bodies(hookline, "otel", "gzip")
    points = [point for body in bodies for point in official_points(body)]
    assert points == [point for body in bodies for point in decode(body)], "the tests' receiver reads them otherwise"
    assert {point.kind for point in points} == {"gauge", "sum", "histogram"}
    partial = OFFICIAL.ExportMetricsServiceResponse.FromString(partial_success(300, "why").body).partial_success
    assert (partial.rejected_data_points, partial.error_message) == (300, "why")
    print(f"{len(bodies)} requests with {len(points)} points agree with the official definitions.")


if __name__ == "__main__":
    main(sys.argv[1])
