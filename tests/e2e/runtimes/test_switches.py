"""What the report says of a runtime's switch, of its command, and whose file it is."""

import os
import pwd

import pytest

from harness import HOOKLINE, PYTHON, ask, execute, need, start

METHODS = ["--methods"]
RETITLED = 'function step() {} cli_set_process_title("pool shop"); echo "ready\n"; while (fgets(STDIN)) step();'


@pytest.mark.parametrize("calls", [0, 500])
@pytest.mark.parametrize("is_on", [True, False])
def test_a_title_does_not_hide_whether_phps_switch_is_on(hookline, is_on, calls):
    need("php")
    target = start("php", "-r", RETITLED, env={**os.environ, "USE_ZEND_DTRACE": str(int(is_on))})
    target.stdout.readline()
    assert ("needs a switch" in execute(HOOKLINE, "doctor", "--pid", target.pid).stdout) != is_on
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    target.communicate("\n" * calls)
    report = attached.report(interrupt=False)
    assert report.count("method", method="step") == calls * is_on
    assert any("USE_ZEND_DTRACE" in notice["text"] for notice in report.json["notices"]) != is_on


def test_calls_in_a_second_ractor_get_a_notice(hookline):
    need("ruby")
    report = hookline.run("ruby", "-W0", "-e", "def step = 1; step; Ractor.new { step }.take", options=METHODS)
    assert report.count("method", method="Object#step") == 1
    assert "Ractor" in report.notice("switch_gap")


@pytest.mark.parametrize("has_ractor", [True, False])
def test_a_ractor_from_before_the_attach_gets_the_notice(hookline, has_ractor):
    need("ruby")
    ractor = "Ractor.new { loop { Ractor.receive; step } }" if has_ractor else "[]"
    program = f"def step = 1; TracePoint.new(:call, :return) {{}}.enable; other = {ractor}; $stdout.sync = true; while gets; step; puts 'done'; end"
    target = start("ruby", "-W0", "-e", program)
    assert ask(target, "") == "done"
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    assert ask(target, "") == "done"
    assert ("Ractor" in attached.report().notice("switch_gap")) == has_ractor


def test_a_switch_that_is_off_is_a_gap_only_if_its_event_was_named(hookline):
    need("php")
    assert execute(HOOKLINE, "run", "--", "php", "-r", "1;").stderr.endswith("\nNothing was lost.\n")
    target = start("php", "-r", RETITLED)
    target.stdout.readline()
    words = ["attach", "--pid", target.pid, "--duration", "100ms", "--events", "exception,method", "--fail-if", "lost > 0"]
    result = execute(HOOKLINE, *words, status=1)
    assert "USE_ZEND_DTRACE" in result.stdout and "Nothing was lost" not in result.stdout


def test_the_label_is_the_script_after_the_mark_and_php_fpm_alone(hookline, tmp_path):
    need("ruby", "php")
    (tmp_path / "a").write_text("")
    # Only the name and the words make the label.
    fpm = tmp_path / "php-fpm8.2"
    execute("cp", "-L", PYTHON, fpm)
    for command, label in [(["ruby", "--", "a"], "ruby3.1 a"), ([PYTHON, "--", "a"], "python3.11 a"), ([fpm, "-F", "-y", "a"], fpm.name)]:
        assert hookline.run(*command, cwd=tmp_path, status=None).processes[0]["command"] == label


def test_under_sudo_a_new_output_is_the_callers_and_an_old_one_keeps_its_owner(root, tmp_path):
    caller = pwd.getpwnam("nobody")
    flags = ["--json", "--html", "--folded", "--pprof", "--trace", "--follow-to"]
    options = [word for flag in flags for word in (flag, tmp_path / flag[2:])]

    def owners_after_a_run():
        execute(HOOKLINE, "run", *options, "--", PYTHON, "-c", "", env={"SUDO_UID": str(caller.pw_uid), "SUDO_GID": str(caller.pw_gid)})
        return [(path.stat().st_uid, path.stat().st_gid) for path in tmp_path.iterdir()]

    assert owners_after_a_run() == [(caller.pw_uid, caller.pw_gid)] * len(flags)
    for owner in [(0, 0), (1234, 5678)]:
        for path in tmp_path.iterdir():
            os.chown(path, *owner)
        assert owners_after_a_run() == [owner] * len(flags)


@pytest.mark.parametrize("gems", [[], ["--disable-gems"]])
def test_calls_in_a_file_that_rubys_command_line_requires_are_counted(hookline, tmp_path, gems):
    need("ruby")
    (tmp_path / "early.rb").write_text("def step = 1; 100.times { step }")
    report = hookline.run("ruby", *gems, f"-r{tmp_path}/early.rb", "-e", "10.times { step }", options=METHODS)
    assert report.count("method", method="Object#step") == 110


def test_a_program_with_no_matching_call_draws_no_advice_on_its_switch(hookline):
    need("ruby")
    script = f"{PYTHON} -c 'def step(): pass\nstep()'; {PYTHON} -c 'print(1)'; ruby --disable-gems -e 'puts 1'"
    report = hookline.run("sh", "-c", script, options=["--filter", "*.step", "--fail-if", "method{method=*.step}.count > 1"])
    assert report.count("method") == 1 and "methods_off" not in report.codes
