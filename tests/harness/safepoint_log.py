"""Reads a JVM's own account of its pauses."""

import re
from pathlib import Path
from typing import NamedTuple

COLLECTORS = ["SerialGC", "ParallelGC", "G1GC", "ZGC", "ShenandoahGC"]
NO_IDLE_SAFEPOINTS = ["-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0"]


class Safepoint(NamedTuple):
    operation: str
    seconds: float


def log_option(log: Path) -> str:
    return f"-Xlog:safepoint:file={log}"


def safepoints_in(log: Path) -> list[Safepoint]:
    lines = re.findall(r'Safepoint "(\w+)".* Total: (\d+) ns', log.read_text())
    return [Safepoint(operation, int(nanoseconds) / 1e9) for operation, nanoseconds in lines]
