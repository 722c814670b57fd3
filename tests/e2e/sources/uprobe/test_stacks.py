"""--stacks in native code, in the stream, at its limits, and where it cannot work. runtimes/test_stacks_builds.py has the runtimes."""

import collections
import contextlib
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import HOOKLINE, PYTHON, RUNTIME, TIMEOUT, Report, execute, start, wait_until
from harness.stacks import CUT, SOURCES, own_stacks, pause_stacks, stacks_in
from harness.toolchains import compile_go, debian_go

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


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths.append(os.readlink(link))
    return paths


@pytest.mark.parametrize("language", ["c", "go"])
def test_names_outlast_a_program_whose_file_is_let_go(root, build, tmp_path, language):
    if language == "c":
        original, part, label = build("stacks/stacks.c", *WITH_FRAME_POINTERS), "", "whole"
    else:
        original, part, label = compile_go(debian_go(), SOURCES / "stacks.go", tmp_path / "built", "cgo"), "panic_and_collect", "main.planted"
    program, output, path = shutil.copy(original, tmp_path), tmp_path / "output", tmp_path / "report.json"
    run_and_wait = f"{program} {part} >>{output}; echo ended; read -r _"
    watcher = start(HOOKLINE, "run", *STACKS, "--json", path, "--", "sh", "-c", f"{run_and_wait}; {run_and_wait}; rm {program}")
    for _ in range(2):
        assert watcher.stdout.readline() == "ended\n"
        wait_until(lambda: program not in open_files(watcher.pid))
        print(file=watcher.stdin, flush=True)
    report = Report(path, *watcher.communicate(timeout=TIMEOUT))

    def past_the_probe(stacks):
        return sorted(frames[1:20] for frames in stacks.elements())

    assert past_the_probe(stacks_in(report.rows("exception", type=label))) == past_the_probe(own_stacks(output.read_text(), "exception", label))


def test_a_go_stack_is_bounded_however_long_its_names_are(hookline, tmp_path):
    names = [f"call{number}{'x' * 1000}" for number in range(4)]
    inlined = "".join(f"func {name}(depth int) {{ {callee}(depth) }}\n" for name, callee in zip(names, [*names[1:], "descend"]))
    descend = f"//go:noinline\nfunc descend(depth int) {{ if depth == 0 {{ panic(0) }}; {names[0]}(depth - 1) }}\n"
    (source := tmp_path / "long.go").write_text(f"package main\n{inlined}{descend}func main() {{ defer func() {{ recover() }}(); descend(120) }}\n")
    report = hookline.run(compile_go(debian_go(), source, tmp_path), options=STACKS)
    (frames,) = stacks_in(report.rows("exception"))
    assert frames[2].startswith("main.call3x") and max(len(frame.split()[0]) for frame in frames) == 256
    assert frames[-1] == CUT and len(frames) > 128 and len("".join(frames)) <= 128 * 1024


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
    assert "No event was lost, but some stacks are missing." in report.stdout + report.stderr


def test_the_waiting_whose_holder_has_no_room_is_told_of(hookline):
    report = hookline.run(*IN_PYTHON, "fill_and_hold_lock", 16_000, options=[*STACKS, "--events", "exception,lock_wait"])
    row, notice = report.row("lock_wait"), report.notice("stacks_missing")
    assert re.search(r"[1-9][\d.]* \w?s of waiting for the lock, in [\d,]+ samples?, has no holder, because there is room", notice), notice
    lost = sum(int(samples.replace(",", "")) for samples in re.findall(r"in ([\d,]+) sample", notice))
    assert lost + stacks_in([row], "holders").total() >= row["count"]  # each wait has at least one sample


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
