"""What `serve` spends on JVMs that it reads from their own counters."""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from fleet import SCRAPE_INTERVAL, Collector, Node, fresh_node, next_line
from measure import AS_NOBODY, HOOKLINE, hold, show

JVMS = 200


def start_jvms(node: Node) -> list["subprocess.Popen[str]"]:
    """They run a copy of the JVM that has no probes."""
    os.chmod(node.folder, 0o755)
    home = Path(shutil.which("java") or "java").resolve().parents[1]
    subprocess.run(["objcopy", "--strip-all", "-R", ".note.stapsdt", home / "lib/server/libjvm.so", f"{node.folder}/libjvm.so"], check=True)
    subprocess.run(["javac", "-d", node.folder, Path(__file__).with_name("idle") / "Idle.java"], check=True)
    flags = [f"-XXaltjvm={node.folder}", "-Dsun.java.launcher.is_altjvm=true", "-XX:+UseSerialGC", "-Xmx16m", "-XX:TieredStopAtLevel=1"]
    jvms = []
    for _ in range(JVMS):
        jvms.append(node.start(*AS_NOBODY, "env", f"JAVA_HOME={home}", "java", *flags, "-cp", node.folder, "Idle"))
        if next_line(jvms[-1].stdout) != "ready\n":
            raise RuntimeError(next_line(jvms[-1].stderr))
    return jvms


def share_of_core(collector: Collector, scrapes: bool) -> float:
    cpu, start = collector.cpu_seconds(), time.perf_counter()
    for _ in range(60 // SCRAPE_INTERVAL):
        time.sleep(SCRAPE_INTERVAL)
        if scrapes:
            collector.scrape_ms()
    return 100 * (collector.cpu_seconds() - cpu) / (time.perf_counter() - start)


def counters() -> None:
    """serve with 200 JVMs that have no probes"""
    with fresh_node() as node:
        jvms = start_jvms(node)
        program = node.copy(HOOKLINE, "hookline")
        for who, command in {"root": [program], "no privileges": [*AS_NOBODY, program]}.items():
            collector = Collector(node, "auto", command=command)
            for jvm in jvms:
                print(file=jvm.stdin, flush=True)
            # The first scans of a process thin out within half a minute.
            time.sleep(35)
            if collector.count_series("hookline_threads") != JVMS:
                raise RuntimeError("not every JVM is read")
            hold(f"{who}: % of a core for polling", share_of_core(collector, scrapes=False), 0.5)
            show(f"{who}: with a scrape every 15 s", share_of_core(collector, scrapes=True), "% of a core")
            show(f"{who}: a scrape", statistics.median(collector.scrape_ms() for _ in range(15)), "ms")
            collector.seconds_to_stop()
