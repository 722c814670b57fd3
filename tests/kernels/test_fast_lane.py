"""The lane, with BPF and for a user with no rights. Its clock is whichever the guest's kernel trusts."""

import json
import signal

import pytest

from harness import HOOKLINE, NO_LOSS, RUNTIME, account_in, ask, wait_until

pytestmark = pytest.mark.long


@pytest.fixture
def runtime(build, copy):
    return copy(build("lane.c", *RUNTIME, "-lstdc++"))


def test_calls_on_several_threads_are_exact_and_outlast_a_crash(run, anybody, runtime):
    report = run("--methods", "--", runtime, "threads 200000 4", "crash", through=anybody, status=None)
    assert report.by_label("method", "method") == {"branch": 200_000, "leaf": 600_000}
    assert ({row["path"] for row in report.rows("method")}, report.lost) == ({"lane"}, NO_LOSS)
    assert report.codes == ({"lane_only"} if anybody else set())


def test_times_lie_within_the_targets_own_clock(run, anybody, runtime):
    report = run("--methods", "--", runtime, "timed 20 5000", through=anybody)
    outer, inner = (report.row("method", method=name) for name in ("outer", "inner"))
    # The counter's rate is measured, and an emulator disturbs that.
    assert 0.3 * 0.98 <= outer["seconds"] <= account_in(report.stdout)["outer"] / 1e9 * 1.02
    assert outer["self_seconds"] == pytest.approx(outer["seconds"] - inner["seconds"], abs=1e-8)


def test_every_field_type_is_the_same_by_either_path(run, build, copy):
    program = copy(build("every_form.c", *RUNTIME, "-lstdc++"))
    reports = [run("--events", "*", "--lane", use, "--", program, status=2) for use in ("auto", "off")]
    rows = [report.processes[0]["events"] for report in reports]
    assert [{row["path"] for row in events} for events in rows] == [{"lane"}, {"uprobe"}]
    by_lane, by_traps = (sorted(str([row["name"], row["labels"], row["count"], row.get("sums")]) for row in events) for events in rows)
    assert by_lane == by_traps and reports[0].count("form.twelve") == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_a_lane_stops_with_its_collector_and_the_next_one_counts_afresh(machine, runtime, ending):
    target = machine.start(runtime)
    assert ask(target, "nothing") == "off"

    def count_calls_until(signal_number):
        collector = machine.start(HOOKLINE, "attach", "--pid", target.pid, "--methods", "--max-overhead", "off", "--json", "-")
        assert "watching" in collector.stderr.readline()
        assert {ask(target, "calls 400") for _ in range(25)} == {"on"}
        collector.send_signal(signal_number)
        output, _ = collector.communicate()
        if signal_number == signal.SIGKILL:  # the watchdog closes the links, a moment later
            wait_until(lambda: ask(target, "calls 400") == "off")
        assert ask(target, "calls 400") == "off"
        return output

    count_calls_until(ending)
    (process,) = json.loads(count_calls_until(signal.SIGINT))["processes"]
    assert sum(row["count"] for row in process["events"] if row["name"] == "method") == 25 * 400


def test_serve_adds_up_the_lanes_of_two_processes_of_one_file(machine, serve, runtime):
    targets = [machine.start(runtime) for _ in range(2)]
    assert [ask(target, "nothing") for target in targets] == ["off", "off"]
    server = serve("--methods")
    for target, rounds in zip(targets, (20, 30)):
        assert {ask(target, "calls 400") for _ in range(rounds)} == {"on"}
    server.expect({targets[0].pid: 20 * 400, targets[1].pid: 30 * 400}, "hookline_method_calls_total")
    assert server.mode() == "per-file"
    assert all("hookline-lane" in machine.shell(f"cat /proc/{target.pid}/maps") for target in targets)
