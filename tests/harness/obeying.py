"""Waits for programs/cases.c, when it obeys orders, to be traced."""

from harness import ask, wait_until

TICKS = "hookline_app_tick_total"


def until(process, state, order="?"):
    wait_until(lambda: ask(process, order) == state)
    return process


def counted(server, process):
    """Waits for its series. Under a per-file link, the gate says nothing of the collector's view."""
    server.scrape_until(lambda m: m.series(TICKS, pid=process.inner_pid))
    return until(process, "on")
