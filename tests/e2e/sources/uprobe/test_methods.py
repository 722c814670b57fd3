"""Total time, self time and call paths of trapped calls, against each program's own account."""

import os
import re

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS, RUNTIME, account_in, ask, execute, need, start, wait_until
from harness.otlp_receiver import Receiver
from harness.serving import Server
from harness.toolchains import debian_go, go_environment

EXACT = ["--max-overhead", "off"]


@pytest.fixture
def calls(build):
    return build("calls.c")


@pytest.fixture
def pprof():
    """Google's own, which Debian ships inside Go."""

    def run(*words):
        result = execute(debian_go(), "tool", "pprof", *words, env=go_environment())
        assert result.stderr == ""
        return result.stdout

    return run


def times(report, method):
    """Its total and its self time, in nanoseconds."""
    row = report.row("method", method=method)
    return round(row["seconds"] * 1e9), round(row["self_seconds"] * 1e9)


def all_self_time(report):
    return sum(round(row["self_seconds"] * 1e9) for row in report.rows("method"))


def stacks_in(path):
    lines = [line.rsplit(" ", 1) for line in path.read_bytes().decode("utf-8").splitlines()]
    assert len(lines) == len(dict(lines))
    return {stack: int(value) for stack, value in lines}


def calls_by_stack(pprof, profile, *options):
    """As pprof lists them, turned round so that the outermost comes first."""
    traces = pprof("-traces", "-sample_index=calls", *options, profile).split("-----------+")[1:-1]
    found = {}
    for trace in traces:
        lines = [line for line in trace.splitlines()[1:] if not re.match(r" *(pid|command|runtime):", line)]
        count, leaf = lines[0].split(None, 1)
        found[(*(line.strip() for line in reversed(lines[1:])), leaf)] = int(count)
    return found


def test_recursion_counts_its_time_once_and_self_times_add_up(each_backend, calls, tmp_path):
    report = each_backend.run(calls, input="recurse 10\n", options=["--folded", tmp_path / "folded"])
    account = account_in(report.stdout)
    assert report.by_label("method", "method") == {"top": 1, "down": 10, "ping": 10, "pong": 10, "leaf": 2}
    for method in ("down", "ping", "pong", "leaf"):
        total, own = times(report, method)
        assert account[method] <= own <= total
    assert times(report, "down")[0] <= account["around down"]
    assert account["ping"] + account["pong"] <= times(report, "ping")[0] <= account["around ping"]
    assert times(report, "pong")[0] < times(report, "ping")[0]
    assert report.row("method", method="down")["max_seconds"] == report.row("method", method="down")["seconds"]
    stacks = stacks_in(tmp_path / "folded")
    assert sum(stacks.values()) == all_self_time(report) == times(report, "top")[0]
    assert len(stacks) == 33 and "top;" + "ping;pong;" * 10 + "leaf" in stacks
    assert report.lost == NO_LOSS


def test_a_call_that_a_jump_leaves_gives_its_time_to_the_catcher(hookline, calls, tmp_path):
    report = hookline.run(calls, input="jump 5\n", options=["--folded", tmp_path / "folded"])
    account = account_in(report.stdout)
    assert report.by_label("method", "method") == {"top": 1, "catcher": 5, "thrower": 5, "leaf": 6}
    assert (report.lost["unpaired"], times(report, "thrower")) == (5, (0, 0))
    assert times(report, "catcher")[1] >= account["thrower"] + account["catcher"]
    assert all_self_time(report) == times(report, "top")[0]
    assert set(stacks_in(tmp_path / "folded")) == {"top", "top;leaf", "top;catcher", "top;catcher;thrower", "top;catcher;thrower;leaf"}


def test_calls_inside_one_that_never_ends_have_their_time(hookline, calls):
    report = hookline.run(calls, input="enter\nrecurse 3\n", options=["--methods"])
    account = account_in(report.stdout)
    assert account["down"] <= times(report, "down")[0] <= account["around down"]
    assert (report.count("method", method="down"), report.lost) == (4, NO_LOSS)


def test_calls_that_end_out_of_order_are_all_timed(hookline, calls, tmp_path):
    report = hookline.run(calls, input="interleave\n", options=["--folded", tmp_path / "folded"])
    assert report.lost == NO_LOSS and all_self_time(report) == times(report, "top")[0]
    assert set(stacks_in(tmp_path / "folded")) == {"top", "top;first", "top;first;second", "top;leaf"}


def test_a_deep_stack_is_timed_whole_and_its_paths_are_cut(hookline, calls, tmp_path):
    report = hookline.run(calls, input="dive 20000\n", options=["--folded", tmp_path / "folded"])
    row = report.row("method")
    assert (row["count"], report.lost) == (20000, NO_LOSS)
    assert row["seconds"] == row["self_seconds"] == row["max_seconds"]
    stacks = stacks_in(tmp_path / "folded")
    assert set(stacks) == {";".join(["dive"] * depth) for depth in range(1, 257)} | {"[truncated];dive"}
    assert sum(stacks.values()) == all_self_time(report)
    assert report.processes[0]["truncated_calls"] == 20000 - 256
    assert "the callers of 19,744 calls" in report.stderr


def test_a_stack_too_deep_to_time_is_a_loss_and_later_calls_are_whole(hookline, calls, tmp_path):
    target = start(calls)
    attached = hookline.attach(target.pid, options=["--folded", tmp_path / "folded", *EXACT])
    assert ask(target, "dive 100000") == ask(target, "branch 2") == "done"
    report = attached.report()
    row = report.row("method", method="dive")
    assert row["count"] == 100000
    assert report.lost["unpaired"] == round(100000 * (1 - row["timed_fraction"])) > 0
    assert row["self_seconds"] <= row["seconds"] <= report.json["duration_seconds"]
    assert {"root", "root;left", "root;right"} <= set(stacks_in(tmp_path / "folded"))


def test_paths_that_find_no_room_are_counted_under_one_caller(hookline, calls, tmp_path):
    report = hookline.run(calls, input="branch 19\n", options=["--folded", tmp_path / "folded"])
    made = 2**19 - 1
    assert report.count("method") == made
    assert report.processes[0]["truncated_calls"] == made - 262144
    stacks = stacks_in(tmp_path / "folded")
    assert [stack for stack in stacks if not stack.startswith("root")] == ["[truncated];left", "[truncated];right"]
    assert sum(stacks.values()) == times(report, "root")[0]


def test_pprof_shows_the_callers_of_all_threads(hookline, calls, pprof, tmp_path):
    profile = tmp_path / "profile"
    report = hookline.run(calls, input="threads 500\nbranch 2\n", options=["--pprof", profile])
    tree = [("root",), ("root", "left"), ("root", "right")]
    assert calls_by_stack(pprof, profile) == {("work",): 4, **{("work", *path): 2000 for path in tree}, **dict.fromkeys(tree, 1)}
    top = pprof("-top", "-unit=ns", "-nodefraction=0", profile)
    total, own = times(report, "root")
    assert re.search(rf"(?m)^ *{own}ns .* {total}ns .* root$", top), top


def test_the_lane_has_the_same_paths(hookline, build, pprof, tmp_path):
    program = build("calls.c", *RUNTIME, "-lstdc++")
    found = {}
    for path, options in {"lane": [], "uprobe": ["--lane", "off"]}.items():
        lines = "threads 50\nrecurse 2\njump 2\ndive 300\n"
        report = hookline.run(program, input=lines, options=["--pprof", tmp_path / path, *options])
        assert {row["path"] for row in report.rows("method")} == {path}
        found[path] = calls_by_stack(pprof, tmp_path / path)
    assert found["lane"] == found["uprobe"] and found["lane"]["work", "root", "left"] == 200


def test_hostile_names_stay_text_and_processes_stay_apart(hookline, calls, pprof, tmp_path):
    options = ["--folded", tmp_path / "folded", "--pprof", tmp_path / "profile"]
    report = hookline.run("sh", "-c", f"echo hostile | {calls}; echo branch 1 | {calls}", options=options)
    first, second = (f"calls (pid {process['pid']}, hookline)" for process in report.processes)
    names = [first, "a;b 7", r"line\x0abreak\x1b[2J", "\ufffd<T>::f(int)", '""']
    stacks = [tuple(names[:depth]) for depth in range(2, 6)] + [(second, "root")]
    assert calls_by_stack(pprof, tmp_path / "profile") == dict.fromkeys(stacks, 1)
    assert list(stacks_in(tmp_path / "folded")) == [";".join(name.replace(";", r"\x3b") for name in stack) for stack in stacks]
    assert calls_by_stack(pprof, tmp_path / "profile", f"-tagfocus=pid=^{report.processes[1]['pid']}$") == {(second, "root"): 1}


def test_a_filter_keeps_its_methods_and_the_paths_through_them(hookline, calls, tmp_path):
    options = ["--filter", "p[io]ng", "--filter", "absent*", "--folded", tmp_path / "folded"]
    report = hookline.run(calls, input="recurse 1\n", options=options)
    assert report.by_label("method", "method") == {"ping": 1, "pong": 1}
    stacks = stacks_in(tmp_path / "folded")
    assert list(stacks) == ["top;ping", "top;ping;pong", "top;ping;pong;leaf"]
    assert sum(stacks.values()) == times(report, "ping")[0]
    assert "'absent*'" in report.notice("unknown_method") and "p[io]ng" not in report.notice("unknown_method")


@pytest.mark.parametrize("first, second", [("-", "-"), ("out", "./out"), ("link", "kept"), ("-", "/dev/stdout")])
def test_two_outputs_may_not_share_a_file(root, tmp_path, first, second):
    (tmp_path / "kept").write_text("kept")
    (tmp_path / "link").symlink_to("kept")
    result = execute(HOOKLINE, "run", "--json", first, "--folded", second, "--", "touch", "ran", status=125, cwd=tmp_path)
    assert "--json and --folded would both write to" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept", "link"]


def test_a_profile_is_not_written_to_a_terminal(root):
    controller, terminal = os.openpty()
    process = start(HOOKLINE, "run", "--pprof", "-", "--", "true", stdout=terminal)
    assert "is a terminal" in process.communicate()[1] and process.returncode == 125
    os.close(controller)
    os.close(terminal)


def test_an_output_that_fails_does_not_cost_the_others(root, calls, tmp_path):
    options = ["--json", "/dev/full", "--folded", "-", "--pprof", tmp_path / "profile"]
    result = execute(HOOKLINE, "run", *options, "--", calls, input="branch 1\n", status=125)
    assert "cannot write /dev/full" in result.stderr
    assert re.fullmatch(r"done\nroot \d+\n", result.stdout) and (tmp_path / "profile").stat().st_size > 0


def check_runtime(report, stacks, name, attempts):
    """Of the programs in Java, Ruby and PHP, which do the same."""
    account = account_in(report.stdout)
    counts = {method: report.count("method", method=name(method)) for method in ("top", "down", "attempt", "relay", "recover")}
    assert counts == {"top": 1, "down": 10, "attempt": attempts, "relay": attempts, "recover": attempts}
    assert account["down"] <= times(report, name("down"))[0] <= account["around down"]
    assert "timed_fraction" not in report.row("method", method=name("attempt"))
    under_top = {stack[stack.index(name("top")) :]: value for stack, value in stacks.items() if name("top") in stack.split(";")}
    assert sum(under_top.values()) == times(report, name("top"))[0]
    for path in (["top"] + ["down"] * 10, ["top", "attempt", "relay"], ["top", "attempt", "recover"]):
        assert ";".join(map(name, path)) in under_top


def test_hotspot_with_compiled_frames_that_fire_no_return(hookline, tmp_path):
    need("javac", "java")
    execute("javac", "-d", tmp_path, PROGRAMS / "Calls.java")
    java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+Inline", "-Xbatch", "-cp", tmp_path, "Calls", 3000]
    report = hookline.run(*java, options=["--folded", tmp_path / "folded"])
    check_runtime(report, stacks_in(tmp_path / "folded"), "Calls.{}".format, 3000)
    assert report.row("method", method="Calls.relay")["timed_fraction"] < 1


def test_ruby(hookline, tmp_path):
    need("ruby")
    report = hookline.run("ruby", "--disable-gems", PROGRAMS / "calls.rb", 300, options=["--folded", tmp_path / "folded"])
    check_runtime(report, stacks_in(tmp_path / "folded"), "Object#{}".format, 300)


def test_php_after_a_stack_too_deep_to_pair(hookline, tmp_path):
    need("php")
    report = hookline.run("php", PROGRAMS / "calls.php", 300, 17000, options=["--folded", tmp_path / "folded"])
    stacks = stacks_in(tmp_path / "folded")
    check_runtime(report, stacks, str, 300)
    assert "top" in stacks and report.count("method", method="dive") == 17000 and report.lost["unpaired"] >= 16384


def test_an_attach_in_mid_stack_has_paths_from_the_first_call_that_it_sees(hookline, tmp_path):
    need("ruby")
    target = start("ruby", "--disable-gems", PROGRAMS / "calls.rb", 300, "wait")
    assert target.stdout.readline() == "ready\n"
    attached = hookline.attach(target.pid, options=["--folded", tmp_path / "folded", *EXACT])
    stdout, _ = target.communicate("\n")
    report = attached.report(interrupt=False)
    account = account_in(stdout)
    assert account["down"] <= times(report, "Object#down")[0] <= account["around down"]
    assert {"Object#recover", "Object#top"} <= set(stacks_in(tmp_path / "folded"))
    assert (report.rows("method", method="Object#wait"), report.lost["unpaired"]) == ([], 3)


def test_serve_lets_in_a_method_that_becomes_busy_late(root, calls):
    target = start(calls)
    server = Server("--pid", target.pid, "--methods", "--max-process-series", 120, *EXACT)
    made, before = 0, {}

    def scrape_after(first, last, each):
        nonlocal made, before
        assert ask(target, f"numbered {first} {last} {each}") == "done"
        made += (last - first + 1) * each
        metrics = server.scrape()
        assert metrics.total("hookline_method_calls_total") == made
        now = {(name, str(labels)): value for name, labels, value in metrics.samples if name.startswith("hookline_method")}
        assert len(now) <= 120 and all(now[series] >= value for series, value in before.items() if series in now)
        before = now
        return metrics

    # These are equally busy, so chance decides which of them fill the list.
    listed = {labels["method"] for _, labels, _ in scrape_after(0, 2999, 2).samples if "method" in labels}
    assert len(listed) == 20
    left_out = next(number for number in range(3000) if f"m{number}" not in listed)
    for number, each in [(3000, 5000), (left_out, 9000)]:
        metrics = scrape_after(number, number, each)
        assert metrics.total("hookline_method_calls_total", method=f"m{number}") == each
    assert 0 < metrics.total("hookline_method_self_seconds_total") == pytest.approx(metrics.total("hookline_method_seconds_total"))


@pytest.mark.alone
def test_otlp_has_self_times_and_the_observed_share_of_governed_methods(root, calls):
    target = start(calls)
    with Receiver() as receiver:
        settings = {**os.environ, "no_proxy": "*", "OTEL_METRIC_EXPORT_INTERVAL": "50"}
        Server("--pid", target.pid, "--methods", "--otlp-endpoint", receiver.url, env=settings)
        assert ask(target, "numbered 1 1 500000") == "done"
        wait_until(lambda: receiver.requests and receiver.requests[-1].points("hookline_observed_fraction"))
        request = receiver.requests[-1]
    (share,) = request.points("hookline_observed_fraction", event="method")
    (own,) = request.points("hookline_method_self_seconds_total", method="m1")
    assert (share.kind, own.kind, own.unit, own.monotonic) == ("gauge", "sum", "s", True)
    assert 0 < share.value < 1 and own.value > 0
    assert 0 < request.total("hookline_method_calls_total") < 500000


def test_threads_that_end_in_mid_call_do_not_fill_the_tables_for_good(root, calls):
    target = start(calls)
    server = Server("--pid", target.pid, "--methods", *EXACT)

    def entries(metrics):
        return [metrics.total("hookline_collector_map_entries", map=name) for name in ("call_clocks", "spans")]

    for _ in range(165):
        assert ask(target, "quit") == "done"
    server.scrape_until(lambda metrics: max(entries(metrics)) < 65000)
    assert ask(target, "numbered 1 1 10") == "done"
    assert server.scrape().total("hookline_method_self_seconds_total") > 0
    target.communicate()
    server.scrape_until(lambda metrics: entries(metrics) == [0, 0])
