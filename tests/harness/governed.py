"""Drives programs/governed.c, and reads for how much of the time an event was observed."""

import json

from harness import ask, start


def ready(*words, **options):
    process = start(*words, **options)
    ask(process, "?")
    return process


def order(process, line):
    return json.loads(ask(process, line))


def fraction(report, event, pid=None):
    (only,) = {row.get("observed_fraction") for row in report.rows(event, pid)}
    return only
