"""Measures hookline beside its peers, and holds each ratio against its target.

Usage: compare.py BIN_DIR [PART]...
"""

import contextlib
import json
import math
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from accuracy import accuracy
from analysis import analysis
from counters import counters
from evidence import evidence
from fleet import churn, discovery, fallback, fanout, steady
from governor import governor
from growth import growth
from lane import footprint, instructions, lane
from including import including
from limits import limits
from loads import loads
from lua import lua
from measure import BIN, HOOKLINE, ROOT, TARGET, hold, interleaved, median_ratio, medians, missed, peak_mebibytes, show
from mixed import mixed, seven
from page import page
from pauses import pauses
from probes import probes
from python_bridge import python
from stacks import stacks
from stream import stream
from targets import traced_by
from verdicts import findings, paging, verdicts
from web import web_dotnet, web_go, web_jvm, web_node, web_php, web_python, web_ruby

COUNT_BY_LABEL = "usdt:{file}:bench:event { @[str(arg0, arg1)] = count(); }"

SPAN = "hookline, a span with its histogram"


def output_of(command: Sequence[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def seconds_to_run(command: Sequence[str]) -> float:
    time.sleep(0.4)  # the kernel may still be freeing the probes of the run before
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - start


TRACERS = {
    "hookline": [HOOKLINE, "attach", "--pid", "{pid}", "--max-overhead", "off"],
    "hookline, perf fallback": [HOOKLINE, "attach", "--pid", "{pid}", "--max-overhead", "off", "--backend", "perf"],
    "bpftrace": ["bpftrace", "-p", "{pid}", "-e", COUNT_BY_LABEL],
    "empty program": [str(BIN / "bench_empty_probe"), "{file}", "{pid}", "bench:event", "best"],
    "empty program, as a trap": [str(BIN / "bench_empty_probe"), "{file}", "{pid}", "bench:event", "trap"],
}


def costs_of_one() -> dict[str, list[float]]:
    """Every tracer has its own target, and the targets fire short bursts in turn."""
    with contextlib.ExitStack() as stack:
        targets = {name: stack.enter_context(traced_by(tracer))[0] for name, tracer in TRACERS.items()}

        def burst(name: str, kind: str) -> Callable[[], float]:
            return lambda: targets[name].fire(kind, 5_000)[0]

        bursts = {name: burst(name, "event") for name in targets}
        costs = interleaved(201, {**bursts, SPAN: burst("hookline", "span")})
    return costs


def instructions_when_off() -> int:
    source = (
        "#include <hookline/hook.h>\nHOOKLINE_HOOK(a, b, (long, c));\nlong costly();\n"
        "void with() { HOOKLINE_FIRE(b, costly()); }\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        compiler = ["c++", "-O2", f"-I{ROOT}/probes/include", "-xc++", "-c", "-", "-o", f"{folder}/a.o"]
        subprocess.run(compiler, input=source, text=True, check=True)
        listing = output_of(["objdump", "--disassemble=_Z4withv", "--no-show-raw-insn", f"{folder}/a.o"])
    return re.findall(r"^ +[0-9a-f]+:\t(\w+)", listing, re.MULTILINE).index("ret")


def times_of(program: str) -> dict[str, float]:
    """Runs a Google Benchmark program, and shows and returns each median in nanoseconds."""
    flags = ["format=json", "repetitions=15", "min_time=0.1", "enable_random_interleaving=true"]
    report = json.loads(output_of([str(BIN / program), *(f"--benchmark_{flag}" for flag in flags)]))
    times = {run["run_name"]: run["cpu_time"] for run in report["benchmarks"] if run.get("aggregate_name") == "median"}
    for name, nanoseconds in sorted(times.items()):
        show(name, nanoseconds, "ns")
    return times


def off() -> None:
    """A hook that is off"""
    times = times_of("bench_hook")
    hold("instructions", instructions_when_off(), 2)
    hold("hook_off / sdt_off", times["hook_off"] / times["sdt_off"], 1.02)  # a tie, within the noise


def n_log_n(small: int, large: int) -> float:
    return round(large * math.log(large) / (small * math.log(small)), 1)


def beside_another_process(name: str) -> float:
    """Two processes share nothing but the machine, so this is the floor for two threads."""
    command = [str(BIN / "bench_registry"), f"--benchmark_filter=^{name}$", "--benchmark_format=json", "--benchmark_repetitions=15", "--benchmark_min_time=0.1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL):
        runs = json.loads(output_of(command))["benchmarks"]
    return float(next(run["cpu_time"] for run in runs if run.get("aggregate_name") == "median"))


def listeners() -> None:
    """Listeners"""
    times = times_of("bench_registry")
    hold("one listener / one indirect call", times["listeners/1"] / times["indirect_calls/1"], 2.5)
    show("three empty calls / one indirect call", times["three_calls"] / times["indirect_calls/1"], "")
    hold("one listener / Boost.Signals2", times["listeners/1"] / times["signals2/1"], 0.1)
    hold("four listeners / four indirect calls", times["listeners/4"] / times["indirect_calls/4"], 1.75)
    show("one listener, two processes / one", beside_another_process("listeners/1") / times["listeners/1"], "")
    hold("one listener, two threads / one", times["listeners/1/threads:2"] / times["listeners/1"], 1.1)
    hold("a change among 1,000 / among 100", times["add_and_dispose/1000"] / times["add_and_dispose/100"], n_log_n(100, 1000))


def timer_of_first_listener(hooks: int, folder: Path) -> Callable[[], float]:
    """Builds a program with that many hooks, which times its first listener, which is on all of them."""
    lines = ["#include <hookline/c_api.h>", "#include <stdio.h>", "#include <time.h>"]
    lines += [f"HOOKLINE_HOOK(many, h{n}, (int, a)); int use{n}(void) {{ return HOOKLINE_ENABLED(many_h{n}); }}" for n in range(hooks)]
    lines.append(
        f"""static void hear(const hookline_event* event, void* data) {{}}
        int main(void) {{
          const char* name = "many";
          const clock_t start = clock();
          hookline_bind_names(&name, 1, hear, 0, 0, 0);
          printf("%f", (double)(clock() - start) / CLOCKS_PER_SEC);
          return !use0() || !use{hooks - 1}();
        }}"""
    )
    (folder / "many.c").write_text("\n".join(lines))
    includes = [f"-I{ROOT}/probes/include", f"-I{ROOT}/runtime/include"]
    library = [str(BIN.parent / "lib/libhookline.a"), "-lstdc++"]
    subprocess.run(["clang", "-fuse-ld=lld", *includes, "many.c", *library, "-o", f"many{hooks}"], cwd=folder, check=True)
    return lambda: float(output_of([f"{folder}/many{hooks}"]))


def scale() -> None:
    """The registry's start"""
    with tempfile.TemporaryDirectory() as folder:
        times = interleaved(51, {f"{hooks:,}": timer_of_first_listener(hooks, Path(folder)) for hooks in (1000, 10_000)})
    for hooks, seconds in medians(times).items():
        show(f"a listener on {hooks} hooks", seconds * 1000, "ms")
    hold("10,000 hooks / 1,000", median_ratio(times, "10,000", "1,000"), n_log_n(1000, 10_000))


def event() -> None:
    """A traced event, counted by label"""
    costs = costs_of_one()
    for name, nanoseconds in medians(costs).items():
        show(name, nanoseconds, "ns")
    hold("hookline / bpftrace", median_ratio(costs, "hookline", "bpftrace"), 1)
    hold("hookline / empty program", median_ratio(costs, "hookline", "empty program"), 1.25)


def start() -> None:
    """A short program, from start to exit"""
    commands = {
        "hookline run": [HOOKLINE, "run", "--", TARGET],
        "hookline run --backend perf": [HOOKLINE, "run", "--backend", "perf", "--", TARGET],
        "bpftrace -c": ["bpftrace", "-e", COUNT_BY_LABEL.replace("{file}", TARGET), "-c", TARGET],
    }

    def trial(command: list[str]) -> Callable[[], float]:
        return lambda: seconds_to_run(command)

    times = medians(interleaved(15, {name: trial(command) for name, command in commands.items()}))
    for name, seconds in times.items():
        show(name, seconds * 1000, "ms")
    hold("hookline run / bpftrace -c", times["hookline run"] / times["bpftrace -c"], 0.5)


def memory() -> None:
    """Peak memory, BPF maps included"""
    sizes = {}
    for name in ("hookline", "bpftrace"):
        with traced_by(TRACERS[name]) as (_, pid):
            sizes[name] = peak_mebibytes(pid)
    for name, size in sizes.items():
        show(name, size, "MiB")
    hold("hookline / bpftrace", sizes["hookline"] / sizes["bpftrace"], 0.25)


def batches_of_one_jvm(java: list[str], report: Path) -> tuple[dict[str, list[float]], list[Any], float]:
    """Times batches of work in one JVM, with hookline attached for every other one.

    Returns those times, and the rows and the length of the last traced batch. Two JVMs differ by
    more than the effect that is looked for.
    """
    pipe = subprocess.PIPE
    with subprocess.Popen(java, stdin=pipe, stdout=pipe, text=True) as process:

        def batch() -> float:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        def traced_batch() -> float:
            attach = [HOOKLINE, "attach", "--pid", str(process.pid), "--json", str(report)]
            with subprocess.Popen(attach, stdout=subprocess.DEVNULL, stderr=pipe) as collector:
                assert collector.stderr and b"watching" in collector.stderr.readline()
                seconds = batch()
                collector.send_signal(signal.SIGINT)
            return seconds

        def plain_batch() -> float:
            time.sleep(0.05)  # as long a rest as the attach gives it
            return batch()

        for _ in range(10):
            batch()
        times = interleaved(300, {"alone": plain_batch, "traced": traced_batch})
    return times, json.loads(report.read_text())["processes"][0]["events"], times["traced"][-1]


def jvm() -> None:
    """A JVM under GC load, with the default events"""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["javac", "-d", folder, str(ROOT / "examples/java/Churn.java"), str(ROOT / "bench/Batches.java")], check=True)
        java = ["java", "-Xms512m", "-Xmx512m", "-XX:+UseG1GC", "-cp", folder]
        report = Path(folder, "report.json")
        traced = [HOOKLINE, "run", "--json", str(report), "--"]
        stopwatch = ["bash", "-c", 'a=$EPOCHREALTIME; "$@" >/dev/null; echo "$a $EPOCHREALTIME"', "-"]

        def life_of_jvm(wrapper: list[str]) -> float:
            time.sleep(0.3)  # the kernel may still be freeing the probes of the run before
            began, ended = output_of([*wrapper, *stopwatch, *java, "Churn", "0"]).replace(",", ".").split()
            return float(ended) - float(began)

        starts = interleaved(21, {"alone": lambda: life_of_jvm([]), "traced": lambda: life_of_jvm(traced)})
        batches, rows, seconds = batches_of_one_jvm([*java, "Batches"], report)

    # A collection's probes fire for each of G1's eight memory pools.
    hits = sum(row["count"] * {"gc": 16, "class_load": 1, "class_unload": 1}.get(row["name"], 2) for row in rows)
    # HotSpot's sites are traps, and half of a span is the dearest thing that is done in one.
    costs = medians(costs_of_one())
    per_hit = costs["empty program, as a trap"] + costs[SPAN] / 2 - costs["empty program"]
    # The mean of each pair's own ratio would be above 1 from noise alone.
    usual = statistics.mean(batches["alone"])
    changes = [100 * (b - a) / usual for a, b in zip(batches["alone"], batches["traced"])]
    show("run delays the JVM's start by", 1000 * (medians(starts)["traced"] - medians(starts)["alone"]), "ms")
    show("collections", sum(row["count"] for row in rows if row["name"] == "gc") / seconds, "/s")
    show("probe hits", hits / seconds, "/s")
    show("one hit", per_hit, "ns")
    show("standard error of the wall-clock figure", statistics.stdev(changes) / len(changes) ** 0.5, "%")
    hold("% slower, as hits x cost of one", 100 * hits * per_hit / 1e9 / seconds, 1)
    hold("% slower, by wall clock", statistics.mean(changes), 1)


def main() -> int:
    parts = {part.__name__: part for part in (off, including, listeners, scale, event, start, memory, jvm, steady, fallback, fanout, discovery, churn, lane, instructions, footprint, python, governor, probes, lua, stream, page, limits, growth, pauses, verdicts, paging, findings, evidence, stacks, loads, counters, accuracy, analysis, web_jvm, web_python, web_ruby, web_php, web_go, web_node, web_dotnet, mixed, seven)}
    chosen = sys.argv[2:] or list(parts)
    if not set(chosen) <= set(parts):
        print(f"the parts are {', '.join(parts)}", file=sys.stderr)
        return 2
    for name in chosen:
        print(parts[name].__doc__)
        parts[name]()
    print(f"missed: {'; '.join(missed)}" if missed else "every target was met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
