"""The Python bridge, hookline-lua and code sections, against the programs' own accounts."""

import pytest

from harness import BUILD, NO_LOSS, PROGRAMS, ROOT, account_in, need

pytestmark = pytest.mark.long
BOTH_PATHS = pytest.mark.parametrize("lane, path", [("auto", "lane"), ("off", "uprobe")])

THREADS = """
import _thread
def step(): pass
def work(done):
    for _ in range(5000): step()
    done.release()
locks = [_thread.allocate_lock() for _ in range(3)]
for lock in locks: lock.acquire(), _thread.start_new_thread(work, (lock,))
for lock in locks: lock.acquire()
"""


def test_the_bridge_counts_every_call_on_every_thread(run, anybody, python):
    # -I would have the interpreter pass over the bridge's loader.
    report = run("--methods", "--", python[0], "-B", "-c", THREADS, through=anybody)
    assert (report.count("method", method="__main__.step"), report.count("method", method="__main__.work")) == (15_000, 3)
    assert (report.row("method", method="__main__.step")["path"], report.lost["map_full"]) == ("lane", 0)


@BOTH_PATHS
def test_lua_calls_and_their_paths_equal_the_scripts_account(machine, run, folder, lane, path):
    lua, scripts = BUILD / "bin/hookline-lua", PROGRAMS / "lua"
    need(lua)
    machine.install(lua, scripts)
    words = ["--methods", "--lane", lane, "--folded", f"{folder}/folded", "--", lua, "calls.lua", 500]
    report = run(*words, through=["sh", "-c", f'cd {scripts} && exec "$@"', "-"])
    account, counted = account_in(report.stdout), report.by_label("method", "method")
    assert len(account) == 16 and {name: counted.get(name) for name in account} == account
    assert (report.row("method", method="worker")["path"], report.lost) == (path, NO_LOSS)
    assert ";coroutine.resume;worker;pause;pause " in machine.shell(f"cat {folder}/folded")


@BOTH_PATHS
def test_selected_sections_are_hooks(machine, run, lane, path):
    sapling, agent, tour = BUILD / "bin/sapling", BUILD / "lib/hookline-tracepoint.so", ROOT / "examples/sapling/tour.sap"
    need(sapling)
    machine.install(sapling, agent, tour)
    selected = ["env", f"HOOKLINE_AGENTS={agent}=quiet,tour.sap:5,tour.sap:7"]
    report = run("--lane", lane, "--events", "code.source_*,code.section", "--", *selected, sapling, tour)
    # fib(10) has 89 leaves, and 88 calls above them.
    lines = report.by_label("code.section", "line")
    assert (lines["5"], lines["7"], report.count("code.source_load")) == (89, 88, 1)
    assert (report.row("code.section", line="5")["path"], report.lost) == (path, NO_LOSS)
