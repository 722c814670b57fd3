"""Starts `hookline top` without a terminal, and reads its frames."""

import os
import re
import time

import pytest

from harness import HOOKLINE, start

FAST = ["--interval", "100ms"]
UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1}


def seconds(text):
    number, unit = re.fullmatch(r"([\d.]+)(\D+)", text).groups()
    return float(number) * UNITS[unit]


class Frames:
    def __init__(self, *options, through=(), program=HOOKLINE):
        self.process = start(*through, program, "top", *FAST, *options, env={**os.environ, "LC_ALL": "C"})
        self.text = ""
        self.next()

    def next(self):
        lines = list(iter(lambda: self.process.stdout.readline() or pytest.fail(self.text + self.process.stderr.read()), "\n"))
        self.text += "".join(lines)
        self.title, titles = lines[0], lines[1].split()
        table = [line.rstrip("\n").split(None, len(titles) - 1) for line in lines[2:] if re.match(r" *\d+  ", line)]
        self.rows = {int(cells[0]): dict(zip(titles, cells)) for cells in table}

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, self.text[-2000:]
            self.next()

    def row(self, pid, **cells):
        """Its first row that has these cells."""
        self.until(lambda: pid in self.rows and all(self.rows[pid][title] == str(cell) for title, cell in cells.items()))
        return self.rows[pid]

    def settled(self, pid, **cells):
        """A pause is counted before it is timed, so this takes one frame more."""
        self.row(pid, **cells)
        self.next()
        return self.rows[pid]
