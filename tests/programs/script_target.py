"""Waits for a line, works, and prints the interpreter's own account of that work."""
import gc
import os
import sys

gc.disable()
before = gc.get_stats()
print("ready", flush=True)
sys.stdin.readline()

gc.enable()
for _ in range(30_000):
    cycle = []
    cycle.append(cycle)
gc.collect()
gc.disable()

import colorsys

try:
    import no_such_module
except ImportError:
    pass

after = gc.get_stats()
for generation in range(3):
    print(f"{generation}: {after[generation]['collections'] - before[generation]['collections']}")
print(f"collected: {sum(new['collected'] - old['collected'] for old, new in zip(before, after))}", flush=True)
os._exit(0)
