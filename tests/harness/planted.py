"""Plants the causes of a slow pause in the programs of programs/planted.

Each program obeys a verb and an amount, in thousands of objects:

    fill     keep that many small objects for good
    collect  make the longest pause that the runtime has, by walking all that it keeps
    spin     ask for a pause while a thread runs a loop of that many million rounds that cannot be stopped
    leak     keep objects of about a kilobyte, amid garbage
    serve    the same, but keep only the latest 20,000, as a cache does
    gulp     in Java, make and drop 50 arrays of that many mebibytes

A `place` is this module's Host or the kernel tests' Machine. Both start commands, and run shell scripts.
"""

import contextlib
import os
import secrets
from pathlib import Path

import pytest

from harness import PROGRAMS, ask, execute, start, wait_until
from harness.containers import own_cgroups, remove_cgroup
from harness.toolchains import compile_csharp, compile_go

SOURCES = PROGRAMS / "planted"
PERIOD_MICROSECONDS = 100_000


class Host:
    start = staticmethod(start)

    @staticmethod
    def shell(script):
        return execute("sh", "-ec", script).stdout


def java_options(collector="Parallel", heap="1g"):
    return [f"-XX:+Use{collector}GC", f"-Xms{heap}", f"-Xmx{heap}", "-Xbatch"]


def compile_planted_java(folder):
    classes = folder / "planted-classes"
    if not classes.exists():
        classes.mkdir()
        execute("javac", "-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8", "-d", classes, SOURCES / "Planted.java")
    return classes


def planted_command(build, folder, **java):
    if build.runtime == "go":
        return ["env", "GODEBUG=asyncpreemptoff=1", compile_go(build.program, SOURCES / "planted.go", folder / str(build), build.form)]
    if build.runtime == "dotnet":
        return [build.program, compile_csharp(build.program, SOURCES / "Planted.cs", folder / str(build))]
    if build.runtime == "hotspot":
        return [*build.command(folder), *java_options(**java), "-cp", compile_planted_java(folder), "Planted"]
    options, source = {"cpython": ([], "py"), "ruby": ([], "rb"), "php": (["-n"], "php"), "node": (["--expose-gc"], "js")}[build.runtime]
    return [*build.command(folder), *options, SOURCES / f"planted.{source}"]


class Planted:
    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def __call__(self, verb, amount=0):
        assert ask(self.process, f"{verb} {amount}") == "done", self.process.stderr.read()


class Cgroup:
    """A cgroup and its parent, made beneath `top`, which is of either version."""

    def __init__(self, place, top, controller):
        self.place, self.parent = place, f"{top}/hookline-test-{secrets.token_hex(4)}"
        self.own = f"{self.parent}/own"
        self.is_version_2 = place.shell(f"ls {top}").count("cgroup.controllers") != 0
        place.shell(f"mkdir -p {self.own}")
        if self.is_version_2:
            place.shell(f"for group in {top} {self.parent}; do echo +{controller} >$group/cgroup.subtree_control; done")
        self.enter = ["sh", "-c", f'echo $$ >{self.own}/cgroup.procs && exec "$@"', "-"]

    def write(self, name, value, in_parent=False):
        self.place.shell(f"echo {value} >{self.parent if in_parent else self.own}/{name}")

    def text_of(self, name, in_parent):
        return self.place.shell(f"cat {self.parent if in_parent else self.own}/{name}")

    def read(self, name, key, in_parent=False):
        return int(dict(line.split() for line in self.text_of(name, in_parent).splitlines())[key])

    @contextlib.contextmanager
    def setting(self, name, value, in_parent):
        before = self.text_of(name, in_parent).strip()
        self.write(name, value, in_parent)
        try:
            yield
        finally:
            self.write(name, before, in_parent)

    def outweighing_others(self, times=32):
        """Only what is planted inside can then compete. Without a CPU limit, it starves other tests."""
        name, usual = ("cpu.weight", 100) if self.is_version_2 else ("cpu.shares", 1024)
        return self.setting(name, times * usual, in_parent=True)

    @contextlib.contextmanager
    def cpu_limit(self, share, in_parent=False):
        """The limit is then all that keeps it from a CPU, however busy the machine is."""
        name = "cpu.max" if self.is_version_2 else "cpu.cfs_quota_us"
        with self.setting(name, int(share * PERIOD_MICROSECONDS), in_parent), self.outweighing_others(100):
            yield

    def limit_memory(self, size, in_parent=False):
        self.write("memory.max" if self.is_version_2 else "memory.limit_in_bytes", size, in_parent)


@contextlib.contextmanager
def host_cgroup(controller):
    """Beneath this process's own. It ends whatever is still inside."""
    # In version 2, a cgroup with processes cannot hand its controllers down.
    tops = [own for own in own_cgroups() if list(own.glob(f"{controller}.*limit_in_bytes")) + list(own.glob(f"{controller}.cfs_quota_us"))]
    tops += [own for own in own_cgroups() if (own / "cgroup.subtree_control").exists() and controller in (own / "cgroup.subtree_control").read_text().split()]
    if not tops:
        pytest.skip(f"this process's cgroup cannot have children with the {controller} controller")
    group = Cgroup(Host, tops[0], controller)
    try:
        yield group
    finally:

        def is_removed():
            for pid in Path(group.own, "cgroup.procs").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), 9)
            return remove_cgroup(group.own)

        wait_until(is_removed)
        remove_cgroup(group.parent)


@contextlib.contextmanager
def competitors(place, count, through=()):
    """Processes that use all the CPU they can get."""
    running = [place.start(*through, "sh", "-c", "echo; while :; do :; done") for _ in range(count)]
    try:
        for process in running:
            process.stdout.readline()
        yield
    finally:
        for process in running:
            process.kill()
            process.wait()


def longest_pause(report):
    pauses = [pause for process in report.processes for pause in process.get("slow_pauses", [])]
    assert pauses, report.stdout + report.stderr
    return max(pauses, key=lambda pause: pause["seconds"])


def findings_in(report):
    """By their codes, once they are seen to be in the table too."""
    table = " ".join((report.stdout + report.stderr).split())
    every = report.json["findings"]
    # Of many workers' findings, the table spells out only the worst.
    shown = {finding["code"]: finding["text"] for finding in reversed(every) if f"[{finding['code']}]: {finding['text']} Next: {finding['advice']}" in table}
    assert shown.keys() == {finding["code"] for finding in every}
    return shown
