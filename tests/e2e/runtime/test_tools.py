"""The coverage and tracepoint agents, the example interpreter, and the Boehm collector."""

import json
import re
import shutil

import pytest

from harness import BUILD, INCLUDES, NO_LOSS, ROOT, RUNTIME, account_in, execute, maps_in, need

COVERAGE, TRACEPOINT, LOG = (BUILD / f"lib/hookline-{name}.so" for name in ("coverage", "tracepoint", "log"))
SAPLING = BUILD / "bin/sapling"
BOEHM = BUILD / "bin/boehm_churn"
TOUR = ROOT / "examples/sapling/tour.sap"

# Worked out from tour.sap: fib(10) makes 177 calls, of which 89 are leaves, and the loop runs 12 times.
TOUR_CALLS = {"main": 1, "fib": 177, "seconds": 13, "never_called": 0}
TOUR_LINES = {4: 177, 5: 89, 7: 88, 11: 13, 15: 0, 22: 12, 25: 12, 26: 12, **dict.fromkeys([18, 20, 21, 23, 28, 30, 31, 33], 1)}


def agents(*entries):
    return {"HOOKLINE_AGENTS": ":".join(entries)}


def read_lcov(path):
    """The lines and functions of each file. It checks the form of every line, and the totals."""
    files = {}
    *records, rest = path.read_bytes().decode().split("end_of_record\n")
    assert rest == ""
    for record in records:
        form = r"TN:\nSF:(.+)\n(?:(?:FN:\d+,[^,\n]+\n)+(?:FNDA:\d+,[^,\n]+\n)+FNF:(\d+)\nFNH:(\d+)\n)?(?:DA:\d+,\d+\n)+LF:(\d+)\nLH:(\d+)\n"
        name, *totals = re.fullmatch(form, record).groups("0")
        lines = {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", record, re.MULTILINE)}
        functions = {function: int(count) for count, function in re.findall(r"^FNDA:(\d+),(.+)", record, re.MULTILINE)}
        assert list(map(int, totals)) == [total for counts in (functions, lines) for total in (len(counts), sum(map(bool, counts.values())))]
        assert name not in files
        files[name] = (lines, functions)
    return files


def lines_by_text(path):
    return {open(name).read(): lines for name, (lines, _) in read_lcov(path).items()}


def genhtml(report):
    need("genhtml")
    result = execute("genhtml", report, "--output-directory", report.parent / "html")
    assert result.stderr == ""
    return result.stdout


@pytest.fixture
def sapling(tmp_path):
    def run(text, *entries, **options):
        (tmp_path / "a.sap").write_text(text)
        return execute(SAPLING, "--statistics", "a.sap", cwd=tmp_path, env=agents(*entries), **options)

    return run


@pytest.fixture
def scripted(build, tmp_path):
    program = build("scripted_runtime.cpp", *RUNTIME)
    return lambda agent, *words: execute(program, *words, cwd=tmp_path, env=agents(agent))


@pytest.fixture
def covered(scripted):
    return lambda *words, options="file=out": scripted(f"{COVERAGE}={options}", *words)


# ---- The interpreter ----


def test_the_tour_runs_and_a_clone_has_a_listener_of_its_own():
    result = execute(SAPLING, "--statistics", TOUR)
    explained = [
        line
        for day, node in ((8, 1), (9, 3), (10, 3), (11, 3))
        for line in (f"node {node + 1}: 24 * 3600 of (24, 3600) is 86400", f"node {node}: days * (24 * 3600) of ({day}, 86400) is {day * 86400}")
    ]
    assert result.stdout.splitlines()[:10] == ["fib: 55", *explained, "half a day: 43200"]
    assert account_in(result.stdout)["clones"] == 1


def test_a_tool_throws_a_fold_away_and_it_comes_back_when_the_tool_goes(sapling):
    calls = "f(); f(); f();"
    alone = sapling(f"def f() {{ return 2 * 3; }}\n{calls * 3}")
    assert account_in(alone.stdout).items() >= {"folds": 1, "unfolds": 0}.items()
    watched = sapling(f"def f() {{ return 2 * 3; }}\n{calls} explain 1; {calls} explain 0; {calls}")
    assert account_in(watched.stdout).items() >= {"folds": 2, "unfolds": 1}.items()
    assert watched.stdout.count("2 * 3 of (2, 3) is 6\n") == 3


def test_inputs_are_typed_and_nest_under_recursion_and_exceptions(sapling):
    text = 'def f(n, s) { if n < 1 { throw s; }\nreturn 0.5 + f(n - 1, s); }\nexplain 2; try { f(1, "x"); } catch {}\n'
    assert [line.split(": ", 1)[1] for line in sapling(text).stdout.splitlines()[:3]] == [
        "n - 1 of (1, 1) is 0",
        "f(n - 1, s) of (0, x) is an error: x",
        "0.5 + f(n - 1, s) of (0.5) is an error: x",
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("\nprint 1", "2: expected ;"),
        ('print "a;', "1: the string never ends"),
        ("print 99999999999999999999;", "1: bad number"),
        ("print 9223372036854775807 + 1;", "1: overflow"),
        ("\n\nprint 1 % 0;", "3: division by zero"),
        ("f();", "1: there is no such function"),
        ("def f(a) {} f();", "1: wrong number of arguments"),
        ("def main() {}", "1: that function is defined already"),
        ("if 1 {", "1: expected a name"),
        ("def f() { f(); } f();", "1: the stack is full"),
        pytest.param("print " + "(" * 50000, "1: the program nests too deeply", id="brackets"),
        pytest.param("print 1" + "+1" * 50000, "1: the program nests too deeply", id="sum"),
    ],
)
def test_a_bad_program_gets_its_line_and_the_reason(sapling, text, message):
    assert sapling(text, status=1).stderr == f"a.sap:{message}\n"


# ---- Coverage ----


def test_coverage_agrees_with_the_interpreter_and_genhtml_renders_it(tmp_path):
    result = execute(SAPLING, "--statistics", TOUR.name, cwd=TOUR.parent, env=agents(f"{COVERAGE}=file={tmp_path}/out"))
    assert read_lcov(tmp_path / "out") == {str(TOUR): (TOUR_LINES, TOUR_CALLS)}
    account = account_in(result.stdout)
    assert (account["statements"], account["calls"], result.stderr) == (sum(TOUR_LINES.values()), sum(TOUR_CALLS.values()), "")
    summary = genhtml(tmp_path / "out")
    assert "(15 of 16 lines)" in summary and "(3 of 4 functions)" in summary


def test_a_line_has_the_count_of_its_busiest_statement(sapling, tmp_path):
    sapling("let i = 0; while i < 5 { let i = i + 1; }\nif i < 0 { print i; }\nthrow i;\nprint i;", f"{COVERAGE}=file=out", status=1)
    assert read_lcov(tmp_path / "out") == {f"{tmp_path}/a.sap": ({1: 5, 2: 1, 3: 1, 4: 0}, {"main": 1})}


def test_loads_of_one_text_add_up_and_another_text_of_that_name_is_kept_apart(covered, tmp_path):
    (tmp_path / "a").write_text("new\ntext")
    (tmp_path / "elsewhere").mkdir()
    old = ["load", "a", "old", "run", 1, 7, "unload"]
    covered(*old, *old, "load", "a", "new\ntext", "run", 1, 1, "load", "./a", "new\ntext", "run", 1, 2, "chdir", "elsewhere")
    assert lines_by_text(tmp_path / "out") == {"old": {1: 14}, "new\ntext": {1: 3, 2: 0}}
    assert f"{tmp_path}/a" in read_lcov(tmp_path / "out")
    assert "(2 of 3 lines)" in genhtml(tmp_path / "out")


def test_internal_code_and_other_sources_are_left_out(covered, tmp_path):
    words = ["internal", "own.x", "i", "run", 1, 1, "load", "a.x", "a\n!b", "run", 2, 1, "load", "b.y", "b", "load", "c.z", "c", "run", 1, 1]
    covered(*words, options="file=out,source=*.x,source=b.?")
    assert lines_by_text(tmp_path / "out") == {"a\n!b": {1: 0}, "b": {1: 0}}
    assert "out is empty" in covered(*words, options="file=out,source=none").stderr
    assert read_lcov(tmp_path / "out") == {}


def test_threads_lose_no_count_and_one_may_still_run_at_exit(covered, tmp_path):
    covered("load", "a", "a\nb", "run", 2, 5, "spin", "threads", 2, 500_000)
    assert lines_by_text(tmp_path / "out")["a\nb"][2] == 2_000_005


@pytest.mark.parametrize("child", [["run", 2, 5], ["exec", "load", "a", "a\nb", "run", 2, 5]], ids=["fork", "exec"])
def test_a_child_has_a_file_of_its_own_with_its_own_counts(covered, tmp_path, child):
    pid = account_in(covered("load", "a", "a\nb", "run", 1, 3, "fork", *child, "exit", "run", 1, 1).stdout)["child"]
    assert lines_by_text(tmp_path / "out") == {"a\nb": {1: 4, 2: 0}}
    assert lines_by_text(tmp_path / f"out.{pid}") == {"a\nb": {1: 0, 2: 5}}


def test_the_process_id_can_be_anywhere_in_the_name(covered, tmp_path):
    pid = account_in(covered("load", "a", "a", "fork", "run", 1, 5, "exit", options="file=%p.info").stdout)["child"]
    counts = {path.stem == str(pid): lines_by_text(path)["a"] for path in tmp_path.glob("*.info")}
    assert counts == {True: {1: 5}, False: {1: 0}}


def test_an_agent_that_comes_late_finds_what_is_loaded_and_writes_when_it_is_unloaded(scripted, tmp_path):
    first, second = (["agent", COVERAGE, f"file={name}"] for name in ("first", "second"))
    scripted("", "load", "a", "a\nb", "run", 1, 9, *first, "run", 1, 2, "release", "run", 1, 9, *second, "run", 2, 1, "release", "fork", "exit", "die")
    assert (lines_by_text(tmp_path / "first"), lines_by_text(tmp_path / "second")) == ({"a\nb": {1: 2, 2: 0}}, {"a\nb": {1: 0, 2: 1}})


def test_a_run_that_dies_leaves_no_old_report(covered, tmp_path):
    (tmp_path / "out").write_text("old")
    covered("load", "a", "a", "die")
    assert (tmp_path / "out").read_text() == ""


def test_hostile_names_stay_text_and_namesakes_stay_apart(covered, tmp_path):
    name = "<script>\nDA:9,9\x1b"
    (tmp_path / name).write_text("a\nb\nc")
    covered("load", name, "a\nb\nc", "function", "f,\nDA:9,9<b>", 1, "function", "g", 2, "function", "g", 3, "load", "../../x y", "z")
    assert read_lcov(tmp_path / "out") == {
        f"{tmp_path}/out.sources/1-x_y": ({1: 0}, {}),
        f"{tmp_path}/out.sources/2-_script__DA_9_9_": ({1: 0, 2: 0, 3: 0}, {r"f\x2c\x0aDA:9\x2c9<b>": 1, "g:2": 1, "g:3": 1}),
    }
    genhtml(tmp_path / "out")
    assert not [page for page in tmp_path.glob("html/**/*.html") if re.search("<script>|9<b>", page.read_text())]


# ---- Tracepoints ----


def trace_tour(options):
    return execute(SAPLING, TOUR, env=agents(f"{TRACEPOINT}={options}")).stderr.replace(f"{TOUR.parent}/", "").splitlines()


def test_a_tracepoint_prints_each_hit_with_its_value_and_a_total():
    values = [*(f"long {day * 86400}" for day in range(12)), "double 43200"]
    place = "tour.sap:11:3 in seconds"
    lines = [line for hit, value in enumerate(values, 1) for line in (f"hit {hit} at {place}", f"left {place} with {value}")]
    assert trace_tour("sapling/tour.sap:11") == [f"tracepoint sapling/tour.sap:11: {line}" for line in [*lines, f"13 hits in all, at {place}"]]


@pytest.mark.parametrize(
    "place, ending",
    [
        ("tour.sap:3", "177 hits in all, at tour.sap:4:3 in fib"),
        ("./tour.sap:19", "1 hit in all, at tour.sap:20:1 in main"),
        ("tour.sap:7:23", "88 hits in all, at tour.sap:7:23 in fib"),
        ("*.sap:11:24", "13 hits in all, at tour.sap:11:23 in seconds"),  # it would have been folded
        ("tour.sap:15", "0 hits in all, at tour.sap:15:3 in never_called"),
        ("all=tour.sap", f"{sum(TOUR_LINES.values())} hits in all, at tour.sap"),
        ("our.sap:4", "never resolved: no source's name ends in our.sap"),
        ("tour.sap:99", "never resolved: the source has no statement there"),
    ],
)
def test_a_tracepoint_says_where_it_resolved_to(place, ending):
    assert trace_tour(place)[-1] == f"tracepoint {place}: {ending}"


def test_a_quiet_tracepoint_speaks_only_if_it_never_resolved():
    assert trace_tour("quiet,tour.sap:4,all=tour.sap,all=b.sap") == ["tracepoint all=b.sap: never resolved: no source's name ends in b.sap"]


def test_every_type_of_value_is_printed_and_names_stay_text(scripted):
    output = scripted(f"{TRACEPOINT}=a[1]:1", "load", "\x1b\n\x9b/a[1]", "a", "types").stderr
    assert re.findall(r"left \\x1b\\x0a\\xc2\\x9b/a\[1\]:1:1 in main with (.*)", output) == [
        *["bool true", "byte -8", "short -300", "int 70000", f"long {-(2**63)}", "char 0x1f642"],
        *["float 0.1", "double -2.25", "object 0xabc", "an exception"],
    ]


def test_a_tracepoint_follows_reloads_and_a_child_counts_for_itself(scripted, tmp_path):
    load = ["load", "a", "a\n~b", "late", 2]
    scripted(f"{TRACEPOINT}=a:2,b:1,file=out", *load, "run", 2, 2, "unload", *load, "fork", "run", 2, 1, "exit", "threads", 2, 100)
    lines = (tmp_path / "out").read_text().splitlines()
    assert sorted(int(hit) for hit in re.findall(r"hit (\d+) at a:2:1 in late", "\n".join(lines))) == [1, *range(1, 403)]
    assert [line for line in lines if ": hit " not in line] == [
        "tracepoint a:2: 1 hit in all, at a:2:1 in late",
        "tracepoint a:2: 402 hits in all, at a:2:1 in late",
        "tracepoint b:1: never resolved: no source's name ends in b",
    ]


def test_a_colon_before_a_number_does_not_separate_agents(tmp_path):
    (tmp_path / "7z.so").symlink_to(COVERAGE)
    entries = [f"{TRACEPOINT}=tour.sap:15,tour.sap:15:3", "7z.so=file=out", f"{LOG}=code::source_load", f"{TRACEPOINT}=tour.sap:14"]
    event, *totals = execute(SAPLING, TOUR, cwd=tmp_path, env={**agents(*entries), "LD_LIBRARY_PATH": "."}).stderr.splitlines()
    assert json.loads(event)["fields"] == {"name": str(TOUR), "mime_type": "text/x-sapling"}
    assert [line.split()[1] for line in totals] == ["tour.sap:15:", "tour.sap:15:3:", "tour.sap:14:"]
    assert read_lcov(tmp_path / "out")[str(TOUR)][0] == TOUR_LINES


@pytest.mark.parametrize(
    "agent, options, message",
    [
        (COVERAGE, "", "say where the report goes"),
        (COVERAGE, "file=out,sorce=a", "unknown option 'sorce=a'"),
        (COVERAGE, "file=out,source=", "source= needs a value"),
        (COVERAGE, "file=no/out", "no/out: No such file or directory"),
        (COVERAGE, "file=.", "it is not a regular file"),
        (COVERAGE, "file=link", "it is not a regular file"),
        (TRACEPOINT, "quiet", "name a place"),
        (TRACEPOINT, "a.sap", "bad option 'a.sap': use FILE:LINE"),
        (TRACEPOINT, "a.sap:0", "count from 1"),
        (TRACEPOINT, "a.sap:1:4294967296", "count from 1"),
        (TRACEPOINT, ":1", "it names no file"),
        (TRACEPOINT, "a.sap:1,file=no/out", "cannot write no/out"),
    ],
    ids=lambda value: getattr(value, "stem", value),
)
def test_a_bad_option_is_refused_at_load_and_the_program_runs_on(sapling, tmp_path, agent, options, message):
    (tmp_path / "link").symlink_to("a.sap")
    result = sapling("print 42;", f"{agent}={options}")
    assert message in result.stderr and "it refused to start" in result.stderr and result.stdout.startswith("42\n")


# ---- Tracers ----


@pytest.mark.parametrize("lane, path", [("auto", "lane"), ("off", "uprobe")])
def test_the_collector_sees_methods_sources_and_the_selected_sections(hookline, lane, path):
    options = ["--lane", lane, "--methods", "--events", "code.source_*,code.section"]
    report = hookline.run(SAPLING, TOUR, options=options, env=agents(f"{TRACEPOINT}=quiet,all=tour.sap"))
    lines = {str(line): count for line, count in TOUR_LINES.items() if count}
    lines["11"] += 2 * 4  # `explain` selects two operations there, for four calls
    assert report.by_label("code.section", "line") == lines
    assert report.by_label("method", "method") == {name: calls for name, calls in TOUR_CALLS.items() if calls}
    assert (report.count("code.source_load", mime_type="text/x-sapling"), report.count("code.source_unload")) == (1, 1)
    assert (report.row("code.section", line="4", source=str(TOUR))["path"], report.lost) == (path, NO_LOSS)


def test_bpftrace_sees_the_source_and_only_the_selected_sections(root, tmp_path):
    need("bpftrace")
    program = shutil.copy(SAPLING, tmp_path)
    script = f"""
      usdt:{program}:code:source_load {{ @loads[str(arg0)] = count(); }}
      usdt:{program}:code:section_begin /arg1 != 11/ {{ @[str(arg3), arg1, arg2] = count(); }}"""
    env = agents(f"{TRACEPOINT}=quiet,tour.sap:5,tour.sap:7:23")
    output = execute("bpftrace", "-e", script, "-c", f"{program} tour.sap", cwd=TOUR.parent, env=env).stdout
    assert maps_in(output) == {"loads[tour.sap]": 1, "[fib, 5, 5]": 89, "[fib, 7, 23]": 88}


# ---- The Boehm collector ----

GENERATIONAL = {"GC_ENABLE_INCREMENTAL": "1", "GC_PAUSE_TIME_TARGET": "999999"}
INCREMENTAL = {"GC_ENABLE_INCREMENTAL": "1", "GC_PAUSE_TIME_TARGET": "5"}


@pytest.mark.parametrize("mode", [{}, GENERATIONAL, INCREMENTAL], ids=["full", "generational", "incremental"])
@pytest.mark.parametrize("lane, path", [("auto", "lane"), ("off", "uprobe")])
def test_boehm_s_collections_and_pauses_are_counted_exactly(hookline, tmp_path, mode, lane, path):
    need(BOEHM)
    report = hookline.run(BOEHM, options=["--lane", lane], env={**mode, "GC_PRINT_STATS": "1", "GC_LOG_FILE": str(tmp_path / "log")})
    collections, pauses = account_in(report.stdout)["collections"], (tmp_path / "log").read_text().count("--> Marking for collection")
    assert report.by_label("gc", "collector") == {"Boehm": collections} and collections > 3
    assert (report.count("gc_pause"), report.row("gc")["path"], report.lost) == (pauses, path, NO_LOSS)


def test_a_marking_that_the_program_stops_ends_its_span(hookline, tmp_path):
    need(BOEHM)
    source = r"""
      #include <stdio.h>
      #include "boehm_hooks.h"
      static int is_marking;
      static void on_event(GC_EventType event) { is_marking = event == GC_EVENT_MARK_START; report_collection_event(event); }
      static int stop(void) { return is_marking; }
      int main(void) {
        GC_set_on_collection_event(on_event);
        GC_INIT();
        printf("stopped: %d\n", !GC_try_to_collect(stop));
        GC_gcollect();
        printf("collections: %lu\n", GC_get_gc_no());
      }"""
    execute("gcc", *INCLUDES, f"-I{ROOT}/examples/boehm", "-xc", "-", "-lgc", "-o", tmp_path / "stops", input=source)
    report = hookline.run(tmp_path / "stops")
    assert account_in(report.stdout) == {"stopped": 1, "collections": 2}
    assert (report.count("gc"), report.count("gc_pause"), report.lost) == (3, 3, NO_LOSS)


def test_a_listener_that_calls_malloc_hears_every_collection_of_boehm_s():
    need(BOEHM)
    result = execute(BOEHM, env=agents(f"{LOG}=vm::gc,vm::gc_pause"))
    events = [json.loads(line)["event"] for line in result.stderr.splitlines()]
    assert events == ["vm::gc::begin", "vm::gc_pause::begin", "vm::gc_pause::end", "vm::gc::end"] * account_in(result.stdout)["collections"]
