"""Counts on Debian's PHP equal the loops of its scripts."""

import pytest

from harness import NO_LOSS, PROGRAMS, need


def test_php_calls_and_exceptions_equal_the_loops(each_backend):
    need("php")
    report = each_backend.run("php", PROGRAMS / "account.php", options=["--methods", "--classes"])
    assert report.by_label("method", "method") == {"Counter::step": 5000, "fail": 70, "main": 1}
    assert report.by_label("exception", "type") == {"RangeException": 70}
    assert report.by_label("class_load", "class") == {str(PROGRAMS / "account.php"): 1}
    assert (report.lost, report.codes) == (NO_LOSS, {"switch_set"})


@pytest.mark.parametrize("options", [[], ["--events", "*"]])
def test_neither_the_default_nor_a_glob_sets_a_switch(hookline, options):
    need("php")
    report = hookline.run("php", "-r", "var_dump(getenv('USE_ZEND_DTRACE'));", options=options)
    assert report.stdout == "bool(false)\n"
    assert "USE_ZEND_DTRACE=1" in report.notice("switch_off")
    assert not report.rows("class_load")


def test_an_event_that_the_runtime_lacks_gets_a_notice(hookline):
    need("php")
    assert "no probe for garbage" in hookline.run("php", "-r", "1;", options=["--events", "gc"]).notice("event_unavailable")
