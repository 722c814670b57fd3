"""Raises, collects and waits in many places, and prints the stack of each as Python itself has it.

Each line is JSON: the process, the event, its label, and the frames, the innermost first.
"""

import gc
import json
import os
import sys
import threading
import time
import traceback


class Planted(Exception):
    pass


def spell(frame, line):
    code = frame.f_code
    module = frame.f_globals.get("__name__", code.co_filename)
    return f"{module}.{getattr(code, 'co_qualname', code.co_name)} ({code.co_filename}:{line})"


def tell(event, label, places):
    os.write(1, (json.dumps([os.getpid(), event, label, [spell(*place) for place in places]]) + "\n").encode())


def here(event, label=""):
    """Of its caller, which must cause the event on the same line."""
    tell(event, label, traceback.walk_stack(sys._getframe(1)))


def attempt(function, *arguments):
    try:
        function(*arguments)
    except Planted as error:
        inner = list(traceback.walk_tb(error.__traceback__))[::-1]
        tell("exception", "Planted", [*inner, *traceback.walk_stack(sys._getframe(1))])


def descend(depth):
    if depth == 0:
        raise Planted
    descend(
        depth - 1,
    )


class Größe:
    def __init__(self):
        self.値()

    def 値(self):
        return [descend(depth) for depth in (1,)]


def numbers():
    yield 1
    yield descend(0)


async def inner_task():
    descend(0)


async def outer_task():
    await inner_task()


def run_made_code(source, file, names):
    exec(compile(source, file, "exec"), {"descend": descend, **names})


def raise_everywhere():
    for depth in (0, 0, 0, 5, 200):
        attempt(descend, depth)
    attempt(Größe)
    attempt(lambda: sorted([1], key=lambda item: sum(numbers())))
    attempt(outer_task().send, None)
    attempt(run_made_code, "x = 1\n" * 3000 + "descend(0)", "/long/🐍.py", {"__name__": "long"})
    # Each of these is freed, and the next is likely to get its address.
    for number in range(20):
        source = "\n" * (number % 3) + f"def made_{number // 2:02}():" + "\n" * (1 + number % 2) + f" descend(0)\nmade_{number // 2:02}()"
        attempt(run_made_code, source, f"<made {number % 5}>", {})
        collect()


def collect():
    here("gc_cause", "gc.collect()"), gc.collect(0)


class Slow:
    def __del__(self):
        time.sleep(0.03)


def pause():
    cycle = [Slow()]
    cycle.append(cycle)
    del cycle
    here("gc_cause", "gc.collect()"), here("gc_pause"), gc.collect()


def collect_by_itself():
    gc.enable()
    for _ in range(20_000):
        cycle = []
        cycle.append(cycle)
    gc.disable()


def wait_for_lock(ready, reader):
    here("lock_wait"), ready.set(), os.read(reader, 1)


def hold_lock():
    """One call of C wakes the other thread, and keeps the lock long after."""
    import ctypes

    (reader, writer), ready = os.pipe(), threading.Event()
    os.set_inheritable(writer, True)
    waiter = threading.Thread(target=wait_for_lock, args=(ready, reader))
    waiter.start()
    ready.wait()
    here("holder"), ctypes.PyDLL(None).system(f"echo >&{writer}; sleep 0.1".encode())
    waiter.join()


def spin_inside(steps):
    return steps and spin_inside(steps - 1)


def spin_left(until):
    while not until:
        spin_inside(3)


def spin_right(until):
    while not until:
        abs(len(until))


def yield_forever():
    while True:
        yield


def spin_in_generator(until):
    for _ in yield_forever():
        if until:
            break


def contend(spins=(spin_left, spin_right), waits=20):
    """The holder's frames change all the time."""
    until = []
    spinners = [threading.Thread(target=spin, args=(until,)) for spin in spins]
    for spinner in spinners:
        spinner.start()
    for _ in range(waits):
        time.sleep(0)
    until.append(True)
    for spinner in spinners:
        spinner.join()


def contend_with_generator():
    contend([spin_in_generator] * 2, 50)


def raise_and_collect():
    raise_everywhere()
    thread = threading.Thread(target=attempt, args=(descend, 2))
    thread.start()
    thread.join()
    collect_by_itself()
    pause()


def fork():
    if os.fork() == 0:
        input()  # hookline attaches meanwhile
        attempt(descend, 1)
        hold_lock()
        os._exit(0)
    os.wait()


def raise_in_new_places():
    for number in range(int(sys.argv[2])):
        exec(compile("try: raise Planted\nexcept Planted: pass", f"<place {number}>", "exec"))


def fill_and_hold_lock():
    raise_in_new_places()
    hold_lock()


gc.disable()
globals()[sys.argv[1]]()
