"""With or without USDT probes, every build's default events equal its own account, however it is watched."""

import itertools
import shutil
import time
from pathlib import Path

import pytest

from harness import Hookline, execute, need, start
from harness.builds import RUNTIMES, STRIPPED, builds, for_each
from harness.containers import Image, Node, Pod, own_network
from harness.prometheus import Prometheus
from harness.serving import Namespace, Server
from harness.top import Frames
from harness.workloads import OPTIONS, SOURCES, Running, totals, workload_of
from harness.workloads import Node as NodeJs


class Group(tuple):
    """Builds that one server watches together."""

    def __str__(self):
        return "+".join(map(str, self))


GROUPS = [Group(filter(None, group)) for group in itertools.zip_longest(*map(builds, RUNTIMES))]


def newest(*runtimes):
    """Of each runtime, in its most altered form."""
    return [build for runtime in runtimes for build in [each for each in builds(runtime) if not each.is_free_threaded][-1:]]


def wait_for_attach(server, **scope):
    """Every runtime has one of these events, whichever way it is read. Its series appears with the attach."""
    server.scrape_until(lambda metrics: metrics.series("hookline_class_load_total", **scope) or metrics.series("hookline_exception_total", **scope))


@for_each("subject", builds("cpython", "ruby", "php", "go", "node", "dotnet"))  # test_hotspot_builds.py runs the JVMs, with each collector
def test_run(hookline, public_folder, subject):
    workload = workload_of(subject, public_folder)
    workload.check(*workload.run(hookline))


@for_each("subject", builds())
def test_attach(hookline, public_folder, subject):
    workload = workload_of(subject, public_folder)
    workload.check(*workload.attach(hookline))


# A stripped JVM may be read from its counters, and would then have no probe to attach.
@pytest.mark.alone
@for_each("subject", [*[build for build in builds("hotspot") if build.form != STRIPPED][-1:], *newest("cpython", "ruby", "php", "go", "node")])
def test_perf_backend(root, tmp_path, public_folder, subject):
    """The kernel closes perf events slowly, and opens no other meanwhile, which can outlast a process's wait for its probes.

    So each run has a PID namespace, which ends only when the watchdog has closed them all.
    """
    workload = workload_of(subject, public_folder)
    workload.check(*workload.run(Hookline(tmp_path, "perf"), through=["unshare", "-pf", "--mount-proc", "sh", "-c", '"$@"; exit', "-"]))


@pytest.mark.parametrize("attach", ["per-process", "per-file"])
@for_each("group", GROUPS)
def test_serve(root, public_folder, group, attach):
    namespace = Namespace()
    workloads = [workload_of(build, public_folder, private=True) for build in group]
    targets = [Running(namespace.start(*workload.command)) for workload in workloads]
    began = time.monotonic()
    server = namespace.serve("--attach", attach, *OPTIONS)
    for target in targets:
        wait_for_attach(server, pid=target.process.inner_pid)
    accounts = [target.work() for target in targets]
    for workload, target, account in zip(workloads, targets, accounts):
        workload.check_served(server, account, began, pid=target.process.inner_pid, runtime=workload.runtime)
    assert server.scrape().series("hookline_collector_info", attach=attach)


def test_one_server_has_every_runtime_and_prometheus_returns_their_own_counts(root, public_folder, tmp_path):
    """Debian has six of the seven."""
    need("prometheus")
    workloads = [workload_of(build, public_folder, private=True) for build in newest(*RUNTIMES)]
    with own_network():
        namespace = Namespace()
        targets = [Running(namespace.start(*workload.command)) for workload in workloads]
        began = time.monotonic()
        server = namespace.serve(*OPTIONS)
        prometheus = Prometheus(tmp_path, {"one": server.url.removeprefix("http://")})
        for target in targets:
            wait_for_attach(server, pid=target.process.inner_pid)
        accounts = [target.work() for target in targets]
        for workload, target, account in zip(workloads, targets, accounts):
            workload.check_served(prometheus, account, began, pid=target.process.inner_pid, runtime=workload.runtime)
        stopped = prometheus.query_until("process:hookline_stopped_seconds:rate5m > 0", lambda rows: len(rows) == len(workloads))
        assert {labels["runtime"] for labels, _ in stopped} == {workload.runtime for workload in workloads}


def test_one_top_ranks_every_runtime_by_stopped_time(root, public_folder):
    namespace = Namespace()
    workloads = [workload_of(build, public_folder, private=True) for build in newest(*RUNTIMES)]
    targets = [Running(namespace.start(*workload.command)) for workload in workloads]
    frames = Frames("--window", "all", through=namespace.enter)
    for workload, target in zip(workloads, targets):
        frames.row(target.process.inner_pid, RUNTIME=workload.runtime)
        target.work()
    frames.until(lambda: all(row["STOP%"] not in ("0%", "-") for row in frames.rows.values()))
    shares = [float(row["STOP%"].strip("<%")) for row in frames.rows.values()]
    assert len(shares) == len(workloads) and shares == sorted(shares, reverse=True)


def node_collections(account):
    return totals(("minor" if kind == "Scavenge" else "major", 1) for kind, _ in NodeJs.COLLECTION.findall(account.log))


OTEL_NAMES = {
    "go": lambda metrics, own: [
        (metrics.total("go_memory_gc_cycles_total"), own.counts["gc"]),
        (metrics.total("go_memory_gc_pause_duration_seconds_count"), own.counts["gc_pause"]),
        (metrics.total("go_memory_gc_goal_bytes"), own.levels["heap_goal"]),
    ],
    "node": lambda metrics, own: [
        (metrics.by_label("v8js_gc_duration_seconds_count", "v8js_gc_type"), node_collections(own)),
    ],
    "dotnet": lambda metrics, own: [
        (metrics.by_label("dotnet_gc_collections_total", "dotnet_gc_heap_generation"), own.by_label("gc")),
        (metrics.total("dotnet_gc_last_collection_heap_size_bytes"), own.levels["heap_after_gc"]),
        (metrics.by_label("dotnet_exceptions_total", "error_type"), own.by_label("exception")),
        (metrics.total("dotnet_monitor_lock_contentions_total"), own.counts["lock_wait"]),
    ],
}


@for_each("subject", newest(*OTEL_NAMES))
def test_opentelemetrys_names(root, public_folder, subject):
    target = Running(start(*workload_of(subject, public_folder).command))
    server = Server("--pid", target.process.pid, "--names", "otel", "--events", "gc*,class_load,exception,lock_wait,heap*,go.*")
    account = target.work()
    metrics = server.scrape_until(lambda metrics: all(found == own for found, own in OTEL_NAMES[subject.runtime](metrics, account)))
    execute("promtool", "check", "metrics", input=metrics.text)


@for_each("subject", newest("cpython"))
def test_container(root, public_folder, subject):
    """The image has the altered interpreter at the path where the host has the original."""
    workload = workload_of(subject, public_folder)
    image = Image(public_folder / f"image-{subject}")
    image.add_program(subject.program)
    shutil.copy(subject.copy_of(subject.probed_file, public_folder), image.path(subject.probed_file))
    library = Path(execute(subject.program, "-ISc", "import os; print(os.__file__)").stdout.strip()).parent
    for part in (*library.glob("*.py"), *(library / name for name in ("collections", "encodings", "importlib", "lib-dynload")), SOURCES):
        image.add(part)

    with own_network(), Node(public_folder) as node:
        target = Running(node.run(image, [subject.program, *workload.arguments()], Pod()))
        began = time.monotonic()
        server = node.serve(*OPTIONS)
        wait_for_attach(server, container_id=target.process.id)
        workload.check_served(server, target.work(), began, container_id=target.process.id)
