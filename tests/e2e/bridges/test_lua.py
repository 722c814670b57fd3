"""hookline-lua, against the scripts' own accounts and Debian's lua5.4."""

import json
import re
import shutil
import signal

import pytest

from harness import BUILD, NO_LOSS, PROGRAMS, account_in, ask, bpftrace, execute, maps_in, need, start

SCRIPTS = PROGRAMS / "lua"
STOCK = "lua5.4"


@pytest.fixture(scope="module")
def lua(public_folder):
    """A private copy, since bpftrace's probes are set on the file."""
    if not (BUILD / "bin/hookline-lua").exists():
        pytest.skip("hookline-lua is not built; install liblua5.4-dev")
    return shutil.copy(BUILD / "bin/hookline-lua", public_folder)


@pytest.fixture(autouse=True)
def among_the_scripts(lua, build, monkeypatch):
    module = build("lua/native.c", "-shared", "-fPIC", "-I/usr/include/lua5.4", name="native.so")
    monkeypatch.chdir(SCRIPTS)
    monkeypatch.setenv("LUA_CPATH", f"{module.parent}/?.so")


def agent(name, options):
    return {"HOOKLINE_AGENTS": f"{BUILD}/lib/hookline-{name}.so={options}"}


def logged(lua, tmp_path, prefix, *words):
    log = tmp_path / "events.jsonl"
    output = execute(lua, *words, env=agent("log", f"prefix={prefix},file={log}")).stdout
    return output, [json.loads(line) for line in log.read_text().splitlines()]


OWN_HOOK = """
local seen = {}
local function hook(event, line) seen[#seen + 1] = event .. (line or "") end
local function inner() return 1 end
local function outer() return inner() end
print(debug.gethook())
for _, mask in ipairs { "c", "r", "l", "crl", "" } do
  debug.sethook(hook, mask, 7)
  outer()
  setmetatable({}, { __gc = outer })
  collectgarbage()
  print(debug.gethook() == hook, select(2, debug.gethook()))
  print(coroutine.wrap(function() return select(2, debug.gethook()) end)())
  debug.sethook()
end
print(debug.gethook(), table.concat(seen, " "))
debug.sethook(function() error "too long" end, "", 1000)
print(pcall(function() while true do end end))
"""

COMMANDS = {
    "arguments": (["-W", "-", "a", "b c"], "warn 'hi' print(#arg, arg[0], arg[-1], ...)"),
    "shebang": (["covered.lua"], ""),
    "byte order mark": (["-"], "\ufeff#!lua\nprint(debug.getinfo(1).currentline)"),
    "input": ([], "print 'piped' error 'and failed'"),
    "code and libraries": (["-e", "function note() end", "-lshapes", "-l", "s=shapes", "-eprint(s.area(3), s == shapes)"], ""),
    "version": (["-v"], ""),
    "no environment": (["-E", "-e", "print(from_init, package.cpath)"], ""),
    "init": (["-e", "print(from_init)"], ""),
    "traceback": (["-e", "local function f() local t = nil; return t.x end string.gsub('a', 'a', f)"], ""),
    "error object": (["-e", "error {}"], ""),
    "error with __tostring": (["-e", "error(setmetatable({}, {__tostring = function() return 'mine' end}))"], ""),
    "syntax error": (["-e", "x = = 1"], ""),
    "no file": (["--", "-"], ""),
    "no module": (["-e", "require 'absent'"], ""),
    "exit": (["-e", "io.write 'buffered' os.exit(7)"], ""),
    "exit that closes": (["-e", "kept = setmetatable({}, {__gc = function() print 'gc' end}) coroutine.wrap(os.exit)(3, true)"], ""),
    "stack overflow": (["-e", "local function f() return 1 + f() end print(pcall(f))"], ""),
    "C stack overflow": (["-e", "local n = 0 local function f() n = n + 1 return pcall(f) end f() print(n)"], ""),
    "readers and bytecode": (["-"], "print(load(string.dump(function() local t = {f = function() return 4 end} return t.f() end, true))())"
                                    "print(load(function() error 'no text' end)) print(load 'return 1\\n\\r+ 1'())"),
    "own hook": (["-"], OWN_HOOK),
    "C module": (["-lnative", "-e", "print(native.in_another_state 'local function f() return 5 end return f()')"
                                    "for _ = 1, 3 do local t = os.clock() repeat until os.clock() > t + 0.012 print(native.nap()) end"], ""),
}  # fmt: skip


@pytest.mark.parametrize("case", COMMANDS)
def test_a_command_does_what_it_does_in_lua_whoever_looks(lua, tmp_path, case):
    need(STOCK)
    words, text = COMMANDS[case]

    def outcome(program, **variables):
        result = execute(program, *words, input=text, status=None, env={"LUA_INIT": "from_init = 1", **variables})
        return result.returncode, result.stdout, result.stderr.replace(f"{program}: ", "lua: ")

    everything = [agent("log", "prefix=vm,file=/dev/null"), agent("tracepoint", "quiet,all=*,file=/dev/null")]
    expected = outcome(STOCK)
    assert outcome(lua) == expected
    assert outcome(lua, HOOKLINE_AGENTS=":".join(each["HOOKLINE_AGENTS"] for each in everything)) == expected


def test_a_limit_on_instructions_holds_while_the_hook_comes_and_goes(lua):
    need(STOCK)
    code = "local n = 0 debug.sethook(function() print(n) os.exit() end, '', 1000) while n < 1e4 do n = n + 1 load ''() end"
    # With an agent, the hook is on from each load until that chunk has run.
    assert execute(lua, "-e", code, env=agent("log", "prefix=vm::gc,file=/dev/null")).stdout == execute(STOCK, "-e", code).stdout != ""


@pytest.mark.parametrize("option", ["-x", "-e", "--help"])
def test_a_bad_option_is_named(lua, option):
    assert re.match(f".*'{option}'.*\nusage: ", execute(lua, option, status=1).stderr)


def test_the_prompt_takes_expressions_and_statements_of_several_lines(lua):
    result = execute(lua, "-i", input="1 + 1\nfor i = 1, 2 do\nprint(i)\nend\nerror 'oops'\n=nil, 3\n")
    assert result.stdout.splitlines()[1:] == ["> 2", "> >> >> 1", "2", "> > nil\t3", "> "]
    assert result.stderr.startswith("stdin:1: oops\nstack traceback:")


@pytest.mark.parametrize("variables", [{}, agent("log", "prefix=vm::method,file=/dev/null")], ids=["alone", "hooked"])
def test_ctrl_c_raises_an_error(lua, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    process = start(lua, "-e", "print 'ready' io.flush() while true do end")
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    assert "interrupted!" in process.communicate(timeout=30)[1]
    assert process.returncode == 1


@pytest.mark.parametrize("lane, tail_calls", [("on", 200_000), ("off", 500)])
def test_run_counts_each_call_under_its_name(lua, hookline, tmp_path, lane, tail_calls):
    folded = tmp_path / "calls.folded"
    report = hookline.run(lua, "calls.lua", tail_calls, options=["--methods", "--lane", lane, "--folded", folded])
    account = account_in(report.stdout)
    counted = report.by_label("method", "method")
    assert len(account) == 16 and {name: counted.get(name) for name in account} == account
    assert counted["note"] == sum(account.values())
    assert report.lost == NO_LOSS
    paths = [line.rsplit(" ", 1)[0].split(";") for line in folded.read_text().splitlines()]
    assert ["main chunk (calls.lua)", "after_all"] in paths
    assert ["worker", "pause", "pause"] in paths
    assert {len(path) for path in paths if path[-1] in ("is_even", "is_odd")} == {2}


@pytest.mark.parametrize("words, named", [(["-W", "-l", "string", "covered.lua", "secret"], "covered.lua"), (["-esecret=1"], "-e")])
def test_the_report_names_the_script_and_no_more(lua, hookline, words, named):
    assert [process["command"] for process in hookline.run(lua, *words).processes] == [f"hookline-lua {named}"]


def test_bpftrace_counts_each_call(lua, root):
    probes = f"usdt:{lua}:vm:method_begin {{ @[str(arg0)] = count(); @begun = count(); }} usdt:{lua}:vm:method_end {{ @ended = count(); }}"
    output = bpftrace(probes, lua, "calls.lua", 500)
    account, counted = account_in(output), maps_in(output)
    assert len(account) == 16 and {name: counted.get(f"[{name}]") for name in account} == account
    assert counted["begun"] == counted["ended"]


def test_c_functions_and_the_coroutines_that_they_resume(lua, hookline):
    code = """local function body() coroutine.yield() end
              for _ in ipairs { 1, 2, 3 } do local c = coroutine.create(body) native.resume(c) native.resume(c) end
              io.stdout:write(("x"):rep(2))"""
    report = hookline.run(lua, "-lnative", "-e", code, options=["--methods"])
    expected = {"native.resume": 6, "body": 3, "ipairs iterator": 4, "file:write": 1, "string.rep": 1, "luaopen_native": 1}
    assert expected.items() <= report.by_label("method", "method").items()
    assert report.lost == NO_LOSS


def test_generated_functions_keep_their_own_names(lua, hookline):
    code = "for i = 1, 12000 do load('function f' .. i .. '() end f' .. i .. '() f' .. i .. ' = nil')() end"
    counted = hookline.run(lua, "-e", code, options=["--methods", "--max-rows", 20_000]).by_label("method", "method")
    own = {name: count for name, count in counted.items() if re.fullmatch(r"f\d+", name)}
    assert own == {f"f{number}": 1 for number in range(1, 12_001)}
    assert counted["main chunk ([string])"] == 12_000


def test_memory_stays_bounded_while_a_script_loads_ever_new_functions(lua, hookline):
    """The second round's names come to 4 MB."""
    code = """for round = 1, 2 do
                for i = 1, 20000 do load("", "=" .. round .. ("x"):rep(200) .. i)() end
                collectgarbage()
                print(round .. ": " .. native.allocated_bytes())
              end"""
    report = hookline.run(lua, "-lnative", "-e", code, options=["--methods"])
    allocated = account_in(report.stdout)
    assert allocated["2"] - allocated["1"] < 200_000
    assert report.count("method") - report.count("method", method="load") >= 2 * 40_000  # each chunk, and string.rep


def test_a_tracer_comes_and_goes_while_the_script_waits(lua, hookline):
    process = start(lua, "served.lua")
    assert process.stdout.readline() == "ready\n"
    for _ in range(2):
        assert ask(process, 10) == "false\tfalse"
        attached = hookline.attach(process.pid, options=["--methods", "--max-overhead", "off"])
        assert ask(process, 1000) == "true\ttrue"
        assert attached.report().count("method", method="step") == 2000


@pytest.mark.parametrize("polls", ["true", "false"])
def test_no_call_is_missed_after_a_wait_in_a_c_module(lua, hookline, polls):
    process = start(lua, "-lnative", "-e", f"function step() end print() io.flush() native.await_line({polls}) for _ = 1, 100 do step() end")
    process.stdout.readline()
    attached = hookline.attach(process.pid, options=["--methods", "--max-overhead", "off"])
    process.communicate("\n")
    assert attached.report(interrupt=False).count("method", method="step") == 100


@pytest.mark.parametrize("way", ["signal", "sigaction", "block"])
def test_a_c_module_that_takes_the_timers_signal_gets_only_its_own(lua, way):
    code = f"""native.take_urgent "{way}"
               while os.clock() < 0.1 do end
               print(native.count_urgent()) native.raise_urgent() print(native.count_urgent())
               native.take_urgent "release" print(native.is_hooked())"""
    assert execute(lua, "-lnative", "-e", code).stdout.split() == ["0", "1", "false"]


@pytest.mark.parametrize("ways", [["signal"], ["block"], ["signal", "block", "release"]], ids=" ".join)
def test_a_busy_script_notices_a_tracer_whoever_has_the_timers_signal(lua, hookline, tmp_path, ways):
    code = "".join(f'native.take_urgent "{way}" ' for way in ways)
    code += f"""function step() end print() io.flush()
                while not io.open "{tmp_path}/go" do end
                local soon = os.clock() + 0.05 while os.clock() < soon do end
                for _ = 1, 100 do step() end"""
    process = start(lua, "-lnative", "-e", code)
    process.stdout.readline()
    attached = hookline.attach(process.pid, options=["--methods", "--max-overhead", "off"])
    (tmp_path / "go").touch()
    assert attached.report(interrupt=False).count("method", method="step") == 100


def test_a_tracer_comes_and_goes_in_a_loop_that_allocates_nothing(lua, hookline):
    process = start(lua, "served.lua")
    assert process.stdout.readline() == "ready\n"
    assert ask(process, "spin") == "spinning"
    attached = hookline.attach(process.pid, options=["--methods", "--max-overhead", "off"])
    assert process.stdout.readline() == "hooked\n"
    # The gate opens a moment before the watch begins, so the calls to count come only now.
    assert ask(process, 1000) == "stepped"
    assert attached.report().count("method", method="step") == 1000
    assert process.stdout.readline() == "free\n"


@pytest.mark.parametrize("mode", ["incremental", "generational"])
def test_collections_are_those_that_finalizers_see(lua, hookline, mode):
    report = hookline.run(lua, "garbage.lua", mode)
    assert report.by_label("gc", "collector") == {"full": 1, mode: account_in(report.stdout)["cycles"]}
    assert report.count("gc_pause") >= report.count("gc")
    assert report.lost == NO_LOSS


def test_modules_and_errors(lua, hookline):
    code = """local before = {} for name in pairs(package.loaded) do before[name] = true end
              package.preload.early = function() end
              for _ = 1, 3 do require 'shapes' require 'native' require 'early' end
              for name in pairs(package.loaded) do if not before[name] then print(name .. ': 1') end end
              pcall(require, 'absent') pcall(error, {}) pcall(function() return {} + 1 end)"""
    report = hookline.run(lua, "-e", code, options=["--classes"])
    assert report.by_label("class_load", "class") == account_in(report.stdout) != {}
    assert report.by_label("exception", "type") == {"string": 2, "table": 1}


def test_allocations_add_up_to_what_lua_says(lua, root):
    probes = f"""usdt:{lua}:vm:class_load {{ @loads++; }}
                 usdt:{lua}:code:allocated /@loads == 1 && str(arg0) == "lua"/ {{ @bytes = sum(arg3 - arg2); }}"""
    output = bpftrace(probes, lua, "allocates.lua")
    assert maps_in(output)["bytes"] == account_in(output)["bytes"] > 0


def test_a_chunk_that_is_collected_is_unloaded(lua, tmp_path):
    code = "kept = load('return function() end', '=kept')() for _ = 1, 50 do load('return 1', '=dropped')() end collectgarbage()"
    _, events = logged(lua, tmp_path, "code::source_unload", "-e", code)
    assert [json.dumps(event).count('"dropped"') for event in events] == [1] * 50


def test_coverage_is_what_a_hook_in_lua_counts(lua, tmp_path):
    need(STOCK, "genhtml")
    info = tmp_path / "coverage.info"
    execute(lua, "covered.lua", env=agent("coverage", f"file={info}"))
    counted = {
        f"{file} {line}": int(count)
        for file, record in re.findall(r"SF:\S*/(\S+)\n(.*?)end_of_record", info.read_text(), re.DOTALL)
        for line, count in re.findall(r"^DA:(\d+),(\d+)", record, re.MULTILINE)
    }
    account = account_in(execute(STOCK, "-lcount_lines", "covered.lua").stdout)
    assert {key: count for key, count in counted.items() if count} == {key: count for key, count in account.items() if "count_lines" not in key}
    assert {key for key, count in counted.items() if not count} == {"covered.lua 6", "covered.lua 19", "shapes.lua 9", "shapes.lua 10"}
    assert {"FNDA:0,unused", "FNDA:6,shapes.area"} <= set(info.read_text().splitlines())
    execute("genhtml", "--quiet", "--output-directory", tmp_path / "html", info)
    assert "shapes.area(number)" in next((tmp_path / "html").rglob("covered.lua.gcov.html")).read_text()


@pytest.mark.parametrize("place, found", [("shapes.lua:14", "shapes.lua:14:3 in shapes.area"), ("covered.lua:8", "covered.lua:9:1")])
def test_a_tracepoint_prints_at_the_nearest_line(lua, place, found):
    need(STOCK)
    account = account_in(execute(STOCK, "-lcount_lines", "covered.lua").stdout)
    printed = execute(lua, "covered.lua", env=agent("tracepoint", place)).stderr
    assert len(re.findall(rf"hit \d+ at {found}", printed)) == account[" ".join(found.split(":")[:2])]
