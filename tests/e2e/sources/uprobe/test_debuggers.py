"""A debugger's breakpoint on a probe harms nobody, whichever of the two comes or goes first."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import PROGRAMS, TIMEOUT, ask, need, start, wait_until
from harness.serving import Server

ADAPTER = ["--adapter", PROGRAMS / "plain_probe.toml"]


class Debugger:
    """gdb, with a breakpoint on the probe that it never stops at, while the process runs on."""

    def __init__(self, pid):
        need("gdb")
        self.pid = pid
        self.process = start("gdb", "--nx", "--quiet", "--readnever", "-iex", "set confirm off", "-iex", "set breakpoint always-inserted on", "--pid", pid)
        self.order("break *probe_site if 0", "continue &")

    def order(self, *lines):
        print(*lines, "echo done\\n", sep="\n", file=self.process.stdin, flush=True)
        while not (line := self.process.stdout.readline()).endswith("done\n"):
            assert line, self.process.stderr.read()

    def detach(self):
        self.order("interrupt")
        wait_until(lambda: "(tracing stop)" in Path(f"/proc/{self.pid}/status").read_text())
        self.process.communicate("quit\n", timeout=TIMEOUT)


@pytest.fixture
def target(root, build, tmp_path):
    process = start(shutil.copy(build("debugged.c"), tmp_path))
    assert ask(process, "0") == "0 off"
    return process


def assert_lives_untouched(target):
    wait_until(lambda: ask(target, "10").endswith("off") or target.poll() is not None)
    ask(target, "10")
    target.communicate(timeout=TIMEOUT)
    assert target.returncode == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_target_lives_when_hookline_leaves_before_the_debugger(each_backend, target, ending):
    attached = each_backend.attach(target.pid, options=ADAPTER)
    assert ask(target, "5") == "5 on"
    debugger = Debugger(target.pid)
    attached.process.send_signal(ending)
    attached.process.communicate(timeout=TIMEOUT)  # so nothing that stays behind holds its output open
    debugger.detach()
    assert_lives_untouched(target)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_target_lives_when_a_per_file_link_is_to_go_before_the_debugger(target, ending):
    server = Server("--pid", target.pid, "--attach", "per-file", *ADAPTER)
    assert ask(target, "5") == "5 on"
    debugger = Debugger(target.pid)
    server.process.send_signal(ending)
    server.process.communicate(timeout=TIMEOUT)
    debugger.detach()
    assert_lives_untouched(target)


@pytest.mark.alone
def test_a_busy_neighbour_takes_no_per_file_link_from_under_a_debugger(hookline, target):
    neighbour = start(target.args[0])
    assert ask(neighbour, "0") == "0 off"
    attached = hookline.attach(target.pid, options=[*ADAPTER, "--pid", neighbour.pid, "--attach", "per-file", "--max-overhead", "0.01%"])
    debugger = Debugger(target.pid)
    assert ask(neighbour, "60000") == "60000 on"
    debugger.detach()
    assert attached.report().count("app.plain") == 60000
    assert_lives_untouched(target)


@pytest.mark.alone
def test_the_governor_takes_no_probe_from_under_a_debugger(hookline, target):
    attached = hookline.attach(target.pid, options=[*ADAPTER, "--max-overhead", "0.01%"])
    debugger = Debugger(target.pid)
    assert ask(target, "60000") == "60000 on"
    debugger.detach()
    report = attached.report()
    assert report.count("app.plain") == 60000 and "while a debugger is attached" in report.notice("over_budget")
    assert_lives_untouched(target)


def test_a_probe_that_a_debugger_has_already_is_left_to_it_with_a_notice(hookline, target):
    debugger = Debugger(target.pid)
    attached = hookline.attach(target.pid, options=ADAPTER)
    assert ask(target, "5") == "5 off"
    report = attached.report()
    assert report.notice("foreign_breakpoint").startswith("app.plain is not counted: a debugger has a breakpoint")
    assert "none of them fired" not in report.notice("nothing_seen") and not report.rows("app.plain")
    debugger.detach()
    assert_lives_untouched(target)


def test_nothing_stays_behind_without_a_debugger(hookline, target):
    attached = hookline.attach(target.pid, options=ADAPTER)
    tasks = Path(f"/proc/{attached.process.pid}/task")
    watchdog, guard = (int(pid) for children in tasks.glob("*/children") for pid in children.read_text().split())
    attached.report()
    for helper in (watchdog, guard):
        with pytest.raises(ProcessLookupError):
            os.kill(helper, 0)
