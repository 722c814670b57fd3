"""What the collector says when a security module refuses it something. Each test stands in for the module."""

import shutil

import pytest

from harness import HOOKLINE, ask, execute, need, start, wait_until
from harness.serving import Namespace


@pytest.mark.parametrize("command", ["doctor", "run", "attach", "serve", "top"])
def test_kernel_lockdown_is_named_and_no_upgrade_is_advised(root, build, command):
    target = start(build("cases.c"), "obey")
    options = {"doctor": [], "run": ["--", "true"], "serve": ["--pid", target.pid, "--listen", "127.0.0.1:0"]}.get(command, ["--pid", target.pid])
    locked = {"LD_PRELOAD": str(build("locked_down.c", "-shared", "-fPIC", name="locked_down.so"))}
    result = execute(HOOKLINE, command, *options, env=locked, status=125 if command == "run" else 1)
    said = result.stdout + result.stderr
    assert said.count("kernel lockdown") == 1 and "lockdown=integrity" in said and "5.15" not in said


def test_an_unreadable_pause_process_is_no_loss_and_an_unreadable_application_is(root, build, tmp_path):
    """Without CAP_SYS_PTRACE, a process with more capabilities fails the same ptrace check as one outside the AppArmor profile."""
    need("setpriv")
    space = Namespace(shell=shutil.copy(shutil.which("sh"), tmp_path / "pause"))
    cases = shutil.copy(build("cases.c"), tmp_path)
    server = space.serve(through=["setpriv", "--bounding-set=-sys_ptrace"])
    readable = space.start("setpriv", "--bounding-set=-all", cases, "obey")
    wait_until(lambda: ask(readable, "?") == "on")
    runc = space.start(shutil.copy(cases, tmp_path / "runc:[2:INIT]"), "obey")
    unreadable = space.start(shutil.copy(cases, tmp_path / "shop"), "obey")
    assert ask(runc, "?") == ask(unreadable, "?") == "off"

    # Newer kernels let CAP_PERFMON read a process's mappings, and refuse only its files.
    metrics = server.scrape_until(lambda metrics: metrics.notices(command="shop") & {"attach_failed", "unreadable_file"})
    assert {labels["command"] for labels, _ in metrics.series("hookline_process_notice") if labels["code"] != "late_attach"} == {"shop"}
    assert metrics.by_label("hookline_lost_events_total", "command").keys() - {None} == {"shop"}
