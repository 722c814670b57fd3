"""Checks the times and paths of calls on coroutines against the program's own clock.

Such a program prints two lines for a call, in microseconds: `NAME at least: 30012`, measured inside
the call, and `NAME at most: 30140`, measured around it.
"""

from harness import account_in

CLOCK_ERROR = 0.01


def assert_true_times(report, output, names, prefix=""):
    """Each of the named methods was called once."""
    account = account_in(output)
    for name in names:
        row = report.row("method", method=prefix + name)
        least, most = account[f"{name} at least"], account[f"{name} at most"]
        assert row["count"] == 1, name
        assert least * (1 - CLOCK_ERROR) <= row["seconds"] * 1e6 <= most * (1 + CLOCK_ERROR), name


def callers_in(folded, name, prefix=""):
    """Each path that leads to the method, from the outermost call. Only names with the prefix are kept."""
    paths = (line.rsplit(" ", 1)[0].split(";") for line in folded.read_text().splitlines())
    return {tuple(each.removeprefix(prefix) for each in path[:-1] if each.startswith(prefix)) for path in paths if path[-1] == prefix + name}
