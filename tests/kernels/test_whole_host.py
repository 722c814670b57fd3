"""`hookline serve` without a scope counts every process of the host, through one link for each file."""

import signal

import pytest

from guest import CALLS, SPANS
from harness import wait_until

BOTH_MODES = pytest.mark.parametrize("mode", ["auto", pytest.param("per-process", marks=pytest.mark.long)])


def test_auto_is_per_file_and_counts_the_processes_that_were_there(serve, resident, program):
    first, second = resident(program, 7), resident(program)
    worker = first.fork()
    before = first.tick(0)
    server = serve()
    assert server.mode() == "per-file"
    server.expect({first.pid: first.tick(100) - before, second.pid: second.thread("tick", 20), worker.pid: worker.tick(3)})
    metrics = server.expect({second.pid: second.work(50)}, SPANS)
    assert metrics.by_label(SPANS, "what", command="resident", runtime="hookline") == {"chore": second.work(0)}
    assert metrics.notices() == set()


@pytest.fixture
def second_processor(machine):
    machine.shell("echo 1 >/sys/devices/system/cpu/cpu1/online")
    yield 1
    machine.shell("echo 0 >/sys/devices/system/cpu/cpu1/online")


@pytest.mark.long
def test_a_link_counts_on_every_processor(serve, resident, program, second_processor):
    """The fallback's perf event belongs to one."""
    targets = [resident("taskset", "-c", processor, program) for processor in (0, second_processor)]
    serve().expect({target.pid: target.tick(100) for target in targets})


def test_a_later_process_is_exact_from_its_first_event_while_the_file_is_linked(machine, serve, resident, program):
    keeper = resident(program)
    server = serve()
    later = resident(program, 300)
    assert server.expect({later.pid: later.tick(5)}).notices() == set()

    # Each of these has ended before the collector can look at it.
    brief = machine.shell(f"for ticks in $(seq 20); do echo tick 0 | {program} $ticks; done").split()
    server.expect({later.pid: later.tick(0), **dict(zip(brief[::2], map(int, brief[1::2])))})
    assert keeper.gate()


def test_the_first_process_of_a_file_gets_a_notice_and_the_last_one_takes_the_link_away(machine, serve, resident, program):
    server = serve()
    links_at_rest = count_links(machine, server)
    counts = {}
    for _ in range(2):
        only = server.once_attached(resident(program))
        counts[only.pid] = only.tick(40)
        assert server.expect(counts).notices(pid=only.pid) == {"late_attach"}
        assert count_links(machine, server) > links_at_rest
        only.end()
        wait_until(lambda: count_links(machine, server) == links_at_rest)


def count_links(machine, server):
    descriptors = machine.execute("ls", "-l", f"/proc/{server.process.pid}/fd", status=None).stdout
    return sum(descriptors.count(kind) for kind in ("bpf_link", "bpf-link", "perf_event"))


@pytest.mark.long
def test_the_link_outlasts_the_process_that_it_was_made_for(serve, resident, program):
    first = resident(program)
    server = serve()
    second = resident(program)
    counts = {first.pid: first.tick(1)}
    first.end()
    server.expect(counts)
    server.expect({**counts, second.pid: second.tick(20)})


def test_workers_each_have_their_own_count_from_the_fork(serve, resident, program):
    parent = resident(program)
    server = serve()
    parent.tick(10)
    workers = [parent.fork(ticks) for ticks in (100, 200, 300)]
    workers.append(workers[0].fork(400))
    metrics = server.expect({process.pid: process.tick(1) for process in (parent, *workers)})
    assert metrics.notices() == set()


@BOTH_MODES
def test_a_library_that_is_loaded_later_is_found(serve, resident, program, plugin, mode):
    target = resident(program)
    server = serve("--attach", mode)
    assert target.load(plugin)
    server.once_attached(target, "plugin_gate")
    assert server.expect({target.pid: target.call(25)}, CALLS).notices(pid=target.pid) == {"late_attach"}


@pytest.mark.long
def test_a_library_that_is_linked_already_is_exact_from_its_load(serve, resident, program, plugin):
    keeper, target = resident(program), resident(program)
    assert keeper.load(plugin)
    server = serve()
    assert target.load(plugin)
    assert server.expect({target.pid: target.call(25)}, CALLS).notices() == set()


def test_a_process_counts_after_its_first_thread_has_ended(machine, serve, resident, program, plugin, folder):
    # Nothing else maps the early one's file, so it has to be found through a thread.
    machine.execute("cp", program, f"{folder}/other")
    early, late = resident(program), resident(f"{folder}/other")
    early.end_first_thread()
    server = serve()
    late.tick(5)
    late.end_first_thread()
    server.expect({early.pid: early.tick(30), late.pid: late.tick(400)})
    assert late.load(plugin)
    server.once_attached(late, "plugin_gate")
    server.expect({late.pid: late.call(6)}, CALLS)


def test_an_exec_from_another_thread_loses_nothing(serve, resident, program):
    keeper, target = resident(program), resident(program)
    server = serve()
    before = target.tick(5)
    assert target.thread("exec", program, 70) == target.pid
    server.expect({target.pid: before + target.tick(600), keeper.pid: keeper.tick(1)})


@BOTH_MODES
def test_two_overlay_mounts_of_one_lower_file_are_not_doubled(machine, serve, resident, program, folder, mode):
    def container(name):
        place = f"{folder}-{name}"
        layers = f"lowerdir={folder},upperdir={place}/upper,workdir={place}/work"
        script = f"mkdir -p {place}/upper {place}/work {place}/root; mount -t overlay -o {layers} none {place}/root"
        return resident("unshare", "-m", "sh", "-ec", f"{script}; exec {place}/root/resident")

    targets = [container("a"), container("b"), resident(program)]
    server = serve("--attach", mode)
    targets.append(server.once_attached(container("c")))
    server.expect({target.pid: target.tick(1000 + number) for number, target in enumerate(targets)})


@pytest.mark.long
def test_a_file_that_an_overlay_has_copied_up_is_another_file(machine, serve, resident, program, folder):
    place = f"{folder}-overlay"
    machine.shell(f"mkdir -p {place}/upper {place}/work {place}/root")
    machine.shell(f"mount -t overlay -o lowerdir={folder},upperdir={place}/upper,workdir={place}/work none {place}/root")
    old = resident(f"{place}/root/resident")
    server = serve()
    machine.shell(f"chmod 700 {place}/root/resident")
    new = server.once_attached(resident(f"{place}/root/resident"))
    server.expect({old.pid: old.tick(10), new.pid: new.tick(200)})


def test_a_process_in_a_nested_pid_namespace_counts_under_the_hosts_pid(machine, serve, resident, program):
    def nested(*words):
        target = resident("unshare", "-pf", "unshare", "-pf", program, *words)
        assert target.pid == 1
        target.pid = target.process.pid
        for _ in range(2):
            target.pid = int(machine.shell(f"cat /proc/{target.pid}/task/{target.pid}/children"))
        return target

    early = nested()
    server = serve()
    late = nested(50)
    server.expect({early.pid: early.tick(8), late.pid: late.tick(900)})


@pytest.mark.long
def test_a_collector_in_a_nested_pid_namespace_leaves_the_host_alone(machine, serve, resident, program):
    outside = resident(program)
    server = serve(through=["unshare", "-pf", "--mount-proc"])
    assert server.mode() == "per-process"
    collector = int(machine.shell(f"cat /proc/{server.process.pid}/task/*/children"))
    inside = server.once_attached(resident("nsenter", "-t", collector, "-p", program))
    outside.tick(1)
    server.expect({inside.pid: inside.tick(20)})
    assert not outside.gate()


@BOTH_MODES
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_every_gate_closes_when_the_collector_ends(serve, resident, program, plugin, ending, mode):
    early = resident(program)
    assert early.load(plugin)
    server = serve("--attach", mode)
    targets = [early, early.fork(), resident(program)]
    for target in targets:
        server.once_attached(target)
    assert early.plugin_gate()

    server.process.send_signal(ending)
    assert server.process.wait() == (0 if ending == signal.SIGTERM else -ending)
    if ending == signal.SIGKILL:  # the watchdog closes the links, a moment later
        wait_until(lambda: not early.plugin_gate() and not any(target.gate() for target in targets))
    # A breakpoint that was left behind would end the process here.
    assert [(target.gate(), target.tick(1)) for target in targets] == [(0, 1)] * len(targets)
    assert (early.plugin_gate(), resident(program).gate()) == (0, 0)


@pytest.mark.long
def test_two_collectors_are_each_exact_and_one_may_leave(serve, resident, program):
    target = resident(program)
    first, second = serve(), serve()
    counts = {target.pid: target.tick(100)}
    first.expect(counts)
    second.expect(counts)
    first.stop()
    second.expect({target.pid: target.tick(20)})


def test_per_process_links_follow_forks_execs_and_threads(serve, resident, program):
    early = resident(program)
    server = serve("--attach", "per-process")
    assert server.mode() == "per-process"
    late, worker = server.once_attached(resident(program)), early.fork()
    # A worker inherits an open gate, so only the notice tells that it has a link of its own.
    metrics = server.scrape_until(lambda metrics: metrics.notices(pid=worker.pid))
    assert [metrics.notices(pid=target.pid) for target in (early, late, worker)] == [set(), {"late_attach"}, {"late_attach"}]
    counts = {early.pid: early.thread("tick", 1), late.pid: late.tick(20), worker.pid: worker.tick(300)}
    server.expect(counts)

    late.thread("exec", program)
    counts[late.pid] += server.once_attached(late).tick(4000)
    server.expect(counts)
