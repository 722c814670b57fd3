"""bpftrace runs the function probes of `hookline script`, and they count what each target says it did.

test_script.py has Debian's runtimes as they are. What bpftrace can reach depends on a build's symbols, so no other builds are tried."""

import re
from pathlib import Path

import pytest
from generated_program import GeneratedTrace, script

from harness import HOOKLINE, TIMEOUT, account_in, execute, maps_in, need, start
from harness.bpftrace_program import waiting
from harness.builds import AS_IS, NO_NOTES, debian_builds
from harness.workloads import Between, Hotspot, Running, totals, workload_of

HERE = Path(__file__).parent
ADAPTER = ["--adapter", HERE / "named_functions.toml", "--events", "app.*"]
ONLY_AT_START = "bpftrace 0.17 can probe a named function only at its start"


def debian(runtime, form=NO_NOTES):
    return next(build for build in debian_builds() if (build.runtime, build.form) == (runtime, form))


@pytest.fixture
def traced(root, public_folder, tmp_path):
    """Gives the trace of a workload's first round, and its account."""

    def traced(build, events, commands=("work",)):
        running = Running(start(*workload_of(build, public_folder, private=True).command))
        trace = GeneratedTrace(running.process.pid, tmp_path, "--pid", running.process.pid, "--classes", "--events", events)
        trace.await_probes()
        accounts = [running.work(command) for command in commands]
        trace.until_exit_of(running.process)
        assert "uretprobe" not in trace.text
        return trace, accounts[-1]

    return traced


def left_out(trace):
    assert all(ONLY_AT_START in line for line in trace.omissions if " is left out: " in line), trace.omissions
    return {line.split()[0] for line in trace.omissions if " is left out: " in line}


@pytest.mark.parametrize("form", [AS_IS, NO_NOTES])
def test_cpython(traced, form):
    trace, account = traced(debian("cpython", form), "gc,gc_cause,gc_pause,class_load,exception,lock_wait", ["work", "contend"])

    assert trace.omissions == []
    assert {f"generation {key}": count for key, count in trace["gc"].items()} == account.by_label("gc")
    assert sum(trace["gc_cause"].values()) == sum(trace["gc"].values())
    assert sum(trace["gc_collected"].values()) == account.counts["collected"]
    assert trace["gc_pause"] == trace.timed("gc_pause_ns") == account.counts["gc_pause"]
    assert trace["class_load"] == account.by_label("class_load") and trace["class_load_total_ns"]["slow_module"] > 0.2e9
    # The import system raises and catches exceptions of other types.
    assert trace["exception"].items() >= account.by_label("exception").items() and len(account.by_label("exception")) == 4
    assert trace["lock_wait"] >= account.counts["switches"] - 2


def test_ruby_without_notes(traced):
    trace, account = traced(debian("ruby"), "gc,gc_pause,gc_cause,class_load,exception,heap_after_gc_bytes")

    assert trace.omissions == []
    assert trace["gc"] == account.by_label("gc")
    assert {key.split(",")[1]: count for key, count in trace["gc_cause"].items()} == account.by_label("gc_cause")
    assert trace["gc_pause"] == trace.timed("gc_pause_ns") >= account.counts["gc|mark and sweep"]
    assert trace["class_load"] == account.by_label("class_load")
    assert trace["exception"] == account.by_label("exception") and trace["exception"]["SystemStackError"] == 10
    assert trace["heap_after_gc_bytes"] == Between(0.98 * account.levels["heap_at_least"], 1.02 * account.levels["heap_at_most"])


def test_php_without_notes(traced):
    trace, account = traced(debian("php"), "gc,gc_pause,class_load,exception")

    assert trace["exception"] == account.by_label("exception")
    assert left_out(trace) == {"gc", "gc_pause", "class_load"} and "huge_code_pages" in trace.text


def test_hotspot_without_notes(traced):
    trace, account = traced(debian("hotspot"), "gc,gc_cause,gc_pause,vm_pause,class_load,class_unload,compile,exception,heap_after_gc_bytes")

    assert left_out(trace) == {"heap_after_gc_bytes", "compile"}
    assert trace["gc"] == account.by_label("gc") == {name: trace.timed("gc_ns", name) for name in trace["gc"]}
    assert {key.replace(",", "|"): count for key, count in trace["gc_cause"].items()} == account.by_label("gc_cause")
    operations = [logged for logged, _ in Hotspot.SAFEPOINT.findall(account.log)]
    others = [operation for operation in operations if not Hotspot.GC_OPERATION.match(operation)]
    assert trace["gc_pause"] == len(operations) - len(others) > 0
    assert trace["vm_pause"] == totals((operation, 1) for operation in others)
    for event, total in {"class_load": "loaded", "class_unload": "unloaded"}.items():
        assert sum(trace[event].values()) == account.counts[total]
        assert trace[event]["Workload$Passing"] == account.counts[f"{event}|Workload$Passing"]
    assert trace["exception"].items() >= {name.replace(".", "/"): count for name, count in account.by_label("exception").items()}.items()
    assert account.by_label("exception")


@pytest.fixture
def program(root, tmp_path):
    def program(*flags):
        need("gcc", "bpftrace")
        execute("gcc", "-O2", *flags, HERE / "named_functions.c", "-o", tmp_path / "named_functions")
        return tmp_path / "named_functions"

    return program


def test_named_functions_are_counted_only_in_the_chosen_process(program, tmp_path):
    file = program("-no-pie")
    target = waiting(file)
    trace = GeneratedTrace(target.pid, tmp_path, file, *ADAPTER)
    trace.await_probes()
    other = account_in(execute(file, "now").stdout)
    account = account_in(target.communicate("\n", timeout=TIMEOUT)[0])
    trace.collect()

    parsed = {"apple": account["accepted"], "pear": account["parsed"] - account["accepted"]}
    assert trace["app_parse"] == parsed
    assert trace["app_parse_level"] == {text: -2 * count for text, count in parsed.items()}
    assert trace["app_parse_weight"] == {text: 7 * count for text, count in parsed.items()}
    assert trace["app_check"] == {"apple": account["accepted"]} == {"apple": trace.timed("app_check_ns", "apple")}
    assert trace["app_check_bytes"] == {"apple": account["accepted_bytes"]}
    assert trace["hits_of_other_processes"] == 3 * other["parsed"]


def test_a_position_independent_program_gives_only_starts_under_the_headers_other_line(program, tmp_path):
    written = script(program("-pie", "-fPIE"), *ADAPTER)
    assert re.fullmatch(f"hookline: app.check is left out: .* inside check, and {ONLY_AT_START}\n", written.stderr)
    (tmp_path / "hookline.bt").write_text(written.stdout)
    (line,) = re.findall(r"sudo (bpftrace -k -c .*)", written.stdout)
    output = execute("sh", "-c", line.replace("ARGUMENTS", "now"), cwd=tmp_path).stdout
    maps, account = maps_in(output), account_in(output)
    assert (maps["app_parse[apple]"], maps["app_parse_weight[apple]"]) == (account["accepted"], 7 * account["accepted"])


def test_a_program_with_uprobes_stops_if_it_is_given_no_process(program, tmp_path):
    file = program()
    (tmp_path / "hookline.bt").write_text(script(file, *ADAPTER).stdout)
    assert "Give the ID of the process" in execute("bpftrace", "-p", waiting(file).pid, tmp_path / "hookline.bt").stdout


def test_a_uprobe_reaches_a_file_in_another_mount_namespace(program, tmp_path):
    need("unshare")
    (tmp_path / "inside").mkdir()
    inside = 'mount -t tmpfs none "$1" && cp "$0" "$1" && exec "$1/named_functions"'
    target = waiting("unshare", "-m", "sh", "-c", inside, program("-no-pie"), tmp_path / "inside")
    trace = GeneratedTrace(target.pid, tmp_path, "--pid", target.pid, *ADAPTER)
    trace.await_probes()
    account = account_in(target.communicate("\n", timeout=TIMEOUT)[0])
    trace.collect()
    assert trace["app_check"] == {"apple": account["accepted"]}


def test_inside_a_pid_namespace_the_usdt_probes_stand_in(root):
    need("unshare", "ruby")
    library = debian("ruby", AS_IS).probed_file
    written = execute("unshare", "-pf", "--mount-proc", HOOKLINE, "script", library)
    assert "\nuprobe:" not in written.stdout and "ruby:gc__mark__begin" in written.stdout
    assert re.search("gc_cause is left out: .* PID namespace", written.stderr)
    assert "gc_pause is incomplete" in written.stderr and "exception is incomplete" in written.stderr
