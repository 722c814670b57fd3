"""The counters of conda-forge's JDKs, which scripts/check-software installs. It is not part of CI."""

import shutil

import pytest

from harness import BUILD, execute
from harness.jvm import Account, Jdk, gauges_of


@pytest.fixture(scope="module", params=["jdk8", "jdk11/lib/jvm", "jdk21/lib/jvm", "newest-jdk/lib/jvm"])
def jdk(request, public_folder):
    """A copy that an ordinary user can read."""
    folder = public_folder / request.param.split("/")[0]
    shutil.copytree(BUILD / folder.name, folder, symlinks=True)
    return Jdk(public_folder / request.param, folder / "classes")


@pytest.mark.parametrize("collector", ["SerialGC", "ParallelGC", "G1GC"])
def test_they_equal_the_mxbeans(nobody, jdk, collector):
    report = nobody.run(*jdk.command(f"-XX:+Use{collector}"), input="work\n")
    account = Account(report.stdout.splitlines()[-1])
    (process,) = report.processes
    assert f'"{process["runtime_version"]}"' in execute(jdk.home / "bin/java", "-version").stderr
    assert report.by_label("gc", "collector") == account.collections()
    assert (report.count("class_load"), report.count("class_unload")) == (account.gain("loaded"), account.gain("unloaded"))
    assert gauges_of(process)["heap_after_gc_bytes", None]["last"] == sum(account.of_kind("after").values())
    assert gauges_of(process)["heap_limit_bytes", None]["last"] == 96 << 20
    assert 0 < report.row("gc", collector=next(iter(account.collections())))["seconds"] < process["stopped_fraction"] * process["duration_seconds"]
