"""On every build of Node.js: exceptions and stalls. test_all_builds.py has the other default events."""

import json
import time

import pytest

from harness import NO_LOSS, ask, start
from harness.builds import STRIPPED, builds, for_each
from harness.planted import findings_in
from harness.workloads import Between, Running, Seen, workload_of

NEWEST = builds("node")[-1:]
STALLS = ["--events", "loop_stall"]
BLOCK = "const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);"


@for_each("subject", builds("node"))
def test_each_throw_counts_once(hookline, public_folder, subject):
    seen, account = workload_of(subject, public_folder).attach(hookline, "raise")
    assert seen.count("exception") == account.counts["exception"] == 140


@for_each("subject", builds("node"))
def test_the_heap_limit_is_that_of_the_old_generation_and_gc_is_explicit(hookline, public_folder, subject):
    report = hookline.run(*subject.command(public_folder), "--max-old-space-size=77", "--expose-gc", "-e", "gc(); gc()")
    assert Seen.in_report(report, "node").gauges["heap_limit_bytes"] == {None: 77 << 20}
    assert findings_in(report)["explicit_gc"].startswith("The program caused 2 collections itself: gc().")


def long_stalls(report):
    """A busy machine can stall any turn a little."""
    events = [json.loads(line) for line in (report.stdout + report.stderr).splitlines() if line.startswith("{")]
    return [event["seconds"] for event in events if event.get("name") == "loop_stall" and event["seconds"] >= 0.3]


@for_each("subject", builds("node"))
def test_a_stall_is_the_busy_part_of_a_turn(hookline, public_folder, subject):
    target = Running(start(*workload_of(subject, public_folder).command))
    attached = hookline.attach(target.process.pid, options=[*STALLS, "--follow=json"])
    account = target.work("stall")
    report = attached.report()
    # A wait of 150 ms comes before each.
    assert long_stalls(report) == [Between(0.3, 0.44)] * account.counts["loop_stall"]
    assert report.row("loop_stall")["seconds"] >= account.counts["loop_stall_ns"] / 1e9 and report.lost == NO_LOSS


@pytest.mark.parametrize("ending", ["", "process.exit(0)"])
@for_each("subject", NEWEST)
def test_the_first_and_the_last_turn_can_stall_too(hookline, public_folder, subject, ending):
    script = f"{BLOCK} setTimeout(() => {{ block(300); setTimeout(() => {{ block(300); {ending} }}, 400); }}); block(600);"
    report = hookline.run(*subject.command(public_folder), "-e", script, options=[*STALLS, "--follow=json"])
    assert long_stalls(report) == [Between(0.3, 0.59)] * 2 and "loop_blocked" not in report.codes


BLOCKS_ON_REQUEST = f"{BLOCK} process.stdin.on('data', (ms) => {{ console.log('blocked'); block(+ms); console.log('free'); }}); setImmediate(console.log, 'ready');"


@pytest.mark.parametrize("case, notice", [("end", "had not ended"), ("whole", "had not ended"), ("start", "began before the watch"), ("neither", "")])
@for_each("subject", NEWEST)
def test_a_stall_that_the_watch_cuts_is_told_of(hookline, public_folder, subject, case, notice):
    target = start(*subject.command(public_folder), "-e", BLOCKS_ON_REQUEST)
    assert target.stdout.readline() == "ready\n"
    if case in ("whole", "start"):
        assert ask(target, 60_000 if case == "whole" else 4000) == "blocked"
    attached = hookline.attach(target.pid, options=STALLS)
    if case in ("end", "neither"):
        assert ask(target, 0) == "blocked" and target.stdout.readline() == "free\n"
        assert ask(target, 60_000 if case == "end" else 700) == "blocked"
    if case in ("start", "neither"):
        assert target.stdout.readline() == "free\n"
        time.sleep(0.1)
    report = attached.report()
    assert notice in report.notice("loop_blocked") and bool(notice) == ("loop_blocked" in report.codes)


@for_each("subject", NEWEST)
def test_no_check_passes_over_a_stall_in_which_the_process_is_killed(hookline, public_folder, subject):
    script = f"{BLOCK} setTimeout(() => {{ block(1000); process.kill(process.pid, 'SIGKILL'); }});"
    report = hookline.run("sh", "-c", '"$@"; true', "-", *subject.command(public_folder), "-e", script, options=[*STALLS, "--fail-if", "loop_stall.max > 5s"], status=1)
    assert "had not ended" in report.notice("loop_blocked")


@for_each("subject", NEWEST)
def test_the_turns_of_a_suspension_are_not_taken_for_one(hookline, public_folder, subject):
    script = "console.log('ready'); process.stdin.on('data', () => { const end = Date.now() + 2500, spin = () => Date.now() < end ? setImmediate(spin) : console.log('done'); spin(); });"
    target = start(*subject.command(public_folder), "-e", script)
    assert target.stdout.readline() == "ready\n"
    attached = hookline.attach(target.pid, options=[*STALLS, "--max-overhead", "1%"])
    assert ask(target, "spin") == "done"
    report = attached.report()
    assert "partly_observed" in report.codes and report.row("loop_stall").get("seconds", 0) < 1


@for_each("subject", [build for build in NEWEST if build.version >= (22,)])
def test_the_other_young_collector_has_its_own_name(hookline, public_folder, subject):
    workload = workload_of(subject, public_folder, "--minor-ms")
    seen, account = workload.run(hookline)
    assert seen.by_label("gc", "collector").keys() == {"minor mark-sweep", "mark-compact"}
    workload.check(seen, account)


@for_each("subject", [build for build in builds("node") if build.form != STRIPPED])
def test_it_lives_if_it_moves_its_code_to_large_pages(hookline, public_folder, subject):
    report = hookline.run(*subject.command(public_folder), "--use-largepages=silent", "--expose-gc", "-p", "gc(), 'alive'")
    assert report.stdout == "alive\n" and (report.count("gc") or "code_copied" in report.codes)


@pytest.mark.parametrize(
    "words, name",
    [
        (["--require", "os", "--title", "secret", "{script}", "--token=secret"], "node server.js"),
        (["--max-old-space-size=64", "--", "{script}", "secret"], "node server.js"),
        (["-e", "'secret'"], "node -e"),
    ],
)
@for_each("subject", NEWEST)
def test_the_command_has_no_secrets(hookline, public_folder, tmp_path, subject, words, name):
    (script := tmp_path / "server.js").write_text("")
    report = hookline.run(*subject.command(public_folder), *(word.format(script=script) for word in words))
    (process,) = report.processes
    assert (process["command"], process["runtime_version"]) == (name, ".".join(map(str, subject.version)))
