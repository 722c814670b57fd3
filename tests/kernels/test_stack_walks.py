"""The code behind --stacks is dead without that option, so only this shows that a verifier takes it."""

from harness.stacks import own_stacks, stacks_in

PROGRAM = """
import gc, sys

def here():
    frame, frames = sys._getframe(1), []
    while frame:
        frames.append(f'"__main__.{frame.f_code.co_qualname} (<string>:{frame.f_lineno})"')
        frame = frame.f_back
    print(f'[0, "gc_cause", "", [{", ".join(frames)}]]')

def descend(depth):
    if depth:
        return descend(depth - 1)
    here(), gc.collect(0)

for depth in (0, 3, 3):
    descend(depth)
"""


def test_a_python_stack_is_its_own(run, python):
    report = run("--stacks", "--events", "gc_cause", "--follow", "--", *python, "-S", "-c", PROGRAM)
    assert stacks_in(report.rows("gc_cause")) == own_stacks(report.stdout, "gc_cause")
    assert "    at __main__.descend (<string>:14)\n" in report.stderr
