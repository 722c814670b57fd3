"""Private copies of the builds that the tests use, and attaching to one that runs.

tests/harness/builds.py chooses the builds: Debian's, or those that HOOKLINE_RUNTIMES names. Debian has no
.NET, so by default that is the one which scripts/bench has installed from conda-forge.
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
# They have no type annotations, and this way of importing them keeps them out of mypy's sight.
harness = importlib.import_module("harness.builds")
toolchains = importlib.import_module("harness.toolchains")

Build = Any  # harness.builds.Build
RUNTIMES = {"hotspot": "HotSpot", "cpython": "CPython", "ruby": "Ruby", "php": "PHP", "go": "Go", "node": "Node.js", "dotnet": ".NET"}


def without_probes(runtime: str) -> list[Build]:
    """The most altered form of each build, oldest first. A JVM keeps the symbols that its function probes need."""
    installed = harness.builds_in(ROOT / "build/runtimes/dotnet-sdk-10.0") if runtime == "dotnet" else []
    usable = [build for build in harness.builds(runtime) or installed if (runtime, build.form) != ("hotspot", harness.STRIPPED)]
    return list({build.name: build for build in usable}.values())


def from_debian(runtime: str) -> list[Build]:
    """With its probes and without them, whatever HOOKLINE_RUNTIMES says."""
    return [build for build in harness.debian_builds() if build.runtime == runtime]


def newest_without_probes(runtime: str) -> Build:
    """Debian's stands in for a runtime that HOOKLINE_RUNTIMES leaves out."""
    if builds := without_probes(runtime) or from_debian(runtime):
        return builds[-1]
    raise RuntimeError(f"this part needs {RUNTIMES[runtime]}; put micromamba on the PATH, or name a build in HOOKLINE_RUNTIMES")


def private_command(build: Build, folder: Path) -> list[str]:
    return [str(word) for word in build.command(folder, private=True)]


def compiled_command(build: Build, source: Path, folder: Path) -> list[str]:
    """For Go and .NET."""
    if build.runtime == "go":
        return [str(toolchains.compile_go(build.program, source, folder / str(build), build.form))]
    return [str(build.program), str(toolchains.compile_csharp(build.program, source, folder / str(build)))]


def title_of(build: Build) -> str:
    version = ".".join(map(str, build.version[:3])) + ("t" if build.is_free_threaded else "")
    has_probes = build.name == "debian" and build.form == harness.AS_IS and build.runtime != "node"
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
