"""The benchmark of the governor: call-heavy programs on stock runtimes, at the default budget.

A machine's speed can drift by far more than the budget. So a program times its work in batches of
about a millisecond of CPU time, and each batch is held against the median of its neighbours, which
ran with the probes out. The same statistic, taken with nobody attached, is the noise to subtract.
"""

import json
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measure import HOOKLINE, hold, show

PROGRAMS = Path(__file__).resolve().parent / "calls"
BUDGET = 2
NEIGHBOURS = 100
CYCLES = 3
SECONDS = 5


@dataclass
class Stretch:
    seconds: float
    batches: list[float]  # their CPU seconds
    calls: list[int]  # of each method

    def excess(self, first_seconds: float = float("inf")) -> float:
        """The CPU seconds by which the batches took longer than their neighbours."""
        total = elapsed = 0.0
        for start in range(0, len(self.batches), NEIGHBOURS):
            if elapsed >= first_seconds:
                break
            group = self.batches[start : start + NEIGHBOURS]
            total += sum(group) - len(group) * statistics.median(self.batches[max(0, start + len(group) - NEIGHBOURS) : start + NEIGHBOURS])
            elapsed += sum(group)
        return total

    def slowdown(self, noise: float) -> float:
        """In percent. The budget is a share of wall time, so this is what a whole core would show."""
        lost = self.excess() - noise * sum(self.batches)
        return 100 * lost / (self.seconds - lost)


class Program:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.calls = [0] * 12
        self.rounds = 100
        self.rounds = round(self.rounds * 1e-3 / statistics.median(self.work(2).batches))

    def order(self, seconds: float, rounds: int, pause_ms: int) -> Stretch:
        assert self.process.stdout
        start = time.perf_counter()
        print(seconds, rounds, pause_ms, file=self.process.stdin, flush=True)
        lines = [self.process.stdout.readline() for _ in range(2)]
        elapsed = time.perf_counter() - start
        batches, totals = ([int(word) for word in re.findall(r"\d+", line)] for line in lines)
        calls = [now - before for now, before in zip(totals, self.calls, strict=True)]
        self.calls = totals
        return Stretch(elapsed, [microseconds / 1e6 for microseconds in batches], calls)

    def work(self, seconds: float) -> Stretch:
        return self.order(seconds, self.rounds, 0)

    def idle(self, seconds: float) -> Stretch:
        return self.order(seconds, 1, 100)


def worst_share_error(report: Path, calls: list[int]) -> float:
    """Among the ten busiest methods, in percent of the true share."""
    (process,) = json.loads(report.read_text())["processes"]
    seen = {row["labels"]["method"]: row["count"] for row in process["events"] if row["name"] == "method"}
    own = {int(found[1]): count for name, count in seen.items() if (found := re.search(r"\bm(\d+)$", name))}
    busiest = sorted(range(len(calls)), key=lambda method: -calls[method])[:10]
    return max(100 * abs(own.get(method, 0) / sum(own.values()) / (calls[method] / sum(calls)) - 1) for method in busiest)


def one_cycle(program: Program, report: Path, backend: str) -> dict[str, float]:
    before = program.work(SECONDS / 2)
    attach = [HOOKLINE, "attach", "--pid", str(program.process.pid), "--methods", "--backend", backend, "--json", str(report)]
    with subprocess.Popen(attach, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as collector:
        assert collector.stderr
        if "watching" not in (line := collector.stderr.readline()):
            raise RuntimeError(line)
        try:
            calm, jump, steady = program.idle(1), program.work(SECONDS), program.work(SECONDS)
        finally:
            collector.send_signal(signal.SIGINT)
    after = program.work(SECONDS / 2)
    alone = before.batches + after.batches
    noise = (before.excess() + after.excess()) / sum(alone)
    return {
        "factor": sum(jump.calls) / jump.seconds / (sum(calm.calls) / calm.seconds),
        "first": 1000 * (jump.excess(1) - noise),
        "jump": jump.slowdown(noise),
        "steady": steady.slowdown(noise),
        "plain": 100 * (statistics.mean(steady.batches) / statistics.mean(alone) - 1),
        "core": 100 * sum(steady.batches) / steady.seconds,
        "shares": worst_share_error(report, steady.calls),
    }


def under_governor(name: str, command: list[str], switch: dict[str, str], report: Path, backend: str = "auto") -> None:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env={**os.environ, **switch}) as process:
        program = Program(process)
        cycles = [one_cycle(program, report, backend) for _ in range(CYCLES)]
    median = {key: statistics.median(cycle[key] for cycle in cycles) for key in cycles[0]}
    show(f"{name}: its share of a core", median["core"], "%")
    hold(f"{name}: % slower, steady", median["steady"], BUDGET + 1)
    show(f"{name}: the same by plain means, drift and all", median["plain"], "%")
    show(f"{name}: the call rate jumps by", median["factor"], "times")
    show(f"{name}: lost in the second after that", median["first"], "ms")
    hold(f"{name}: % slower, in the {SECONDS} s after it", median["jump"], BUDGET + 1)
    hold(f"{name}: % error of the top ten shares, at worst", max(cycle["shares"] for cycle in cycles), 10)


def governor() -> None:
    """Call-heavy programs under attach --methods, against themselves with nobody attached"""
    with tempfile.TemporaryDirectory() as folder:
        report, trace_point = Path(folder, "report.json"), Path(folder, "trace_point.rb")
        trace_point.write_text("TracePoint.new(:call, :return) {}.enable\n")
        subprocess.run(["javac", "-d", folder, str(PROGRAMS / "Calls.java")], check=True)
        under_governor("Java", ["java", "-XX:+DTraceMethodProbes", "-cp", folder, "Calls"], {}, report)
        under_governor("Ruby", ["ruby", f"-r{trace_point}", str(PROGRAMS / "calls.rb")], {}, report)
        under_governor("PHP", ["php", str(PROGRAMS / "calls.php")], {"USE_ZEND_DTRACE": "1"}, report)
