"""The benchmark of the governor: call-heavy programs on stock runtimes, at the default budget.

A machine's speed can drift by far more than the budget. So two copies of a program take turns on one
core, where the drift hits both alike, and each times its work in CPU time. One is attached to. Its
slowdown is by how much it then falls behind its twin, beyond what it does with nobody attached.
"""

import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import HOOKLINE, hold, show

PROGRAMS = Path(__file__).resolve().parent / "calls"
BUDGET = 2
CYCLES = 2
CPU_SECONDS = 8


class Program:
    def __init__(self, stack: contextlib.ExitStack, command: list[str]) -> None:
        pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *command]
        self.process = stack.enter_context(subprocess.Popen(pinned, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        self.calls: list[int] = []  # of each method, so far

    def begin(self, seconds: float, rounds: int, pause_ms: int = 0) -> None:
        print(seconds, rounds, pause_ms, file=self.process.stdin, flush=True)

    def batches(self) -> list[float]:
        """The CPU seconds of each."""
        assert self.process.stdout
        lines = [self.process.stdout.readline() for _ in range(2)]
        microseconds, self.calls = ([int(word) for word in re.findall(r"\d+", line)] for line in lines)
        return [time / 1e6 for time in microseconds]


@dataclass
class Race:
    seconds: float = 0  # of CPU time, for the first twin's work
    twin_seconds: float = 0  # that the second would have needed for it

    def __add__(self, other: "Race") -> "Race":
        return Race(self.seconds + other.seconds, self.twin_seconds + other.twin_seconds)

    def slowdown(self, alone: "Race") -> float:
        return self.seconds / self.twin_seconds / (alone.seconds / alone.twin_seconds) - 1


def race(twins: list[Program], rounds: int, cpu_seconds: float) -> Race:
    total = Race()
    while total.seconds < cpu_seconds:
        for twin in twins:
            twin.begin(0.5, rounds)
        first, second = (twin.batches() for twin in twins)
        total += Race(sum(first), len(first) * statistics.mean(second))
    return total


def worst_share_error(report: Path, calls: list[int]) -> float:
    """Among the ten busiest methods, in percent of the true share."""
    (process,) = json.loads(report.read_text())["processes"]
    seen = {row["labels"]["method"]: row["count"] for row in process["events"] if row["name"] == "method"}
    own: dict[int, int] = {int(found[1]): count for name, count in seen.items() if (found := re.search(r"\bm(\d+)$", name))}
    busiest = sorted(range(len(calls)), key=lambda method: -calls[method])[:10]
    return max(100 * abs(own.get(method, 0) / sum(own.values()) / (calls[method] / sum(calls)) - 1) for method in busiest)


def one_cycle(twins: list[Program], rounds: int, report: Path, backend: str) -> dict[str, float]:
    target = twins[0]
    alone = race(twins, rounds, 1.5)
    attach = [HOOKLINE, "attach", "--pid", str(target.process.pid), "--methods", "--backend", backend, "--json", str(report)]
    with subprocess.Popen(attach, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as collector:
        assert collector.stderr
        if "watching" not in (line := collector.stderr.readline()):
            raise RuntimeError(line)
        try:
            at_start = target.calls
            target.begin(1, 1, 100)
            target.batches()
            after_calm = target.calls
            jump, steady = race(twins, rounds, 1), race(twins, rounds, CPU_SECONDS - 1)
        finally:
            collector.send_signal(signal.SIGINT)
    calls = [now - before for now, before in zip(target.calls, after_calm)]
    alone += race(twins, rounds, 1.5)
    return {
        "factor": sum(calls) / (jump + steady).seconds / (sum(after_calm) - sum(at_start)),
        "lost": 1000 * jump.seconds * (1 - 1 / (1 + jump.slowdown(alone))),
        "whole": 100 * (jump + steady).slowdown(alone),
        "steady": 100 * steady.slowdown(alone),
        "shares": worst_share_error(report, calls),
    }


def under_governor(name: str, command: list[str], report: Path, backend: str = "auto") -> None:
    with contextlib.ExitStack() as stack:
        twins = [Program(stack, command) for _ in range(2)]
        twins[0].begin(1, 100)
        rounds = round(100 * 1e-3 / statistics.median(twins[0].batches()))  # for a batch of 1 ms
        race(twins, rounds, 1)  # for the compilers
        cycles = [one_cycle(twins, rounds, report, backend) for _ in range(CYCLES)]
    mean = {key: statistics.mean(cycle[key] for cycle in cycles) for key in cycles[0]}
    show(f"{name}: the call rate jumps by", mean["factor"], "times")
    show(f"{name}: lost in the first second of work", mean["lost"], "ms")
    hold(f"{name}: % slower after that", mean["steady"], BUDGET + 1)
    hold(f"{name}: % slower over {CPU_SECONDS} s from the jump", mean["whole"], BUDGET + 1)
    hold(f"{name}: % error of the top ten shares, at worst", max(cycle["shares"] for cycle in cycles), 10)


def governor() -> None:
    """Call-heavy programs under attach --methods, against twins with the switch on and nobody attached"""
    with tempfile.TemporaryDirectory() as folder:
        report, trace_point = Path(folder, "report.json"), Path(folder, "trace_point.rb")
        trace_point.write_text("TracePoint.new(:call, :return) {}.enable\n")
        subprocess.run(["javac", "-d", folder, str(PROGRAMS / "Calls.java")], check=True)
        under_governor("Java", ["java", "-XX:+DTraceMethodProbes", "-cp", folder, "Calls"], report)
        under_governor("Ruby", ["ruby", f"-r{trace_point}", str(PROGRAMS / "calls.rb")], report)
        under_governor("PHP", ["env", "USE_ZEND_DTRACE=1", "php", str(PROGRAMS / "calls.php")], report)
