"""With or without USDT probes, every build's default events equal its own account, however it is watched."""

import itertools
import shutil
import time
from pathlib import Path

import pytest

from harness import Hookline, execute
from harness.builds import RUNTIMES, STRIPPED, builds, for_each
from harness.containers import Image, Node, Pod, own_network
from harness.serving import Namespace
from harness.workloads import OPTIONS, SOURCES, Running, workload_of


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
@for_each("subject", [*[build for build in builds("hotspot") if build.form != STRIPPED][-1:], *newest("cpython", "ruby", "php", "go", "node")])
def test_perf_backend(root, tmp_path, public_folder, subject):
    workload = workload_of(subject, public_folder)
    workload.check(*workload.run(Hookline(tmp_path, "perf")))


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
