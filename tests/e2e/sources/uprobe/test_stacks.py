"""--stacks in native code, in the stream, at its limits, and where it cannot work. runtimes/test_stacks_builds.py has the runtimes."""

import collections
import json
import shutil
from pathlib import Path

import pytest

from harness import HOOKLINE, PYTHON, RUNTIME, execute, start, wait_until
from harness.stacks import CUT, SOURCES, own_stacks, pause_stacks, stacks_in

STACKS = ["--stacks"]
IN_PYTHON = [PYTHON, "-BIS", SOURCES / "stacks.py"]
WITH_FRAME_POINTERS = ["-rdynamic", "-fno-omit-frame-pointer"]
ADAPTER = """
version = 1
runtime = "shop"
provider = "shop"
event = [{name = "exception", probe = "fail", labels.type = "{str(arg0)}"},
         {name = "exception", probe = "fail(ptr)", labels.type = "{str(arg0)} at the start"}]
files = ["stacks"]
"""


def cut_after(function, stacks):
    return {(*frames[: frames.index(function) + 1], CUT): count for frames, count in stacks.items()}


@pytest.mark.parametrize("library", [[], [*RUNTIME, "-lstdc++"]], ids=["alone", "with_the_lane"])
def test_own_hooks_have_the_programs_own_backtrace(each_backend, build, library):
    report = each_backend.run(build("stacks/stacks.c", *WITH_FRAME_POINTERS, *library), options=STACKS)
    assert stacks_in(report.rows("exception", type="whole")) == own_stacks(report.stdout, "exception", "whole")
    assert stacks_in(report.rows("exception", type="cut")) == cut_after("without_frame_pointer", own_stacks(report.stdout, "exception", "cut"))
    assert stacks_in(report.rows("lock_wait")) == own_stacks(report.stdout, "lock_wait")
    assert pause_stacks(report) == list(own_stacks(report.stdout, "gc_pause")) and report.count("gc_pause") == 1


def test_without_frame_pointers_only_the_function_that_fired_is_shown(hookline, build):
    report = hookline.run(build("stacks/stacks.c", "-rdynamic", "-fomit-frame-pointer"), options=STACKS)
    assert stacks_in(report.rows("exception")) == {("fail", CUT): report.count("exception")}


def test_an_adapters_probes_have_native_stacks(hookline, build, tmp_path):
    (tmp_path / "shop.toml").write_text(ADAPTER)
    report = hookline.run(build("stacks/stacks.c", *WITH_FRAME_POINTERS), options=[*STACKS, "--adapter", tmp_path / "shop.toml"])
    (process,) = (process for process in report.processes if process["runtime"] == "shop")
    for label in ("whole", "whole at the start"):
        rows = [row for row in process["events"] if row["labels"] == {"type": label}]
        assert stacks_in(rows) == own_stacks(report.stdout, "exception", "whole")


def test_names_outlast_the_programs_file(hookline, build, tmp_path):
    program = shutil.copy(build("stacks/stacks.c", *WITH_FRAME_POINTERS), tmp_path)
    report = hookline.run("sh", "-c", f"{program}; rm {program}", options=STACKS)
    assert stacks_in(report.rows("exception", type="whole")) == own_stacks(report.stdout, "exception", "whole")


def test_attach_to_a_forked_worker(hookline):
    parent = start(*IN_PYTHON, "fork")
    children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")
    wait_until(children.read_text)
    worker = int(children.read_text())
    attached = hookline.attach(worker, options=[*STACKS, "--events", "exception,lock_wait", "--max-overhead", "off"])
    output, _ = parent.communicate("\n")
    report = attached.report(interrupt=False)
    assert stacks_in(report.rows("exception", type="Planted")) == own_stacks(output, "exception", "Planted")
    row = report.row("lock_wait")
    assert sum(stacks_in([row]).values()) == row["count"]
    assert own_stacks(output, "holder").keys() <= stacks_in([row], "holders").keys()


def test_follow_shows_each_events_stack(hookline, tmp_path):
    lines = tmp_path / "lines"
    report = hookline.run(*IN_PYTHON, "raise_and_collect", options=[*STACKS, "--follow=json", "--follow-to", lines])
    events = [json.loads(line) for line in lines.read_text().splitlines()]
    raised = collections.Counter(tuple(event["stack"]) for event in events if event.get("fields") == {"type": "Planted"})
    assert raised == own_stacks(report.stdout, "exception", "Planted")
    pauses = [event for event in events if event.get("name") == "gc_pause"]
    assert all(("stack" in pause) == (pause["seconds"] >= 0.02) for pause in pauses)
    assert own_stacks(report.stdout, "gc_pause").keys() <= {tuple(pause.get("stack", [])) for pause in pauses}

    report = hookline.run(*IN_PYTHON, "collect", options=[*STACKS, "--follow", "--events", "gc_cause"])
    (own,) = own_stacks(report.stdout, "gc_cause", "gc.collect()")
    assert "cause=gc.collect()\n" + "".join(f"    at {frame}\n" for frame in own) in report.stderr


def test_the_events_past_the_limit_of_stacks_are_counted_and_told_of(hookline):
    places, limit = 16_000, 15_360
    report = hookline.run(*IN_PYTHON, "raise_in_new_places", places, options=[*STACKS, "--events", "exception"])
    stacks = stacks_in(report.rows("exception"))
    missing = report.count("exception") - stacks.total()
    assert report.count("exception", type="Planted") == places and missing >= places - limit and len(stacks) == limit
    assert f"{missing:,} events have no stack, because there is room for only {limit:,}" in report.notice("stacks_missing")


def test_without_the_option_there_are_no_stacks(hookline):
    report = hookline.run(*IN_PYTHON, "pause")
    assert report.count("gc_cause", cause="gc.collect()") == 1
    assert not stacks_in([*report.rows("gc_cause"), *report.rows("exception")]) and set(pause_stacks(report)) == {()}


def test_a_runtime_that_compiles_its_code_says_that_it_has_none(hookline):
    report = hookline.run("java", "-Xshare:auto", "-version", options=STACKS)
    assert report.count("class_load") and "it has no stacks" in report.notice("stacks_unavailable")


def test_it_is_refused_where_it_cannot_work(root):
    for command in ("serve", "top"):
        assert f"'--stacks' is not an option of {command}" in execute(HOOKLINE, command, "--stacks", status=2).stderr
    without_rights = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    refusal = execute(*without_rights, HOOKLINE, "run", "--stacks", "--", PYTHON, "-c", "print('ran')", status=None)
    assert refusal.returncode != 0 and "--stacks needs BPF" in refusal.stderr and not refusal.stdout
