"""The benchmarks of `serve`. Each runs in a fresh PID namespace, on private copies of its targets."""

import contextlib
import os
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

from measure import BIN, HOOKLINE, TARGET, hold, interleaved, median_ratio, medians, peak_mebibytes, show

STRATEGIES = ("per-file", "per-process")
SCRAPE_INTERVAL = 15
AS_PROMETHEUS = {"Accept-Encoding": "gzip", "X-Prometheus-Scrape-Timeout-Seconds": "10"}
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# Forks the workers of a Python server. Each collects every generation now and then.
WORKERS = """
import gc, os, random, sys, time
gc.freeze()
for _ in range(int(sys.argv[1]) - 1):
    if os.fork() == 0:
        break
else:
    print("ready", flush=True)
while True:
    time.sleep(random.uniform(5, 10))
    for generation in range(3):
        gc.collect(generation)
"""


def next_line(stream: IO[str] | None) -> str:
    assert stream
    return stream.readline()


class Node:
    """A PID namespace, and a folder for the copies that run in it."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack = stack
        self.folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.enter: list[str] = []
        self.first = self.start("unshare", "-pf", "--mount-proc", "--kill-child", "bash", "-c", "echo; read -r _")
        next_line(self.first.stdout)
        spaces = f"/proc/{self.first.pid}/ns"
        self.enter = ["nsenter", f"--pid={spaces}/pid_for_children", f"--mount={spaces}/mnt"]

    def copy(self, program: str | Path, name: str) -> str:
        return str(shutil.copy(program, Path(self.folder, name)))

    def start(self, *command: str) -> "subprocess.Popen[str]":
        pipe = subprocess.PIPE
        return self.stack.enter_context(subprocess.Popen([*self.enter, *command], stdin=pipe, stdout=pipe, stderr=pipe, text=True))

    def start_workers(self, count: int) -> None:
        next_line(self.start(self.copy("/usr/bin/python3", "python3"), "-c", WORKERS, str(count)).stdout)


@contextlib.contextmanager
def fresh_node() -> Iterator[Node]:
    with contextlib.ExitStack() as stack:
        node = Node(stack)
        try:
            yield node
        finally:
            node.first.kill()


class Collector:
    def __init__(self, node: Node, strategy: str, *options: str, command: Sequence[str] = (HOOKLINE,)) -> None:
        self.process = node.start(*command, "serve", "--listen", "127.0.0.1:0", "--attach", strategy, *options)
        assert self.process.stderr
        self.url = next(url for line in self.process.stderr for url in re.findall(r"serving on (\S+)", line))
        self.pid = int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text())

    def scrape_ms(self) -> float:
        start = time.perf_counter()
        OPENER.open(urllib.request.Request(self.url, headers=AS_PROMETHEUS)).read()
        return 1000 * (time.perf_counter() - start)

    def own(self, *names: str) -> list[float]:
        text = OPENER.open(self.url).read().decode()
        return [sum(map(float, re.findall(rf"^hookline_collector_{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE))) for name in names]

    def count_series(self, name: str) -> int:
        return len(re.findall(rf"(?m)^{name}{{", OPENER.open(self.url).read().decode()))

    def cpu_seconds(self) -> float:
        return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{self.pid}/task").glob("*/schedstat")) / 1e9

    def seconds_to_stop(self) -> float:
        start = time.perf_counter()
        os.kill(self.pid, signal.SIGTERM)
        if self.process.wait() != 0:
            raise RuntimeError("serve failed")
        return time.perf_counter() - start


def steady_state(processes: int, strategy: str) -> None:
    scale = processes / 200
    with fresh_node() as node:
        node.start_workers(processes)
        start = time.perf_counter()
        collector = Collector(node, strategy)
        what = f"{processes:,}, {strategy}:"
        show(f"{what} ready after", time.perf_counter() - start, "s")
        time.sleep(10)
        traced, series = collector.own("traced_processes", "series")
        if traced != processes:
            raise RuntimeError(f"{traced} of {processes} processes are traced")
        show(f"{what} series", series, "")

        # A minute holds two rescans.
        cpu, start = collector.cpu_seconds(), time.perf_counter()
        for _ in range(60 // SCRAPE_INTERVAL):
            time.sleep(SCRAPE_INTERVAL)
            collector.scrape_ms()
        hold(f"{what} % of a core", 100 * (collector.cpu_seconds() - cpu) / (time.perf_counter() - start), 0.5 * scale)
        hold(f"{what} ms for a scrape", statistics.median(collector.scrape_ms() for _ in range(15)), 50 * scale)
        hold(f"{what} peak MiB", peak_mebibytes(collector.pid), 40 * scale)
        seconds = collector.seconds_to_stop()
        hold(f"{what} s from SIGTERM to exit", seconds, 2) if scale == 1 else show(f"{what} from SIGTERM to exit", seconds, "s")


def steady() -> None:
    """serve with Python workers, scraped every 15 s"""
    for processes, strategy in ((200, "per-file"), (200, "per-process"), (2000, "per-file")):
        steady_state(processes, strategy)


def fallback() -> None:
    """SIGTERM with 200 Python workers, on perf events"""
    with fresh_node() as node:
        node.start_workers(200)
        collector = Collector(node, "per-process", "--backend", "perf")
        hold("s from SIGTERM to exit", seconds := collector.seconds_to_stop(), 2)
        start = time.perf_counter()
        while subprocess.run([*node.enter, "sh", "-c", "grep -qs '(hl-watchdog) [^Z]' /proc/[0-9]*/stat"]).returncode == 0:
            time.sleep(0.2)
        show("until its child has closed the last probe", seconds + time.perf_counter() - start, "s")


def fanout() -> None:
    """One event, while other processes are traced on the same file"""
    with contextlib.ExitStack() as stack:

        def burst_among(count: int, strategy: str) -> Callable[[], float]:
            node = stack.enter_context(fresh_node())
            program = node.copy(TARGET, "target")
            crowd = f'for _ in $(seq {count - 1}); do "$0" <&0 & done; echo; wait'
            next_line(node.start("bash", "-c", crowd, program).stdout)
            target = node.start("taskset", "-c", str(max(os.sched_getaffinity(0))), program)
            collector = Collector(node, strategy, "--max-overhead", "off")
            while collector.own("traced_processes") != [count]:
                time.sleep(0.1)

            def burst() -> float:
                print("event 5000", file=target.stdin, flush=True)
                return float(next_line(target.stdout).split()[0])

            return burst

        costs = interleaved(101, {f"{count}, {strategy}": burst_among(count, strategy) for strategy in STRATEGIES for count in (1, 200)})
    for name, nanoseconds in medians(costs).items():
        show(name, nanoseconds, "ns")
    show("200 / 1, per-process", median_ratio(costs, "200, per-process", "1, per-process"), "")
    hold("200 / 1, per-file", median_ratio(costs, "200, per-file", "1, per-file"), 1.2)


def discovery() -> None:
    """From an exec or a dlopen to the attach, beside 200 traced processes"""
    for strategy in STRATEGIES:
        with fresh_node() as node:
            node.start_workers(200)
            Collector(node, strategy)
            launcher = node.copy(BIN / "bench_newcomer", "launcher")
            for how, original in (("exec", BIN / "bench_newcomer"), ("dlopen", BIN.parent / "lib/libbench_newcomer_library.so")):
                # Each has a file of its own, so that none finds a link waiting.
                files = [node.copy(original, f"{how}{number}") for number in range(300)]
                runs = node.start("bash", "-c", f'for file; do "$0" {how} "$file" & sleep 0.03; done; wait', launcher, *files)
                delays = [float(line) for line in runs.communicate()[0].split()]
                if len(delays) != len(files):
                    raise RuntimeError(f"{len(delays)} of {len(files)} runs gave a time")
                show(f"{how}, {strategy}: median", statistics.median(delays), "ms")
                hold(f"{how}, {strategy}: ms at p99", statistics.quantiles(delays, n=100)[-1], 100)


def churn() -> None:
    """Ten minutes of short processes, each with a new label and many with a new file"""
    jobs = """for ((n = 0; ; ++n)); do
        if ((n % 4 == 0)); then rm -f "$0.new"; cp "$0" "$0.new"; "$0.new" fire "job $n"; else "$0" fire "job $n"; fi
    done"""
    gauges = {"memory": "(?:resident|bpf)_memory_bytes", "descriptors": "open_descriptors", "map entries": "map_entries"}
    with contextlib.ExitStack() as stack:
        collectors = {}
        for strategy in STRATEGIES:
            node = stack.enter_context(fresh_node())
            node.start_workers(20)
            collectors[strategy] = Collector(node, strategy)
            node.start("bash", "-c", jobs, node.copy(BIN / "bench_newcomer", "job"))
        readings: dict[str, list[list[float]]] = {strategy: [] for strategy in STRATEGIES}
        for _ in range(120):
            time.sleep(5)
            for strategy, collector in collectors.items():
                readings[strategy].append(collector.own(*gauges.values()))
        for strategy, collector in collectors.items():
            show(f"{strategy}: processes attached", collector.own("attach_delay_seconds_count")[0], "")
            for name, values in zip(gauges, zip(*readings[strategy])):
                # The first minutes fill the caches, and the series that linger.
                early, late = statistics.median(values[36:60]), statistics.median(values[96:])
                show(f"{strategy}: {name} at the end", late / (2**20 if name == "memory" else 1), "MiB" if name == "memory" else "")
                hold(f"{strategy}: {name}, last 2 min / 4th and 5th", late / early, 1.1)
