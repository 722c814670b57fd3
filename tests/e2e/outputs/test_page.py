"""The page of --html, in a real browser. After each test, its console is empty and it has asked for nothing."""

import os
import re
from types import SimpleNamespace

import pytest

from harness import NO_LOSS, PROGRAMS, ROOT, Hookline, account_in, execute, need
from harness.page import HOSTILE, HOSTILE_AS_SHOWN, number, page_of, plotted, saved, time_axis

pytest.importorskip("selenium", reason="python3-selenium is not installed")
from selenium.webdriver import ActionChains, Keys


@pytest.fixture(scope="module")
def record(public_folder, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("loading BPF programs needs root")
    need("javac", "java")
    classes = tmp_path_factory.mktemp("classes")
    execute("javac", "-d", classes, ROOT / "examples/java/Churn.java", PROGRAMS / "Calls.java")

    def run(*command, options=()):
        folder = tmp_path_factory.mktemp("page")
        report = Hookline(folder).run(*command, options=["--html", folder / "page.html", *options], cwd=classes)
        return SimpleNamespace(report=report, page=folder / "page.html")

    return run


@pytest.fixture(scope="module")
def churn(record):
    """Two JVMs, one after the other, of which only the second prints its account."""
    return record("sh", "-c", "java -Xmx64m -XX:+UseG1GC Churn 60 >/dev/null; java -Xmx64m -XX:+UseSerialGC Churn 300; true")


@pytest.fixture(scope="module")
def calls(record):
    return record("java", "-Xint", "Calls", 300, options=["--filter", "Calls.*"])


def rounded(value):
    return pytest.approx(value, rel=0.0051)


def pauses_of(process):
    """Of both kinds."""
    rows = [row for row in process["events"] if row["name"] in ("gc_pause", "vm_pause") and row["count"]]
    return {member: total(row[member] for row in rows) for member, total in (("count", sum), ("seconds", sum), ("max_seconds", max))}


def timeline_pauses(process):
    return sorted(process["timeline"]["pauses"] + process["timeline"].get("vm_pauses", []))


def name_of(process):
    return f"{process['command']} (pid {process['pid']})"


def test_the_highlights_and_tables_have_the_numbers_of_the_json_report(browser, churn):
    browser.open(churn.page)
    processes = churn.report.processes
    worst = max(processes, key=lambda process: process["stopped_fraction"])
    assert number(browser.text("[data-topic=paused] .figure")) == rounded(worst["stopped_fraction"])
    assert browser.text("[data-topic=paused] .subject") == name_of(worst)
    longest = max(processes, key=lambda process: pauses_of(process)["max_seconds"])
    at_ns, _ = max(timeline_pauses(longest), key=lambda pause: pause[1])
    assert number(browser.text("[data-topic=longest] .figure")) == rounded(pauses_of(longest)["max_seconds"])
    assert browser.text("[data-topic=longest] .subject") == name_of(longest)
    assert number(browser.text("[data-topic=longest] p:last-child").removeprefix("It began at")) == pytest.approx(at_ns / 1e9, abs=0.00051)

    expected = [(process, row) for process in processes for row in process["events"]]
    shown = browser.rows("#event-table")
    assert len(shown) == len(expected) > 4
    for cells, (process, row) in zip(shown, expected):
        assert (cells["Event"], cells["Process"], number(cells["Count"])) == (row["name"], name_of(process), row["count"])
        for title, member in {"Total": "seconds", "p50": "p50_seconds", "p99": "p99_seconds", "Max": "max_seconds"}.items():
            assert number(cells[title]) == rounded(row[member]) if member in row and row["count"] else cells[title] in ("–", "0 ns")
    assert [row["Text"] for row in browser.rows("#notice-table")] == [notice["text"] for notice in churn.report.json["notices"]]


def test_the_charts_hold_every_pause_and_load_of_the_chosen_processes(browser, churn):
    def check(processes):
        pauses = [pause for process in processes for pause in timeline_pauses(process)]
        assert sorted(plotted(browser, "#pause-chart")) == sorted(pauses) != []
        assert sum(y or 0 for _, y in plotted(browser, "#paused-chart")) / 1e9 == rounded(sum(pauses_of(process)["seconds"] for process in processes))
        assert sum(y or 0 for _, y in plotted(browser, "#distribution")) == sum(pauses_of(process)["count"] for process in processes)
        assert sum(number(row["Time"]) for row in browser.rows("#verdict-table")) == rounded(sum(pauses_of(process)["seconds"] for process in processes))
        assert sum(y or 0 for _, y in plotted(browser, "#class-chart")) == sum(churn.report.count("class_load", process["pid"]) for process in processes)

    browser.open(churn.page)
    check(churn.report.processes)
    serial = max(churn.report.processes, key=lambda process: process["timeline"]["slices"][0][0])
    browser.click(f"#process-table tr:nth-child({[row['PID'] for row in browser.rows('#process-table')].index(str(serial['pid'])) + 1}) td button")
    check([serial])
    memory = serial["memory"]
    assert plotted(browser, "#memory-chart-0") == [[at, low] for at, low, _ in memory["heap_after_gc"] + memory.get("resident", [])]
    account = account_in(churn.report.stdout)
    assert number(next(row for row in browser.rows("#event-table") if row["Labels"] == "Copy")["Count"]) == account["Copy"]
    browser.choose("#scope", "All 2 processes")
    check(churn.report.processes)


def test_a_drag_or_a_key_zooms_every_time_chart_and_the_arrows_read_the_pauses(browser, churn):
    browser.open(churn.page)
    whole = time_axis(browser, "#class-chart")
    browser.click("nav a", "Pauses")
    ActionChains(browser.driver, duration=0).click_and_hold(browser.find("#pause-chart canvas")).move_by_offset(200, 0).release().perform()
    start, end = time_axis(browser, "#class-chart")
    assert whole[0] < start < end < whole[1] and time_axis(browser, "#pause-chart") == [start, end]
    browser.click("#class-chart button", "Reset zoom")
    assert time_axis(browser, "#pause-chart") == whole

    pauses = sorted(pause for process in churn.report.processes for pause in timeline_pauses(process))
    for keys, (_, took_ns) in (([Keys.RIGHT, Keys.RIGHT], pauses[1]), ([Keys.END], pauses[-1])):
        browser.find("#pause-chart canvas").send_keys(*keys)
        assert number(browser.text("#pause-chart .readout")) == rounded(took_ns / 1e9)
    browser.press("+")
    start, end = time_axis(browser, "#class-chart")
    assert start < pauses[-1][0] < end and end - start == rounded(whole[1] / 2)
    browser.press(Keys.ESCAPE)
    assert time_axis(browser, "#class-chart") == whole


def test_a_table_sorts_by_value_filters_and_turns_pages(browser, calls):
    browser.open(calls.page)
    counts = calls.report.by_label("method", "method")
    assert counts["Calls.attempt"] == 300 and counts["Calls.down"] == 10
    browser.click("#method-table th button", "Calls")
    assert [number(row["Calls"]) for row in browser.rows("#method-table")] == sorted(counts.values(), reverse=True)
    browser.press(Keys.ENTER)
    assert [number(row["Calls"]) for row in browser.rows("#method-table")] == sorted(counts.values())
    browser.find("#method-table input").send_keys("DOWN")
    (row,) = browser.rows("#method-table")
    assert number(row["Self"]) == rounded(calls.report.row("method", method="Calls.down")["self_seconds"])
    browser.press("x")
    assert "No row matches" in browser.text("#method-table .pager")


def test_a_long_table_shows_every_row_once_over_its_pages(browser, tmp_path):
    browser.open(page_of(tmp_path, saved({"events": [{"name": "a.b", "labels": {"n": str(n)}, "count": 50 - n} for n in range(30)]})))
    first = browser.rows("#event-table")
    browser.click("#event-table button", "Next")
    assert [row["Labels"] for row in first + browser.rows("#event-table")] == [f"n={n}" for n in range(30)]


def test_the_keyboard_alone_reaches_searches_walks_and_zooms_the_flame_graph(browser, calls):
    def frame():
        name, facts = browser.text("#flame .readout").split("\n")
        return name, int(re.search(r"([\d,]+) call", facts)[1].replace(",", ""))

    browser.open(calls.page)
    while browser.run("return document.activeElement.textContent") != "Flame graph":
        assert not browser.has_focus("main *")
        ActionChains(browser.driver).send_keys(Keys.TAB).perform()
    ActionChains(browser.driver).send_keys(Keys.ENTER, Keys.TAB, Keys.TAB).perform()
    assert browser.has_focus("#flame-search")
    browser.press("calls.relay")
    assert "1 frame matches" in browser.text("#flame-matches")
    browser.press(Keys.ENTER)
    assert browser.has_focus("#flame canvas") and frame() == ("Calls.relay", 300)
    browser.press(Keys.DOWN)
    assert frame() == ("Calls.fail", 300)
    browser.press(Keys.UP, Keys.UP, Keys.ENTER)
    assert frame() == ("Calls.attempt", 300) and browser.find("#flame-reset").get_attribute("aria-disabled") == "false"
    browser.press(Keys.DOWN)
    wider = frame()
    browser.press(Keys.RIGHT)
    assert {wider, frame()} == {("Calls.relay", 300), ("Calls.recover", 300)}
    browser.press(Keys.ESCAPE)
    assert browser.find("#flame-reset").get_attribute("aria-disabled") == "true"


def test_a_search_counts_recursion_once_and_a_click_zooms(browser, calls):
    browser.open(calls.page)
    browser.click("#method-table td button", "Calls.down")
    matches = browser.text("#flame-matches")
    all_ns = sum(path[3] for path in calls.report.processes[0]["calls"]["paths"])
    assert matches.startswith("10 frames match")
    assert number(matches.split("with")[1]) == pytest.approx(calls.report.row("method", method="Calls.down")["seconds"] * 1e9 / all_ns, rel=0.02)

    canvas = browser.find("#flame canvas")
    size = canvas.size
    ActionChains(browser.driver, duration=0).move_to_element_with_offset(canvas, 10 - size["width"] // 2, 50 - size["height"] // 2).click().perform()
    assert browser.text("#flame .readout").startswith("Calls.top\n")
    assert browser.find("#flame-reset").get_attribute("aria-disabled") == "false"


def test_the_theme_follows_the_system_or_the_choice_and_a_narrow_window_needs_no_sideways_scroll(browser, churn):
    def looks():
        red = int(re.search(r"\d+", browser.find("body").value_of_css_property("background-color"))[0])
        return "light" if red > 128 else "dark", browser.run("return document.querySelector('#class-chart canvas').toDataURL()")

    browser.open(churn.page, width=360, scheme="dark")
    dark = looks()
    browser.choose("#theme", "Light")
    light = looks()
    assert (dark[0], light[0]) == ("dark", "light") and dark[1] != light[1]
    assert browser.run("return document.documentElement.scrollWidth") <= 360


def test_a_targets_text_stays_text(browser, hookline, build, tmp_path):
    program = tmp_path / "<b>\x1b'"
    program.write_bytes(build("cases.c").read_bytes())
    program.chmod(0o755)
    hookline.run(program, "echo", HOSTILE + os.fsdecode(b"\xff"), options=["--html", tmp_path / "page.html"])
    browser.open(tmp_path / "page.html")
    assert f"who={HOSTILE_AS_SHOWN}\ufffd" in [row["Labels"] for row in browser.rows("#event-table")]
    assert browser.text("h1") == "<b>\\x1b'"
    assert browser.run("return document.querySelectorAll('img, b').length") == 0


def test_a_saved_reports_text_stays_text_in_every_place(browser, tmp_path):
    method = {"name": "method", "labels": {"method": HOSTILE}, "count": 1}
    hook = {"name": f"a.{HOSTILE}", "labels": {HOSTILE: HOSTILE}, "count": 1, "sums": {HOSTILE: 1}}
    process = {"command": HOSTILE, "runtime": HOSTILE, "container_id": HOSTILE, "events": [method, hook], "calls": {"methods": [HOSTILE], "paths": [[None, 0, 1, 5]]}}
    report = saved(process, {**process, "pid": 8}, notices=[{"pid": None, "code": HOSTILE, "text": HOSTILE}])
    for reports in ([report, report], [report]):
        browser.open(page_of(tmp_path, *reports))
        assert browser.rows("#notice-table")[0]["Text"] == HOSTILE_AS_SHOWN
        assert browser.run("return document.querySelectorAll('img').length") == 0
        assert not re.search("[\x1b\u202e]", browser.text("body") + browser.driver.title)
    browser.click("#method-table td button")
    assert browser.text("#flame .readout .name") == browser.text("[data-topic=method] .name") == HOSTILE_AS_SHOWN


def test_the_policy_refuses_any_other_script_and_any_request(browser, tmp_path):
    page = page_of(tmp_path, saved())
    page.write_text(page.read_text().replace("</body>", "<script>document.title = 'ran'</script><img src='absent.png'></body>"))
    browser.open(page)
    assert browser.driver.title != "ran"
    console = " ".join(browser.console())
    assert "script-src" in console and "img-src" in console
    browser.requests()
    browser.open(page_of(tmp_path, saved()))


def test_a_gap_is_drawn_where_it_was_and_counted_as_a_loss(browser, tmp_path):
    def is_red_at(ns):
        script = """const canvas = document.querySelector('#class-chart canvas'), chart = Chart.getChart(canvas);
                    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
                    copy.drawImage(canvas, 0, 0);
                    return [...copy.getImageData(chart.scales.x.getPixelForValue(arguments[0]), chart.chartArea.top + 9, 1, 1).data]"""
        red, green, _, _ = browser.run(script, ns)
        return red > 2 * green

    timeline = {"slice_ns": 4_000_000, "slices": [[0, 0, 0, 8]], "pauses": [], "gaps": [[400_000_000, 500_000_000, 1200]]}
    process = {"events": [{"name": "class_load", "labels": {}, "count": 1208}], "timeline": timeline, "lost": {**NO_LOSS, "ring_full": 1200}}
    browser.open(page_of(tmp_path, saved(process)))
    assert [is_red_at(ns) for ns in (3.5e8, 4.5e8, 5.5e8)] == [False, True, False]
    assert "1,200 events in the counts" in browser.text("#class-chart .note")
    assert [(row["Reason"], row["Count"]) for row in browser.rows("#loss-table")] == [("ring_full", "1,200")]


def test_what_a_report_lacks_is_said_in_its_place(browser, tmp_path):
    times = {"count": 9, "seconds": 0.02, "p50_seconds": 0.002, "p99_seconds": 0.004, "max_seconds": 0.005}
    events = [{"name": "gc_pause", "labels": {}, **times}, {"name": "method", "labels": {"method": "m"}, "self_seconds": 0.01, **times}]
    browser.open(page_of(tmp_path, saved({"events": events})))
    assert browser.rows("#event-table")[0]["p99"] == "4.00 ms"
    for place, reason in {"#pause-chart": "no timeline", "#distribution": "no histogram", "#code": "no call paths", "#classes": "not watched"}.items():
        assert reason in browser.text(place)

    browser.open(page_of(tmp_path, saved({"events": events[:1]})))
    assert "--methods" in browser.text("#methods") and "--stacks" in browser.text("#code")


def test_a_polled_jvm_has_gauges_and_no_chart_of_pauses(browser, tmp_path):
    def polled(kept, stopped):
        levels = [("heap_after_gc_bytes", {}, kept << 20), ("heap_limit_bytes", {}, 1 << 30), ("my.depth", {"queue": HOSTILE}, 2**63 - 1)]
        gauges = [{"name": name, "labels": labels, "last": level, "min": 0, "max": level} for name, labels, level in levels]
        events = [{"name": "gc", "count": 4, "seconds": 0.04, "path": "counter"}, {"name": "class_load", "count": 900, "path": "counter"}]
        return saved({"runtime_version": HOSTILE, "stopped_fraction": stopped, "events": events, "gauges": gauges})

    browser.open(page_of(tmp_path, polled(256, 0.05)))
    kept, _, depth = browser.rows("#gauge-table")
    assert kept == {"Gauge": "heap_after_gc_bytes", "Labels": "", "Last": "256 MiB", "Min": "0 B", "Max": "256 MiB"}
    assert (depth["Labels"], depth["Max"]) == (f"queue={HOSTILE_AS_SHOWN}", "9,223,372,036,854,775,807")
    [process] = browser.rows("#process-table")
    assert [process[title] for title in ("Version", "Stopped", "Pauses", "Longest")] == [HOSTILE_AS_SHOWN, "5%", "–", "–"]
    assert browser.rows("#event-table")[0] == {"Event": "gc", "Count": "4", "Rate": "4.00/s", "Total": "40.0 ms", "Path": "counter"}
    assert browser.text("[data-topic=heap] .figure") == "25%"
    assert "polled" in browser.text("#pauses") and "polled" in browser.text("#classes")
    assert not browser.run("return [...document.querySelectorAll('canvas, img')].some((one) => one.checkVisibility())")
    assert not re.search("NaN|undefined|null|Longest pause", browser.text("body"))

    browser.open(page_of(tmp_path, polled(256, 0.05), polled(384, 0.1)))
    assert browser.rows("#gauge-table")[0] == {"Gauge": "heap_after_gc_bytes", "Labels": "", "Figure": "last", "Before": "256 MiB", "After": "384 MiB", "Change": "+50.0%"}
    assert browser.rows("#event-table")[0] == {"Event": "stopped", "Figure": "share", "Before": "5%", "After": "10%", "Change": "+100%"}
    assert "polled" in browser.text("#pauses") and not re.search("NaN|undefined|null", browser.text("body"))


def test_a_shared_notice_is_one_row_and_denies_that_nothing_was_lost(browser, tmp_path):
    workers = [{"pid": pid, "events": [{"name": "class_load", "labels": {}, "count": 1}]} for pid in (7, 8, 9)]
    browser.open(page_of(tmp_path, saved(*workers)))
    assert "Nothing was lost." in browser.text("#loss-table") and "Nothing was lost." in browser.text("#highlights")

    browser.open(page_of(tmp_path, saved(*workers, notices=[{"pid": pid, "code": "late_attach", "text": "late"} for pid in (7, 8)])))
    assert [(row["Code"], row["PID"]) for row in browser.rows("#notice-table")] == [("late_attach", "7, 8")]
    assert "Nothing" not in browser.text("#loss-table") + browser.text("[data-topic=losses]")
    browser.choose("#scope", "java Old (pid 8)")
    assert len(browser.rows("#notice-table")) == 1 and "Nothing was lost." not in browser.text("#loss-table")
    browser.choose("#scope", "java Old (pid 9)")
    assert "Nothing was lost." in browser.text("#loss-table")


def test_a_comparison_shows_both_sides_of_two_real_runs(browser, churn, tmp_path):
    before, after = churn.report.processes
    browser.open(page_of(tmp_path, *({**churn.report.json, "processes": [process], "notices": []} for process in (before, after))))
    shares = browser.text("[data-topic=paused] .figure").split("→")
    assert [number(share) for share in shares] == [rounded(process["stopped_fraction"]) for process in (before, after)]
    browser.find("#event-table input").send_keys("stopped max")
    (row,) = browser.rows("#event-table")
    old, new = (pauses_of(process)["max_seconds"] for process in (before, after))
    assert (number(row["Before"]), number(row["After"])) == (rounded(old), rounded(new))
    assert float(row["Change"].rstrip("%")) == pytest.approx(100 * (new / old - 1), abs=0.51)
    assert sum(y or 0 for _, y in plotted(browser, "#distribution")) == pauses_of(before)["count"] + pauses_of(after)["count"]
