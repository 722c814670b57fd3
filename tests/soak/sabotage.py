"""Does on purpose what each check is there to find, to show that the check can fail."""

import os
import signal

from runtimes import WORK

KINDS = ["crash", "hang", "answer", "gate", "site", "overcount", "undercount"]


def overwrite(target, section, right, byte):
    address, _ = target.runtime.files[0].place_of(target.pid, section, right)
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        os.pwrite(memory.fileno(), bytes([byte]), address)


class Sabotage:
    """Its victim is the C target. Without a kind it does nothing."""

    def __init__(self, kind):
        self.kind = kind

    def victims(self, targets):
        return [target for target in targets if self.kind and target.is_alive and target.runtime.name == "c"]

    def while_counting(self, targets, collector):
        for target in self.victims(targets):
            if self.kind == "overcount":
                target.do(WORK[0])
            elif self.kind == "undercount":
                collector.note(target, {"soak.north": 1}, is_whole=True)

    def after_the_collectors(self, targets):
        for target in self.victims(targets):
            if self.kind in ("crash", "hang"):
                target.signal(signal.SIGABRT if self.kind == "crash" else signal.SIGSTOP)
            elif self.kind == "answer":
                overwrite(target, "soak_factor", "w", 37)
            elif self.kind == "gate":
                overwrite(target, ".probes", "w", 1)
            elif self.kind == "site":
                overwrite(target, ".init", "x", 0xCC)  # it has run, and will not again
