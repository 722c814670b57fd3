"""Finding one's way around the report page: zooming, choosing a process, sorting, small screens and paper."""

import re

import pytest

from harness.page import drawn_at, legend, number, page_of, pausing, plotted, saved, time_axis

pytest.importorskip("selenium", reason="python3-selenium is not installed")
from selenium.webdriver import ActionChains, Keys

MS = 1e6


def chain_of_calls(length):
    """f0 calls f1, which calls f2, and so on."""
    methods = [f"f{depth}" for depth in range(length)]
    rows = [{"name": "method", "labels": {"method": name}, "count": 1} for name in methods]
    return {"events": rows, "calls": {"methods": methods, "paths": [[depth - 1 if depth else None, depth, 1, 5] for depth in range(length)]}}


def ticks(browser):
    return browser.run("return Chart.getChart(document.querySelector('#pause-chart canvas')).scales.x.ticks.map((tick) => tick.label)")


@pytest.mark.parametrize("figure", ["#pause-chart", "#paused-chart"])
def test_plus_closes_in_on_the_value_that_was_chosen(browser, tmp_path, figure):
    process = pausing((32, 2), (500, 3), (900, 4))
    process["timeline"].update(slice_ns=4_000_000, slices=[[at, 1, took, 0] for at, took in process["timeline"]["pauses"]])
    browser.open(page_of(tmp_path, saved(process)))
    browser.find(f"{figure} canvas").send_keys(Keys.HOME, *"+++++")
    start, end = time_axis(browser, figure)
    assert start < 32 * MS < end and end - start == 1e9 / 32
    assert browser.text(f"{figure} .readout").startswith("2.00 ms")


def test_a_zoomed_flame_graph_says_how_many_callers_it_hides_and_shows_them(browser, tmp_path):
    def rows_drawn():
        return browser.find("#flame canvas").size["height"] // 20

    browser.open(page_of(tmp_path, saved(chain_of_calls(26))))
    browser.find("#flame-search").send_keys("f25", Keys.ENTER)
    browser.press(Keys.ENTER)
    assert rows_drawn() == 12 + 1 and "13 more callers" in browser.text("#flame")
    browser.click("#flame-callers")
    assert rows_drawn() == 1 + 25 + 1 and "more caller" not in browser.text("#flame")


def test_a_flame_graph_that_is_cut_below_says_so(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(chain_of_calls(310))))
    assert "goes on below" in browser.text("#flame")
    browser.find("#flame-search").send_keys("f100", Keys.ENTER)
    browser.press(Keys.ENTER)
    assert "goes on below" not in browser.text("#flame")


def test_a_link_undoes_a_zoom_that_would_hide_its_subject(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(pausing((30, 2)), pausing((900, 15), pid=8))))
    browser.find("#pause-chart canvas").send_keys(Keys.HOME, "+")
    browser.click("[data-topic=longest] a")
    assert plotted(browser, "#pause-chart") == [[900 * MS, 15 * MS]] and browser.is_in_view("#pause-chart canvas")


@pytest.fixture
def quick_to_load(browser):
    """After Back, a browser restores the menus once the page has loaded. This lets the page's scripts always finish before that."""
    script = """const unpack = Response.prototype.json;
                Response.prototype.json = async function () { return JSON.parse(sessionStorage.data ??= JSON.stringify(await unpack.call(this))); }"""
    added = browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": script})
    yield
    browser.driver.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", added)


def test_after_back_the_menus_agree_with_what_is_shown(browser, quick_to_load, tmp_path):
    browser.open(page_of(tmp_path, saved(pausing((30, 2)), pausing((900, 15), pid=8))))
    browser.choose("#scope", "java Old (pid 8)")
    browser.choose("#theme", "Dark")
    (tmp_path / "other.html").write_text("<link rel=icon href='data:,'>")
    browser.driver.get((tmp_path / "other.html").as_uri())
    browser.driver.back()
    browser.wait_for_page()
    chosen = browser.run("return document.getElementById('scope').selectedOptions[0].text")
    assert len(plotted(browser, "#pause-chart")) == {"All 2 processes": 2, "java Old (pid 8)": 1}[chosen]
    assert browser.run("return document.documentElement.style.colorScheme") == browser.find("#theme").get_attribute("value")


def test_a_report_with_no_process_gives_one_reason(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(notices=[{"pid": None, "code": "nothing_seen", "text": "true has no probes"}])))
    text = browser.text("main")
    assert not re.search("not watched|not traced|--methods|--stacks|No gauge|No event", text)
    assert "No process was seen" in browser.text("#findings") and "true has no probes" in browser.text("#highlights")
    assert browser.text("nav").split() == ["Findings", "Losses"]


def test_on_a_phone_every_cell_of_every_table_is_within_the_window(browser, tmp_path):
    times = {"count": 1200, "seconds": 0.5, "self_seconds": 0.4, "p50_seconds": 0.002, "p99_seconds": 0.004, "max_seconds": 0.005}
    events = [{"name": "method", "labels": {"method": "com.example.shop.checkout.CartService.totalWithTaxes"}, **times}, {"name": "a." + "b" * 70, "count": 1}]
    gauges = [{"name": "heap_after_gc_bytes", "labels": {"pool": "G1 Old Gen"}, "last": 1 << 20, "min": 0, "max": 1 << 30}]
    report = saved(*(pausing((30, 2), pid=pid, events=events, gauges=gauges) for pid in (7, 8)))
    for reports in ([report, report], [report]):
        browser.open(page_of(tmp_path, *reports), width=390)
        edges = browser.run("return [...document.querySelectorAll('td, th')].filter((cell) => cell.checkVisibility()).map((cell) => cell.getBoundingClientRect().right)")
        assert len(edges) > 50 and max(edges) <= 390
    assert browser.run("return getComputedStyle(document.querySelector('#method-table td.number'), '::before').content") == '"Calls "'


def test_a_chosen_process_keeps_its_colour_and_is_named(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(*(pausing((100 * pid, 10 - pid), pid=pid) for pid in range(1, 9)))))
    together = legend(browser, "#pause-chart")
    for pid, entry in ((2, "java Old (pid 2)"), (8, "2 other processes")):
        browser.choose("#scope", f"java Old (pid {pid})")
        assert together[entry] in drawn_at(browser, "#pause-chart", 100 * pid * MS, (10 - pid) * MS)
        for figure in ("#pause-chart", "#paused-chart", "#distribution"):
            assert legend(browser, figure) == {f"java Old (pid {pid})": together[entry]}


def test_the_longest_pauses_follow_the_zoom_and_state_their_cap(browser, tmp_path):
    early, late = (pausing(*((start + step / 2, took) for step in range(600)), pid=pid) for pid, start, took in ((7, 0, 0.1), (8, 600, 0.2)))
    browser.open(page_of(tmp_path, saved(early, late)))
    assert browser.rows("#pause-table")[0]["Length"] == "200 µs"
    assert "the 1,000 longest of 1,200" in browser.text("#pause-table")
    browser.find("#pause-chart canvas").send_keys(Keys.HOME, "+")
    assert browser.rows("#pause-table")[0]["Length"] == "100 µs"
    assert "of 600 rows" in browser.text("#pause-table") and "longest of" not in browser.text("#pause-table")


def test_a_drag_past_the_axis_ends_at_the_axis(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(pausing((30, 2)))))
    canvas = browser.find("#pause-chart canvas")
    browser.run("arguments[0].scrollIntoView({block: 'center'})", canvas)
    middle = canvas.size["width"] // 2
    moment = browser.run("return Chart.getChart(arguments[0]).scales.x.getValueForPixel(arguments[1])", canvas, middle)
    ActionChains(browser.driver, duration=0).click_and_hold(canvas).move_by_offset(5 - middle, 0).release().perform()
    assert time_axis(browser, "#pause-chart") == pytest.approx([0, moment], abs=2 * MS)


def test_the_ticks_of_a_long_run_are_round_times(browser, tmp_path):
    browser.open(page_of(tmp_path, saved(pausing((30, 2)), seconds=7200)))
    assert ticks(browser) == ["0", "15 min", "30 min", "45 min", "1 h", "1 h 15 min", "1 h 30 min", "1 h 45 min", "2 h"]
    browser.find("#pause-chart canvas").send_keys(*"+++++")
    assert ticks(browser)[:3] == ["58 min 30 s", "59 min 0 s", "59 min 30 s"]


def test_the_dark_theme_prints_as_the_light_one_and_comes_back(browser, tmp_path):
    looks = "return [getComputedStyle(document.body).color, document.querySelector('#pause-chart canvas').toDataURL()]"
    page = page_of(tmp_path, saved(pausing((30, 2))))
    browser.open(page)
    light = browser.run(looks)
    browser.choose("#theme", "Dark")
    dark = browser.run(looks)
    browser.run(f"addEventListener('beforeprint', () => window.onPaper = (() => {{ {looks} }})())")
    browser.driver.print_page()
    assert browser.run("return window.onPaper") == light != dark
    assert browser.run(looks)[0] == dark[0]


def test_sorting_by_total_time_finds_a_slow_import_among_all_methods(browser, tmp_path):
    def method(name, total, own):
        return {"name": "method", "labels": {"method": name}, "count": 1, "seconds": total, "self_seconds": own, "max_seconds": total}

    rows = [method("poll", 0.5, 0.5), *(method(f"f{n}", 0.001, 0.001) for n in range(2000)), method("import_all", 0.9, 1e-6)]
    browser.open(page_of(tmp_path, saved({"events": rows})))
    assert browser.rows("#method-table")[0]["Method"] == "poll"
    browser.click("#method-table th button", "Total")
    assert [(row["Method"], number(row["Total"])) for row in browser.rows("#method-table")[:2]] == [("import_all", 0.9), ("poll", 0.5)]
