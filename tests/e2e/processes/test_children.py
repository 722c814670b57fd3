"""--children adds a process's descendants, and without it hookline says that there are some."""

import os
import signal

import pytest

from harness import HOOKLINE, NO_LOSS, PYTHON, ask, execute, start
from harness.serving import Server

# A master that never collects. `fork` makes a worker, `deep` one that is a grandchild, and a number
# has every worker collect so often. It answers with the collections of each, by PID.
MASTER = """
import gc, os, sys
gc.disable()
workers = []

def work(orders, answers):
    for line in orders:
        before = gc.get_stats()[2]["collections"]
        for _ in range(int(line)):
            gc.collect()
        print(f"{os.getpid()}={gc.get_stats()[2]['collections'] - before}", file=answers, flush=True)

def fork(is_deep):
    (orders, to_worker), (from_worker, answers) = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.close(to_worker)
        if is_deep and os.fork() != 0:
            os.wait()
        else:
            work(open(orders), open(answers, "w"))
        os._exit(0)
    workers.append((open(to_worker, "w", buffering=1), open(from_worker)))

for line in sys.stdin:
    if not line[0].isdigit():
        fork(line == "deep\\n")
    for to_worker, _ in workers:
        to_worker.write(line if line[0].isdigit() else "0\\n")
    print(*(answers.readline().strip() for _, answers in workers), flush=True)
"""


def collect(master, times):
    return {int(pid): int(count) for pid, count in (word.split("=") for word in ask(master, times).split())}


@pytest.fixture
def master(root, tmp_path):
    (tmp_path / "master.py").write_text(MASTER)
    process = start(PYTHON, "-S", tmp_path / "master.py")
    ask(process, "fork")
    ask(process, "deep")
    return process


def test_a_master_with_workers_is_told_of_the_option(hookline, master):
    attached = hookline.attach(master.pid)
    collect(master, 3)
    report = attached.report()
    assert "it has workers" in report.notice("children_not_counted") and "--children" in report.notice("children_not_counted")
    assert "watch for longer" not in report.notice("nothing_seen")


def test_so_is_a_wrapper_whose_child_is_the_runtime(hookline):
    wrapper = start("sh", "-c", f"{PYTHON} -S -c 'print(input(), flush=True); input()'; true")
    assert ask(wrapper, "ready") == "ready"
    assert "--children" in hookline.attach(wrapper.pid).report().notice("children_not_counted")


def test_workers_that_are_all_named_need_no_notice(hookline, root, tmp_path):
    (tmp_path / "master.py").write_text(MASTER)
    master = start(PYTHON, "-S", tmp_path / "master.py")
    (worker,) = collect(master, "fork")
    assert "children_not_counted" not in hookline.attach(master.pid, worker).report().codes


def test_present_descendants_are_exact_and_the_table_adds_them_up(each_backend, master):
    bystander = start(*master.args)
    ask(bystander, "fork")
    attached = each_backend.attach(master.pid, options=["--children"])
    collections = collect(master, 4)
    collect(bystander, 1)
    report = attached.report()
    assert {pid: report.count("gc", pid) for pid in collections} == collections and len(collections) == 2
    assert (report.count("gc"), report.lost, report.codes) == (8, NO_LOSS, set())
    assert len(report.processes) == 4
    assert any(line.split()[:1] == ["gc_pause"] and line.split()[1] == "8" for line in report.stdout.splitlines())


def test_serve_follows_a_later_worker(master):
    server = Server("--pid", master.pid, "--children")
    earlier = set(collect(master, 0))
    (later,) = set(collect(master, "fork")) - earlier
    server.scrape_until(lambda seen: collect(master, 1) and seen.total("hookline_gc_duration_seconds_count", pid=later))


def test_attach_goes_on_while_an_orphan_lives_and_ends_with_the_last(hookline):
    parent = start("sh", "-c", f"exec 3<&0; {PYTHON} -S -c 'import gc; print(flush=True); input(); gc.collect()' <&3 & wait")
    parent.stdout.readline()
    attached = hookline.attach(parent.pid, options=["--children"])
    os.kill(parent.pid, signal.SIGKILL)
    parent.wait()
    print(file=parent.stdin, flush=True)
    assert attached.report(interrupt=False).count("gc", collector="generation 2") >= 1


def test_the_option_needs_a_pid():
    assert "--children needs --pid" in execute(HOOKLINE, "attach", "--exe", PYTHON, "--children", status=2).stderr


def test_naming_the_runtime_does_not_set_a_masters_workers_aside(master):
    checks = ["--fail-if", "gc_pause.max > 1s", "--fail-if", "cpython:gc_pause.max > 1s"]
    verdicts = execute(HOOKLINE, "attach", "--pid", master.pid, "--duration", "50ms", *checks, status=1).stderr
    assert verdicts.count("cannot judge") == 2 and verdicts.count("cpython:gc_pause") == 1
