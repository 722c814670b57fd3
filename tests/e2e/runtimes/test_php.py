"""Counts on Debian's PHP equal the loops of its scripts."""

import re
import time
from urllib.request import urlopen

import pytest

from harness import NO_LOSS, PROGRAMS, need, start
from harness.coroutines import assert_true_times, callers_in

CYCLE = """<?php
class Cycle {
    public $itself;
    function __destruct() { if (isset($_GET["fatal"])) trigger_error("no", E_USER_ERROR); }
}
$cycle = new Cycle;
$cycle->itself = $cycle;
unset($cycle);
gc_collect_cycles();
echo gc_status()["runs"];
"""

FATAL_FIBER = """<?php
function waits() { Fiber::suspend(); }
$fiber = new Fiber("waits");
$fiber->start();
if (isset($_GET["fatal"])) trigger_error("no", E_USER_ERROR);
$fiber->resume();
"""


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
    assert not report.rows("method")
    assert ("USE_ZEND_DTRACE=1" in report.notice("methods_off")) == bool(options)


def test_a_fatal_error_in_a_destructor_does_not_spoil_later_pauses(hookline, tmp_path):
    """The error leaves the collector by a long jump, and the server goes on to its next request."""
    need("php")
    (tmp_path / "index.php").write_text(CYCLE)
    server = start("php", "-n", "-S", "127.0.0.1:0", cwd=tmp_path)
    address = re.search(r"http://[\d.:]+", server.stderr.readline())[0]
    attached = hookline.attach(server.pid)
    urlopen(f"{address}/?fatal").read()
    time.sleep(1)
    assert urlopen(address).read() == b"2"
    report = attached.report()
    assert report.count("gc_pause") == 2 and report.row("gc_pause")["max_seconds"] < 1
    assert report.lost["unpaired"] == 2  # the pause that did not end, and its collection


def check_fibers(report, output, folded):
    assert_true_times(report, output, ["turns", "first", "second", "dropped"])
    assert {callers[-1:] for callers in callers_in(folded, "later")} == {("first",), ("second",), ("turns",)}
    assert callers_in(folded, "pause") == {("first",), ("second",), ("dropped",)}


def test_calls_on_fibers_have_true_times_and_callers(hookline, tmp_path):
    need("php")
    folded = tmp_path / "calls.folded"
    report = hookline.run("php", PROGRAMS / "fibers.php", options=["--methods", "--folded", folded])
    check_fibers(report, report.stdout, folded)
    assert (report.lost, report.codes) == (NO_LOSS, {"switch_set"})


def test_calls_on_fibers_have_true_times_and_callers_under_attach(hookline, tmp_path):
    need("php")
    folded = tmp_path / "calls.folded"
    target = start("env", "USE_ZEND_DTRACE=1", "php", PROGRAMS / "fibers.php", "waits")
    assert target.stdout.readline() == "ready\n"
    attached = hookline.attach(target.pid, options=["--methods", "--max-overhead", "off", "--folded", folded])
    output, _ = target.communicate("\n")
    check_fibers(attached.report(interrupt=False), output, folded)


def test_a_fatal_error_in_a_fiber_does_not_spoil_later_requests(hookline, tmp_path):
    """The error frees a suspended fiber without unwinding it."""
    need("php")
    folded = tmp_path / "calls.folded"
    (tmp_path / "index.php").write_text(FATAL_FIBER)
    server = start("env", "USE_ZEND_DTRACE=1", "php", "-n", "-S", "127.0.0.1:0", cwd=tmp_path)
    address = re.search(r"http://[\d.:]+", server.stderr.readline())[0]
    attached = hookline.attach(server.pid, options=["--methods", "--max-overhead", "off", "--folded", folded])
    for query in ("?fatal", "", "?fatal", ""):
        urlopen(f"{address}/{query}").read()
    assert attached.report().count("method", method="waits") == 4
    assert callers_in(folded, "waits") == {()}
