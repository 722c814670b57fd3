"""Writes the fuzzers' first inputs, from the project's own programs, adapters, docs and fixtures.

    seeds.py FOLDER    fills FOLDER/NAME/ for each fuzzer
"""

import hashlib
import importlib
import itertools
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
PROGRAMS = ROOT / "tests/programs"
APART = "separate-loadable-segments"  # or the lane has no controls
FRAMES = ["-fasynchronous-unwind-tables", "-Wl,--eh-frame-hdr"]
CONTAINER = "0123456789abcdef" * 4
POD = "2c48913c_b29f_11e7_9350_020968147796"


def contents(folder: Path, pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.glob(pattern))]


def in_docs(pattern: bytes) -> list[bytes]:
    return [found for page in contents(ROOT / "docs", "**/*.md") for found in re.findall(pattern, page)]


def library(*words: Path | str) -> bytes:
    """As small as it gets, so that most mutations hit something that is parsed."""
    with tempfile.NamedTemporaryFile() as output:
        compiler = ["clang", "-Os", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld", "-D_GNU_SOURCE", "-w"]
        layout = ["-DHOOKLINE_PAGE_SIZE=16", "-fno-asynchronous-unwind-tables", "-Wl,-z,max-page-size=4096,-z,norelro"]
        headers = [f"-I{ROOT}/probes/include", f"-I{ROOT}/runtime/include", f"-I{ROOT}/runtime/src"]
        subprocess.run([*compiler, *layout, *headers, *words, "-o", output.name], check=True)
        return Path(output.name).read_bytes()


def notes_in(file: bytes, owner: bytes, kind: int) -> Iterator[bytes]:
    name = owner + b"\0"
    head = struct.pack("<I", len(name)) + b"(....)" + struct.pack("<I", kind) + name
    for note in re.finditer(head.replace(b"\t", b"\\t"), file, re.DOTALL):
        start = note.end() + -len(name) % 4
        yield file[start : start + int.from_bytes(note[1], "little")]


def argument_specs(files: Iterable[bytes]) -> list[bytes]:
    specs = [note[24:].split(b"\0")[2] for file in files for note in notes_in(file, b"stapsdt", 3)]
    tested = re.findall(rb'"(-?\d+f?@[^"]*)"', (ROOT / "tests/collector/binary/elf_test.cpp").read_bytes())
    return specs + tested


def proc_texts() -> list[bytes]:
    own = {name: Path("/proc/self", name).read_bytes() for name in ("maps", "status", "stat", "cgroup")}
    return [
        *(text[:1000] for text in own.values()),
        b"7f00-7f10 rw-s 00001000 00:01 42   /memfd:hookline-lane (deleted)\n",
        f"0::/kubepods.slice/kubepods-pod{POD}.slice/cri-containerd-{CONTAINER}.scope\n".encode(),
        b"35 26 0:31 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n\x004:cpu,cpuacct:/\n",
        *(line.replace(b" ", b"\0") for line in (b"java -cp a:b -jar x.jar", b"python3 -um a.b", b"ruby -e 1")),
    ]


def lane() -> bytes:
    """The header without its padding, and one chunk with a record of each kind."""
    chunk = bytearray(8)
    serials = itertools.count(1)

    def add(kind: int, parent: int, *words: int, detail: int = 0, text: bytes = b"") -> int:
        offset, body = 4096 + len(chunk), struct.pack(f"<{len(words)}Q", *words) + text + bytes(-len(text) % 8)
        chunk.extend(struct.pack("<HHIII", kind, 16 + len(body), next(serials), parent, detail) + body)
        return offset

    method = add(2, add(1, 0, text=b"\x0b\1vm\0method\0\n\0name\0"), 4, text=b"main")
    outer = add(5, method)
    for path in outer, add(5, method, detail=outer + 1), add(6, method):
        add(8, path, 9, 8, 3, 7, 700, 1, 30_000_000, 0, 0, 1)
    hook = add(1, 0, text=b"\x09\4a\0b\0\x4b\0path\0\x8c\0sent\0\x8d\0depth\0\x84\x09status\0")
    begin = add(2, hook, 2, text=b"/x")
    for row in begin, add(3, begin, 200), add(4, hook):
        add(7, row, 5, 1, 4, 40, 9)
        add(9, row, 12, *range(16), detail=1)
        add(10, row, *range(20))
        add(11, row, 1, 5, 2, 8)
    chunk[:8] = struct.pack("<Q", len(chunk))
    header = struct.pack("<4sI24xQ280xQ", b"lane", 3, 2, next(serials)).ljust(1384, b"\0")
    return header + chunk


def settings() -> list[bytes]:
    endpoint = b"OTEL_EXPORTER_OTLP_ENDPOINT=http://user:word@[::1]:4318/base?key=1\n"
    values = (b"1000", b"a=b%20c,d=e", b"gzip", b"otlp")
    return [
        *in_docs(rb"`([\w.]+(?:\{.*?\})?[\w.]* (?:[<>]=?|[=!]=) [^`]+)`"),
        *in_docs(rb"--fail-if '(.*?)'"),
        *in_docs(rb"(?s)```toml settings\n(.*?)```"),
        *(endpoint + name + b"=" + value for name in in_docs(rb"OTEL_[A-Z_]+") for value in values),
        b"1h30m", b"0.5%", b"HOOKLINE_EVENTS=gc, method\nHOOKLINE_LISTEN=:1",
        b'pid = [1, 2]\nadapter = "a.toml"\nmax_overhead = "2%"',
        b"\x0a\x07\x08\x03\x12\x03old", b"\x08\x03\x12\x03bad",  # a partial success, and a status
    ]


def perf_blocks() -> list[bytes]:
    """Those of real JVMs, each twice: as it is first read, and at the next poll."""
    blocks = []
    for collector in ("Serial", "Parallel", "G1", "Z"):
        with tempfile.NamedTemporaryFile() as saved:
            flags = [f"-XX:+Use{collector}GC", "-XX:+PerfDataSaveToFile", f"-XX:PerfDataSaveFile={saved.name}"]
            subprocess.run(["java", "-Xmx32m", *flags, "-version"], check=True, capture_output=True)
            blocks.append(2 * saved.read())
    return blocks


def event_streams() -> list[bytes]:
    sys.path.append(str(ROOT / "tests"))
    nettrace = importlib.import_module("harness.nettrace")  # this way keeps it out of mypy's sight
    texts = [(nettrace.EXCEPTION, 5, 4000, nettrace.text("Ausgebucht é")), (nettrace.ASSEMBLY, 5, 4001, bytes(28) + nettrace.text("Shop, Version=1"))]
    spans = [(kind, 5, 5000 + step, bytes(8)) for step, kind in enumerate(nettrace.SPAN_KINDS)]
    point = nettrace.block(b"SPBlock", struct.pack("<QIQI", 0, 1, 1, 9))
    start = nettrace.ANSWER + nettrace.start()
    return [start + nettrace.events(*events) + point + nettrace.END for events in (nettrace.collection(3, at=1000), texts, spans)]


def go_look_alikes() -> list[bytes]:
    """Real programs are far too large."""
    return [library(PROGRAMS / "go_look_alike.S", f"-DVERSION={minor}", "--target=x86_64-linux-gnu") for minor in (19, 26)]


def frame_parts() -> list[bytes]:
    """Each follows the offset of an instruction."""
    rules = bytes.fromhex("0c07089001" "410e108602430d060a480c0708410b")
    return [b"\x08" + part for part in (rules, seeds.__code__.co_linetable, b"_ZN4shop4CartIiE3addERKS1_", "値🐍".encode("utf-32-le"))]


def seeds() -> dict[str, list[bytes]]:
    libraries = [
        library(PROGRAMS / "every_form.c"),
        library(PROGRAMS / "foreign.c"),
        library(PROGRAMS / "tick_in_c.c", "--target=aarch64-linux-gnu", "-ffreestanding"),
        library(PROGRAMS / "tick_in_c.c", "-xc", ROOT / "runtime/lane/controls.h", "-s", f"-Wl,-z,{APART}"),
    ]
    return {
        "notes": libraries,
        "functions": [
            library(PROGRAMS / "look_alike.c", *f"-D{runtime}".split(), f"--target={machine}-linux-gnu", "-ffreestanding", *FRAMES)
            for runtime in ("PHP", "RUBY", "PYTHON", "PYTHON -DINLINED -DTAIL_CALLS", "PYTHON -DINLINED -DVERSION=0x030b02f0")
            for machine in ("x86_64", "aarch64")
        ]
        + go_look_alikes(),
        "frames": frame_parts(),
        "arguments": argument_specs(libraries),
        "schema": [note for file in libraries for note in notes_in(file, b"hookline", 1)],
        "adapter": [
            *contents(ROOT / "collector/runtimes", "*/*.toml"),
            *contents(ROOT / "tests", "**/*.toml"),
            *in_docs(rb"(?s)```toml\n(.*?)```"),
        ],
        "lane": [lane()],
        "counters": perf_blocks(),
        "events": event_streams(),
        "proc": proc_texts(),
        "report": contents(FIXTURES, "**/*.json") + in_docs(rb"(?s)```json\n(.*?)```"),
        "settings": settings(),
    }


if __name__ == "__main__":
    for fuzzer, inputs in seeds().items():
        assert inputs, f"there are no seeds for {fuzzer}"
        folder = Path(sys.argv[1], fuzzer)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in inputs:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
