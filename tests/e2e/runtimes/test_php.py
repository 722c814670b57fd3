"""Counts on Debian's PHP equal the loops of its scripts."""

import re
import time
from urllib.request import urlopen

import pytest

from harness import NO_LOSS, PROGRAMS, need, start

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
