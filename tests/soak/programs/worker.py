"""A soak's target; worker.c has the protocol. `await` waits until the bridge has noticed a tracer."""
import _frozen_importlib
import gc
import os
import sys
import time

import hookline


def step(total, number):
    return (total * 31 + number) % 1_000_003


def collections():
    return sum(generation["collections"] for generation in gc.get_stats())


def import_afresh():
    import _symtable

    del sys.modules[_symtable.__name__]


# The import system would raise an exception of its own each time that it found no lock for the module.
kept_lock = _frozen_importlib._get_module_lock("_symtable")
gc.disable()
print("ready", os.getpid(), flush=True)
for line in sys.stdin:
    if line == "await\n":
        deadline = time.monotonic() + 2
        while not hookline.counts_calls() and time.monotonic() < deadline:
            time.sleep(0.005)
        print(0, flush=True)
        continue
    steps, before, sums, caught = int(line.split()[1]), collections(), [0], 0
    for number in range(steps):
        sums.append(step(sums[-1], number))
        try:
            if sums[-1] % 8 == 0:
                raise OverflowError
        except OverflowError:
            caught += 1
    import_afresh()
    gc.collect(0)
    collected = collections() - before
    print(sums[-1], f"gc={collected} gc_cause={collected} gc_pause={collected} class_load=1 exception={caught} method={steps}", flush=True)
