"""The collector under kernel settings that differ from this machine's."""

import json
import re
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness import HOOKLINE, NO_LOSS, Attached, ask, execute, start

KERNEL_BTF = Path("/sys/kernel/btf/vmlinux")
NO_PREALLOC = 1


@pytest.fixture
def program(root, build, tmp_path):
    return shutil.copy(build("streamed.c"), tmp_path)


@pytest.mark.parametrize("direction", [1, -1])
def test_times_hold_in_a_time_namespace(hookline, program, tmp_path, direction):
    if not Path("/proc/self/timens_offsets").exists():
        pytest.skip("this kernel has no time namespaces")
    shifted = ["unshare", "--fork", "--time", f"--monotonic={direction * int(time.monotonic() / 2)}"]
    before = time.time()
    report = hookline.run(program, options=["--follow=json", "--follow-to", tmp_path / "lines"], through=shifted, input="w20000\nw20000\n")
    after = time.time()
    first, second = map(json.loads, (tmp_path / "lines").read_text().splitlines())
    assert second["at_seconds"] - first["at_seconds"] >= 0.02
    assert before < datetime.fromisoformat(second["time"]).timestamp() < after
    assert 0.04 <= report.processes[0]["duration_seconds"] < after - before


@pytest.mark.parametrize("has_allocator", [True, False])
def test_maps_grow_only_where_bpf_has_an_allocator_of_its_own(program, tmp_path, has_allocator):
    """An older kernel warns of a tracing program whose maps grow. The collector knows one by its BTF."""
    types = KERNEL_BTF.read_bytes()
    if b"\0bpf_mem_alloc\0" not in types:
        pytest.skip("this kernel is older than 6.1")
    (btf := tmp_path / "btf").write_bytes(types if has_allocator else types.replace(b"\0bpf_mem_alloc\0", b"\0bpf_mem_other\0"))
    with_btf = ["unshare", "--mount", "sh", "-c", f'mount --bind {btf} {KERNEL_BTF} && exec "$@"', "-"]
    target = start(program)
    ask(target, "?")
    path = tmp_path / "report.json"
    watch = Attached(start(*with_btf, HOOKLINE, "attach", "--pid", target.pid, "--json", path, "--max-overhead", "off"), path)
    descriptors = execute("sh", "-c", f"cat /proc/{watch.process.pid}/fdinfo/*", status=None).stdout
    flags = [int(text, 16) for text in re.findall(r"^map_flags:\s+(\w+)", descriptors, re.M)]
    assert flags and any(each & NO_PREALLOC for each in flags) == has_allocator
    fired = int(ask(target, "s100"))
    report = watch.report()
    assert (report.count("app.step"), report.lost) == (fired, NO_LOSS)


def test_a_fork_that_the_kernel_skipped_is_told_of(hookline, build, program):
    """Only a preemptible kernel skips any, and only by chance, so a library gives its answer."""
    kernel = build("skipping_kernel.c", "-shared", "-fPIC")
    report = hookline.run(program, env={"LD_PRELOAD": str(kernel)})
    assert int(report.notice("processes_missed").split()[0]) >= 1_000_000
