"""SIGKILL leaves no probe behind, even when it strikes while the kernel is at work on a link."""

import contextlib
import os
import shutil
import signal
import time

import pytest

from harness import HOOKLINE, PROGRAMS, TIMEOUT, ask, code_of, has_breakpoints, helpers_of, need_uprobe_multi, start, wait_until

ADAPTER = ["--adapter", PROGRAMS / "plain_probe.toml"]
ROUNDS = 3


@pytest.fixture
def targets(build, tmp_path):
    """One for each round, which must end with no breakpoint. Each is a copy, since a later link on a file clears what an earlier one left."""

    def each(backend):
        if backend != "perf":
            need_uprobe_multi()
        # Either way, the kernel needs some milliseconds for all the sites.
        program = build("many_sites.c", *["-DA_THOUSAND"] * (backend != "perf"))
        for number in range(ROUNDS):
            target = start(shutil.copy(program, tmp_path / f"target{number}"))
            assert ask(target, "") == "done"
            yield target
            wait_until(lambda: not has_breakpoints(target.pid, "target"))
            assert ask(target, "") == "done"

    return each


@contextlib.contextmanager
def until_a_site_changes(target):
    """The moment is too short for a sleep."""
    address, before, _ = code_of(target.pid, "target")
    with open(f"/proc/{target.pid}/mem", "rb") as memory:
        yield
        deadline = time.monotonic() + TIMEOUT
        while os.pread(memory.fileno(), len(before), address) == before:
            assert time.monotonic() < deadline, "timed out"


def test_a_kill_of_its_process_group_while_it_links(root, targets):
    for target in targets("auto"):
        with until_a_site_changes(target):
            collector = start(HOOKLINE, "attach", "--pid", target.pid, *ADAPTER, start_new_session=True)
        os.killpg(collector.pid, signal.SIGKILL)


def test_a_kill_while_it_closes_its_links(each_backend, targets):
    for target in targets(each_backend.backend):
        collector = each_backend.attach(target.pid, options=ADAPTER).process
        with until_a_site_changes(target):
            collector.terminate()
        collector.kill()


def test_a_kill_of_the_watchdog_while_it_closes_the_links_of_a_killed_collector(each_backend, targets):
    """So it goes when a container ends."""
    for target in targets(each_backend.backend):
        collector = each_backend.attach(target.pid, options=ADAPTER).process
        watchdog = os.pidfd_open(helpers_of(collector.pid)["hl-watchdog"])
        with until_a_site_changes(target):
            collector.kill()
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(watchdog, signal.SIGKILL)
        os.close(watchdog)
