"""A JDK without probes, and the accounts that a JVM gives of itself."""

import functools
import os
import shutil
from pathlib import Path

from harness import PROGRAMS, ask, execute, need, start


class Account:
    """One answer of programs/Counted.java, or what it has gained since an earlier one."""

    def __init__(self, line):
        self.figures = {name: int(value) for name, value in (item.split("=") for item in line.split(";"))}

    def of_kind(self, kind):
        return {name.removeprefix(f"{kind} "): value for name, value in self.figures.items() if name.startswith(f"{kind} ")}

    def collections(self, since=None):
        before = since.of_kind("gc") if since else {}
        gains = {name: count - before.get(name, 0) for name, count in self.of_kind("gc").items()}
        return {name: count for name, count in gains.items() if count}

    def gain(self, name, since=None):
        return self.figures[name] - (since.figures[name] if since else 0)


class Jdk:
    def __init__(self, home, classes):
        self.home, self.classes = home, classes
        classes.mkdir()
        execute(home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, PROGRAMS / "Counted.java")

    def command(self, *flags):
        return [self.home / "bin/java", "-Xmx96m", "-XX:TieredStopAtLevel=1", *flags, "-cp", self.classes, "Counted"]

    def start(self, *flags, through=(), starter=start):
        jvm = starter(*through, *self.command(*flags))
        assert jvm.stdout.readline() == "ready\n"
        return jvm

    def jstat(self, pid, option, through=()):
        """Its columns, in bytes. It prints tenths of a KiB."""
        titles, values = execute(*through, self.home / "bin/jstat", option, pid).stdout.splitlines()
        return {title: 1024 * float(value) for title, value in zip(titles.split(), values.split()) if value != "-"}


def account_of(jvm, command="account"):
    return Account(ask(jvm, command))


def gauges_of(process):
    """By name and pool, which is None for the whole."""
    return {(gauge["name"], gauge["labels"].get("pool")): gauge for gauge in process["gauges"]}


@functools.cache
def stripped_jdk(folder):
    """A private copy of Debian's JDK whose libjvm.so has no probe notes and no symbol table."""
    need("java", "javac", "jstat", "objcopy")
    original, home = Path(shutil.which("java")).resolve().parents[1], folder / "stripped-jdk"

    def link_or_copy(source, target):
        # These find the rest of the JDK by their own paths.
        is_anchor = Path(source).name in ("java", "libjli.so")
        (shutil.copy if is_anchor else os.symlink)(source, target)

    shutil.copytree(original, home, ignore=shutil.ignore_patterns("libjvm.so", "docs", "man", "legal", "src.zip"), copy_function=link_or_copy)
    library = home / "lib/server/libjvm.so"
    execute("objcopy", "--strip-all", "--remove-section=.note.stapsdt", original / "lib/server/libjvm.so", library)
    sections = execute("readelf", "--sections", "--wide", library).stdout
    assert ".symtab" not in sections and ".note.stapsdt" not in sections
    return Jdk(home, folder / "counted-classes")
