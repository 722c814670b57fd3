"""Counts on Debian's CPython equal its own accounts."""

from harness import NO_LOSS, PROGRAMS, PYTHON, account_in


def test_cpython_collections_equal_get_stats(each_backend):
    report = each_backend.run(PYTHON, PROGRAMS / "account.py", options=["--classes", "--methods"])
    account = account_in(report.stdout)
    collected = account.pop("collected")
    assert report.by_label("gc", "collector") == account
    assert report.count("gc_pause") == sum(account.values())
    assert sum(row["sums"]["collected"] for row in report.rows("gc")) == collected
    modules = report.by_label("class_load", "class")
    assert modules["colorsys"] == 1 and "no_such_module" not in modules
    assert report.count("method", method="builtins.list.append") >= 200_000
    assert (report.lost, report.codes) == (NO_LOSS, set())
