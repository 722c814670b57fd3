"""Every collector of every build of HotSpot, its exceptions, and what an ordinary user can read."""

import functools
import shutil
from typing import NamedTuple

import pytest

from harness import PROGRAMS, execute
from harness.builds import AS_IS, STRIPPED, Build, builds, for_each
from harness.jvm import Account, Jdk, gauges_of
from harness.workloads import Hotspot, totals

# System.gc() is then a concurrent cycle, with its remark pause.
CONCURRENT = "-XX:+ExplicitGCInvokesConcurrent"
# The second flag keeps each collector from starting while the workload is idle.
CMS = ["-XX:+UseConcMarkSweepGC", "-XX:+UseCMSInitiatingOccupancyOnly"]
ZGC = ["-XX:+UseZGC", "-XX:-ZProactive"]


class Case(NamedTuple):
    build: Build
    name: str
    flags: list

    def __str__(self):
        return f"{self.build}-{self.name}"


@functools.cache
def collectors_of(program, feature):
    """Their flags, by name. A vendor can leave any of them out, so the JVM is asked."""
    known = {
        "Serial": ["-XX:+UseSerialGC"],
        "Parallel": ["-XX:+UseParallelGC"],
        "G1": ["-XX:+UseG1GC"],
        "G1_concurrent": ["-XX:+UseG1GC", CONCURRENT],
        "CMS": CMS,
        "CMS_concurrent": [*CMS, CONCURRENT],
        "ZGC": ZGC,
        "Shenandoah": ["-XX:+UseShenandoahGC"],
    }
    if 21 <= feature <= 23:  # these have both kinds of ZGC
        known |= {"ZGC": [*ZGC, "-XX:-ZGenerational"], "ZGC_generational": [*ZGC, "-XX:+ZGenerational"]}
    if feature >= 24:
        known["Shenandoah_generational"] = ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"]

    def starts(flags):
        unlock = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UnlockDiagnosticVMOptions"]
        return execute(program, *unlock, *flags, "-Xmx64m", "-version", status=None).returncode == 0

    found = {name: flags for name, flags in known.items() if starts(flags)}
    assert "Serial" in found, f"{program} does not start"
    return found


def object_layouts(build):
    """An exception's type is read from its header, which each of these lays out in its own way."""
    layouts = {"default": []}
    if build.version[0] < 25:
        layouts["wide_class_pointers"] = ["-XX:-UseCompressedClassPointers"]
    else:
        layouts["compact_headers"] = ["-XX:+UseCompactObjectHeaders"]
    return layouts


JVMS = builds("hotspot")
OTHER_JDKS = [build for build in JVMS if build.form == AS_IS and build.name != "debian"]


@for_each("case", [Case(build, *collector) for build in JVMS for collector in collectors_of(build.program, build.version[0]).items()])
def test_run(hookline, public_folder, case):
    workload = Hotspot(case.build, public_folder, *case.flags)
    workload.check(*workload.run(hookline))


@for_each("case", [Case(build, *layout) for build in JVMS if build.form != STRIPPED for layout in object_layouts(build).items()])
def test_exceptions_are_counted_as_they_are_constructed(hookline, public_folder, case):
    seen, account = Hotspot(case.build, public_folder, "-XX:+UseG1GC", *case.flags).run(hookline, options=["--events", "exception"])
    made = account.by_label("exception")
    assert len(made) == 4
    # The class loaders construct exceptions of other types.
    assert seen.by_label("exception", "type", among=made) == made
    assert (seen.notices, totals(seen.lost.items())) == ({}, {})


@for_each("subject", [build for build in OTHER_JDKS if build.version[0] == 8])
def test_jdk_8_has_exact_calls_although_it_ignores_a_flags_file_in_the_environment(hookline, tmp_path, subject):
    execute(subject.program.with_name("javac"), "-d", tmp_path, PROGRAMS / "Steps.java")
    report = hookline.run(subject.program, "-cp", tmp_path, "Steps", 30_000, options=["--methods"])
    assert (report.count("method", method="Steps.step"), report.stdout) == (30_000, "30000\n")


@pytest.fixture(scope="module")
def readable_jdk(request, public_folder):
    """A copy that an ordinary user can read."""
    build, folder = request.param, public_folder / "readable-jdk"
    shutil.copytree(build.prefix, folder, symlinks=True)
    yield Jdk(folder / build.program.parents[1].relative_to(build.prefix), folder / "classes")
    shutil.rmtree(folder)


# tests/e2e/sources/counters does this for Debian's JDK.
@pytest.mark.parametrize("collector", ["SerialGC", "ParallelGC", "G1GC"])
@for_each("readable_jdk", OTHER_JDKS, indirect=True)
def test_an_ordinary_user_gets_counters_that_equal_the_mxbeans(nobody, readable_jdk, collector):
    report = nobody.run(*readable_jdk.command(f"-XX:+Use{collector}"), input="work\n")
    account = Account(report.stdout.splitlines()[-1])
    (process,) = report.processes
    assert f'"{process["runtime_version"]}"' in execute(readable_jdk.home / "bin/java", "-version").stderr
    assert report.by_label("gc", "collector") == account.collections()
    assert (report.count("class_load"), report.count("class_unload")) == (account.gain("loaded"), account.gain("unloaded"))
    assert gauges_of(process)["heap_after_gc_bytes", None]["last"] == sum(account.of_kind("after").values())
    assert gauges_of(process)["heap_limit_bytes", None]["last"] == 96 << 20
    assert 0 < report.row("gc", collector=next(iter(account.collections())))["seconds"] < process["stopped_fraction"] * process["duration_seconds"]
