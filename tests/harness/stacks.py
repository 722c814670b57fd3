"""Compares the stacks in a report with those that programs/stacks print of themselves."""

import collections
import json

from harness import PROGRAMS

SOURCES = PROGRAMS / "stacks"
DEEPEST = 128
CUT = "[truncated]"


def own_stacks(output, event, label="", pid=None):
    """How often the program had each stack. One that is too deep is cut as hookline cuts it."""
    told = [json.loads(line) for line in output.splitlines() if line.startswith("[")]
    stacks = [frames for process, *what, frames in told if what == [event, label] and pid in (None, process)]
    assert stacks, output
    return collections.Counter(tuple(frames if len(frames) <= DEEPEST else [*frames[:DEEPEST], CUT]) for frames in stacks)


def stacks_in(rows, member="stacks", change=tuple):
    """How often the rows have each stack, after `change`."""
    counts = collections.Counter()
    for row in rows:
        for stack in row.get(member, []):
            counts[change(stack["frames"])] += stack["count"]
    return counts


def pause_stacks(report):
    return [tuple(pause.get("stack", [])) for process in report.processes for pause in process.get("slow_pauses", [])]
