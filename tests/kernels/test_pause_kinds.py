"""Pauses are sorted into their two kinds on every kernel."""

import json

from harness import NO_LOSS, PROGRAMS


def test_the_operations_decide_the_kind_and_the_label(machine, build, copy, run, folder):
    machine.install(PROGRAMS / "stopping.toml")
    options = ["--adapter", PROGRAMS / "stopping.toml", "--follow=json", "--follow-to", f"{folder}/stream.json"]
    words = "stop go stop Dump go stop Dump Collect go stop Exit exit"
    report = run(*options, "--", "sh", "-c", f"echo {words} | {copy(build('stopping.c'))}")
    assert (report.count("gc_pause"), report.by_label("vm_pause", "operation")) == (1, {"none": 1, "Dump": 1})
    assert report.lost == NO_LOSS
    streamed = [json.loads(line)["fields"] for line in machine.shell(f"cat {folder}/stream.json").splitlines()]
    assert streamed == [{"operation": "none"}, {"operation": "Dump"}, {}]
