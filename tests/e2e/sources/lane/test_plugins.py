"""A runtime that is a plugin with its own copy of the lane, in a host that closes and loads it again."""

from collections import namedtuple

import pytest

from harness import NO_LOSS, ask, execute, start
from harness.lane import METHODS, lane_kibibytes, paths_of

Account = namedtuple("Account", "runs_since_load descriptors heap_bytes")
CALLS_FOR_A_LINE = 20 * 500


def accounts_in(output):
    return [Account(*map(int, line.split())) for line in output.splitlines()]


@pytest.fixture
def host(build):
    def host(*plugin_flags):
        return build("reloads.c", "-DAS_PROGRAM"), build("reloads.c", "-shared", "-fPIC", *plugin_flags, name="plugin.so")

    return host


def test_a_plugin_that_has_retired_its_names_leaves_no_memory_behind(host):
    *_, before, after = accounts_in(execute(*host(), input="\n" * 4).stdout)
    assert before == after and after.runs_since_load == 1


def test_run_lets_a_plugin_be_unloaded_and_counts_it_by_traps(hookline, host):
    report = hookline.run(*host(), options=METHODS, input="\n" * 2)
    assert [account.runs_since_load for account in accounts_in(report.stdout)] == [1, 1]
    assert (report.count("method"), paths_of(report), report.lost) == (2 * CALLS_FOR_A_LINE, {"uprobe"}, NO_LOSS)
    assert "-z,nodelete" in report.notice("lane_refused")


def test_without_bpf_run_says_that_such_a_plugin_is_not_counted(nobody, host):
    report = nobody.run(*host(), options=METHODS, input="\n")
    assert accounts_in(report.stdout)[0].runs_since_load == 1
    assert "not counted" in report.notice("lane_refused") and "-z,nodelete" in report.notice("lane_refused")


def test_a_plugin_that_stays_counts_and_times_in_its_lane(anybody, host):
    report = anybody.run(*host("-Wl,-z,nodelete"), options=METHODS, input="\n")
    assert (report.count("method"), paths_of(report), report.codes) == (CALLS_FOR_A_LINE, {"lane"}, set())
    assert report.row("method", method="work")["timed_fraction"] > 0


def test_attach_leaves_nothing_in_a_host_that_reloads(hookline, host):
    program, plugin = host()
    target = start(program, plugin)
    (before,) = accounts_in(ask(target, ""))
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    for _ in range(5):
        (after,) = accounts_in(ask(target, ""))
    assert attached.report().count("method") > 0
    assert (after.descriptors, lane_kibibytes(target.pid)) == (before.descriptors, None)
