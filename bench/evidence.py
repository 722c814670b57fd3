"""What the evidence for a verdict adds to a pause, beside a span of the same shape that needs none.

The pauses are far enough apart that each one walks all threads, which is the worst case.
"""

import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import BIN, hold, interleaved, show
from runtimes import attached

GAP_MICROSECONDS = 400  # for each thread; the walk rests for a thousand times its own length


def added_microseconds(threads: int, report: Path) -> float:
    with subprocess.Popen([BIN / "bench_evidence", str(threads)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as target:

        def span(kind: str) -> float:
            assert target.stdin and target.stdout
            print(kind, GAP_MICROSECONDS * (threads + 5), file=target.stdin, flush=True)
            return float(target.stdout.readline())

        span("other")
        with attached(target.pid, report, "--lane", "off", "--max-overhead", "off"):
            times = interleaved(101, {"pause": lambda: span("pause"), "other": lambda: span("other")})
    return (statistics.median(times["pause"]) - statistics.median(times["other"])) / 1000


def evidence() -> None:
    """The evidence for one pause"""
    with tempfile.TemporaryDirectory() as folder:
        for threads in (1, 20):
            hold(f"µs more, with {threads} threads", added_microseconds(threads, Path(folder, "report.json")), 2)
        show("with 200 threads", added_microseconds(200, Path(folder, "report.json")), "µs more")
