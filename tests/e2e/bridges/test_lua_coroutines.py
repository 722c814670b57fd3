"""Calls on Lua's coroutines keep their times and callers across yields."""

import collections
import json
import re

import pytest

from harness import BUILD, NO_LOSS, PROGRAMS, execute, start
from harness.coroutines import assert_true_times, callers_in

LUA = BUILD / "bin/hookline-lua"
SCRIPT = PROGRAMS / "lua/coroutines.lua"
TIMED = ["first", "second", "outer", "fails", "closed", "dropped"]


@pytest.fixture(autouse=True)
def native_module(build, monkeypatch):
    if not LUA.exists():
        pytest.skip("hookline-lua is not built; install liblua5.4-dev")
    module = build("lua/native.c", "-shared", "-fPIC", "-I/usr/include/lua5.4", name="native.so")
    monkeypatch.setenv("LUA_CPATH", f"{module.parent}/?.so")


@pytest.mark.parametrize("lane", ["on", "off"])
def test_a_call_lasts_until_it_returns_or_its_coroutine_ends(hookline, tmp_path, lane):
    folded = tmp_path / "calls.folded"
    report = hookline.run(LUA, SCRIPT, options=["--methods", "--lane", lane, "--folded", folded])
    assert_true_times(report, report.stdout, TIMED)
    assert callers_in(folded, "later") == {("first",), ("second",), ("outer",), ("inner",)}
    assert callers_in(folded, "fresh") == {()}
    assert report.lost == NO_LOSS


def test_a_tracer_comes_inside_a_coroutine(hookline, tmp_path):
    folded = tmp_path / "calls.folded"
    process = start(LUA, SCRIPT, "waits")
    assert process.stdout.readline() == "ready\n"
    attached = hookline.attach(process.pid, options=["--methods", "--max-overhead", "off", "--folded", folded])
    output, _ = process.communicate("\n")
    assert_true_times(attached.report(interrupt=False), output, TIMED)
    assert callers_in(folded, "started") == {()}


def logged(tmp_path, prefix, *other_agents):
    log = tmp_path / "events.jsonl"
    agents = [f"log.so=prefix={prefix},file={log}", *other_agents]
    execute(LUA, SCRIPT, env={"HOOKLINE_AGENTS": ":".join(f"{BUILD}/lib/hookline-{agent}" for agent in agents)})
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_a_listener_hears_each_end_on_the_coroutine_of_its_begin(tmp_path):
    stacks = collections.defaultdict(list)
    stack, outermost = stacks[0], set()
    for event in logged(tmp_path, "vm"):
        if event["event"] == "vm::switch_stack":
            stack = stacks[event["fields"]["id"]]
        elif event["event"] == "vm::method::begin":
            stack.append(event["fields"]["name"])
            outermost.add(stack[0])
        elif event["event"] == "vm::method::end":
            stack.pop()
    assert {*TIMED, "inner", "fresh"} <= outermost and not any(stacks.values())


def test_the_visits_of_a_tool_still_nest_on_the_thread(build):
    agent = build("lua/visits.cpp", "-shared", "-fPIC", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lhookline")
    output = execute(LUA, SCRIPT, env={"HOOKLINE_AGENTS": str(agent)}).stdout
    events = re.findall(r"^(enter|leave) (\w+)$", output, re.MULTILINE)
    visits = []
    for what, function in events:
        if what == "enter":
            visits.append(function)
        else:
            assert visits.pop() == function
    assert len(events) > 100 and not visits
