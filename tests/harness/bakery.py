"""The counts that follow from the loop in programs/bakery.c."""

from harness import NO_LOSS


def assert_the_bakerys_counts(report):
    assert report.by_label("bakery.sold", "item") == {"rye": 30, "bun": 10}
    assert report.row("bakery.sold", item="rye")["sums"] == {"cents": 7500}
    assert report.by_label("bakery.batch", "loaves") == {"6": 20, "12": 20}
    assert report.by_label("method", "method") == {"work": 40, "bake": 40}
    assert (report.count("bakery.batch", oven="stone"), report.count("gc_pause"), report.lost) == (40, 40, NO_LOSS)
