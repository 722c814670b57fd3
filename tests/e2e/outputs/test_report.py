"""hookline report, and --fail-if there and on run and attach."""

import json
import os
import pty
import re
import subprocess

import pytest

from harness import BUILD, HOOKLINE, PYTHON, ROOT, account_in, execute, start

OLD = ROOT / "tests/fixtures/version1/report.json"
SHOP = BUILD / "bin/shop"
COLLECT = """
import gc, os, sys
gc.disable()
print("ready", flush=True)
for _ in range(int(sys.argv[1] if sys.argv[1:] else input())):
    gc.collect()
print("full:", gc.get_stats()[2]["collections"], flush=True)
os._exit(0)
"""


def report(*words, **options):
    return execute(HOOKLINE, "report", *words, **options)


def test_a_saved_report_gives_every_output_of_its_run_again(root, tmp_path):
    def outputs(stem):
        return [word for kind in ("json", "folded", "pprof") for word in (f"--{kind}", tmp_path / f"{stem}.{kind}")]

    live = execute(HOOKLINE, "run", *outputs("live"), "--", "sh", "-c", f"{BUILD}/bin/fast_vm; {BUILD}/bin/tiny_vm; {SHOP}")
    again = report(tmp_path / "live.json", *outputs("again"))
    assert "Tree.grow" in (tmp_path / "live.folded").read_text() and live.stderr.endswith("\n" + again.stdout)
    for kind in ("json", "folded", "pprof"):
        assert (tmp_path / f"again.{kind}").read_bytes() == (tmp_path / f"live.{kind}").read_bytes(), kind


def without_histograms():
    return re.sub(r',"histogram_ns":.*?\]\]', "", OLD.read_text())


def test_a_report_without_histograms_lacks_only_the_percentiles_across_rows():
    shown, whole = (
        [re.split(r"  +", line.strip()) for line in report("-", input=text).stdout.splitlines()]
        for text in (without_histograms(), OLD.read_text())
    )
    differences = [(a[0], [cell for cell, was in zip(a, b, strict=True) if cell != was]) for a, b in zip(shown, whole, strict=True) if a != b]
    assert differences == [(event, ["-", "-"]) for event in ("method", "bakery.batch")]


def test_a_report_without_histograms_is_written_again_with_every_member():
    again = json.loads(report("-", "--json", "-", input=without_histograms()).stdout)
    del again["processes"][0]["stopped_fraction"], again["findings"]
    assert again == json.loads(without_histograms())


def test_the_least_report_opens_from_standard_input_with_a_bom_and_crlf():
    pauses = {"count": 101, "seconds": 0.231, "p50_seconds": 0.0021, "p99_seconds": 0.0074, "max_seconds": 0.0081}
    process = {"pid": 4711, "command": "java \x1b[2J", "runtime": "\x1b]0;", "events": [{"name": "gc", **pauses}]}
    text = json.dumps({"version": 1, "duration_seconds": 2.41, "processes": [process]}, indent=2)
    table = report("-", input="\ufeff" + text.replace("\n", "\r\n")).stdout
    assert re.search(r"gc +101 +41.9/s +231 ms +2.10 ms +7.40 ms +8.10 ms +-\n", table) and "\x1b" not in table


@pytest.mark.parametrize(
    "content, reason",
    [
        (OLD.read_bytes()[:900], "cut short"),
        (OLD.read_bytes().replace(b'"version":1', b'"version":2'), "version 2"),
        (OLD.read_text().encode("utf-16"), "saved as UTF-8"),
        (b"bakery (pid 7, hookline): watched for 7 ms", "give the file that --json wrote"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_report_gets_the_reason_and_leaves_no_output(tmp_path, content, reason):
    (tmp_path / "a.json").write_bytes(content)
    result = report(tmp_path / "a.json", "--json", tmp_path / "out.json", status=1)
    assert "a.json" in result.stderr and reason in result.stderr
    assert not result.stdout and not (tmp_path / "out.json").exists()


def test_what_cannot_be_read_or_done_is_named(tmp_path):
    assert "folder" in report(tmp_path, status=1).stderr
    assert "no such file" in report(tmp_path / "none", status=1).stderr
    assert "256 MiB" in report("/dev/zero", status=1).stderr
    assert "no call paths" in report("-", "--folded", "-", input='{"version":1,"duration_seconds":1,"processes":[]}', status=1).stderr
    assert "one report" in report(OLD, OLD, "--folded", "-", status=2).stderr
    assert "standard input" in report("-", "-", status=2).stderr
    (tmp_path / "a.json").write_bytes(OLD.read_bytes())
    assert "overwritten" in report(tmp_path / "a.json", "--html", tmp_path / "a.json", status=2).stderr
    os.truncate(tmp_path / "a.json", 257 << 20)
    assert "256 MiB" in report(tmp_path / "a.json", status=1).stderr
    assert "256 MiB" in execute("sh", "-c", f"(echo {{; yes ' ') | {HOOKLINE} report -", status=1).stderr


@pytest.mark.parametrize("no_color, is_coloured", [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_declined(no_color, is_coloured):
    ours, theirs = pty.openpty()
    subprocess.run([HOOKLINE, "report", OLD], stdout=theirs, env={"TERM": "xterm", "NO_COLOR": no_color}, check=True, timeout=30)
    assert os.read(ours, 100).startswith(b"\x1b[1mbakery" if is_coloured else b"bakery")
    os.close(ours)
    os.close(theirs)


def test_two_runs_are_compared_by_their_own_accounts(root, tmp_path):
    paths, counts = [tmp_path / "before.json", tmp_path / "after.json"], []
    for path, collections in zip(paths, (10, 30)):
        result = execute(HOOKLINE, "run", "--json", path, "--", PYTHON, "-c", COLLECT, collections)
        counts.append(account_in(result.stdout)["full"])
    result = report(*paths, "--json", "-", "--fail-if", "gc{collector=*2}.count > +50%", status=1)
    (process,) = json.loads(result.stdout)["processes"]
    (row,) = [row for event in process["events"] for row in event["rows"] if row["labels"] == {"collector": "generation 2"}]
    assert [row["before"]["count"], row["after"]["count"]] == counts
    assert row["change"]["count"] == pytest.approx(counts[1] / counts[0] - 1)
    assert re.search(rf"generation 2 +count +{counts[0]} +{counts[1]} ", result.stderr)
    assert f"{counts[0]} became {counts[1]}" in result.stderr
    report(*reversed(paths), "--fail-if", "gc{collector=*2}.count > +0%", "--fail-if", f"gc{{collector=*2}}.count > {counts[0]}")


@pytest.mark.parametrize(
    "condition, command_status, status, said",
    [
        ("shop.order_placed.count > 20", 0, 0, "passed"),
        ("shop.order_placed.count > 19", 0, 1, "20 in shop (pid"),
        ("shop.checkout{payment=invoice}.max >= 450us", 0, 1, "failed"),  # it sleeps for 500
        ("shop.order_placed.count > 19", 3, 3, "failed"),
        ("shop.order_plced.count > 99", 0, 1, "did you mean 'shop.order_placed'"),
        ("gc_pause.p99 > 50ms", 0, 1, "cannot judge"),
    ],
)
def test_run_fails_on_a_condition_after_writing_its_outputs(root, tmp_path, condition, command_status, status, said):
    command = ["sh", "-c", f"{SHOP} 20; exit {command_status}"]
    result = execute(HOOKLINE, "run", "--json", tmp_path / "a.json", "--fail-if", condition, "--", *command, status=status)
    assert said in result.stderr.splitlines()[-1]
    assert said in report(tmp_path / "a.json", "--fail-if", condition, status=min(status, 1)).stderr


@pytest.mark.parametrize(
    "options, said",
    [
        (["--fail-if", "gc_pase.p99 > 1s"], "did you mean 'gc_pause'"),
        (["--fail-if", "gc_pause.p99 > +10%"], "two reports"),
        (["--fail-if", "gc_pause.p99 > 1s", "--events", "gc"], "--events"),
        (["--fail-if", "stopped_fraction > 5%", "--events", "gc_pause"], "vm_pause would not be watched"),
        (["--fail-if", "method.count > 1"], "--methods"),
        (["--fail-if", "lock_wait.max > 1s"], "lock_wait would not be watched"),
        (["--fail-if", "class_load{class=A}.count > 1"], "--classes"),
    ],
)
def test_a_condition_that_cannot_work_is_refused_before_anything_starts(options, said):
    result = execute(HOOKLINE, "run", *options, "--", "echo", "started", status=125)
    assert said in result.stderr and not result.stdout
    assert said in execute(HOOKLINE, "attach", "--pid", os.getpid(), *options, status=2).stderr


def test_attach_fails_on_a_condition(root):
    target = start(PYTHON, "-c", COLLECT)
    assert target.stdout.readline() == "ready\n"
    attach = start(HOOKLINE, "attach", "--pid", target.pid, "--max-overhead", "off", "--fail-if", "gc_pause.count >= 7")
    assert "watching" in attach.stderr.readline()
    target.communicate("7\n", timeout=30)
    table, said = attach.communicate(timeout=30)
    assert attach.returncode == 1 and "gc_pause" in table
    assert re.search(rf"failed 'gc_pause.count >= 7': 7 in .*pid {target.pid}", said)


def test_the_table_orders_methods_by_the_column_that_is_asked_for():
    def method(name, count, own, total, longest):
        return {"name": "method", "labels": {"method": name}, "count": count, "self_seconds": own, "seconds": total, "max_seconds": longest, "p50_seconds": longest, "p99_seconds": longest}

    idle = [method(f"poll{number}", 10, 1 + number / 100, 1 + number / 100, 0.2) for number in reversed(range(30))]
    events = [*idle, method("load", 2, 0.01, 5, 3), method("tick", 900, 0.001, 0.001, 0.001), method("once", 1, 0, 4, 4)]
    text = json.dumps({"version": 1, "duration_seconds": 9, "processes": [{"pid": 7, "command": "a", "runtime": "r", "events": events}]})

    def first(*options):
        return report("-", *options, input=text).stdout.splitlines()[3].split()[0]

    assert [first(), *(first("--sort", column) for column in ("self", "total", "count", "max"))] == ["poll29", "poll29", "load", "tick", "once"]
    assert "total" in report("-", "--sort", "totl", input=text, status=2).stderr


def test_a_profile_of_stacks_needs_no_methods(root, tmp_path):
    script = "def fail():\n  try: raise EOFError\n  except EOFError: pass\nfor _ in range(7): fail()"
    live = execute(HOOKLINE, "run", "--stacks", "--folded", tmp_path / "live", "--json", tmp_path / "report", "--", PYTHON, "-Ic", script)
    report(tmp_path / "report", "--folded", tmp_path / "again")
    (line,) = (line for line in (tmp_path / "live").read_text().splitlines() if "EOFError" in line)
    assert re.fullmatch(r"\[exceptions];__main__.<module>.*;__main__.fail.*;\[exception EOFError] 7", line)
    assert (tmp_path / "again").read_text() == (tmp_path / "live").read_text()
    assert "STACKS OF exception" in live.stderr and "\n  method" not in live.stderr
