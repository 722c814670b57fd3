"""How the time and memory of a whole `hookline run` grow with its sites, methods and processes."""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import BIN, HOOKLINE, ROOT, hold, kernel_mebibytes, show

ROUNDS = 3
LIFE_SECONDS = 3  # the collector looks at a process again as it ages, so both sizes get the same age


def program_with_sites(sites: int, folder: Path) -> str:
    lines = ["#include <hookline/hook.h>", "#include <stdio.h>"]
    lines += [f"HOOKLINE_HOOK(many, h{n}, (int, a)); void fire{n}(void) {{ HOOKLINE_FIRE(many_h{n}, 1); }}" for n in range(sites)]
    lines.append(f'int main(void) {{ {" ".join(f"fire{n}();" for n in range(sites))} puts("done"); fflush(stdout); getchar(); }}')
    program = str(folder / f"sites{sites}")
    subprocess.run(["clang", "-fuse-ld=lld", f"-I{ROOT}/probes/include", "-xc", "-", "-o", program], input="\n".join(lines), text=True, check=True)
    return program


def cost_of_run(words: list[str], events: int, folder: Path) -> tuple[float, float]:
    """CPU seconds, the command's included, and MiB."""
    report, usage = folder / "report.json", folder / "usage"
    # A child of this script would inherit its peak memory.
    timer = ["/usr/bin/time", "--format=%U %S %M", f"--output={usage}"]
    command = [HOOKLINE, "run", "--json", str(report), "--html", str(folder / "page.html"), *words]
    time.sleep(0.5)  # the kernel may still be freeing the probes of the run before
    with subprocess.Popen([*timer, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        assert run.stdout
        run.stdout.readline()
        time.sleep(LIFE_SECONDS if "processes" in words else 0)
        in_kernel = kernel_mebibytes(int(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text()))
    counted = sum(row["count"] for process in json.loads(report.read_text())["processes"] for row in process["events"])
    if run.returncode != 0 or counted != events:
        raise RuntimeError(f"{command} counted {counted} of {events}")
    user, system, kibibytes = map(float, usage.read_text().split())
    return user + system, kibibytes / 1024 + in_kernel


def tenfold(what: str, runs: dict[int, list[str]], folder: Path) -> None:
    rounds = [[cost_of_run(words, size, folder) for size, words in runs.items()] for _ in range(ROUNDS)]
    for index, (measure, unit) in enumerate((("time", "s"), ("memory", "MiB"))):
        usual, many = (statistics.median(costs[which][index] for costs in rounds) for which in (0, 1))
        for size, value in zip(runs, (usual, many)):
            show(f"{size:,} {what}: {measure}", value, unit)
        hold(f"ten times the {what}: {measure}", many / usual, 12)


def growth() -> None:
    """Ten times the usual size"""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trapping, in_lane = (str(shutil.copy(BIN / program, folder)) for program in ("bench_growth", "bench_growth_in_lane"))
        tenfold("sites", {size: ["--", program_with_sites(size, folder)] for size in (1000, 10_000)}, folder)
        for what, program in (("trapped methods", trapping), ("methods in the lane", in_lane)):
            tenfold(what, {size: ["--methods", "--", program, "methods", str(size)] for size in (5000, 50_000)}, folder)
        for strategy, usual in (("per-process", 20), ("per-file", 200)):
            runs = {size: ["--attach", strategy, "--", trapping, "processes", str(size)] for size in (usual, 10 * usual)}
            tenfold(f"processes, {strategy}", runs, folder)
