"""Agents as plugins, the library's builds, and the standard events under a tracer."""

import json
import os
import shutil

import pytest

from harness import BUILD, HOOKLINE, INCLUDES, NO_LOSS, PROGRAMS, ROOT, RUNTIME, RUNTIME_BUILD_TIMEOUT, execute, need

C_RUNTIME = BUILD / "bin/c_runtime"
LOG = BUILD / "lib/hookline-log.so"


def lines_of(text):
    return [(line["event"], line["fields"]) for line in map(json.loads, text.splitlines())]


def test_the_c_runtime_hosts_the_example_agent_and_the_log(tmp_path):
    agents = f"{BUILD}/lib/gc_budget.so=budget:{LOG}=prefix=vm::gc::end,prefix=vm::class_load,file={tmp_path}/log"
    result = execute(C_RUNTIME, env={"HOOKLINE_AGENTS": agents})
    assert (result.stdout, result.stderr) == ("running compiled code\nbudget: 3 collections freed 12288 bytes\n", "")
    assert lines_of((tmp_path / "log").read_text()) == [("vm::class_load", {"name": "Main"}), *[("vm::gc::end", {"freed_bytes": 4096})] * 3]


def test_an_agent_that_wants_calls_keeps_the_runtime_interpreting():
    result = execute(C_RUNTIME, env={"HOOKLINE_AGENTS": f"{LOG}=vm::method"})
    assert result.stdout == "running in the interpreter\n"
    assert lines_of(result.stderr) == [("vm::method::begin", {"name": "Main.run"}), ("vm::method::end", {})]


def test_the_log_writes_every_type_and_any_bytes_as_json(build):
    runtime = [*RUNTIME,  "-lstdc++"]
    env = {"HOOKLINE_AGENTS": f"{LOG}=form::numbers,form::others,app::view"}
    numbers, others = lines_of(execute(build("every_form.c", *runtime), env=env, status=1).stderr)
    assert numbers[1] == {"small": -8, "port": 65535, "negative": -1, "big": 2**64 - 1, "flag": True, "colour": 1}
    assert others[1].pop("address").startswith("0x")
    assert others[1] == {"ratio": 1.5, "precise": -2.25, "text": "text", "symbol": "Foo.bar", "bytes": -7}

    result = execute(build("cases.c", *runtime), "echo", os.fsdecode('\x1b"\\\n\x9bé🙂'.encode() + b"\xed\xa0\x80"), env=env)
    assert lines_of(result.stderr) == [("app::view", {"text": '\x1b"\\\n\x9bé🙂' + "\ufffd" * 3})]
    assert "\x1b" not in result.stderr and "\x9b" not in result.stderr


def test_the_log_writes_levels_and_switches_and_pairs_an_async_span(tmp_path):
    source = """#include <hookline/vm.h>
      HOOKLINE_HOOK(form, heap, (hookline_level, used));
      int main(void) {
        HOOKLINE_FIRE(form_heap, hookline_level_of(-3));
        HOOKLINE_SWITCH_STACK(7);
        HOOKLINE_SCOPE(vm_gc, hookline_str_of("young"));
      }"""
    execute("gcc", *INCLUDES, "-xc", "-", "-xnone", *RUNTIME, "-lstdc++", "-o", tmp_path / "a", input=source)
    text = execute(tmp_path / "a", env={"HOOKLINE_AGENTS": f"{LOG}=form,vm"}).stderr
    assert lines_of(text)[:2] == [("form::heap", {"used": -3}), ("vm::switch_stack", {"id": 7})]
    level, switch, begin, end = map(json.loads, text.splitlines())
    assert "span" not in {**level, **switch} and int(begin["span"], 16) == int(end["span"], 16) != 0


def test_a_span_has_no_number_where_a_module_declares_it_without_async(tmp_path):
    source = """#include <hookline/hook.h>
      HOOKLINE_SPAN(app, job, FLAGS);
      void RUN(void) { HOOKLINE_SCOPE(app_job); }"""
    execute("gcc", *INCLUDES, "-DFLAGS=", "-DRUN=plain", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "plain.so", input=source)
    source += "\nvoid plain(void);\nint main(void) { own(); plain(); }"
    libraries = [tmp_path / "plain.so", *RUNTIME, "-lstdc++"]
    execute("gcc", *INCLUDES, "-DFLAGS=async", "-DRUN=own", "-xc", "-", "-xnone", *libraries, "-o", tmp_path / "a", input=source)
    text = execute(tmp_path / "a", env={"HOOKLINE_AGENTS": f"{LOG}=app"}).stderr
    assert lines_of(text) == [("app::job::begin", {}), ("app::job::end", {})] * 2 and '"span"' not in text


@pytest.mark.parametrize(
    "agents, message",
    [("/no/such.so=a", "cannot load agent /no/such.so"), (f"{LOG}=prefx=vm", "unknown option 'prefx=vm'"), (f"{LOG}=file=/no/log", "cannot write /no/log")],
)
def test_a_bad_agent_gets_a_message_and_the_program_runs_on(agents, message):
    result = execute(C_RUNTIME, env={"HOOKLINE_AGENTS": agents})
    assert message in result.stderr and result.stdout == "running compiled code\n"


def test_a_set_uid_program_ignores_the_variable(root, public_folder):
    need("setpriv")
    program, agent = (shutil.copy(file, public_folder) for file in (C_RUNTIME, LOG))
    command = ["setpriv", "--reuid=nobody", "env", f"HOOKLINE_AGENTS={agent}=vm", program]
    assert "vm::init" in execute(*command).stderr
    shutil.chown(program, "daemon")
    os.chmod(program, 0o4755)
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    assert execute(*command).stderr == ""


def test_tracers_see_events_that_phases_and_disabling_hold_back(hookline):
    report = hookline.run(C_RUNTIME)
    assert [report.count(event) for event in ("gc", "class_load", "vm.start", "vm.init", "vm.death")] == [4, 1, 1, 1, 1]


def test_every_standard_event_is_a_probe_that_needs_no_adapter_and_fits_bpftrace(hookline):
    tests = BUILD / "bin/runtime_tests"
    (listed,) = json.loads(execute(HOOKLINE, "list", "--json", tests).stdout)["files"]
    probes = [probe for probe in listed["probes"] if probe["provider"] == "vm"]
    assert len(probes) == 35 and all(field["bpftrace_can_read"] for probe in probes for field in probe["fields"])
    hot = {probe["name"] for probe in probes if probe["hot"]}
    assert {"method_begin", "single_step", "field_access", "object_alloc", "object_free"} <= hot

    report = hookline.run(tests, "--gtest_filter=Vm.ThereAre31*", options=["--events", "*"])
    events = {probe["events"][0] for probe in probes} - {"gc_pause", "class_unload", "vm.switch_stack"}
    assert {event: report.count(event) for event in events} == dict.fromkeys(events, 1)
    assert (report.count("exception", type="E"), report.lost) == (1, NO_LOSS)


def test_static_constructors_and_destructors_may_fire(tmp_path):
    execute("g++", "-std=c++20", "-Wall", "-Werror", *INCLUDES, PROGRAMS / "static_lifetime.cpp", *RUNTIME, "-o", tmp_path / "a")
    assert execute(tmp_path / "a").stdout.split() == ["inside", "main", "inside"]


def test_the_library_works_without_exceptions_and_rtti(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES CXX)
        add_subdirectory({ROOT} hookline)
        add_executable(a {PROGRAMS}/static_lifetime.cpp)
        target_link_libraries(a PRIVATE hookline::runtime)"""
    )
    execute("cmake", "-S", tmp_path, "-B", tmp_path / "out", "-DCMAKE_CXX_FLAGS=-fno-exceptions -fno-rtti -Wall -Werror")
    execute("cmake", "--build", tmp_path / "out", timeout=RUNTIME_BUILD_TIMEOUT)
    assert execute(tmp_path / "out/a").stdout.split() == ["inside", "main", "inside"]


def test_two_plugins_share_a_registry_in_a_program_that_has_none(build, tmp_path):
    source = """
      #include <dlfcn.h>
      #include <hookline/c_api.h>
      #include <stdio.h>
      HOOKLINE_HOOK(host, event);
      #ifdef PLUGIN
      static void on_event(const hookline_event* event, void* data) { puts(PLUGIN); }
      __attribute__((constructor)) static void start(void) { hookline_bind(HOOKLINE_FIND(host_event), on_event, 0, 0, 0); }
      #else
      int main(int count, char** words) { while (*++words) dlopen(*words, RTLD_NOW); HOOKLINE_FIRE(host_event); }
      #endif"""
    (tmp_path / "both.c").write_text(source)
    for name in "ab":
        flags = [f'-DPLUGIN="{name}"', "-shared", "-fPIC", "-Wl,--exclude-libs,ALL"]
        execute("gcc", *flags, *INCLUDES, tmp_path / "both.c", RUNTIME[0], "-lstdc++", "-o", tmp_path / f"{name}.so")
    execute("gcc", *INCLUDES, tmp_path / "both.c", "-o", tmp_path / "host")
    assert execute(tmp_path / "host", tmp_path / "a.so", tmp_path / "b.so").stdout == "a\nb\n"
