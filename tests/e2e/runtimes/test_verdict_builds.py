"""On every build, a pause under a tight CPU limit is `throttled`, and the evidence stands beside that."""

import pytest

from harness import start
from harness.builds import RUNTIMES, builds, for_each
from harness.planted import Planted, findings_in, host_cgroup, longest_pause, planted_command

# A free-threaded Python has no pauses.
MOST_ALTERED = [build for runtime in RUNTIMES for build in {build.name: build for build in builds(runtime) if "stripped" not in build.form or runtime != "hotspot"}.values() if not build.is_free_threaded]


@pytest.fixture
def group(root):
    with host_cgroup("cpu") as made:
        yield made


@for_each("subject", MOST_ALTERED)
def test_a_cpu_limit_is_named(hookline, group, public_folder, subject):
    target = Planted(start(*group.enter, *planted_command(subject, public_folder, collector="Serial")))
    target("fill", 1000)
    with group.cpu_limit(0.08):
        attached = hookline.attach(target.pid)
        target("collect")
    report = attached.report()
    pause = longest_pause(report)
    assert (pause["verdict"], pause["throttled"], "throttled" in findings_in(report)) == ("throttled", True, True), pause
    assert pause["cause"]
    if subject.runtime != "dotnet":
        assert 0 < pause["cpu_seconds"] < pause["seconds"] / 3 < pause["run_queue_seconds"]


@for_each("subject", [build for build in MOST_ALTERED if build.runtime in ("hotspot", "go")])
def test_the_time_to_the_safepoint_is_that_of_the_loop(hookline, public_folder, subject):
    target = Planted(start(*planted_command(subject, public_folder, collector="Serial")))
    target("spin", 1)
    attached = hookline.attach(target.pid)
    target("spin", 200)
    pause = longest_pause(attached.report())
    assert pause["event"] == "vm_pause" and pause["to_safepoint_seconds"] > 0.8 * pause["seconds"] > 0.05


@for_each("subject", [build for build in MOST_ALTERED if build.runtime == "go"])
def test_gomemlimit_is_the_limit_of_gos_heap(hookline, public_folder, subject):
    def limits(**env):
        (process,) = hookline.run(planted_command(subject, public_folder)[-1], input="serve 5\n", env=env).processes
        return [gauge["last"] for gauge in process["gauges"] if gauge["name"] == "heap_limit_bytes"]

    assert (limits(GOMEMLIMIT="300MiB"), limits()) == ([300 << 20], [])
