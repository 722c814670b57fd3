"""An adapter whose probes lie in several files of one process."""

import pytest

from harness import HOOKLINE, NO_LOSS, execute, start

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
