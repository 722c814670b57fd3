"""`hookline serve` and its targets, inside a Machine."""

import re

from harness import HOOKLINE, ask, serving, wait_until

TICKS = "hookline_app_tick_total"
CALLS = "hookline_build_tick_total"
SPANS = "hookline_app_work_duration_seconds_count"


class Server(serving.Server):
    """Under emulation a thousand hits would use up the default budget."""

    def __init__(self, machine, *options, through=(), budget="off"):
        self.machine, self.log = machine, ""
        self.process = machine.start(*through, HOOKLINE, "serve", "--listen", "127.0.0.1:0", "--max-overhead", budget, *options)
        while not (ready := re.search(r"serving on (http://\S+/metrics)", self.log)):
            line = self.process.stderr.readline()
            assert line, self.log
            self.log += line
        self.url = ready[1]

    def scrape(self):
        return serving.Metrics(self.machine.execute("wget", "-qO-", self.url).stdout)

    def mode(self):
        (mode,) = self.scrape().by_label("hookline_collector_info", "attach")
        return mode

    def once_attached(self, target, gate="gate"):
        wait_until(getattr(target, gate))
        self.scrape()  # a gate opens midway through an attach, and a scrape waits for the rest
        return target

    def expect(self, counts, name=TICKS):
        """Waits until exactly these PIDs have these counts, with no event lost since the attach."""
        wanted = {str(pid): count for pid, count in counts.items()}
        metrics = self.scrape_until(lambda metrics: metrics.by_label(name, "pid") == wanted)
        # The guest's agent runs a libc that has been replaced, which four capabilities cannot read.
        lost = {labels["reason"] for labels, value in metrics.series("hookline_lost_events_total") if value and labels.get("command") != "agent"}
        # These count processes that were attached late, which a test sees in their notices.
        assert lost <= {"short_process", "short_fork", "slow_attach"}, lost
        return metrics


class Resident:
    """A process of programs/resident.c. Each of its commands is a method, which returns the answer."""

    def __init__(self, process, prefix=""):
        self.process, self.prefix, self.workers = process, prefix, 0
        self.pid = int(process.stdout.readline())

    def __getattr__(self, verb):
        return lambda *words: int(ask(self.process, self.line(verb, *words)))

    def line(self, *words):
        return self.prefix + " ".join(map(str, words))

    def tell(self, *words):
        print(self.line(*words), file=self.process.stdin, flush=True)

    def fork(self, ticks=0):
        self.tell("fork", ticks)
        self.workers += 1
        return Resident(self.process, f"{self.prefix}worker {self.workers - 1} ")

    def end(self):
        self.process.communicate()
        assert self.process.returncode == 0
