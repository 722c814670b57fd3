"""The time and memory that it takes to find a runtime's functions in a very large stripped file.

The file is a working Python: Debian's static libpython, linked between two copies of all the machine
code of LLVM. Each of LLVM's functions keeps an entry in .eh_frame, so the table of functions is as
large as in a real file of that size. Its figures are those of a whole `hookline list`, with the file
in the page cache, as that of a running program is.
"""

import json
import re
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

from measure import HOOKLINE, hold, interleaved, median_ratio, medians, show

CODE_BYTES = 100_000_000
# Code refers to strings by absolute address in the first, and by relative address in the second.
LINKS = {"fixed": ("libpython3*[0-9].a", "-no-pie"), "PIE": ("libpython3*-pic.a", "-pie")}


def output_of(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_filler(folder: Path) -> Path:
    """An object file with half of CODE_BYTES. Its code is never run."""
    library = output_of("cc", "-print-file-name=libLLVM-14.so.1").strip()
    (section,) = re.findall(r" \.text +PROGBITS +(\w+) (\w+) (\w+)", output_of("readelf", "--sections", "--wide", library))
    address, offset, size = (int(number, 16) for number in section)
    frames = re.findall(r" FDE .* pc=(\w+)", output_of("readelf", "--debug-dump=frames,no-follow-links", library))
    starts = sorted({start for frame in frames if 0 <= (start := int(frame, 16) - address) < size})
    if size < CODE_BYTES / 2:
        raise RuntimeError(f"{library} has only {size} bytes of code")
    lines = ['.section .note.GNU-stack, "", %progbits', ".text"]
    for start, end in zip(starts, [*starts[1:], size]):
        lines += [".cfi_startproc", f'.incbin "{library}", {offset + start}, {end - start}', ".cfi_endproc"]
    output_of("as", "-o", folder / "filler.o", given="\n".join(lines) + "\n")
    return folder / "filler.o"


def link_python(folder: Path, kind: str, filler: list[Path]) -> Path:
    pattern, flag = LINKS[kind]
    configuration = Path(sysconfig.get_config_var("LIBPL"))
    program = Path(tempfile.mkdtemp(dir=folder), "python3")
    inputs = [*filler, configuration / "python.o", next(configuration.glob(pattern)), *filler]
    output_of("cc", "-fuse-ld=lld", flag, "-rdynamic", *inputs, "-lexpat", "-lz", "-lm", "-o", program)
    output_of("objcopy", "--strip-all", "--remove-section=.note.stapsdt", program)
    return program


def events_of(program: Path) -> list[str]:
    (file,) = json.loads(output_of(HOOKLINE, "list", "--json", program))["files"]
    return [event["name"] for event in file.get("events", []) if event["source"] == "function"]


def miscounted_collections(program: Path, report: Path) -> int:
    """Shows that the probes are in the right places, which a listing cannot."""
    code = "import gc, os; [gc.collect() for _ in range(20)]; print(sum(s['collections'] for s in gc.get_stats()), flush=True); os._exit(0)"
    run = subprocess.run([HOOKLINE, "run", "--json", report, "--", program, "-IS", "-c", code], check=True, capture_output=True)
    rows = [row for process in json.loads(report.read_text())["processes"] for row in process["events"]]
    return abs(int(run.stdout) - int(sum(row["count"] for row in rows if row["name"] == "gc")))


def milliseconds_to_list(program: Path) -> float:
    start = time.perf_counter()
    output_of(HOOKLINE, "list", program)
    return 1000 * (time.perf_counter() - start)


def mebibytes_to_list(program: Path, usage: Path) -> float:
    # A child of this script would inherit its peak memory.
    output_of("/usr/bin/time", "--format=%M", f"--output={usage}", HOOKLINE, "list", program)
    return int(usage.read_text()) / 1024


def analyse(kind: str, folder: Path, filler: Path) -> None:
    usual, large = link_python(folder, kind, []), link_python(folder, kind, [filler])
    show(f"{kind}: the large file", large.stat().st_size / 1e6, "MB")
    expected, found = events_of(usual), events_of(large)
    if not expected:
        raise RuntimeError(f"{kind}: hookline finds no functions in the Python of the usual size")
    hold(f"{kind}: events not found, of {len(expected)}", sum(event not in found for event in expected), 0)
    hold(f"{kind}: collections off its own count", miscounted_collections(large, folder / "report.json"), 0)

    times = interleaved(11, {"usual": lambda: milliseconds_to_list(usual), "large": lambda: milliseconds_to_list(large)})
    show(f"{kind}: Python alone, of {usual.stat().st_size / 1e6:.0f} MB", medians(times)["usual"], "ms")
    show(f"{kind}: the large file's time / Python alone", median_ratio(times, "large", "usual"), "")
    hold(f"{kind}: ms for the large file", medians(times)["large"], 300)
    sizes = [mebibytes_to_list(program, folder / "usage") for program in (usual, large)]
    show(f"{kind}: the large file's memory / Python alone", sizes[1] / sizes[0], "")
    hold(f"{kind}: peak MiB for the large file", sizes[1], 50)


def analysis() -> None:
    """Analysing a stripped Python with 100 MB of code"""
    with tempfile.TemporaryDirectory() as folder:
        filler = build_filler(Path(folder))
        for kind in LINKS:
            analyse(kind, Path(folder), filler)
