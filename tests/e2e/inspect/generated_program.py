"""Writes a program with `hookline script`, and runs it by the command that its header gives.

bpftrace puts a uprobe in every process that runs the file, so a target must be a private copy."""

import re

from harness import HOOKLINE, TIMEOUT, execute
from harness.bpftrace_program import ATTACHED, Trace

UNCHECKED = "WARNING: Could not determine instruction boundary"  # the header announces it


def script(*words, **options):
    return execute(HOOKLINE, "script", *words, **options)


class GeneratedTrace(Trace):
    """`words` are those of `hookline script`. `omissions` has the lines that it printed besides."""

    def __init__(self, pid, folder, *words):
        written, program = script(*words), folder / "hookline.bt"
        program.write_text(written.stdout)
        self.omissions = [line.removeprefix("hookline: ") for line in written.stderr.splitlines()]
        arguments = re.search(r"-p \w+ hookline.bt(.*)", written.stdout)[1].replace("PID", str(pid)).split()
        super().__init__(program, pid, folder / "script.out", arguments)

    def await_probes(self):
        said = []
        while not said or ATTACHED not in said[-1]:
            said.append(self.process.stderr.readline())
            assert said[-1], "".join(said)
        assert not [line for line in said if "WARNING" in line and not (UNCHECKED in line and "--unsafe" in self.text)]

    def collect(self):
        super().collect()
        assert not {name: value for name, value in self.maps.items() if value and (name.startswith("@_") or name.endswith("_lost"))}

    def until_exit_of(self, target):
        """Closes the target's input, which ends it."""
        target.communicate(timeout=TIMEOUT)
        self.collect()
