"""What --stacks adds to an event, which is an exception in Python here."""

import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from fleet import next_line
from measure import HOOKLINE, hold, interleaved, medians, show

FRAMES = 30
BURST = 500
ROUNDS = 101

# Each frame is a function of its own, and every third is in another file than its caller. For each
# line of input it raises a burst of exceptions, and answers with the microseconds of CPU time that one took.
RAISER = f"""
import sys, time

def call_0():
    start = time.thread_time()
    for _ in range({BURST}):
        try:
            raise KeyError
        except KeyError:
            pass
    return 1e6 * (time.thread_time() - start) / {BURST}

for depth in range(1, {FRAMES - 1}):
    file = f"/usr/lib/python3/dist-packages/framework/layer_{{depth // 3}}.py"
    exec(compile(f"def call_{{depth}}():\\n    return call_{{depth - 1}}()", file, "exec"))
print("ready", flush=True)
for line in sys.stdin:
    print(call_{FRAMES - 2}(), flush=True)
"""


def start_raiser(stack: contextlib.ExitStack, python: str, report: Path, *options: str) -> Callable[[], float]:
    pipe = subprocess.PIPE
    raiser = stack.enter_context(subprocess.Popen([python, "-c", RAISER], stdin=pipe, stdout=pipe, text=True))
    next_line(raiser.stdout)
    attach = [HOOKLINE, "attach", "--pid", str(raiser.pid), "--events", "exception", "--max-overhead", "off", "--json", str(report)]
    collector = stack.enter_context(subprocess.Popen([*attach, *options], stdout=pipe, stderr=pipe, text=True))
    stack.callback(collector.communicate)
    stack.callback(collector.send_signal, signal.SIGINT)
    if "watching" not in (line := next_line(collector.stderr)):
        raise RuntimeError(line)

    def burst() -> float:
        print(file=raiser.stdin, flush=True)
        return float(next_line(raiser.stdout))

    return burst


def measure_stacks(name: str, python: str, folder: Path) -> None:
    report = folder / "stacks.json"
    with contextlib.ExitStack() as stack:
        plain = start_raiser(stack, python, folder / "plain.json")
        costs = interleaved(ROUNDS, {"counted": plain, "with its stack": start_raiser(stack, python, report, "--stacks")})
    (row,) = json.loads(report.read_text())["processes"][0]["events"]
    if [(found["count"], len(found["frames"])) for found in row["stacks"]] != [(ROUNDS * BURST, FRAMES)]:
        raise RuntimeError(f"the stacks are not those that were to be measured: {row}")
    for what, microseconds in medians(costs).items():
        show(f"{name}: an exception, {what}", microseconds, "µs")
    added = statistics.median(whole - counted for counted, whole in zip(costs["counted"], costs["with its stack"]))
    hold(f"{name}: µs for a stack of {FRAMES} frames", added, 20)


def stacks() -> None:
    """A Python stack under --stacks"""
    folders = [Path(item) for item in os.environ.get("HOOKLINE_RUNTIMES", "").split(":") if item]
    with tempfile.TemporaryDirectory() as folder:
        measure_stacks("Debian's", shutil.copy("/usr/bin/python3", folder), Path(folder))
        for prefix in folders:
            if prefix.name.startswith("python-"):
                measure_stacks(prefix.name, str(prefix / "bin/python"), Path(folder))
