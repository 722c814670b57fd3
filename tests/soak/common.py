"""What every part of the soak shares: its failures, its patience and its tally."""

import os
import select
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

tally = Counter()  # what the rounds did and saw, for the summary


class Failure(Exception):
    """`check` is one of crash, hang, answer, gate, site, count, report and collector."""

    def __init__(self, check, text):
        super().__init__(f"{check}: {text}")


class Patience:
    seconds = 60.0


def wait_for(condition, interval=0.002):
    """Whether it came true in time."""
    deadline = time.monotonic() + Patience.seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(interval)
    return True


def reap(pid, name):
    """Its exit status, or minus its signal. The soak is PID 1, so every orphan is its child too."""
    handle = os.pidfd_open(pid)
    try:
        if not select.select([handle], [], [], Patience.seconds)[0]:
            raise Failure("hang", f"{name} does not end")
    finally:
        os.close(handle)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def children_of(pid):
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                children.append(int(status.parent.name))
    return children
