"""Each problem is planted in a real server, and the default output names it.

tests/kernels/test_why.py has paging and version 2 of cgroups, and bench/verdicts.py repeats each cause.
"""

import http.client
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import PYTHON, RUNTIME, start, wait_until
from harness.builds import AS_IS, debian_build
from harness.lane import lane_kibibytes
from harness.planted import SOURCES, Host, Planted, competitors, findings_in, host_cgroup, longest_pause, planted_command
from harness.web_servers import Fpm, gunicorn, puma, tomcat

# Any other test would be a competing process.
pytestmark = pytest.mark.alone
MEBIBYTE = 1 << 20


@pytest.fixture
def cpu(root):
    with host_cgroup("cpu") as group, group.outweighing_others():
        yield group


@pytest.fixture
def memory(root):
    with host_cgroup("memory") as group:
        yield group


@pytest.fixture
def watch(hookline):
    """The report on a server and its workers while `load` runs."""

    def report_on(server, load):
        attached = hookline.attach(server.pid, options=["--children"])
        load()
        return attached.report()

    return report_on


def steadily(server, verb, amount, seconds):
    def load():
        for _ in range(10 * seconds):
            server(verb, amount)
            time.sleep(0.1)

    return load


def cpu_seconds(pid):
    """By the scheduler's own account, of all threads."""
    return sum(int(thread.read_text().split()[0]) for thread in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


@pytest.mark.parametrize("serve, thousands, call", [(tomcat, 2500, "System.gc()"), (gunicorn, 1500, "gc.collect()"), (puma, 3000, "GC.start"), (Fpm, 2000, "gc_collect_cycles()")])
def test_work_a_cpu_limit_and_a_competitor_are_told_apart(watch, cpu, tmp_path, serve, thousands, call):
    server = serve(tmp_path, cpu.enter)
    server("fill", 0 if serve is Fpm else thousands)

    def collect():
        server("collect", thousands if serve is Fpm else 0)

    report = watch(server, collect)
    pause = longest_pause(report)
    assert (pause["verdict"], pause["cause"], pause["throttled"]) == ("work", call, False), pause
    assert re.search(rf"(?m)^  {re.escape(call)} .* work ", report.stdout)
    assert call in findings_in(report)["explicit_gc"]

    with cpu.cpu_limit(0.25, in_parent=serve is tomcat):
        report = watch(server, collect)
    assert cpu.read("cpu.stat", "nr_throttled", in_parent=serve is tomcat) > 0
    assert "was throttled by a cgroup's CPU limit" in findings_in(report)["throttled"]

    def collect_beside_competitors():
        with competitors(Host, 2 * len(os.sched_getaffinity(0)), cpu.enter):
            collect()

    report = watch(server, collect_beside_competitors)
    assert "The longest pause" in findings_in(report)["cpu_contention"]


def test_a_cpu_limit_that_meets_no_pause_is_named_with_the_cgroups_own_count(watch, cpu, tmp_path):
    server = gunicorn(tmp_path, cpu.enter)
    server("serve", 1)
    with cpu.cpu_limit(0.05, in_parent=True):
        report = watch(server, lambda: server("leak", 200))
        counted = cpu.read("cpu.stat", "nr_throttled", in_parent=True)
    assert [process["cpu_limit"]["throttled_periods"] for process in report.processes] == [pytest.approx(counted, abs=1)] * 2
    assert "reached its CPU limit" in findings_in(report)["cpu_limit"]


def test_tomcat_waits_for_a_safepoint_as_long_as_its_own_log_says(watch, cpu, tmp_path):
    log = tmp_path / "safepoints.log"
    server = tomcat(tmp_path, cpu.enter, ["-XX:+UseSerialGC", "-XX:CompileCommand=BackgroundCompilation,Planted::*,false", f"-Xlog:safepoint:file={log}"])
    server("spin", 1)
    report = watch(server, lambda: server("spin", 200))
    pause = longest_pause(report)
    logged = max(map(int, re.findall(r"Reaching safepoint: (\d+) ns", log.read_text()))) / 1e9
    assert (pause["event"], pause["cause"], pause["verdict"]) == ("vm_pause", "ThreadDump", "safepoint")
    assert pause["to_safepoint_seconds"] == pytest.approx(logged, abs=0.01)
    assert "waiting for a thread to reach the safepoint" in findings_in(report)["safepoint"]


def test_go_waits_for_a_goroutine_that_cannot_be_preempted(watch, cpu, tmp_path):
    target = Planted(start(*cpu.enter, *planted_command(debian_build("go", AS_IS), tmp_path)))
    target("fill")
    assert "safepoint" in findings_in(watch(target, lambda: target("spin", 200)))


HOLDING_THE_LOCK = """
import ctypes, threading, time
def wait():
    started.set()
    while True:
        time.sleep(0.05)
started = threading.Event()
threading.Thread(target=wait, daemon=True).start()
started.wait()
ctypes.PyDLL(None).sleep(2)  # PyDLL keeps the interpreter's lock
"""


def test_a_python_thread_that_keeps_the_lock_is_named(hookline):
    report = hookline.run(PYTHON, "-c", HOLDING_THE_LOCK, options=["--events", "lock_wait"])
    assert "for the interpreter's lock" in findings_in(report)["lock_wait"]


def test_a_blocked_event_loop_is_named(hookline, public_folder):
    script = "setTimeout(() => { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500); setTimeout(() => {}, 50); }, 200)"
    report = hookline.run(*debian_build("node", AS_IS).command(public_folder), "-e", script, options=["--events", "loop_stall"])
    assert re.search(r"One turn of its event loop took [\d.]+ s,", findings_in(report)["loop_stall"])


def test_threads_that_wait_for_zgc_are_named(hookline, tmp_path):
    """The heap has room for one array, so each must wait for a collection."""
    java = planted_command(debian_build("hotspot", AS_IS), tmp_path, collector="Z", heap="64m")
    report = hookline.run(*java, input="gulp 40\n")
    assert "Threads had to wait for memory" in findings_in(report)["allocation_stall"]


def test_a_leak_in_tomcat_is_named_and_a_cache_that_fills_up_is_not(watch, cpu, tmp_path):
    log = tmp_path / "gc.log"
    server = tomcat(tmp_path, cpu.enter, ["-XX:+UseG1GC", "-Xms256m", "-Xmx256m", "-Xmn32m", f"-Xlog:gc:file={log}"])
    assert findings_in(watch(server, steadily(server, "serve", 2, seconds=4))) == {}

    report = watch(server, steadily(server, "leak", 4, seconds=4))
    # Remark and Cleanup are logged alike, but leave the young garbage in place.
    last = re.findall(r"Pause (?:Young|Full) .*->(\d+)M\(", log.read_text())[-1]
    grown = re.search(r"The heap after GC grew from .* to (\d+) MiB of 256 MiB", findings_in(report)["heap_growth"])
    assert int(grown[1]) == pytest.approx(int(last), abs=1.5)


def test_a_leak_in_gunicorn_is_named_and_so_is_the_kill_that_ends_it(watch, memory, tmp_path):
    memory.limit_memory(200 * MEBIBYTE, in_parent=True)
    server = gunicorn(tmp_path, memory.enter)
    server("fill")
    (worker,) = map(int, Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split())

    def leak_to_the_end():
        with pytest.raises((http.client.RemoteDisconnected, ConnectionError)):
            steadily(server, "leak", 3, seconds=20)()

    report = watch(server, leak_to_the_end)
    assert [process["pid"] for process in report.processes if process.get("killed_for_memory")] == [worker]
    findings = findings_in(report)
    assert findings.keys() == {"killed_for_memory", "memory_growth"}
    assert "Its cgroup allows 200 MiB" in findings["killed_for_memory"]


def test_a_jvm_that_is_killed_for_memory_keeps_its_last_gauges(anybody, memory, public_folder):
    memory.limit_memory(150 * MEBIBYTE)
    os.chmod(f"{memory.own}/cgroup.procs", 0o666)
    java = planted_command(debian_build("hotspot", AS_IS), public_folder, collector="Serial", heap="512m")
    feed = "while echo leak 2; do sleep 0.05; done"
    report = anybody.run("sh", "-c", f'{feed} | "$@"', "-", *memory.enter, java[0], "-Xmn16m", *java[1:], status=None)
    (process,) = (process for process in report.processes if process["runtime"] == "hotspot")
    assert process["killed_for_memory"] and process["memory"]["cgroup_limit_bytes"] == 150 * MEBIBYTE
    assert 100 * MEBIBYTE < process["memory"]["resident_bytes"] < 200 * MEBIBYTE
    (finding,) = (finding for finding in report.json["findings"] if finding["code"] == "killed_for_memory")
    assert "Its last heap after GC was" in finding["text"] and "leaves no room for the rest" in finding["advice"]


def test_an_ordinary_kill_is_not_put_down_to_memory(hookline, memory):
    memory.limit_memory(200 * MEBIBYTE)
    target = Planted(start(*memory.enter, PYTHON, SOURCES / "planted.py"))
    target("leak", 150)
    attached = hookline.attach(target.pid)
    target.process.send_signal(signal.SIGKILL)
    (process,) = attached.report(interrupt=False).processes
    assert "killed_for_memory" not in process and process["memory"]["resident_bytes"] > 140 * MEBIBYTE


def test_each_program_of_a_process_has_its_own_memory(hookline):
    launcher = "import gc, os, sys; gc.disable(); kept = b'x' * (300 << 20); print(flush=True); input(); os.execvp('ruby', sys.argv[1:])"
    target = start(PYTHON, "-c", launcher, "ruby", "-e", "loop { GC.start; sleep 0.05 }")
    target.stdout.readline()
    attached = hookline.attach(target.pid, options=["--events", "gc", "--follow=json"])
    print(file=target.stdin, flush=True)
    wait_until(lambda: json.loads(attached.process.stdout.readline()).get("name") == "gc")  # so the Ruby has been found
    memory = {process["runtime"]: process["memory"] for process in attached.report().processes}
    assert max(high for _, _, high in memory["cpython"]["resident"]) > 300 * MEBIBYTE
    assert max(high for _, _, high in memory["ruby"]["resident"]) < 100 * MEBIBYTE
    assert memory["cpython"]["resident"][-1][0] < memory["ruby"]["resident"][0][0]


@pytest.mark.parametrize("linked, path", [([], "uprobe"), (RUNTIME, "lane")])
def test_a_programs_own_pause_gets_a_verdict_with_the_schedulers_figures(hookline, build, cpu, linked, path):
    target = Planted(start(*cpu.enter, build("planted/planted.c", *linked, "-lstdc++")))
    target("fill", 1)
    attached = hookline.attach(target.pid)
    short_pauses = []
    # A lane opens some time after its first events.
    wait_until(lambda: short_pauses.extend(target("collect") for _ in range(300)) or not linked or lane_kibibytes(target.pid) not in (None, 4))
    target("fill", 3000)
    before = cpu_seconds(target.pid)
    with cpu.cpu_limit(0.1):
        target("collect")
    used = cpu_seconds(target.pid) - before
    report = attached.report()
    pause = longest_pause(report)
    assert (pause["verdict"], report.row("gc_pause")["path"], report.count("gc_pause")) == ("throttled", path, len(short_pauses) + 1)
    assert pause["cpu_seconds"] == pytest.approx(used, abs=0.012)
    assert {row["name"] for row in report.processes[0]["events"] if row["count"]} == {"gc_pause"}
