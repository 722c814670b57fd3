"""`doctor` and `run` work on Debian's kernels. 6.1 has a stricter verifier, and only the fallback."""

import json
import re
import signal

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS

BACKEND = {"6.1": "perf", "6.12": "uprobe-multi"}


@pytest.fixture
def cases(build, copy):
    return copy(build("cases.c"))


def assert_has_every_feature(checks):
    assert {"strings", "libraries", "per-file", "verifier", "governor"} <= set(re.findall(r"(?m)^ok +(\S+)", checks)), checks


@pytest.mark.kernel("6.1")
def test_doctor_says_that_the_fallback_is_in_use(machine):
    checks = machine.execute(HOOKLINE, "doctor").stdout
    assert re.search(r"note +uprobe-multi +missing", checks)
    assert re.search(r"ok +perf +a test probe counted 100 of 100 \(in use\)", checks)
    assert_has_every_feature(checks)


@pytest.mark.kernel("6.12")
def test_doctor_says_that_both_backends_work(machine):
    checks = machine.execute(HOOKLINE, "doctor").stdout
    assert re.search(r"ok +uprobe-multi +a test probe counted 100 of 100 \(in use\)", checks)
    assert re.search(r"ok +perf +a test probe counted 100 of 100 \(the fallback\)", checks)
    assert_has_every_feature(checks)


def test_forks_execs_and_sandboxes_are_exact(machine, run, cases):
    report = run("--", "sh", "-c", f"{cases} workers; {cases} exec_on_thread {cases} ticks; {cases} strict_seccomp; true")
    assert report.count("app.tick") == 610 + 1005 + 1000
    assert (report.json["backend"], report.lost, report.codes) == (BACKEND[machine.version], NO_LOSS, set())


def test_spans_pair(run, cases):
    report = run("--", "sh", "-c", f"{cases} disorder; {cases} requests; true")
    assert report.row("app.work", what="outer")["seconds"] >= 0.03
    assert (report.count("app.request", status="404"), report.lost["unpaired"]) == (3, 3)


def test_gauges_keep_their_last_and_extreme_readings(run, build, copy):
    report = run("--adapter", copy(PROGRAMS / "levels.toml"), "--events", "tank.*", "--", copy(build("levels.c", "-pthread")), input=b"\n")
    own = json.loads(report.stdout.splitlines()[1])
    assert [[gauge["last"], gauge["min"], gauge["max"]] for gauge in report.processes[0]["gauges"]] == [own["balance"], own["cold"], own["warm"]]


def test_foreign_arguments_and_untouched_strings_are_read(machine, run, build, copy, folder):
    machine.shell(f"cat >{folder}/text", input=bytes(65532) + b"untouched\0")
    report = run("--adapter", copy(PROGRAMS / "foreign.toml"), "--follow=json", "--follow-to", "-", "--", copy(build("foreign.c")), f"{folder}/text")
    assert set(report.by_label("foreign.form", "value")) == {"-33", "44", "-2", "5", "11", "77"}
    assert report.by_label("foreign.text", "text") == {"untouched": 1, "": 2, "x" * 64: 1}
    streamed = [event["fields"]["text"] for event in map(json.loads, report.stdout.splitlines()) if event["name"] == "foreign.text"]
    assert streamed == ["untouched", "", "", "x" * 64]
    assert report.row("foreign.span", depth="1")["seconds"] >= 0.03


@pytest.mark.long
def test_a_library_with_large_static_tls_and_one_loaded_later_are_exact(run, build, copy, cases, plugin):
    large = copy(build("large_tls.c", "-shared", "-fPIC", "-DBYTES=20000", name="large.so"))
    report = run("--", "env", f"LD_PRELOAD={large}", "sh", "-c", f"{cases} ticks; {cases} load {plugin}; true")
    assert (report.count("app.tick"), report.count("build.tick"), report.codes) == (1000, 1, set())


@pytest.mark.long
def test_attach_counts_events_and_spans_from_then_on_and_closes_the_gate(machine, resident, program, fetch_report, folder):
    target = resident(program, 7)
    collector = machine.start(HOOKLINE, "attach", "--pid", target.pid, "--max-overhead", "off", "--json", f"{folder}/report.json")
    assert "watching" in collector.stderr.readline()
    ticks, spans = target.thread("tick", 300) - 7, target.work(20)
    collector.send_signal(signal.SIGINT)
    report = fetch_report(*collector.communicate())
    assert (report.count("app.tick"), report.count("app.work", what="chore"), report.lost) == (ticks, spans, NO_LOSS)
    assert (target.gate(), target.tick(1)) == (0, ticks + 8)
