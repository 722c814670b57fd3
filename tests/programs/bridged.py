"""Cases for the bridge: `bridged.py CASE`. Each prints its own account as `name: number` lines."""
import _thread
import ctypes
import gc
import os
import signal
import sys
import threading
import time
import warnings

LIBC = ctypes.CDLL(None, use_errno=True)
CLONE_THREAD = 0x10000  # unshare does nothing with it, and fails unless the process has one thread


def step():
    pass


def steps(count):
    for _ in range(count):
        step()


def say(name, number):
    print(f"{name}: {number}", flush=True)


def thread_count():
    return len(os.listdir("/proc/self/task"))


def threads():
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(lambda: (steps(100), done.release()), ())
    done.acquire()

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    def from_c(_):
        steps(1000)

    handle = ctypes.c_ulong()
    LIBC.pthread_create(ctypes.byref(handle), None, from_c, None)
    LIBC.pthread_join(handle, None)

    pool = [threading.Thread(target=steps, args=[10_000]) for _ in range(3)]
    sys.setswitchinterval(1e-5)
    for method in (threading.Thread.start, threading.Thread.join):
        for thread in pool:
            method(thread)
    while thread_count() > 1:
        time.sleep(0.001)
    say("steps", 100 + 1000 + 3 * 10_000)


def own_profilers():
    """What the program's own profilers and tracer see, which must not depend on the bridge."""
    import cProfile
    import profile as pure_profile

    seen = []

    def note(frame, event, _):
        seen.append((frame.f_code.co_name, event, frame.f_lineno))
        return note

    def refuse(*_):
        raise KeyError

    assert sys.getprofile() is None
    sys.setprofile(note); steps(3); assert sys.getprofile() is note; sys.setprofile(None); divmod(1, 1)
    steps(10)
    sys.settrace(note)
    (lambda: (sys.setprofile(note), steps(1), sys.setprofile(None), divmod(1, 1)))()
    sys.settrace(None)
    try:
        sys.setprofile(refuse)
        divmod(1, 1)
    except KeyError:
        divmod(1, 1)
    with cProfile.Profile() as profile:
        steps(100)
    pure_profile.Profile().runcall(steps, 7)
    exec("sys.setprofile(note)", {"sys": sys, "note": note})
    sys.setprofile(None)
    threading.setprofile(lambda *_: None)
    thread = threading.Thread(target=steps, args=[1000])
    thread.start()
    thread.join()
    assert (sys.getprofile(), sys.gettrace()) == (None, None)
    print(seen, [entry.callcount for entry in profile.getstats() if entry.code is step.__code__])
    say("steps", 3 + 10 + 1 + 100 + 7 + 1000)
    say("divmods", 3)


def greenlets():
    from greenlet import getcurrent, greenlet

    main = getcurrent()

    def turns():
        for _ in range(20):
            steps(1)
            main.switch()

    team = [greenlet(turns) for _ in range(5)]
    while not team[-1].dead:
        for member in team:
            member.switch()
    say("steps", 5 * 20)


def deep():
    def descend(depth):
        return descend(depth - 1) if depth else step()

    sys.setrecursionlimit(1_000_000)
    descend(100_000)
    say("steps", 1)


def subinterpreter():
    import _xxsubinterpreters as interpreters

    other = interpreters.create()
    interpreters.run_string(other, "import hookline, gc, json; gc.collect()")
    interpreters.destroy(other)
    steps(5)
    say("steps", 5)


def daemons():
    def spin():
        while True:
            time.sleep(0)

    for _ in range(3):
        threading.Thread(target=spin, daemon=True).start()
    steps(5)
    say("steps", 5)


def generated(count=300):
    """Each function is freed before the next is made, most often at the same address."""
    template = step.__code__
    for number in range(count):
        type(step)(template.replace(co_qualname=f"made{number}"), {"__name__": "plugin"})()
    type(step)(template.replace(co_qualname="made0"), {"__name__": "plugin"})()


def ever_new(count=20_000, length=200):
    """Something else takes each function's address, so that no later function replaces it."""

    class Heap(ctypes.Structure):
        _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f in_use g h".split()]

    LIBC.mallinfo2.restype = Heap
    template, kept = step.__code__, [None] * (2 * count)
    for turn in (1, 2):
        for number in range((turn - 1) * count, turn * count):
            type(step)(template.replace(co_qualname=f"{number:0{length}}"), {"__name__": "plugin"})()
            kept[number] = template.replace()
        heap = LIBC.mallinfo2()
        say(f"bytes after round {turn}", heap.mapped + heap.in_use)
    say("bytes of names in a round", count * length)
    say("functions", 2 * count)


def collections():
    gc.disable()
    before = gc.get_stats()
    import hookline

    assert gc.callbacks == []
    gc.callbacks.clear()
    heard = []
    gc.callbacks.append(lambda phase, _: heard.append(phase))
    gc.enable()
    for _ in range(100_000):
        cycle = []
        cycle.append(cycle)
    gc.collect()
    import colorsys

    try:
        import no_such_module
    except ImportError:
        pass
    gc.disable()
    made = [now["collections"] - then["collections"] for then, now in zip(before, gc.get_stats())]
    assert heard == ["start", "stop"] * sum(made)
    for generation, count in enumerate(made):
        say(f"generation {generation}", count)
    os._exit(0)


def obey():
    """The main thread is blocked, nothing is collected, and the worker never lets go of the GIL unasked."""
    import hookline

    def answer():
        for line in sys.stdin:
            if line.strip() in ("on", "off"):
                while hookline.counts_calls() != (line.strip() == "on"):
                    pass
                print(line, end="", flush=True)
            elif line.strip() == "hooked":
                print(is_hooked(), flush=True)
            else:
                name, count = line.split()
                globals()[name](int(count))
                print("done", flush=True)

    gc.disable()
    worker = threading.Thread(target=answer)
    worker.start()
    print("ready", flush=True)
    worker.join()


def is_hooked():
    """The interpreter specialises no code while it has a profile function."""
    import dis

    if hasattr(sys, "monitoring"):
        return sys.monitoring.get_tool(4) == "hookline"
    scope = {}
    exec("def add(a): return a + a\nfor _ in range(100): add(1)", scope)
    return all(each.opname != "BINARY_OP_ADD_INT" for each in dis.get_instructions(scope["add"], adaptive=True))


def alone():
    """What a program can do only while it has one thread, or while no other takes its signals."""
    import hookline

    warnings.simplefilter("error")
    assert (thread_count(), threading.active_count(), len(sys._current_frames())) == (2, 1, 1)
    for _ in range(200):
        assert LIBC.unshare(CLONE_THREAD) == ctypes.CDLL(None).unshare(CLONE_THREAD) == 0
        if hasattr(os, "unshare"):
            os.unshare(CLONE_THREAD)
    assert LIBC.unshare(-1) == -1 and ctypes.get_errno() == 22

    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    os.kill(os.getpid(), signal.SIGTERM)
    assert signal.sigwait([signal.SIGTERM]) == signal.SIGTERM

    for _ in range(20):
        if os.fork() == 0:
            os._exit(0 if thread_count() == 2 and LIBC.unshare(CLONE_THREAD) == 0 else 1)
        assert (os.wait()[1], thread_count()) == (0, 2)

    warnings.simplefilter("ignore")
    forker = threading.Thread(target=os.fork)  # its child ends when the thread does
    forker.start()
    forker.join()
    assert os.wait()[1] == 0

    hookline.stop_watching()
    while thread_count() > 1:
        time.sleep(0.001)
    print("unharmed")


globals()[sys.argv[1]]()
