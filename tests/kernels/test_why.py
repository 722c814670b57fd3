"""Paging, and the limits of cgroup version 2, are named in the default output."""

import signal

import pytest

from harness import HOOKLINE, wait_until
from harness.planted import SOURCES, Cgroup, Planted, competitors, findings_in, longest_pause
from swapping import CGROUPS, swap_out, swap_space


@pytest.fixture
def planted(machine, python):
    def start(group, thousands):
        machine.install(SOURCES / "planted.py")
        target = Planted(machine.start(*group.enter, *python, SOURCES / "planted.py"))
        target("fill", thousands)
        return target

    return start


@pytest.fixture
def attach(machine, folder, fetch_report):
    """Returns a function that ends the watch, and gives its report."""

    def start(pid, *options):
        collector = machine.start(HOOKLINE, "attach", "--pid", pid, "--json", f"{folder}/report.json", *options)
        assert "watching" in collector.stderr.readline()

        def finish(interrupt=True):
            if interrupt:
                collector.send_signal(signal.SIGINT)
            return fetch_report(*collector.communicate())

        return finish

    return start


def test_paging_is_named_with_the_faults_that_the_kernel_counted(machine, planted, attach):
    with swap_space(machine) as group:
        target = planted(group, 100)
        finish = attach(target.pid)
        swap_out(group)
        target("fill", 0)  # the interpreter comes back in, and its heap does not
        before = group.read("memory.stat", "pgmajfault")
        target("collect")
        faults = group.read("memory.stat", "pgmajfault") - before
        report = finish()
    pause = longest_pause(report)
    assert pause["verdict"] == "paging", pause
    assert pause["major_faults"] == pytest.approx(faults, abs=70)  # memory.stat lags by a batch
    assert f"{pause['major_faults']:,} pages" in findings_in(report)["paging"]


def test_each_limit_of_version_2_and_a_competitor_get_their_verdicts(machine, planted, attach):
    group = Cgroup(machine, CGROUPS, "cpu")
    target = planted(group, 120)
    finish = attach(target.pid)
    for cause in (group.cpu_limit(0.1), group.cpu_limit(0.1, in_parent=True), competitors(machine, 2, group.enter)):
        with cause:
            target("collect")
    target("collect")
    (process,) = finish().processes
    pauses = sorted(process["slow_pauses"], key=lambda pause: pause["at_seconds"])
    assert [(pause["verdict"], pause["throttled"]) for pause in pauses] == [("throttled", True)] * 2 + [("cpu_contention", False), ("work", False)], pauses


def test_threads_that_wait_for_each_other_beside_an_offline_cpu_are_at_work(machine, build, copy, attach):
    assert machine.shell("cat /sys/devices/system/cpu/offline").strip() == "1"
    target = Planted(machine.start(copy(build("planted/planted.c"))))
    target("fill", 500)
    finish = attach(target.pid)
    target("collect", 4)
    pause = longest_pause(finish())
    assert pause["verdict"] == "work" and pause["run_queue_seconds"] > pause["seconds"], pause


def test_a_kill_at_the_memory_limit_of_version_2_is_reported(machine, planted, attach):
    group = Cgroup(machine, CGROUPS, "memory")
    group.limit_memory("32M", in_parent=True)
    target = planted(group, 0)
    finish = attach(target.pid)
    print("leak 100", file=target.process.stdin, flush=True)
    assert target.process.wait() == -signal.SIGKILL
    report = finish(interrupt=False)
    assert group.read("memory.events", "oom_kill") == 1
    assert "Its cgroup allows 32.0 MiB" in findings_in(report)["killed_for_memory"]


@pytest.mark.long
def test_paging_in_a_gunicorn_worker_is_named(machine, python, attach):
    packages = "/usr/lib/python3/dist-packages"
    machine.install_system("/usr/lib/python3.11", f"{packages}/gunicorn", f"{packages}/pkg_resources")
    # The modules are named one by one, so that their libraries come too.
    machine.install(SOURCES / "planted.py", *machine.architecture.on_host("/usr/lib/python3.11/lib-dynload").glob("*.so"))
    log = ""

    def get(query):
        return machine.execute("wget", "-qO-", f"http://127.0.0.1:8000/?{query}", status=None).stdout == "done"

    with swap_space(machine) as group:
        server = machine.start(*group.enter, *python, "-m", "gunicorn", "--timeout=0", "--worker-tmp-dir=/tmp", "--chdir", SOURCES, "planted:application")
        while "Booting worker" not in (line := server.stderr.readline()):
            log += line
            assert line, log
        wait_until(lambda: get("fill-100"))
        finish = attach(server.pid, "--children")
        swap_out(group)
        assert get("collect-0")
        assert "paging" in findings_in(finish())
