"""The fast lane: how it starts and ends, what it counts, and what it survives."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import HOOKLINE, NO_LOSS, RUNTIME, Report, account_in, ask, execute, interrupt, maps_in, need, start, wait_until
from harness.lane import METHODS, Unprivileged, call_until_in_lane, lane_kibibytes, paths_of, running
from harness.serving import Namespace


@pytest.fixture
def cases(build):
    return build("cases.c", *RUNTIME, "-lstdc++")


def test_every_field_type_is_the_same_by_either_path(hookline, build):
    program = build("every_form.c", *RUNTIME, "-lstdc++")
    reports = [hookline.run(program, options=["--events", "*", "--lane", use], status=2) for use in ("auto", "off")]
    rows = [report.processes[0]["events"] for report in reports]
    assert [{row["path"] for row in events} for events in rows] == [{"lane"}, {"uprobe"}]
    by_lane, by_traps = (sorted(str([row["name"], row["labels"], row["count"], row.get("sums")]) for row in events) for events in rows)
    assert by_lane == by_traps and reports[0].count("form.twelve") == 1


def test_spans_past_the_limit_of_open_ones_are_a_loss(hookline, cases):
    report = hookline.run(cases, "threads")
    row = report.row("app.work")
    assert (row["count"], row["sums"], report.lost) == (100_000, {"bytes": 200_000}, {**NO_LOSS, "unpaired": 20_000 - 16_384})


def test_a_hundred_million_calls_on_several_threads_are_exact(anybody, runtime):
    report = anybody.run(runtime, "threads 25000000 4", options=METHODS)
    assert report.by_label("method", "method") == {"branch": 25_000_000, "leaf": 75_000_000}
    assert (paths_of(report), report.lost, report.codes) == ({"lane"}, NO_LOSS, set())
    assert all(0 < row["timed_fraction"] < 1 and "trapped" not in row for row in report.rows("method"))


def test_every_call_is_timed_on_request(anybody, runtime):
    report = anybody.run(runtime, "calls 400000", options=[*METHODS, "--timing", "all"])
    assert report.count("method") == 400_000 and not any("timed_fraction" in row for row in report.rows("method"))


@pytest.mark.alone
@pytest.mark.parametrize("rounds, microseconds", [(100, 200), (20_000, 3)])
def test_total_and_self_time_match_the_targets_own_clock(hookline, runtime, rounds, microseconds):
    report = hookline.run(runtime, f"timed {rounds} {microseconds}", options=METHODS)
    own = {name: nanoseconds / 1e9 for name, nanoseconds in account_in(report.stdout).items()}
    outer, inner = (report.row("method", method=name) for name in ("outer", "inner"))
    assert 3e-6 * rounds * microseconds <= outer["seconds"] <= own["outer"] * 1.001
    assert 2e-6 * rounds * microseconds <= inner["seconds"] == inner["self_seconds"] <= own["inner"] * 1.001
    assert outer["self_seconds"] == pytest.approx(outer["seconds"] - inner["seconds"], abs=1e-8)


@pytest.mark.parametrize("depth, untimed", [(10, 0), (5_000, 0), (70_000, 70_000 - 65_535)])
def test_recursion_counts_its_time_once_at_any_depth(hookline, runtime, depth, untimed):
    report = hookline.run(runtime, f"recursion {depth} 20000", options=METHODS)
    rows, elapsed = report.rows("method"), account_in(report.stdout)["elapsed"] / 1e9
    assert (report.by_label("method", "method"), report.lost["unpaired"]) == ({"odd": depth // 2, "even": depth // 2}, untimed)
    assert all(0.02 <= row["seconds"] <= elapsed * 1.001 for row in rows)
    assert sum(row["self_seconds"] for row in rows) == pytest.approx(report.row("method", method="even")["seconds"], rel=1e-3)


def test_counts_and_times_hold_when_the_paths_run_out(hookline, runtime):
    report = hookline.run(runtime, "many_paths 19", options=METHODS)
    assert (report.by_label("method", "method"), report.lost) == ({"left": 2**19 - 1, "right": 2**19 - 1}, NO_LOSS)
    rows, elapsed = report.rows("method"), account_in(report.stdout)["elapsed"] / 1e9
    assert max(row["seconds"] for row in rows) <= sum(row["self_seconds"] for row in rows) <= elapsed * 1.001


def test_methods_past_a_full_lane_go_to_the_overflow_row(hookline, runtime):
    report = hookline.run(runtime, "many_methods 120000 250", "relay 400 1", options=[*METHODS, "--max-rows", 200_000])
    assert report.count("method", overflow="true") > 20_000
    assert report.count("method") + report.lost["map_full"] == 120_400


def test_a_call_that_outlives_its_caller_is_timed_only_if_it_ends(hookline, runtime, tmp_path):
    report = hookline.run(runtime, "disorder", options=["--folded", tmp_path / "folded"])
    assert report.row("method", method="coroutine")["seconds"] >= 0.01
    assert (report.row("method", method="left by longjmp")["timed_fraction"], report.lost["unpaired"]) == (0, 1)
    assert re.search(r"(?m)^leaf \d+$", (tmp_path / "folded").read_text())


def test_calls_in_a_signal_handler_are_counted_or_said_to_be_lost(anybody, runtime):
    report = anybody.run(runtime, "interrupted 20000000", options=METHODS)
    assert report.count("method", method="leaf") == 15_000_000
    assert report.count("method", method="handler") + report.lost["map_full"] == account_in(report.stdout)["handler"] > 0
    assert report.lost["map_full"] == 0 or isinstance(anybody, Unprivileged)


def test_counts_survive_the_end_of_threads_and_a_crash(anybody, runtime):
    report = anybody.run(runtime, "relay 400 3000", "crash", options=METHODS, status=128 + signal.SIGKILL)
    assert (report.count("method"), report.lost) == (1_200_000, NO_LOSS)


def test_a_forked_child_has_a_lane_of_its_own(anybody, runtime):
    report = anybody.run(runtime, "calls 400", "worker 4000", "worker 8000", options=METHODS)
    assert [report.count("method", process["pid"]) for process in report.processes] == [402, 4000, 8000]
    assert (paths_of(report), report.codes) == ({"lane"}, set())


def test_a_cloned_child_does_not_count_in_its_parents_lane(hookline, runtime):
    report = hookline.run(runtime, "calls 400", "cloned_worker 4000", options=METHODS)
    assert report.count("method", report.processes[0]["pid"]) == 400


def test_each_program_of_a_process_counts(anybody, cases):
    report = anybody.run("sh", "-c", f"exec {cases} exec_here {cases} ticks")
    assert (report.by_label("app.tick", "who"), len(report.processes)) == ({"before": 5, "main": 1000}, 1)


def test_a_plugin_counts_in_the_lane_of_its_program(anybody, cases, build):
    report = anybody.run(cases, "load", build("tick_module.c", "-shared", "-fPIC", "-fvisibility=hidden", name="plugin.so"))
    assert (report.count("build.tick"), paths_of(report, "build.tick")) == (1, {"lane"})


def test_a_static_program_behind_a_wrapper_is_exact(anybody, build):
    program = build("lane.c", *RUNTIME, "-lstdc++", "-static")
    assert anybody.run("sh", "-c", f"{program} 'calls 4000'; true", options=METHODS).count("method") == 4000


def nested_runs(reports, *options):
    return [word for report in reports for word in (HOOKLINE, "run", *METHODS, *options, "--json", report, "--")]


def test_runs_nest_four_deep(root, runtime, tmp_path):
    reports = [tmp_path / f"{depth}.json" for depth in range(4)]
    execute(*nested_runs(reports), runtime, "worker 4000")
    assert [Report(report, "", "").count("method") for report in reports] == [4001] * 4


@pytest.mark.parametrize("options, variable", [(["--no-hold"], "HOOKLINE_LANE_SOCKETS"), (["--lane", "off"], "HOOKLINE_RUN_SOCKETS")])
def test_a_fifth_run_is_refused_before_its_command_starts(root, tmp_path, options, variable):
    result = execute(*nested_runs([tmp_path / f"{depth}.json" for depth in range(5)], *options), "echo", "started", status=125)
    assert f"runs nest at most 4 deep, and {variable}" in result.stderr and result.stdout == ""


def test_the_program_keeps_its_lowest_descriptors(hookline, runtime):
    assert hookline.run(runtime, "open_lowest", options=METHODS).stdout == "descriptor: 3\non\n"


@pytest.mark.parametrize("limit", ["--fsize=100000", "--as=8000000"])
def test_a_tight_limit_leaves_the_program_to_traps(hookline, nobody, runtime, limit):
    report = hookline.run("prlimit", limit, runtime, "calls 4000", options=METHODS)
    assert (report.count("method"), paths_of(report)) == (4000, {"uprobe"})
    assert "raise its limits" in nobody.run("prlimit", limit, runtime, "calls 4000", options=METHODS).notice("lane_refused")


def test_a_program_that_enters_a_sandbox_lives_and_may_fork(anybody, runtime):
    report = anybody.run(runtime, "sandbox", "calls 4000", "worker 400", options=METHODS)
    assert report.count("method", report.processes[0]["pid"]) == 4001
    assert report.codes & {"children_not_counted", "late_attach"}


def test_a_program_that_loses_its_clock_lives(hookline, runtime):
    assert hookline.run(runtime, "calls 400", "strict 40000", options=METHODS).count("method") == 40_401


def test_there_is_no_lane_until_a_collector_comes_and_none_for_a_tracer_that_wants_none(hookline, runtime):
    target = running(runtime, "calls 4000")
    attached = hookline.attach(target.pid, options=[*METHODS, "--lane", "off", "--max-overhead", "off"])
    ask(target, "calls 40000")
    report = attached.report()
    assert (report.count("method"), paths_of(report), lane_kibibytes(target.pid)) == (40_000, {"uprobe"}, None)


def test_attaching_and_leaving_in_mid_run(each_backend, runtime):
    target = running(runtime, "calls 4000")
    for _ in range(2):
        attached = each_backend.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
        made = call_until_in_lane(target)
        assert ask(target, "threads 4000000 3") == "on"
        report = attached.report()
        assert (report.count("method"), paths_of(report), report.lost, report.codes) == (made + 12_000_000, {"lane"}, NO_LOSS, set())
        assert sum(row.get("trapped", 0) for row in report.rows("method")) <= made
        wait_until(lambda: ask(target, "calls 4000") == "off")
    assert lane_kibibytes(target.pid) < 100


def test_a_busy_program_is_counted_between_its_own_two_counts(hookline, runtime):
    target = running(runtime, "begin_load")
    progress = lambda: int(ask(target, "tell_progress").split()[0])
    before = progress()
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    first = progress()
    wait_until(lambda: progress() > first + 10_000_000)
    last = progress()
    report = attached.report()
    assert last - first - 1 <= report.count("method") <= progress() - before + 1
    assert paths_of(report) == {"lane"}


def test_bpftrace_a_listener_and_three_collectors_share_a_hook(hookline, runtime, tmp_path):
    need("bpftrace")
    target = running(shutil.copy(runtime, tmp_path))
    options = [*METHODS, "--max-overhead", "off"]
    first = hookline.attach(target.pid, options=options)
    made = call_until_in_lane(target)
    second = hookline.attach(target.pid, options=options)
    by_traps = hookline.attach(target.pid, options=[*options, "--lane", "off"])
    probe = f"usdt:{tmp_path}/lane:vm:method"
    program = f'{probe}_begin {{ @[str(arg0)] = count(); }} {probe}_end {{ @ends = count(); }} i:ms:50 {{ printf("ready\\n"); }}'
    tracer = start("bpftrace", "-B", "line", "-p", target.pid, "-e", program)
    wait_until(lambda: tracer.stdout.readline() == "ready\n")
    assert ask(target, "listen_and_call 40000") == "40000 on"
    assert maps_in(interrupt(tracer)) == {"[branch]": 10_000, "[leaf]": 30_000, "ends": 40_000}
    reports = [by_traps.report(), first.report()]
    ask(target, "calls 400")
    reports.append(second.report())
    assert [(report.count("method"), report.lost) for report in reports] == [(count, NO_LOSS) for count in (40_000, made + 40_000, 40_400)]


def test_killing_the_collector_turns_the_hook_off(hookline, runtime):
    target = running(runtime)
    attached = hookline.attach(target.pid, options=METHODS)
    call_until_in_lane(target)
    attached.process.kill()
    wait_until(lambda: ask(target, "calls 400") == "off")


def test_killing_an_unprivileged_collector_turns_the_hook_off(nobody, runtime):
    collector = start(*nobody.command(runtime, options=METHODS))
    assert ask(collector, "calls 400000") == "on"
    collector.kill()
    collector.wait()
    assert [ask(collector, command) for command in ("calls 400", "worker 400")] == ["off", "off"]


@pytest.mark.parametrize("filter_, use, path", [("sandbox", "auto", "uprobe"), ("harmless_filter", "on", "lane")])
def test_a_sandboxed_process_gets_a_lane_only_on_request(hookline, runtime, filter_, use, path):
    target = running(runtime, filter_)
    attached = hookline.attach(target.pid, options=[*METHODS, "--lane", use, "--max-overhead", "off"])
    made = call_until_in_lane(target) if path == "lane" else 0
    assert ask(target, "calls 40000") == "on"
    report = attached.report()
    assert (report.count("method"), paths_of(report)) == (made + 40_000, {path})
    assert ("--lane on" in report.notice("lane_refused")) == (path == "uprobe")


@pytest.mark.parametrize("offset, word", [(0, 7), (32, 2**31), (65536, 5000), (65544, 0)])
def test_garbage_in_a_lane_costs_only_that_process_its_rows(anybody, runtime, offset, word):
    report = anybody.run("sh", "-c", f"{runtime} 'calls 400' 'poke {offset} {word}'; {runtime} 'calls 800'", options=METHODS)
    assert [report.count("method", process["pid"]) for process in report.processes] == [0, 800]
    assert report.processes[0]["events"] == [] and "garbage" in report.notice("bad_lane")


@pytest.mark.parametrize("size, sealed, cause", [(2**25, 0, "not memory that is sealed"), (0, 1, "shrunk"), (2**27, 1, "134217728 bytes")])
def test_a_lane_of_a_wrong_size_is_refused(hookline, runtime, size, sealed, cause):
    report = hookline.attach(running(runtime, f"forge {size} {sealed}").pid, options=METHODS).report()
    assert cause in report.notice("bad_lane") and not report.rows("method")


def test_a_lane_of_an_unknown_version_is_refused(hookline, runtime):
    target = running(runtime)
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    call_until_in_lane(target)
    attached.report()
    ask(target, "poke 4 9")
    assert "version 9, which needs a newer hookline" in hookline.attach(target.pid, options=METHODS).report().notice("bad_lane")


def test_a_lane_outlives_its_descriptor(hookline, runtime):
    target = running(runtime)
    first = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    made = call_until_in_lane(target)
    ask(target, "close_descriptors")
    second = hookline.attach(target.pid, options=METHODS)
    ask(target, "calls 4000")
    assert (first.report().count("method"), second.report().count("method")) == (made + 4000, 4000)


@pytest.mark.parametrize("strategy", ["per-process", "per-file"])
def test_serve_exports_the_lane(root, runtime, tmp_path, strategy):
    space = Namespace()
    target = space.start(shutil.copy(runtime, tmp_path))
    ask(target, "nothing")
    server = space.serve("--exe", tmp_path / "lane", "--attach", strategy, "--max-overhead", "off", *METHODS)
    ask(target, "calls 40000000")
    assert server.scrape().by_label("hookline_method_calls_total", "method") == {"branch": 10_000_000, "leaf": 30_000_000}
    ask(target, "calls 400")
    ask(target, "crash")
    assert server.scrape().total("hookline_method_calls_total") == 40_000_400


def test_the_metrics_have_the_lanes_spans_in_their_own_buckets(root, cases, tmp_path):
    space = Namespace()
    target = space.start(shutil.copy(cases, tmp_path), "obey")
    ask(target, "?")
    server = space.serve("--exe", tmp_path / "cases", "--max-overhead", "off")
    ask(target, "t10000000")
    ask(target, "d")
    metrics = server.scrape()
    buckets = {labels["le"]: count for labels, count in metrics.series("hookline_app_work_duration_seconds_bucket", what="outer")}
    assert (metrics.total("hookline_app_tick_total"), buckets["0.025"], buckets["10"]) == (10_000_000, 0, 1)


def test_without_rights_the_report_says_what_it_cannot_see(nobody, build):
    report = nobody.run(build("cases.c"), "ticks")
    assert report.codes == {"nothing_seen"} and "hookline::runtime" in report.notice("lane_only")
    need("ruby")
    assert "needs CAP_BPF" in execute(*nobody.command("ruby", "-e", "1"), status=125).stderr


def test_without_rights_the_command_keeps_its_status_and_gets_signals(nobody, runtime):
    assert nobody.run("sh", "-c", "exit 7", status=7).processes == []
    collector = start(*nobody.command(runtime, options=METHODS))
    ask(collector, "calls 400")
    collector.terminate()
    assert collector.wait() == 128 + signal.SIGTERM
    assert Report(nobody.path, "", "").count("method") == 400


@pytest.mark.parametrize("calls", [4, 252, 256])
def test_a_process_may_enter_a_sandbox_at_any_point_of_asking(hookline, runtime, calls):
    target = running(runtime)
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    assert [ask(target, command) for command in (f"calls {calls}", "sandbox", "calls 4000")] == ["on"] * 3
    assert attached.report().count("method") == calls + 4000


@pytest.mark.alone
def test_a_fork_that_a_stopped_collector_missed_is_told_and_the_next_is_counted(nobody, runtime):
    collector = start(*nobody.command(runtime, options=METHODS))
    ask(collector, "nothing")
    collector.send_signal(signal.SIGSTOP)
    wait_until(lambda: "T (stopped)" in Path(f"/proc/{collector.pid}/status").read_text())
    ask(collector, "worker 400")
    collector.send_signal(signal.SIGCONT)
    time.sleep(0.3)
    ask(collector, "worker 4000")
    collector.communicate()
    report = Report(nobody.path, "", "")
    assert report.count("method") == 4002 and "1 of its children" in report.notice("children_not_counted")


@pytest.mark.alone
def test_without_rights_a_signal_to_the_group_arrives_once(nobody):
    script = "trap 'echo got it' USR1; echo ready; for i in 1 2 3 4 5 6; do (trap '' USR1; sleep 0.1) & wait $!; done"
    collector = start(*nobody.command("sh", "-c", script), start_new_session=True)
    assert collector.stdout.readline() == "ready\n"
    os.killpg(collector.pid, signal.SIGUSR1)
    assert collector.communicate()[0] == "got it\n"


def test_the_filter_narrows_the_table_too(anybody, runtime):
    report = anybody.run(runtime, "calls 400", options=["--filter", "le*", "--filter", "nowhere", "--max-rows", 1])
    assert report.by_label("method", "method") == {"leaf": 300} and "branch" not in report.stderr
    assert report.notice("unknown_method").count("nowhere") == 1


def test_serve_finds_a_busy_method_behind_thousands_of_idle_ones(root, runtime, tmp_path):
    space = Namespace()
    target = space.start(shutil.copy(runtime, tmp_path))
    ask(target, "nothing")
    server = space.serve("--exe", tmp_path / "lane", "--max-overhead", "off", *METHODS)
    ask(target, "timed 100000 0")
    ask(target, "many_methods 3000 8")
    server.scrape()
    ask(target, "calls 400000")
    server.scrape_until(lambda metrics: metrics.total("hookline_method_calls_total", method="leaf") == 300_000)
