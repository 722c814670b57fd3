"""Calls by either path. The verifier follows the code for them only when they are asked for."""

import json

from harness import HOOKLINE, PROGRAMS, RUNTIME, ask


def test_self_times_and_paths_add_up_under_recursion(machine, build, copy, folder):
    program = copy(build("calls.c"))
    machine.shell(f"echo recurse 2 | {HOOKLINE} run --json {folder}/report.json --folded {folder}/folded -- {program}")
    (process,) = json.loads(machine.shell(f"cat {folder}/report.json"))["processes"]
    stacks = dict(line.split() for line in machine.shell(f"cat {folder}/folded").splitlines())
    (top,) = (row for row in process["events"] if row["labels"] == {"method": "top"})
    assert {"top;down;down;leaf", "top;ping;pong;ping;pong;leaf"} <= set(stacks)
    assert sum(map(int, stacks.values())) == round(top["seconds"] * 1e9)


def test_streamed_calls_nest_within_their_coroutines(machine, build, copy, folder):
    program = copy(build("switching.c", PROGRAMS / "scheduler.c"))
    machine.shell(f"echo im | {HOOKLINE} run --stacks --methods --trace {folder}/trace --folded {folder}/folded -- {program}")
    paths = {line.split()[0] for line in machine.shell(f"cat {folder}/folded").splitlines()}
    assert paths == {"schedule", "schedule;tick", "tick", "a_outer", "a_outer;a_work", "b_outer", "b_outer;b_work"}


def test_a_running_program_gets_its_lane(machine, build, copy, folder):
    target = machine.start(copy(build("lane.c", *RUNTIME, "-lstdc++", "-static")))
    ask(target, "nothing")
    collector = machine.start(HOOKLINE, "attach", "--pid", target.pid, "--methods", "--max-overhead", "off", "--json", f"{folder}/report.json")
    assert "watching" in collector.stderr.readline()
    for _ in range(40):
        ask(target, "calls 2000")
    ask(target, "crash")
    assert collector.wait() == 0
    (process,) = json.loads(machine.shell(f"cat {folder}/report.json"))["processes"]
    rows = {row["labels"]["method"]: (row["count"], row["path"]) for row in process["events"] if row["name"] == "method"}
    assert rows == {"branch": (20_000, "lane"), "leaf": (60_000, "lane")}
