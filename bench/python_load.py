"""Reads `LOAD SETUP` lines, and answers each with the seconds of CPU that the load took.

Every trial is a fork of the same process, so that the layout of memory favours none.
"""

import ast
import cProfile
import difflib
import importlib
import io
import os
import sys
import time
import tokenize
from collections.abc import Callable
from pathlib import Path

SOURCE = Path(difflib.__file__).read_text()[:40_000].rpartition("\ndef ")[0]


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def library() -> None:
    list(tokenize.generate_tokens(io.StringIO(SOURCE).readline))
    rewritten = ast.unparse(ast.parse(SOURCE))
    list(difflib.ndiff(SOURCE.splitlines()[100:260], rewritten.splitlines()[60:160]))


def garbage() -> None:
    for _ in range(200_000):
        cycle: list[object] = []
        cycle.append(cycle)


LOADS: dict[str, Callable[[], object]] = {"calls": lambda: fibonacci(25), "library": library, "garbage": garbage}
SETUPS: dict[str, Callable[[], object]] = {
    "nothing": lambda: None,
    "import": lambda: importlib.import_module("hookline"),
    "cProfile": cProfile.Profile().enable,
    "profile": lambda: importlib.import_module("python_floor").profile(),
    "evaluate": lambda: importlib.import_module("python_floor").evaluate(),
}


def seconds_of(load: Callable[[], object]) -> float:
    start = time.process_time()
    load()
    return time.process_time() - start


for line in sys.stdin:
    load, setup = line.split()
    if os.fork() == 0:
        SETUPS[setup]()
        print(min(seconds_of(LOADS[load]) for _ in range(3)), flush=True)
        os._exit(0)
    if os.wait()[1] != 0:
        sys.exit(1)
