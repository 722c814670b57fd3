"""Reads figures and charts from the report page, as a browser shows it."""

import re

UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1, "%": 0.01}


def number(text):
    digits, unit = re.search(r"([\d.,]+) ?(ns|µs|ms|s|%)?", text).groups()
    return float(digits.replace(",", "")) * UNITS.get(unit, 1)


def plotted(browser, figure):
    return browser.run("return Chart.getChart(document.querySelector(arguments[0] + ' canvas')).data.datasets.flatMap((set) => set.data.map(({x, y}) => [x, y]))", figure)
