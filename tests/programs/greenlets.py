"""Cases with greenlets: `greenlets.py CASE`. Each prints how many microseconds the named calls took."""
import contextlib
import gc
import os
import sys
import threading
import time

NAP = 0.03


@contextlib.contextmanager
def timed(name):
    began = time.monotonic_ns()
    try:
        yield
    finally:
        print(f"{name}: {(time.monotonic_ns() - began) // 1000}", flush=True)


def pause():
    greenlet.getcurrent().parent.switch()


def later():
    pass


def descend(depth):
    """Deep enough for several chunks of frames."""
    descend(depth - 1) if depth else pause()


def first():
    with timed("first"):
        pause()
        later()


def second():
    with timed("second"):
        descend(500)
        later()


def generator(switch):
    """It switches before it has called any function, and so has no chunk of frames."""
    began = time.monotonic_ns()
    switch()
    later()
    print(f"generator: {(time.monotonic_ns() - began) // 1000}", flush=True)
    yield


def dropped():
    with timed("dropped"):
        pause()


def stranded():
    pause()


def fresh():
    later()


def started(function):
    made = greenlet.greenlet(function)
    made.switch()
    return made


def turns():
    global greenlet
    with timed("turns"):
        import greenlet

        resumed = generator(greenlet.getcurrent().switch)
        for each in [started(first), started(second), started(resumed.__next__)]:
            time.sleep(NAP)
            each.switch()
        last = started(dropped)
        time.sleep(NAP)
        del last
        started(fresh)
        time.sleep(NAP)


def on_request():
    global greenlet
    import greenlet
    import hookline

    def wait():
        print("ready", flush=True)
        input()
        pause()

    early = started(wait)  # the tracer comes inside this one
    turns()
    early.switch()


def own_tools():
    """What the program's own trace function and profiler see, which must not depend on the bridge."""
    global greenlet
    import greenlet

    seen = []
    assert greenlet.settrace(lambda event, _: seen.append(event)) is None
    sys.setprofile(lambda frame, event, _: seen.append((frame.f_code.co_name, event)))
    turns()
    sys.setprofile(None)
    assert greenlet.settrace(None) is not None and greenlet.gettrace() is None
    print(seen, file=sys.stderr)


def thread_ends():
    global greenlet
    import greenlet

    kept = []

    def work():
        kept.append(started(stranded))
        time.sleep(NAP)

    with timed("stranded"):
        threading.Thread(target=work).start()
        while len(os.listdir("/proc/self/task")) > 1:
            time.sleep(0.001)
    time.sleep(NAP)
    kept.clear()
    gc.collect()


def ends_unseen():
    """Python reports no call inside a trace function of greenlet's."""
    global greenlet
    import greenlet

    kept = [started(stranded)]
    greenlet.settrace(lambda *_: (greenlet.settrace(None), kept.clear()))
    started(int)
    assert not kept
    time.sleep(NAP)
    for _ in range(3):
        started(fresh)


globals()[sys.argv[1]]()
