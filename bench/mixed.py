"""What `serve` spends on a node that runs all four runtimes, with and without probes.

An equal number of processes runs each of eight private copies: each runtime as Debian builds it, and
without probes. Each process collects once between two scrapes, and the scripts also raise.
"""

import statistics
import subprocess
import time
from pathlib import Path

from fleet import SCRAPE_INTERVAL, Collector, Node, fresh_node, next_line
from measure import hold, peak_mebibytes, show
from runtimes import RUNTIMES, compile_java, from_debian, newest_without_probes, private_command

PROCESSES = 200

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


def start_processes(node: Node) -> list["subprocess.Popen[str]"]:
    folder = Path(node.folder)
    compile_java(Path(__file__).with_name("Idle.java"), folder)
    # A JVM names its counters' file after its PID, which a JVM outside this namespace may have too.
    subprocess.run([*node.enter, "mount", "--mkdir", "-t", "tmpfs", "-o", "mode=755", "none", "/tmp/hsperfdata_root"], check=True)
    arguments = {
        "hotspot": ["-XX:+UseSerialGC", "-Xmx16m", "-XX:TieredStopAtLevel=1", "-cp", node.folder, "Idle"],
        "cpython": ["-IS", "-c", PYTHON],
        "ruby": ["--disable-gems", "-e", RUBY],
        "php": ["-n", "-r", PHP],
    }
    builds = [build for runtime in RUNTIMES for build in (from_debian(runtime)[0], newest_without_probes(runtime))]
    commands = [[*private_command(build, folder), *arguments[build.runtime]] for build in builds]
    processes = [node.start(*commands[number % len(commands)]) for number in range(PROCESSES)]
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


def mixed() -> None:
    """serve with 200 processes of four runtimes, half of them without probes, scraped every 15 s"""
    with fresh_node() as node:
        processes = start_processes(node)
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
        hold("% of a core", share, 0.7)
        show("a scrape", statistics.median(collector.scrape_ms() for _ in range(15)), "ms")
        hold("peak MiB", peak_mebibytes(collector.pid), 50)
        collector.seconds_to_stop()
