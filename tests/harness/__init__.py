"""What the Python test suites share.

This module starts hookline, bpftrace and their targets, and reads what they report. The modules
beside it each serve one subject, and fixtures.py has the pytest fixtures.
"""

import contextlib
import itertools
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
BUILD = Path(os.environ.get("HOOKLINE_BUILD", ROOT / "build")).resolve()
HOOKLINE = BUILD / "bin/hookline"
RUNTIME = [BUILD / "lib/libhookline.a", "-Wl,--undefined=hookline_module_loaded,--export-dynamic-symbol=hookline_module_loaded"]
LANE = [BUILD / "lib/libhookline-lane.a", RUNTIME[1]]
# `serve` and function probes load these by name, so ldd does not show them.
OPENED_LIBRARIES = ["libmicrohttpd.so.12", "libcapstone.so.4", "liblzma.so.5"]
FOUR_CAPABILITIES = ["bpf", "perfmon", "sys_ptrace", "dac_read_search"]
INCLUDES = [f"-I{ROOT}/probes/include", f"-I{ROOT}/runtime/include"]
PYTHON = "/usr/bin/python3"  # Debian's build has the probes
BACKENDS = ["auto", "perf"]
NO_LOSS = {"ring_full": 0, "map_full": 0, "unreadable_string": 0, "unpaired": 0}
TIMEOUT = 180
RUNTIME_BUILD_TIMEOUT = 900  # compiling all of runtime/ takes minutes on a slow, busy machine

started = []


def skip(reason):
    # The benchmarks and scripts/check-otlp use this package where pytest is not installed.
    import pytest

    pytest.skip(reason)


def need(*tools):
    for tool in tools:
        if not shutil.which(str(tool)):
            skip(f"{tool} is not installed")


def need_32_bits():
    if not Path("/usr/lib32/crt1.o").exists():
        skip("gcc cannot build for 32-bit x86")


def need_uprobe_multi():
    if [int(part) for part in re.findall(r"\d+", platform.release())[:2]] < [6, 10]:
        skip("before Linux 6.10, attaching needs CAP_SYS_ADMIN")


def only_capabilities(names, user=65534):
    """The words that run a command as that user, with those capabilities."""
    need("setpriv")
    granted = ",".join(f"+{name}" for name in names)
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", f"--inh-caps={granted}", f"--ambient-caps={granted}"]


def execute(*words, status=0, env=None, timeout=TIMEOUT, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert status in (None, result.returncode), f"{words}: {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def system_library(name):
    return os.path.normpath(execute("gcc", f"-print-file-name={name}").stdout.strip())


def http_library():
    return system_library("libmicrohttpd.so.12")


def start(*words, **options):
    pipes = {stream: subprocess.PIPE for stream in ("stdin", "stdout", "stderr")}
    process = subprocess.Popen([str(word) for word in words], text=True, **{**pipes, **options})
    started.append(process)
    return process


def stop_all():
    while started:
        process = started.pop()
        process.kill()
        if process.stdin and not process.stdin.closed:
            process.stdin.close()
        process.wait()


def stop_as_a_job(process, number):
    process.send_signal(number)
    assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == number


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def wait_until(condition, pause=0.01):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)


class Builder:
    def __init__(self, folder, tool_prefix="", flags=()):
        self.folder, self.tool_prefix, self.flags = folder, tool_prefix, flags
        self.built = {}

    def __call__(self, source, *flags, name=None):
        key = (source, flags, name)
        if key not in self.built:
            output = self.folder / str(len(self.built)) / (name or Path(source).stem)
            output.parent.mkdir(exist_ok=True)
            compiler, language = ("g++", "-std=c++17") if source.endswith(".cpp") else ("gcc", "-D_GNU_SOURCE")
            execute(self.tool_prefix + compiler, language, *self.flags, "-O2", "-pthread", *INCLUDES, PROGRAMS / source, *flags, "-o", output)
            self.built[key] = output
        return self.built[key]


def losses_in(owner):
    """The losses of a report or of a process, to compare with NO_LOSS. An `unwatched` of 0 is left out, as an unknown one is."""
    return {reason: count for reason, count in owner.get("lost", NO_LOSS).items() if count or reason != "unwatched"}


class Report:
    def __init__(self, path, stdout, stderr):
        self.json = json.loads(Path(path).read_bytes().decode("utf-8"))
        self.stdout, self.stderr = stdout, stderr
        self.processes, self.lost = self.json["processes"], losses_in(self.json)
        # A busy machine may hold the lane's tick up at any time.
        self.codes = {notice["code"] for notice in self.json["notices"]} - {"slow_calls_missed"}

    def rows(self, event, pid=None, **labels):
        return [
            row
            for process in self.processes
            for row in process["events"]
            if pid in (None, process["pid"]) and row["name"] == event and labels.items() <= row["labels"].items()
        ]

    def row(self, event, **labels):
        (row,) = self.rows(event, **labels)
        return row

    def count(self, event, pid=None, **labels):
        return sum(row["count"] for row in self.rows(event, pid, **labels))

    def by_label(self, event, label):
        return {row["labels"].get(label): row["count"] for row in self.rows(event) if row["count"]}

    def notice(self, code):
        return " ".join(notice["text"] for notice in self.json["notices"] if notice["code"] == code)


class Attached:
    def __init__(self, process, path):
        self.process, self.path = process, path
        assert "watching" in process.stderr.readline()

    def report(self, interrupt=True):
        if interrupt:
            self.process.send_signal(signal.SIGINT)
        stdout, stderr = self.process.communicate(timeout=TIMEOUT)
        assert self.process.returncode == 0, stderr
        return Report(self.path, stdout, stderr)


class Hookline:
    def __init__(self, folder, backend="auto"):
        self.backend = backend
        self.paths = (folder / f"report{number}.json" for number in itertools.count())

    def run(self, *command, options=(), through=(), **settings):
        path = next(self.paths)
        flags = ["--backend", self.backend, "--json", path, *options]
        result = execute(*through, HOOKLINE, "run", *flags, "--", *command, **settings)
        report = Report(path, result.stdout, result.stderr)
        assert self.backend in ("auto", report.json["backend"])
        return report

    def attach(self, *pids, options=()):
        path = next(self.paths)
        scope = [word for pid in pids for word in ("--pid", pid)]
        return Attached(start(HOOKLINE, "attach", *scope, "--backend", self.backend, "--json", path, *options), path)


def bpftrace(program, *command):
    """Runs a command under bpftrace. Returns their output, which they share."""
    need("bpftrace")
    return execute("bpftrace", "-e", program, "-c", " ".join(map(str, command))).stdout


def interrupt(tracer):
    """Ends bpftrace, and returns its output. It misses a signal that comes just before it waits for events."""
    for _ in range(6):
        tracer.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return tracer.communicate(timeout=10)[0]
    raise AssertionError("bpftrace does not end")


def helpers_of(collector):
    """The PIDs of its children, by name. Some are short-lived."""
    found = {}
    for thread in Path(f"/proc/{collector}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for child in (thread / "children").read_text().split():
                found[Path(f"/proc/{child}/comm").read_text().strip()] = int(child)
    return found


def code_of(pid, name):
    """Of the mapped file whose name starts so: the address of its code, that code in memory, and in the file."""
    first, last, offset, path = re.search(rf"(?m)^(\w+)-(\w+) r-xp (\w+) .* (/\S+/{name}\S*)$", Path(f"/proc/{pid}/maps").read_text()).groups()
    address, size = int(first, 16), int(last, 16) - int(first, 16)
    with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
        return address, os.pread(memory.fileno(), size, address), os.pread(file.fileno(), size, int(offset, 16))


def has_breakpoints(pid, name):
    _, found, original = code_of(pid, name)
    return found != original


def breakpoints_in(pid, name):
    """The addresses at which the code differs from the file."""
    address, found, original = code_of(pid, name)
    page, width = 4096, 4 if platform.machine() == "aarch64" else 1
    changed = (first for first in range(0, len(original), page) if found[first : first + page] != original[first : first + page])
    return {address + at for first in changed for at in range(first, first + page, width) if found[at : at + width] != original[at : at + width]}


def maps_in(output):
    return {name: int(value) for name, value in re.findall(r"^@(.*): (-?\d+)$", output, re.MULTILINE)}


def account_in(output):
    """The `name: number` lines in which a target gives its own account."""
    return {name: int(value) for name, value in re.findall(r"^([^@\n].*): (\d+)$", output, re.MULTILINE)}
