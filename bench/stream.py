"""The event stream at the highest rate that one thread can trap, beside bpftrace's printf."""

import contextlib
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import HOOKLINE, hold, interleaved, median_ratio, medians, peak_mebibytes, show
from targets import traced_by

ATTACH = [HOOKLINE, "attach", "--pid", "{pid}", "--max-overhead", "off"]
PRINTF = 'usdt:{file}:bench:event { printf("%llu %d %d %s %s\\n", nsecs, pid, tid, comm, str(arg0, arg1)); }'
OUTPUTS = {
    "--follow": ["--follow-to"],
    "--follow=json": ["--follow=json", "--follow-to"],
    "--trace": ["--trace"],
}


def cost_of_one(folder: str) -> None:
    tracers = {name: [*ATTACH, *flags, f"{folder}/{name}"] for name, flags in OUTPUTS.items()}
    tracers["bpftrace's printf"] = ["bpftrace", "-p", "{pid}", "-o", f"{folder}/bpftrace", "-e", PRINTF]
    tracers["counted only"] = ATTACH
    with contextlib.ExitStack() as stack:
        targets = {name: stack.enter_context(traced_by(tracer))[0] for name, tracer in tracers.items()}

        def burst(name: str, kind: str) -> Callable[[], float]:
            return lambda: targets[name].fire(kind, 20_000)[0]

        bursts = {name: burst(name, "event") for name in targets}
        costs = interleaved(41, {**bursts, "--trace, a span": burst("--trace", "span")})
    for name, nanoseconds in medians(costs).items():
        show(name, nanoseconds, "ns")
    for name in OUTPUTS:
        hold(f"{name} / bpftrace's printf", median_ratio(costs, name, "bpftrace's printf"), 1)


def ten_million(folder: str, name: str) -> None:
    output, report = Path(folder, "output"), Path(folder, "report.json")
    with traced_by([*ATTACH, *OUTPUTS[name], str(output), "--json", str(report)]) as (target, pid):
        target.fire("event", 1_000_000)
        early = peak_mebibytes(pid)
        nanoseconds = target.fire("event", 9_000_000)[0]
        late = peak_mebibytes(pid)
    with output.open("rb") as lines:
        written = sum(b"bench.event" in line for line in lines)
    output.unlink()
    fired = sum(row["count"] for row in json.loads(report.read_text())["processes"][0]["events"])
    show(f"{name}: events a second", 1e6 / nanoseconds, "thousand")
    show(f"{name}: peak memory", late, "MiB")
    hold(f"{name}: events missing from {fired:,}", fired - written, 0)
    hold(f"{name}: memory, ten million / one million", late / early, 1.01)


def stream() -> None:
    """The event stream"""
    with tempfile.TemporaryDirectory() as folder:
        cost_of_one(folder)
    with tempfile.TemporaryDirectory() as folder:
        for name in OUTPUTS:
            ten_million(folder, name)
