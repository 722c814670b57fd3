"""On every build of CPython: waits for the GIL, subinterpreters, and doing without the bridge."""

from harness.builds import builds, for_each
from harness.workloads import SOURCES, Account, Cpython, totals

LOCK_WAIT = ["--events", "lock_wait"]
WITH_GIL = [build for build in builds("cpython") if not build.is_free_threaded]


@for_each("subject", WITH_GIL)
def test_two_busy_threads_wait_for_the_gil(hookline, public_folder, subject):
    seen, account = Cpython(subject, public_folder).run(hookline, "contend", LOCK_WAIT)
    assert account.counts["switches"] >= 20
    assert seen.count("lock_wait") > 0 and 0 < seen.time("lock_wait") <= 2 * seen.seconds
    assert seen.notices == {}


@for_each("subject", WITH_GIL)
def test_one_thread_never_waits_for_the_gil(hookline, public_folder, subject):
    seen, _ = Cpython(subject, public_folder).run(hookline, "work", LOCK_WAIT)
    assert [row["count"] for row in seen.rows("lock_wait")] == [0]
    assert (seen.notices, totals(seen.lost.items())) == ({}, {})


@for_each("subject", [build for build in builds("cpython") if build.is_free_threaded])
def test_a_free_threaded_build_has_a_notice_in_place_of_lock_waits(hookline, public_folder, subject):
    seen, _ = Cpython(subject, public_folder).run(hookline, "contend", ["--events", "gc,lock_wait"])
    assert not seen.rows("lock_wait") and "event_unavailable" in seen.notices


@for_each("subject", builds("cpython"))
def test_a_subinterpreters_collections_are_counted(hookline, public_folder, subject):
    seen, account = Cpython(subject, public_folder).run(hookline, "subinterpreter")
    assert sum(account.by_label("gc").values()) >= 7
    assert (seen.by_label("gc", "collector"), seen.collected()) == (account.by_label("gc"), account.counts["collected"])
    assert totals(seen.lost.items()) == {}


@for_each("subject", builds("cpython"))
def test_run_does_not_load_the_bridge_unless_methods_are_asked_for(hookline, public_folder, subject):
    """The workload's usual flags would keep the bridge out anyway."""
    report = hookline.run(*subject.command(public_folder), "-B", SOURCES / "workload.py", input="work\n")
    account = Account(report.stdout)
    assert (account.levels["bridge"], report.codes) == (0, {"event_unavailable"} if subject.is_free_threaded else set())
    assert report.by_label("gc", "collector") == account.by_label("gc")
