"""The page, `report` and `top`, each of which asks the kernel for its own mix of programs."""

import base64
import gzip
import json
import re
import signal

import pytest

from harness import HOOKLINE, NO_LOSS, RUNTIME, ask, wait_until

pytestmark = pytest.mark.long


def data_of(page):
    return gzip.decompress(base64.b64decode(re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])).decode()


def test_a_page_has_the_paths_and_a_saved_report_gives_it_again(machine, run, build, copy, folder):
    report = run("--methods", "--html", f"{folder}/live.html", "--", copy(build("streamed.c")), input=b"c73\n")
    assert (report.by_label("method", "method"), report.lost) == ({"outer": 73, "inner": 73}, NO_LOSS)
    assert sum(loads for *_, loads in report.processes[0]["timeline"]["slices"]) == 73
    table = machine.execute(HOOKLINE, "report", f"{folder}/report.json").stdout
    assert re.search(r"class_load +73 ", table)
    machine.execute(HOOKLINE, "report", f"{folder}/report.json", "--html", f"{folder}/again.html", "--folded", f"{folder}/folded")
    assert "outer;inner " in machine.shell(f"cat {folder}/folded")
    for page in ("live", "again"):
        assert '"inner"' in data_of(machine.shell(f"cat {folder}/{page}.html"))


def test_top_has_the_pauses_of_the_hosts_processes_by_either_path_and_closes_its_gates(machine, build, copy):
    programs = [copy(build("pausing.c"), "trapped"), copy(build("pausing.c", *RUNTIME, "-lstdc++"), "lane")]
    targets = [machine.start(program) for program in programs]

    def order(target, line):
        return json.loads(ask(target, line))

    assert [order(target, "?")["on"] for target in targets] == [0, 0]
    top = machine.start(HOOKLINE, "top", "--interval", "500ms", "--window", "all")

    def pauses_in_next_frame():
        _, titles, *rows = (line.split() for line in iter(lambda: top.stdout.readline() or pytest.fail(top.stderr.read()), "\n"))
        return {int(row[0]): row[titles.index("PAUSES")] for row in rows if row[0].isdigit()}

    pauses_in_next_frame()
    accounts = {target.pid: [order(target, "p3") for _ in range(times)][-1] for target, times in zip(targets, (7, 40))}
    wait_until(lambda: pauses_in_next_frame() == {pid: str(account["pauses"]) for pid, account in accounts.items()})
    top.send_signal(signal.SIGTERM)
    assert (top.wait(), [order(target, "?")["on"] for target in targets]) == (0, [0, 0])
