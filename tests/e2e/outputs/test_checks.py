"""--fail-if and "Nothing was lost." on real processes, of which hookline sees only a part."""

import json
import re
import shutil
import signal

import pytest

from harness import BUILD, HOOKLINE, PROGRAMS, PYTHON, TIMEOUT, ask, execute, has_breakpoints, need, start
from harness.checks import checks, verdicts
from harness.serving import Namespace
from harness.top import Frames

SHOP = BUILD / "bin/shop"
RAISE_THRICE = "3.times { raise 'a' rescue nil }"
FORK_WORKERS = """
import gc, os, sys
print("ready", flush=True)
sys.stdin.readline()
for _ in range(3):
    if os.fork() == 0:
        for _ in range(200):
            gc.collect(0)
        os._exit(0)
    os.wait()
print("done", flush=True)
sys.stdin.read()
"""
WAITING_WORKERS = """
import gc, os, sys
gc.disable()
start_line, signal_to_start = os.pipe()
for _ in range(3):
    if os.fork() == 0:
        os.close(signal_to_start)
        os.read(start_line, 1)
        for _ in range(200):
            gc.collect(0)
        os._exit(0)
print("ready", flush=True)
sys.stdin.readline()
os.close(signal_to_start)
for _ in range(3):
    os.wait()
print("done", flush=True)
sys.stdin.read()
"""
FORK_AND_END = """
import os, sys
sys.stdin.readline()
for _ in range(200):
    os.wait() if os.fork() else os._exit(0)
print("done", flush=True)
sys.stdin.read()
"""


def watch_one_round(target, *options):
    assert target.stdout.readline() == "ready\n"
    attach = start(HOOKLINE, "attach", "--pid", target.pid, *options)
    assert "watching" in attach.stderr.readline()
    assert ask(target, "go") == "done"
    attach.send_signal(signal.SIGINT)
    table, said = attach.communicate(timeout=TIMEOUT)
    return attach.returncode, " ".join(table.split()), said


@pytest.mark.alone
@pytest.mark.parametrize("runtime", ["ruby", "java"])
def test_a_sample_of_calls_does_not_clear_a_method_that_is_rarely_slow(root, tmp_path, runtime):
    need(runtime)
    if runtime == "java":
        execute("javac", "-d", tmp_path, PROGRAMS / "RarelySlow.java")
        target = start("java", "-Xint", "-XX:+DTraceMethodProbes", "-cp", tmp_path, "RarelySlow")
    else:
        target = start("ruby", PROGRAMS / "rarely_slow.rb")
    # One call of ten sleeps for 150 ms, so all three hold.
    conditions = [f"method{{method=*price}}.{test}" for test in ("p99 > 100ms", "max > 100ms", "count > 9")]
    status, table, said = watch_one_round(target, "--methods", "--filter", "*price", "--json", tmp_path / "a.json", *checks(*conditions))
    assert status == 1 and set(verdicts(said)) == set(conditions) and "passed" not in verdicts(said).values()
    assert "--max-overhead off" in said and "not the share of its events" in table and "of the time observed" in table
    assert not re.search("no method (that was called|had these labels)|Nothing was lost", table + said)
    assert verdicts(execute(HOOKLINE, "report", tmp_path / "a.json", *checks(*conditions), status=1).stderr) == verdicts(said)


def test_estimated_times_are_not_judged_and_measured_ones_are(root):
    need(PYTHON)
    command = ["--", PYTHON, "-c", "def short(): pass\nfor _ in range(100_000): short()"]
    options = ["--methods", *checks("method{method=*short}.max > 1m")]
    sampled = execute(HOOKLINE, "run", *options, *command, status=1).stderr
    assert re.search("cannot judge .* of its 100,000 calls were timed; record it with --timing all", sampled)
    assert "Nothing was lost" not in sampled
    assert "passed" in execute(HOOKLINE, "run", *options, "--timing", "all", *command).stderr


def test_children_that_were_missed_are_not_zero_losses(root):
    need(PYTHON)
    status, table, said = watch_one_round(start(PYTHON, "-c", FORK_WORKERS), *checks("lost > 0", "gc.count > 100"))
    assert status == 1 and verdicts(said) == {"lost > 0": "cannot judge", "gc.count > 100": "cannot judge"}
    assert "children" in said and "Nothing was lost" not in table


@pytest.mark.alone
def test_top_does_not_call_a_watch_whole_that_missed_short_lived_children(root, tmp_path):
    need(PYTHON)
    space = Namespace()
    frames = Frames(through=space.enter)
    parent = space.start(shutil.copy(PYTHON, tmp_path / "python3"), "-c", FORK_AND_END)
    frames.until(lambda: parent.inner_pid in frames.rows)
    assert ask(parent, "go") == "done"
    frames.until(lambda: "[processes_missed]" in frames.text)
    assert "Nothing was lost" not in frames.title


def test_a_runtime_that_cannot_give_the_event_is_named(root, tmp_path):
    need("ruby", "java")
    command = f'ruby --disable-gems -e "{RAISE_THRICE}";  java -version'
    said = execute(HOOKLINE, "run", "--json", tmp_path / "a.json", *checks("exception.count > 5"), "--", "sh", "-c", command, status=1).stderr
    assert re.search(r"cannot judge 'exception.count > 5': in java.* \(pid \d+, hotspot\), exception was not watched", said)
    (advised,) = re.findall("write '(.*)'", said)
    assert "3 in ruby" in execute(HOOKLINE, "report", tmp_path / "a.json", *checks(advised)).stderr


@pytest.mark.parametrize(
    "command",
    [
        [PYTHON, "-c", "import gc, subprocess; subprocess.run(['true']); gc.collect()"],
        ["ruby", "-e", "system 'true'; GC.start"],
        ["sh", "-c", f"{SHOP} 3 | cat; java -Xint -version; {PYTHON} -c pass"],
    ],
    ids=["python", "ruby", "script"],
)
def test_an_ordinary_whole_run_passes_and_says_that_nothing_was_lost(root, command):
    need("ruby", "java", PYTHON)
    conditions = ["gc_pause.max > 1m", "stopped.p99 > 1m", "stopped_fraction > 100%", "class_load.count > 1M", "lost > 0"]
    said = execute(HOOKLINE, "run", *checks(*conditions), "--", *command).stderr
    assert verdicts(said) == dict.fromkeys(conditions, "passed") and "\nNothing was lost.\n" in said


def test_a_percentile_is_judged_only_outside_its_bucket(root, tmp_path):
    need(PYTHON)
    execute(HOOKLINE, "run", "--json", tmp_path / "a.json", "--", PYTHON, "-c", "import gc\nfor _ in range(50): gc.collect()")
    (row,) = [row for row in json.loads((tmp_path / "a.json").read_text())["processes"][0]["events"] if row["name"] == "gc_pause"]
    # A bucket reaches 1.5% to 3.1% to either side of its middle.
    above, far_above, far_below = (f"gc_pause.p50 > {round(row['p50_seconds'] * factor * 1e9)}ns" for factor in (1.01, 1.04, 0.96))
    said = execute(HOOKLINE, "report", tmp_path / "a.json", *checks(above, far_above, far_below), status=1).stderr
    assert verdicts(said) == {above: "cannot judge", far_above: "passed", far_below: "failed"} and "bucket" in said
    execute(HOOKLINE, "report", tmp_path / "a.json", tmp_path / "a.json", *checks("gc_pause.p50 > +7%"))


def test_a_label_that_was_cut_may_have_matched(root):
    need("ruby")
    program = "Object.const_set('A' * 300 + 'Timeout', Class.new(StandardError)).then { |type| raise type rescue nil }"
    conditions = ["exception{type=*Timeout}.count > 0", "exception{type=B*}.count > 0"]
    said = execute(HOOKLINE, "run", *checks(*conditions), "--", "ruby", "--disable-gems", "-e", program, status=1).stderr
    assert verdicts(said) == dict(zip(conditions, ["cannot judge", "passed"]))


@pytest.mark.parametrize("options", [[], ["--lane", "off"], ["--events", "*"]])
def test_the_registrys_own_hooks_have_no_row_of_zero(hookline, options):
    report = hookline.run(SHOP, 3, options=options)
    assert not report.rows("registry.slow_listener") and "registry.slow_listener" not in report.stderr
    assert all(row["count"] for row in report.processes[0]["events"] if row["name"].startswith("registry."))


@pytest.mark.parametrize("options", [["--events", "registry.slow_listener"], ["--events", "registry.*"], checks("registry.slow_listener.count > 0")])
def test_a_hook_of_the_registry_has_its_row_of_zero_if_it_is_named(hookline, options):
    assert hookline.run(SHOP, 3, options=options).row("registry.slow_listener")["count"] == 0


def test_without_privileges_a_child_that_has_no_lane_may_be_missed(nobody):
    shop = execute("cp", SHOP, nobody.folder / "shop").args[-1]
    options = checks("shop.order_placed.count > 20", "lost > 0")
    assert set(verdicts(nobody.run(shop, 20, options=options).stderr).values()) == {"passed"}
    report = nobody.run("sh", "-c", f"{shop} 20; env -i {shop} 600; true", options=options, status=1)
    assert report.count("shop.order_placed") == 20 and set(verdicts(report.stderr).values()) == {"cannot judge"}


def test_with_children_the_table_adds_up_the_workers_and_a_check_can_pass(root, tmp_path):
    need(PYTHON)
    master = start(PYTHON, "-c", WAITING_WORKERS)
    status, table, said = watch_one_round(master, "--children", "--json", tmp_path / "a.json", *checks("lost > 0", "gc.count > 200"))
    assert status == 0 and said.count("passed") == 2 and table.endswith("Nothing was lost.")
    assert re.search(r"\(all 4 processes, cpython\): .* on average EVENT .* gc generation 0 600 ", table)
    assert " ".join(execute(HOOKLINE, "report", tmp_path / "a.json").stdout.split()) == table


def test_seven_workers_share_one_notice(root, tmp_path):
    need("ruby")
    workers = [start("ruby", "--disable-gems", "-e", "puts 'ready'; $stdout.flush; gets") for _ in range(7)]
    assert all(worker.stdout.readline() == "ready\n" for worker in workers)
    pids = sorted(worker.pid for worker in workers)
    scope = ["--methods", *(word for pid in pids for word in ("--pid", pid))]
    listed = "pids " + ", ".join(map(str, pids))

    table = execute(HOOKLINE, "attach", *scope, "--duration", "100ms", "--json", tmp_path / "a.json").stdout
    assert table.count("[methods_off]") == 1 and f"Notice for {listed} [methods_off]" in " ".join(table.split())
    (notice,) = [notice for notice in json.loads((tmp_path / "a.json").read_text())["notices"] if notice["code"] == "methods_off"]
    assert (notice["pid"], notice["pids"]) == (pids[0], pids)
    assert execute(HOOKLINE, "report", tmp_path / "a.json").stdout == table

    frame = execute(HOOKLINE, "top", *scope, "--interval", "100ms", "--frames", 1).stdout
    assert frame.count("[methods_off]") == 1 and f"{listed}: [methods_off]" in frame
    assert "1 notice." in frame and "Nothing was lost" not in frame


@pytest.mark.alone
def test_a_process_that_ends_while_the_attach_is_under_way_is_no_measurement(root):
    """The counting starts only when the others have their probes too."""
    need(PYTHON)
    processes = [start(PYTHON, "-c", "import sys; print(flush=True); sys.stdin.read()") for _ in range(40)]
    assert all(process.stdout.readline() for process in processes)
    while len(processes) > 30:
        scope = [word for process in processes for word in ("--pid", process.pid)]
        first = processes.pop(0)
        collector = start(HOOKLINE, "attach", *scope, "--duration", "100ms", *checks("gc.count > 0"))
        while not has_breakpoints(first.pid, "python3") and collector.poll() is None:
            pass
        collector.send_signal(signal.SIGSTOP)
        first.communicate(timeout=TIMEOUT)
        collector.send_signal(signal.SIGCONT)
        table, said = collector.communicate(timeout=TIMEOUT)
        if f"watching {len(processes)} processes" in said:
            assert "it ended before hookline could attach" in table and f"pid {first.pid}, cpython" not in table
            assert verdicts(said) == {"gc.count > 0": "cannot judge"}
            return
    pytest.fail("the attach was always over first")
