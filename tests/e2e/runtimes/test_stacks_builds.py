"""On every build, --stacks gives the runtime's own traceback, and gc_cause tells an explicit collection apart."""

import re

from harness import account_in
from harness.builds import AS_IS, builds, for_each
from harness.stacks import CUT, SOURCES, own_stacks, pause_stacks, stacks_in
from harness.toolchains import compile_go

STACKS = ["--stacks"]
WITH_LOCK = [build for build in builds("cpython") if not build.is_free_threaded]
GO_BUILDS = [build for build in builds("go") if build.form in (AS_IS, "cgo_pie_stripped")]


def run_python(hookline, folder, build, part, options=STACKS):
    return hookline.run(*build.command(folder), "-BIS", SOURCES / "stacks.py", part, options=options)


def assert_causes_add_up(report):
    by_collector = {}
    for row in report.rows("gc_cause"):
        collector = row["labels"]["collector"]
        by_collector[collector] = by_collector.get(collector, 0) + row["count"]
    assert by_collector == report.by_label("gc", "collector")


@for_each("subject", builds("cpython"))
def test_python(hookline, public_folder, subject):
    report = run_python(hookline, public_folder, subject, "raise_and_collect")
    assert stacks_in(report.rows("exception", type="Planted")) == own_stacks(report.stdout, "exception", "Planted")
    explicit = own_stacks(report.stdout, "gc_cause", "gc.collect()")
    assert stacks_in(report.rows("gc_cause")) == explicit
    # The collections at its exit are not explicit.
    assert report.count("gc_cause", cause="gc.collect()") == explicit.total() < report.count("gc_cause")
    assert_causes_add_up(report)
    assert sum(stacks_in(report.rows("exception")).values()) == report.count("exception")
    assert not report.codes & {"stacks_missing", "stacks_unavailable"}
    if not subject.is_free_threaded:
        (own,) = own_stacks(report.stdout, "gc_pause")
        assert ("gc.collect()", list(own)) in [(pause["cause"], pause["stack"]) for pause in report.processes[0]["slow_pauses"]]


@for_each("subject", WITH_LOCK)
def test_python_names_who_waits_for_its_lock_and_who_holds_it(hookline, public_folder, subject):
    report = run_python(hookline, public_folder, subject, "hold_lock", [*STACKS, "--events", "lock_wait"])
    row = report.row("lock_wait")
    assert own_stacks(report.stdout, "lock_wait").keys() <= stacks_in([row]).keys()
    assert own_stacks(report.stdout, "holder").keys() <= stacks_in([row], "holders").keys()
    assert sum(stacks_in([row]).values()) == row["count"]
    assert abs(sum(stack["seconds"] for stack in row["stacks"]) - row["seconds"]) < 1e-6


@for_each("subject", WITH_LOCK[-1:])
def test_a_holder_that_is_running_gets_no_frames_that_it_never_had(hookline, public_folder, subject):
    report = run_python(hookline, public_folder, subject, "contend", [*STACKS, "--events", "lock_wait"])
    chains = {" ".join(re.match(r"\S*\.(\w+|<module>) ", frame + " ")[1] for frame in frames) for frames in stacks_in(report.rows("lock_wait"), "holders") if "spin_" in frames[0]}
    assert chains and all(re.fullmatch("((spin_inside ){0,4}spin_left|spin_right) run _bootstrap_inner _bootstrap", chain) for chain in chains), chains


@for_each("subject", WITH_LOCK)
def test_a_generator_that_has_just_yielded_does_not_pass_for_a_whole_holder(hookline, public_folder, subject):
    report = run_python(hookline, public_folder, subject, "contend_with_generator", [*STACKS, "--events", "lock_wait"])
    holders = stacks_in(report.rows("lock_wait"), "holders")
    assert holders and not [frames for frames in holders if "yield_forever" in frames[-1]]


def as_go_prints(frames):
    """Go leaves out a generic function's types. The probe in gopanic stands before the line that runs deferred calls."""
    return tuple(re.sub(r"^(runtime\.gopanic .*):\d+", r"\1", re.sub(r"(?<=\w)\[.*\]", "[...]", frame)) for frame in frames)


def without_inner(function):
    def change(frames):
        assert frames[0].startswith(f"{function} ("), frames
        return tuple(frames[1:])

    return change


@for_each("subject", GO_BUILDS)
def test_go(hookline, public_folder, subject):
    program = compile_go(subject.program, SOURCES / "stacks.go", public_folder / str(subject), subject.form)
    report = hookline.run(program, "panic_and_collect", options=STACKS)
    for row in report.rows("exception"):
        own = {as_go_prints(frames): count for frames, count in own_stacks(report.stdout, "exception", row["labels"]["type"]).items()}
        found = stacks_in([row], change=as_go_prints)
        # The limit is on frames in the machine, to which the inlined ones are added.
        assert {(*frames[:128], CUT) if frames[-1] == CUT else frames: count for frames, count in found.items()} == own
    assert report.count("exception") == report.stdout.count('"exception"')
    assert stacks_in(report.rows("gc_cause"), change=without_inner("runtime.GC")) == own_stacks(report.stdout, "gc_cause", "runtime.GC()")
    account = account_in(report.stderr)
    assert report.by_label("gc_cause", "cause") == {"runtime.GC()": account["forced"], "heap": account["automatic"]}
    assert_causes_add_up(report)

    report = hookline.run(program, "pause", options=STACKS, env={"GODEBUG": "asyncpreemptoff=1"})
    (own,) = own_stacks(report.stdout, "vm_pause")
    found = [frames for frames in pause_stacks(report) if frames[-len(own) :] == own]
    assert found and [frame.split()[0] for frame in found[0][: -len(own)]][-2:] == ["runtime.startTheWorld", "runtime.ReadMemStats"], pause_stacks(report)


@for_each("subject", builds("ruby"))
def test_ruby_has_the_file_and_line_of_an_exception(hookline, public_folder, subject):
    report = hookline.run(*subject.command(public_folder), "--disable-gems", SOURCES / "stacks.rb", options=STACKS)
    for name in ("Planted", "ZeroDivisionError"):
        own = {(*frames, CUT): count for frames, count in own_stacks(report.stdout, "exception", name).items()}
        assert stacks_in(report.rows("exception", type=name)) == own
    assert report.count("gc_cause", cause="GC.start") == 2
    assert_causes_add_up(report)
    assert "gc_cause lacks stacks" in report.notice("stacks_unavailable")


@for_each("subject", builds("php"))
def test_php(hookline, public_folder, subject):
    report = hookline.run(*subject.command(public_folder), "-n", SOURCES / "stacks.php", options=STACKS)
    assert stacks_in(report.rows("exception")) == own_stacks(report.stdout, "exception", "Shop\\Planted")
    account = account_in(report.stderr)
    (own,) = own_stacks(report.stdout, "gc_cause", "gc_collect_cycles()")
    assert stacks_in(report.rows("gc_cause")) == {own: account["forced"]} and own in pause_stacks(report)
    assert report.count("gc_cause", cause="gc_collect_cycles()") == account["forced"]
    assert report.count("gc_cause", cause="automatic") >= account["automatic"] > 0
    assert_causes_add_up(report)
