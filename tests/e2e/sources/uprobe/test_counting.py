"""Spans, labels, sums and losses, on a program's own hooks."""

import math
import os

import pytest

from harness import BUILD, NO_LOSS, PROGRAMS, RUNTIME, ask, bpftrace, execute, maps_in, need, start


@pytest.fixture
def cases(build):
    return build("cases.c")


def test_every_field_type_reaches_the_report(each_backend, build):
    report = each_backend.run(build("every_form.c"), options=["--events", "*"], status=2)
    assert report.row("form.numbers")["labels"] == {"colour": "1"}
    assert report.row("form.others")["labels"] == {"symbol": "Foo.bar"}
    assert report.row("form.others")["sums"] == {"bytes": -7}
    assert report.row("form.twelve")["labels"] == {**{letter: letter for letter in "abcde"}, "f": "-6"}
    assert report.row("form.twelve")["sums"] == {"g": 7}
    assert [row["labels"] for row in sorted(report.rows("form.request"), key=str)] == [
        {"path": "/scope", "status": "200"},
        {"path": "/token", "status": "404"},
    ]
    assert report.row("gc")["labels"] == {"collector": "young"}
    assert report.row("method")["labels"] == {"method": "main"}
    assert (report.count("form.bare"), report.row("form.only_tested")["count"], report.lost) == (1, 0, NO_LOSS)


def test_the_standard_hooks_are_reported_under_the_standard_names(each_backend):
    report = each_backend.run(BUILD / "bin/tiny_vm", options=["--methods"])
    calls, _, collections, _ = report.stdout.split()
    assert (report.count("method"), report.count("gc"), report.count("gc_pause")) == (int(calls), *[int(collections)] * 2)
    assert report.row("class_load") == {"name": "class_load", "labels": {}, "count": 2, "path": "uprobe"}
    assert report.row("gc")["sums"]["freed_bytes"] > 0


def test_a_hot_hook_is_trapped_only_when_asked(hookline, cases):
    assert not hookline.run(cases, "ticks").rows("app.busy")
    report = hookline.run(cases, "ticks", options=["--events", "app.busy"])
    assert (report.count("app.busy"), report.rows("app.tick")) == (1, [])


def test_spans_nest_and_recurse_on_each_thread(each_backend, cases):
    report = each_backend.run(cases, "threads")
    row = report.row("app.work")
    assert (row["count"], row["sums"], report.lost) == (100_000, {"bytes": 200_000}, NO_LOSS)
    assert "timed_fraction" not in row


def test_durations_lie_between_the_targets_own_clocks(hookline, cases):
    report = hookline.run(cases, "timed")
    inner, outer = (sorted(int(value) / 1e9 for value in column) for column in zip(*map(str.split, report.stdout.splitlines())))
    row = report.row("app.work")
    assert sum(inner) <= row["seconds"] <= sum(outer)
    assert inner[-1] <= row["max_seconds"] <= outer[-1]
    for percent in (50, 99):
        rank = math.ceil(len(inner) * percent / 100) - 1
        assert 0.95 * inner[rank] <= row[f"p{percent}_seconds"] <= 1.05 * outer[rank]


def test_an_abandoned_span_gets_no_duration_and_steals_none(each_backend, cases):
    report = each_backend.run(cases, "disorder")
    assert report.row("app.work", what="outer")["seconds"] >= 0.03
    assert report.row("app.work", what="overlapping")["seconds"] >= 0.01
    for what in ("longjmp", "thread_exit"):
        row = report.row("app.work", what=what)
        assert (row["count"], row["seconds"], row["timed_fraction"]) == (1, 0, 0)
    assert report.processes[0]["lost"] == report.lost == {**NO_LOSS, "unpaired": 2}


def test_an_exception_ends_a_scope_and_abandons_a_bare_begin(hookline, build):
    report = hookline.run(build("throwing.cpp"))
    assert (report.count("app.scoped"), report.count("app.paired"), report.lost) == (40, 40, {**NO_LOSS, "unpaired": 10})
    assert "timed_fraction" not in report.row("app.scoped") and report.row("app.paired")["timed_fraction"] == 0.75


def test_a_foreign_end_finds_its_begin_by_label(hookline, build):
    report = hookline.run(build("foreign.c"), options=["--adapter", PROGRAMS / "foreign.toml"])
    assert report.row("foreign.span", depth="1")["seconds"] >= 0.03
    assert "timed_fraction" not in report.row("foreign.span", depth="2")
    assert (report.row("foreign.span", depth="3")["timed_fraction"], report.lost["unpaired"]) == (0, 1)


def test_abandoned_spans_do_not_fill_the_kernels_table_for_good(hookline, cases):
    report = hookline.run(cases, "abandon_many")
    assert (report.count("app.work", what="abandoned"), report.lost["unpaired"]) == (70_000, 70_000)
    assert "timed_fraction" not in report.row("app.work", what="recursive")


def test_a_label_at_the_end_takes_the_begins_amount_with_it(hookline, cases):
    rows = hookline.run(cases, "requests").rows("app.request")
    found = {row["labels"]["status"]: (row["count"], row["sums"]["sent"]) for row in rows}
    assert found == {"200": (6, 0 + 1 + 2 + 3 + 4 + 5), "404": (3, 6 + 7 + 8), "": (1, 9)}


def test_labels_past_the_cap_go_to_the_overflow_row(hookline, cases):
    report = hookline.run(cases, "flood", 300, options=["--max-rows", 100])
    assert report.by_label("app.tick", "who") == {**{f"label {number}": 1 for number in range(100)}, None: 200}
    assert (report.row("app.tick", overflow="true")["count"], report.lost) == (200, NO_LOSS)


def test_reported_plus_lost_equals_fired_when_the_maps_are_full(hookline, cases):
    # The cap lets each process make 10,000 rows, and the map holds 32,000.
    targets = [start(cases, "obey") for _ in range(5)]
    for target in targets:
        ask(target, "?")
    attached = hookline.attach(*(target.pid for target in targets), options=["--max-overhead", "off"])
    for target in targets:
        ask(target, "m10000")
    report = attached.report()
    assert report.count("app.tick", overflow="true") > 0
    assert report.lost["map_full"] > 0
    assert report.count("app.tick") + report.lost["map_full"] == 50_000


def test_text_of_any_length_and_any_bytes_stays_text(hookline, cases):
    lengths = [0, 1, 7, 8, 63, 64, 65, 128, 255, 256]
    hostile = os.fsdecode(b'\x1b[2J"\n\xff')
    report = hookline.run(cases, "echo", *("x" * length for length in lengths), "x" * 257, "x" * 9000, hostile)
    expected = {**{"x" * length: 1 for length in lengths}, "x" * 256 + "…": 2, '\x1b[2J"\n\ufffd': 1}
    assert report.by_label("app.tick", "who") == report.by_label("app.view", "text") == expected
    assert "\x1b" not in report.stderr and "\\x1b[2J" in report.stderr


@pytest.mark.parametrize(
    "check",
    [
        test_a_hot_hook_is_trapped_only_when_asked,
        test_durations_lie_between_the_targets_own_clocks,
        test_an_abandoned_span_gets_no_duration_and_steals_none,
        test_a_label_at_the_end_takes_the_begins_amount_with_it,
        test_labels_past_the_cap_go_to_the_overflow_row,
        test_text_of_any_length_and_any_bytes_stays_text,
    ],
)
def test_the_lane_reports_what_traps_would(anybody, build, check):
    check(anybody, build("cases.c", *RUNTIME, "-lstdc++"))


def test_bpftrace_lists_the_examples_probes(root):
    need("bpftrace")
    shop = BUILD / "bin/shop"
    listed = {line.split(":", 2)[2] for line in execute("bpftrace", "-l", f"usdt:{shop}:shop:*").stdout.split()}
    names = ["opened", "order_placed", "parcel_packed", "parcel_sent", "checkout_begin", "checkout_end"]
    assert listed == {f"shop:{name}" for name in names}


def test_bpftrace_reads_the_count_and_every_field_type_beside_a_listener(root, tmp_path):
    shop = tmp_path / "shop"
    execute("cp", BUILD / "bin/shop", shop)
    probe = f"usdt:{shop}:shop"
    output = bpftrace(
        f"""{probe}:order_placed {{ @[str(arg1, arg2)] = count(); @ids = sum(arg0); @cents = sum(arg3); }}
            {probe}:checkout_end {{ @ends = count(); }}
            {probe}:parcel_packed {{ printf("packed %d %d %x %lx %d\\n", arg0, arg1, arg2, arg3, arg4 > 4096); }}
            {probe}:parcel_sent {{ printf("sent %s|%s|%d\\n", str(arg0), str(arg1), arg2); }}""",
        shop,
        2000,
    )
    assert maps_in(output) == {"[NZ]": 1000, "[DE]": 500, "[JP]": 500, "ids": 2000 * 2001 // 2, "cents": 2000 * 1250, "ends": 2000}
    assert "packed 1 1 3fc00000 4034400000000000 1\n" in output  # the bits of 1.5f and 20.25
    assert "sent Post|leave at the door|-2\n" in output
    assert "the listener heard 2000\n" in output
