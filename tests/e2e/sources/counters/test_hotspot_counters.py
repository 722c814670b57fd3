"""A JVM without probes is read from its own counters. MXBeans, jstat and its logs say what is right."""

import os
import re
import signal
import struct
from pathlib import Path

import pytest

from harness import HOOKLINE, NO_LOSS, Attached, execute, start, wait_until
from harness.jvm import Account, account_of, gauges_of, stripped_jdk
from harness.lane import NOBODY
from harness.safepoint_log import NO_IDLE_SAFEPOINTS, log_option, safepoints_in
from harness.serving import Namespace, outer_pid
from harness.top import Frames

COLLECTORS = ["-XX:+UseSerialGC", "-XX:+UseParallelGC", "-XX:+UseG1GC"]
SERIAL = COLLECTORS[0]
NO_FILE = "-XX:+PerfDisableSharedMem"


@pytest.fixture
def jdk(root, public_folder):
    return stripped_jdk(public_folder)


class User:
    """Runs hookline and its targets as root, or as a user with no rights at all."""

    def __init__(self, nobody, is_root):
        self.through = [] if is_root else NOBODY
        self.program = nobody.folder / "hookline"
        self.path = nobody.path
        self.path.unlink(missing_ok=True)
        self.is_root = is_root

    def attach(self, *options, through=()):
        return Attached(start(*through, *self.through, self.program, "attach", "--json", self.path, *options), self.path)


@pytest.fixture(params=["root", "ordinary user"])
def user(request, nobody):
    made = User(nobody, request.param == "root")
    yield made
    made.path.unlink(missing_ok=True)


def assert_counts_equal(report, account, since=None):
    assert sum(account.collections(since).values()) > 2
    assert report.by_label("gc", "collector") == account.collections(since)
    assert report.count("class_load") == account.gain("loaded", since) > 0
    assert report.count("class_unload") == account.gain("unloaded", since) > 0
    (process,) = report.processes
    assert {row["path"] for row in process["events"]} == {"counter"}
    assert (process["command"], process["runtime"], report.lost) == ("java Counted", "hotspot", NO_LOSS)


@pytest.mark.parametrize("collector", COLLECTORS)
def test_a_whole_run_equals_the_mxbeans(anybody, jdk, collector):
    report = anybody.run(*jdk.command(collector), input="work\n")
    account = Account(report.stdout.splitlines()[-1])
    assert_counts_equal(report, account)
    assert report.codes == {"counters_only"}
    for name in account.collections():
        row = report.row("gc", collector=name)
        assert "p99_seconds" not in row and "max_seconds" not in row
        assert row["seconds"] > 0
    (process,) = report.processes
    assert f'version "{process["runtime_version"]}"' in execute(jdk.home / "bin/java", "-version").stderr
    assert "gc_pause_fraction" not in process and not report.rows("gc_pause")


@pytest.mark.parametrize("flags", [[], [NO_FILE]], ids=["file", "memory"])
@pytest.mark.parametrize("collector", COLLECTORS)
def test_an_attach_counts_from_its_start_and_its_gauges_equal_the_jvms(user, jdk, collector, flags):
    if flags and not user.is_root and Path("/proc/sys/kernel/yama/ptrace_scope").exists():
        # Yama lets a user read the memory of descendants only, so the collector gets that one right.
        user.through = [*NOBODY, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
    jvm = jdk.start(collector, *flags, through=[] if user.is_root else NOBODY)
    before = account_of(jvm, "work")
    attached = user.attach("--pid", jvm.pid)
    after = account_of(jvm, "work")
    sizes = {} if flags else {**jdk.jstat(jvm.pid, "-gc", user.through), **jdk.jstat(jvm.pid, "-gccapacity", user.through)}
    report = attached.report()

    assert_counts_equal(report, after, before)
    assert report.codes == {"counters_only"}
    gauges = {key: gauge["last"] for key, gauge in gauges_of(report.processes[0]).items()}
    assert gauges["threads", None] == after.figures["threads"]
    assert gauges["heap_limit_bytes", None] == 96 << 20
    left = after.of_kind("after")
    assert {pool: size for (name, pool), size in gauges.items() if name == "heap_after_gc_bytes"} == {None: sum(left.values()), **left}
    if flags:
        return
    eden, survivors, old = (next(pool for pool in left if re.search(word, pool)) for word in ("Eden", "Survivor", "Old|Tenured"))
    used = {eden: sizes["EU"], survivors: sizes["S0U"] + sizes["S1U"], old: sizes["OU"]}
    for pool, size in {None: sum(used.values()), **used}.items():
        assert gauges["heap_used_bytes", pool] == pytest.approx(size, abs=4 * 52)
    assert gauges["heap_limit_bytes", old] == sizes["OGCMX"]


def test_what_a_full_collection_leaves_in_eden_is_in_the_heap_after_gc(hookline, jdk):
    report = hookline.run(*jdk.command(SERIAL), input="fill\n")
    left = Account(report.stdout.splitlines()[-1]).of_kind("after")
    assert left["Eden Space"] > 4 << 20
    # It may also hold what the JVM has allocated since, to give its account.
    assert 0 <= gauges_of(report.processes[0])["heap_after_gc_bytes", None]["last"] - sum(left.values()) < 3 << 20


def test_a_heap_after_gc_that_may_include_later_large_arrays_says_so(hookline, jdk):
    # A concurrent cycle could free an array after the last collection that the beans tell of.
    no_cycles = ["-XX:-G1UseAdaptiveIHOP", "-XX:InitiatingHeapOccupancyPercent=100"]
    report = hookline.run(*jdk.command("-XX:+UseG1GC", *no_cycles), input="large\n")
    left = Account(report.stdout.splitlines()[-1]).of_kind("after")
    gauge = gauges_of(report.processes[0])["heap_after_gc_bytes", None]
    assert gauge["upper_bound"] and gauge["last"] >= sum(left.values()) > 0
    assert report.notice("high_gauge").startswith("heap_after_gc_bytes may be too high")


def test_a_peak_just_after_the_first_collection_is_seen(hookline, jdk):
    """Debian's JVM has symbols, so the poll after that collection searches them, which takes long."""
    report = hookline.run("java", *jdk.command(SERIAL)[1:], input="crowd\n")
    idle = Account(report.stdout.splitlines()[-1]).figures["threads"]
    assert gauges_of(report.processes[0])["threads", None]["max"] == idle + 20


def test_a_standard_gauge_may_be_named_among_the_events(hookline, jdk):
    jvm = jdk.start(SERIAL)
    account_of(jvm)
    attached = hookline.attach(jvm.pid, options=["--events", "threads"])
    account = account_of(jvm, "work")
    report = attached.report()
    (process,) = report.processes
    assert (process["events"], report.codes) == ([], set())
    assert gauges_of(process)["threads", None]["last"] == account.figures["threads"]


@pytest.mark.parametrize("option, named", [("--methods", "tracing methods"), ("--follow", "--follow"), ("--backend=perf", "--backend")])
def test_an_option_that_the_counters_cannot_serve_is_named(nobody, jdk, option, named):
    jvm = jdk.start(SERIAL, through=NOBODY)
    refusal = execute(*NOBODY, nobody.folder / "hookline", "attach", "--pid", jvm.pid, option, status=1).stderr
    assert "CAP_BPF" in refusal and f"; {named} needs BPF" in refusal


def test_stopped_time_and_compilations_equal_the_logs(hookline, jdk, tmp_path):
    log = tmp_path / "safepoints.log"
    jvm = jdk.start("-XX:+UseG1GC", *NO_IDLE_SAFEPOINTS, "-Xbatch", log_option(log))
    account_of(jvm)
    compiled, earlier = jdk.jstat(jvm.pid, "-compiler"), len(safepoints_in(log))
    attached = hookline.attach(jvm.pid)
    account_of(jvm, "work")
    report = attached.report()

    (process,) = report.processes
    logged = sum(safepoint.seconds for safepoint in safepoints_in(log)[earlier:])
    assert process["stopped_fraction"] * process["duration_seconds"] == pytest.approx(logged, abs=1e-6) and logged > 0
    now = jdk.jstat(jvm.pid, "-compiler")
    assert report.count("compile") == sum(now[column] - compiled[column] for column in ("Compiled", "Failed", "Invalid")) / 1024 > 0


@pytest.mark.parametrize("collector", ["-XX:+UseZGC", "-XX:+UseShenandoahGC"])
def test_collections_that_the_counters_do_not_count_are_left_out_with_a_notice(hookline, jdk, collector):
    report = hookline.run(*jdk.command(collector), input="work\n", options=["--fail-if", "gc.count > 1000"], status=1)
    assert "cannot judge" in report.stderr
    assert not report.rows("gc") and report.notice("event_unavailable").startswith("gc is not counted")
    assert report.count("class_load") == Account(report.stdout.splitlines()[-1]).figures["loaded"]
    assert ("stale_gauge" in report.codes) == (collector == "-XX:+UseZGC")
    assert ("heap_after_gc_bytes", None) not in gauges_of(report.processes[0])


def test_a_jvm_with_probes_gets_its_events_from_those_and_its_gauges_from_the_counters(hookline, jdk):
    report = hookline.run("java", *jdk.command(SERIAL)[1:], input="work\n")
    account = Account(report.stdout.splitlines()[-1])
    (process,) = report.processes
    assert report.by_label("gc", "collector") == account.collections()
    assert ({row["path"] for row in process["events"]}, report.codes) == ({"uprobe"}, set())
    assert gauges_of(process)["heap_after_gc_bytes", None]["last"] == sum(account.of_kind("after").values())


def test_only_what_is_selected_is_reported_and_what_was_named_in_vain_is_said(hookline, jdk):
    report = hookline.run(*jdk.command(SERIAL), input="work\n", options=["--events", "gc,exception", "--classes", "--methods"])
    (process,) = report.processes
    assert {row["name"] for row in process["events"]} == {"gc", "class_load", "class_unload"}
    assert "stopped_fraction" not in process and process["gauges"]
    assert "exception is not counted" in report.notice("event_unavailable")
    assert "class_load is counted without names" in report.notice("event_unavailable")
    assert "--enable-dtrace" in report.notice("methods_unavailable")


@pytest.mark.parametrize(
    "condition, status, verdict",
    [
        ("heap_after_gc_bytes.max > 1G", 0, "passed"),
        ("heap_after_gc_bytes.max > 4M", 1, "failed"),
        ("stopped_fraction > 99%", 0, "passed"),
        ("gc.count > 2", 1, "failed"),
        ("gc.max > 1h", 1, "cannot judge"),
        ("gc_pause.max > 1h", 1, "cannot judge"),
    ],
)
def test_a_check_passes_only_on_what_the_counters_give(anybody, jdk, condition, status, verdict):
    report = anybody.run(*jdk.command(SERIAL), input="work\n", options=["--fail-if", condition], status=status)
    assert f"{verdict} '{condition}'" in report.stderr


def test_jvms_behind_a_wrapper_are_counted_whole_and_their_children_are_no_jvms(anybody, jdk):
    script = 'for collector in SerialGC G1GC; do echo work | "$0" "-XX:+Use$collector" "$@"; done'
    report = anybody.run("sh", "-c", script, *jdk.command())
    accounts = [Account(line) for line in report.stdout.splitlines() if line != "ready"]
    assert [report.count("class_load", process["pid"]) for process in report.processes] == [each.figures["loaded"] for each in accounts]
    assert report.by_label("gc", "collector") == {**accounts[0].collections(), **accounts[1].collections()}


def test_a_jvm_that_is_still_starting_at_the_attach_is_counted_from_its_start(hookline, jdk, tmp_path):
    pause = tmp_path / "pause"
    jvm = start(*jdk.command(SERIAL, "-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup", f"-XX:PauseAtStartupFile={pause}"))
    wait_until(pause.exists)
    attached = hookline.attach(jvm.pid)
    pause.unlink()
    assert jvm.stdout.readline() == "ready\n"
    account = account_of(jvm, "work")
    report = attached.report()
    assert_counts_equal(report, account)
    assert report.codes == {"counters_only"}


def test_the_counts_outlive_a_jvm_that_is_killed(hookline, jdk):
    jvm = jdk.start(SERIAL)
    before = account_of(jvm)
    attached = hookline.attach(jvm.pid)
    attached.process.send_signal(signal.SIGSTOP)
    after = account_of(jvm, "work")
    jvm.kill()
    jvm.wait()
    attached.process.send_signal(signal.SIGCONT)
    assert_counts_equal(attached.report(interrupt=False), after, before)
    Path(f"/tmp/hsperfdata_root/{jvm.pid}").unlink(missing_ok=True)


def test_counters_in_memory_alone_may_lack_their_end_and_say_so(anybody, jdk):
    report = anybody.run(*jdk.command(SERIAL, NO_FILE), input="work\n")
    assert report.count("class_load") > 0
    assert "-XX:+PerfDisableSharedMem" in report.notice("counters_ended")


def test_a_file_that_a_cleaner_has_deleted_is_still_read(user, jdk):
    jvm = jdk.start(SERIAL, through=user.through)
    before = account_of(jvm)
    (file,) = Path("/tmp").glob(f"hsperfdata_{'root' if user.is_root else 'nobody'}/{jvm.pid}")
    file.unlink()
    user.through = user.through and [*NOBODY, "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
    attached = user.attach("--pid", jvm.pid)
    after = account_of(jvm, "work")
    assert_counts_equal(attached.report(), after, before)


def test_a_jvm_with_neither_probes_nor_counters_is_named_with_both_remedies(hookline, nobody, jdk):
    command = jdk.command(SERIAL, "-XX:-UsePerfData")
    report = hookline.run(*command, input="work\n")
    assert not report.processes
    assert f"{jdk.home}/lib/server/libjvm.so was built without probes" in report.notice("no_probes")
    assert "stripped" in report.notice("no_probes")
    for each in (report, nobody.run(*command, input="work\n")):
        assert "-XX:-UsePerfData" in each.notice("no_counters")


@pytest.mark.parametrize("damage, cause", [("cut", "cut short"), ("lowered", "gone down"), ("negative", "negative")])
def test_damaged_counters_are_left_out_with_a_notice(hookline, jdk, damage, cause):
    jvm = jdk.start(SERIAL)
    account_of(jvm)
    attached = hookline.attach(jvm.pid)
    jvm.send_signal(signal.SIGSTOP)
    file = Path(f"/tmp/hsperfdata_root/{jvm.pid}")
    name = b"java.cls.loadedClasses\0"
    value_at = -(-(file.read_bytes().index(name) + len(name)) // 8) * 8
    with file.open("r+b") as counters:
        counters.truncate(100) if damage == "cut" else os.pwrite(counters.fileno(), struct.pack("<q", -1 if damage == "negative" else 0), value_at)
    report = attached.report()
    file.unlink()
    assert cause in report.notice("bad_counters")
    assert not report.rows("class_load") and "gauges" not in report.processes[0]


def test_without_bpf_a_process_that_has_no_counters_is_refused_or_reported(nobody, jdk):
    user = User(nobody, is_root=False)
    other = start(*NOBODY, "sleep", "60")
    wait_until(lambda: Path(f"/proc/{other.pid}/comm").read_text() == "sleep\n")
    assert "needs CAP_BPF" in execute(*NOBODY, user.program, "attach", "--pid", other.pid, status=1).stderr
    jvm = jdk.start(SERIAL, through=NOBODY)
    assert "needs CAP_BPF" in execute(*NOBODY, user.program, "attach", "--pid", jvm.pid, "--methods", status=1).stderr
    report = user.attach("--pid", f"{jvm.pid},{other.pid}").report()
    assert [process["pid"] for process in report.processes] == [jvm.pid]
    assert "CAP_BPF" in report.notice("without_bpf")


def test_serve_follows_jvms_that_come_and_go(user, jdk):
    space = Namespace()
    older = jdk.start(SERIAL, through=user.through, starter=space.start)
    before = account_of(older, "work")
    server = space.serve(through=user.through, program=user.program)
    newer = jdk.start("-XX:+UseG1GC", through=user.through, starter=space.start)

    def has(jvm, account, since):
        return lambda metrics: (
            metrics.by_label("hookline_gc_total", "collector", pid=jvm.inner_pid) == account.collections(since)
            and metrics.total("hookline_class_load_total", pid=jvm.inner_pid) == account.gain("loaded", since)
        )

    server.scrape_until(has(older, account_of(older, "work"), before))
    account = account_of(newer, "work")
    metrics = server.scrape_until(has(newer, account, None))
    assert metrics.total("hookline_threads", pid=newer.inner_pid) == account.figures["threads"]
    assert metrics.total("hookline_heap_after_gc_bytes", pid=newer.inner_pid, pool="G1 Old Gen") == account.of_kind("after")["G1 Old Gen"]
    assert metrics.total("hookline_stopped_seconds_total", pid=newer.inner_pid) > 0
    assert not metrics.series("hookline_gc_duration_seconds_count")

    newer.communicate()
    metrics = server.scrape_until(lambda metrics: not metrics.series("hookline_threads", pid=newer.inner_pid))
    assert has(newer, account, None)(metrics)
    assert ("without_bpf" in server.log) != user.is_root


def test_top_shows_a_jvms_collections_and_heap(user, jdk):
    jvm = jdk.start(SERIAL, through=user.through)
    before = account_of(jvm)
    frames = Frames("--pid", jvm.pid, "--window", "all", through=user.through, program=user.program)
    account = account_of(jvm, "work")
    sizes = jdk.jstat(jvm.pid, "-gc", user.through)
    mebibytes = sum(sizes[column] for column in ("EU", "S0U", "S1U", "OU")) / (1 << 20)
    frames.until(lambda: jvm.pid in frames.rows and float(re.match(r"[\d.]*", frames.rows[jvm.pid]["HEAP"])[0] or 0) == pytest.approx(mebibytes, rel=0.01))
    assert sum(account.collections(before).values()) > 0 and float(frames.rows[jvm.pid]["STOP%"].rstrip("%")) > 0


def test_doctor_says_what_the_counters_give(jdk):
    jvm = jdk.start(SERIAL)
    assert re.search(r"ok +hotspot +its own counters give class_load, .* gc, heap_limit_bytes", execute(HOOKLINE, "doctor", "--pid", jvm.pid).stdout)


@pytest.mark.parametrize("flags", [[], [NO_FILE]], ids=["file", "memory"])
def test_a_jvm_with_its_own_pids_user_and_tmp_is_read_from_outside(hookline, jdk, flags):
    own_tmp = 'mount -t tmpfs tmpfs /mnt && mkdir -p "/mnt$0" && mount --bind "$0" "/mnt$0" && mount --rbind /mnt/tmp /tmp && chmod 1777 /tmp && exec "$@"'
    box = ["unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c", own_tmp, jdk.home.parent, *NOBODY]
    jvm = jdk.start(SERIAL, *flags, through=box)
    before = account_of(jvm)
    pid = outer_pid(jvm)
    assert Path(f"/proc/{pid}/root/tmp/hsperfdata_nobody/1").exists() == (not flags)
    attached = hookline.attach(pid)
    after = account_of(jvm, "work")
    assert_counts_equal(attached.report(), after, before)
