"""What the default events cost a busy web server on a build without probes.

Each server in servers/ is the same small JSON application. A request posts an order of 40 items, which
the handler decodes, prices, keeps among the recent ones, and encodes. One order in 20 is invalid, and
is refused by an exception. PHP keeps nothing, and includes 36 files from opcache for each request.

A machine's speed drifts by far more than 1%, so the cost is found in two ways that cancel the drift.

By CPU time. Twin servers, each on its own copy of the runtime, share one core and get the same
requests at the same time, so the drift hits both alike. hookline attaches to one twin for a turn, and
then to the other. The geometric mean of traced / untraced CPU time over those two turns cancels any
lasting difference between the twins. The figure is the mean over all such pairs of turns, with its
95% confidence interval. Each turn begins with requests that are not timed, in which a costly server
spends the credit that the governor gives at the start. The governor's budget is a share of a core, and
a twin has half of one at most, so a server that is held to 2% reads 4% or more.

By probe hits. The hits for a request follow from the events that hookline reports. One hit's cost is
measured on the same twins, with requests that only raise exceptions, each of which is one hit. This
is precise, but it leaves out cold caches and hits that make no event, such as those for the further
frames that a Python exception unwinds. .NET has no probes, and so only the first figure.
"""

import collections
import contextlib
import json
import math
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from measure import hold, show
from runtimes import Build, attached, compile_java, compiled_command, newest_without_probes, private_command, title_of

PROGRAMS = Path(__file__).resolve().parent / "servers"
WARM_UP_SECONDS = {"hotspot": 8, "cpython": 2, "ruby": 3, "php": 1, "go": 2, "node": 4, "dotnet": 5}
SETTLE_SECONDS = collections.defaultdict(lambda: 0.4, cpython=6.0)
TURN_SECONDS = 1.1
PAIRS, STUDENTS_T = 14, 2.16  # for 95% with 13 degrees of freedom
CONNECTIONS = 4  # to each twin, at a time
INCLUDES = 36  # as many as orders.php loads
RAISES = 1000  # for a request to /raise

# Events that share their hits with gc_pause are left out.
HITS_FOR_EVENT = {
    "hotspot": {"gc": 2, "gc_pause": 3, "vm_pause": 3, "class_load": 1, "class_unload": 1, "compile": 2},
    "cpython": {"gc_pause": 2, "class_load": 2, "exception": 1},
    "ruby": {"gc_pause": 2, "class_load": 2, "exception": 1},
    "php": {"gc_pause": 2, "class_load": 1, "exception": 1},
    "go": {"gc": 3, "gc_pause": 4, "vm_pause": 4, "exception": 1},
    "node": {"gc": 1, "gc_pause": 2, "class_load": 2, "exception": 1, "node.deoptimization": 1},
    "dotnet": {"gc": 0},
}


class Request(NamedTuple):
    text: bytes
    status: bytes


def post(path: str, body: object, status: int) -> Request:
    text = json.dumps(body)
    head = f"POST {path} HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return Request(f"{head}\r\n\r\n{text}".encode(), b"%d" % status)


def order(number: int, is_valid: bool) -> Request:
    items = [{"sku": f"sku-{number}-{line}", "quantity": 1 + line % 3, "cents": 100 + line, "tags": ["new", "boxed"]} for line in range(40)]
    if not is_valid:
        items[-1]["quantity"] = 0
    return post("/orders", {"customer": f"customer {number}", "items": items}, 200 if is_valid else 422)


ORDERS = [order(number, is_valid=number != 0) for number in range(20)]
ONLY_RAISING = [post("/raise", RAISES, 200)] * CONNECTIONS


def cpu_seconds(pid: int) -> float:
    """Of all its threads, past and present. The clock is the one that clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


class Server(NamedTuple):
    pid: int
    port: int

    def send(self, request: Request) -> socket.socket:
        connection = socket.socket()
        connection.connect(("127.0.0.1", self.port))
        connection.sendall(request.text)
        return connection


def check_answer(connection: socket.socket, request: Request) -> None:
    with connection, connection.makefile("rb") as stream:
        answer = stream.read()
    if answer[9:12] != request.status or not answer.endswith(b"}"):
        raise RuntimeError(f"expected JSON with status {request.status.decode()}, but got {answer[:500]!r}")


def load(twins: Sequence[Server], requests: Sequence[Request], seconds: float) -> tuple[int, list[float]]:
    """Repeats the requests for that long. Returns how many each twin answered, and each twin's CPU seconds."""
    before, deadline, count = [cpu_seconds(twin.pid) for twin in twins], time.monotonic() + seconds, 0
    waiting: collections.deque[tuple[socket.socket, Request]] = collections.deque()
    while time.monotonic() < deadline:
        for number, request in enumerate(requests):
            # The twin that is asked first pays more often for waking the core, so they take turns.
            for twin in twins[:: 1 if number % 2 else -1]:
                if len(waiting) == CONNECTIONS * len(twins):
                    check_answer(*waiting.popleft())
                waiting.append((twin.send(request), request))
        count += len(requests)
    while waiting:
        check_answer(*waiting.popleft())
    return count, [cpu_seconds(twin.pid) - earlier for twin, earlier in zip(twins, before)]


def php_arguments(build: Build, folder: Path, port: int) -> list[str]:
    for number in range(INCLUDES):
        (folder / f"Service{number}.php").write_text(f"<?php class Service{number} {{ function name() {{ return 'service {number}'; }} }}\n")
    opcache = [] if build.version >= (8, 5) else ["-dzend_extension=opcache"]  # later versions have it built in
    settings = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0", f"-dinclude_path={folder}"]
    return ["-n", *opcache, *settings, "-q", "-S", f"127.0.0.1:{port}", str(PROGRAMS / "orders.php")]


def command_of(build: Build, folder: Path, port: int) -> list[str]:
    if source := {"go": "orders.go", "dotnet": "Orders.cs"}.get(build.runtime):
        # On a shared core, .NET's second compiler and its spinning threads would swamp the difference.
        steady = ["DOTNET_TieredCompilation=0", "DOTNET_ReadyToRun=0", "DOTNET_ThreadPool_UnfairSemaphoreSpinLimit=0"]
        return ["env", *steady, *compiled_command(build, PROGRAMS / source, folder), str(port)]
    if build.runtime == "hotspot":
        compile_java(PROGRAMS / "Orders.java", folder)
        # On a shared core, C2 would still be compiling when the turns end, and would swamp the difference.
        arguments = ["-XX:TieredStopAtLevel=1", "-XX:+UseG1GC", "-Xms128m", "-Xmx128m", "-cp", str(folder), "Orders", str(port)]
    elif build.runtime == "php":
        arguments = php_arguments(build, folder, port)
    else:
        arguments = [str(PROGRAMS / {"cpython": "orders.py", "ruby": "orders.rb", "node": "orders.js"}[build.runtime]), str(port)]
    return [*private_command(build, folder), *arguments]


@contextlib.contextmanager
def serving(build: Build, folder: Path, core: int) -> Iterator[Server]:
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = ["taskset", "-c", str(core), *command_of(build, folder, port)]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            server = Server(process.pid, port)
            if build.runtime == "dotnet":
                time.sleep(3)  # HttpListener fails on a connection that comes while it starts
            while not answers(server):
                if process.poll() is not None:
                    raise RuntimeError((folder / "log").read_text())
                time.sleep(0.05)
            yield server
        finally:
            process.kill()


def answers(server: Server) -> bool:
    try:
        check_answer(server.send(ORDERS[1]), ORDERS[1])
    except ConnectionRefusedError:
        return False
    return True


class Turn(NamedTuple):
    requests: int
    traced: float  # CPU seconds, as are the next two
    untraced: float
    collector: float
    events: dict[str, float]  # for one request
    notices: set[str]


def take_turn(twins: Sequence[Server], report: Path, requests: Sequence[Request], settle: float, seconds: float, *options: str) -> Turn:
    """The first twin is traced."""
    with attached(twins[0].pid, report, *options) as collector:
        untimed, _ = load(twins, requests, settle)
        before = cpu_seconds(collector.pid)
        count, (traced, untraced) = load(twins, requests, seconds)
        in_collector = cpu_seconds(collector.pid) - before
    seen = json.loads(report.read_text())
    events: dict[str, float] = collections.defaultdict(float)
    for row in seen["processes"][0]["events"]:
        events[row["name"]] += row["count"] / (untimed + count)
    return Turn(count, traced, untraced, in_collector, events, {notice["code"] for notice in seen["notices"]})


def seconds_for_hit(twins: Sequence[Server], report: Path) -> float:
    load(twins, ONLY_RAISING, 1)
    turns = [take_turn(twins[::step], report, ONLY_RAISING, 0.4, 0.5, "--events", "exception", "--max-overhead", "off") for step in (1, -1)]
    if any(turn.events["exception"] < 0.99 * RAISES for turn in turns):
        raise RuntimeError("hookline did not count the exceptions that measure a hit")
    return statistics.mean((turn.traced - turn.untraced) / turn.requests / RAISES for turn in turns)


def measure_server(runtime: str) -> None:
    build, cores = newest_without_probes(runtime), os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        report = Path(folder, "report.json")
        twins = [stack.enter_context(serving(build, Path(folder, name), max(cores))) for name in ("first", "second")]
        # The load and the collector keep off the servers' core.
        os.sched_setaffinity(0, cores - {max(cores)} or cores)
        stack.callback(os.sched_setaffinity, 0, cores)
        load(twins, ORDERS, WARM_UP_SECONDS[runtime])
        pairs = [[take_turn(twins[::step], report, ORDERS, SETTLE_SECONDS[runtime], TURN_SECONDS) for step in (1, -1)] for _ in range(PAIRS)]
        for_hit = seconds_for_hit(twins, report) if "exception" in HITS_FOR_EVENT[runtime] else None

    name, turns = title_of(build), [turn for pair in pairs for turn in pair]
    for_request = sum(turn.untraced for turn in turns) / sum(turn.requests for turn in turns)
    show(f"{name}: the servers' core is busy for", 100 * sum(turn.traced + turn.untraced for turn in turns) / (len(turns) * TURN_SECONDS), "%")
    show(f"{name}: CPU time for a request, untraced", 1e6 * for_request, "µs")
    hits = 0.0
    for event, hits_for_one in HITS_FOR_EVENT[runtime].items():
        if count := statistics.mean(turn.events[event] for turn in turns):
            show(f"{name}: {event} in 1,000 requests", 1000 * count, "")
            hits += count * hits_for_one
    # On CPython 3.15 this server makes no collection.
    expected = ["gc", "class_load", *(["exception"] if runtime == "cpython" else [])]
    if not any(turn.events[event] for turn in turns for event in expected):
        raise RuntimeError("hookline saw no events")
    for code in sorted({code for turn in turns for code in turn.notices} - {"late_attach"}):
        show(f"{name}: the notice {code}", sum(code in turn.notices for turn in turns), f"of {len(turns)} turns")
    if for_hit is not None:
        show(f"{name}: one hit", 1e9 * for_hit, "ns")
        hold(f"{name}: % more CPU, as hits x cost of one", 100 * hits * for_hit / for_request, 1)

    changes = [100 * (statistics.geometric_mean(turn.traced / turn.untraced for turn in pair) - 1) for pair in pairs]
    hold(f"{name}: % more CPU than its twin", statistics.mean(changes), 1)
    show(f"{name}: with 95% confidence, give or take", STUDENTS_T * statistics.stdev(changes) / math.sqrt(PAIRS), "%")
    show(f"{name}: the collector, just after attaching", 100 * statistics.mean(turn.collector for turn in turns) / TURN_SECONDS, "% of a core")


def web_jvm() -> None:
    """Default events on com.sun.net.httpserver, without probes"""
    measure_server("hotspot")


def web_python() -> None:
    """Default events on Python's wsgiref server, without probes"""
    measure_server("cpython")


def web_ruby() -> None:
    """Default events on a threaded Ruby server, without probes"""
    measure_server("ruby")


def web_php() -> None:
    """Default events on php -S with opcache, without probes"""
    measure_server("php")


def web_go() -> None:
    """Default events on Go's net/http"""
    measure_server("go")


def web_node() -> None:
    """Default events on the http module of Node.js"""
    measure_server("node")


def web_dotnet() -> None:
    """Default events on .NET's HttpListener"""
    measure_server("dotnet")
