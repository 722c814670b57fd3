"""A polled JVM that hangs on its way to a safepoint has no counter that grows. It must not look healthy."""

import time
from pathlib import Path

import pytest

from harness import HOOKLINE, PROGRAMS, Report, execute, start
from harness.jvm import stripped_jdk
from harness.lane import NOBODY
from harness.serving import Server

CHECK = "stopped_fraction > 20%"
FLAGS = ["-Xmx64m", "-XX:+UseParallelGC", "-Xbatch", "-XX:-TieredCompilation", "-XX:+SafepointTimeout", "-XX:SafepointTimeoutDelay=100"]


@pytest.fixture
def waiting_jvm(root, public_folder):
    """Returns a function that starts one, with or without its symbol table."""
    jdk = stripped_jdk(public_folder)
    if not (jdk.classes / "Hung.class").exists():
        execute("javac", "-d", jdk.classes, PROGRAMS / "Hung.java")
    pids = []

    def start_jvm(has_symbols=False, through=()):
        jvm = start(*through, "java" if has_symbols else jdk.home / "bin/java", *FLAGS, "-cp", jdk.classes, "Hung", "wait")
        assert jvm.stdout.readline() == "ready\n"
        pids.append(jvm.pid)
        return jvm

    yield start_jvm
    for file in (file for pid in pids for file in Path("/tmp").glob(f"hsperfdata_*/{pid}")):
        file.unlink()


def hang(jvm):
    print(file=jvm.stdin, flush=True)
    while "Timeout detected" not in (line := jvm.stdout.readline()):
        assert line


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_hang_that_begins_in_the_watch_is_a_loss_of_known_least_length(hookline, waiting_jvm, is_killed):
    jvm = waiting_jvm()
    attached = hookline.attach(jvm.pid, options=["--fail-if", "stopped.total > 1s"])
    hang(jvm)
    time.sleep(2.5)
    jvm.kill() if is_killed else attached.process.terminate()
    report = Report(attached.path, *attached.process.communicate())
    assert attached.process.returncode == 1 and "failed 'stopped.total > 1s'" in report.stderr
    assert report.lost["unpaired"] == 1 and "still_paused" in report.codes
    assert 1 < report.processes[0]["cut_stopped"]["seconds"] < report.processes[0]["duration_seconds"]


def test_a_hang_from_before_the_watch_is_read_from_the_jvms_own_variable(nobody, waiting_jvm):
    jvm = waiting_jvm(has_symbols=True, through=NOBODY)
    hang(jvm)
    # Where the kernel has Yama, only this lets a user read the memory of a process that is no descendant.
    may_read = [*NOBODY, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
    result = execute(*may_read, nobody.folder / "hookline", "attach", "--pid", jvm.pid, "--duration", "1s", "--fail-if", CHECK, status=1)
    assert f"failed '{CHECK}'" in result.stderr and "counters_only" in result.stdout


def test_without_that_variable_such_a_hang_passes_no_check(waiting_jvm):
    jvm = waiting_jvm()
    hang(jvm)
    result = execute(HOOKLINE, "attach", "--pid", jvm.pid, "--duration", "2s", "--fail-if", CHECK, status=1)
    assert f"cannot judge '{CHECK}'" in result.stderr and "Nothing was lost" not in result.stdout


def test_serve_counts_a_hang_while_it_lasts(waiting_jvm):
    jvm = waiting_jvm()
    server = Server("--pid", jvm.pid)
    server.scrape_until(lambda metrics: metrics.total("hookline_threads"))
    hang(jvm)
    server.scrape_until(lambda metrics: metrics.total("hookline_stopped_seconds_total") > 1 and "still_paused" in metrics.notices())
