"""A small OTLP/HTTP receiver of metrics and logs on loopback, with scripted answers. Standard library only."""

import gzip
import socket
import ssl
import struct
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

VARINT, FIXED64, BYTES = 0, 1, 2
Value = str | bool | int | float


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def bytes_field(number: int, data: bytes) -> bytes:
    return varint(number << 3 | BYTES) + varint(len(data)) + data


class Fields:
    """One protobuf message, by field number."""

    def __init__(self, data: bytes) -> None:
        self.values: dict[int, list[Any]] = {}
        at = 0
        while at < len(data):
            key, at = read_varint(data, at)
            value: int | bytes
            if key & 7 == VARINT:
                value, at = read_varint(data, at)
            else:
                assert key & 7 in (FIXED64, BYTES), f"wire type {key & 7}"
                size, at = (8, at) if key & 7 == FIXED64 else read_varint(data, at)
                value, at = data[at : at + size], at + size
                assert at <= len(data), "a field runs past its message"
            self.values.setdefault(key >> 3, []).append(value)

    def messages(self, number: int) -> list["Fields"]:
        return [Fields(data) for data in self.values.get(number, [])]

    def text(self, number: int) -> str:
        return b"".join(self.values.get(number, [])).decode("utf-8")

    def integer(self, number: int) -> int:
        return int(self.values.get(number, [0])[-1])

    def fixed(self, number: int, code: str) -> list[Any]:
        return [value for (value,) in struct.iter_unpack(f"<{code}", b"".join(self.values.get(number, [])))]

    def any_value(self) -> Value:
        if 2 in self.values:
            return bool(self.integer(2))
        if 4 in self.values:
            return float(self.fixed(4, "d")[0])
        return self.integer(3) if 3 in self.values else self.text(1)

    def attributes(self, number: int) -> dict[str, Value]:
        pairs = [(pair.text(1), pair.messages(2)[0]) for pair in self.messages(number)]
        assert len(pairs) == len(dict(pairs)), "an attribute is repeated"
        return {name: value.any_value() for name, value in pairs}


@dataclass
class Point:
    name: str
    unit: str
    kind: str  # gauge, sum or histogram
    temporality: int
    monotonic: bool
    resource: dict[str, Value]
    attributes: dict[str, Value]
    start: int
    time: int
    value: float  # a histogram's count
    sum: float = 0
    buckets: list[int] = field(default_factory=list)
    bounds: list[float] = field(default_factory=list)


def points_of(metric: Fields, resource: dict[str, Value]) -> Iterator[Point]:
    for number, kind in ((5, "gauge"), (7, "sum"), (9, "histogram")):
        for data in metric.messages(number):
            heading = (metric.text(1), metric.text(3), kind, data.integer(2), bool(data.integer(3)), resource)
            for point in data.messages(1):
                times = (point.fixed(2, "Q")[0], point.fixed(3, "Q")[0])
                if kind == "histogram":
                    totals = (point.fixed(4, "Q")[0], point.fixed(5, "d")[0])
                    yield Point(*heading, point.attributes(9), *times, *totals, point.fixed(6, "Q"), point.fixed(7, "d"))
                else:
                    (value,) = point.fixed(4, "d") + point.fixed(6, "q")
                    yield Point(*heading, point.attributes(7), *times, value)


def decode(body: bytes) -> list[Point]:
    """Reads an ExportMetricsServiceRequest."""
    return [
        point
        for group in Fields(body).messages(1)
        for scope in group.messages(2)
        for metric in scope.messages(2)
        for point in points_of(metric, group.messages(1)[0].attributes(1))
    ]


@dataclass
class Record:
    resource: dict[str, Value]
    attributes: dict[str, Value]
    event_name: str
    body: Value
    severity: tuple[int, str]
    time: int
    observed_time: int


def decode_logs(body: bytes) -> list[Record]:
    """Reads an ExportLogsServiceRequest."""
    return [
        Record(
            group.messages(1)[0].attributes(1),
            record.attributes(6),
            record.text(12),
            record.messages(5)[0].any_value(),
            (record.integer(2), record.text(3)),
            record.fixed(1, "Q")[0],
            record.fixed(11, "Q")[0],
        )
        for group in Fields(body).messages(1)
        for scope in group.messages(2)
        for record in scope.messages(2)
    ]


@dataclass
class Answer:
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    silent: bool = False  # holds the request, and never answers
    hang_up: bool = False


def failure(status: int, message: str = "", retry_after: str | None = None) -> Answer:
    return Answer(status, {"Retry-After": retry_after} if retry_after else {}, bytes_field(2, message.encode()))


def partial_success(rejected: int, message: str) -> Answer:
    return Answer(body=bytes_field(1, varint(1 << 3 | VARINT) + varint(rejected) + bytes_field(2, message.encode())))


@dataclass
class Request:
    arrived: float  # by time.time()
    client_port: int
    path: str
    headers: Message
    body: bytes  # decompressed
    answer: Answer

    def points(self, name: str | None = None, **attributes: str | int) -> list[Point]:
        """Attributes select: every point that has at least those."""
        return [point for point in decode(self.body) if name in (None, point.name) and attributes.items() <= point.attributes.items()]

    def total(self, name: str, **attributes: str | int) -> float:
        return sum(point.value for point in self.points(name, **attributes))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Receiver"

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            return  # the sender gave up
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        if self.path.partition("?")[0].endswith("/logs"):
            answer, requests = self.server.log_script.pop(0) if self.server.log_script else self.server.log_answer, self.server.log_requests
        else:
            answer, requests = self.server.script.pop(0) if self.server.script else self.server.answer, self.server.requests
        requests.append(Request(time.time(), self.client_address[1], self.path, self.headers, body, answer))
        if answer.silent:
            self.rfile.read()
        if answer.silent or answer.hang_up:
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/x-protobuf", "Content-Length": str(len(answer.body)), **answer.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class Receiver(ThreadingHTTPServer):
    """Gives the answers of `script` in turn, and then `answer`. Use it in a `with` statement.

    Requests for a path that ends in /logs have their own script, answer and list.

    One that is `down` holds its port and refuses connections, until come_up().
    """

    def __init__(self, *script: Answer, tls: ssl.SSLContext | None = None, down: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.socket.bind(self.server_address)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.socket.getsockname()[1]}"
        self.script, self.answer, self.tls = list(script), Answer(), tls
        self.requests: list[Request] = []
        self.log_script: list[Answer] = []
        self.log_answer = Answer()
        self.log_requests: list[Request] = []
        self.thread = threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True)
        if not down:
            self.come_up()

    def come_up(self) -> None:
        self.server_activate()
        self.thread.start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            connection: socket.socket = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            with connection:
                super().finish_request(connection, client_address)
        except OSError:
            pass  # a refused handshake, or a sender that left

    def server_close(self) -> None:
        if self.thread.is_alive():
            self.shutdown()
        super().server_close()

    def records(self) -> list[Record]:
        """Those that were accepted."""
        return [record for request in self.log_requests if request.answer == Answer() for record in decode_logs(request.body)]

    def wait_for(self, name: str, total: float, **attributes: str | int) -> Request:
        """The first request that had that total, and was accepted."""
        deadline, seen = time.monotonic() + 30, 0
        while True:
            for request in self.requests[seen:]:
                seen += 1
                if request.answer == Answer() and request.total(name, **attributes) == total:
                    return request
            assert time.monotonic() < deadline, f"{name} is {self.requests[-1].total(name, **attributes) if self.requests else 'not sent'}, not {total}"
            time.sleep(0.01)
