"""What including the standard events adds to the compile time of each file."""

import io
import os
import statistics
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import ROOT, hold, interleaved, median_ratio, medians, show

RELEASE = "1a0ac88"
COMPILERS = ["gcc -xc", "clang -xc", "g++ -xc++ -std=c++17", "clang++ -xc++ -std=c++17", "g++ -xc++ -std=c++20"]


def timer_of_compiling(compiler: str, includes: Path, headers: list[str], folder: Path) -> Callable[[], float]:
    """Gives the processor time, in milliseconds, for a file that only includes those headers."""
    source = "".join(f"#include <{header}>\n" for header in headers)
    command = [*compiler.split(), "-O2", f"-I{includes}", "-c", "-", "-o", str(folder / "a.o")]

    def milliseconds() -> float:
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as process:
            assert process.stdin
            process.stdin.write(source)
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise RuntimeError(f"{compiler} cannot compile {source}")
        return 1000 * float(usage.ru_utime + usage.ru_stime)

    return milliseconds


def including() -> None:
    """Including <hookline/vm.h>"""
    archive = subprocess.run(["git", "archive", RELEASE, "probes/include"], cwd=ROOT, check=True, capture_output=True).stdout
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder)
        now, released = ROOT / "probes/include", folder / "probes/include"
        for compiler in COMPILERS:
            is_cxx = "++" in compiler
            contenders = {
                "now": (now, ["hookline/vm.h"]),
                "released": (released, ["hookline/vm.h"]),
                "sys/sdt.h": (now, ["sys/sdt.h"]),
                "floor": (now, ["string_view"] if is_cxx else []),
            }
            times = interleaved(21, {what: timer_of_compiling(compiler, *given, folder) for what, given in contenders.items()})
            label = compiler.replace(" -xc++", "").replace(" -xc", "")
            for what, time in medians(times).items():
                show(f"{label}: {what.replace('floor', '<string_view> alone' if is_cxx else 'an empty file')}", time, "ms")
            show(f"{label}: now / sys/sdt.h", median_ratio(times, "now", "sys/sdt.h"), "")
            if "c++20" not in compiler:
                hold(f"{label}: now / released", median_ratio(times, "now", "released"), 0.5)
                continue
            # In C++20, <string_view> alone takes about half of the released time, and a field has that type.
            show(f"{label}: now / released", median_ratio(times, "now", "released"), "")
            beyond = [(ours - floor) / (old - floor) for ours, old, floor in zip(times["now"], times["released"], times["floor"])]
            hold(f"{label}: the same, beyond <string_view>", statistics.median(beyond), 0.5)
