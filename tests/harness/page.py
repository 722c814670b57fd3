"""Makes pages from reports that a test writes, and reads their figures and charts as a browser shows them."""

import json
import re

from harness import HOOKLINE, NO_LOSS, execute

HOSTILE = "</script><!--<img src=x onerror=alert(1)>\"'{{data}}\x1b[31m\u202e"
HOSTILE_AS_SHOWN = "</script><!--<img src=x onerror=alert(1)>\"'{{data}}\\x1b[31m\\u202e"
UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1, "%": 0.01}


def number(text):
    digits, unit = re.search(r"([\d.,]+) ?(ns|µs|ms|s|%)?", text).groups()
    return float(digits.replace(",", "")) * UNITS.get(unit, 1)


def plotted(browser, figure):
    return browser.run("return Chart.getChart(document.querySelector(arguments[0] + ' canvas')).data.datasets.flatMap((set) => set.data.map(({x, y}) => [x, y]))", figure)


def time_axis(browser, figure):
    return browser.run("const {min, max} = Chart.getChart(document.querySelector(arguments[0] + ' canvas')).scales.x; return [min, max]", figure)


def page_of(folder, *reports):
    paths = [folder / f"{place}.json" for place in range(len(reports))]
    for path, report in zip(paths, reports):
        path.write_text(json.dumps(report))
    execute(HOOKLINE, "report", *paths, "--html", folder / "saved.html")
    return folder / "saved.html"


def saved(*processes, notices=(), seconds=1):
    whole = [{"pid": 7, "command": "java Old", "runtime": "hotspot", "duration_seconds": seconds, "whole_pauses": True, **process} for process in processes]
    lost = {reason: sum(process.get("lost", NO_LOSS)[reason] for process in processes) for reason in NO_LOSS}
    return {"version": 1, "duration_seconds": seconds, "lost": lost, "processes": whole, "notices": list(notices)}


def pausing(*pauses, **members):
    """A process for `saved` that had these GC pauses, each as its start and its length in milliseconds."""
    times = [(round(at * 1e6), round(took * 1e6)) for at, took in pauses]
    lengths = [took for _, took in times]
    histogram = sorted((took, lengths.count(took)) for took in set(lengths))
    row = {"name": "gc_pause", "count": len(times), "seconds": sum(lengths) / 1e9, "max_seconds": max(lengths) / 1e9, "histogram_ns": histogram}
    timeline = {"slice_ns": 1_000_000, "slices": [[0, len(times), sum(lengths), 0]], "pauses": times, "gaps": []}
    return {"timeline": timeline, **members, "events": [row, {"name": "vm_pause", "count": 0, "seconds": 0}, *members.get("events", [])]}


def drawn_at(browser, figure, x, y):
    """The colours, as CSS writes them, of a square of 11 pixels around that point of a chart."""
    script = """const [figure, x, y] = arguments, canvas = document.querySelector(figure + ' canvas'), {scales} = Chart.getChart(canvas);
                const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
                copy.drawImage(canvas, 0, 0);
                return [...copy.getImageData(scales.x.getPixelForValue(x) - 5, scales.y.getPixelForValue(y) - 5, 11, 11).data]"""
    data = browser.run(script, figure, x, y)
    return {f"rgb({data[at]}, {data[at + 1]}, {data[at + 2]})" for at in range(0, len(data), 4) if data[at + 3] == 255}


def legend(browser, figure):
    """The colour of each entry, by its text."""
    script = """return [...document.querySelectorAll(arguments[0] + ' .legend li')].filter((entry) => entry.checkVisibility()).map((entry) => {
                  const style = getComputedStyle(entry.firstChild);
                  return [entry.textContent, style.borderTopStyle === 'none' ? style.backgroundColor : style.borderTopColor];
                })"""
    return dict(browser.run(script, figure))
