"""Starts `hookline serve`, and reads its metrics."""

import re
import signal
import time
import urllib.request
from pathlib import Path

from harness import HOOKLINE, TIMEOUT, start

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def outer_pid(process):
    """The host's number for the command that nsenter or unshare runs."""
    (pid,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return int(pid)


class Metrics:
    """One scrape. Labels select: every series that has at least those."""

    def __init__(self, text):
        self.text = text
        self.samples = []
        for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", text, re.MULTILINE):
            unescaped = {key: re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], word) for key, word in LABEL.findall(labels)}
            self.samples.append((name, unescaped, float(value)))

    def series(self, name, **labels):
        wanted = {key: str(value) for key, value in labels.items()}.items()
        return [(found, value) for other, found, value in self.samples if other == name and wanted <= found.items()]

    def total(self, name, **labels):
        """None if there is no such series."""
        series = self.series(name, **labels)
        return sum(value for _, value in series) if series else None

    def by_label(self, name, label, **labels):
        totals = {}
        for found, value in self.series(name, **labels):
            if value:
                totals[found.get(label)] = totals.get(found.get(label), 0) + value
        return totals

    def notices(self, **labels):
        return set(self.by_label("hookline_process_notice", "code", **labels))


class Server:
    """`through` is a command that runs it, such as Namespace.enter. Without a scope, it must be one."""

    def __init__(self, *options, through=(), listen=("--listen", "127.0.0.1:0"), program=HOOKLINE, **settings):
        self.process = start(*through, program, "serve", *listen, *options, **settings)
        self.log = ""
        while not (ready := re.search(r"serving on (http://\S+)/metrics", self.log)):
            line = self.process.stderr.readline()
            assert line, self.log
            self.log += line
        self.url = ready[1]

    def get(self, path, headers=None):
        return OPENER.open(urllib.request.Request(self.url + path, headers=headers or {}), timeout=TIMEOUT)

    def scrape(self, headers=None):
        return Metrics(self.get("/metrics", headers).read().decode("utf-8"))

    def scrape_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition(metrics := self.scrape()):
            assert time.monotonic() < deadline, re.sub(r"(?m)^(#.*|\w+_bucket.*|hookline_collector.*)\n", "", metrics.text)
            time.sleep(0.02)
        return metrics

    def stop(self):
        """Returns all that it wrote to standard error."""
        self.process.send_signal(signal.SIGTERM)
        self.log += self.process.communicate(timeout=TIMEOUT)[1]
        assert self.process.returncode == 0, self.log
        return self.log


class Namespace:
    """A fresh PID namespace, with its own /proc. Everything in it ends with the test."""

    def __init__(self, shell="sh"):
        self.first = start("unshare", "-pf", "--mount-proc", "--kill-child", shell, "-c", "echo ready; read -r _")
        assert self.first.stdout.readline() == "ready\n"
        spaces = f"/proc/{self.first.pid}/ns"
        self.enter = ["nsenter", f"--pid={spaces}/pid_for_children", f"--mount={spaces}/mnt"]

    def start(self, *words, **options):
        """The process's number in the namespace is its `inner_pid`."""
        process = start(*self.enter, "sh", "-c", 'echo $$; exec "$@"', "-", *words, **options)
        process.inner_pid = int(process.stdout.readline())
        return process

    def serve(self, *options, through=(), **settings):
        return Server(*options, through=[*self.enter, *through], **settings)
