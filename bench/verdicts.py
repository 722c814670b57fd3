"""How often the verdict on the longest pause names the cause that was planted, and what its evidence costs.

tests/harness/planted.py has the programs and the causes. One run is one attach, in which the program
makes its longest pause once. The strength of a cause differs from run to run, by a seeded choice.
"""

import collections
import contextlib
import importlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from measure import HOOKLINE, ROOT, hold, show
from runtimes import RUNTIMES, Build, attached, harness, newest_without_probes, title_of

sys.path.append(str(ROOT / "tests/kernels"))
common = importlib.import_module("harness")
planted = importlib.import_module("harness.planted")

RUNS = int(os.environ.get("HOOKLINE_VERDICT_RUNS", 20))
# For a pause of 100 ms or so, and in the emulator.
THOUSANDS = {"hotspot": 2000, "cpython": 1000, "ruby": 2000, "php": 1000, "go": 1000, "node": 1500, "dotnet": 5000, "hookline": 3000}
THOUSANDS_IN_GUEST = {"hotspot": 400, "cpython": 100, "ruby": 200, "php": 100, "go": 15, "node": 150, "hookline": 200}
COLLECTORS = ["Parallel", "Serial", "G1"]

Verdicts = collections.Counter[str]
Report = dict[str, Any]


def verdict_in(report: Report) -> str:
    pauses = [pause for process in report["processes"] for pause in process.get("slow_pauses", [])]
    return str(max((pause["seconds"], pause["verdict"]) for pause in pauses)[1]) if pauses else "no slow pause"


class Score:
    def __init__(self) -> None:
        self.runs = self.right = self.wrong = 0

    def add(self, title: str, expected: str, verdicts: Verdicts) -> None:
        others = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items() if verdict != expected)
        show(title, 100 * verdicts[expected] / verdicts.total(), f"% {expected}{' and ' if others else ''}{others}")
        self.runs += verdicts.total()
        self.right += verdicts[expected]
        self.wrong += sum(count for verdict, count in verdicts.items() if verdict not in (expected, "unknown"))

    def hold(self) -> None:
        hold(f"% of {self.runs} runs without the right verdict", 100 - 100 * self.right / self.runs, 5)
        hold("% with a wrong one", 100 * self.wrong / self.runs, 1)


def programs(folder: Path, **java: str) -> Iterator[tuple[str, str, list[Any]]]:
    """The title, runtime and command of each."""
    for runtime in RUNTIMES:
        build: Build = newest_without_probes(runtime)
        for collector in COLLECTORS if runtime == "hotspot" else [""]:
            yield f"{title_of(build)} {collector}".strip(), runtime, planted.planted_command(build, folder, collector=collector, **java)
    yield "own hook", "hookline", [common.Builder(folder)("planted/planted.c")]


def one_run(target: Any, report: Path, cause: contextlib.AbstractContextManager[object], verb: str, amount: int, is_limit: bool) -> str:
    """A limit is there before the attach, as in production. Competitors would starve hookline too, so they come after it."""
    with cause if is_limit else contextlib.nullcontext(), attached(target.pid, report), contextlib.nullcontext() if is_limit else cause:
        target(verb, amount)
    return verdict_in(json.loads(report.read_text()))


def verdicts() -> None:
    """Verdicts on planted causes"""
    choose, score, cpus = random.Random(1), Score(), len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name, planted.host_cgroup("cpu") as group, group.outweighing_others():
        causes: dict[str, Callable[[], Any]] = {
            "work": contextlib.nullcontext,
            "safepoint": contextlib.nullcontext,
            "throttled": lambda: group.cpu_limit(choose.uniform(0.1, 0.4), in_parent=choose.random() < 0.5),
            "cpu_contention": lambda: planted.competitors(planted.Host, choose.randint(2 * cpus, 3 * cpus), group.enter),
        }
        for title, runtime, command in programs(Path(name)):
            target = planted.Planted(common.start(*group.enter, *command))
            target("fill", THOUSANDS[runtime])
            target("collect")
            for cause, plant in causes.items():
                # G1's compiled loops poll, and only two runtimes wait for their threads to stop.
                if cause == "safepoint" and (runtime not in ("hotspot", "go") or title.endswith("G1")):
                    continue
                verb = "spin" if cause == "safepoint" else "collect"
                found = Verdicts(one_run(target, Path(name, "report.json"), plant(), verb, choose.randint(60, 200) * (verb == "spin"), cause == "throttled") for _ in range(RUNS))
                if runtime == "dotnet" and cause != "throttled":  # it can be given no other verdict
                    hold(f"{title}, {cause}: runs that are not unknown", RUNS - found["unknown"], 0)
                else:
                    score.add(f"{title}, {cause}", cause, found)
            common.stop_all()
    score.hold()


def programs_in_guest(machine: Any, folder: Path) -> Iterator[tuple[str, list[Any]]]:
    """Debian's runtimes, and the Node.js that scripts/test-runtimes installs, since Debian's reads scripts from the host."""
    sources, java_home = planted.SOURCES, harness.debian_build("hotspot", harness.AS_IS).prefix
    go = planted.planted_command(harness.debian_build("go", harness.AS_IS), folder)
    own, classes = common.Builder(folder)("planted/planted.c"), planted.compile_planted_java(folder)
    machine.install(sources, go[-1], own, classes, "/usr/bin/ruby", "/usr/bin/php8.2", common.PYTHON, "/usr/lib/python3.11/encodings", "/usr/lib/python3.11/os.py")
    machine.install(*(java_home / name for name in ("bin/java", "lib/jvm.cfg", "lib/modules")), *java_home.glob("lib/server/*"))
    machine.install(*(java_home / f"lib/lib{name}.so" for name in ("java", "jimage", "jli", "net", "nio")))
    yield "hotspot", [java_home / "bin/java", *planted.java_options("Serial", "256m"), "-cp", classes, "Planted"]
    yield "cpython", [common.PYTHON, "-I", "-B", sources / "planted.py"]
    yield "ruby", ["/usr/bin/ruby", "--disable-gems", sources / "planted.rb"]
    yield "php", ["/usr/bin/php8.2", "-n", "-ddisplay_startup_errors=0", sources / "planted.php"]
    yield "go", go
    build = next(harness.builds_in(ROOT / "build/runtimes/nodejs-26"), None)
    if build is None:
        raise RuntimeError("this part needs Node.js 26; run scripts/test-runtimes --short first")
    command = planted.planted_command(build, folder)
    machine.install(command[2], build.copy_of(build.probed_file, folder))
    yield "node", command
    yield "hookline", [own]


def paging() -> None:
    """Verdicts on a heap that is in swap, in the virtual machine of scripts/test-kernels"""
    machines, swapping = importlib.import_module("machine"), importlib.import_module("swapping")
    architecture, score = importlib.import_module("architectures").ARCHITECTURES["x86-64"], Score()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "agent").mkdir()
        agent = common.Builder(folder / "agent")(str(machines.PROGRAMS / "agent.c"))
        with machines.Machine(architecture, "6.1", ROOT / "build/kernels/6.1", agent, folder) as machine:
            machine.install(HOOKLINE, *map(architecture.library, common.OPENED_LIBRARIES))
            for runtime, command in programs_in_guest(machine, folder):
                with swapping.swap_space(machine) as group:
                    target = planted.Planted(machine.start(*group.enter, *command))
                    # Go's small objects are so dense that paging would be only a third of its pause.
                    target("leak" if runtime == "go" else "fill", THOUSANDS_IN_GUEST[runtime])
                    target("collect")
                    # An attach is slow there, so one serves all runs, and a run has one slow pause.
                    collector = machine.start(HOOKLINE, "attach", "--pid", target.pid, "--json", "/tmp/report.json")
                    assert "watching" in collector.stderr.readline()
                    for _ in range(RUNS):
                        swapping.swap_out(group)
                        target("collect")
                    collector.send_signal(signal.SIGINT)
                    collector.communicate()
                (process,) = json.loads(machine.shell("cat /tmp/report.json"))["processes"]
                found = Verdicts(pause["verdict"] for pause in process["slow_pauses"][:RUNS])
                score.add(f"{RUNTIMES.get(runtime, 'own hook')}, paging", "paging", found + Verdicts({"no slow pause": min(RUNS, 20) - found.total()}))
    score.hold()


def findings_under_load(command: list[Any], report: Path, verb: str) -> set[str]:
    """A request every 100 ms for 8 s. The cache of `serve` is full after a quarter of that."""
    words = [HOOKLINE, "run", "--json", report, "--", *command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        for _ in range(80):
            planted.Planted(process)(verb, 3 if verb == "leak" else 1)
            time.sleep(0.1)
    table = subprocess.run([HOOKLINE, "report", report], check=True, capture_output=True, text=True).stdout
    return {finding["code"] for finding in json.loads(report.read_text())["findings"]} | ({"unclear"} if "Unclear in pid" in table else set())


def findings() -> None:
    """Findings on a heap that warms up and levels off, and on one that leaks"""
    alarms = missed = 0
    with tempfile.TemporaryDirectory() as name, planted.host_cgroup("cpu") as group, group.outweighing_others():
        for title, runtime, words in programs(Path(name), heap="320m"):
            command = [*group.enter, *words]
            if runtime == "hookline":
                continue
            healthy = [findings_under_load(command, Path(name, "report.json"), "serve") for _ in range(max(1, RUNS // 7))]
            leaking = findings_under_load(command, Path(name, "report.json"), "leak")
            print(f"  {title:<28}healthy: {', '.join(set().union(*healthy)) or 'none':<16}leaking: {', '.join(sorted(leaking)) or 'none'}", flush=True)
            alarms += sum(bool(codes - {"unclear"}) for codes in healthy)
            missed += not leaking & {"heap_growth", "memory_growth", "unclear"}
    hold("healthy runs with a finding", alarms, 0)
    hold("leaks that the table does not mention", missed, 0)
