"""`hookline serve` pushes by OTLP what /metrics shows, whatever the endpoint does meanwhile."""

import base64
import contextlib
import email.utils
import itertools
import os
import re
import socket
import ssl
import time
from pathlib import Path

import pytest

from harness import HOOKLINE, PROGRAMS, PYTHON, ask, execute, need, start, wait_until
from harness.otlp_receiver import Answer, Receiver, failure, partial_success
from harness.serving import Server

TICKS = "hookline_app_tick_total"
CUMULATIVE = 2
NEVER = "3600000"

COLLECTING_PYTHON = """
import gc, sys
gc.disable()
gc.collect()
before = gc.get_stats()
print("ready", flush=True)
sys.stdin.readline()
for generation in (0, 0, 0, 1, 1, 2):
    for _ in range(100):
        cycle = []
        cycle.append(cycle)
    gc.collect(generation)
print(sum(now["collected"] - then["collected"] for now, then in zip(gc.get_stats(), before)), flush=True)
sys.stdin.readline()
"""


@pytest.fixture
def target(root, build):
    process = start(build("cases.c"), "obey")
    assert ask(process, "t5") == "off"
    return process


@pytest.fixture
def receive():
    with contextlib.ExitStack() as stack:
        yield lambda *script, **options: stack.enter_context(Receiver(*script, **options))


def serve(target, url, *options, interval="50", **variables):
    """A variable's name is short for OTEL_EXPORTER_OTLP_NAME, unless it starts with OTEL_."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    named = {name if name.startswith("OTEL_") else f"OTEL_EXPORTER_OTLP_{name}": str(value) for name, value in {"ENDPOINT": url, **variables}.items()}
    return Server("--pid", target.pid, *options, env={**inherited, **named, "no_proxy": "*", "OTEL_METRIC_EXPORT_INTERVAL": interval})


def read_until(server, text):
    while text not in server.log:
        line = server.process.stderr.readline()
        assert line, server.log
        server.log += line


def as_prometheus(points):
    """The samples that these points stand for, with `le` as a number."""
    samples = {}
    for point in points:
        labels = frozenset(point.attributes.items())
        if point.kind != "histogram":
            samples[point.name, labels] = point.value
            continue
        samples[f"{point.name}_count", labels], samples[f"{point.name}_sum", labels] = point.value, point.sum
        for bound, count in zip([*point.bounds, float("inf")], itertools.accumulate(point.buckets), strict=True):
            samples[f"{point.name}_bucket", labels | {("le", bound)}] = count
    return samples


@pytest.mark.alone
def test_the_counts_are_the_targets_own_and_those_of_prometheus(target, receive):
    receiver = receive()
    began = time.time_ns()
    server = serve(target, receiver.url)
    for line in ("b", "e", "b", "e", "n200", "t300"):
        ask(target, line)
    request = receiver.wait_for(TICKS, 500)
    assert {point.attributes.get("who"): point.value for point in request.points(TICKS) if point.value} == {"main": 300, "thread": 200}
    assert request.total("hookline_app_work_duration_seconds", what="open") == 2
    assert request.total("hookline_app_work_bytes_total") == 4

    scraped = {
        (name, frozenset((key, float(word) if key == "le" else word) for key, word in labels.items())): value
        for name, labels, value in server.scrape_until(lambda metrics: metrics.total(TICKS) == 500).samples
        if name.startswith("hookline_app_")
    }
    assert as_prometheus(point for point in request.points() if point.name.startswith("hookline_app_")) == pytest.approx(scraped)

    ask(target, "t1")
    later = receiver.wait_for(TICKS, 501)
    (first,), (second,) = request.points(TICKS, who="main"), later.points(TICKS, who="main")
    assert (first.kind, first.temporality, first.monotonic, first.attributes["pid"]) == ("sum", CUMULATIVE, True, str(target.pid))
    assert began <= first.start == second.start <= first.time < second.time <= time.time_ns()
    assert (request.path, request.headers["Content-Type"]) == ("/v1/metrics", "application/x-protobuf")
    assert request.client_port == later.client_port
    assert (first.resource["service.name"], first.resource["host.name"]) == ("hookline", socket.gethostname())
    assert "push" not in server.stop()


def test_headers_gzip_and_the_resource_follow_the_variables(target, receive):
    receiver, unused = receive(), receive()
    server = serve(
        target,
        unused.url,
        METRICS_ENDPOINT=f"{receiver.url}/custom",
        HEADERS="Authorization=Bearer%20s3cret,x-empty=",
        COMPRESSION="gzip",
        OTEL_SERVICE_NAME="shop",
        OTEL_RESOURCE_ATTRIBUTES="team=a%2Cb",
    )
    ask(target, "t7")
    request = receiver.wait_for(TICKS, 7)
    assert [request.headers[name] for name in ("Authorization", "x-empty", "Content-Encoding")] == ["Bearer s3cret", "", "gzip"]
    assert {"service.name": "shop", "team": "a,b"}.items() <= request.points()[0].resource.items()
    assert (request.path, unused.requests) == ("/custom", [])
    receiver.answer = failure(401, "unknown token s3cret\x1b[2J")
    read_until(server, r'HTTP 401: "unknown token ***\x1b[2J" (check the credentials')
    assert "s3cret" not in server.stop()


def test_the_option_wins_over_the_variables_and_its_password_is_not_shown(target, receive):
    receiver, unused = receive(failure(404)), receive()
    server = serve(target, unused.url, "--otlp-endpoint", receiver.url.replace("//", "//me:s3cret@") + "/base", METRICS_ENDPOINT=unused.url)
    ask(target, "t7")
    request = receiver.wait_for(TICKS, 7)
    assert (request.path, unused.requests) == ("/base/v1/metrics", [])
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"me:s3cret").decode()
    log = server.stop()
    assert f"{receiver.url}/base/v1/metrics: it answered HTTP 404 (check the path" in log
    assert "s3cret" not in log


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A private CA, and certificates of it. The stranger's is for another host."""
    need("openssl")
    folder = tmp_path_factory.mktemp("keys")

    def certify(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        execute("openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options, cwd=folder)

    certify("ca")
    for name, host in (("server", "IP:127.0.0.1"), ("client", "DNS:client.test"), ("stranger", "DNS:stranger.test")):
        certify(name, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={host}", "-addext", "basicConstraints=CA:FALSE")
    return folder


def tls_as(keys, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(keys / f"{name}.pem", keys / f"{name}.key")
    return context


def test_tls_with_a_private_ca_and_a_client_certificate(target, receive, keys):
    context = tls_as(keys, "server")
    context.load_verify_locations(keys / "ca.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    receiver = receive(tls=context)
    serve(target, receiver.url, CERTIFICATE=keys / "ca.pem", CLIENT_CERTIFICATE=keys / "client.pem", CLIENT_KEY=keys / "client.key")
    ask(target, "t7")
    assert receiver.wait_for(TICKS, 7).total(TICKS, who="main") == 7


@pytest.mark.parametrize(
    "name, trusted, advice",
    [("server", None, "OTEL_EXPORTER_OTLP_CERTIFICATE"), ("stranger", "ca.pem", "check the host's name"), ("server", "ca.key", "must be PEM files")],
)
def test_nothing_is_sent_to_a_server_that_is_not_trusted(target, receive, keys, name, trusted, advice):
    receiver = receive(tls=tls_as(keys, name))
    server = serve(target, receiver.url, CERTIFICATE=keys / trusted if trusted else "")
    read_until(server, "cannot push")
    assert advice in server.stop()
    assert not receiver.requests


def test_an_endpoint_that_is_down_is_named_once_and_then_catches_up(target, receive):
    receiver = receive(down=True)
    server = serve(target, receiver.url, OTEL_METRIC_EXPORT_TIMEOUT=200)
    ask(target, "t100")
    read_until(server, f"cannot push to {receiver.url}/v1/metrics")
    ask(target, "t23")
    server.scrape_until(lambda metrics: metrics.total(TICKS) == 123)
    time.sleep(0.6)  # for a retry
    receiver.come_up()
    receiver.wait_for(TICKS, 123)
    read_until(server, "works now")
    assert server.stop().count("cannot push") == 1


@pytest.mark.alone
def test_a_slow_endpoint_times_out_and_then_catches_up(target, receive):
    receiver = receive()
    receiver.answer = Answer(silent=True)
    server = serve(target, receiver.url, TIMEOUT=300)
    read_until(server, "no answer in time")
    ask(target, "t40")
    receiver.answer = Answer()
    assert receiver.wait_for(TICKS, 40).client_port != receiver.requests[0].client_port


@pytest.mark.alone
@pytest.mark.parametrize("as_date", [False, True], ids=["seconds", "date"])
def test_429_is_retried_no_sooner_than_it_asks(target, receive, as_date):
    receiver = receive()
    serve(target, receiver.url)
    date = int(time.time()) + 2
    throttled = failure(429, retry_after=email.utils.formatdate(date, usegmt=True) if as_date else "1")
    receiver.script.append(throttled)
    wait_until(lambda: not receiver.script)
    ask(target, "t40")
    receiver.wait_for(TICKS, 40)
    ((refused, retried),) = [pair for pair in itertools.pairwise(receiver.requests) if pair[0].answer is throttled]
    assert retried.body == refused.body
    assert retried.arrived >= (date if as_date else refused.arrived + 1)


def test_a_hang_up_and_503_are_retried_with_a_growing_delay(target, receive):
    receiver = receive(Answer(hang_up=True), failure(503))
    serve(target, receiver.url)
    wait_until(lambda: len(receiver.requests) >= 3)
    first, second, third = receiver.requests[:3]
    assert first.body == second.body == third.body
    assert second.arrived - first.arrived >= 0.25 and third.arrived - second.arrived >= 0.5


def test_a_refusal_is_reported_once_and_not_retried(target, receive):
    elsewhere = receive()
    refusals = {
        'HTTP 400: "bad data"': failure(400, "bad data"),
        "HTTP 500": failure(500),
        'rejected 3 of the points: "too old"': partial_success(3, "too old"),
        "redirects are not followed": Answer(307, {"Location": elsewhere.url}),
        "over 4 MiB": Answer(body=bytes(5 << 20)),
        "a web page": Answer(headers={"Content-Type": "text/html"}, body=b"<html>"),
    }
    receiver = receive(*refusals.values(), *refusals.values())
    server = serve(target, receiver.url)
    ask(target, "t7")
    receiver.wait_for(TICKS, 7)
    log = server.stop()
    assert {text: log.count(text) for text in refusals} == dict.fromkeys(refusals, 1)
    assert len({request.body for request in receiver.requests}) == len(receiver.requests)
    assert not elsewhere.requests


def test_memory_does_not_grow_with_the_pushes_that_fail(target, receive):
    def resident_bytes():
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) * 1024

    receiver = receive()
    server = serve(target, receiver.url, interval="1")
    ask(target, "m500")
    receiver.answer = failure(500)
    wait_until(lambda: len(receiver.requests) > 30)
    before, first = resident_bytes(), len(receiver.requests)
    wait_until(lambda: len(receiver.requests) > first + 100)
    assert resident_bytes() - before < sum(len(request.body) for request in receiver.requests[first:]) / 4


@pytest.mark.alone
def test_sigterm_makes_a_last_push(target, receive):
    receiver = receive()
    server = serve(target, receiver.url, interval=NEVER)
    wait_until(lambda: receiver.requests)
    ask(target, "t77")
    server.stop()
    assert [request.total(TICKS) for request in receiver.requests] == [0, 77]


@pytest.mark.alone
@pytest.mark.parametrize("answer", [Answer(silent=True), failure(429, retry_after="3600")], ids=["transfer", "wait"])
def test_sigterm_interrupts_what_would_never_end(target, receive, answer):
    receiver = receive()
    receiver.answer = answer
    server = serve(target, receiver.url, TIMEOUT=0, OTEL_METRIC_EXPORT_TIMEOUT=0)
    wait_until(lambda: receiver.requests)
    ask(target, "t77")
    server.scrape_until(lambda metrics: metrics.total(TICKS) == 77)
    assert "cannot make the last push" in server.stop()
    wait_until(lambda: len(receiver.requests) == 2)
    assert receiver.requests[1].total(TICKS) == 77


def test_a_jvm_has_the_conventions_names(root, receive, tmp_path):
    need("java", "javac")
    execute("javac", "-d", tmp_path, PROGRAMS / "Account.java")
    jvm = start("java", "-XX:+UseSerialGC", "-Xms256m", "-cp", tmp_path, "Account", "wait")
    jvm.stdout.readline()
    receiver = receive()
    serve(jvm, receiver.url, "--names", "otel")
    jvm.communicate("\n")
    request = receiver.wait_for("jvm.gc.duration", 3, **{"jvm.gc.name": "MarkSweepCompact"})
    units = {point.name: point.unit for point in request.points() if point.name.startswith("jvm.")}
    assert units == {"jvm.gc.duration": "s", "jvm.class.loaded": "{class}", "jvm.class.unloaded": "{class}"}
    assert not request.points("hookline_gc_duration_seconds")
    assert request.points("hookline_gc_pause_duration_seconds")


def test_cpython_has_the_conventions_names_in_both_outputs(root, receive):
    need(PYTHON)
    python = start(PYTHON, "-c", COLLECTING_PYTHON)
    python.stdout.readline()
    receiver = receive()
    server = serve(python, receiver.url, "--names", "otel")
    collected = int(ask(python, ""))
    assert collected >= 500
    request = receiver.wait_for("cpython.gc.collected_objects", collected)
    assert [request.total("cpython.gc.collections", **{"cpython.gc.generation": number}) for number in range(3)] == [3, 2, 1]
    assert request.total("hookline_gc_duration_seconds") == 6
    metrics = server.scrape_until(lambda metrics: metrics.total("cpython_gc_collected_objects_total") == collected)
    assert metrics.by_label("cpython_gc_collections_total", "cpython_gc_generation") == {"0": 3, "1": 2, "2": 1}
    generations = [labels.get("cpython_gc_generation") for name, labels, _ in metrics.samples if name.startswith("cpython_gc_")]
    assert set(generations) == {"0", "1", "2"}
    assert all("cpython.gc.generation" in point.attributes for point in request.points() if point.name.startswith("cpython."))


def test_a_bad_endpoint_is_a_usage_error(target, receive):
    address = receive(down=True).url.removeprefix("http://")
    command = [HOOKLINE, "serve", "--pid", target.pid, "--listen", "127.0.0.1:0"]
    by_option = execute(*command, "--otlp-endpoint", address, status=2).stderr
    assert f"--otlp-endpoint is '{address}': it does not start with http:// or https://" in by_option


def test_bad_variables_draw_warnings_and_the_push_goes_on(target, receive):
    receiver = receive()
    bad = {"COMPRESSION": "zstd", "TIMEOUT": "10s", "METRICS_TEMPORALITY_PREFERENCE": "delta", "OTEL_METRICS_EXPORTER": "zipkin", "OTEL_RESOURCE_ATTRIBUTES": "a"}
    server = serve(target, receiver.url, **bad)
    ask(target, "t7")
    assert receiver.wait_for(TICKS, 7).points(TICKS)[0].temporality == CUMULATIVE
    assert [name for name in bad if not re.search(f"{name} .*it is ignored", server.log)] == []


def test_an_unusable_protocol_turns_only_the_push_off(target, receive):
    receiver = receive()
    server = serve(target, receiver.url, PROTOCOL="grpc")
    ask(target, "t7")
    assert server.scrape().total(TICKS) == 7
    assert re.search("PROTOCOL is 'grpc': hookline supports only http/protobuf.*nothing is pushed", server.stop())
    assert not receiver.requests


@pytest.mark.alone
@pytest.mark.parametrize("last", [False, True], ids=["at an interval", "in the last push"])
def test_a_receiver_that_ignores_start_times_has_the_whole_increase_whatever_the_linger(target, receive, last):
    receiver = receive()
    server = serve(target, receiver.url, "--linger", "1ms", interval=NEVER if last else "1500")
    wait_until(lambda: receiver.requests)
    ask(target, "t500")
    target.communicate("q\n")
    server.scrape_until(lambda metrics: metrics.total("hookline_collector_followed_processes") == 0)
    server.scrape()
    if last:
        server.stop()
    receiver.wait_for(TICKS, 500)
    points = [point for request in receiver.requests for point in request.points(TICKS, who="main")]
    assert [point.value for point in points[:2]] == [0, 500] and points[0].time < points[1].time
