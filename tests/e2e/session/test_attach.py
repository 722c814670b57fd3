"""`hookline attach` counts a running process exactly, and leaves it as it was."""

import json
import os
import shutil

import pytest

from harness import HOOKLINE, NO_LOSS, ask, execute, interrupt, maps_in, need, start, wait_until


@pytest.fixture
def target(build, tmp_path):
    """A private copy, so that no other test's probes are on its file."""
    process = start(shutil.copy(build("cases.c"), tmp_path), "obey_on_old_thread", build("tick_module.c", "-shared", "-fPIC", name="plugin.so"))
    assert ask(process, "t5") == "off"
    return process


def test_old_and_new_threads_count_and_the_gate_closes_afterwards(each_backend, target):
    attached = each_backend.attach(target.pid)
    assert (ask(target, "t300"), ask(target, "n200")) == ("on", "on")
    report = attached.report()
    assert (report.by_label("app.tick", "who"), report.lost, report.codes) == ({"main": 300, "thread": 200}, NO_LOSS, set())
    assert "app.tick" in report.stdout
    assert ask(target, "t1") == "off"


def test_only_the_named_processes_count(each_backend, target, tmp_path):
    second, bystander = start(tmp_path / "cases", "obey"), start(tmp_path / "cases", "obey")
    ask(second, "?")
    attached = each_backend.attach(target.pid, second.pid)
    assert [ask(target, "t1"), ask(second, "t20"), ask(bystander, "t300")] == ["on", "on", "off"]
    report = attached.report()
    assert [report.count("app.tick", pid) for pid in (target.pid, second.pid, None)] == [1, 20, 21]


def test_it_ends_when_the_time_is_up(root, target):
    result = execute(HOOKLINE, "attach", "--pid", target.pid, "--duration", "200ms", "--json", "-")
    assert json.loads(result.stdout)["duration_seconds"] >= 0.2
    assert "none of them fired" in " ".join(result.stderr.split())


def test_kill_9_closes_the_gate(each_backend, target):
    attached = each_backend.attach(target.pid)
    assert ask(target, "t1") == "on"
    attached.process.kill()
    wait_until(lambda: ask(target, "t1000") == "off")
    assert not attached.path.exists()
    assert not list(attached.path.parent.glob(".hookline*"))


def test_a_span_that_is_open_at_the_attach_gets_no_duration(hookline, target):
    first = hookline.attach(target.pid)
    ask(target, "b")
    second = hookline.attach(target.pid)
    ask(target, "e")
    assert "timed_fraction" not in first.report().row("app.work")
    report = second.report()
    assert (report.count("app.work"), report.lost["unpaired"]) == (0, 1)


def test_bpftrace_and_two_collectors_are_each_exact_and_may_leave_in_any_order(each_backend, target, tmp_path):
    need("bpftrace")
    peer = start("bpftrace", "-p", target.pid, "-e", f"usdt:{tmp_path}/cases:app:tick {{ @[str(arg0)] = count(); }}")
    wait_until(lambda: ask(target, "?") == "on")
    first, second = each_backend.attach(target.pid), each_backend.attach(target.pid)
    ask(target, "t100")
    assert first.report().count("app.tick") == 100
    ask(target, "t20")
    assert maps_in(interrupt(peer)) == {"[main]": 120}
    ask(target, "t3")
    assert second.report().count("app.tick") == 123
    assert ask(target, "?") == "off"


def test_a_later_library_and_a_fork_get_notices(hookline, target):
    attached = hookline.attach(target.pid)
    ask(target, "l")
    ask(target, "f")
    wait_until(lambda: ask(target, "p") == "on")
    ask(target, "l")
    report = attached.report()
    assert report.count("build.tick") >= 1
    assert report.codes == {"late_attach", "children_not_counted"}


def test_the_targets_own_file_is_traced_when_its_path_is_another_file(hookline, build, tmp_path):
    shutil.copy("/bin/true", tmp_path / "program")
    script = f"mount --bind {build('cases.c')} {tmp_path}/program && exec {tmp_path}/program obey"
    process = start("unshare", "-m", "sh", "-c", script)
    ask(process, "?")
    attached = hookline.attach(process.pid)
    ask(process, "t9")
    assert attached.report().count("app.tick") == 9


def test_a_deleted_executable_is_traced(hookline, target, tmp_path):
    (tmp_path / "cases").unlink()
    attached = hookline.attach(target.pid)
    ask(target, "t9")
    report = attached.report()
    assert (report.count("app.tick"), report.processes[0]["command"]) == (9, "cases")


def test_an_unknown_hook_is_a_usage_error(root, target):
    for name in ("app.tock", "other.tick"):
        assert f"unknown event '{name}'" in execute(HOOKLINE, "attach", "--pid", target.pid, "--events", name, status=2).stderr
    assert ask(target, "?") == "off"


def test_a_thread_is_not_a_process(root, target):
    thread = max(os.listdir(f"/proc/{target.pid}/task"), key=lambda name: name != str(target.pid))
    assert f"name its process, {target.pid}" in execute(HOOKLINE, "attach", "--pid", thread, status=1).stderr
