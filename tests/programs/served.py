"""For each number that it reads, makes that many thousand cycles and prints the collections they took."""
import gc
import sys

gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    before = gc.get_stats()
    gc.enable()
    for _ in range(int(line) * 1000):
        cycle = []
        cycle.append(cycle)
    gc.collect()
    gc.disable()
    counts = [new["collections"] - old["collections"] for old, new in zip(before, gc.get_stats())]
    print("{" + ", ".join(f'"generation {number}": {count}' for number, count in enumerate(counts)) + "}", flush=True)
