"""What was built or written for version 1 keeps working. The counts are those of the loop in programs/bakery.c."""

import json
import platform
import re
import shutil

import pytest

from harness import BUILD, HOOKLINE, NO_LOSS, PROGRAMS, ROOT, RUNTIME, Report, ask, execute, start
from harness.bakery import assert_the_bakerys_counts
from harness.serving import Server

VERSION_1 = ROOT / "tests/fixtures/version1"


@pytest.fixture
def bakery(build):
    if platform.machine() != "x86_64":
        pytest.skip("the hooks of version 1 are kept for x86-64")
    return lambda *flags: build(str(VERSION_1 / "hooks.s"), *flags, name="bakery")


def has_all_of(new, old):
    """An object may gain members. Nothing else may change."""
    if isinstance(old, dict):
        return all(name in new and has_all_of(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(has_all_of, new, old))
    return new == old


def test_a_report_of_version_1_opens_whole(tmp_path):
    folded = execute(HOOKLINE, "report", VERSION_1 / "report.json", "--json", tmp_path / "again.json", "--folded", "-").stdout
    again = Report(tmp_path / "again.json", "", "")
    assert has_all_of(again.json, json.loads((VERSION_1 / "report.json").read_text()))
    assert_the_bakerys_counts(again)
    assert [line.split()[0] for line in folded.splitlines()] == ["work", "work;bake"]


def test_the_members_that_version_1_seldom_writes_are_kept_and_its_jvm_pauses_are_marked():
    """The file is no recording. It has each member of version 1 that report.json lacks."""
    again = json.loads(execute(HOOKLINE, "report", VERSION_1 / "rare_members.json", "--json", "-").stdout)
    added = again["notices"].pop()
    assert (added["pid"], added["code"]) == (7, "old_pauses")
    assert has_all_of(again, json.loads((VERSION_1 / "rare_members.json").read_text()))


@pytest.mark.parametrize("path, libraries", [("uprobe", []), ("lane", [*RUNTIME, "-lstdc++"])])
def test_hooks_of_version_1_are_counted(hookline, bakery, path, libraries):
    report = hookline.run(bakery(*libraries), options=["--methods"])
    assert_the_bakerys_counts(report)
    assert ({row["path"] for row in report.rows("bakery.sold")}, report.codes) == ({path}, set())


def test_a_hook_without_the_lane_flag_is_refused(hookline, nobody, bakery):
    program = bakery(*RUNTIME, "-lstdc++")
    schema = b"\x02bakery\0batch\0"
    program.write_bytes(program.read_bytes().replace(b"\x09" + schema, b"\x01" + schema))
    for report, code in (hookline.run(program), "bad_note"), (nobody.run(program), "bad_lane"):
        assert "build it again" in report.notice(code) and not report.rows("bakery.batch")


@pytest.fixture
def old_runtime(public_folder):
    return PROGRAMS / "old_runtime.c", f'-DLANE="{shutil.copy(VERSION_1 / "lane.bin", public_folder)}"'


def test_a_lane_of_version_1_traps_under_run_and_stays_exact(hookline, bakery, old_runtime):
    report = hookline.run(bakery(*old_runtime), options=["--methods"])
    assert_the_bakerys_counts(report)
    assert ({row["path"] for row in report.rows("bakery.sold")}, report.codes) == ({"uprobe"}, {"old_lane"})


def test_without_rights_a_lane_of_version_1_is_told_to_link_again(nobody, bakery, old_runtime):
    assert "link it again" in nobody.run(bakery(*old_runtime)).notice("lane_refused")


@pytest.mark.parametrize("variables, code, sold", [([], "old_lane", 40), (["OPENED=1"], "bad_lane", 0)])
def test_an_attach_tells_a_lane_of_version_1_to_link_again(hookline, bakery, old_runtime, variables, code, sold):
    target = start("env", *variables, bakery(*old_runtime, PROGRAMS / "waits_to_start.c"))
    assert target.stdout.readline() == "ready\n"
    attached = hookline.attach(target.pid, options=["--max-overhead", "off"])
    assert ask(target, "") == "done"
    report = attached.report()
    assert "link it again" in report.notice(code) and report.count("bakery.sold") == sold


def test_hooks_of_version_1_reach_todays_listeners(bakery):
    log = execute(bakery(*RUNTIME, "-lstdc++"), env={"HOOKLINE_AGENTS": str(BUILD / "lib/hookline-log.so")}).stderr
    sales = [line["fields"] for line in map(json.loads, log.splitlines()) if line["event"].endswith("sold")]
    assert sales == [{"item": "rye", "cents": 250}] * 30 + [{"item": "bun", "cents": 250}] * 10


def test_an_adapter_of_version_1_counts_as_it_says(hookline, bakery):
    report = hookline.run(bakery(), "--heat", "9", "--recipe", "sour", options=["--adapter", VERSION_1 / "adapter.toml", "--events", "oven.*,oven.shift"])
    assert {process["command"] for process in report.processes} == {"bakery sour"}
    assert report.by_label("oven.sale", "item") == {"rie": 30, "roll": 10}
    assert report.row("oven.sale", item="roll", price="{250 250 0xfa}")["sums"] == {"cents": 2500}
    assert (report.row("oven.baking", oven="stone", size="12")["sums"], report.count("oven.baking")) == ({"loaves": 240}, 40)
    assert (report.count("oven.shift"), report.count("oven.rest"), report.lost) == (40, 40, NO_LOSS)
    assert "OVEN_OPTIONS" in report.stderr


def test_a_switch_of_version_1_may_have_same_as(tmp_path):
    (tmp_path / "a.toml").write_text((VERSION_1 / "adapter.toml").read_text().replace("by_hand =", 'same_as = "--light"\nby_hand ='))
    execute(HOOKLINE, "list", "--adapter", tmp_path / "a.toml", BUILD / "bin/shop")


def test_a_settings_file_of_version_1_is_obeyed(root, bakery):
    target = start(bakery(PROGRAMS / "waits_to_start.c"))
    assert target.stdout.readline() == "ready\n"
    server = Server("--pid", target.pid, "--config", VERSION_1 / "settings.toml", listen=())
    assert ask(target, "") == "done"
    metrics = server.scrape_until(lambda metrics: metrics.total("hookline_bakery_sold_total") == 40)
    assert metrics.total("hookline_oven_baking_duration_seconds_count", k8s_pod="bakery-0", k8s_namespace="shops") == 40
    assert metrics.total("hookline_gc_pause_duration_seconds_count") is None
    assert not any("pid" in labels for labels, _ in metrics.series("hookline_bakery_sold_total"))
    assert metrics.total("hookline_collector_series_limit") == 10_000


def test_the_shared_library_exports_the_listed_symbols_which_are_those_of_its_headers():
    listed = (ROOT / "tests/fixtures/exported_symbols.txt").read_text().split()
    exported = execute("nm", "--dynamic", "--defined-only", "--format=just-symbols", BUILD / "lib/libhookline.so").stdout.split()
    assert set(exported) == {*listed, *(symbol.split("@")[-1] for symbol in listed)}
    headers = "".join(header.read_text() for header in ROOT.glob("*/include/hookline/**/*.h"))
    declared = re.findall(r"^HOOKLINE_API [^(]*?(hookline_\w+)\(", headers, re.MULTILINE)
    assert {symbol.split("@")[0] for symbol in listed} == {*declared, "hookline_module_loaded"}
