"""bpftrace follows levels, async spans and coroutines. The times are held against each target's own account."""

import shutil

import pytest
from generated_program import GeneratedTrace

from harness import PROGRAMS, ROOT, TIMEOUT, account_in, ask, start
from harness.bpftrace_program import Trace, waiting


def account_under(traces, target, lines):
    for trace in traces:
        trace.await_probes()
    account = account_in(target.communicate(lines, timeout=TIMEOUT)[0])
    for trace in traces:
        trace.collect()
    return account


def test_levels_and_async_spans(root, build, tmp_path):
    target = waiting(shutil.copy(build("concurrent.c"), tmp_path))
    trace = GeneratedTrace(target.pid, tmp_path, "--pid", target.pid, "--events", "gc,app.wide,app.queue,app.compact")
    tool = Trace(ROOT / "bpf/tools/slow_gcs_hookline.bt", target.pid, tmp_path / "tool.out", ["0"])
    account = account_under([trace, tool], target, "\n")

    assert trace["gc_freed_bytes"] == {"first": 100, "second": 200, "third": 400}
    assert account["gc at least"] <= sum(trace["gc_total_ns"].values()) <= account["gc at most"]
    assert trace.timed("app_wide_ns", "text") == 1
    assert [words[3:] for words in tool.lines[1:]] == [["100", "first"], ["200", "second"], ["400", "third"]]
    assert account["gc at least"] - 3000 <= 1000 * sum(map(int, tool.column(2))) <= account["gc at most"]
    assert (trace["app_queue_depth"], trace["app_queue"]) == ({"jobs": 4, "mail": 1}, {"jobs": 4, "mail": 1})
    assert (trace["app_compact_before_bytes"], trace["app_compact_after_bytes"], trace.omissions) == ({"old": 5000}, 2000, [])


@pytest.mark.parametrize("flags, options", [([], []), (["-DWITHOUT_HOOKS"], ["--adapter", PROGRAMS / "switching.toml"])], ids=["hooks", "adapter"])
def test_calls_on_coroutines(root, build, tmp_path, flags, options):
    target = start(shutil.copy(build("switching.c", PROGRAMS / "scheduler.c", *flags), tmp_path))
    assert ask(target, ".") == "done"
    trace = GeneratedTrace(target.pid, tmp_path, "--pid", target.pid, "--methods", *options)
    account = account_under([trace], target, "iim")
    assert trace["method"] == {method: calls for method, calls in account.items() if " " not in method}
    for method in trace["method"]:
        assert account[f"{method} at least"] <= trace["method_total_ns"][method] <= account[f"{method} at most"], method
