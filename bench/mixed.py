"""What `serve` spends on a node that runs many runtimes.

HotSpot, CPython, Ruby and PHP each run as Debian builds them and without probes, on private copies.
Each process collects once between two scrapes, and all but the JVMs and .NET also raise.
"""

import os
import statistics
import subprocess
import time
from pathlib import Path

from fleet import SCRAPE_INTERVAL, Collector, Node, fresh_node, next_line
from measure import hold, peak_mebibytes, show
from runtimes import compile_java, compiled_command, from_debian, newest_without_probes, private_command, toolchains

PROCESSES, GO_FILES = 200, 50
PROGRAMS = Path(__file__).resolve().parent / "idle"

PYTHON = """
import gc, sys
print("ready", flush=True)
for _ in sys.stdin:
    for generation in range(3):
        gc.collect(generation)
    try:
        int("x")
    except ValueError:
        pass
"""
RUBY = """
puts "ready"
$stdout.flush
while $stdin.gets
  [false, true].each { |major| GC.start(full_mark: major) }
  Integer("x") rescue nil
end
"""
PHP = """
echo "ready\\n";
while (fgets(STDIN)) {
    $cycle = new stdClass;
    $cycle->self = $cycle;
    unset($cycle);
    gc_collect_cycles();
    try { intdiv(1, 0); } catch (Error) {}
}
"""
NODE = """
console.log("ready");
process.stdin.on("data", () => {
  gc({ type: "minor" });
  gc();
  try { JSON.parse("{"); } catch {}
});
"""
Commands = list[list[str]]


def four_runtimes(node: Node) -> Commands:
    folder = Path(node.folder)
    compile_java(PROGRAMS / "Idle.java", folder)
    # A JVM names its counters' file after its PID, which a JVM outside this namespace may have too.
    subprocess.run([*node.enter, "mount", "--mkdir", "-t", "tmpfs", "-o", "mode=755", "none", "/tmp/hsperfdata_root"], check=True)
    arguments = {
        "hotspot": ["-XX:+UseSerialGC", "-Xmx16m", "-XX:TieredStopAtLevel=1", "-cp", node.folder, "Idle"],
        "cpython": ["-IS", "-c", PYTHON],
        "ruby": ["--disable-gems", "-e", RUBY],
        "php": ["-n", "-r", PHP],
    }
    builds = [build for runtime in arguments for build in (from_debian(runtime)[0], newest_without_probes(runtime))]
    return [[*private_command(build, folder), *arguments[build.runtime]] for build in builds]


def distinct_go_files(folder: Path) -> Commands:
    files = [str(folder / f"service{number}") for number in range(GO_FILES)]
    go, environment = newest_without_probes("go").program, {**os.environ, **toolchains.go_environment(CGO_ENABLED="0")}
    for file in files:
        subprocess.run([go, "build", f"-ldflags=-s -w -X main.name={file}", "-o", file, PROGRAMS / "idle.go"], env=environment, check=True)
    return [[file] for file in files]


def in_turn(commands: Commands, count: int) -> Commands:
    return [commands[number % len(commands)] for number in range(count)]


def start_processes(node: Node, commands: Commands) -> list["subprocess.Popen[str]"]:
    processes = [node.start(*command) for command in commands]
    for process in processes:
        if next_line(process.stdout) != "ready\n":
            raise RuntimeError(next_line(process.stderr))
    return processes


def work_and_scrape(collector: Collector, processes: list["subprocess.Popen[str]"], scrapes: int) -> None:
    for _ in range(scrapes):
        for process in processes:
            print(file=process.stdin, flush=True)
            time.sleep(SCRAPE_INTERVAL / len(processes))
        collector.scrape_ms()


def measure(node: Node, commands: Commands, most_share: float, most_mebibytes: float) -> None:
    processes = start_processes(node, commands)
    start = time.perf_counter()
    collector = Collector(node, "auto")
    show("ready after", time.perf_counter() - start, "s")
    # The first scans of a process thin out within half a minute. The next half minute holds one rescan.
    work_and_scrape(collector, processes, 2)
    time.sleep(3)
    cpu, start = collector.cpu_seconds(), time.perf_counter()
    work_and_scrape(collector, processes, 2)
    share = 100 * (collector.cpu_seconds() - cpu) / (time.perf_counter() - start)

    # A JVM that is only read from its counters has no such histogram.
    hold("processes with no timed pauses", PROCESSES - collector.count_series("hookline_gc_pause_duration_seconds_count"), 0)
    show("series", collector.own("series")[0], "")
    hold("% of a core", share, most_share)
    show("a scrape", statistics.median(collector.scrape_ms() for _ in range(15)), "ms")
    hold("peak MiB", peak_mebibytes(collector.pid), most_mebibytes)
    collector.seconds_to_stop()


def mixed() -> None:
    """serve with 200 processes of four runtimes, half of them without probes, scraped every 15 s"""
    with fresh_node() as node:
        measure(node, in_turn(four_runtimes(node), PROCESSES), 0.7, 50)


def seven() -> None:
    """serve with 200 processes of seven runtimes, 50 of them distinct Go files, scraped every 15 s"""
    with fresh_node() as node:
        folder = Path(node.folder)
        javascript = [*private_command(newest_without_probes("node"), folder), "--expose-gc", "-e", NODE]
        dotnet = ["env", f"TMPDIR={folder}", *compiled_command(newest_without_probes("dotnet"), PROGRAMS / "Idle.cs", folder)]
        others = in_turn([*four_runtimes(node), *[javascript, dotnet] * 2], PROCESSES - GO_FILES)
        measure(node, [*others, *distinct_go_files(folder)], 1, 60)
