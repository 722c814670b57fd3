"""hookline-lua beside itself without hooks, bpftrace, and line counters written in Lua."""

import contextlib
import functools
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from lane import COUNT_BOTH
from measure import BIN, HOOKLINE, hold, interleaved, median_ratio, show

HOST = str(BIN / "hookline-lua")
WITHOUT_HOOKS = str(BIN / "bench_lua_without_hooks")
SCRIPT = str(Path(__file__).resolve().parent / "lua_load.lua")

Timer = Callable[[str, int], float]


@contextlib.contextmanager
def timer(*command: str, agents: str = "") -> Iterator[Timer]:
    """Runs the loads in one process, on the CPU that all of them share."""
    environment = {**os.environ, "HOOKLINE_AGENTS": agents} if agents else None
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *command]
    pipe = subprocess.PIPE
    with subprocess.Popen(pinned, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, env=environment) as process:

        def nanoseconds_of(load: str, size: int) -> float:
            assert process.stdin and process.stdout
            print(load, size, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        nanoseconds_of("calls", 5)
        yield nanoseconds_of
        process.communicate()


def times_the_overhead(results: dict[str, list[float]], ours: str, theirs: str) -> float:
    rounds = zip(results[ours], results[theirs], results["alone"])
    return statistics.median((mine - alone) / (other - alone) for mine, other, alone in rounds)


def nobody_looking() -> None:
    # Each process has its own luck with addresses and hash seeds, so several take part.
    def slowdown(program: str, load: str, processes: int) -> float:
        ratios = []
        for _ in range(processes):
            with timer(program, SCRIPT) as ours, timer(WITHOUT_HOOKS, SCRIPT) as plain:
                results = interleaved(9, {"ours": lambda: ours(load, 300), "plain": lambda: plain(load, 300)})
            ratios.append(median_ratio(results, "ours", "plain"))
        return 100 * (statistics.median(ratios) - 1)

    show("noise: the host without hooks against itself", slowdown(WITHOUT_HOOKS, "mixed", 31), "% slower")
    for load in ("calls", "mixed"):
        hold(f"{load}: % slower with nobody looking", slowdown(HOST, load, 31), 1)
    # The worst cases: each does nothing but what the host steps into.
    for load in ("switches", "pcalls", "compiles"):
        show(f"a loop of {load}, nobody looking", slowdown(HOST, load, 9), "% slower")


def method_counts(alone: Timer, folder: str) -> None:
    report, copy = Path(folder, "report.json"), shutil.copy(HOST, folder)
    under_bpftrace = ["bpftrace", "-q", "-e", COUNT_BOTH.replace("{file}", copy), "-c", f"{copy} {SCRIPT}"]
    with timer(HOOKLINE, "run", "--events", "method", "--json", str(report), "--", HOST, SCRIPT) as lane, timer(*under_bpftrace) as peer:
        for load in ("calls", "mixed"):
            trials = {"alone": (alone, 500), "lane": (lane, 500), "bpftrace": (peer, 30)}
            results = interleaved(15, {name: functools.partial(run, load, size) for name, (run, size) in trials.items()})
            show(f"{load}: with the lane it takes", median_ratio(results, "lane", "alone"), "x")
            show(f"{load}: with bpftrace", median_ratio(results, "bpftrace", "alone"), "x")
            hold(f"{load}: the lane / bpftrace's overhead", times_the_overhead(results, "lane", "bpftrace"), 1 / 10)
    rows = [row for process in json.loads(report.read_text())["processes"] for row in process["events"] if row["count"]]
    if not any(row["labels"].get("method") == "fibonacci" for row in rows) or any(row["path"] != "lane" for row in rows):
        raise RuntimeError("Lua's calls did not take the fast lane; see hookline doctor")


def line_coverage(alone: Timer, folder: str) -> None:
    report = Path(folder, "coverage.info")
    with (
        timer(HOST, SCRIPT, agents=f"{BIN.parent}/lib/hookline-coverage.so=file={report}") as agent,
        timer(WITHOUT_HOOKS, SCRIPT, "by_file") as by_file,
        timer(WITHOUT_HOOKS, SCRIPT, "by_line") as by_line,
    ):
        for load in ("calls", "mixed"):
            trials = {"alone": alone, "agent": agent, "by file": by_file, "by line": by_line}
            results = interleaved(15, {name: functools.partial(run, load, 200) for name, run in trials.items()})
            show(f"{load}: with coverage it takes", median_ratio(results, "agent", "alone"), "x")
            show(f"{load}: with a counter in Lua", median_ratio(results, "by file", "alone"), "x")
            show(f"{load}: coverage / a counter that ignores files", times_the_overhead(results, "agent", "by line"), "of its overhead")
            hold(f"{load}: coverage / the counter's overhead", times_the_overhead(results, "agent", "by file"), 1 / 5)
    if "FNDA:0,fibonacci" in report.read_text() or ",fibonacci" not in report.read_text():
        raise RuntimeError("the coverage agent counted nothing")


def lua() -> None:
    """Lua's calls and lines, through hookline-lua"""
    nobody_looking()
    with tempfile.TemporaryDirectory() as folder, timer(WITHOUT_HOOKS, SCRIPT) as alone:
        method_counts(alone, folder)
        line_coverage(alone, folder)
