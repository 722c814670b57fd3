"""Cases with greenlets: `greenlets.py CASE`. tests/harness/coroutines.py reads the output."""
import os
import sys
import threading
import time
from time import monotonic_ns as now

NAP = 0.03


def say(name, began):
    print(f"{name}: {(now() - began) // 1000}", flush=True)


def load():
    global greenlet
    import greenlet


def pause():
    greenlet.getcurrent().parent.switch()


def later():
    pass


def descend(depth):
    descend(depth - 1) if depth else pause()


def first():
    began = now()
    pause()
    later()
    say("first at least", began)


def second():
    began = now()
    descend(200)  # past the first chunk of frames
    later()
    say("second at least", began)


def generator(switch):
    """It switches before it has called any Python function, and so before it has a chunk of frames."""
    began = now()
    switch()
    later()
    say("generator at least", began)
    yield


def dropped():
    began = now()
    try:
        pause()
    finally:
        say("dropped at least", began)


def stranded():
    pause()


def fresh():
    pass


def started(function):
    made = greenlet.greenlet(function)
    made.switch()
    return made


def turns():
    began = now()
    load()
    resumed = generator(greenlet.getcurrent().switch)
    for name, each in [("first", started(first)), ("second", started(second)), ("generator", started(resumed.__next__))]:
        time.sleep(NAP)
        each.switch()
        say(f"{name} at most", began)
    began = now()
    last = started(dropped)
    time.sleep(NAP)
    del last
    say("dropped at most", began)
    started(fresh)
    later()
    time.sleep(NAP)
    sys.stdout.flush()
    os._exit(0)  # the generator would be resumed once more, to close it


def wait_for_tracer():
    import hookline

    print("ready", flush=True)
    input()


def imports_after_tracer():
    wait_for_tracer()
    turns()


def tracer_comes_in_greenlet():
    load()
    started(lambda: (wait_for_tracer(), pause())).switch()
    turns()


def own_tools():
    """What the program's own trace function and profiler see, which must not depend on the bridge."""
    load()
    assert greenlet.settrace(lambda event, _: print(event, file=sys.stderr)) is None
    sys.setprofile(lambda frame, event, _: frame.f_globals is globals() and print(frame.f_code.co_name, event, file=sys.stderr))
    turns()


def thread_ends():
    load()
    kept = []

    def work():
        kept.append(started(stranded))
        began = now()
        time.sleep(NAP)
        say("stranded at least", began)

    began = now()
    threading.Thread(target=work).start()
    while len(os.listdir("/proc/self/task")) > 1:
        time.sleep(0.001)
    say("stranded at most", began)
    time.sleep(NAP)
    kept.clear()


def ends_unseen():
    """Python reports no call inside greenlet's trace function."""
    load()
    kept = [started(stranded)]
    greenlet.settrace(lambda *_: kept.clear())
    started(int)
    assert not kept
    time.sleep(NAP)
    for _ in range(3):
        started(fresh)
    os._exit(0)


globals()[sys.argv[1]]()
