"""A process that fires hooks on request, alone or under a tracer."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence

from measure import TARGET


class Target:
    """A running bench_target or bench_calls."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def begin(self, kind: str, count: int) -> None:
        assert self.process.stdin
        print(kind, count, file=self.process.stdin, flush=True)

    def result(self) -> tuple[float, bool]:
        """The nanoseconds for one, and whether it was traced."""
        assert self.process.stdout
        nanoseconds, traced = self.process.stdout.readline().split()
        return float(nanoseconds), traced == "1"

    def fire(self, kind: str, count: int) -> tuple[float, bool]:
        self.begin(kind, count)
        return self.result()


@contextlib.contextmanager
def started(command: Sequence[str]) -> Iterator[Target]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
        target = Target(process)
        target.fire("event", 1)
        yield target


@contextlib.contextmanager
def traced_by(tracer: Sequence[str], program: str = TARGET) -> Iterator[tuple[Target, int]]:
    """Yields a fresh target, on a file of its own, and the PID of its tracer."""
    with tempfile.TemporaryDirectory() as folder, started([file := shutil.copy(program, folder)]) as target:
        command = [word.replace("{pid}", str(target.process.pid)).replace("{file}", file) for word in tracer]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running:
            try:
                while not target.fire("event", 1)[1]:
                    if running.poll() is not None:
                        raise RuntimeError(f"{command} ended before it attached")
                    time.sleep(0.02)
                time.sleep(0.1)
                target.fire("event", 20_000)
                yield target, running.pid
            finally:
                running.send_signal(signal.SIGINT)
