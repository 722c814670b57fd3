"""The fast lane beside bpftrace and LTTng-UST."""

import contextlib
import json
import os
import pwd
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import AS_NOBODY, BIN, HOOKLINE, ROOT, hold, interleaved, median_ratio, medians, show
from targets import Target, started, traced_by

CALLS = str(BIN / "bench_calls")
ATTACH = [HOOKLINE, "attach", "--pid", "{pid}", "--methods", "--max-overhead", "off"]

# The least that sees both ends of a call: it reads no name and no clock.
COUNT_BOTH = "usdt:{file}:vm:method_begin { @calls[arg0] = count(); } usdt:{file}:vm:method_end { @ends = count(); }"


@contextlib.contextmanager
def traced_by_lttng() -> Iterator[Target]:
    """A session daemon of an unprivileged user's own, which records into memory and nowhere else."""
    user = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, user.pw_uid, user.pw_gid)
        inside = [*AS_NOBODY, "env", f"LTTNG_HOME={home}"]
        with subprocess.Popen([*inside, "lttng-sessiond", "--no-kernel", "--quiet"]) as daemon:
            try:
                lttng = [*inside, "lttng", "--no-sessiond", "--quiet"]
                while subprocess.run([*lttng, "list"], capture_output=True).returncode != 0:
                    if daemon.poll() is not None:
                        raise RuntimeError("lttng-sessiond ended")
                    time.sleep(0.05)
                for words in ("create bench --snapshot --no-output", "enable-event --userspace bench:*", "start"):
                    subprocess.run([*lttng, *words.split()], check=True)
                with started([*inside, shutil.copy(BIN / "bench_calls_lttng", home)]) as target:
                    if not target.fire("event", 4)[1]:
                        raise RuntimeError("LTTng has not turned its events on")
                    yield target
            finally:
                daemon.terminate()


def bursts_of(target: Target, count: int, kind: str = "event") -> Callable[[], float]:
    return lambda: target.fire(kind, count)[0]


def require_lane(report: Path, calls: int) -> None:
    rows = [row for row in json.loads(report.read_text())["processes"][0]["events"] if row["name"] == "method"]
    counted = sum(row["count"] - row.get("trapped", 0) for row in rows if row["path"] == "lane")
    if counted < calls:
        raise RuntimeError(f"the lane counted {counted} of {calls} calls")


def kibibytes_of_lane(pid: int) -> tuple[int, int]:
    """What is resident of the shared file and of the private arena, which a fork would wipe."""
    areas = re.split(r"(?m)^(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())[1:]
    shared, private = (
        sum(int(re.findall(r"(?m)^Rss:\s*(\d+)", area)[0]) for area in areas if re.search(mark, area))
        for mark in ("memfd:hookline-lane", r"VmFlags:.* wf\b")
    )
    return shared, private


def kibibytes_of_address_space(pid: int) -> int:
    return int(re.findall(r"VmSize:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def address_space_of_lane() -> int:
    """What a process with one thread and 100 methods has mapped beyond what it has alone, in KiB."""
    with tempfile.TemporaryDirectory() as folder, started([CALLS]) as alone:
        report = Path(folder, "report.json")
        with traced_by([*ATTACH, "--json", str(report)], CALLS) as (counted, _):
            for target in (alone, counted):
                target.fire("event", 400_000)
                target.fire("hundred", 400_000)
            added = kibibytes_of_address_space(counted.process.pid) - kibibytes_of_address_space(alone.process.pid)
        require_lane(report, 400_000)
    return added


def lane() -> None:
    """One call (enter and leave) in the fast lane"""
    rounds, burst = 101, 400_000
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        report = Path(folder, "report.json")
        with traced_by([*ATTACH, "--json", str(report)], CALLS) as (counted, _):
            timed = stack.enter_context(traced_by([*ATTACH, "--timing", "all"], CALLS))[0]
            trapped = stack.enter_context(traced_by([*ATTACH, "--lane", "off"], CALLS))[0]
            peer = stack.enter_context(traced_by(["bpftrace", "-p", "{pid}", "-e", COUNT_BOTH], CALLS))[0]
            # On a process of its own: its long outer calls would make the lane time that method more often.
            switching = stack.enter_context(traced_by(ATTACH, CALLS))[0]
            alone = stack.enter_context(started([CALLS]))
            trials = {
                "nobody looking": bursts_of(alone, burst),
                "lane": bursts_of(counted, burst),
                "lane, every call timed": bursts_of(timed, burst // 2),
                "lane, an event with a text label": bursts_of(timed, burst, "label"),
                "lane, a span with a text label": bursts_of(timed, burst // 4, "span"),
                "lane, a switch of coroutine and a call": bursts_of(switching, burst // 4, "switch"),
                "two LTTng-UST events": bursts_of(stack.enter_context(traced_by_lttng()), burst // 10),
                "hookline's uprobes": bursts_of(trapped, 2_000),
                "bpftrace": bursts_of(peer, 2_000),
            }
            costs = interleaved(rounds, trials)
            idle, busy = kibibytes_of_lane(alone.process.pid), kibibytes_of_lane(counted.process.pid)
            threads = beside_a_second(counted, 8 * burst)
        require_lane(report, rounds * burst)
    for name, nanoseconds in medians(costs).items():
        show(name, nanoseconds, "ns")
    hold("lane / bpftrace", median_ratio(costs, "lane", "bpftrace"), 1 / 130)
    hold("lane / two LTTng-UST events", median_ratio(costs, "lane", "two LTTng-UST events"), 1 / 20)
    hold("every call timed / bpftrace", median_ratio(costs, "lane, every call timed", "bpftrace"), 1 / 40)
    show("two processes / one", median_ratio(threads, "two processes", "one"), "x")
    hold("two threads / one", median_ratio(threads, "two threads", "one"), 1.1)
    show("shared memory, with 32 paths on one thread", busy[0], "KiB")
    show("private memory", busy[1], "KiB")
    hold("KiB before it is turned on", sum(idle), 0)
    hold("KiB of address space, for one thread and 100 methods", address_space_of_lane(), 1023)


def instructions_of_a_call(program: str, is_counted: bool) -> float:
    """Valgrind counts them. It cannot run under probes, so the lane is that of an unprivileged `run`."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        tracer = [*AS_NOBODY, shutil.copy(HOOKLINE, folder), "run", "--methods", "--no-hold", "--json", "report.json", "--"]
        command = [*(tracer if is_counted else []), "valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null", shutil.copy(program, folder)]

        def instructions(calls: int) -> int:
            output = subprocess.run(command, input=f"event {calls}\n", cwd=folder, capture_output=True, text=True, check=True).stderr
            if is_counted:
                require_lane(Path(folder, "report.json"), calls)
            return int(re.findall(r"I +refs: +([\d,]+)", output)[0].replace(",", ""))

        few, many = 20_000_000, 40_000_000
        return (instructions(many) - instructions(few)) / (many - few)


def instructions() -> None:
    """The instructions of one call (begin and end), beyond those of the same loop without hooks"""
    loop = instructions_of_a_call(str(BIN / "bench_calls_without_hooks"), False)
    show("nobody looking", instructions_of_a_call(CALLS, False) - loop, "")
    hold("in the lane, with its share of the sampled calls", instructions_of_a_call(CALLS, True) - loop, 60)
    show("the same with hookline::lane, which is built for -fPIC", instructions_of_a_call(f"{CALLS}_with_library", True) - loop, "")


def sizes_of(program: Path) -> tuple[int, int]:
    """Its machine code, and all that it maps read-only."""
    sections = subprocess.run(["size", "-A", program], capture_output=True, text=True, check=True).stdout
    summary = subprocess.run(["size", program], capture_output=True, text=True, check=True).stdout
    return sum(map(int, re.findall(r"(?m)^\.(?:text|plt\S*) +(\d+)", sections))), int(summary.split()[6])


def footprint() -> None:
    """What HOOKLINE_IMPLEMENTATION adds to examples/tiny_vm, at -O2"""
    with tempfile.TemporaryDirectory() as name:
        without, with_lane, source = (Path(name, file) for file in ("without", "with", "hookline.c"))
        source.write_text("#define HOOKLINE_IMPLEMENTATION\n#include <hookline.h>\n")
        for compiler in ("gcc", "clang", "musl-gcc", "musl-gcc -static"):
            command = [*compiler.split(), "-O2", f"-I{ROOT}/probes/include", str(ROOT / "examples/tiny_vm/tiny_vm.c")]
            subprocess.run([*command, "-o", without], check=True)
            subprocess.run([*command, source, "-o", with_lane], check=True)
            code, read_only = ((after - before) / 1024 for after, before in zip(sizes_of(with_lane), sizes_of(without)))
            if "-static" in compiler:
                show(f"{compiler}: code, with the parts of libc that it uses", code, "KiB")
                continue
            hold(f"{compiler}: KiB of code", code, 30)
            show(f"{compiler}: with unwind tables, constants and imports", read_only, "KiB")
            needed = [subprocess.run(["readelf", "-d", file], capture_output=True, text=True, check=True).stdout.count("(NEEDED)") for file in (without, with_lane)]
            hold(f"{compiler}: further libraries", needed[1] - needed[0], 0)


def beside_a_second(target: Target, burst: int) -> dict[str, list[float]]:
    """Two processes share nothing, so they show what the machine itself allows."""
    everywhere = os.sched_getaffinity(0)
    with traced_by(ATTACH, CALLS) as (other, _):
        for process in (target.process, other.process):
            os.sched_setaffinity(process.pid, everywhere)

        def two_processes() -> float:
            other.begin("event", burst)
            return max(target.fire("event", burst)[0], other.result()[0])

        trials = {"one": bursts_of(target, burst), "two threads": bursts_of(target, burst, "pair")}
        return interleaved(41, {**trials, "two processes": two_processes})
