"""Input past each limit that docs/reference/limits.md states for a file: what its refusal costs.

Each input is as costly as the other limits let it be, and has its fault at the very end.
"""

import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import HOOKLINE, hold

MIB = 1 << 20
Pieces = Iterable[bytes]


def repeated(piece: bytes, count: int) -> Iterator[bytes]:
    block = max(MIB // len(piece), 1)
    for done in range(0, count, block):
        yield piece * min(block, count - done)


def elf(notes: dict[str, bytes], segments: int = 1024, sections: int = 0, names_padding: int = 0) -> Pieces:
    """Its code is 128 KiB of nops, in the last of its segments."""
    code_at = 64 + 56 * segments
    code = b"\x90" * (128 << 10)
    names = b"\0" + b"".join(name.encode() + b"\0" for name in notes)
    padding_at, names = len(names), names + b"x" * names_padding + b"\0"
    headers, at = [bytes(64)], code_at + len(code)
    for name, kind, body in [("", 3, names), *((name, 7, body) for name, body in notes.items())]:
        headers.append(struct.pack("<IIQQQQIIQQ", names.index(name.encode() + b"\0"), kind, 0, 0, at, len(body), 0, 0, 4, 0))
        at += len(body) + -len(body) % 4
    headers += [struct.pack("<II56x", padding_at, 1)] * (sections - len(headers))
    count = len(headers)
    if count >= 0xFF00:  # the real number then stands in the first header
        headers[0], count = struct.pack("<32xQ24x", count), 0
    yield struct.pack("<4sBBB9xHHIQQQIHHHHHH", b"\x7fELF", 2, 1, 1, 3, 62, 1, 0, 64, at, 0, 64, 56, segments, 64, count, 1)
    yield struct.pack("<IIQQQQQQ", 1, 5, 0, 1 << 40, 0, 1, 1, 1) * (segments - 1)
    yield struct.pack("<IIQQQQQQ", 1, 5, code_at, 4096, 0, len(code), len(code), 1) + code
    yield from (body + bytes(-len(body) % 4) for body in (names, *notes.values()))
    yield from headers


def note(owner: bytes, kind: int, body: bytes) -> bytes:
    return struct.pack("<III", len(owner), len(body), kind) + b"".join(part + bytes(-len(part) % 4) for part in (owner, body))


def sites(count: int, arguments: int = 12) -> bytes:
    texts = b"p\0n\0" + b" ".join([b"8@%rax" if arguments <= 12 else b"0"] * arguments) + b"\0"
    return b"".join(note(b"stapsdt\0", 3, struct.pack("<QQQ", 4096 + site, 0, 0) + texts) for site in range(count))


def hooks(count: int) -> bytes:
    return b"".join(note(b"hookline\0", 1, b"\0\x0cp\0n%d\0" % hook + b"\x05\0f\0" * 12) for hook in range(count))


def too_many_bytes(section: str) -> Pieces:
    full = {".note.stapsdt": sites(8000, arguments=1000), ".note.hookline": hooks(100_000)}
    return elf({**full, section: bytes(16 * MIB + 4)})


def report(last_process: bytes = b"", mebibytes: int = 255) -> Pieces:
    """Rows as hookline writes them fill it."""
    row = (
        b'{"name":"method","labels":{"method":"com.example.shop.OrderService.place"},"count":40,"seconds":0.000277445,'
        b'"self_seconds":0.000265122,"p50_seconds":3.264e-06,"p99_seconds":0.000127298,"max_seconds":0.000127298,'
        b'"path":"lane","histogram_ns":[[3008,2],[3136,7],[3264,17],[3392,5],[3520,1],[3648,2],[129024,6]]},\n'
    )
    yield b'{"version":1,"duration_seconds":1,"processes":[{"pid":1,"command":"a","runtime":"b","events":['
    yield from repeated(row, mebibytes * MIB // len(row))
    yield b'{"name":"last","count":1}]},{"pid":2,"command":"a","runtime":"b",' + (last_process or b'"events":[]') + b"}]}"


def with_fields(member: bytes, value: bytes) -> Pieces:
    return report(b'"events":[{"name":"a","count":1,"%s":{%s}}]' % (member, b",".join(b'"f%d":%s' % (field, value) for field in range(65))))


def with_timeline(member: bytes, item: bytes, count: int) -> Pieces:
    return report(b'"events":[],"timeline":{"slice_ns":1000000,"%s":[%s]}' % (member, b",".join([item] * count)))


def with_deep_path(shallow_paths: int) -> Pieces:
    yield b'{"version":1,"duration_seconds":1,"processes":[{"pid":1,"command":"a","runtime":"b","events":[],'
    yield b'"calls":{"methods":["m"],"paths":[[null,0,1,1],'
    yield from repeated(b"[0,0,1,1],", shallow_paths)
    yield b",".join(b"[%d,0,1,1]" % (shallow_paths + depth) for depth in range(512)) + b"]}}]}"


def with_items(start: bytes, item: bytes, count: int) -> Pieces:
    return [b'{"version":1,"duration_seconds":1,"processes":[' + start, *repeated(item + b",", count), item]


def adapter(last_event: bytes = b"", events: int = 6000) -> Pieces:
    yield b'runtime = "a"\n' + b"".join(b'[[event]]\nname="e%d"\nprobe="p"\n' % event for event in range(events)) + last_event


def labels(count: int, text: bytes) -> bytes:
    return b"[event.labels]\n" + b"".join(b'l%d="%s"\n' % (label, text) for label in range(count))


@dataclass
class Case:
    limit: str
    command: str  # {} is the file; without it, the input comes down a pipe
    refusal: str
    make: Callable[[], Pieces]
    max_seconds: float = 1
    max_mebibytes: float = 100


LIST, REPORT, ADAPTER = "list {}", "report {}", f"list --adapter {{}} {HOOKLINE}"
SETTINGS = "serve --pid 4194304 --config {}"  # no process has that number
PARSED = 10, 1536  # a report is read up to its fault, so refusing it costs as much as opening it
NESTED_KEYS = b"a=" + (b"[\n{" + b"a." * 199 + b"a=") * 129
CASES = [
    Case("100,000 probes", LIST, "100000 probes", lambda: elf({".note.stapsdt": sites(100_001)})),
    Case("100,000 hooks", LIST, "100000 probes", lambda: elf({".note.stapsdt": sites(100_000), ".note.hookline": hooks(100_001)})),
    Case("16 MiB of probe notes", LIST, "16 MiB", lambda: too_many_bytes(".note.stapsdt")),
    Case("16 MiB of schema notes", LIST, "16 MiB", lambda: too_many_bytes(".note.hookline")),
    Case("16 MiB of lane notes", LIST, "16 MiB", lambda: too_many_bytes(".note.hookline.lane")),
    Case("16 MiB of notes, behind long names", LIST, "16 MiB", lambda: elf({".note.stapsdt": bytes(17 * MIB)}, 1, 65_279, 15 * MIB)),
    Case("16 MiB of section names", LIST, "section names", lambda: elf({}, names_padding=16 * MIB)),
    Case("65,279 sections", LIST, "65,279 sections", lambda: elf({}, sections=1_000_000)),
    Case("1,024 segments", LIST, "1024 segments", lambda: elf({}, segments=65_000)),
    Case("256 MiB of report", REPORT, "256 MiB", lambda: report(mebibytes=257)),
    Case("256 MiB from a pipe", "report -", "256 MiB", lambda: report(mebibytes=257), *PARSED),
    Case("2 million objects", REPORT, "million objects", lambda: with_items(b'{"events":[', b'{"name":"a","count":1}', 2_000_000), *PARSED),
    Case("30 million values", REPORT, "million values", lambda: with_items(b'{"calls":{"methods":[', b'"abcde"', 30_000_000), *PARSED),
    Case("1 MiB in a string", REPORT, "1 MiB", lambda: report(b'"other":"' + b"a" * MIB + b'"', 254), *PARSED),
    Case("1 MiB between values", REPORT, "1 MiB", lambda: [b"{", *repeated(b"\n", 255 * MIB), b"x"], *PARSED),
    Case("64 labels in a row", REPORT, "limit of 64", lambda: with_fields(b"labels", b'"a"'), *PARSED),
    Case("64 sums in a row", REPORT, "limit of 64", lambda: with_fields(b"sums", b"1"), *PARSED),
    Case("paths 512 deep", REPORT, "512 deep", lambda: with_deep_path(7_400_000), *PARSED),
    Case("256 slices", REPORT, "limit of 256", lambda: with_timeline(b"slices", b"[0,1,1,1]", 257), *PARSED),
    Case("1,000 pauses", REPORT, "limit of 1000", lambda: with_timeline(b"pauses", b"[0,1]", 1001), *PARSED),
    Case("100 gaps", REPORT, "limit of 100", lambda: with_timeline(b"gaps", b"[0,1,1]", 101), *PARSED),
    Case("256 KiB of adapter", ADAPTER, "256 KiB", lambda: repeated(b"# a\n", 64 * MIB)),
    Case("12 values of an event", ADAPTER, "at most 12", lambda: adapter(labels(13, b"{arg0}"), 7900)),
    Case("32 labels in a table", ADAPTER, "limit of 32", lambda: adapter(labels(24_000, b"a"), 1)),
    Case("200 dots in a line", ADAPTER, "200 dots", lambda: adapter(b"a." * 20_000 + b"a=1")),
    Case("256 nested values", ADAPTER, "256", lambda: [NESTED_KEYS]),
    Case("256 KiB of settings", SETTINGS, "256 KiB", lambda: repeated(b"# a\n", 64 * MIB)),
]


def cost_of_refusal(case: Case, folder: Path) -> tuple[float, float]:
    """Seconds of CPU time, and MiB at the peak. GNU time measures, as a child of Python starts with Python's peak."""
    file, figures = folder / "input", folder / "figures"
    with file.open("wb") as output:
        output.writelines(case.make())
    timed = ["time", "--quiet", "--output", str(figures), "--format", "%U %S %M", HOOKLINE]
    command = [*timed, *(word.replace("{}", str(file)) for word in case.command.split())]
    result = subprocess.run(command, input=b"" if "{}" in case.command else file.read_bytes(), capture_output=True)
    if result.returncode not in (1, 2) or case.refusal.encode() not in result.stderr:
        raise RuntimeError(f"past {case.limit}, hookline exits {result.returncode} with {result.stderr[:500]!r}")
    user, system, kibibytes = map(float, figures.read_text().split())
    return user + system, kibibytes / 1024


def limits() -> None:
    """Refusing a file that is past a limit"""
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            seconds, mebibytes = cost_of_refusal(case, Path(folder))
            hold(f"{case.limit}: CPU seconds", seconds, case.max_seconds)
            hold(f"{case.limit}: MiB", mebibytes, case.max_mebibytes)
