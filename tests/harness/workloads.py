"""Drives programs/workloads, and compares what hookline saw with a workload's own account.

A workload prints an account when it is ready. For each line on its standard input it then works
and prints another, and at the end of its input it exits. Between accounts it does nothing. An
account is one line: the word `account`, and items such as `gc|Copy=3`, with tabs between them.
Its figures are totals since the process began. A JVM also writes its log to standard output.

Each runtime has a subclass of Workload, whose `comparisons` say what hookline must report.
"""

import collections
import functools
import math
import re
import time
from typing import NamedTuple

from harness import PROGRAMS, execute, need, start
from harness.builds import STRIPPED
from harness.toolchains import compile_csharp, compile_go

SOURCES = PROGRAMS / "workloads"
OPTIONS = ["--classes"]


class Between(NamedTuple):
    """Equal to any number from `least` to `most`."""

    least: float
    most: float = math.inf

    def __eq__(self, number):
        return number is not None and self.least <= number <= self.most


def totals(pairs):
    """Adds up the values of equal keys, and leaves out those that come to 0."""
    sums = collections.Counter()
    for key, value in pairs:
        sums[key] += value
    return {key: value for key, value in sums.items() if value}


class Account:
    """The last account in a workload's output. Counts are those gained `since` an earlier one, if it is given."""

    def __init__(self, output, since=None):
        self.log, found, rest = output.rpartition("account\t")
        assert found, output
        self.levels = {name: int(value) for name, value in re.findall(r"([^\t]+)=(\d+)", rest.splitlines()[0])}
        self.counts = {name: value - (since.levels.get(name, 0) if since else 0) for name, value in self.levels.items()}
        self.includes_start = since is None

    def by_label(self, kind):
        return totals((name.partition("|")[2], count) for name, count in self.counts.items() if name.startswith(f"{kind}|"))


def read_account(process, since=None):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if "account\t" in line:
            return Account("".join(lines), since)
    raise AssertionError("".join(lines) + process.stderr.read())


class Running:
    """A workload's process, once it is ready."""

    def __init__(self, process):
        self.process, self.ready = process, read_account(process)

    def work(self, command="work"):
        print(command, file=self.process.stdin, flush=True)
        return read_account(self.process, since=self.ready)


class Seen:
    """What hookline says of one process, in the same form for a report and for a scrape."""

    def __init__(self, rows, gauges, notices, lost, seconds, is_report):
        self.all_rows, self.notices, self.lost, self.seconds, self.is_report = rows, notices, lost, seconds, is_report
        self.gauges = collections.defaultdict(dict)  # by name and pool, which is None for the whole
        for name, labels, value in gauges:
            self.gauges[name][labels.get("pool")] = value

    @classmethod
    def in_report(cls, report, runtime):
        """If several processes have that runtime, the one that counted most."""
        found = [process for process in report.processes if process["runtime"] == runtime]
        assert found, report.json["notices"]
        process = max(found, key=lambda process: sum(row["count"] for row in process["events"]))
        gauges = [(gauge["name"], gauge["labels"], gauge["last"]) for gauge in process.get("gauges", [])]
        notices = {code: report.notice(code) for code in report.codes}
        lost = {**totals(report.lost.items()), **process.get("lost", {})}
        return cls(process["events"], gauges, notices, lost, report.json["duration_seconds"], is_report=True)

    @classmethod
    def in_metrics(cls, metrics, seconds, **scope):
        def series(name):
            return metrics.series(f"hookline_{name}", **scope)

        def total(labels, *names):
            return sum(value for name in names for found, value in series(name) if found == labels)

        rows = []
        for event in ("gc", "gc_pause", "vm_pause", "gc_cause", "class_load", "class_unload", "compile", "exception", "node_deoptimization"):
            # An import has both a counter and a histogram. Only a polled JVM has a counter of compilations.
            counters = series(f"{event}_total")
            path = "counter" if counters and event == "compile" else "uprobe"
            for labels, count in counters or series(f"{event}_duration_seconds_count"):
                spent = total(labels, f"{event}_duration_seconds_sum", f"{event}_seconds_total")
                sums = {"collected": total(labels, f"{event}_collected_total")}
                rows.append({"name": event.replace("node_", "node."), "labels": labels, "count": count, "path": path, "seconds": spent, "sums": sums})
        gauges = [(name.replace("go_", "go."), *found) for name in ("heap_after_gc_bytes", "heap_limit_bytes", "threads", "go_heap_goal_bytes") for found in series(name)]
        notices = dict.fromkeys(metrics.notices(**scope) - {"late_attach"})
        seen = cls(rows, gauges, notices, metrics.by_label("hookline_lost_events_total", "reason", **scope), seconds, is_report=False)
        seen.import_seconds = sum(value for _, value in series("class_load_duration_seconds_sum"))
        return seen

    def rows(self, event, **labels):
        return [row for row in self.all_rows if row["name"] == event and labels.items() <= row["labels"].items()]

    def count(self, event):
        return sum(row["count"] for row in self.rows(event))

    def time(self, event, **labels):
        return sum(row.get("seconds", 0) for row in self.rows(event, **labels))

    def collected(self):
        return sum(row.get("sums", {}).get("collected", 0) for row in self.rows("gc"))

    def by_label(self, event, *labels, among=None):
        """The values of several labels are joined as in an account. `among` selects some of them."""
        counts = totals(("|".join(row["labels"].get(label, "") for label in labels), row["count"]) for row in self.rows(event))
        return {name: count for name, count in counts.items() if among is None or name in among}

    @property
    def is_polled(self):
        return any(row["path"] == "counter" for row in self.rows("compile"))


class Workload:
    """One build's workload, with the flags that its runtime is given."""

    has_pauses = True
    has_own_counter = True

    def __init__(self, build, folder, *flags, private=False):
        self.build, self.folder, self.flags = build, folder, flags
        self.runtime = "php" if build.runtime == "fpm" else build.runtime
        self.command = [*self.launcher(private), *self.arguments()]

    def launcher(self, private):
        return self.build.command(self.folder, private)

    def run(self, hookline, command="work", options=OPTIONS, through=()):
        """Under `hookline run`. Returns what hookline saw, and the workload's account."""
        report = hookline.run(*self.command, options=options, through=through, input=f"{command}\n")
        return Seen.in_report(report, self.runtime), Account(report.stdout)

    def attach(self, hookline, command="work", options=OPTIONS):
        """The same under `hookline attach`."""
        running = Running(start(*self.command))
        attached = hookline.attach(running.process.pid, options=options)
        account = running.work(command)
        return Seen.in_report(attached.report(), self.runtime), account

    def allowed_notices(self, seen):
        return set()

    def differences(self, seen, account):
        """One line for each figure that is wrong, so that a failure shows them all."""
        allowed = self.allowed_notices(seen)
        comparisons = [
            *self.comparisons(seen, account),
            ("notices", {code: text for code, text in seen.notices.items() if code not in allowed}, {}),
            ("losses", totals(seen.lost.items()), {}),
        ]
        if not seen.is_polled and self.has_pauses:
            comparisons.append(("seconds of gc_pause", seen.time("gc_pause"), Between(1e-9, seen.seconds)))
        if not seen.is_polled and seen.is_report and self.has_own_counter:
            comparisons.append(("lost.unwatched", seen.lost.get("unwatched"), 0))
        return [f"{what}: {found!r}, but expected {expected!r}" for what, found, expected in comparisons if not expected == found]

    def check(self, seen, account):
        differences = self.differences(seen, account)
        assert not differences, "\n".join([str(self.build), *differences])

    def check_served(self, server, account, began, **scope):
        """A new series reads 0 at first, so this waits for the figures to agree."""
        deadline = time.monotonic() + 15
        while True:
            seen = Seen.in_metrics(server.scrape(), time.monotonic() - began, **scope)
            if not self.differences(seen, account) or time.monotonic() > deadline:
                return self.check(seen, account)
            time.sleep(0.1)


@functools.cache
def java_classes(folder):
    need("javac")
    classes = folder / "workload-classes"
    execute("javac", "-J-XX:TieredStopAtLevel=1", "-source", "8", "-target", "8", "-d", classes, SOURCES / "Workload.java")
    return classes


class Hotspot(Workload):
    HEAP_LIMIT = 512 << 20
    GC_OPERATION = re.compile(r"GenCollect|Serial|Parallel|G1|CGC_|CMS_|CollectForMetadata|[XZ][A-Z]|Shenandoah")
    # JDK 8 to 11 name a safepoint's operation in their table of statistics, and later ones in their log.
    SAFEPOINT = re.compile(r'Safepoint "(\w+)"|\d\.\d+: +([A-Za-z][\w ]*?) +\[ +\d+ +\d+ +\d+ *\]')

    def arguments(self):
        logs = ["-Xlog:safepoint"]
        if self.build.version[0] <= 11:
            # Biased locks would cause safepoints after the account.
            logs = ["-XX:+PrintSafepointStatistics", "-XX:PrintSafepointStatisticsCount=1", "-XX:-UseBiasedLocking"]
        idle = ["-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0"]
        compiler = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Workload$Hot::*", "-XX:+PrintCompilation"]
        # The young generation outlasts start-up, so the workload is notified of every collection.
        # Generational Shenandoah would collect for ever in one so small.
        young = [] if "-XX:+UseShenandoahGC" in self.flags else ["-Xmn24m"]
        heap = [f"-Xmx{self.HEAP_LIMIT}", *young, *(self.flags or ["-XX:+UseG1GC"])]
        return ["-XX:+UnlockExperimentalVMOptions", *logs, *idle, *compiler, *heap, "-cp", java_classes(self.folder), "Workload"]

    def uses(self, *collectors):
        return any(f"-XX:+Use{collector}" in self.command for collector in collectors)

    def allowed_notices(self, seen):
        is_stale = self.uses("ZGC") or (self.build.version[0] >= 25 and self.uses("SerialGC", "ParallelGC"))
        polled = {"counters_only", "event_unavailable", "high_gauge"} if seen.is_polled else set()
        return polled | {"stale_gauge"} if is_stale else polled

    def comparisons(self, seen, account):
        beans = account.by_label("gc")
        compilations = set(re.findall(r"\d+ +(\d+) [ %sb!]+\d +Workload\$Hot::", account.log))
        assert sum(beans.values()) >= 2 and compilations, account.log
        yield "class_load", seen.count("class_load"), account.counts["loaded"]
        yield "class_unload", seen.count("class_unload"), account.counts["unloaded"]
        yield "compile", seen.count("compile"), len(compilations)
        # Under `run`, the last reading may be of a JVM that has begun to exit, and has ended its signal thread.
        threads = account.levels["threads"]
        yield "threads", seen.gauges["threads"].get(None), Between(threads - 1, threads) if account.includes_start else threads
        yield "heap_limit_bytes", seen.gauges["heap_limit_bytes"].get(None), self.HEAP_LIMIT
        if seen.is_polled:
            yield "the form of a JVM that is read from its counters", self.build.form, STRIPPED
            yield "the notice counters_only", "counters_only" in seen.notices, True
            # The other collectors' counters do not match their collections, so they must have no row.
            yield "gc", seen.by_label("gc", "collector"), beans if self.uses("SerialGC", "ParallelGC", "G1GC") else {}
            return

        yield "gc", seen.by_label("gc", "collector"), beans
        yield "gc_cause", seen.by_label("gc_cause", "collector", "cause"), account.by_label("gc_cause")
        for event in ("class_load", "class_unload"):
            yield f"{event} by name", seen.by_label(event, "class", among={"Workload$Passing"}), account.by_label(event)
        operations = [(logged or tabled).replace("no vm operation", "none") for logged, tabled in self.SAFEPOINT.findall(account.log)]
        others = [operation for operation in operations if not self.GC_OPERATION.match(operation)]
        assert "FindDeadlocks" in others, account.log
        yield "gc_pause", seen.count("gc_pause"), len(operations) - len(others)
        yield "vm_pause", seen.by_label("vm_pause", "operation"), totals((operation, 1) for operation in others)
        pools = {name.partition("|")[2]: level for name, level in account.levels.items() if name.startswith("heap_after_gc|")}
        yield "heap_after_gc_bytes", seen.gauges["heap_after_gc_bytes"], {None: sum(pools.values()), **pools}


class Cpython(Workload):
    def arguments(self):
        # Without `site`, no import fails before the workload begins.
        return ["-BIS", SOURCES / "workload.py"]

    @property
    def has_pauses(self):
        return not self.build.is_free_threaded

    def allowed_notices(self, seen):
        return set() if self.has_pauses else {"event_unavailable"}

    def comparisons(self, seen, account):
        modules, exceptions = account.by_label("class_load"), account.by_label("exception")
        assert account.counts["collected"] and len(modules) >= 6 and len(exceptions) == 4
        yield "gc", seen.by_label("gc", "collector"), account.by_label("gc")
        yield "gc_cause", seen.by_label("gc_cause", "collector"), account.by_label("gc")
        yield "collected", seen.collected(), account.counts["collected"]
        pauses = account.counts["gc_pause"] if self.has_pauses else 0
        # The incremental collector's steps are in no statistic, so those before the workload's callback are unknown.
        has_unknown_steps = account.includes_start and self.build.version[:2] == (3, 14) and self.has_pauses
        yield "gc_pause", seen.count("gc_pause"), Between(pauses, pauses + 2) if has_unknown_steps else pauses
        among = {*modules, "no_such_module", "broken_module"} if account.includes_start else None
        yield "class_load", seen.by_label("class_load", "class", among=among), modules
        # The histogram of imports has no label.
        slow = seen.time("class_load", **{"class": "slow_module"}) if seen.is_report else seen.import_seconds
        yield "seconds of the slow import", slow, Between(0.2, seen.seconds if seen.is_report else math.inf)
        # The import system raises and catches exceptions of other types.
        yield "exception", seen.by_label("exception", "type", among=exceptions), exceptions


class Ruby(Workload):
    def arguments(self):
        return ["--disable-gems", SOURCES / "workload.rb"]

    def allowed_notices(self, seen):
        return {"high_gauge"} if self.build.version[:2] == (3, 2) else set()

    def comparisons(self, seen, account):
        files, causes = account.by_label("class_load"), account.by_label("gc_cause")
        assert len(files) == 3 and {"minor", "GC.start"} <= causes.keys() and account.counts["exception|SystemStackError"] == 10
        yield "gc", seen.by_label("gc", "collector"), account.by_label("gc")
        yield "gc_cause", seen.by_label("gc_cause", "cause"), causes
        yield "gc_pause", seen.count("gc_pause"), Between(account.counts["gc|mark and sweep"])
        among = {*files, "no_such_file"} if account.includes_start else None
        yield "class_load", seen.by_label("class_load", "class", among=among), files
        yield "exception", seen.by_label("exception", "type"), account.by_label("exception")
        heap = Between(0.98 * account.levels["heap_at_least"], 1.02 * account.levels["heap_at_most"])
        yield "heap_after_gc_bytes", seen.gauges["heap_after_gc_bytes"].get(None), heap


class Php(Workload):
    SCRIPT = SOURCES / "workload.php"

    def arguments(self):
        return ["-n", *self.flags, self.SCRIPT]

    def comparisons(self, seen, account):
        files = account.by_label("class_load")
        assert account.counts["collected"] and len(files) >= 2
        yield "gc", seen.count("gc"), account.counts["gc"]
        yield "gc_cause", seen.count("gc_cause"), account.counts["gc"]
        yield "collected", seen.collected(), account.counts["collected"]
        # One pause can hold two runs.
        yield "gc_pause", seen.count("gc_pause"), Between(account.counts["gc"] / 2, account.counts["gc"])
        yield "class_load", seen.by_label("class_load", "class"), {**files, str(self.SCRIPT): 1} if account.includes_start else files
        yield "exception", seen.by_label("exception", "type"), account.by_label("exception")


def within(share, value):
    return Between((1 - share) * value, (1 + share) * value)


class Go(Workload):
    def launcher(self, private):
        return [compile_go(self.build.program, SOURCES / "workload.go", self.folder / str(self.build), self.build.form)]

    def arguments(self):
        return []

    def comparisons(self, seen, account):
        others, panics = account.by_label("vm_pause"), account.by_label("exception")
        assert account.counts["gc"] >= 10 and len(panics) >= 4
        yield "gc", seen.by_label("gc", "collector"), {"mark and sweep": account.counts["gc"]}
        yield "gc_cause", seen.count("gc_cause"), account.counts["gc"]
        yield "gc_pause", seen.count("gc_pause"), account.counts["gc_pause"]
        # Both are sums of the runtime's own readings of the clock, unless a cycle had to resume its marking.
        share = 1e-3 if self.build.version >= (1, 22) else 0.02
        yield "the runtime's seconds of gc_pause", seen.time("gc_pause"), within(share, account.counts["gc_pause_ns"] / 1e9)
        total = account.counts.get("vm_pause", sum(others.values()))
        yield "vm_pause", seen.by_label("vm_pause", "operation"), others if self.build.version >= (1, 21) else {"stopTheWorld": total}
        yield "all of vm_pause", seen.count("vm_pause"), total
        yield "exception", seen.by_label("exception", "type"), panics
        yield "heap_after_gc_bytes", seen.gauges["heap_after_gc_bytes"].get(None), account.levels.get("heap_after_gc", Between(4e6, 5e6))
        yield "go.heap_goal_bytes", seen.gauges["go.heap_goal_bytes"].get(None), account.levels["heap_goal"]


class Node(Workload):
    has_own_counter = False
    KINDS = {"Scavenge": "scavenge", "Mark-sweep": "mark-compact", "Mark-Compact": "mark-compact", "Minor Mark-Sweep": "minor mark-sweep"}
    COLLECTION = re.compile(rf" ms: (?:Incremental )?({'|'.join(KINDS)}).*? MB, (?:pooled: [\d.]+ MB, )?([\d.]+) / ")
    CAUSE = re.compile(r"current mu = [^)]*\) ([^;\n]+);")

    def arguments(self):
        # Without the reducer, V8 collects nothing while the workload is idle.
        return ["--expose-gc", "--trace-gc", "--trace-deopt", "--no-memory-reducer", *self.flags, SOURCES / "workload.js"]

    def comparisons(self, seen, account):
        collections, modules = self.COLLECTION.findall(account.log), account.by_label("class_load")
        deoptimisations = account.log.count("[bailout (kind")
        assert len(collections) >= 10 and len(modules) == 6 and deoptimisations, account.log
        yield "gc", seen.by_label("gc", "collector"), totals((self.KINDS[kind], 1) for kind, _ in collections)
        causes = self.CAUSE.findall(account.log)
        yield "gc_cause", seen.by_label("gc_cause", "cause"), totals((cause.replace("testing", "gc()"), 1) for cause in causes)
        yield "gc_pause", seen.count("gc_pause"), len(collections)
        named = {name.partition("|")[2] for name in account.counts if name.startswith("class_load|")}
        yield "class_load", seen.by_label("class_load", "class", among=named), modules
        yield "node.deoptimization", seen.count("node.deoptimization"), deoptimisations
        yield "heap_after_gc_bytes", seen.gauges["heap_after_gc_bytes"].get(None), within(0.001, account.levels["heap_after_gc"])


class Dotnet(Workload):
    """Its flags are variables of its environment."""

    def launcher(self, private):
        return ["env", *self.flags, self.build.program]

    def arguments(self):
        return [compile_csharp(self.build.program, SOURCES / "Workload.cs", self.folder / str(self.build))]

    def comparisons(self, seen, account):
        collections, assemblies = account.by_label("gc"), account.by_label("class_load")
        assert len(collections) == 3 and "System.Text.Json" in assemblies
        yield "gc", seen.by_label("gc", "collector"), collections
        yield "gc_cause", seen.by_label("gc_cause", "collector"), collections
        yield "induced collections", seen.by_label("gc_cause", "cause").get("Induced"), Between(6)
        yield "class_load", seen.by_label("class_load", "class"), assemblies
        yield "heap_after_gc_bytes", seen.gauges["heap_after_gc_bytes"].get(None), account.levels["heap_after_gc"]
        yield "heap_limit_bytes", seen.gauges["heap_limit_bytes"].get(None), account.levels["heap_limit"] or None


def workload_of(build, folder, *flags, private=False):
    kind = {"hotspot": Hotspot, "cpython": Cpython, "ruby": Ruby, "php": Php, "go": Go, "node": Node, "dotnet": Dotnet}[build.runtime]
    return kind(build, folder, *flags, private=private)
