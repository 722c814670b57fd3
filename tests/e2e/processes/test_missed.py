"""Processes that `serve` could not attach to in time are a loss, unless they have no probes."""

import os
import shutil
import signal
import time

import pytest

from harness import ask, execute, wait_until
from harness.serving import Namespace, outer_pid

# These tests fork by the thousand, or depend on an attach that comes within a second.
pytestmark = pytest.mark.alone

LOST = "hookline_lost_events_total"


@pytest.fixture
def cases(root, build, tmp_path):
    return shutil.copy(build("cases.c"), tmp_path)


def test_each_of_thousands_of_short_forks_is_counted_or_is_a_loss(cases):
    space = Namespace()
    server = space.serve()
    parent = space.start(cases, "obey")
    wait_until(lambda: ask(parent, "?") == "on")
    ask(parent, "k3000")
    metrics = server.scrape_until(lambda metrics: metrics.total("hookline_app_tick_total") + (metrics.total(LOST, reason="short_fork") or 0) >= 3000)
    assert len(metrics.series(LOST, reason="short_fork")) <= 2  # they add up by command, with and without a runtime


def test_short_programs_are_a_loss_only_if_they_have_probes(cases):
    space = Namespace()
    server = space.serve()
    keeper = space.start(cases, "obey")
    wait_until(lambda: ask(keeper, "?") == "on")
    os.kill(outer_pid(server.process), signal.SIGSTOP)
    execute(*space.enter, "sh", "-c", 'for _ in $(seq 20); do "$0" echo job; /bin/true; done', cases)
    os.kill(outer_pid(server.process), signal.SIGCONT)
    server.scrape_until(lambda metrics: metrics.by_label(LOST, "command", reason="short_process") == {"cases": 20})


def test_an_attach_that_comes_over_a_second_late_is_a_loss(cases):
    space = Namespace()
    server = space.serve()
    assert server.scrape().total(LOST, reason="slow_attach") == 0
    os.kill(outer_pid(server.process), signal.SIGSTOP)
    assert ask(space.start(cases, "obey"), "t5") == "off"
    time.sleep(1.1)
    os.kill(outer_pid(server.process), signal.SIGCONT)
    server.scrape_until(lambda metrics: metrics.total(LOST, reason="slow_attach") == 1)
