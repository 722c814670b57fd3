"""A collector that is short of descriptors counts exactly, refuses or says so."""

import os
import resource
import shutil
import signal
import time

import pytest

from harness import HOOKLINE, RUNTIME, Report, ask, start, wait_until
from harness.lane import fire_until_in_lane
from harness.serving import Namespace, outer_pid


@pytest.fixture
def served(build, tmp_path):
    return shutil.copy(build("served.c", *RUNTIME, "-lstdc++"), tmp_path)


def ready(process):
    assert process.stdout.readline() == "ready\n"
    return process


def descriptors_of(pid):
    return {int(name) for name in os.listdir(f"/proc/{pid}/fd")}


def leave_free(pid, spare):
    """Returns what undoes that."""
    free = sorted(set(range(200)) - descriptors_of(pid))
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (free[spare], limits[1]))
    return lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("strategy", ["per-process", "per-file"])
def test_at_any_limit_an_attach_is_exact_or_names_the_limit(root, served, tmp_path, strategy):
    space = Namespace()
    target = ready(space.start(served))
    scope = ["--pid", target.inner_pid] if strategy == "per-process" else ["--exe", served, "--attach", strategy]

    def attach(limit):
        path = tmp_path / f"{limit}.json"
        collector = start(*space.enter, "prlimit", f"--nofile={limit}", HOOKLINE, "attach", *scope, "--json", path)
        return collector, collector.stderr.readline(), path

    def finish(collector, path):
        os.kill(outer_pid(collector), signal.SIGTERM)
        return Report(path, *collector.communicate())

    roomy, _, path = attach(1000)
    fire_until_in_lane(target, "10000", outer_pid(roomy))
    enough = 2 * len(descriptors_of(outer_pid(roomy)))  # while the guard is loaded, each map has a second one
    finish(roomy, path)
    for limit in range(enough, 0, -1):
        collector, first, path = attach(limit)
        if "watching" not in first:
            break
        ask(target, "1000")
        report = finish(collector, path)
        is_named = "open files" in " ".join(map(report.notice, report.codes))
        assert report.count("shop.order") == 1000 or (is_named and limit < enough), (limit, enough, report.stdout)
    assert limit < enough and collector.wait() == 1 and "open files" in first


@pytest.mark.parametrize("spare", [0, 1])
def test_a_lane_that_another_collector_opened_is_not_missed_in_silence(hookline, served, spare):
    target = ready(start(served))
    starved, other = hookline.attach(target.pid), hookline.attach(target.pid)
    leave_free(starved.process.pid, spare)
    fire_until_in_lane(target, "10000", other.process.pid)
    ask(target, "1000")
    assert "ran out of descriptors" in starved.report().notice("attach_failed")


@pytest.mark.parametrize("spare", [0, 1, 2])
def test_a_process_that_starts_in_a_shortage_is_attached_after_it(root, build, tmp_path, spare):
    program = shutil.copy(build("cases.c"), tmp_path)
    space = Namespace()
    server = space.serve("--exe", program)
    end_shortage = leave_free(outer_pid(server.process), spare)
    target = space.start(program, "obey")
    ask(target, "?")
    time.sleep(0.3)  # only so that a look is likely to fail; the rule holds either way
    end_shortage()
    wait_until(lambda: ask(target, "?") == "on")
    ask(target, "t9")
    assert server.scrape().total("hookline_app_tick_total", pid=target.inner_pid) == 9
