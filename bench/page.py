"""The report page at its largest. The report is made up, from a fixed seed, and `hookline report` writes its page."""

import json
import random
import runpy
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import HOOKLINE, hold, show

PROCESSES = 200
METHODS = 50_000
PATHS = 262_144  # the most that the collector keeps
PAUSES = 1000  # the most that a timeline keeps
SLOW_PAUSES = 20  # the most that a report lists
STACKS = 10  # of each process
FRAMES = 15
VERDICTS = "work safepoint throttled cpu_contention paging unknown".split()
SLICE_NS = 256_000_000
SLICES = 235  # a minute

NOUNS = (
    "Account Address Audit Batch Buffer Cache Cart Catalog Channel Client Codec Config Context Coupon Cursor Customer Entry Event "
    "Filter Frame Gateway Handler Header Index Invoice Item Ledger Listener Lock Mapper Message Metric Node Offer Order Parser "
    "Payment Policy Pool Price Query Queue Reader Record Refund Registry Request Route Schema Session Stock Stream Tax Token Writer"
).split()
VERBS = "add apply build check close convert create decode encode find flush get handle is load merge open parse read resolve set update".split()

# Returns once the browser has painted what the script before it changed.
PAINTED = "requestAnimationFrame(() => setTimeout(arguments[0]))"


def method_name(dice: random.Random) -> str:
    package = ".".join(noun.lower() for noun in dice.sample(NOUNS, 3))
    return f"com.example.{package}.{''.join(dice.sample(NOUNS, 3))}.{dice.choice(VERBS)}{''.join(dice.sample(NOUNS, 2))}"


def span(name: str, labels: dict[str, str], lengths: list[int], count: int) -> dict[str, Any]:
    """A row of `count` spans, whose lengths repeat those given."""
    histogram: dict[int, int] = {}
    for place, ns in enumerate(lengths):
        width = 1 << max(ns.bit_length() - 5, 0)
        middle = ns // width * width + width // 2
        histogram[middle] = histogram.get(middle, 0) + (count + len(lengths) - 1 - place) // len(lengths)
    buckets = sorted(bucket for bucket in histogram.items() if bucket[1])
    seconds = count * statistics.fmean(lengths) / 1e9
    return {"name": name, "labels": labels, "count": count, "seconds": seconds, "max_seconds": max(lengths) / 1e9, "histogram_ns": buckets, "path": "uprobe"}


def make_calls(dice: random.Random) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Every process has methods of its own, so that no name is stored once for two."""
    methods = [method_name(dice) for _ in range(METHODS // PROCESSES)]
    paths: list[tuple[int | None, int, int, int]] = []
    stack: list[int] = []
    counts, own = [0] * len(methods), [0] * len(methods)
    for path in range(PATHS // PROCESSES):
        del stack[max(len(stack) - dice.choice([0, 0, 0, 1, 1, 3]), 1) :]
        del stack[60:]
        method = path if path < len(methods) else dice.randrange(len(methods))
        calls = int(dice.lognormvariate(4, 2.5)) + 1
        self_ns = int(calls * dice.lognormvariate(8, 1))
        paths.append((stack[-1] if stack else None, method, calls, self_ns))
        stack.append(path)
        counts[method] += calls
        own[method] += self_ns
    rows = []
    for name, count, self_ns in zip(methods, counts, own):
        lengths = [int(self_ns / count * (1 + dice.lognormvariate(0, 1))) + 1 for _ in range(min(count, 4))]
        rows.append({**span("method", {"method": name}, lengths, count), "self_seconds": self_ns / 1e9})
    return rows, {"methods": methods, "paths": paths}


def make_stacks(dice: random.Random, methods: list[str]) -> list[list[str]]:
    """They share their outer frames, as the handlers of one server do."""
    frames = [f"{method} (Source.java:{len(method)})" for method in methods[: 2 * FRAMES]]
    return [dice.sample(frames[FRAMES:], 5) + frames[5:FRAMES] for _ in range(STACKS)]


def make_causes(dice: random.Random, pauses: list[tuple[int, int]], stacks: list[list[str]]) -> dict[str, Any]:
    """A full list of slow pauses, and full histories of memory."""
    longest = sorted(pauses, key=lambda pause: -pause[1])[:SLOW_PAUSES]
    slow_pauses = [
        {"event": "gc_pause", "at_seconds": at / 1e9, "seconds": ns / 1e9, "verdict": dice.choice(VERDICTS), "cpu_seconds": ns / 2e9, "stack": dice.choice(stacks)}
        for at, ns in longest
    ]
    levels = {name: [dice.randrange(100, 200) << 20 for _ in range(SLICES)] for name in ("heap_after_gc", "resident")}
    memory = {name: [[place * SLICE_NS, level, level] for place, level in enumerate(history)] for name, history in levels.items()}
    return {"slow_pauses": slow_pauses, "memory": memory}


def make_process(dice: random.Random, pid: int) -> dict[str, Any]:
    pauses = sorted((dice.randrange(SLICES * SLICE_NS), int(dice.lognormvariate(15.5, 0.7))) for _ in range(PAUSES))
    slices = [[place * SLICE_NS, 0, 0, int(dice.expovariate(1) * (900 if place < 8 else 3))] for place in range(SLICES)]
    for at, ns in pauses:
        slices[at // SLICE_NS][1] += 1
        slices[at // SLICE_NS][2] += ns
    lengths = [ns for _, ns in pauses]
    methods, calls = make_calls(dice)
    stacks = make_stacks(dice, calls["methods"])
    events = [
        span("gc", {"collector": "G1 Young Generation"}, lengths, PAUSES),
        span("gc_pause", {}, lengths, PAUSES),
        {"name": "vm_pause", "labels": {}, "count": 0, "seconds": 0, "path": "uprobe"},
        {"name": "class_load", "labels": {}, "count": sum(loads for *_, loads in slices), "path": "uprobe"},
        {"name": "exception", "labels": {}, "count": STACKS, "stacks": [{"count": 1, "frames": frames} for frames in stacks]},
        *methods,
    ]
    return {
        "pid": pid,
        "command": f"java com.example.{dice.choice(NOUNS)}Service",
        "runtime": "hotspot",
        "container_id": f"{dice.getrandbits(256):064x}",
        "duration_seconds": SLICES * SLICE_NS / 1e9,
        "events": events,
        "timeline": {"slice_ns": SLICE_NS, "slices": slices, "pauses": pauses, "gaps": []},
        "calls": calls,
        **make_causes(dice, pauses, stacks),
    }


def make_report() -> dict[str, Any]:
    dice = random.Random(7)
    return {
        "version": 1,
        "duration_seconds": SLICES * SLICE_NS / 1e9,
        "started_unix_ms": 1_800_000_000_000,
        "backend": "uprobe-multi",
        "lost": {"ring_full": 0, "map_full": 0, "unreadable_string": 0, "unpaired": 0},
        "processes": [make_process(dice, 1000 + number) for number in range(PROCESSES)],
        "notices": [],
    }


def measure_page(path: Path) -> tuple[float, float, float]:
    """In a new browser: the seconds until all is painted, to filter the methods, and to search the flame graph."""
    browser = runpy.run_path(str(Path(__file__).resolve().parent.parent / "tests/harness/browser.py"))["Browser"]()

    def seconds_to_type(selector: str) -> float:
        box = browser.find(selector)
        start = time.perf_counter()
        box.send_keys("z")
        browser.driver.execute_async_script(PAINTED)
        return time.perf_counter() - start

    try:
        browser.open(path)
        browser.driver.execute_async_script(PAINTED)
        usable = float(browser.run("return performance.now()")) / 1000
        if f"of {METHODS:,} rows" not in browser.text("#method-table .pager") or browser.console():
            raise RuntimeError("the page does not show every method, or it wrote to the console")
        return usable, seconds_to_type("#method-table input"), seconds_to_type("#flame-search")
    finally:
        browser.close()


def page() -> None:
    """A page for 200 processes and 50,000 methods"""
    with tempfile.TemporaryDirectory() as folder:
        report, html = Path(folder, "report.json"), Path(folder, "report.html")
        report.write_text(json.dumps(make_report()))
        start = time.perf_counter()
        subprocess.run([HOOKLINE, "report", str(report), "--html", str(html)], check=True, stdout=subprocess.DEVNULL)
        show("reading the report and writing its page", time.perf_counter() - start, "s")
        usable, filtering, searching = (statistics.median(trials) for trials in zip(*(measure_page(html) for _ in range(5))))
        show("a key in the methods' filter", 1000 * filtering, "ms")
        show("a key in the flame graph's search", 1000 * searching, "ms")
        hold("MB", html.stat().st_size / 1e6, 10)
        hold("seconds until every chart and table is painted", usable, 2)
