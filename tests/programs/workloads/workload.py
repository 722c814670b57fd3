"""CPython's workload, for 3.9 and later. harness/workloads.py describes the protocol."""

import gc
import sys

gc.disable()  # it collects only while it works
noted = {"gc_pause": sum(stats["collections"] for stats in gc.get_stats())}

import _thread
import importlib
import os

# The incremental collector has pauses that get_stats() leaves out.
IS_INCREMENTAL = (3, 14, 0) <= sys.version_info[:3] <= (3, 14, 4) and "t" not in sys.abiflags
SUBINTERPRETER = """
import gc, os
for _ in range(20_000):
    cycle = []
    cycle.append(cycle)
for _ in range(7):
    gc.collect()
gc.disable()
os.write({}, repr(gc.get_stats()).encode())
"""
other_stats, interpreters_kept = [], []


class Refused(Exception):
    pass


def note(name):
    noted[name] = noted.get(name, 0) + 1


def note_pause(phase, _):
    if phase == "start":
        note("gc_pause")


def attempt(action, *arguments):
    try:
        action(*arguments)
    except Exception as caught:
        note(f"exception|{type(caught).__name__}")


def refuse(depth):
    if depth == 0:
        raise Refused
    try:
        refuse(depth - 1)
    finally:
        depth = None


def import_missing():
    import no_such_module


def import_broken():
    import broken_module


def make_imports():
    """Each way of importing gets a source, an extension and a built-in module."""
    known = set(sys.modules)
    for _ in range(2):
        import _symtable
        import eager_package.stated
        import mmap
        import other_package.named
        import replaced_module
        import slow_module

        for name in ("colorsys", "_lsprof", "faulthandler"):
            importlib.import_module(name)
    attempt(import_missing)
    attempt(import_broken)
    attempt(importlib.import_module, "no_such_module")
    for name in sys.modules.keys() - known:
        note(f"class_load|{name}")


def work():
    make_imports()
    for _ in range(100):
        attempt(refuse, 4)
    for _ in range(50):
        attempt(divmod, 1, 0)
    kept = []
    for number in range(150_000):
        cycle = []
        cycle.append(cycle)
        if number % 5 == 0:
            kept.append(cycle)
    for generation in range(3):
        gc.collect(generation)


def contend():
    """Two threads stay busy until each has often found that the other ran last."""
    last, done = [None], _thread.allocate_lock()

    def spin():
        while noted.get("switches", 0) < 20:
            if last[0] != _thread.get_ident():
                last[0] = _thread.get_ident()
                note("switches")

    done.acquire()
    _thread.start_new_thread(lambda: (spin(), done.release()), ())
    spin()
    done.acquire()


def subinterpreter():
    interpreters = importlib.import_module("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    reader, writer = os.pipe()
    interpreters_kept.append(interpreters.create())  # to destroy it would collect again
    interpreters.run_string(interpreters_kept[-1], SUBINTERPRETER.format(writer))
    os.close(writer)
    other_stats.append(eval(os.read(reader, 4096)))


def print_account():
    figures = {**noted, "collected": 0, "bridge": int("hookline" in sys.modules)}
    generations = list(zip(gc.get_stats(), *other_stats))
    for number, generation in enumerate(generations):
        figures[f"gc|generation {number}"] = sum(stats["collections"] for stats in generation)
        figures["collected"] += sum(stats["collected"] + stats["uncollectable"] for stats in generation)
    if not IS_INCREMENTAL:
        figures["gc_pause"] = sum(count for name, count in figures.items() if name.startswith("gc|"))
    print("\t".join(["account", *(f"{name}={value}" for name, value in figures.items())]), flush=True)


if IS_INCREMENTAL:
    gc.callbacks.append(note_pause)
sys.path.insert(0, os.path.dirname(__file__))
print_account()
for line in sys.stdin:
    gc.enable()
    {"work": work, "contend": contend, "subinterpreter": subinterpreter}[line.strip()]()
    gc.disable()
    print_account()
os._exit(0)  # an ordinary exit would collect again
