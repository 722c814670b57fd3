"""A debugger's breakpoint on a probe harms nobody, whichever of the two comes or goes first."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import PROGRAMS, TIMEOUT, ask, breakpoints_in, has_breakpoints, helpers_of, need, start, wait_until
from harness.builds import NO_NOTES, debian_build
from harness.serving import Server
from harness.workloads import Running, workload_of

ADAPTER = ["--adapter", PROGRAMS / "plain_probe.toml"]
PAST_CREDIT = 400_000  # hits that cost more than the governor's starting credit, even on a fast machine


class Debugger:
    """gdb, with breakpoints on probes that it never stops at, while the process runs on."""

    def __init__(self, pid, places=("probe_site",)):
        need("gdb")
        self.pid = pid
        self.process = start("gdb", "--nx", "--quiet", "--readnever", "-iex", "set confirm off", "-iex", "set breakpoint always-inserted on", "--pid", pid)
        self.order(*(f"break *{place} if 0" for place in places), "continue &")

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
    assert ask(neighbour, str(PAST_CREDIT)) == f"{PAST_CREDIT} on"
    debugger.detach()
    assert attached.report().count("app.plain") == PAST_CREDIT
    assert_lives_untouched(target)


@pytest.mark.alone
def test_the_governor_takes_no_probe_from_under_a_debugger(hookline, target):
    attached = hookline.attach(target.pid, options=[*ADAPTER, "--max-overhead", "0.01%"])
    debugger = Debugger(target.pid)
    assert ask(target, str(PAST_CREDIT)) == f"{PAST_CREDIT} on"
    debugger.detach()
    report = attached.report()
    assert report.count("app.plain") == PAST_CREDIT and "while a debugger is attached" in report.notice("over_budget")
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


@pytest.mark.parametrize("runtime, ending", [("cpython", signal.SIGKILL), ("ruby", signal.SIGINT), ("php", signal.SIGKILL)])
def test_a_runtime_lives_when_its_function_probes_are_to_go_before_the_debugger(each_backend, public_folder, runtime, ending):
    """Unlike a USDT probe, these stand on instructions that do something."""
    workload = workload_of(debian_build(runtime, NO_NOTES), public_folder)
    running, name = Running(start(*workload.command)), workload.build.probed_file.name
    pid = running.process.pid
    attached = each_backend.attach(pid)
    places = breakpoints_in(pid, name)
    assert places
    debugger = Debugger(pid, places)
    attached.process.send_signal(ending)
    attached.process.communicate(timeout=TIMEOUT)
    under_the_debugger = running.work().by_label("exception")
    debugger.detach()
    wait_until(lambda: not has_breakpoints(pid, name))
    assert running.work().by_label("exception").keys() == under_the_debugger.keys()
    running.process.communicate(timeout=TIMEOUT)
    assert running.process.returncode == 0


def test_function_probes_that_a_debugger_has_already_are_left_to_it_with_a_notice(hookline, public_folder):
    workload = workload_of(debian_build("php", NO_NOTES), public_folder)
    running, name = Running(start(*workload.command)), workload.build.probed_file.name
    pid = running.process.pid
    attached = hookline.attach(pid)
    places = breakpoints_in(pid, name)
    attached.report()
    wait_until(lambda: not has_breakpoints(pid, name))

    debugger = Debugger(pid, places)
    attached = hookline.attach(pid)
    running.work()
    assert "exception" in attached.report().notice("foreign_breakpoint")
    assert places <= breakpoints_in(pid, name)
    debugger.detach()
    assert not has_breakpoints(pid, name)
    running.process.communicate("work\n", timeout=TIMEOUT)
    assert running.process.returncode == 0


def test_nothing_stays_behind_without_a_debugger(hookline, target):
    attached = hookline.attach(target.pid, options=ADAPTER)
    helpers = helpers_of(attached.process.pid)
    attached.report()
    assert helpers.keys() >= {"hl-watchdog", "hl-guard"}
    for helper in helpers.values():
        with pytest.raises(ProcessLookupError):
            os.kill(helper, 0)
