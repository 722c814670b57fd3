"""Makes records with cycles, and keeps some in a cache, so that every generation is collected. See accuracy.py."""

import gc
import os
import sys
import time

began = paused = 0


def time_pause(phase: str, _: object) -> None:
    global began, paused
    if phase == "start":
        began = time.perf_counter_ns()
    else:
        paused += time.perf_counter_ns() - began


def collections() -> int:
    return sum(stats["collections"] for stats in gc.get_stats())


def work() -> None:
    cache: list[object] = [None] * 50_000
    for number in range(400_000):
        record: dict[str, object] = {"id": number, "tags": [str(number)]}
        record["self"] = record
        if number % 4 == 0:
            cache[number // 4 % len(cache)] = record


gc.disable()
gc.callbacks.append(time_pause)
before = collections()
print("ready", flush=True)
sys.stdin.readline()
gc.enable()
work()
gc.disable()
print("account", collections() - before, paused, flush=True)
os._exit(0)
