"""The stream. The verifier follows its code only when it is asked for."""

import collections
import contextlib
import json
import signal

import pytest

from harness import HOOKLINE, NO_LOSS, ask


def test_fields_calls_and_the_timeline_come_down_the_ring(machine, build, copy, folder):
    program = copy(build("streamed.c"))
    outputs = f"--follow=json --follow-to - --json {folder}/report.json --folded /dev/null"
    output = machine.shell(f"printf 'f\\nc50\\n' | {HOOKLINE} run {outputs} -- sh -c '{program} >/dev/null'")
    lines = [json.loads(line) for line in output.splitlines()]
    assert collections.Counter(line["name"] for line in lines) == {"app.every": 2, "app.texts": 1, "app.query": 1, "method": 100, "class_load": 50}
    assert (lines[0]["fields"]["kind"], lines[2]["fields"]["last"], lines[3]["fields"]) == ("a b", 42, {"text": "select 7", "rows": 7})
    (process,) = json.loads(machine.shell(f"cat {folder}/report.json"))["processes"]
    assert sum(loads for *_, loads in process["timeline"]["slices"]) == 50


@pytest.fixture
def target(machine, build, copy):
    process = machine.start(copy(build("streamed.c")))
    ask(process, "?")
    return process


@pytest.fixture
def attach(machine, target, fetch_report, folder):
    """Watches the target for the length of a block, and adds the report to what it has yielded."""

    @contextlib.contextmanager
    def watching(*options):
        collector = machine.start(HOOKLINE, "attach", "--pid", target.pid, "--max-overhead", "off", "--json", f"{folder}/report.json", *options)
        assert "watching" in collector.stderr.readline()
        yield collector
        collector.send_signal(signal.SIGINT)
        collector.report = fetch_report(*collector.communicate())
        assert collector.returncode == 0

    return watching


@pytest.mark.long
def test_a_trace_and_text_lines_have_the_slow_spans_while_all_are_counted(machine, attach, target, folder):
    with attach("--follow", "--trace", f"{folder}/trace.json", "--slower-than", "20ms") as collector:
        delayed = int(ask(target, "q300"))
        ask(target, "w30000")
    *others, slow = (event for event in json.loads(machine.shell(f"cat {folder}/trace.json"))["traceEvents"] if event["ph"] == "X")
    assert len(others) <= delayed and slow["dur"] >= 30_000 and slow["args"] == {"text": "select 1", "rows": 1}
    assert 'text="select 1" rows=1' in collector.report.stdout
    assert (collector.report.count("app.query"), collector.report.lost) == (301, NO_LOSS)


@pytest.mark.long
def test_with_a_full_ring_streamed_plus_lost_equals_fired(machine, attach, target, folder):
    with attach("--follow=json", "--follow-to", f"{folder}/lines") as collector:
        collector.send_signal(signal.SIGSTOP)
        fired = int(ask(target, "s55000"))
        collector.send_signal(signal.SIGCONT)
    lost = collector.report.lost["ring_full"]
    streamed = int(machine.shell(f"wc -l <{folder}/lines")) - 1
    gap = json.loads(machine.shell(f"tail -n 1 {folder}/lines; rm {folder}/lines"))
    assert (gap["gap"], streamed + lost, collector.report.count("app.step")) == ({"ring_full": lost}, fired, fired)
