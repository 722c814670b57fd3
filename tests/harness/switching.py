"""Reads the reports on programs/switching.c and programs/concurrent.c, by traps or by the lane."""

from harness import account_in


def calls_by_path(process):
    names, found = [], {}
    for caller, method, calls, _ in process["calls"]["paths"]:
        names.append(("" if caller is None else names[caller] + ";") + process["calls"]["methods"][method])
        found[names[-1]] = calls
    return found


def rows_by_method(report):
    return {row["labels"]["method"]: row for row in report.rows("method") if row["count"]}


def assert_true_times(report, clock_error=0):
    account = account_in(report.stdout)
    for method, row in rows_by_method(report).items():
        assert row["count"] == account[method]
        assert account[f"{method} at least"] * (1 - clock_error) <= row["seconds"] * 1e9 <= account[f"{method} at most"] * (1 + clock_error), method


def gauges_in(report):
    (process,) = report.processes
    return {(gauge["name"], *gauge["labels"].values()): (gauge["last"], gauge["min"], gauge["max"]) for gauge in process.get("gauges", [])}
