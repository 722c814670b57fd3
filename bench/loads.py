"""What a traced process waits when it loads a library."""

import contextlib
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable

from fleet import next_line
from measure import HOOKLINE, interleaved, median_ratio, medians, show

# Loads each library that it is told, and answers with the microseconds that took.
LOADER = """
import _ctypes, sys, time
print("ready", flush=True)
for line in sys.stdin:
    start = time.perf_counter()
    library = _ctypes.dlopen(line.strip())
    print(1e6 * (time.perf_counter() - start), flush=True)
    _ctypes.dlclose(library)
"""


def start_loader(stack: contextlib.ExitStack, library: str, is_traced: bool) -> Callable[[], float]:
    python = shutil.copy("/usr/bin/python3", stack.enter_context(tempfile.TemporaryDirectory()))
    pipe = subprocess.PIPE
    loader = stack.enter_context(subprocess.Popen([python, "-c", LOADER], stdin=pipe, stdout=pipe, text=True))
    next_line(loader.stdout)
    if is_traced:
        collector = stack.enter_context(subprocess.Popen([HOOKLINE, "attach", "--pid", str(loader.pid)], stdout=pipe, stderr=pipe, text=True))
        stack.callback(collector.communicate)
        stack.callback(collector.send_signal, signal.SIGINT)
        if "watching" not in (line := next_line(collector.stderr)):
            raise RuntimeError(line)

    def load() -> float:
        print(library, file=loader.stdin, flush=True)
        return float(next_line(loader.stdout))

    return load


def first_load(library: str, is_traced: bool) -> float:
    with contextlib.ExitStack() as stack:
        microseconds = start_loader(stack, library, is_traced)()
    return microseconds


def loads() -> None:
    """dlopen in a Python under attach"""
    with contextlib.ExitStack() as stack:
        small = interleaved(301, {name: start_loader(stack, "libbz2.so.1.0", name == "traced") for name in ("alone", "traced")})
    large = interleaved(9, {"alone": lambda: first_load("libLLVM-14.so.1", False), "traced": lambda: first_load("libLLVM-14.so.1", True)})
    for library, times in (("libbz2", small), ("LLVM, which looks like a mover", large)):
        for name, microseconds in medians(times).items():
            show(f"{library}, {name}", microseconds, "µs")
        show(f"{library}: traced / alone", median_ratio(times, "traced", "alone"), "")
