"""A collector that is short of descriptors counts exactly, refuses or says so."""

import os
import resource
import shutil
import time

import pytest

from harness import HOOKLINE, RUNTIME, Report, ask, start, wait_until
from serving import Server


@pytest.fixture
def target(root, build, tmp_path):
    process = start(shutil.copy(build("served.c", *RUNTIME, "-lstdc++"), tmp_path))
    assert process.stdout.readline() == "ready\n"
    return process


def descriptors_of(process):
    return {int(name) for name in os.listdir(f"/proc/{process.pid}/fd")}


def leave_free(process, spare):
    """Returns what undoes that."""
    free = sorted(set(range(200)) - descriptors_of(process))
    limits = resource.prlimit(process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (free[spare], limits[1]))
    return lambda: resource.prlimit(process.pid, resource.RLIMIT_NOFILE, limits)


def open_lane(target, collector):
    def has_lane():
        with open(f"/proc/{collector.process.pid}/maps") as maps:
            return "hookline-lane" in maps.read()

    wait_until(lambda: ask(target, "10000") and has_lane())


@pytest.mark.parametrize("scope", ["--pid", "--exe"])
def test_at_any_limit_an_attach_is_exact_or_names_the_limit(hookline, target, tmp_path, scope):
    roomy = hookline.attach(target.pid)
    open_lane(target, roomy)
    enough = len(descriptors_of(roomy.process))
    roomy.report()
    outcomes = set()
    for limit in range(enough - 5, enough + 5):
        path = tmp_path / f"{limit}.json"
        named = target.pid if scope == "--pid" else target.args[0]
        collector = start("prlimit", f"--nofile={limit}", HOOKLINE, "attach", scope, named, "--json", path)
        first = collector.stderr.readline()
        if "watching" not in first:
            assert collector.wait() == 1 and "open files" in first
            outcomes.add("refused")
            continue
        ask(target, "1000")
        collector.terminate()
        report = Report(path, *collector.communicate())
        is_exact = report.count("shop.order") == 1000
        assert is_exact or "open files" in " ".join(map(report.notice, report.codes)), (limit, enough, report.stdout)
        outcomes.add("exact" if is_exact else "noticed")
    assert {"refused", "exact"} <= outcomes


@pytest.mark.parametrize("spare", [0, 1])
def test_a_lane_that_another_collector_opened_is_not_missed_in_silence(hookline, target, spare):
    starved, other = hookline.attach(target.pid), hookline.attach(target.pid)
    leave_free(starved.process, spare)
    open_lane(target, other)
    ask(target, "1000")
    assert "ran out of descriptors" in starved.report().notice("attach_failed")


@pytest.mark.parametrize("spare", [0, 1, 2])
def test_a_process_that_starts_in_a_shortage_is_attached_after_it(root, build, tmp_path, spare):
    program = shutil.copy(build("cases.c"), tmp_path)
    server = Server("--exe", program)
    end_shortage = leave_free(server.process, spare)
    target = start(program, "obey")
    ask(target, "?")
    time.sleep(0.3)  # only so that a look is likely to fail; the rule holds either way
    end_shortage()
    wait_until(lambda: ask(target, "?") == "on")
    ask(target, "t9")
    assert server.scrape().total("hookline_app_tick_total", pid=target.pid) == 9
