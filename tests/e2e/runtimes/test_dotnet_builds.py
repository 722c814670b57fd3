"""On every build of .NET: the events on request, and a collector that fails. test_all_builds.py has the default events."""

import json
import os
import resource
import signal
import time
from pathlib import Path

import pytest

from harness import NO_LOSS, execute, start, wait_until
from harness.builds import builds, for_each
from harness.containers import Contained, Image, Manifest, Node, Pod, Unit, collector_image, own_cgroups, own_network, remove_cgroup
from harness.planted import host_cgroup
from harness.serving import Server
from harness.workloads import OPTIONS, Between, Running, within, workload_of

ALL, NEWEST = builds("dotnet"), builds("dotnet")[-1:]
ON_ONE_CPU = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
SERVER_GC = ["DOTNET_gcServer=1", "DOTNET_GCHeapCount=2", "DOTNET_GCDynamicAdaptationMode=0"]


def threads_of(process):
    return [(task / "comm").read_text().strip() for task in Path(f"/proc/{process.pid}/task").iterdir()]


@pytest.mark.parametrize("settings", [[], ["DOTNET_GCHeapHardLimit=0x8000000"], ["DOTNET_GCHeapHardLimitPercent=0x28"]], ids=["container", "bytes", "percent"])
@for_each("subject", ALL)
def test_the_heap_limit_is_the_one_that_the_collector_chose(hookline, public_folder, subject, settings):
    with host_cgroup("memory") as group:
        group.limit_memory("400M")
        target = Running(start(*group.enter, *workload_of(subject, public_folder, *settings).command))
        (process,) = hookline.attach(target.process.pid).report().processes
    limits = [gauge["last"] for gauge in process["gauges"] if gauge["name"] == "heap_limit_bytes"]
    assert limits == [target.ready.levels["available"]] and limits[0] < 400 << 20


@for_each("subject", ALL)
def test_the_server_collector(hookline, public_folder, subject):
    workload = workload_of(subject, public_folder, *SERVER_GC)
    workload.check(*workload.run(hookline))


@for_each("subject", ALL)
def test_the_events_that_wait_to_be_asked_for(hookline, public_folder, subject):
    workload = workload_of(subject, public_folder, "DOTNET_TieredCompilation=0")
    seen, account = workload.run(hookline, options=["--events", "exception,lock_wait,compile"])
    assert seen.by_label("exception", "type") == account.by_label("exception") == {"Ausgebucht_é": 10, "System.InvalidOperationException": 30}
    assert seen.count("lock_wait") == account.counts["lock_wait"] and seen.time("lock_wait") >= 5 * 0.02
    # The account is made before the last few methods are compiled.
    assert seen.count("compile") == Between(account.counts["compile"], account.counts["compile"] + 3)
    assert not seen.notices and not seen.rows("gc")
    assert not workload.run(hookline)[0].rows("exception")


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=lambda number: number.name)
@for_each("subject", ALL)
def test_a_process_exits_promptly_whatever_becomes_of_its_collector(hookline, public_folder, subject, fault):
    target = Running(start(*workload_of(subject, public_folder).command))
    attached = hookline.attach(target.process.pid, options=["--events", "gc,exception"])
    attached.process.send_signal(fault)
    target.work("throw 100000")
    target.process.stdin.close()
    assert target.process.wait(timeout=10) == 0
    if fault == signal.SIGSTOP:
        attached.process.send_signal(signal.SIGCONT)
        assert "events_cut" in attached.report(interrupt=False).codes


@for_each("subject", NEWEST)
def test_a_short_stop_of_the_collector_loses_nothing(hookline, public_folder, subject):
    workload = workload_of(subject, public_folder)
    target = Running(start(*workload.command))
    attached = hookline.attach(target.process.pid)
    attached.process.send_signal(signal.SIGSTOP)
    account = target.work()
    target.process.stdin.close()
    assert target.process.wait(timeout=10) == 0
    attached.process.send_signal(signal.SIGCONT)
    report = attached.report(interrupt=False)
    assert (report.by_label("gc", "collector"), report.lost) == (account.by_label("gc"), NO_LOSS) and "events_cut" not in report.codes


@for_each("subject", ALL)
def test_after_an_overflow_it_connects_again_and_reports_the_gap(root, public_folder, subject):
    target = Running(start(*workload_of(subject, public_folder).command))
    server = Server("--pid", target.process.pid, "--events", "gc,exception")
    assert not server.scrape_until(lambda seen: seen.series("hookline_exception_total")).notices()
    target.work()
    server.process.send_signal(signal.SIGSTOP)
    target.work("throw 100000")
    time.sleep(1.5)
    target.work()
    server.process.send_signal(signal.SIGCONT)
    server.scrape_until(lambda seen: "interrupted" in seen.notices())
    fired = sum(target.work().by_label("gc").values())

    def accounted(seen):
        return (seen.total("hookline_gc_duration_seconds_count") or 0) + seen.total("hookline_lost_events_total", reason="unwatched")

    assert server.scrape_until(lambda seen: accounted(seen) >= fired).total("hookline_gc_duration_seconds_count") < fired


@for_each("subject", NEWEST)
def test_serve_reads_a_storm_of_events_as_it_comes(root, public_folder, subject):
    target = Running(start(*workload_of(subject, public_folder).command))
    server = Server("--pid", target.process.pid, "--events", "exception")
    server.scrape_until(lambda seen: seen.series("hookline_exception_total"))
    thrown = sum(target.work("throw 300000").by_label("exception").values())
    # A busy machine may still cost it a few.
    seen = server.scrape_until(lambda seen: seen.total("hookline_exception_total") >= 0.7 * thrown)
    assert seen.total("hookline_exception_total") <= thrown


@for_each("subject", NEWEST)
def test_a_finished_watch_leaves_no_thread_or_descriptor_behind(hookline, public_folder, subject):
    target = Running(start(*workload_of(subject, public_folder).command))

    def held():
        return sorted(os.listdir(f"/proc/{target.process.pid}/fd")), threads_of(target.process).count(".NET EventPipe")

    before = held()
    for _ in range(3):
        assert hookline.attach(target.process.pid).report().rows("gc")
    wait_until(lambda: held() == before)


def leave_descriptors(process, spare):
    """A thread that waits in open() holds one more."""
    used = {int(name) for name in os.listdir(f"/proc/{process.pid}/fd")}
    limit = [number for number in range(len(used) + spare + 2) if number not in used][spare + 1]
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (limit, resource.prlimit(process.pid, resource.RLIMIT_NOFILE)[1]))


def seconds_used(process):
    return time.clock_gettime(~process.pid << 3 | 2)


def is_at_rest(process):
    before = seconds_used(process)
    states = {(task / "stat").read_text().rpartition(") ")[2][0] for task in Path(f"/proc/{process.pid}/task").iterdir()}
    return states == {"S"} and seconds_used(process) == before


def start_at_rest(subject, folder, through=()):
    """At a limit, the runtime dies of its own next thread or mapping. It still makes some just after its first account."""
    target = Running(start(*through, *workload_of(subject, folder, "DOTNET_TieredCompilation=0").command))
    wait_until(lambda: is_at_rest(target.process))
    return target


def require_idle_and_prompt_exit(process):
    before = seconds_used(process)
    time.sleep(0.5)
    assert seconds_used(process) - before < 0.1
    process.stdin.close()
    assert process.wait(timeout=10) == 0


@pytest.mark.parametrize("spare", [0, 1])
@for_each("subject", ALL)
def test_a_process_that_is_short_of_descriptors_is_not_called(hookline, public_folder, subject, spare):
    target = start_at_rest(subject, public_folder)
    leave_descriptors(target.process, spare)
    assert "descriptors to spare" in hookline.attach(target.process.pid).report().notice("no_event_pipe")
    require_idle_and_prompt_exit(target.process)


@for_each("subject", NEWEST)
def test_a_process_that_has_run_out_of_descriptors_is_not_asked_to_stop(hookline, public_folder, subject):
    target = start_at_rest(subject, public_folder)
    attached = hookline.attach(target.process.pid)
    target.work()  # by its end the stream's thread has started, which takes descriptors too
    leave_descriptors(target.process, 0)
    assert "events_cut" in attached.report().codes
    require_idle_and_prompt_exit(target.process)


@for_each("subject", NEWEST)
def test_it_is_read_once_it_has_descriptors_again(root, public_folder, subject):
    target = start_at_rest(subject, public_folder)
    usual = resource.prlimit(target.process.pid, resource.RLIMIT_NOFILE)
    leave_descriptors(target.process, 0)
    server = Server("--pid", target.process.pid)
    server.scrape_until(lambda seen: "no_event_pipe" in seen.notices())
    resource.prlimit(target.process.pid, resource.RLIMIT_NOFILE, usual)
    server.scrape_until(lambda seen: seen.notices() == {"late_attach"})


@for_each("subject", NEWEST)
def test_a_process_whose_cgroup_allows_no_more_threads_is_not_called(hookline, public_folder, subject):
    def limits_its_children(folder):
        controllers = folder / "cgroup.subtree_control"
        return "pids" in (controllers.read_text().split() if controllers.exists() else folder.parts)

    parent = next(filter(limits_its_children, own_cgroups()), None) or pytest.skip("needs the pids controller for a child cgroup")
    limit = parent / f"hookline-test-{os.getpid()}" / "pids.max"
    limit.parent.mkdir()
    target = start_at_rest(subject, public_folder, through=["sh", "-c", f'echo $$ > {limit.parent}/cgroup.procs; exec "$@"', "-"])
    try:
        limit.write_text("1")
        assert "threads to spare" in hookline.attach(target.process.pid).report().notice("no_event_pipe")
        require_idle_and_prompt_exit(target.process)
    finally:
        target.process.kill()
        wait_until(lambda: remove_cgroup(limit.parent))


@pytest.mark.parametrize("limit, lack", [("--nproc=8", "threads to spare"), ("--as={mapped}", "address space to spare")])
@for_each("subject", NEWEST)
def test_nor_is_one_at_another_limit(hookline, public_folder, subject, limit, lack):
    as_user = ["setpriv", "--reuid=61234", "--regid=61234", "--clear-groups"]
    target = start_at_rest(subject, public_folder, through=as_user)
    mapped = int(Path(f"/proc/{target.process.pid}/statm").read_text().split()[0]) * resource.getpagesize()
    execute(*as_user, "prlimit", "--pid", target.process.pid, limit.format(mapped=mapped + (32 << 20)))
    assert lack in hookline.attach(target.process.pid).report().notice("no_event_pipe")


@for_each("subject", NEWEST)
def test_diagnostics_that_are_switched_off_get_a_notice(hookline, public_folder, subject):
    workload = workload_of(subject, public_folder, "DOTNET_EnableDiagnostics=0")
    target = Running(start(*workload.command))
    for report in (hookline.run(*workload.command), hookline.attach(target.process.pid).report()):
        assert not report.processes and "DOTNET_EnableDiagnostics=0" in report.notice("no_event_pipe")


@for_each("subject", NEWEST)
def test_another_tmpdir_and_other_namespaces(hookline, public_folder, subject):
    (folder := public_folder / "a folder").mkdir()
    workload = workload_of(subject, public_folder, f"TMPDIR={folder}")
    workload.command = ["unshare", "--net", "--time", "--monotonic", 10**6, "--boottime", 10**6, *workload.command]
    workload.check(*workload.attach(hookline))


@for_each("subject", ALL)
def test_the_first_assembly_is_counted_by_a_collector_that_the_process_leaves_no_time(hookline, public_folder, subject):
    workload = workload_of(subject, public_folder)
    workload.command = ["nice", "-n", -20, *workload.command]
    workload.check(*workload.run(hookline, through=ON_ONE_CPU))


@for_each("subject", NEWEST)
def test_a_process_that_cannot_be_held_before_its_first_assembly_is_counted_whole_or_said_to_be_late(hookline, public_folder, subject):
    """A preloaded library that wraps open64 takes the place of hookline's own wrapper."""
    (source := public_folder / "open.c").write_text("int openat(); int open64(char* path, int flags, int mode) { return openat(-100, path, flags, mode); }")
    execute("cc", "-shared", "-fPIC", source, "-o", library := public_folder / "open.so")
    workload = workload_of(subject, public_folder, f"LD_PRELOAD={library}")
    workload.command = ["nice", "-n", -20, *workload.command]
    seen, account = workload.run(hookline, through=ON_ONE_CPU)
    assert "late_attach" in seen.notices or seen.by_label("class_load", "class") == account.by_label("class_load")


@for_each("subject", NEWEST)
def test_a_run_that_does_not_hold_it_says_so(hookline, public_folder, subject):
    report = hookline.run(*workload_of(subject, public_folder).command, options=["--no-hold"], input="work\n")
    assert "late_attach" in report.codes and report.count("gc") > 0


@for_each("subject", NEWEST)
def test_a_user_with_no_rights_reads_a_command(nobody, public_folder, subject):
    report = nobody.run(*workload_of(subject, public_folder).command, input="work\n")
    assert report.count("gc") >= 7 and report.codes == {"late_attach"}


@for_each("subject", NEWEST)
def test_the_stream_the_timeline_and_the_command(hookline, public_folder, subject):
    dotnet, library = workload_of(subject, public_folder).command[-2:]
    words = [dotnet, "exec", "--runtimeconfig", library.with_suffix(".runtimeconfig.json"), library, "secret"]
    report = hookline.run(*words, options=["--follow=json"], input="work\n")
    (process,) = report.processes
    events = [json.loads(line) for line in report.stderr.splitlines() if line.startswith("{")]
    pauses = [event["seconds"] for event in events if event.get("name") == "gc_pause"]
    assert len(pauses) == report.count("gc_pause") and sum(pauses) == within(1e-6, report.row("gc_pause")["seconds"])
    assert len(process["timeline"]["pauses"]) == report.count("gc_pause") + report.count("vm_pause")
    assert process["command"] == "dotnet Workload.dll" and process["runtime_version"].startswith(f"{subject.version[0]}.0.")


@pytest.mark.parametrize("deployment", ["daemonset", "unit"])
@for_each("subject", NEWEST)
def test_the_shipped_deployments_read_it_in_a_container(root, public_folder, subject, deployment):
    workload = workload_of(subject, public_folder)
    home, library = subject.program.parent, workload.command[-1]
    image = Image(public_folder / f"image-{subject}-{deployment}")
    for part in (home / "host", home / "shared/Microsoft.NETCore.App", library.parent):
        image.add(part)
    image.add_program(subject.program)
    for native in home.glob("shared/Microsoft.NETCore.App/*/lib[cS][oy][rs]*.so"):
        image.add_program(native)
    image.path("/tmp").chmod(0o1777)
    options = Unit().run_options() if deployment == "unit" else Manifest("daemonset").run_options({"status.podIP": "127.0.0.1"}, {})
    with own_network(), Node(public_folder) as node:
        target = Running(node.run(image, [subject.program, library], Pod()))
        began = time.monotonic()
        options["words"] += OPTIONS
        server = Contained(node.run(collector_image(public_folder), pod=Pod(), pids="node", **options), "http://127.0.0.1:9464")
        server.scrape_until(lambda seen: seen.series("hookline_class_load_total", container_id=target.process.id))
        workload.check_served(server, target.work(), began, container_id=target.process.id)
