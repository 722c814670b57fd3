"""One hookline process, and what was fired while it watched."""

import os
import re
import signal
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import accounts
from common import Failure, reap, tally, wait_for
from harness.serving import OPENER, Metrics
from target import start_with_pipes


@dataclass
class Options:
    command: str
    backend: str = "auto"
    attach: str = "auto"
    lane: str = "auto"
    methods: bool = False
    classes: bool = False
    follow: bool = False
    trace: bool = False
    max_rows: int | None = None
    budget: str = "off"
    descriptors: int | None = None
    filters: tuple = ()

    def words(self, folder):
        words = [self.command, "--backend", self.backend, "--attach", self.attach, "--lane", self.lane, "--max-overhead", self.budget]
        words += ["--listen", "127.0.0.1:0"] if self.command == "serve" else ["--json", folder / "report.json"]
        words += ["--methods"] * self.methods + ["--classes"] * self.classes + ["--trace", folder / "trace.json"] * self.trace
        words += ["--follow=json", "--follow-to", folder / "follow.json"] * self.follow
        words += [word for name in self.filters for word in ("--filter", name)]
        return words + ["--max-rows", self.max_rows] * bool(self.max_rows)


class Collector:
    def __init__(self, program, options, folder, scope, environment=None):
        """`scope` is the words that name it, or for `run` the command."""
        folder.mkdir()
        self.options, self.folder, self.targets = options, folder, []
        self.fired = defaultdict(accounts.Fired)
        self.was_ready = self.is_counting = self.has_ended = self.may_fail = False
        self.signals = set()
        self.is_starved = options.descriptors is not None
        limit = ["prlimit", f"--nofile={options.descriptors}"] * self.is_starved
        self.words = [str(word) for word in (*limit, program, *options.words(folder), *scope)]
        with open(folder / "log", "wb") as log:
            if options.command == "run":
                self.process = start_with_pipes(self.words, environment, log)
            else:
                self.process = subprocess.Popen(self.words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log)
        self.pid = self.process.pid

    def __str__(self):
        return f"hookline {self.options.command} (pid {self.pid})"

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def has_exited(self):
        return self.has_ended or os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def says_ready(self):
        return re.search(r"watching \d|serving on \S+\n", self.log()) is not None

    def await_ready(self):
        if not wait_for(lambda: self.has_exited() or self.says_ready(), interval=0.005):
            raise Failure("hang", f"{self} does not get ready")
        self.was_ready = self.is_counting = self.says_ready()

    def await_programs(self):
        """Most of a start is the verifier's. The first link, to a tracepoint, comes just before the probes."""

        def has_link():
            try:
                return any("bpf_link" in os.readlink(entry).replace("-", "_") for entry in Path(f"/proc/{self.pid}/fd").iterdir())
            except FileNotFoundError:
                return False

        if not wait_for(lambda: self.has_exited() or has_link(), interval=0.004):
            raise Failure("hang", f"{self} does not load its programs")

    def signal(self, number):
        if number not in (signal.SIGSTOP, signal.SIGCONT):
            self.signals.add(number)
            self.is_counting = False
        os.kill(self.pid, number)

    def note(self, target, fired, is_whole):
        if target not in self.targets or self.has_ended:
            return
        sees_calls = self.options.methods and target.runtime.step
        fired = {event: count for event, count in fired.items() if event != "method" or sees_calls}
        self.fired[target].at_most.update(fired)
        if is_whole and self.is_counting:
            self.fired[target].at_least.update(fired)

    def reap(self):
        self.process.returncode = status = reap(self.pid, self)
        self.has_ended = True
        return status

    def is_refusal(self, status):
        """With too few descriptors, or a process that ended under its hands, it may give up and say why."""
        gave_up = status == (125 if self.options.command == "run" else 1) and "hookline: " in self.log()
        could_not_load = status == 127 and "error while loading shared libraries" in self.log()
        is_refusal = (gave_up or could_not_load) and (self.is_starved or self.may_fail)
        tally["collectors that gave up with a message"] += is_refusal
        return is_refusal

    def require_clean_end(self, status):
        was_killed = -status in self.signals and (status == -signal.SIGKILL or not self.was_ready)
        if status != 0 and not was_killed and not self.is_refusal(status):
            raise Failure("collector", f"{self} ended with status {status}")

    def steps(self):
        return {target.pid: target.runtime.step for target in self.targets}

    def judge(self, output, seen):
        for target in self.targets:
            accounts.judge(output, target, self.fired[target], seen[target.pid], self.is_starved)

    def judge_metrics(self):
        if not self.was_ready or self.has_exited():
            return
        time.sleep(0.6 * any(target.runtime.is_streamed for target in self.targets))
        url = re.search(r"serving on (\S+)", self.log())[1]
        try:
            text = OPENER.open(url, timeout=1 if self.options.descriptors else 60).read().decode()
        except OSError as error:
            if self.options.descriptors:  # it has none left for a connection
                return
            raise Failure("collector", f"{self} does not answer a scrape: {error}") from None
        (self.folder / "metrics").write_text(text)
        events = {event for fired in self.fired.values() for event in fired.at_most}
        self.judge("scrape", accounts.read_metrics(Metrics(text), self.steps(), events))

    def judge_files(self, has_finished):
        """A report appears whole or not at all. A stream is complete only if the collector has finished."""
        path, steps = self.folder / "report.json", self.steps()
        if not path.exists():
            if has_finished and self.options.command != "serve":
                raise Failure("report", f"{self} wrote none")
            return
        report = accounts.parse(path.read_bytes(), path.name)
        seen = accounts.read_report(report, steps)
        self.judge("report", seen)
        if has_finished and self.options.follow:
            self.judge("stream", accounts.read_stream(accounts.followed_events(self.folder / "follow.json"), report, seen, steps))
        if has_finished and self.options.trace:
            self.judge("trace", accounts.read_stream(accounts.traced_events(self.folder / "trace.json", steps), report, seen, steps))
