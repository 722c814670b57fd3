"""--follow, --trace and a report's timeline have each event, or a gap in its place."""

import collections
import json
import math
import re
import shutil
import signal
import time
from datetime import datetime

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS, PYTHON, RUNTIME, TIMEOUT, ask, execute, need, start, wait_until

EXACT = ["--max-overhead", "off"]


@pytest.fixture
def program(build, tmp_path):
    return shutil.copy(build("streamed.c"), tmp_path)


@pytest.fixture
def target(root, program):
    process = start(program)
    ask(process, "?")
    return process


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def events_of(trace, phase=None):
    return [event for event in json.loads(trace.read_bytes())["traceEvents"] if phase in (None, event["ph"])]


def names_in(trace, kind):
    return {event["tid"]: event["args"]["name"] for event in events_of(trace, "M") if event["name"] == kind}


def extent(event):
    begin = round(event["ts"] * 1000)
    return begin, begin + round(event["dur"] * 1000)


def assert_spans_nest(trace):
    open_until = collections.defaultdict(list)
    for event in sorted(events_of(trace, "X"), key=lambda event: (event["ts"], -event["dur"])):
        (begin, end), stack = extent(event), open_until[event["tid"]]
        while stack and stack[-1] <= begin:
            stack.pop()
        assert not stack or end <= stack[-1], event
        stack.append(end)


def test_json_lines_have_every_field_and_the_thread(each_backend, program, tmp_path):
    before = time.time()
    report = each_backend.run(program, options=["--follow=json", "--follow-to", tmp_path / "lines"], input="f\n")
    text = (tmp_path / "lines").read_text()
    ordinary, odd, texts, query = lines = lines_of(text)
    assert text.isascii() and "\x1b" not in text
    assert ordinary["fields"] == {
        "small": -5, "large": 2**64 - 1, "flag": True, "ratio": 0.25, "pointer": "0x1234",
        "note": '</script>"\x1b[31m\ufffd\n', "kind": "a b",
    }
    assert (odd["fields"]["ratio"], odd["fields"]["note"], odd["fields"]["kind"]) == ("nan", "", "")
    cut = "x" * 256 + "…"
    assert texts["fields"] == {"first": cut, "second": cut, "third": "x" * 116 + "…", "fourth": "…", "last": 42}
    assert (query["name"], query["fields"]) == ("app.query", {"text": "select 7", "rows": 7})
    assert query["seconds"] == report.row("app.query")["seconds"] >= 0.002
    assert (ordinary["thread"], query["thread"]) == ("streamed", 'wor"ker\x1b[2J')
    assert ordinary["tid"] == int(report.stdout) != query["tid"]
    for line in lines:
        assert (line["pid"], line["command"], line["runtime"]) == (int(report.stdout), "streamed", "hookline")
        assert before < datetime.fromisoformat(line["time"]).timestamp() < time.time()
    assert report.lost == NO_LOSS


def test_run_follows_on_standard_error_where_a_targets_text_stays_text(hookline, program):
    report = hookline.run(program, options=["--follow"], input="f\n")
    assert report.stdout.strip().isdigit()
    assert "\x1b" not in report.stderr
    assert r'pointer=0x1234 note="</script>\"\x1b[31m�\x0a" kind="a b"' in report.stderr
    assert 'note="" kind=""' in report.stderr
    assert re.search(r'wor"ker\\x1b\[2J +app.query +[\d.]+ ms  text="select 7" rows=7\n', report.stderr)


def test_attach_prints_an_event_as_it_comes_and_ends_with_its_reader(hookline, target):
    watch = hookline.attach(target.pid, options=["--follow=json"])
    ask(target, "s1")
    assert json.loads(watch.process.stdout.readline())["fields"]["number"] == 0
    watch.process.stdout.close()
    ask(target, "s1")
    assert watch.process.wait(TIMEOUT) == 0
    assert "app.step" in watch.process.stderr.read()


def test_a_full_ring_is_a_counted_gap_and_holds_up_nobody(hookline, target, tmp_path):
    trace = tmp_path / "trace.json"
    watch = hookline.attach(target.pid, options=["--follow=json", "--trace", trace, *EXACT])
    ask(target, "s60000")  # while nobody reads
    lines = [json.loads(watch.process.stdout.readline()) for _ in range(40_000)]
    ask(target, "s10")
    fired = int(ask(target, "s60000"))
    watch.process.send_signal(signal.SIGINT)
    lines += lines_of(watch.process.stdout.read())
    report = watch.report(interrupt=False)

    gaps = [line["gap"]["ring_full"] for line in lines if "gap" in line]
    assert len(gaps) >= 2 and sum(gaps) == report.lost["ring_full"]
    assert report.count("app.step") == fired
    expected = 0
    for line in lines:
        assert "gap" in line or line["fields"]["number"] == expected
        expected += line["gap"]["ring_full"] if "gap" in line else 1
    assert expected == fired
    assert [event["args"]["ring_full"] for event in events_of(trace, "b")] == gaps
    assert [events for *_, events in report.processes[0]["timeline"]["gaps"]] == gaps


def test_the_probes_go_at_the_end_even_if_nobody_reads_the_last_lines(hookline, target):
    watch = hookline.attach(target.pid, options=["--follow", *EXACT])
    ask(target, "s1000")
    assert ask(target, "o") == "1"
    watch.process.send_signal(signal.SIGINT)
    wait_until(lambda: ask(target, "o") == "0")
    assert watch.process.poll() is None
    assert watch.report(interrupt=False).stdout.count("app.step") == 1000


def test_short_spans_never_reach_the_ring_and_are_still_counted(hookline, target):
    watch = hookline.attach(target.pid, options=["--follow=json", "--slower-than", "20ms", *EXACT])
    watch.process.send_signal(signal.SIGSTOP)  # so that they would fill it
    delayed = int(ask(target, "q300000"))
    ask(target, "w30000"), ask(target, "s1")
    watch.process.send_signal(signal.SIGCONT)
    report = watch.report()
    *others, slow, step = lines_of(report.stdout)
    assert len(others) <= delayed
    assert (slow["fields"]["rows"], step["name"]) == (1, "app.step")
    assert (report.count("app.query"), report.lost) == (300_001, NO_LOSS)


@pytest.mark.alone
def test_a_rest_of_the_governor_is_a_gap(hookline, target):
    watch = hookline.attach(target.pid, options=["--follow=json", "--slower-than", "1h"])
    for _ in range(10):
        ask(target, "q50000")
    report = watch.report()
    gaps = [line for line in lines_of(report.stdout) if line["gap"] == {"not_observed": "app.query"}]
    unobserved = (1 - report.row("app.query")["observed_fraction"]) * report.processes[0]["duration_seconds"]
    assert sum(gap["seconds"] for gap in gaps) == pytest.approx(unobserved, rel=0.05)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_trace_is_valid_while_it_grows_and_after_a_signal(hookline, target, tmp_path, ending):
    trace = tmp_path / "trace.json"
    watch = hookline.attach(target.pid, options=["--trace", trace, "--methods", *EXACT])
    ask(target, "f"), ask(target, "x"), ask(target, "c100"), ask(target, "s1")
    wait_until(lambda: trace.exists() and trace.read_text().endswith('x\\u2026"}}\n]}\n'))
    watch.process.send_signal(ending)
    watch.process.wait(TIMEOUT)

    assert names_in(trace, "process_name") == {target.pid: "streamed"}
    assert sorted(names_in(trace, "thread_name").values()) == ["streamed", 'wor"ker\x1b[2J']
    assert collections.Counter(event["name"] for event in events_of(trace, "X")) == {"outer": 100, "inner": 100, "app.query": 2}
    assert [event["args"]["text"] for event in events_of(trace, "b")] == ["second"]
    assert [event["args"] for event in events_of(trace, "i") if event["name"] == "class_load"] == [{"class": "Loaded"}] * 100
    assert_spans_nest(trace)


def test_a_trace_that_outgrows_its_disk_stays_valid_and_costs_no_other_output(root, target, tmp_path):
    trace, saved = tmp_path / "trace.json", tmp_path / "report.json"
    collector = start("prlimit", "--fsize=200000", HOOKLINE, "attach", "--pid", target.pid, "--trace", trace, "--json", saved, *EXACT)
    assert "watching" in collector.stderr.readline()
    ask(target, "s2000")
    collector.send_signal(signal.SIGINT)
    _, errors = collector.communicate(timeout=TIMEOUT)
    assert collector.returncode == 1 and f"cannot write {trace}" in errors
    assert 0 < len(events_of(trace, "i")) < 2000
    assert '"count":2000' in saved.read_text()


def test_a_command_that_cannot_run_leaves_an_older_trace_alone(root, tmp_path):
    (trace := tmp_path / "trace.json").write_text("older")
    execute(HOOKLINE, "run", "--trace", trace, "--", tmp_path / "missing", status=127)
    assert trace.read_text() == "older"


@pytest.mark.parametrize("strategy", ["per-process", "per-file"])
def test_processes_share_one_clock_also_in_a_pid_namespace(hookline, program, tmp_path, strategy):
    trace = tmp_path / "trace.json"
    script = f"for turn in 1 2 3; do printf 'f\\nw1000\\nt\\n' | {program}; done"
    options = ["--trace", trace, "--events", "app.query", "--attach", strategy]
    report = hookline.run("sh", "-c", script, options=options, through=["unshare", "-pf", "--mount-proc"])
    pids = [int(line) for line in report.stdout.split()[::3]]
    spans = sorted(events_of(trace, "X"), key=extent)
    assert [event["pid"] for event in spans] == [pid for pid in pids for _ in range(2)]
    threads = [int(line) for line in report.stdout.split()[2::3]]
    assert [event["tid"] for event in spans] == [tid for pair in zip(threads, pids) for tid in pair]
    assert all(extent(earlier)[1] < extent(later)[0] for earlier, later in zip(spans, spans[1:]))
    assert names_in(trace, "process_name") == dict.fromkeys(pids, "streamed")


def test_only_what_is_streamed_leaves_the_lane(hookline, build, tmp_path):
    program = build("streamed.c", *RUNTIME, "-lstdc++")

    def paths(*options):
        report = hookline.run(program, options=["--filter", "inner", *options], input="c500\n")
        assert (report.count("method"), report.count("class_load")) == (500, 500)
        return report.row("method")["path"], report.row("class_load")["path"], "timeline" in report.processes[0]

    assert paths() == ("lane", "lane", False)
    assert paths("--html", tmp_path / "page.html") == ("lane", "uprobe", True)
    assert paths("--trace", tmp_path / "trace.json") == ("uprobe", "uprobe", True)
    assert [event["name"] for event in events_of(tmp_path / "trace.json", "X")] == ["inner"] * 500


@pytest.mark.alone
def test_pauses_on_the_timeline_match_the_jvms_log_in_number_and_order(hookline, tmp_path):
    need("java", "javac")
    execute("javac", "-d", tmp_path, PROGRAMS / "Account.java")
    log, trace = tmp_path / "gc.log", tmp_path / "trace.json"
    flags = ["-XX:+UseG1GC", "-Xmx96m", f"-Xlog:safepoint:file={log}:timemillis", f"-Xlog:class+load:file={tmp_path}/classes.log"]
    report = hookline.run("java", *flags, "-cp", tmp_path, "Account", "collections", options=["--trace", trace])

    # A line is logged at its pause's end, with the time in whole milliseconds. -Xlog:gc can have two for one pause.
    lines = re.findall(r'^\[(\d+)ms\] Safepoint "(?:G1|CollectFor).* Total: (\d+) ns', log.read_text(), re.M)
    logged = [(int(end) * 10**6, int(length)) for end, length in lines]
    pauses = [event for event in events_of(trace, "X") if event["name"] == "gc_pause"]
    assert len(pauses) == len(logged) > 5
    started = int(json.loads(trace.read_bytes())["otherData"]["started_unix_ns"])
    begins = [started + extent(event)[0] for event in pauses]
    for begin, (logged_end, _), following in zip(begins, logged, [*begins[1:], math.inf]):
        assert begin - 10**6 <= logged_end < following
    assert sum(event["dur"] * 1000 for event in pauses) >= 0.9 * sum(length for _, length in logged)
    assert {names_in(trace, "thread_name")[event["tid"]] for event in pauses} == {"VM Thread"}
    assert_spans_nest(trace)

    timeline = report.processes[0]["timeline"]
    assert len(timeline["pauses"]) == len(logged)
    loaded = len((tmp_path / "classes.log").read_text().splitlines())
    assert len([event for event in events_of(trace, "i") if event["name"] == "class_load"]) == loaded


def test_python_with_probes_and_the_bridge_streams_each_collection_once(hookline, tmp_path):
    trace = tmp_path / "trace.json"
    script = "import gc, os, hookline; [gc.collect() for _ in range(5)]; print(sum(s['collections'] for s in gc.get_stats()), flush=True); os._exit(0)"
    report = hookline.run(PYTHON, "-c", script, options=["--trace", trace, "--filter", "nothing"])
    spans = collections.Counter(event["name"] for event in events_of(trace, "X"))
    assert spans == {"gc": int(report.stdout), "gc_pause": int(report.stdout), "class_load": report.count("class_load")}
    assert not events_of(trace, "b")
    assert_spans_nest(trace)


@pytest.mark.parametrize(
    "options, message",
    [
        (["--slower-than", "1ms"], "--slower-than narrows --follow and --trace"),
        (["--follow", "--slower-than", "10"], "bad duration '10'"),
        (["--follow", "--json", "-"], "--follow=json"),
        (["--trace", "same", "--json", "same"], "would both write to same"),
    ],
)
def test_a_mistake_in_the_streams_options_is_a_usage_error(root, target, tmp_path, options, message):
    assert message in execute(HOOKLINE, "attach", "--pid", target.pid, *options, status=2, cwd=tmp_path).stderr


def test_a_follow_file_with_no_event_still_replaces_an_earlier_one(hookline, tmp_path):
    (path := tmp_path / "events.json").write_text("of an earlier run\n")
    hookline.run("true", options=["--follow=json", "--follow-to", path])
    assert path.read_text() == ""
