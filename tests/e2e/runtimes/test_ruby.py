"""Counts on Debian's Ruby equal its own accounts."""

from harness import PROGRAMS, account_in, need


def test_ruby_collections_equal_gc_count_and_calls_the_loop(each_backend):
    need("ruby")
    report = each_backend.run("ruby", PROGRAMS / "account.rb", options=["--methods", "--classes"])
    assert report.count("gc") == account_in(report.stdout)["collections"]
    assert report.count("gc_pause") > report.count("gc")
    assert (report.count("method", method="Counter#step"), report.count("method", method="Counter#fail")) == (5000, 70)
    assert report.count("exception", type="KeyError") == 70
    assert report.count("class_load", **{"class": "shellwords"}) == 1
    assert report.codes == {"switch_set"}
