"""Code instrumentation: what a probe costs, and a million of them."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import BIN, ROOT, hold, show

VISIT = """#include <hookline/instrument.h>
void work(void);
void visit(hookline_section* section) {
  hookline_visit visit;
  hookline_code_enter(&visit, section, 0, 0, 0);
  work();
  hookline_code_leave(&visit, hookline_void_result());
}"""


def loads_and_branches_of_enter() -> tuple[int, int]:
    """Counts them in the disassembly, up to the call of the guest's own work."""
    with tempfile.TemporaryDirectory() as folder:
        includes = [f"-I{ROOT}/{part}/include" for part in ("probes", "runtime")]
        subprocess.run(["cc", "-O2", *includes, "-xc", "-c", "-", "-o", f"{folder}/a.o"], input=VISIT, text=True, check=True)
        words = ["objdump", "--disassemble=visit", "--no-show-raw-insn", f"{folder}/a.o"]
        listing = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    code = re.findall(r"^ +[0-9a-f]+:\t(\w+) *(.*)", listing, re.MULTILINE)
    code = code[: [name for name, _ in code].index("call")]
    loads = [name for name, operands in code if name != "lea" and re.search(r"\),", operands) or name.startswith("cmp") and "(" in operands]
    return len(loads), sum(name.startswith("j") for name, _ in code)


def probes() -> None:
    """Probes on code"""
    outputs = [subprocess.run([BIN / "bench_code"], capture_output=True, text=True, check=True).stdout for _ in range(7)]
    runs = [{name: float(value) for name, value in re.findall(r"(?m)^(.*): (\S+)$", output)} for output in outputs]
    for name in ("visit, no instrument", "visit, one instrument", "binding, alone", "binding, among many"):
        show(name, statistics.median(run[name] for run in runs), "ns")
    loads, branches = loads_and_branches_of_enter()
    hold("loads on enter, with no instrument", loads, 1)
    hold("branches", branches, 1)
    hold("bytes for each of a million sections", runs[0]["bytes"], 100)
    hold("binding to one source of 1,001 / of one", statistics.median(run["binding, among many"] / run["binding, alone"] for run in runs), 1.1)
