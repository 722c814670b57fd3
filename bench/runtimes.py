"""Private copies of the builds that the tests use, and attaching to one that runs.

tests/harness/builds.py chooses the builds: Debian's, or those that HOOKLINE_RUNTIMES names.
"""

import contextlib
import importlib
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import HOOKLINE, ROOT

sys.path.append(str(ROOT / "tests"))
# It has no type annotations, and this way of importing it keeps it out of mypy's sight.
harness = importlib.import_module("harness.builds")

Build = Any  # harness.builds.Build
RUNTIMES = {"hotspot": "HotSpot", "cpython": "CPython", "ruby": "Ruby", "php": "PHP"}


def without_probes(runtime: str) -> list[Build]:
    """The most altered form of each build, oldest first. A JVM keeps the symbols that its function probes need."""
    usable = [build for build in harness.builds(runtime) if (runtime, build.form) != ("hotspot", harness.STRIPPED)]
    return list({build.name: build for build in usable}.values())


def from_debian(runtime: str) -> list[Build]:
    """With its probes and without them, whatever HOOKLINE_RUNTIMES says."""
    return [build for build in harness.debian_builds() if build.runtime == runtime]


def newest_without_probes(runtime: str) -> Build:
    """Debian's stands in for a runtime that HOOKLINE_RUNTIMES leaves out."""
    return (without_probes(runtime) or from_debian(runtime))[-1]


def private_command(build: Build, folder: Path) -> list[str]:
    return [str(word) for word in build.command(folder, private=True)]


def title_of(build: Build) -> str:
    version = ".".join(map(str, build.version[:3])) + ("t" if build.is_free_threaded else "")
    has_probes = build.name == "debian" and build.form == harness.AS_IS
    return f"{RUNTIMES[build.runtime]} {version}{' with probes' if has_probes else ''}"


def compile_java(source: Path, folder: Path) -> None:
    subprocess.run(["javac", "-source", "8", "-target", "8", "-d", folder, source], check=True, capture_output=True)


@contextlib.contextmanager
def attached(pid: int, report: Path, *options: str) -> Iterator["subprocess.Popen[str]"]:
    """Yields the collector. Its report is complete once the block has ended."""
    command = [HOOKLINE, "attach", "--pid", str(pid), "--json", str(report), *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as collector:
        assert collector.stderr
        try:
            said = ""
            while "watching" not in (line := collector.stderr.readline()):
                if not line:
                    raise RuntimeError(f"hookline did not attach: {said}")
                said += line
            yield collector
        finally:
            collector.send_signal(signal.SIGINT)
            collector.communicate()
