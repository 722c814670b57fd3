"""What the benchmarks share: the programs, taking turns, and holding a figure against its target."""

import contextlib
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.argv[1]).resolve()
HOOKLINE = str(BIN / "hookline")
TARGET = str(BIN / "bench_target")
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]

missed: list[str] = []


def show(what: str, value: float, unit: str) -> None:
    print(f"  {what:<52}{value:>10.2f} {unit}", flush=True)


def hold(what: str, value: float, limit: float) -> None:
    verdict = "met" if value <= limit else "MISSED"
    print(f"  {what:<52}{value:>10.3f}    target {limit:g}: {verdict}", flush=True)
    if value > limit:
        missed.append(what)


def interleaved(rounds: int, trials: dict[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Takes turns, so that a slow spell of the machine hits every contender alike."""
    results: dict[str, list[float]] = {name: [] for name in trials}
    for turn in range(rounds):
        for name in list(trials)[:: 1 if turn % 2 else -1]:
            results[name].append(trials[name]())
    return results


def medians(results: dict[str, list[float]]) -> dict[str, float]:
    return {name: statistics.median(values) for name, values in results.items()}


def median_ratio(results: dict[str, list[float]], ours: str, theirs: str) -> float:
    return statistics.median(a / b for a, b in zip(results[ours], results[theirs]))


def kernel_mebibytes(pid: int) -> float:
    """What the kernel charges for each of its BPF maps and programs."""
    objects: dict[str, int] = {}
    for entry in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            for size, name in re.findall(r"memlock:\s*(\d+)\n((?:map|prog)_id:\s*\d+)", entry.read_text()):
                objects[name] = int(size)
    if not objects:
        raise RuntimeError(f"found no BPF maps in process {pid}")
    return sum(objects.values()) / 2**20


def peak_mebibytes(pid: int) -> float:
    """The peak resident set, plus the kernel's share."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024 + kernel_mebibytes(pid)
