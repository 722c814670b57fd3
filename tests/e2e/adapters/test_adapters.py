"""An adapter whose probes lie in several files of one process, and one that has gauges."""

import json
import re

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS, bpftrace, execute, start
from harness.serving import Server

ONE_IN_EACH = """
runtime = "depot"
[[event]]
name = "order"
probe = "order"
[[event]]
name = "look_up"
probe = "look_up"
"""


@pytest.fixture
def program(build):
    library = build("two_files.c", "-DLIBRARY", "-shared", "-fPIC", name="libdepot.so")
    return build("two_files.c", library)


@pytest.fixture
def adapter(tmp_path):
    def options(more=""):
        (tmp_path / "depot.toml").write_text(ONE_IN_EACH + more)
        return ["--adapter", tmp_path / "depot.toml"]

    return options


def test_one_probe_in_the_program_and_one_in_its_library_need_no_notice(hookline, program, adapter):
    target = start(program)
    assert target.stdout.readline() == "ready\n"
    assert execute(HOOKLINE, "script", "--pid", target.pid, *adapter()).stderr == ""
    assert "has no probe" not in execute(HOOKLINE, "doctor", "--pid", target.pid, *adapter()).stdout
    attached = hookline.attach(target.pid, options=adapter())
    target.communicate("\n")
    for report in (attached.report(interrupt=False), hookline.run(program, options=adapter())):
        assert (report.count("depot.order"), report.count("depot.look_up")) == (4, 8)
        assert (report.codes, report.lost) == (set(), NO_LOSS)


def test_a_probe_that_no_file_has_gets_one_notice(hookline, program, adapter):
    report = hookline.run(program, options=adapter('[[event]]\nname = "order"\nprobe = "rush_order"'))
    (notice,) = report.json["notices"]
    assert notice["code"] == "missing_probe" and "depot:rush_order" in notice["text"]


def test_a_span_that_ends_in_another_file_is_not_counted_and_says_why(hookline, program, adapter):
    report = hookline.run(program, options=adapter('[[event]]\nname = "wait"\nbegin = "order"\nend = "look_up"'))
    (notice,) = report.json["notices"]
    assert notice["text"].startswith("depot.wait is not counted") and "must be in one file" in notice["text"]
    assert not report.rows("depot.wait")


@pytest.fixture
def tank(build):
    """A program with levels, and the options for an adapter that has only gauges."""
    return build("levels.c", "-pthread"), ["--adapter", PROGRAMS / "levels.toml"]


def gauges_of(report):
    (process,) = report.processes
    return {(gauge["name"], *gauge["labels"].values()): [gauge["last"], gauge["min"], gauge["max"]] for gauge in process["gauges"]}


def test_gauges_equal_the_programs_own_account(hookline, tank):
    program, options = tank
    report = hookline.run(program, options=[*options, "--events", "tank.*,heap_used_bytes", "--follow"], input="")
    own = json.loads(report.stdout.splitlines()[1])
    assert gauges_of(report) == {
        ("heap_used_bytes",): own["heap"],
        ("tank.degrees", "cold"): own["cold"],
        ("tank.degrees", "warm"): own["warm"],
        ("tank.balance",): own["balance"],
    }
    assert (report.processes[0]["events"], report.codes, report.lost) == ([], set(), NO_LOSS)


def test_readings_of_gauges_past_the_cap_on_rows_are_lost(hookline, tank):
    program, options = tank
    report = hookline.run(program, options=[*options, "--max-rows", "1"], input="")
    own = json.loads(report.stdout.splitlines()[1])
    assert gauges_of(report) == {("heap_used_bytes",): own["heap"], ("tank.degrees", "warm"): own["warm"]}
    assert report.lost == {**NO_LOSS, "map_full": 10}


def test_gauges_are_served_from_their_first_reading_until_their_process_ends(root, tank):
    program, options = tank
    target, other = start(program), start(program)
    assert target.stdout.readline() == other.stdout.readline() == "ready\n"
    server = Server("--pid", target.pid, "--pid", other.pid, *options)
    assert server.scrape().total("hookline_heap_used_bytes") is None
    target.stdin.write("\n")
    target.stdin.flush()
    own = json.loads(target.stdout.readline())
    metrics = server.scrape({"X-Prometheus-Scrape-Timeout-Seconds": "10"})
    assert metrics.total("hookline_heap_used_bytes", pid=target.pid) == own["heap"][0]
    assert metrics.by_label("hookline_tank_degrees", "room") == {"cold": own["cold"][0], "warm": own["warm"][0]}
    target.communicate()
    server.scrape_until(lambda metrics: metrics.total("hookline_heap_used_bytes") is None)
    server.stop()


def test_list_and_script_know_gauges(root, tank):
    program, options = tank
    assert "tank.degrees (gauge)" in execute(HOOKLINE, "list", program, *options).stdout
    output = bpftrace(execute(HOOKLINE, "script", program, *options).stdout, program)
    own = json.loads(re.search(r"^\{.*", output, re.MULTILINE)[0])
    assert f"@tank_degrees[cold]: {own['cold'][0]}\n" in output and f"@heap_used_bytes: {own['heap'][0]}\n" in output
