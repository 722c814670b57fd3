"""`hookline run` follows a command, leaves it alone, and is exact or says that it was late."""

import json
import os
import pty
import pwd
import random
import re
import shutil
import signal
import time

import pytest

from harness import FOUR_CAPABILITIES, HOOKLINE, NO_LOSS, PYTHON, Report, ask, execute, only_capabilities, start, wait_until



@pytest.fixture
def cases(build):
    return build("cases.c")


@pytest.fixture
def plugin(build):
    return build("tick_module.c", "-shared", "-fPIC", name="plugin.so")


def test_each_descendant_of_a_wrapper_is_exact(each_backend, cases):
    report = each_backend.run("bash", "-c", '"$0" ticks; sh -c "$0 ticks" & env A=b "$0" ticks | cat; wait', cases)
    assert [report.count("app.tick", process["pid"]) for process in report.processes] == [1000] * 3
    assert (report.lost, report.codes) == (NO_LOSS, set())


def test_many_short_processes_are_each_exact(hookline, cases):
    report = hookline.run("sh", "-c", 'for i in $(seq 150); do "$0" echo a b c; done', cases)
    assert (len(report.processes), report.count("app.tick"), report.codes) == (150, 450, set())


def test_each_forked_worker_has_its_own_exact_entry(each_backend, cases):
    report = each_backend.run(cases, "workers")
    assert sorted(report.count("app.tick", process["pid"]) for process in report.processes) == [10, 100, 200, 300]
    assert report.codes == set()


def test_a_fork_that_was_not_held_gets_a_notice(hookline, cases):
    assert "forked" in hookline.run(cases, "raw_fork").notice("late_attach")


def test_a_child_that_only_runs_another_program_has_no_entry(hookline):
    script = "import os, subprocess; subprocess.run('true'); os.system('true'); os.spawnlp(os.P_WAIT, 'true', 'true')"
    report = hookline.run(PYTHON, "-c", script, options=["--events", "class_load"])
    assert ([process["command"] for process in report.processes], report.codes) == (["python3.11 -c"], set())


@pytest.mark.parametrize("how", ["exec_here", "exec_on_thread"])
def test_an_exec_of_the_same_file_is_counted_once(each_backend, cases, how):
    report = each_backend.run(cases, how, cases, "ticks")
    assert (report.by_label("app.tick", "who"), len(report.processes), report.codes) == ({"before": 5, "main": 1000}, 1, set())


def test_an_exec_into_another_runtime_reports_both(each_backend, cases):
    report = each_backend.run(cases, "exec_here", PYTHON, "-c", "pass")
    assert [process["runtime"] for process in report.processes] == ["hookline", "cpython"]
    assert len({process["pid"] for process in report.processes}) == 1
    assert report.count("app.tick") == 5


def test_a_static_program_is_exact_alone_and_gets_a_notice_behind_a_wrapper(each_backend, build):
    program = build("cases.c", "-static")
    report = each_backend.run(program, "ticks")
    assert (report.count("app.tick"), report.codes, report.processes[0]["command"]) == (1000, set(), "cases")
    assert str(program) in each_backend.run("sh", "-c", '"$0" echo a; true', program).notice("late_attach")


@pytest.mark.parametrize("wrapper, options", [(["env", "-i"], []), (["env"], ["--no-hold"])])
def test_a_process_that_is_not_held_is_still_found_and_gets_a_notice(root, cases, tmp_path, wrapper, options):
    collector = start(HOOKLINE, "run", "--json", tmp_path / "report.json", *options, "--", *wrapper, cases, "obey")
    wait_until(lambda: ask(collector, "?") == "on")
    ask(collector, "t7")
    report = Report(tmp_path / "report.json", *collector.communicate())
    assert (report.count("app.tick"), "late_attach" in report.codes) == (7, True)


def test_a_first_thread_that_ends_early_gets_a_notice(each_backend, cases):
    assert each_backend.run(cases, "leader_leaves").codes - {"nothing_seen"} == {"leader_exited"}


@pytest.mark.parametrize("case", ["sandboxed_load", "load_without_network"])
def test_a_library_that_is_loaded_without_waiting_gets_a_notice(hookline, cases, plugin, case):
    assert "loaded a library without waiting" in hookline.run(cases, case, plugin, status=0).notice("not_held")


@pytest.mark.parametrize("sizes", [[2_700], [1_000, 800_000]])
def test_a_program_with_large_static_tls_starts_unchanged_and_is_exact(hookline, build, cases, tmp_path, sizes):
    libraries = [build("large_tls.c", "-shared", "-fPIC", f"-DBYTES={size}", name=f"tls{size}.so") for size in sizes]
    script = tmp_path / "script"
    script.write_text(f'#!/bin/sh -e\ncat /proc/$$/comm /proc/$$/cmdline; echo "[$GLIBC_TUNABLES]"; exec {cases} ticks')
    script.chmod(0o755)
    command = ["env", "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0x2f0", f"LD_PRELOAD={':'.join(map(str, libraries))}", script, "a b"]
    report = hookline.run(*command)
    assert report.stdout == execute(*command).stdout
    assert (report.count("app.tick"), report.codes) == (1000, set())


@pytest.mark.parametrize("case, fired", [("strict_seccomp", 1000), ("sandboxed_fork", 0)])
def test_a_target_under_seccomp_lives(each_backend, cases, case, fired):
    assert each_backend.run(cases, case, status=0).count("app.tick") == fired


def test_a_target_that_inherits_a_seccomp_filter_lives(hookline, cases, plugin):
    assert "not_held" in hookline.run(cases, "sandboxed_exec", cases, "load", plugin, status=0).codes


def test_pids_are_the_collectors_across_namespaces(hookline, cases):
    inner = hookline.run("sh", "-c", f"echo $$; exec {cases} workers", through=["unshare", "-pf", "--mount-proc"])
    assert (inner.processes[0]["pid"], inner.count("app.tick")) == (int(inner.stdout), 610)
    outer = hookline.run("unshare", "-pf", cases, "workers")
    assert (outer.count("app.tick"), outer.codes) == (610, set())
    assert min(process["pid"] for process in outer.processes) > 4


def test_runs_can_nest(hookline, cases, tmp_path):
    report = hookline.run(HOOKLINE, "run", "--json", tmp_path / "inner.json", "--", "sh", "-c", f"{cases} workers; true")
    inner = json.loads((tmp_path / "inner.json").read_text())
    assert report.count("app.tick") == sum(row["count"] for process in inner["processes"] for row in process["events"]) == 610


def test_a_descendant_that_outlives_the_command_gets_a_notice(hookline, cases, tmp_path):
    os.mkfifo(tmp_path / "input")
    held_open = os.open(tmp_path / "input", os.O_RDWR)
    os.write(held_open, b"t7\n")
    report = hookline.run("sh", "-c", f"({cases} obey <{tmp_path}/input 2>/dev/null &) | head -n 1")
    os.close(held_open)
    assert (report.count("app.tick"), report.codes) == (7, {"still_running"})


def test_a_descendant_that_has_not_started_its_runtime_yet_gets_a_notice(hookline):
    assert "still_running" in hookline.run("sh", "-c", "sleep 2 >/dev/null 2>&1 &").codes


def test_nothing_seen_says_why(hookline, cases):
    assert "no process was found" in hookline.run("true").notice("nothing_seen")
    assert hookline.run(cases, "echo").codes == set()  # its counts of zero are the result
    report = hookline.run(cases, "ticks", options=["--events", "gc"])
    assert "app.busy" in report.notice("nothing_seen") and "'gc'" in report.notice("unknown_event")


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 37", 37), ("kill -SEGV $$", 128 + signal.SIGSEGV)])
def test_the_exit_status_is_the_commands(root, script, status):
    execute(HOOKLINE, "run", "--", "sh", "-c", script, status=status)


def test_the_command_inherits_its_streams_signals_and_limits_and_nothing_else(root):
    script = "cat; echo to-stderr >&2; ls /proc/self/fd; ulimit -n; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"
    through = ["bash", "-c", 'trap "" CHLD USR1; ulimit -Sn 300; exec "$@"', "-"]
    alone = execute(*through, "bash", "-c", script, input="text\n")
    traced = execute(*through, HOOKLINE, "run", "--", "bash", "-c", script, input="text\n")
    assert traced.stdout == alone.stdout
    assert traced.stderr.startswith("to-stderr\n")


def test_words_after_the_mark_belong_to_the_command(root):
    assert execute(HOOKLINE, "run", "--", "printf", "%s|", "--json", "--", "", "[a,b]").stdout == "--json|--||[a,b]|"


def test_json_goes_to_standard_output_and_holds_no_argument(root, cases):
    result = execute(HOOKLINE, "run", "--json", "-", "--", cases, "ticks", "secret")
    assert json.loads(result.stdout)["processes"][0]["command"] == "cases"
    assert "secret" not in result.stdout + result.stderr


COUNT_SIGNALS = """
import os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
print("ready", os.isatty(0), flush=True)
signal.sigwait([signal.SIGINT, signal.SIGTERM])
os._exit(42 if signal.sigtimedwait([signal.SIGINT, signal.SIGTERM], 0.3) is None else 1)
"""


@pytest.mark.alone
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_to_the_collector_or_its_group_reaches_the_command_once(root, send):
    collector = start(HOOKLINE, "run", "--", PYTHON, "-c", COUNT_SIGNALS, start_new_session=True)
    collector.stdout.readline()
    send(collector.pid, signal.SIGTERM)
    assert "gc_pause" in collector.communicate()[1]
    assert collector.returncode == 42


@pytest.mark.alone
def test_ctrl_c_reaches_the_command_once_and_the_table_follows(root):
    ours, theirs = pty.openpty()
    collector = start("setsid", "--ctty", HOOKLINE, "run", "--", PYTHON, "-c", COUNT_SIGNALS, stdin=theirs)
    assert collector.stdout.readline() == "ready True\n"
    os.write(ours, b"\x03")
    assert "gc_pause" in collector.communicate()[1]
    assert collector.returncode == 42


@pytest.mark.parametrize("by_sudo", [True, False])
def test_the_command_runs_as_the_caller_of_sudo_or_the_named_user(hookline, cases, by_sudo):
    nobody = pwd.getpwnam("nobody")
    env = {"SUDO_UID": str(nobody.pw_uid), "SUDO_GID": str(nobody.pw_gid)} if by_sudo else {}
    options = [] if by_sudo else ["--user", "nobody"]
    report = hookline.run("sh", "-c", f"id -u; id -G; echo $USER; {cases} workers", options=options, env=env)
    assert report.stdout.split() == [str(nobody.pw_uid), str(nobody.pw_gid), "nobody"]
    assert (report.count("app.tick"), report.codes) == (610, set())


def test_four_capabilities_are_enough_where_uprobe_multi_works_and_the_command_gets_none(root, cases, public_folder):
    command = shutil.copy(HOOKLINE, public_folder)
    home = public_folder / "home"
    home.mkdir()
    shutil.chown(home, "nobody")
    through = only_capabilities(FOUR_CAPABILITIES)
    script = f"grep CapEff /proc/self/status >&2; {cases} workers"
    result = execute(*through, command, "run", "--json", "-", "--", "sh", "-c", script, env={"HOOKLINE_CACHE_DIR": str(home)}, status=None)
    if re.search(r"^ok +uprobe-multi", execute(HOOKLINE, "doctor").stdout, re.MULTILINE):
        assert sum(row["count"] for process in json.loads(result.stdout)["processes"] for row in process["events"]) == 610
        assert "CapEff:\t0000000000000000" in result.stderr
    else:
        assert result.returncode == 125 and "CAP_SYS_ADMIN" in result.stderr


@pytest.mark.parametrize("order", ["lf", "fl", "sf"], ids=["load", "fork", "sandbox and fork"])
def test_the_target_runs_on_after_kill_9_and_its_gate_closes(each_backend, cases, plugin, order):
    collector = start(HOOKLINE, "run", "--backend", each_backend.backend, "--", cases, "obey", plugin)
    assert ask(collector, "t100") == "on"
    collector.kill()
    wait_until(lambda: ask(collector, "t100") == "off")
    assert [ask(collector, step) for step in order] == ["off"] * len(order)
    assert collector.communicate() == ("", "")


def test_the_target_runs_on_after_kill_9_at_any_moment(root, cases, plugin):
    script = f"echo started; for i in $(seq 12); do {cases} workers && {cases} load {plugin} || exit; done; echo finished"
    moments = random.Random(2)
    for _ in range(12):
        collector = start(HOOKLINE, "run", "--", "sh", "-c", script)
        assert collector.stdout.readline() == "started\n"
        time.sleep(moments.uniform(0, 0.1))
        collector.kill()
        assert collector.stdout.read() == "finished\n"


def test_a_stopped_collector_delays_the_target_once_and_says_so(root, cases, plugin, tmp_path):
    collector = start(HOOKLINE, "run", "--json", tmp_path / "report.json", "--", cases, "obey", plugin)
    ask(collector, "?")
    collector.send_signal(signal.SIGSTOP)
    assert ask(collector, "l") == "on"
    collector.send_signal(signal.SIGCONT)
    collector.communicate()
    codes = {notice["code"] for notice in json.loads((tmp_path / "report.json").read_text())["notices"]}
    assert codes & {"late_attach", "not_held"}
