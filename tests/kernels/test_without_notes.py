"""Without their USDT notes, Debian's runtimes are read by function probes, and equal their own accounts."""

import signal
import time
from pathlib import Path

import pytest

from harness import HOOKLINE, PYTHON, execute
from harness.builds import NO_NOTES, Build, sections_of
from harness.workloads import OPTIONS, SOURCES, Running, Seen, java_classes, workload_of

PYTHON_MODULES = ["importlib", "keyword.py", "warnings.py", "lib-dynload"]


class GuestBuild(Build):
    """Its paths are the guest's, where the altered file is mounted over the original."""

    def command(self, folder, private=False):
        return [self.program]


@pytest.fixture
def without_notes(machine, tmp_path):
    """Makes the workload of a runtime that is in the guest. `probed_file` has its code, if the program does not."""
    architecture, mounted = machine.architecture, []

    def make(runtime, version, program, probed_file=None):
        original = architecture.in_guest(probed_file or program)
        altered = tmp_path / original.name
        execute(f"{architecture.tool_prefix}objcopy", "--remove-section=.note.stapsdt", architecture.on_host(original), altered)
        assert ".note.stapsdt" not in sections_of(altered)
        machine.install(altered, SOURCES)
        machine.execute("mount", "--bind", altered, original)
        mounted.append((altered, original))
        return workload_of(GuestBuild("debian", runtime, version, Path("/usr"), Path(program), NO_NOTES), tmp_path)

    yield make
    for altered, original in mounted:
        machine.shell(f"umount -l {original}; rm {altered}")


@pytest.fixture
def cpython(machine, python, without_notes):
    machine.install_system(*(f"/usr/lib/python3.11/{name}" for name in PYTHON_MODULES))
    return without_notes("cpython", (3, 11), PYTHON)


@pytest.fixture
def ruby(machine, without_notes):
    architecture = machine.architecture
    extensions = architecture.libraries / "ruby/3.1.0"
    machine.install_system("/usr/bin/ruby", "/usr/lib/ruby/3.1.0/shellwords.rb", extensions / "fcntl.so")
    (library,) = (path for path in architecture.libraries_of(architecture.on_host("/usr/bin/ruby")) if "libruby" in path.name)
    return without_notes("ruby", (3, 1), "/usr/bin/ruby", library)


@pytest.fixture
def php(machine, without_notes):
    machine.install_system("/usr/bin/php8.2")
    return without_notes("php", (8, 2), "/usr/bin/php8.2")


@pytest.fixture
def hotspot(machine, jvm, without_notes, tmp_path):
    machine.install(java_classes(tmp_path))
    return without_notes("hotspot", (17,), jvm, jvm.parents[1] / "lib/server/libjvm.so")


@pytest.fixture
def check_attached(machine, folder, fetch_report):
    """Under emulation, the exceptions would use up the default budget, and an analysis can outlast the time that `run` holds a process."""

    def check(workload, *options):
        target = Running(machine.start(*workload.command))
        flags = ["--json", f"{folder}/report.json", "--max-overhead", "off", *OPTIONS, *options]
        collector = machine.start(HOOKLINE, "attach", "--pid", target.process.pid, *flags)
        assert "watching" in collector.stderr.readline()
        account = target.work()
        collector.send_signal(signal.SIGINT)
        report = fetch_report(*collector.communicate())
        workload.check(Seen.in_report(report, workload.runtime), account)
        return report

    return check


def test_cpython(check_attached, cpython):
    check_attached(cpython)


@pytest.mark.long
@pytest.mark.parametrize("runtime", ["hotspot", "ruby", "php"])
def test_the_other_runtimes(request, check_attached, runtime):
    check_attached(request.getfixturevalue(runtime))


@pytest.mark.long
@pytest.mark.kernel("6.12")
def test_perf_events_where_they_are_not_the_default(check_attached, cpython):
    assert check_attached(cpython, "--backend", "perf").json["backend"] == "perf"


@pytest.mark.long
def test_cpython_under_per_file_links(machine, serve, cpython):
    target, began = Running(machine.start(*cpython.command)), time.monotonic()
    server = serve("--pid", target.process.pid, "--attach", "per-file", *OPTIONS)
    server.scrape_until(lambda metrics: metrics.series("hookline_class_load_total", pid=target.process.pid))
    cpython.check_served(server, target.work(), began, pid=target.process.pid)
    assert server.mode() == "per-file"
