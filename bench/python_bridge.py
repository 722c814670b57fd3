"""The CPython bridge beside cProfile, and beside the least that the interpreter's hooks can cost."""

import contextlib
import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from measure import BIN, HOOKLINE, hold, interleaved, median_ratio, show

PYTHON = "/usr/bin/python3"
HERE = Path(__file__).resolve().parent
MODULE_FOLDER = BIN.parent / "python/module"


def python_says(code: str, *through: str) -> str:
    return subprocess.run([*through, PYTHON, "-c", code], check=True, capture_output=True, text=True).stdout.strip()


@contextlib.contextmanager
def loads(through: Sequence[str], path: str) -> Iterator[Callable[[str, str], float]]:
    command = [*through, PYTHON, str(HERE / "python_load.py")]
    pipe, environment = subprocess.PIPE, {**os.environ, "PYTHONPATH": path}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, env=environment) as process:

        def seconds_of(load: str, setup: str) -> float:
            assert process.stdin and process.stdout
            print(load, setup, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield seconds_of


def share_of_cprofile(results: dict[str, list[float]], name: str) -> float:
    rounds = zip(results[name], results["cProfile"], results["nothing"])
    return statistics.median((ours - alone) / (theirs - alone) for ours, theirs, alone in rounds)


def counting(plain: Callable[[str, str], float], folder: str) -> None:
    report = Path(folder, "report.json")
    with loads([HOOKLINE, "run", "--events", "method", "--json", str(report), "--"], "") as traced:
        for load in ("calls", "library"):
            trials = {setup: functools.partial(plain, load, setup) for setup in ("nothing", "cProfile", "profile", "evaluate")}
            results = interleaved(11, {**trials, "bridge": functools.partial(traced, load, "nothing")})
            show(f"{load}: cProfile takes", median_ratio(results, "cProfile", "nothing"), "x")
            show(f"{load}: the bridge takes", median_ratio(results, "bridge", "nothing"), "x")
            show(f"{load}: an empty profile function", share_of_cprofile(results, "profile"), "of cProfile's overhead")
            show(f"{load}: an empty PEP 523 hook", share_of_cprofile(results, "evaluate"), "of cProfile's overhead")
            hold(f"{load}: the bridge / cProfile's overhead", share_of_cprofile(results, "bridge"), 0.5)
    rows = [row for process in json.loads(report.read_text())["processes"] for row in process["events"]]
    if not any(row["labels"].get("method") == "__main__.fibonacci" for row in rows):
        raise RuntimeError("the bridge counted no calls; build with python3-dev installed")
    if any(row["path"] != "lane" for row in rows if row["count"]):
        raise RuntimeError("the bridge's calls did not take the fast lane; see hookline doctor")


def idle(plain: Callable[[str, str], float]) -> None:
    def slowdown(load: str, setup: str = "import") -> float:
        results = interleaved(121, {"alone": lambda: plain(load, "nothing"), "ours": lambda: plain(load, setup)})
        return 100 * (median_ratio(results, "ours", "alone") - 1)

    show("noise: a load against itself", slowdown("calls", "nothing"), "% slower")
    for load in ("calls", "library"):
        hold(f"{load}: % slower with nobody looking", slowdown(load), 1)
    # The worst case: the interpreter builds two dictionaries for each collection that has a callback.
    show("a loop that only makes garbage, nobody looking", slowdown("garbage"), "% slower")


def start_up() -> None:
    def milliseconds(**variables: str) -> float:
        start = time.perf_counter()
        subprocess.run([PYTHON, "-c", ""], check=True, env={**os.environ, **variables})
        return 1000 * (time.perf_counter() - start)

    offer = python_says("import os; print(os.environ['PYTHONPATH'])", HOOKLINE, "run", "--no-hold", "--methods", "--")
    trials = {"offered": {"PYTHONPATH": offer}, "loaded": {"PYTHONPATH": offer, "HOOKLINE_PYTHON": "always"}}
    results = interleaved(61, {"alone": milliseconds, **{name: functools.partial(milliseconds, **trials[name]) for name in trials}})
    show("Python starts in", statistics.median(results["alone"]), "ms")
    for name in trials:
        show(f"with the bridge {name}, it takes", statistics.median(b - a for a, b in zip(results["alone"], results[name])), "ms more")


def python() -> None:
    """Python's calls, counted through the bridge"""
    with tempfile.TemporaryDirectory() as folder:
        headers = python_says("import sysconfig; print(sysconfig.get_path('include'))")
        floor = ["cc", "-O2", "-shared", "-fPIC", f"-I{headers}", str(HERE / "python_floor.c"), "-o", f"{folder}/python_floor.so"]
        subprocess.run(floor, check=True)
        with loads([], f"{MODULE_FOLDER}:{folder}") as plain:
            counting(plain, folder)
            idle(plain)
    start_up()
