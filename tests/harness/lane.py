"""Runs hookline without privileges, and drives programs/lane.c, for the tests that use the fast lane."""

import re
from pathlib import Path

from harness import Report, ask, execute, start, wait_until

METHODS = ["--methods"]
NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


class Unprivileged:
    """`hookline run` as a user with no rights at all."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "report.json"

    def command(self, *command, options=()):
        cache = f"HOOKLINE_CACHE_DIR={self.folder}/cache"
        return [*NOBODY, "env", cache, self.folder / "hookline", "run", "--json", self.path, *options, "--", *command]

    def run(self, *command, options=(), **settings):
        result = execute(*self.command(*command, options=options), cwd=self.folder, **settings)
        report = Report(self.path, result.stdout, result.stderr)
        assert "CAP_BPF" in report.notice("lane_only") and report.json["backend"] == "none"
        report.codes.remove("lane_only")
        return report


def running(runtime, *commands):
    target = start(runtime)
    for command in ("nothing", *commands):
        ask(target, command)
    return target


def lane_kibibytes(pid):
    """None if it has no lane."""
    found = re.search(r"memfd:hookline-lane.*?Rss:\s*(\d+)", Path(f"/proc/{pid}/smaps").read_text(), re.DOTALL)
    return found and int(found[1])


# A program asks for its lane after ever more events, and on a busy machine many answers come too
# late. So these two fire without a pause.
def fire_until_in_lane(target, order, collector_pid):
    wait_until(lambda: ask(target, order) and "hookline-lane" in Path(f"/proc/{collector_pid}/maps").read_text(), pause=0)


def call_until_in_lane(target):
    """Returns the number of calls that it took."""
    made = []
    wait_until(lambda: made.append(ask(target, "calls 400")) or lane_kibibytes(target.pid) not in (None, 4), pause=0)
    return 400 * len(made)


def paths_of(report, event="method"):
    return {row["path"] for row in report.rows(event)}
