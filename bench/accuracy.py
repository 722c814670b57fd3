"""Pause times and counts from function probes, beside each runtime's own.

Each program in collects/ prints `ready`, waits for a line, and makes garbage beside a large live
heap. It then prints `account COLLECTIONS NANOSECONDS` for that work, with the size of its last
heap if it knows that, and exits without collecting again. hookline is attached from `ready` to the exit.

  HotSpot  the safepoints in its log; the account has only the MXBeans' count
  CPython  the time from each `start` to its `stop` in gc.callbacks; a free-threaded build has no
           gc_pause, so its collections are compared
  Ruby     GC.total_time, which is CPU time, so it agrees with wall time only on an idle machine
  PHP      collector_time in gc_status(); before 8.3, hrtime around gc_collect_cycles()
  Go       PauseTotal, and the metric /gc/heap/live
  Node.js  the collections in --trace-gc, and v8.GCProfiler's heap
  .NET     GC.GetTotalPauseDuration and HeapSizeBytes, with the workstation and the server collector
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from measure import hold, show
from runtimes import RUNTIMES, Build, attached, compile_java, compiled_command, from_debian, private_command, title_of, without_probes

PROGRAMS = Path(__file__).resolve().parent / "collects"
PERCENT_ALLOWED = {"cpython": 10, "go": 2, "node": 2, "dotnet": 4}  # otherwise 5
SERVER_GC = ["env", "DOTNET_gcServer=1", "DOTNET_GCHeapCount=2"]


def java_arguments(version: int, folder: Path) -> list[str]:
    log = "-Xlog:safepoint" if version > 8 else "-XX:+PrintGCApplicationStoppedTime"
    # An idle JVM's safepoints would be in the log, but might come before the probes do.
    no_idle_safepoints = ["-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0"]
    return [log, *no_idle_safepoints, "-XX:+UseG1GC", "-Xms256m", "-Xmx256m", "-Xmn32m", "-cp", str(folder), "Collects"]


def command_of(build: Build, folder: Path) -> list[str]:
    if source := {"go": "collects.go", "dotnet": "Collects.cs"}.get(build.runtime):
        return compiled_command(build, PROGRAMS / source, folder)
    arguments = {
        "hotspot": java_arguments(build.version[0], folder),
        "cpython": ["-BIS", str(PROGRAMS / "collects.py")],
        "ruby": ["--disable-gems", str(PROGRAMS / "collects.rb")],
        "php": ["-n", "-dmemory_limit=-1", str(PROGRAMS / "collects.php")],
        "node": ["--expose-gc", "--trace-gc", str(PROGRAMS / "collects.js")],
    }
    return [*private_command(build, folder), *arguments[build.runtime]]


def safepoints_in(log: str) -> list[float]:
    """The seconds of each. The log's form changed in JDK 13."""
    newer = [int(nanoseconds) / 1e9 for nanoseconds in re.findall(r'Safepoint "\w+".* Total: (\d+) ns', log)]
    return newer or [float(seconds.replace(",", ".")) for seconds in re.findall(r"threads were stopped: (\S+) seconds", log)]


def watch(command: list[str], report: Path) -> tuple[str, Any]:
    """What the program printed after `ready`, and hookline's report of it."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        if not any("ready" in line for line in process.stdout):
            raise RuntimeError(f"{command} ended before it was ready")
        with attached(process.pid, report) as collector:
            print(file=process.stdin, flush=True)
            output = process.stdout.read()
            collector.wait()
    if process.returncode != 0:
        raise RuntimeError(f"{command} failed: {output}")
    return output, json.loads(report.read_text())["processes"][0]


def compare(build: Build, folder: Path, is_server: bool = False) -> None:
    output, seen = watch([*SERVER_GC * is_server, *command_of(build, folder)], folder / "report.json")
    ((collections, nanoseconds, heap),) = re.findall(r"account (\d+) (\d+) ?([1-9]\d*)?", output)
    rows, allowed = seen["events"], PERCENT_ALLOWED.get(build.runtime, 5)
    timed = ("gc",) if build.is_free_threaded else ("gc_pause", "vm_pause") if build.runtime == "hotspot" else ("gc_pause",)
    pauses = [row for row in rows if row["name"] in timed]
    count, seconds = sum(row["count"] for row in pauses), sum(row["seconds"] for row in pauses)
    own_seconds, name = int(nanoseconds) / 1e9, title_of(build) + " server" * is_server

    if build.runtime == "hotspot":
        logged = safepoints_in(output)
        own_seconds = sum(logged)
        hold(f"{name}: pauses off the log's {len(logged)}", abs(count - len(logged)), 0)
    if build.runtime == "node":
        logged = [float(milliseconds) / 1000 for milliseconds in re.findall(r" MB, (?:pooled: [\d.]+ MB, )?([\d.]+) / ", output)]
        collections, own_seconds = len(logged), sum(logged)
    counted = sum(row["count"] for row in rows if row["name"] == "gc")
    hold(f"{name}: collections off its {collections}", abs(counted - int(collections)), 0)
    show(f"{name}: its own pause time", 1000 * own_seconds, "ms")
    show(f"{name}: time of {count} pauses / its own", seconds / own_seconds, "")
    hold(f"{name}: % off its own time", 100 * abs(seconds / own_seconds - 1), allowed)
    if heap:
        (last,) = (gauge["last"] for gauge in seen["gauges"] if gauge["name"] == "heap_after_gc_bytes" and not gauge["labels"])
        hold(f"{name}: % off its own heap", 100 * abs(last / int(heap) - 1), allowed)


def accuracy() -> None:
    """Pauses of builds without probes, against the runtime's own figures"""
    # Ruby's USDT probes miss incremental marking, so a build that has them needs function probes too.
    builds = [build for runtime in RUNTIMES for build in without_probes(runtime)] + from_debian("ruby")[:1]
    with tempfile.TemporaryDirectory() as folder:
        compile_java(PROGRAMS / "Collects.java", Path(folder))
        for build in builds:
            compare(build, Path(folder))
            if build.runtime == "dotnet":
                compare(build, Path(folder), is_server=True)
