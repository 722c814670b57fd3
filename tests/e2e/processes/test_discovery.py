"""Every process in a scope is found and counted exactly, however it runs, and no other is touched."""

import contextlib
import os
import shutil
import signal
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import FOUR_CAPABILITIES, HOOKLINE, PYTHON, ask, execute, interrupt, maps_in, need, only_capabilities, start, wait_until
from harness.obeying import TICKS, counted, until
from harness.serving import outer_pid

MODULE_TICKS = "hookline_build_tick_total"

each_strategy = pytest.mark.parametrize("strategy", ["per-process", "per-file"])


@pytest.fixture
def plugin(build, folder):
    return shutil.copy(build("tick_module.c", "-shared", "-fPIC", name="plugin.so"), folder)


@each_strategy
def test_processes_from_before_and_after_the_start_count_on_old_and_new_threads(space, cases, strategy):
    before = until(space.start(cases, "obey_on_old_thread"), "off")
    outside = until(start(cases, "obey"), "off")
    server = space.serve("--attach", strategy)
    after = counted(server, space.start(cases, "obey"))
    ask(before, "t100"), ask(before, "n20"), ask(after, "t3")
    assert ask(outside, "t4000") == ("on" if strategy == "per-file" else "off")
    metrics = server.scrape()
    assert metrics.by_label(TICKS, "pid") == {str(before.inner_pid): 120, str(after.inner_pid): 3}
    assert metrics.notices(pid=before.inner_pid) == set()
    assert metrics.notices(pid=after.inner_pid) == (set() if strategy == "per-file" else {"late_attach"})


@pytest.fixture
def overtake(space, build, folder):
    """Returns a server, and a process that has run a shell's command while the server was about to look at it."""

    def overtake(strategy, command, orders, scope=()):
        target = space.start("sh", "-c", 'echo; read -r _; exec "$1" -c "read -r _; $0"', command, shutil.copy("/bin/sh", folder))
        target.stdout.readline()
        library = build("stalls_at_open.c", "-shared", "-fPIC")
        server = space.serve("--attach", strategy, *scope, through=["env", f"LD_PRELOAD={library}", f"STALL={folder}/stall"])
        os.symlink(f"/proc/{target.inner_pid}/maps", folder / "stall")
        print(file=target.stdin, flush=True)
        assert server.process.stdout.readline() == "stalled\n"
        print(file=target.stdin, flush=True)
        assert all(ask(target, order) for order in orders)
        print(file=server.process.stdin, flush=True)
        return server, target

    return overtake


@each_strategy
@pytest.mark.parametrize("command", ["exec env {cases} obey", "LD_PRELOAD={plugin} exec cat"], ids=["two programs on", "with a library"])
def test_a_process_that_overtakes_the_news_of_its_exec_is_still_called_late(overtake, cases, plugin, strategy, command):
    server, target = overtake(strategy, command.format(cases=cases, plugin=plugin), ["t5"])
    metrics = server.scrape_until(lambda m: m.notices(pid=target.inner_pid) == {"late_attach"})
    assert metrics.total("hookline_collector_attach_delay_seconds_count") <= 1


@each_strategy
def test_a_child_that_overtakes_the_news_of_its_fork_is_called_late(overtake, cases, strategy):
    server, _ = overtake(strategy, f"exec {cases} obey", ["c", "t5"])
    server.scrape_until(lambda m: len(m.by_label("hookline_process_notice", "pid", code="late_attach")) == 2)


@each_strategy
def test_a_process_that_overtakes_the_news_of_leaving_the_scope_is_left_alone(overtake, cases, folder, strategy):
    server, target = overtake(strategy, f"exec {cases} obey", ["t5"], scope=["--exe", folder / "sh"])
    assert (server.scrape().series(TICKS), ask(target, "?")) == ([], "off")


@each_strategy
def test_a_runtime_that_overtakes_the_news_of_its_exec_is_not_put_down_to_the_old_program(space, build, cases, folder, strategy):
    script = "import os, sys\nprint(flush=True)\ninput()\nimport _json\nprint(flush=True)\ninput()\nprint(flush=True)\nos.execv(sys.argv[1], sys.argv[1:])"
    target = space.start(shutil.copy(PYTHON, folder), "-c", script, cases, "obey")
    target.stdout.readline()
    library = build("stalls_at_open.c", "-shared", "-fPIC")
    server = space.serve("--attach", strategy, through=["env", f"LD_PRELOAD={library}", f"STALL={folder}/stall"])
    os.symlink(f"/proc/{target.inner_pid}/maps", folder / "stall")
    ask(target, "")
    assert server.process.stdout.readline() == "stalled\n"
    ask(target, ""), ask(target, "t5")
    # This request is answered between the stalled scan and the next.
    with contextlib.closing(HTTPConnection(urlsplit(server.url).netloc)) as waiting:
        waiting.request("GET", "/metrics")
        print(file=server.process.stdin, flush=True)
        assert waiting.getresponse().status == 200
    metrics = server.scrape_until(lambda m: m.series(TICKS, command="cases"))
    assert {labels["command"] for labels, _ in metrics.series(TICKS)} == {"cases"}


def test_auto_goes_per_process_in_a_nested_namespace(space):
    assert space.serve().scrape().total("hookline_collector_info", attach="per-process") == 1


@pytest.mark.alone
@each_strategy
@pytest.mark.parametrize("alignment", [4096, 2 << 20])
def test_a_library_that_is_loaded_later_is_found_by_its_mapping(space, build, cases, plugin, strategy, alignment):
    shutil.copyfile(build("tick_module.c", "-shared", "-fPIC", f"-Wl,-z,max-page-size={alignment}", name="plugin.so"), plugin)
    target = until(space.start(cases, "obey", plugin), "off")
    server = space.serve("--attach", strategy)
    execute("sleep", "0.5")  # past the looks that follow the start; the rescan would come too late
    until(target, "on", "p")
    ask(target, "l"), ask(target, "l")
    metrics = server.scrape()
    assert (metrics.total(MODULE_TICKS), metrics.notices()) == (2, {"late_attach"})
    assert metrics.total("hookline_collector_attach_delay_seconds_count") == 1


@pytest.mark.alone
def test_the_delay_of_a_library_that_the_first_look_missed_is_counted(space, build, plugin):
    target = space.start(build("slow_loader.c", "-D_GNU_SOURCE"), plugin)
    server = space.serve()
    execute("sleep", "0.5")  # past the looks that follow the start
    print(file=target.stdin, flush=True)
    metrics = server.scrape_until(lambda m: m.total("hookline_collector_attach_delay_seconds_count") == 1)
    assert metrics.total("hookline_collector_attach_delay_seconds_sum") >= 0.03


@each_strategy
def test_a_library_that_is_written_over_and_loaded_again_gets_no_stale_breakpoints(space, build, cases, plugin, strategy):
    target = space.start(cases, "obey", plugin)
    server = space.serve("--attach", strategy)
    until(target, "on", "p")
    ask(target, "l"), ask(target, "u")
    shutil.copyfile(build("tick_module.c", "-shared", "-fPIC", "-O0", '-DORIGIN="second"', name="plugin.so"), plugin)
    server.scrape_until(lambda m: m.total("hookline_collector_links") == 1)
    until(target, "on", "p")
    server.scrape_until(lambda m: m.total("hookline_collector_links") == 2)
    ask(target, "l"), ask(target, "l")
    assert server.scrape().by_label(MODULE_TICKS, "origin") == {"module": 1, "second": 2}


def test_a_touched_file_keeps_counting_for_those_who_had_it(space, cases):
    server = space.serve("--attach", "per-file")
    older = counted(server, space.start(cases, "obey"))
    os.utime(cases)
    counted(server, space.start(cases, "obey")).communicate("q\n")
    server.scrape_until(lambda m: m.total("hookline_collector_followed_processes") == 2)
    ask(until(older, "on"), "t5")
    assert server.scrape().total(TICKS) == 5


def test_workers_that_end_before_their_attach_are_not_lost_in_silence(space, cases):
    server = space.serve("--group-by", "command")
    parent = until(space.start(cases, "obey"), "on")
    before = server.scrape().total("hookline_collector_unseen_processes_total")
    signal_inside(server, signal.SIGSTOP)
    ask(parent, "k20")
    signal_inside(server, signal.SIGCONT)
    metrics = server.scrape()
    assert metrics.total("hookline_collector_unseen_processes_total") == before + 20
    assert metrics.notices(command="cases", runtime="unknown") == {"late_attach"}


def test_a_process_with_thousands_of_vanished_files_holds_up_no_other(space, cases):
    hoarder = until(space.start(cases, "obey"), "off")
    ask(hoarder, "v20000")
    server = space.serve(through=only_capabilities(FOUR_CAPABILITIES))
    ask(counted(server, space.start(cases, "obey")), "t5")
    metrics = server.scrape()
    assert (metrics.total(TICKS), metrics.notices(pid=hoarder.inner_pid)) == (5, {"unreadable_file"})


@each_strategy
def test_each_forked_worker_has_its_own_series(space, cases, strategy):
    server = space.serve("--attach", strategy)
    family = counted(server, space.start(cases, "obey"))
    ask(family, "t10")
    for worker in (1, 2, 3):
        ask(family, "c")
        server.scrape_until(lambda m: len({labels["pid"] for labels, _ in m.series(TICKS)}) == 1 + worker)
        ask(family, f"t{100 * worker}"), ask(family, "q")
    assert sorted(server.scrape().by_label(TICKS, "pid").values()) == [10, 100, 200, 300]


def test_under_a_per_file_link_the_shortest_processes_are_exact(space, cases):
    server = space.serve("--attach", "per-file", "--group-by", "command")
    keeper = until(space.start(cases, "obey"), "on")
    ask(keeper, "f")
    execute(*space.enter, "sh", "-c", 'for n in $(seq 100); do "$0" echo job; done', cases)
    metrics = server.scrape()
    assert metrics.by_label(TICKS, "who", command="cases") == {"parent": 10, "worker": 600, "job": 100}
    assert metrics.total("hookline_lost_events_total") == 0
    keeper.communicate("q\n")
    server.scrape_until(lambda m: m.total("hookline_collector_links") == 0)


@pytest.mark.alone
@each_strategy
def test_ten_thousand_short_processes_leave_nothing_behind(space, cases, strategy):
    server = space.serve("--attach", strategy, "--linger", "200ms")
    keeper = counted(server, space.start(cases, "obey"))
    ask(keeper, "t1")
    names = ["hookline_collector_" + name for name in ("series", "links", "followed_processes", "map_entries")]
    before = server.scrape()
    ask(keeper, "k10000")
    after = server.scrape_until(
        lambda m: [m.total(name) for name in names] == [before.total(name) for name in names]
        and m.total("hookline_collector_open_descriptors") <= before.total("hookline_collector_open_descriptors") + 2
    )
    assert after.by_label(TICKS, "pid") == {str(keeper.inner_pid): 1}


@each_strategy
@pytest.mark.parametrize("order", ["x", "y"], ids=["by the first thread", "by another"])
def test_an_exec_into_another_runtime_reports_both(space, cases, folder, strategy, order):
    script = "import gc, sys\ngc.disable()\nprint('python', flush=True)\nfor _ in sys.stdin: gc.collect(); print(flush=True)"
    server = space.serve("--attach", strategy)
    target = counted(server, space.start(cases, "obey", shutil.copy(PYTHON, folder), "-c", script))
    ask(target, "t7")
    assert ask(target, order) == "python"
    server.scrape_until(lambda m: m.series("hookline_class_load_total", runtime="cpython"))
    ask(target, ""), ask(target, "")
    metrics = server.scrape()
    assert metrics.total(TICKS, pid=target.inner_pid, command="cases", who="main") == 7
    assert metrics.total("hookline_gc_duration_seconds_count", pid=target.inner_pid, command="python3 -c", collector="generation 2") == 2


@each_strategy
def test_an_exec_of_the_same_file_by_another_thread_is_counted_once(space, cases, strategy):
    server = space.serve("--attach", strategy)
    target = counted(server, space.start(cases, "obey", cases, "obey"))
    print("y", file=target.stdin, flush=True)
    wait_until(lambda: Path(f"/proc/{space.first.pid}/root/proc/{target.inner_pid}/cmdline").read_text().count("obey") == 1)
    until(target, "on")
    ask(target, "t9")
    assert server.scrape().by_label(TICKS, "who") == {"before": 5, "main": 9}


@each_strategy
def test_a_reused_pid_is_a_new_process_with_new_counters(space, cases, strategy):
    server = space.serve("--attach", strategy)
    # A per-file link closes with its last process, and the gate is still open while it does.
    counted(server, space.start(cases, "obey"))
    first = counted(server, space.start(cases, "obey"))
    ask(first, "t100")
    # A running collector could start a thread that takes the number.
    signal_inside(server, signal.SIGSTOP)
    first.communicate("q\n")
    # This setting belongs to the test's own namespace.
    second = start(*space.enter, "sh", "-c", f'echo {first.inner_pid - 1} >/proc/sys/kernel/ns_last_pid; "$0" obey; true', cases)
    ask(second, "?")
    signal_inside(server, signal.SIGCONT)
    ask(until(second, "on"), "t7")
    assert server.scrape().total(TICKS, pid=first.inner_pid) == 100
    assert server.scrape_until(lambda m: m.total(TICKS) != 100).by_label(TICKS, "pid") == {str(first.inner_pid): 7}


@each_strategy
def test_a_process_is_found_after_its_first_thread_has_ended(space, cases, strategy):
    target = space.start(cases, "obey")
    ask(target, "h")
    wait_until(lambda: not Path(f"/proc/{space.first.pid}/root/proc/{target.inner_pid}/maps").read_text())
    server = space.serve("--attach", strategy)
    ask(target, "t30"), ask(target, "n4")
    metrics = server.scrape()
    assert (metrics.total(TICKS, command="cases"), metrics.notices()) == (34, set())


@pytest.mark.alone
@pytest.mark.parametrize("options", [["--attach", "per-file"], ["--attach", "per-process"], ["--backend", "perf"]], ids=" ".join)
def test_counting_goes_on_when_threads_hand_over(space, cases, options):
    server = space.serve(*options)
    target = counted(server, space.start(cases, "obey"))
    for round in (1, 2):
        ask(target, "h")
        # Events in the gap are lost, as the notice says. One that counts shows that it is over.
        server.scrape_until(lambda m: "per-file" in options or "leader_exited" in m.notices())
        execute("sleep", "0.1")
        seen = server.scrape().total(TICKS, who="thread") or 0
        server.scrape_until(lambda m: ask(target, "n1") and (m.total(TICKS, who="thread") or 0) > seen)
        ask(target, "t10")
        assert server.scrape().total(TICKS, who="main") == 10 * round
    assert ("leader_exited" in server.scrape().notices()) == ("per-file" not in options)


@each_strategy
def test_other_mount_and_pid_namespaces_and_a_seccomp_filter(space, cases, folder, strategy):
    decoy = shutil.copy("/bin/true", folder / "program")
    server = space.serve("--attach", strategy)
    target = space.start("unshare", "-mpf", "sh", "-c", f"mount --bind {cases} {decoy} && exec {decoy} obey")
    (labels, _), *_ = server.scrape_until(lambda m: m.series(TICKS)).series(TICKS)
    ask(until(target, "on"), "s")
    assert ask(target, "t9") == "on"
    assert server.scrape().total(TICKS, command="program") == 9
    assert "NSpid:\t{}\t1\n".format(labels["pid"]) in execute(*space.enter, "cat", f"/proc/{labels['pid']}/status").stdout


def test_a_runtime_without_probes_is_a_notice(space, folder):
    server = space.serve()
    target = space.start(shutil.copy("/bin/cat", folder / "python3"))
    metrics = server.scrape_until(lambda m: m.notices())
    assert metrics.series("hookline_process_notice") == [({"pid": str(target.inner_pid), "command": "python3", "runtime": "cpython", "code": "no_probes"}, 1)]
    assert f"{folder}/python3 has neither the probes nor the code" in server.process.stderr.readline()


def test_a_deleted_executable_and_library_are_traced(space, cases, plugin):
    target = space.start(cases, "obey", plugin)
    ask(target, "p")
    os.unlink(cases), os.unlink(plugin)
    server = space.serve()
    ask(target, "t9"), ask(target, "l")
    metrics = server.scrape()
    assert (metrics.total(TICKS), metrics.total(MODULE_TICKS), metrics.notices()) == (9, 1, set())


@pytest.mark.parametrize("impostor", ["fifo", "device", "link out of its root"])
def test_what_takes_a_librarys_place_neither_blocks_nor_misleads(space, cases, plugin, folder, impostor):
    jail = folder / "jail"
    for library in execute("sh", "-c", f"ldd {cases} | grep -o '/[^ ]*'").stdout.split():
        (jail / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, jail / library[1:])
    shutil.copy(cases, jail)
    os.link(plugin, jail / "plugin.so")
    target = space.start("chroot", jail, "/cases", "obey", "/plugin.so")
    ask(target, "p")
    collector = only_capabilities(FOUR_CAPABILITIES)
    assert space.serve(through=collector).scrape().total(MODULE_TICKS) == 0

    (jail / "plugin.so").unlink()
    if impostor == "fifo":
        os.mkfifo(jail / "plugin.so")
    elif impostor == "device":
        os.mknod(jail / "plugin.so", 0o20666, os.stat("/dev/zero").st_rdev)
    else:
        (jail / "plugin.so").symlink_to("../plugin.so")  # the very inode, but outside
    server = space.serve(through=collector)
    ask(target, "t9")
    metrics = server.scrape()
    assert (metrics.total(TICKS), metrics.total(MODULE_TICKS), metrics.notices()) == (9, None, {"unreadable_file"})
    assert "CAP_CHECKPOINT_RESTORE" in server.log


def test_four_capabilities_are_enough_and_a_missing_one_is_named(space, cases, plugin):
    server = space.serve(through=only_capabilities(FOUR_CAPABILITIES))
    target = counted(server, space.start(cases, "obey", plugin))
    ask(until(target, "on", "p"), "l")
    assert server.scrape().total(MODULE_TICKS) == 1
    for name in ("bpf", "perfmon"):
        others = only_capabilities(set(FOUR_CAPABILITIES) - {name})
        assert f"CAP_{name.upper()}" in execute(*space.enter, *others, HOOKLINE, "serve", "--listen", "0", status=1).stderr
    for name in ("sys_ptrace", "dac_read_search"):
        os.chmod(plugin, 0o700)
        blind = space.serve(through=only_capabilities(set(FOUR_CAPABILITIES) - {name}))
        assert f"CAP_{name.upper()}" in blind.log
        assert blind.scrape().notices(pid=target.inner_pid, command="cases")


def signal_inside(server, number):
    os.kill(outer_pid(server.process), number)


@each_strategy
def test_bpftrace_and_two_collectors_are_each_exact_and_kill_9_closes_the_gate(space, cases, strategy):
    need("bpftrace")
    target = until(space.start(cases, "obey"), "off")
    peer = start("bpftrace", "-p", outer_pid(target), "-e", f"usdt:{cases}:app:tick {{ @[str(arg0)] = count(); }}")
    until(target, "on")
    first, second = space.serve("--attach", strategy), space.serve()
    ask(target, "t100")
    assert first.scrape().total(TICKS) == 100
    signal_inside(first, signal.SIGKILL)
    ask(target, "t20")
    assert maps_in(interrupt(peer)) == {"[main]": 120}
    ask(target, "t3")
    assert second.scrape().total(TICKS) == 123
    signal_inside(second, signal.SIGKILL)
    until(target, "off", "t1000")


def test_sigterm_with_200_targets_leaves_every_gate_closed(space, cases):
    targets = [space.start(cases, "obey") for _ in range(200)]
    assert {ask(target, "?") for target in targets} == {"off"}
    server = space.serve()
    assert {ask(target, "t2") for target in targets} == {"on"}
    assert server.scrape().total(TICKS) == 400
    signal_inside(server, signal.SIGTERM)
    assert server.process.wait() == 0
    assert {ask(target, "?") for target in targets} == {"off"}


def test_a_child_closes_the_probes_that_the_fallback_is_slow_to_close(space, cases):
    targets = [until(space.start(cases, "obey"), "off") for _ in range(6)]
    server = space.serve("--backend", "perf")
    assert {ask(target, "t2") for target in targets} == {"on"}
    signal_inside(server, signal.SIGTERM)
    assert "a child process waits" in server.process.communicate()[1] and server.process.returncode == 0
    wait_until(lambda: {ask(target, "t2") for target in targets} == {"off"})


@pytest.mark.alone
def test_a_full_ring_is_counted_and_the_rescan_mends_it(space, cases):
    server = space.serve()
    forker = counted(server, space.start(cases, "obey"))
    signal_inside(server, signal.SIGSTOP)
    ask(forker, "k9000")
    unheard = until(space.start(cases, "obey"), "off")
    forker.communicate("q\n")
    signal_inside(server, signal.SIGCONT)
    ask(counted(server, unheard), "t5")
    metrics = server.scrape_until(lambda m: m.total("hookline_collector_traced_processes") == 1)
    assert metrics.total("hookline_collector_missed_changes_total") > 0
    assert metrics.total(TICKS, pid=unheard.inner_pid) == 5
