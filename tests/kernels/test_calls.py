"""The verifier follows the code for calls and their paths only when they are asked for."""

import json

from harness import HOOKLINE


def test_self_times_and_paths_add_up_under_recursion(machine, build, copy, folder):
    program = copy(build("calls.c"))
    machine.shell(f"echo recurse 2 | {HOOKLINE} run --json {folder}/report.json --folded {folder}/folded -- {program}")
    (process,) = json.loads(machine.shell(f"cat {folder}/report.json"))["processes"]
    stacks = dict(line.split() for line in machine.shell(f"cat {folder}/folded").splitlines())
    (top,) = (row for row in process["events"] if row["labels"] == {"method": "top"})
    assert {"top;down;down;leaf", "top;ping;pong;ping;pong;leaf"} <= set(stacks)
    assert sum(map(int, stacks.values())) == round(top["seconds"] * 1e9)
