"""What the report page says of causes: findings, verdicts, memory over time and stacks."""

import json
import re

import pytest

from harness import ROOT
from harness.page import HOSTILE, HOSTILE_AS_SHOWN, drawn_at, legend, page_of, pausing, plotted, saved

pytest.importorskip("selenium", reason="python3-selenium is not installed")
from selenium.webdriver import Keys

MS = 1e6
MIB = 1 << 20


def slow(at_ms, took_ms, verdict, **evidence):
    return {"event": "gc_pause", "at_seconds": at_ms / 1000, "seconds": took_ms / 1000, "verdict": verdict, **evidence}


def judged(*slow_pauses, short=(), **members):
    return pausing(*sorted([*short, *((1000 * pause["at_seconds"], 1000 * pause["seconds"]) for pause in slow_pauses)]), slow_pauses=slow_pauses, **members)


def history(*mebibytes):
    """A reading each second."""
    return [[second * 10**9, level * MIB, level * MIB] for second, level in enumerate(mebibytes)]


def heap_limit(mebibytes):
    return [{"name": "heap_limit_bytes", "labels": {}, **dict.fromkeys(("last", "min", "max"), mebibytes * MIB)}]


def stack(count, *frames, **more):
    return {"count": count, "frames": frames, **more}


CHECKOUT = judged(
    slow(4200, 700, "safepoint", cause="Allocation Failure", to_safepoint_seconds=0.69, cpu_seconds=0.004, run_queue_seconds=0, major_faults=0, throttled=False),
    slow(1000, 150, "throttled", throttled=True, stack=["fill (cart.py:12)", "main (app.py:3)"]),
    slow(8000, 100, "throttled"),
    short=[(100 * n, 5) for n in range(10)],
    service="checkout",
)
LEAK = {
    "pid": 8,
    "events": [],
    "gauges": heap_limit(256),
    "killed_for_memory": True,
    "duration_seconds": 9.5,
    "memory": {"cgroup_limit_bytes": 320 * MIB, "heap_after_gc": history(*range(10, 210, 20))},
}
STACKS = {
    "pid": 9,
    "runtime": "cpython",
    "slow_pauses": [slow(100, 30, "work", stack=["build (app.py:40)", "main (app.py:3)"])],
    "events": [
        {"name": "exception", "labels": {"type": "KeyError"}, "count": 10, "stacks": [stack(6, "get (db.py:7)", "main (app.py:3)"), stack(2, "parse (io.py:9)", "[truncated]")]},
        {"name": "gc_cause", "labels": {"cause": "gc.collect()"}, "count": 3, "stacks": [stack(3, "tidy (app.py:20)", "main (app.py:3)")]},
        {
            "name": "lock_wait",
            "count": 10,
            "seconds": 0.4,
            "max_seconds": 0.3,
            "stacks": [stack(9, "often (app.py:50)", seconds=0.1), stack(1, "long (app.py:60)", seconds=0.3)],
            "holders": [stack(10, "crunch (app.py:70)", seconds=0.4)],
        },
        {"name": "method", "labels": {"method": "main"}, "count": 1},
    ],
    "calls": {"methods": ["main"], "paths": [[None, 0, 1, 5000]]},
}


def findings(browser):
    return browser.run("return [...document.querySelectorAll('.finding')].filter((one) => one.checkVisibility()).map((one) => one.dataset.code)")


def split(browser):
    return [(row["Verdict"], row["Pauses"], row["Time"], row["Share"]) for row in browser.rows("#verdict-table")]


def test_the_findings_come_first_with_the_gravest_on_top_and_each_leads_to_its_evidence(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(CHECKOUT, LEAK, STACKS, seconds=10)))
    assert findings(browser) == ["killed_for_memory", "heap_growth", "safepoint", "throttled", "lock_wait"]
    assert browser.is_in_view(".finding")
    text = browser.text("[data-code=safepoint]")
    assert "checkout (pid 7)" in text and "spent 690 ms waiting for a thread" in text and "-XX:+SafepointTimeout" in text

    browser.find("#pause-chart canvas").send_keys(Keys.END, *"+++")
    browser.find("#slow-table input").send_keys("nothing has this")
    browser.click("[data-code=throttled] a")
    assert browser.text("#slow-table .revealed").startswith("150 ms") and browser.is_in_view("#slow-table .revealed")
    assert "main (app.py:3)" in browser.text("#slow-table .details") and [1000 * MS, 150 * MS] in plotted(browser, "#pause-chart")
    browser.click("[data-code=heap_growth] a")
    assert browser.is_in_view("#memory-chart-0 canvas") and "pid 8" in browser.text("#memory-chart-0 h3")
    browser.click("#findings summary", "1 more finding")
    browser.click("[data-code=explicit_gc] a")
    assert "gc.collect()" in browser.text("#event-table .revealed") and browser.is_in_view("#event-table .details")


def test_a_stall_and_a_verdict_with_no_listed_pause_lead_to_their_own_evidence(browser, tmp_path):
    events = [
        {"name": "gc_cause", "labels": {"cause": "Warmup"}, "count": 90},
        {"name": "gc_cause", "labels": {"cause": "Allocation Stall"}, "count": 4},
        *({"name": name, "count": 2, "seconds": 0.4, "max_seconds": 0.3} for name in ("lock_wait", "loop_stall")),
    ]
    verdicts = {"work": {"count": 20, "seconds": 1.8}, "cpu_contention": {"count": 400, "seconds": 24}}
    busy = judged(*(slow(100 * n, 90, "work") for n in range(20)), pid=8, events=events, verdicts=verdicts, cpu_limit={"periods": 86, "throttled_periods": 72})
    browser.open(page_of(tmp_path, saved(judged(short=[(100, 5)]), busy, seconds=60)))
    evidence = {
        "cpu_contention": ("#verdict-table", "cpu_contention"),
        "cpu_limit": ("#process-table", "72 of 86"),
        "allocation_stall": ("#event-table", "Allocation Stall"),
        "lock_wait": ("#event-table", "lock_wait"),
        "loop_stall": ("#event-table", "loop_stall"),
    }
    assert findings(browser) == list(evidence)
    for code, (table, words) in evidence.items():
        browser.click(f"[data-code={code}] a")
        assert words in browser.text(f"{table} .revealed") and browser.is_in_view(f"{table} .revealed")


def test_many_findings_are_folded_and_many_heaps_leave_the_fullest_in_view(browser, tmp_path):
    workers = [judged(slow(100, 200 + pid, "work"), pid=pid, gauges=heap_limit(100), memory={"heap_after_gc": history(10 * pid)}) for pid in range(1, 8)]
    browser.open(page_of(tmp_path, saved(*workers)))
    assert len(findings(browser)) == 5 and "207 ms" in browser.text(".finding")
    browser.click("#findings summary", "2 more findings")
    assert len(findings(browser)) == 7
    assert re.findall(r"pid (\d)", browser.text("#memory")) == ["7", "6", "5"] and "has 4 more" in browser.text("#memory")


def test_stopped_time_is_split_by_verdict_and_each_slow_pause_has_its_evidence_and_its_mark(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(CHECKOUT, seconds=10)))
    assert browser.text("h1") == browser.rows("#process-table")[0]["Service"] == "checkout"
    assert browser.rows("#process-table")[0]["Verdict"] == "safepoint"
    assert split(browser) == [("safepoint", "1", "700 ms", "70%"), ("throttled", "2", "250 ms", "25%"), ("under 20 ms", "10", "50.0 ms", "5%")]
    titles = ["Verdict", "Cause", "To stop", "On CPU", "Run queue", "Faults", "Throttled", "Stack"]
    assert [[row[title] for title in titles] for row in browser.rows("#slow-table")] == [
        ["safepoint", "Allocation Failure", "690 ms", "4.00 ms", "0 ns", "0", "no", ""],
        ["throttled", "GC", "–", "–", "–", "–", "yes", "fill (cart.py:12)"],
        ["throttled", "GC", "–", "–", "–", "–", "", ""],
    ]

    colours = legend(browser, "#pause-chart")
    assert list(colours) == ["checkout (pid 7)", "safepoint", "throttled"] and len(plotted(browser, "#pause-chart")) == 13
    for at, took, verdicts in ((4200, 700, ["safepoint"]), (8000, 100, ["throttled"]), (500, 5, [])):
        drawn = drawn_at(browser, "#pause-chart", at * MS, took * MS)
        assert [name for name in ("safepoint", "throttled") if colours[name] in drawn] == verdicts
    browser.click("#slow-table td button", "4.200 s")
    assert "Verdict: safepoint" in browser.text("#pause-chart .readout")


def test_time_without_evidence_is_not_called_short_and_slow_pauses_need_no_timeline(browser, tmp_path):
    missed = judged(slow(100, 100, "work"), short=[(300, 60), (400, 1)])
    del missed["timeline"]
    polled = {"pid": 8, "events": [], "stopped_fraction": 0.039}
    browser.open(page_of(tmp_path, saved(missed, polled)))
    assert split(browser) == [("work", "1", "100 ms", "50%"), ("not judged", "–", "100 ms", "50%")]
    assert plotted(browser, "#pause-chart") == [[100 * MS, 100 * MS]] and "only the slow pauses" in browser.text("#pause-chart")


def test_the_heap_is_drawn_against_both_limits_up_to_a_kill(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(LEAK, seconds=10)))
    assert plotted(browser, "#memory-chart-0") == [[at, low] for at, low, _ in LEAK["memory"]["heap_after_gc"]]
    colours = legend(browser, "#memory-chart-0")
    marks = {"heap's limit, 256 MiB": (2e9, 256 * MIB), "cgroup's limit, 320 MiB": (2e9, 320 * MIB), "killed for memory at 9.500 s": (9.5e9, 100 * MIB)}
    for entry, point in marks.items():
        assert colours[entry] in drawn_at(browser, "#memory-chart-0", *point)
    assert not set(colours.values()) & drawn_at(browser, "#memory-chart-0", 2e9, 180 * MIB)
    browser.find("#memory-chart-0 canvas").send_keys(Keys.END)
    assert browser.text("#memory-chart-0 .readout") == "190 MiB heap after GC, at 9.000 s"


def test_resident_memory_stands_in_for_a_heap_and_a_distant_limit_does_not_flatten_it(browser, tmp_path):
    python = {"events": [], "memory": {"cgroup_limit_bytes": 64 << 30, "resident": [[0, 20 * MIB, 30 * MIB], [10**9, 9 * MIB, 9 * MIB]]}}
    browser.open(page_of(tmp_path, saved(python, {"pid": 8, "events": [], "killed_for_memory": True})))
    assert list(legend(browser, "#memory-chart-0")) == ["resident memory", "cgroup's limit, 64.0 GiB (above the chart)"]
    assert browser.run("return Chart.getChart(document.querySelector('#memory canvas')).scales.y.max") == 32 * MIB
    assert "(pid 8) was killed for memory at 1.000 s" in browser.text("#memory")


def test_the_flame_graph_shows_each_kind_of_stack_by_its_own_measure(browser, tmp_path):
    def widest_path(subject=None):
        if subject:
            browser.choose("#flame-subject", subject)
        browser.find("#flame canvas").send_keys(Keys.ESCAPE)
        path = []
        for _ in range(3):
            browser.press(Keys.DOWN)
            name, facts = browser.text("#flame .readout").split("\n")
            path.append(name)
        return list(dict.fromkeys(path)), facts

    browser.open(page_of(tmp_path, saved(STACKS, CHECKOUT, seconds=10)))
    browser.choose("#scope", "java Old (pid 9)")
    assert widest_path() == (["main"], "100% of the time: 1 call by this path, 5.00 µs in all, 5.00 µs in itself")
    assert widest_path("Exceptions") == (["main (app.py:3)", "get (db.py:7)", "[exception KeyError]"], "75% of the exceptions: 6 exceptions")
    assert "8 of 10 exceptions" in browser.text("#flame-coverage")
    assert widest_path("Explicit collections") == (["main (app.py:3)", "tidy (app.py:20)", "[gc_cause gc.collect()]"], "100% of the collections: 3 collections")
    assert widest_path("Lock waits") == (["long (app.py:60)", "[lock_wait]"], "75% of the time: 1 wait, 300 ms in all")
    browser.choose("#flame-weight", "Count")
    assert widest_path() == (["often (app.py:50)", "[lock_wait]"], "90% of the waits: 9 waits, 100 ms in all")
    assert widest_path("Lock holders")[0] == ["crunch (app.py:70)", "[holding the lock]"]
    assert widest_path("Slow pauses") == (["main (app.py:3)", "build (app.py:40)", "[gc_pause work]"], "100% of the time: 1 slow pause, 30.0 ms in all")
    browser.click("#method-table td button", "main")
    assert "1 call by this path" in browser.text("#flame .readout")
    browser.choose("#scope", "checkout (pid 7)")
    assert browser.text("#flame-subject") == "Slow pauses"


def test_stacks_open_under_their_rows(browser, tmp_path):
    many = {"name": "exception", "labels": {"type": "E"}, "count": 28, "stacks": [stack(n, f"f{n}") for n in range(1, 8)]}
    browser.open(page_of(tmp_path, saved({**STACKS, "events": [many, *STACKS["events"]]})))
    browser.click("#event-table td button", "2 stacks")
    lines = [line for line in browser.text("#event-table .details").splitlines() if line]
    assert lines[1:] == ["6 exceptions", "get (db.py:7)", "main (app.py:3)", "2 exceptions", "parse (io.py:9)", "[truncated]", "A stack was taken for 8 of 10 exceptions."]
    browser.press(Keys.ENTER)
    browser.click("#event-table td button", "2 stacks, 1 holder")
    assert re.search(r"1 wait, 300 ms\s+long.*held the lock.*10 samples, 400 ms\s+crunch", browser.text("#event-table .details"), re.DOTALL)
    browser.click("#event-table td button", "7 stacks")
    browser.click("#event-table .details button", "2 more stacks")
    assert re.findall(r"f(\d)", browser.text("#event-table .details")) == list("7654321")


def test_no_findings_is_said_plainly_and_only_of_what_was_judged(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(judged(short=[(100, 5)], memory={"heap_after_gc": history(*[10] * 10)}), seconds=10)))
    assert browser.text(".no-findings") == "No findings. Nothing in the pauses or the memory calls for action."
    assert split(browser) == [("under 20 ms", "1", "5.00 ms", "100%")] and browser.text("#slow-table") == ""

    browser.open(page_of(tmp_path, saved(judged(short=[(100, 5)], memory={"resident": history(*range(10, 1000, 100))}), seconds=10)))
    assert "Growth of memory could not be judged" in browser.text(".no-findings")

    browser.open(page_of(tmp_path, saved(pausing((100, 700)))))
    assert "no verdicts, so a slow pause would not be named" in browser.text(".no-findings")
    assert "No pause here was judged" in browser.text("#verdict-table")

    browser.open(page_of(tmp_path, json.loads((ROOT / "tests/fixtures/version1/report.json").read_text())))
    assert browser.text(".no-findings") == "No findings. Growth of memory could not be judged: the watch was too short, or the report has too few readings."
    assert len(plotted(browser, "#pause-chart")) == 40 and not re.search("NaN|undefined|null|false", browser.text("body"))


def test_services_causes_and_frames_stay_text(browser, tmp_path):
    events = [{"name": "exception", "labels": {"type": HOSTILE}, "count": 1, "stacks": [stack(1, HOSTILE)]}]
    process = judged(slow(100, 300, "work", cause=HOSTILE, stack=[HOSTILE]), service=HOSTILE, events=events, memory={"resident": history(1)})
    browser.open(page_of(tmp_path, saved(process)))
    browser.click(".finding a")
    browser.click("#event-table td button", "1 stack")
    browser.find("#flame canvas").send_keys(Keys.DOWN)
    for place in ("h1", ".finding .text", "#slow-table .details", "#event-table .details", "#flame .readout"):
        assert HOSTILE_AS_SHOWN in browser.text(place)
    assert browser.run("return document.querySelectorAll('img').length") == 0
    assert not re.search("[\x1b\u202e]", browser.text("body") + browser.driver.title)
