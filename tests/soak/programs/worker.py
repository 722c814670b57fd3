"""A soak's target; worker.c has the protocol. `await` waits until the bridge has noticed a tracer."""
import gc
import os
import sys
import time

import hookline


def step(total, number):
    return (total * 31 + number) % 1_000_003


def collections():
    return sum(generation["collections"] for generation in gc.get_stats())


gc.disable()
print("ready", os.getpid(), flush=True)
for line in sys.stdin:
    if line == "await\n":
        deadline = time.monotonic() + 2
        while not hookline.counts_calls() and time.monotonic() < deadline:
            time.sleep(0.005)
        print(0, flush=True)
        continue
    steps, before, sums = int(line.split()[1]), collections(), [0]
    for number in range(steps):
        sums.append(step(sums[-1], number))
    gc.collect(0)
    print(sums[-1], f"gc={collections() - before} method={steps}", flush=True)
