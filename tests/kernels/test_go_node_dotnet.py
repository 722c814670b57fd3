"""Go, Node.js and .NET equal their own accounts on these kernels too, and .NET's exit waits for no collector."""

import signal
import time

import pytest

from harness import NO_LOSS
from harness.builds import AS_IS, builds, debian_build, for_each
from harness.toolchains import compile_go
from harness.workloads import OPTIONS, SOURCES, Account, Running, workload_of

# Those of the DaemonSet, with its patch for older kernels.
DEPLOYED = ["bpf", "perfmon", "sys_ptrace", "dac_read_search", "dac_override", "sys_admin"]


@pytest.fixture
def watch(machine, serve):
    """Starts a workload and a server for it. Returns both, once it is attached."""

    def start(workload, *options, through=()):
        target = Running(machine.start(*workload.command))
        server = serve("--pid", target.process.pid, *options, through=through)
        server.scrape_until(lambda metrics: metrics.series("hookline_gc_duration_seconds_count"))
        return target, server

    return start


@pytest.fixture
def check(watch):
    def compare(workload, through=()):
        began = time.monotonic()
        target, server = watch(workload, *OPTIONS, through=through)
        workload.check_served(server, target.work(), began, pid=target.process.pid)

    return compare


@pytest.fixture
def go(architecture, copy, tmp_path):
    workload = workload_of(debian_build("go", AS_IS), tmp_path)
    workload.command = [copy(compile_go(workload.build.program, SOURCES / "workload.go", tmp_path / "guest", "stripped", architecture.debian_name))]
    return workload


def test_go_calls_are_paired_by_goroutine(run, go):
    report = run("--filter", "main.job*", "--", *go.command, input=b"call\n")
    assert (report.by_label("method", "method"), report.lost) == (Account(report.stdout).by_label("method"), NO_LOSS)


@pytest.mark.long
def test_go(check, go):
    check(go)


# The others run only on the builds that HOOKLINE_RUNTIMES names.
@pytest.mark.long
@for_each("subject", [build for build in builds("node") if not build.is_unpacked_node][-1:])
def test_node(machine, check, subject, tmp_path):
    workload = workload_of(subject, tmp_path)
    machine.install(workload.command[2], subject.copy_of(subject.probed_file, tmp_path), SOURCES)
    check(workload)


@pytest.fixture
def dotnet(machine, subject, tmp_path_factory):
    workload = workload_of(subject, tmp_path_factory.getbasetemp())
    home = subject.program.parent
    (framework,) = home.glob("shared/Microsoft.NETCore.App/*")
    libraries = [file for file in framework.iterdir() if file.suffix != ".so" or file.name in ("libcoreclr.so", "libclrjit.so", "libhostpolicy.so", "libSystem.Native.so")]
    machine.install(subject.program, *home.glob("host/fxr/*/*.so"), *libraries, workload.command[-1].parent)
    return workload


@pytest.mark.long
@for_each("subject", builds("dotnet")[-1:])
def test_dotnet_with_the_deployed_capabilities(check, only, dotnet):
    check(dotnet, through=only(DEPLOYED))


@pytest.mark.long
@for_each("subject", builds("dotnet")[-1:])
def test_dotnet_exits_while_its_collector_is_stopped(watch, only, dotnet):
    target, server = watch(dotnet, "--events", "gc,exception", through=only(DEPLOYED))
    server.process.send_signal(signal.SIGSTOP)
    target.work("throw 20000")
    target.process.communicate(timeout=20)
    assert target.process.returncode == 0
    server.process.send_signal(signal.SIGCONT)
    server.scrape_until(lambda metrics: "events_cut" in metrics.notices())
