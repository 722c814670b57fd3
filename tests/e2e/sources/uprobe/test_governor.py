"""--max-overhead takes an event's probes out while it costs too much, and says so."""

import json
import os
import resource
import shutil
import signal

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS, TIMEOUT, Attached, account_in, ask, execute, maps_in, need, start, stop_as_a_job, wait_until
from harness.governed import fraction, order, ready
from harness.serving import Server

# The governor judges shares of time, which other tests' load would change.
pytestmark = pytest.mark.alone


def assert_quiet_events_are_whole(report, account):
    pid = account["pid"]
    expected = {"app.quiet": account["quiet"], "gc_pause": account["quiet"], "class_load": account["loads"]}
    assert {event: report.count(event, pid) for event in expected} == expected
    assert [fraction(report, event, pid) for event in expected] == [None] * 3


def storm_until_it_is_watched_again(process):
    wait_until(lambda: order(process, "s50")["closed_seconds"] > 0)
    wait_until(lambda: order(process, "s50")["on"] or order(process, "?")["openings"] > 0)
    return order(process, "s50")


@pytest.fixture
def program(build, tmp_path):
    """A private copy, so that no other test's probes are on its file."""
    return shutil.copy(build("governed.c"), tmp_path)


@pytest.fixture
def target(program):
    return ready(program)


@pytest.mark.parametrize("strategy", ["per-process", "per-file"])
def test_an_event_that_turns_noisy_is_sampled_and_the_others_stay_whole(each_backend, target, strategy):
    attached = each_backend.attach(target.pid, options=["--attach", strategy, "--max-overhead", "10%"])
    account = storm_until_it_is_watched_again(target)
    report = attached.report()
    assert_quiet_events_are_whole(report, account)
    assert 0 < report.count("app.noisy") <= account["noisy_while_on"] + 10 < account["noisy"] / 2
    assert report.count("app.noisy", who="rare") / report.count("app.noisy") == pytest.approx(0.25, abs=0.01)
    # The gate shuts some time after the counting stops.
    seconds = report.processes[0]["duration_seconds"]
    assert 0.9 * account["closed_seconds"] < (1 - fraction(report, "app.noisy")) * seconds < seconds
    assert "timed_fraction" not in report.row("app.job")
    assert (report.lost, report.codes) == (NO_LOSS, {"partly_observed"})
    assert "app.noisy" in report.notice("partly_observed") and "10%" in report.notice("partly_observed")
    assert not order(target, "?")["on"]


def test_a_short_burst_is_counted_whole_and_unmarked(hookline, target):
    attached = hookline.attach(target.pid)
    order(target, "b5000")
    report = attached.report()
    assert (report.count("app.noisy"), fraction(report, "app.noisy"), report.codes) == (5000, None, set())


def test_attach_has_a_budget_unless_it_is_off_and_run_has_none(hookline, program, target):
    attached = hookline.attach(target.pid)
    before = order(target, "s300")["noisy"]
    assert "2%" in attached.report().notice("partly_observed")

    attached = hookline.attach(target.pid, options=["--max-overhead", "off"])
    fired = order(target, "s200")["noisy"] - before
    report = attached.report()
    assert (report.count("app.noisy"), report.codes) == (fired, set())

    report = hookline.run(program, input="s200\n")
    assert (report.count("app.noisy"), report.codes) == (json.loads(report.stdout)["noisy"], set())


def test_two_noisy_events_both_rest(hookline, target):
    attached = hookline.attach(target.pid)
    account = order(target, "o400")
    report = attached.report()
    assert fraction(report, "app.noisy") < 0.9 and fraction(report, "app.other") < 0.9
    assert_quiet_events_are_whole(report, account)


def test_class_loads_are_exact_while_their_link_is_replaced_and_their_cost_is_told(hookline, program):
    """Each child has a link of its own, which is replaced while three threads are trapping on it."""
    report = hookline.run(program, options=["--max-overhead", "2%"], input="f\nl100\nq\n" * 6)
    accounts = [account for account in map(json.loads, report.stdout.splitlines()) if account["loads"]]
    assert len(accounts) == 6
    for account in accounts:
        assert_quiet_events_are_whole(report, account)
        assert fraction(report, "app.noisy", account["pid"]) < 1
    assert "never sampled" in report.notice("over_budget")


def test_a_child_goes_on_from_the_balance_that_the_last_one_left(hookline, program):
    report = hookline.run(program, options=["--max-overhead", "0.1%"], input="f\ns300\nq\nf\ns30\nq\n")
    first, second = (account for account in map(json.loads, report.stdout.splitlines()) if account["quiet"])
    assert report.count("app.noisy", second["pid"]) < report.count("app.noisy", first["pid"])
    assert fraction(report, "app.noisy", second["pid"]) < 1


def test_class_loads_are_not_sampled_with_an_event_on_their_site(each_backend, target, tmp_path):
    adapter = tmp_path / "shared.toml"
    events = "".join(f'[[event]]\nname = "{name}"\nprobe = "site"\n' for name in ("class_unload", "twin"))
    adapter.write_text('runtime = "shared"\n' + events)
    attached = each_backend.attach(target.pid, options=["--adapter", adapter, "--events", "class_unload,shared.twin"])
    account = order(target, "h400")
    report = attached.report()
    assert (report.count("class_unload"), fraction(report, "class_unload")) == (account["shared"], None)
    assert report.count("shared.twin") < account["shared"] and fraction(report, "shared.twin") < 1


def test_a_per_file_rest_marks_every_process_of_the_file(hookline, program, target):
    calm = ready(program)
    attached = hookline.attach(target.pid, calm.pid, options=["--attach", "per-file"])
    order(target, "s300")
    report = attached.report()
    assert fraction(report, "app.noisy", calm.pid) == pytest.approx(fraction(report, "app.noisy", target.pid), abs=0.05)


def test_a_per_process_rest_leaves_the_other_processes_alone(each_backend, program, target):
    calm = ready(program)
    attached = each_backend.attach(target.pid, calm.pid, options=["--events", "app.noisy"])
    wait_until(lambda: not order(target, "s50")["on"])
    assert order(calm, "b100")["on"]
    report = attached.report()
    assert (report.count("app.noisy", calm.pid), fraction(report, "app.noisy", calm.pid)) == (100, None)


def test_a_process_that_a_per_file_link_traps_from_outside_the_scope_is_protected(hookline, program, target):
    bystander = ready(program)
    attached = hookline.attach(target.pid, options=["--attach", "per-file"])
    wait_until(lambda: not order(bystander, "s50")["on"])
    report = attached.report()
    assert report.count("app.noisy") == 0 and fraction(report, "app.noisy") < 1


def test_a_child_that_is_not_counted_loses_its_breakpoints(hookline, target):
    attached = hookline.attach(target.pid)
    assert order(target, "f")["pid"] != target.pid
    wait_until(lambda: not order(target, "?")["on"])
    assert order(target, "q")["on"]
    order(target, "b7")
    report = attached.report()
    assert (report.count("app.noisy"), fraction(report, "app.noisy")) == (7, None)


def test_a_rest_goes_on_across_an_exec_and_then_ends(hookline, target):
    attached = hookline.attach(target.pid)
    wait_until(lambda: not order(target, "s20")["on"])
    before = order(target, "?")
    ask(target, "x\n?")
    wait_until(lambda: order(target, "?")["on"])
    after = order(target, "s20")
    report = attached.report()
    assert 0 < after["noisy_while_on"] and report.count("app.noisy") <= before["noisy_while_on"] + after["noisy_while_on"] + 10
    assert report.count("app.quiet") == before["quiet"] + after["quiet"]


def test_bpftrace_stays_exact_through_rests(hookline, program, target):
    need("bpftrace")
    peer = start("bpftrace", "-p", target.pid, "-e", f"usdt:{program}:app:noisy {{ @hits = count(); }}")
    wait_until(lambda: order(target, "?")["on"])
    attached = hookline.attach(target.pid, options=["--max-overhead", "4%"])
    account = order(target, "s900")
    report = attached.report()
    target.communicate(timeout=TIMEOUT)  # bpftrace ends with it, and can miss a signal
    assert maps_in(peer.communicate(timeout=TIMEOUT)[0]) == {"hits": account["noisy"]}
    assert report.count("app.noisy") < account["noisy"]
    assert_quiet_events_are_whole(report, account)


def test_serve_marks_a_sampled_event_and_keeps_no_cut_span(root, target):
    server = Server("--pid", target.pid, "--methods", env={**os.environ, "HOOKLINE_MAX_OVERHEAD": "3%"})
    order(target, "m1000")
    metrics = server.scrape_until(lambda seen: seen.total("hookline_collector_map_entries", map="spans") == 0)
    assert metrics.notices() == {"partly_observed"}
    assert 0 < metrics.total("hookline_observed_fraction", event="method") < 0.9
    assert metrics.total("hookline_lost_events_total") == 0
    assert "--max-overhead 3%" in server.stop()


def test_hotspot_collections_and_class_loads_stay_exact_while_its_methods_are_sampled(each_backend, tmp_path):
    need("java", "javac")
    execute("javac", "-d", tmp_path, PROGRAMS / "Account.java")
    log = tmp_path / "classes.log"
    java = ["java", "-XX:+UseSerialGC", "-Xmx96m", f"-Xlog:class+load:file={log}:none", "-cp", tmp_path, "Account", "collections"]
    report = each_backend.run(*java, options=["--methods", "--max-overhead", "2%"])
    assert report.by_label("gc", "collector") == {name: count for name, count in account_in(report.stdout).items() if count}
    assert report.count("class_load") == len(log.read_text().splitlines())
    assert [fraction(report, event) for event in ("gc", "gc_pause", "class_load")] == [None] * 3
    assert fraction(report, "method") < 1
    assert "-XX:+DTraceMethodProbes" in report.notice("switch_cost")


PHP = """<?php
function descend($depth) { if ($depth > 0) descend($depth - 1); }
while (fgets(STDIN)) {
    for ($end = microtime(true) + (int) $argv[1] / 1000; microtime(true) < $end;) descend(50);
    echo "done\\n";
    $argv[1] = 2500;
}
"""


def test_a_call_that_a_rest_cuts_gets_no_duration_and_is_no_loss(hookline, tmp_path):
    need("php")
    (tmp_path / "calls.php").write_text(PHP)
    process = ready("php", tmp_path / "calls.php", 0, env={**os.environ, "USE_ZEND_DTRACE": "1"})
    attached = hookline.attach(process.pid, options=["--methods", "--max-overhead", "1%"])
    ask(process, "go")
    report = attached.report()
    row = report.row("method", method="descend")
    # No rest at this budget is shorter than half a second.
    assert row["max_seconds"] < 0.45 and row["timed_fraction"] < 1 and row["observed_fraction"] < 0.5
    assert report.lost == NO_LOSS
    assert "USE_ZEND_DTRACE=1" in report.notice("switch_cost")


def test_a_switch_is_told_of_although_its_event_is_not_watched(hookline, tmp_path):
    need("php")
    (tmp_path / "calls.php").write_text(PHP)
    on, off = (ready("php", tmp_path / "calls.php", 0, env={**os.environ, **switch}) for switch in ({"USE_ZEND_DTRACE": "1"}, {}))
    report = hookline.attach(on.pid, off.pid, options=["--events", "exception"]).report()
    assert [notice["pid"] for notice in report.json["notices"] if notice["code"] == "switch_cost"] == [on.pid]
    assert "even when nobody is attached" in report.notice("switch_cost")


@pytest.mark.parametrize("command, status", [(["run", "--", "true"], 125), (["attach", "--pid", "1"], 2), (["serve", "--pid", "1"], 2)])
def test_a_bad_budget_is_refused(command, status):
    command = [os.getpid() if word == "1" else word for word in command]
    result = execute(HOOKLINE, command[0], "--max-overhead", "2", *command[1:], status=status)
    assert "'2' is not a percentage; write one such as 2%, or off" in result.stderr


@pytest.mark.parametrize("backend, number", [("auto", signal.SIGTSTP), ("perf", signal.SIGTTOU)])
def test_calls_rest_while_attach_is_stopped_and_class_loads_stay_exact(root, target, tmp_path, backend, number):
    path = tmp_path / "report.json"
    # The kernel does not stop a group that has no parent in another.
    attached = Attached(start(HOOKLINE, "attach", "--pid", target.pid, "--methods", "--backend", backend, "--json", path, process_group=0), path)
    assert order(target, "c3")["calls_on"]
    stop_as_a_job(attached.process, number)
    assert not order(target, "c50")["calls_on"]
    loads = order(target, "s1")["loads"]
    attached.process.send_signal(signal.SIGCONT)
    wait_until(lambda: order(target, "?")["calls_on"])
    report = attached.report()
    assert (report.count("method"), report.count("class_load")) == (3, loads)
    assert fraction(report, "method") < 1 and "method" in report.notice("partly_observed")


def test_calls_rest_while_serve_is_stopped(root, target):
    server = Server("--pid", target.pid, "--methods", process_group=0)
    assert order(target, "?")["calls_on"]
    stop_as_a_job(server.process, signal.SIGTSTP)
    assert not order(target, "?")["calls_on"]
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: order(target, "?")["calls_on"])
    assert server.scrape().total("hookline_observed_fraction", event="method") < 1
    server.stop()


def test_probes_go_when_a_noisy_event_cannot_be_given_a_link_of_its_own(root, target):
    server = Server("--pid", target.pid)
    if server.scrape().total("hookline_collector_info", backend="perf"):
        pytest.skip("each perf event is a link of its own")
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (8, limits[1]))
    wait_until(lambda: not order(target, "s50")["on"])
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
    assert "attach_failed" in server.scrape().notices()
    assert "went over --max-overhead" in server.stop()
