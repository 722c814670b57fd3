"""Runs a bpftrace program beside a target that waits for it, and reads its maps and lines."""

import json
import os
import re

from harness import TIMEOUT, need, start

ATTACHED = "__BPFTRACE_NOTIFY_PROBES_ATTACHED"


def waiting(*command, **options):
    target = start(*command, **options)
    assert target.stdout.readline() == "ready\n"
    return target


class Trace:
    """Runs a program by the command line that its header gives."""

    def __init__(self, program, pid, output, arguments=()):
        need("bpftrace")
        self.text, self.output = program.read_text(), output
        settings, options = re.search(r"sudo ((?:\w+=\d+ )*)bpftrace (.*-p \w+)", self.text).groups()
        environment = {**os.environ, ATTACHED: "1", **dict(word.split("=") for word in settings.split())}
        words = options.replace("PID", str(pid)).split()
        self.process = start("bpftrace", "-f", "json", "-o", output, *words, program, *arguments, env=environment)

    def await_probes(self):
        said = ""
        while ATTACHED not in said:
            line = self.process.stderr.readline()
            assert line, f"{said}\n{self.text}"
            said += line
        assert "WARNING" not in said, said

    def collect(self):
        errors = self.process.communicate(timeout=TIMEOUT)[1]
        assert self.process.returncode == 0 and "WARNING" not in errors, errors
        self.maps, self.lines = {}, []
        for line in filter(None, self.output.read_text(errors="replace").split("\n")):
            record = json.loads(line)
            assert record["type"] not in ("helper_error", "lost_events"), record
            if record["type"] == "printf":
                self.lines.append(record["data"].split())
            elif record["type"] in ("map", "hist"):
                self.maps.update(record["data"])

    def __getitem__(self, name):
        return self.maps["@" + name]

    def timed(self, name, key=None):
        """How many durations a histogram holds."""
        return sum(bucket["count"] for bucket in (self[name] if key is None else self[name][key]))

    def column(self, number):
        return [words[number] for words in self.lines[1:]]
