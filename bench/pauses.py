"""Stopped time beside the JVM's own -Xlog:safepoint, on each collector."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import HOOKLINE, ROOT, hold, show

sys.path.append(str(ROOT / "tests"))
from harness.safepoint_log import COLLECTORS, log_option, safepoints_in


def compare(folder: Path, collector: str) -> None:
    log, report, dump = folder / "safepoints.log", folder / "report.json", folder / f"{collector}.hprof"
    java = ["java", "-Xmx64m", f"-XX:+Use{collector}", log_option(log), "-cp", str(folder), "Stops", "every-reason", str(dump)]
    subprocess.run([HOOKLINE, "run", "--json", str(report), "--", *java], check=True, capture_output=True)
    (process,) = json.loads(report.read_text())["processes"]
    rows = [row for row in process["events"] if row["name"] in ("gc_pause", "vm_pause")]
    logged = safepoints_in(log)
    stopped = sum(safepoint.seconds for safepoint in logged)
    error = abs(sum(row["seconds"] for row in rows) - stopped)

    show(f"{collector}: stopped in {len(logged)} safepoints", stopped * 1e3, "ms")
    show(f"{collector}: difference for each", error / len(logged) * 1e6, "µs")
    hold(f"{collector}: pauses more or fewer than the log's", abs(sum(row["count"] for row in rows) - len(logged)), 0)
    hold(f"{collector}: difference / 2% or 50 µs a pause", error / max(0.02 * stopped, 50e-6 * len(logged)), 1)


def pauses() -> None:
    """Stopped time against the JVM's log"""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["javac", "-d", folder, str(ROOT / "tests/programs/Stops.java")], check=True)
        for collector in COLLECTORS:
            compare(Path(folder), collector)
