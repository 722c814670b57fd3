"""A process that does jobs on command, and gives its own account of what it fired."""

import os
import resource
import select
import subprocess
from collections import Counter

from common import Failure, Patience, children_of, reap


def start_with_pipes(words, environment, stderr):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.Popen([str(word) for word in words], env={**os.environ, **environment}, bufsize=0, **pipes)


class Target:
    def __init__(self, runtime, process):
        """`process` is the target itself, or the `hookline run` whose streams it shares."""
        self.runtime, self.process, self.pid = runtime, process, None
        self.is_alive, self.unread = True, b""
        self.change, self.moved_code = None, None

    @classmethod
    def start(cls, runtime):
        with open(runtime.log, "wb") as log:
            target = cls(runtime, start_with_pipes(runtime.command, runtime.environment, log))
        if not target.await_ready():
            raise Failure("crash", f"{target} did not start")
        return target

    def __str__(self):
        return f"the {self.runtime.name} target (pid {self.pid})"

    def read_line(self):
        """None at the end of its output."""
        while b"\n" not in self.unread:
            if not select.select([self.process.stdout], [], [], Patience.seconds)[0]:
                raise Failure("hang", f"{self} does not answer")
            if not (more := self.process.stdout.read(4096)):
                return None
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return line.decode()

    def await_ready(self):
        if line := self.read_line():
            self.pid = int(line.removeprefix("ready "))
        return line is not None

    def send(self, job):
        try:
            self.process.stdin.write(f"{job}\n".encode())
        except BrokenPipeError:
            raise Failure("crash", f"{self} has ended") from None

    def receive(self, job):
        """What it fired. The first reply to a job, which comes before any collector, is the right one."""
        if (line := self.read_line()) is None:
            raise Failure("crash", f"{self} ended during '{job}'")
        answer, *counts = line.split()
        fired = Counter({name: int(count) for name, count in (word.split("=") for word in counts)})
        if answer != (expected := self.runtime.alone.setdefault(job, (answer, fired))[0]):
            raise Failure("answer", f"{self} answers '{job}' with {answer}, and alone with {expected}")
        return fired

    def do(self, job):
        self.send(job)
        return self.receive(job)

    def undergo(self, change):
        if change.startswith("move"):
            self.moved_code = list(self.runtime.files[0].mappings(self.pid, "x"))
        self.change = change
        self.runtime.alone[change] = ("0", {})
        self.do(change)

    def require_untouched(self):
        for pid in [self.pid, *children_of(self.pid)]:
            for file in self.runtime.files:
                file.require_untouched(pid, self.moved_code)

    def require_end(self, status, by=None):
        """A JVM exits with 128 plus the signal, as `hookline run` does."""
        self.is_alive = False
        self.process.stdin.close()
        self.process.stdout.close()
        if status not in ((0,) if by is None else (-by, 128 + by)):
            raise Failure("crash", f"{self} ended with status {status}" + (f" after {by.name}" if by else ""))

    def reap(self, by=None):
        status = reap(self.pid, self)
        if self.process.pid == self.pid:
            self.process.returncode = status
        self.require_end(status, by)

    def retire(self):
        self.process.stdin.close()
        self.reap()

    def signal(self, number):
        os.kill(self.pid, number)


def limit_descriptors(pid, spare):
    """Leaves a process only so many free descriptors. Returns what undoes that."""
    used = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    free = [number for number in range(len(used) + spare + 1) if number not in used]
    soft, hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (min(free[spare], hard), hard))
    return lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (soft, hard))
