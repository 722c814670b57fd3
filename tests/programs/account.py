"""Makes garbage and imports, and prints the interpreter's own account."""
import gc
import os

for _ in range(200_000):
    cycle = []
    cycle.append(cycle)
gc.collect()

import colorsys

try:
    import no_such_module
except ImportError:
    pass

gc.disable()
for generation, stats in enumerate(gc.get_stats()):
    print(f"generation {generation}: {stats['collections']}")
print(f"collected: {sum(stats['collected'] + stats['uncollectable'] for stats in gc.get_stats())}", flush=True)
os._exit(0)
