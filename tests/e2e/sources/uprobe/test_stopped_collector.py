"""While the collector is stopped by a signal that it cannot catch, the budget holds or the probes go."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS, TIMEOUT, ask, breakpoints_in, execute, has_breakpoints, need, start, stop_as_a_job, wait_until
from harness.builds import AS_IS, NO_NOTES, debian_build
from harness.governed import fraction, order, ready
from harness.workloads import Running, workload_of

# The watchdog judges shares of time, which other tests' load would change.
pytestmark = pytest.mark.alone

# It answers with how often it has been round its loop, and whether a breakpoint is in its library.
RUBY = """
TracePoint.new(:call, :return) {}.enable
def step = 1
range, _, offset, _, _, path = File.readlines("/proc/self/maps").grep(/r-xp.*libruby/).first.split
first, last = range.split("-").map(&:hex)
original = File.binread(path, last - first, offset.hex)
$stdout.sync = true
while gets
  $_.to_i.times { step }
  code = File.binread("/proc/self/mem", original.size, first)
  puts (0...code.size).step(4096).sum { |at| code[at, 4096] == original[at, 4096] ? 0 : code[at, 4096].bytes.zip(original[at, 4096].bytes).count { _1 != _2 } }
end
"""

# It answers with how many exceptions it has rescued.
RAISING_RUBY = """
$stdout.sync = true
rescued = 0
while gets
  $_.to_i.times { raise KeyError rescue rescued += 1 }
  puts rescued
end
"""


@pytest.fixture
def target(root, build, tmp_path):
    return ready(shutil.copy(build("governed.c"), tmp_path))


def test_hot_calls_are_taken_out_and_come_back_while_class_loads_stay_exact(each_backend, target):
    attached = each_backend.attach(target.pid, options=["--methods", "--max-overhead", "20%"])
    stop_as_a_job(attached.process, signal.SIGSTOP)
    wait_until(lambda: not order(target, "m50")["calls_on"])
    loads = order(target, "s1")["loads"]
    attached.process.send_signal(signal.SIGCONT)
    wait_until(lambda: order(target, "?")["calls_on"])
    report = attached.report()
    assert fraction(report, "method") < 1 and "method" in report.notice("partly_observed")
    assert (report.count("class_load"), fraction(report, "class_load"), report.lost) == (loads, None, NO_LOSS)


def test_a_link_with_many_events_is_taken_out_whole_and_the_report_says_so(hookline, target):
    attached = hookline.attach(target.pid)
    stop_as_a_job(attached.process, signal.SIGSTOP)
    wait_until(lambda: not order(target, "s50")["on"])
    attached.process.send_signal(signal.SIGCONT)
    wait_until(lambda: order(target, "?")["on"])
    assert {"interrupted", "partly_observed"} & attached.report().codes


@pytest.mark.parametrize("backend", ["auto", "perf"])
def test_a_link_that_was_being_made_as_the_stop_came_is_taken_out_too(root, build, target, tmp_path, backend):
    library = build("stops_at_link.c", "-shared", "-fPIC", name="stops_at_link.so")
    trigger = tmp_path / "stop"
    collector = start(HOOKLINE, "attach", "--pid", target.pid, "--methods", "--backend", backend, "--max-overhead", "20%", env={**os.environ, "LD_PRELOAD": str(library), "STOP_IF": str(trigger)})
    wait_until(lambda: order(target, "?")["calls_on"])
    wait_until(lambda: not order(target, "m50")["calls_on"])
    # The governor puts the probes back, and stops before it has their descriptor.
    trigger.touch()
    wait_until(lambda: order(target, "m50") and not trigger.exists())
    wait_until(lambda: "(stopped)" in Path(f"/proc/{collector.pid}/status").read_text())
    wait_until(lambda: not order(target, "m50")["calls_on"])
    collector.send_signal(signal.SIGCONT)
    wait_until(lambda: order(target, "?")["calls_on"])
    collector.send_signal(signal.SIGINT)
    collector.communicate(timeout=TIMEOUT)
    assert collector.returncode == 0


def test_probes_that_cost_little_stay_and_are_exact(hookline, target):
    attached = hookline.attach(target.pid, options=["--methods"])
    stop_as_a_job(attached.process, signal.SIGSTOP)
    # The other collector's probes go, which shows that the watchdog has had its time.
    busy = ready(target.args[0])
    other = hookline.attach(busy.pid, options=["--methods"])
    stop_as_a_job(other.process, signal.SIGSTOP)
    wait_until(lambda: order(target, "b1")["on"] and not order(busy, "m50")["calls_on"])
    fired = order(target, "b1")["noisy"]
    attached.process.send_signal(signal.SIGCONT)
    report = attached.report()
    assert (report.count("app.noisy"), report.codes) == (fired, set())


def test_a_ruby_loop_loses_its_method_probes(hookline):
    need("ruby")
    process = start("ruby", "--disable-gems", "-e", RUBY)
    assert ask(process, "0") == "0"
    attached = hookline.attach(process.pid, options=["--events", "method"])
    assert ask(process, "0") != "0"
    stop_as_a_job(attached.process, signal.SIGSTOP)
    wait_until(lambda: ask(process, "20000") == "0")
    os.kill(attached.process.pid, signal.SIGCONT)
    assert fraction(attached.report(), "method") < 1


@pytest.mark.parametrize("form", [AS_IS, NO_NOTES])
def test_a_ruby_that_raises_in_a_loop_loses_its_probe_and_gets_it_back(each_backend, public_folder, form):
    process = start(*debian_build("ruby", form).command(public_folder), "--disable-gems", "-e", RAISING_RUBY)
    assert ask(process, "0") == "0"
    attached = each_backend.attach(process.pid)
    places = breakpoints_in(process.pid, "libruby")
    stop_as_a_job(attached.process, signal.SIGSTOP)
    wait_until(lambda: ask(process, "20000") and breakpoints_in(process.pid, "libruby") < places)
    rescued = int(ask(process, "100"))
    attached.process.send_signal(signal.SIGCONT)
    wait_until(lambda: breakpoints_in(process.pid, "libruby") == places)
    report = attached.report()
    assert 0 < report.count("exception") <= rescued - 100 and {"interrupted", "partly_observed"} & report.codes


@pytest.mark.parametrize("runtime", ["hotspot", "cpython", "ruby", "php"])
def test_a_runtime_outlives_a_collector_that_is_killed_and_keeps_no_function_probe(hookline, public_folder, runtime):
    workload = workload_of(debian_build(runtime, NO_NOTES), public_folder)
    running, name = Running(start(*workload.command)), workload.build.probed_file.name
    attached = hookline.attach(running.process.pid)
    assert has_breakpoints(running.process.pid, name)
    print("work", file=running.process.stdin, flush=True)
    attached.process.kill()
    wait_until(lambda: not has_breakpoints(running.process.pid, name))
    output, _ = running.process.communicate("work\n", timeout=TIMEOUT)
    assert (output.count("account\t"), running.process.returncode) == (2, 0)


def test_a_program_that_moves_its_code_meanwhile_lives(each_backend, build, tmp_path):
    process = start(shutil.copy(build("moved.c"), tmp_path))
    process.stdout.readline()
    attached = each_backend.attach(process.pid, options=["--adapter", PROGRAMS / "plain_probe.toml"])
    stop_as_a_job(attached.process, signal.SIGSTOP)
    ask(process, "mremap")
    assert ask(process, "5").startswith("5 ")
    attached.process.send_signal(signal.SIGCONT)
    assert "code_copied" in attached.report().codes


def test_a_file_that_is_written_to_meanwhile_loses_its_probes(hookline, target):
    """They would otherwise go into the middle of the new code, in every process that starts."""
    program = Path(target.args[0])
    attached = hookline.attach(target.pid, options=["--attach", "per-file", "--max-overhead", "off"])
    stop_as_a_job(attached.process, signal.SIGSTOP)
    target.communicate(timeout=TIMEOUT)
    assert has_probes_at_start(program)
    program.write_bytes(program.read_bytes())
    wait_until(lambda: not has_probes_at_start(program))


def has_probes_at_start(program):
    return json.loads(execute(program, input="?\n").stdout)["on"]
