"""The scopes --exe and --cgroup follow their processes and their paths."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from harness import HOOKLINE, Attached, ask, execute, start, wait_until
from harness.obeying import TICKS, counted, until
from harness.serving import Server


def test_the_scope_of_an_executable_follows_its_processes_and_its_path(space, cases, folder):
    other = shutil.copy(cases, folder / "other")
    os.symlink(cases, folder / "alias")
    before, bystander = until(space.start(cases, "obey", other, "obey"), "off"), until(space.start(other, "obey"), "off")
    os.replace(shutil.copy(other, folder / "new"), cases)
    server = space.serve("--exe", folder / "alias")
    after = counted(server, space.start(cases, "obey"))
    os.replace(shutil.copy(other, folder / "new"), cases)
    upgraded = counted(server, space.start(cases, "obey"))
    assert [ask(before, "t1"), ask(after, "t20"), ask(upgraded, "t300"), ask(bystander, "t4000")] == ["on", "on", "on", "off"]
    print("x", file=before.stdin, flush=True)
    metrics = server.scrape_until(lambda m: m.total("hookline_collector_followed_processes") == 2)
    assert metrics.total(TICKS) == 321


def test_attach_takes_an_executable_and_ends_with_its_processes(space, cases, tmp_path):
    attached = Attached(start(*space.enter, HOOKLINE, "attach", "--exe", cases, "--json", tmp_path / "report.json"), tmp_path / "report.json")
    until(space.start(cases, "obey"), "on").communicate("t9\n")
    assert attached.report(interrupt=False).count("app.tick") == 9


def own_cgroups():
    """The test's own folder in each version of cgroups that is mounted. The test VM has both."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    folders = {kind: place + own[""] for _, place, kind, *_ in mounts if kind == "cgroup2"}
    folders |= {kind: place + own["pids"] for _, place, kind, options, *_ in mounts if kind == "cgroup" and "pids" in options.split(",")}
    return [pytest.param(Path(folder), id=kind) for kind, folder in folders.items()]


@pytest.fixture(params=own_cgroups())
def cgroup(root, request):
    path = request.param / f"hookline-test-{os.getpid()}"
    (path / "inner").mkdir(parents=True)
    yield path

    def remove():
        for folder in (path / "inner", path):
            with contextlib.suppress(OSError):
                for pid in (folder / "cgroup.procs").read_text().split():
                    (path.parent / "cgroup.procs").write_text(pid)
                folder.rmdir()
        return not path.exists()

    wait_until(remove)


def test_the_scope_of_a_cgroup_follows_moves_forks_and_its_path(cgroup, cases):
    def move(process, folder):
        (folder / "cgroup.procs").write_text(str(process.pid))

    inside, mover = until(start(cases, "obey"), "off"), until(start(cases, "obey"), "off")
    move(inside, cgroup / "inner")
    server = Server("--cgroup", cgroup)
    assert (ask(inside, "t1"), ask(mover, "t5000")) == ("on", "off")
    move(mover, cgroup)
    ask(until(mover, "on"), "t20")
    move(mover, cgroup.parent)
    ask(until(mover, "off"), "t5000")
    ask(inside, "c")
    server.scrape_until(lambda m: m.total("hookline_collector_traced_processes") == 2)
    ask(inside, "t300"), ask(inside, "q")
    assert sorted(server.scrape().by_label(TICKS, "pid").values()) == [1, 20, 300]

    inside.communicate("q\n")
    (cgroup / "inner").rmdir(), cgroup.rmdir(), cgroup.mkdir()
    move(mover, cgroup)
    ask(until(mover, "on"), "n4")
    server.scrape_until(lambda m: m.total(TICKS, who="thread") == 4)


@pytest.mark.parametrize("scope, message", [(["--cgroup", "/etc"], "'/etc' is not a cgroup"), (["--exe", "/no/such"], "cannot read /no/such"), (["--exe", __file__], "name its interpreter")])
def test_a_scope_that_is_none_is_refused(scope, message):
    assert message in execute(HOOKLINE, "attach", *scope, status=1).stderr
