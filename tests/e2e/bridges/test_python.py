"""The bridge's counts equal CPython's own accounts, and the program does not notice it."""

import collections
import json
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, HOOKLINE, NO_LOSS, PROGRAMS, PYTHON, Report, account_in, ask, execute, need, start
from harness.bpftrace_program import Trace, waiting

BRIDGED = PROGRAMS / "bridged.py"
METHODS = ["--methods"]
STEP = "__main__.step"


@pytest.fixture(scope="module", autouse=True)
def module(public_folder):
    """A private copy, for programs that import it themselves."""
    built = list((BUILD / "python/module").glob("hookline.*.so"))
    if not built:
        pytest.skip("the bridge was not built: python3-dev is not installed")
    (public_folder / "module").mkdir()
    return Path(shutil.copy(built[0], public_folder / "module"))


@pytest.fixture
def importable(module):
    return {"PYTHONPATH": str(module.parent)}


@pytest.fixture(scope="module")
def without_probes(public_folder):
    need("objcopy")
    execute("objcopy", "--remove-section=.note.stapsdt", PYTHON, public_folder / "python3")
    return public_folder / "python3"


@pytest.fixture(scope="module")
def unknown(without_probes):
    """A Python whose functions are not probed either, since it lacks the symbol by which hookline knows one."""
    copy = Path(shutil.copy(without_probes, without_probes.with_name("python3.11")))
    copy.write_bytes(copy.read_bytes().replace(b"\0PyGC_Collect\0", b"\0PyGC_Collecx\0"))
    return copy


@pytest.fixture(params=["with probes", "without probes"])
def python(request, without_probes):
    return PYTHON if request.param == "with probes" else without_probes


def obedient(python, module):
    return waiting("env", f"PYTHONPATH={module.parent}", python, BRIDGED, "obey")


def traced_by_bpftrace(program, module, folder, command):
    target = obedient(PYTHON, module)
    (folder / "program.bt").write_text(program)
    trace = Trace(folder / "program.bt", target.pid, folder / "output")
    trace.await_probes()
    assert (ask(target, "on"), ask(target, command)) == ("on", "done")
    target.communicate()
    trace.collect()
    return trace


def test_calls_equal_cprofiles_function_by_function(hookline, python):
    report = hookline.run(python, PROGRAMS / "profiled.py", options=METHODS)
    profile, worker, idler = report.stdout.splitlines()
    expected = json.loads(profile)
    assert len(expected) > 100 and {"difflib.Differ.compare", "builtins.list.append", "__main__.worker"} <= set(expected)

    # cProfile knows no owner for a class method, and no module for generated code.
    unowned = {name[2:] for name in expected if name.startswith("?.")}
    counted = collections.Counter()
    for pid, sign in ((worker, 1), (idler, -1)):
        for row in report.rows("method", int(pid)):
            name = row["labels"]["method"]
            endings = [ending for ending in unowned if name.endswith(f".{ending}") and name not in expected]
            counted[f"?.{max(endings, key=len)}" if endings else name] += sign * row["count"]
    assert {name: count for name, count in counted.items() if count} == {**expected, "__main__.nothing": -1}
    assert {process["runtime"] for process in report.processes} == {"cpython"}
    assert len(report.processes) == 4
    assert (report.lost, report.codes) == (NO_LOSS, set())


@pytest.mark.parametrize("case", ["threads", "greenlets", "subinterpreter"])
def test_every_call_is_counted_and_ended(hookline, case):
    if case == "greenlets" and execute(PYTHON, "-c", "import greenlet", status=None).returncode != 0:
        pytest.skip("python3-greenlet is not installed")
    report = hookline.run(PYTHON, BRIDGED, case, options=METHODS)
    assert report.count("method", method=STEP) == account_in(report.stdout)["steps"]
    assert (report.lost, report.codes) == (NO_LOSS, {"switch_gap"} if case == "subinterpreter" else set())


@pytest.mark.parametrize("case", ["deep", "daemons"])
def test_the_program_survives(hookline, case):
    assert account_in(hookline.run(PYTHON, BRIDGED, case, options=METHODS).stdout)["steps"] > 0


def test_the_programs_own_profilers_see_the_same_and_hide_no_call(hookline):
    report = hookline.run(PYTHON, BRIDGED, "own_profilers", options=METHODS)
    assert report.stdout == execute(PYTHON, BRIDGED, "own_profilers").stdout
    account = account_in(report.stdout)
    assert report.count("method", method=STEP) == account["steps"]
    assert report.count("method", method="builtins.divmod") == account["divmods"]
    assert report.lost == NO_LOSS


def test_code_at_a_reused_address_has_its_own_name(hookline):
    calls = hookline.run(PYTHON, BRIDGED, "generated", options=METHODS).by_label("method", "method")
    made = {name: count for name, count in calls.items() if name.startswith("plugin.")}
    assert made == {f"plugin.made{number}": 1 + (number == 0) for number in range(300)}


def test_any_number_of_functions_keep_their_own_names(root, module, tmp_path):
    program = f"""// sudo bpftrace -p PID
    usdt:{module}:vm:method_begin {{ @by_start[str(arg0, 7)] = count(); }}"""
    assert traced_by_bpftrace(program, module, tmp_path, "generated 60000")["by_start"]["plugin."] == 60_001


def test_memory_stays_bounded_while_a_program_makes_ever_new_functions(hookline):
    report = hookline.run(PYTHON, BRIDGED, "ever_new", options=METHODS)
    account = account_in(report.stdout)
    assert account["bytes after round 2"] - account["bytes after round 1"] < account["bytes of names in a round"] / 10
    assert report.count("method") - report.count("method", method="builtins.code.replace") >= account["functions"]


def test_collections_equal_get_stats_without_probes(hookline, unknown, importable):
    env = {**importable, "HOOKLINE_PYTHON": "off"}
    report = hookline.run(unknown, BRIDGED, "collections", options=["--classes"], env=env)
    assert report.by_label("gc", "collector") == account_in(report.stdout)
    assert report.count("gc_pause") == report.count("gc")
    assert report.by_label("class_load", "class") == {"colorsys": 1}
    (process,) = report.processes
    assert {row["name"] for row in process["events"]} == {"gc", "gc_pause", "class_load"}
    assert not any(row.get("sums") for row in process["events"])
    assert (process["runtime"], report.lost, report.codes) == ("cpython", NO_LOSS, set())


@pytest.mark.parametrize("options, first", [(METHODS, "pass"), ([], "import hookline")])
def test_a_process_with_probes_and_the_bridge_is_counted_once(hookline, importable, options, first):
    program = f"{first}\nexec(open('{PROGRAMS}/account.py').read().replace('200_000', '100_000'))"
    report = hookline.run(PYTHON, "-c", program, options=["--classes", *options], env=importable)
    account = account_in(report.stdout)
    del account["collected"]
    assert report.by_label("gc", "collector") == account
    assert report.count("gc_pause") == sum(account.values())
    modules = report.by_label("class_load", "class")
    # The bridge comes in by a sitecustomize of its own.
    assert (modules["colorsys"], modules["sitecustomize"]) == (1, 2 if options else 1)
    assert [process["runtime"] for process in report.processes] == ["cpython"]


def test_without_privileges_the_bridge_reports_everything(root, public_folder, python):
    need("setpriv")
    home = Path(tempfile.mkdtemp(dir=public_folder))
    shutil.chown(home, "nobody")
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    command = [*nobody, shutil.copy(HOOKLINE, home), "run", "--methods", "--classes", "--json", home / "report.json", "--"]

    def run(case):
        result = execute(*command, python, shutil.copy(BRIDGED, home), case, env={"HOOKLINE_CACHE_DIR": str(home)})
        report = Report(home / "report.json", result.stdout, result.stderr)
        (process,) = report.processes
        assert (process["runtime"], report.lost) == ("cpython", NO_LOSS)
        assert {row["name"] for row in process["events"]} == {"gc", "gc_pause", "class_load", "method"}
        assert not any(row.get("sums") for row in process["events"])
        return report, account_in(report.stdout)

    report, account = run("threads")
    assert report.count("method", method=STEP) == account["steps"]
    report, account = run("collections")
    assert report.count("gc", collector="generation 2") == account["generation 2"]
    assert report.count("class_load", **{"class": "colorsys"}) == 1


def test_another_tools_destructor_for_code_is_not_called_for_the_bridges_sake(hookline):
    program = """if True:
        import ctypes
        destructor = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(print)
        ctypes.pythonapi._PyEval_RequestCodeExtraIndex(destructor)
        exec("pass")"""
    assert hookline.run(PYTHON, "-c", program, options=METHODS).stdout == ""


def test_a_second_copy_of_the_module_counts_nothing(hookline, importable):
    program = "import sys; del sys.modules['hookline']; import hookline, colorsys; print(hookline.__file__); divmod(1, 1)"
    report = hookline.run(PYTHON, "-c", program, options=METHODS, env=importable)
    assert report.stdout.startswith(importable["PYTHONPATH"])
    assert report.count("method", method="builtins.divmod") == 1


def test_a_tracer_comes_and_goes_in_mid_run(hookline, python, module):
    target = obedient(python, module)
    for count in (1234, 567):
        assert (ask(target, "hooked"), ask(target, "steps 1000")) == ("False", "done")
        attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
        assert [ask(target, line) for line in ("on", f"steps {count}", "hooked")] == ["on", "done", "True"]
        report = attached.report()
        assert (report.count("method", method=STEP), report.codes) == (count, set())
        assert ask(target, "off") == "off"
    assert ask(target, "hooked") == "False"
    assert target.communicate() == ("", "") and target.returncode == 0


@pytest.mark.alone
def test_every_call_is_counted_once_attach_says_that_it_is_watching(hookline, module):
    target = obedient(PYTHON, module)
    for _ in range(8):
        attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
        assert ask(target, "steps 100") == "done"
        assert attached.report().count("method", method=STEP) == 100
        assert ask(target, "off") == "off"


def attach_without_watcher(hookline, importable, code=""):
    """The report of a program that runs the code once hookline is attached."""
    program = f"import gc, hookline; gc.disable(); hookline.stop_watching(); print(flush=True); input(); {code}"
    target = start("env", f"PYTHONPATH={importable['PYTHONPATH']}", PYTHON, "-c", program)
    target.stdout.readline()
    attached = hookline.attach(target.pid, options=METHODS)
    target.communicate("\n")
    return attached.report(interrupt=False)


def test_calls_that_a_bridge_without_its_watcher_missed_get_a_notice(hookline, importable):
    report = attach_without_watcher(hookline, importable, "f = lambda: 0; f(); gc.collect(); f()")
    assert "had not noticed" in report.notice("switch_gap")


def test_a_bridge_that_is_not_watching_is_not_taken_for_zero_calls(hookline, importable):
    assert "not watching" in attach_without_watcher(hookline, importable).notice("methods_off")


def test_the_watcher_leaves_for_forks_and_namespaces_and_takes_no_signal(importable):
    result = execute(PYTHON, BRIDGED, "alone", env=importable)
    assert (result.stdout, result.stderr) == ("unharmed\n", "")


@pytest.mark.parametrize("case", ["drops_capabilities", "filters_all_threads"])
def test_a_program_that_confines_itself_through_ctypes_leaves_no_free_thread(root, importable, case):
    assert execute(PYTHON, PROGRAMS / "confines.py", case, env=importable).stdout == "unharmed\n"


def test_no_watcher_is_started_under_a_filter_when_the_tracer_has_left(hookline, importable):
    target = start("env", f"PYTHONPATH={importable['PYTHONPATH']}", PYTHON, PROGRAMS / "confines.py", "forbids_threads")
    target.stdout.readline()
    attached = hookline.attach(target.pid, options=[*METHODS, "--max-overhead", "off"])
    assert target.stdout.readline() == "confined\n"
    attached.report()
    assert target.communicate("\n") == ("unharmed\n", "")


SURROUNDINGS = """
import os, sys
modules = sorted(set(sys.modules) - {"hookline", "gc", "atexit"})
print(modules, sys.path, list(sys.path_importer_cache), sys.modules.get("sitecustomize"), len(os.listdir("/proc/self/task")))
"""


@pytest.mark.parametrize("options", [[], METHODS])
@pytest.mark.parametrize("own", [None, "print('mine')", "raise KeyError('mine')"])
def test_the_program_starts_as_it_would_with_its_own_or_debians_sitecustomize(hookline, python, tmp_path, options, own):
    env = {"PYTHONPATH": str(tmp_path) if own else ""}
    if own:
        (tmp_path / "sitecustomize.py").write_text(own)
    alone = execute(python, "-c", SURROUNDINGS, env=env)
    report = hookline.run(python, "-c", SURROUNDINGS, options=options, env=env)
    assert report.stdout == alone.stdout and report.stderr.startswith(alone.stderr)
    assert ("mine" in alone.stdout + alone.stderr) if own else ("/usr/lib/python3" in alone.stdout.split("<module")[1])
    assert report.codes == set()


def test_the_bridge_is_loaded_only_where_it_is_needed(hookline, without_probes):
    script = "for python; do $python -c 'import sys; print(\"hookline\" in sys.modules)'; done"
    command = ["sh", "-c", script, "-", PYTHON, without_probes]
    assert hookline.run(*command).stdout.split() == ["False", "False"]
    assert hookline.run(*command, env={"HOOKLINE_PYTHON": "always"}).stdout.split() == ["True", "True"]
    assert hookline.run(*command, options=METHODS).stdout.split() == ["True", "True"]
    for options, env in ((["--events", "exception"], {}), (METHODS, {"HOOKLINE_PYTHON": "off"})):
        assert hookline.run("sh", "-c", "echo $PYTHONPATH", options=options, env={"PYTHONPATH": "/mine", **env}).stdout == "/mine\n"


def test_a_virtualenv_and_its_child_interpreters_get_it_as_another_user(hookline, public_folder):
    execute(PYTHON, "-m", "venv", "--without-pip", public_folder / "venv")
    program = "import subprocess, sys; divmod(1, 1); subprocess.run([sys.executable, '-c', 'divmod(1, 1); divmod(1, 1)'])"
    wrapper = ["sh", "-c", '. venv/bin/activate; python -c "$0"; true', program]
    report = hookline.run(*wrapper, options=[*METHODS, "--user", "nobody"], cwd=public_folder)
    assert sorted(row["count"] for row in report.rows("method", method="builtins.divmod")) == [1, 2]


@pytest.mark.parametrize("flag", ["-I", "-S", "-E"])
def test_a_python_that_ignores_the_offer_runs_and_the_report_says_why(hookline, python, flag):
    report = hookline.run(python, flag, "-c", "import time; time.sleep(0.01); print('ran')", options=METHODS)
    assert report.stdout == "ran\n" and not report.rows("method")
    advice = report.notice("methods_unavailable")
    assert flag in advice and "import hookline" in advice and "has it for Python 3." in advice


def test_a_python_that_cannot_load_the_module_runs_unharmed(hookline, tmp_path):
    """A .pth file gives this interpreter the suffix of another version's modules."""
    site = Path(execute(PYTHON, "-m", "site", "--user-site", env={"PYTHONUSERBASE": str(tmp_path)}).stdout.strip())
    site.mkdir(parents=True)
    statements = [
        "import sys, _imp, _frozen_importlib_external as finders",
        "_imp.extension_suffixes = lambda: ['.cpython-399.so']",
        "sys.path_hooks[-1] = finders.FileFinder.path_hook(*finders._get_supported_file_loaders())",
        "sys.path_importer_cache.clear()",
    ]
    (site / "other.pth").write_text("; ".join(statements))
    report = hookline.run(PYTHON, "-c", "import sys; print(sys.modules['sitecustomize'].__file__)", options=METHODS, env={"PYTHONUSERBASE": str(tmp_path)})
    assert report.stdout.startswith("/usr/lib/python3")
    assert "how to build it" in report.notice("methods_unavailable")


def test_list_and_script_describe_the_module_and_bpftrace_counts_its_calls(root, module, tmp_path):
    assert "adapter cpython" in execute(HOOKLINE, "list", module).stdout
    program = execute(HOOKLINE, "script", module, "--methods").stdout
    assert traced_by_bpftrace(program, module, tmp_path, "steps 4321")["method"][STEP] == 4321


def test_script_takes_each_event_of_a_process_from_one_source(root, module):
    result = execute(HOOKLINE, "script", "--pid", obedient(PYTHON, module).pid, "--methods")
    assert "gc__start" in result.stdout and "method_begin" in result.stdout and "gc_begin" not in result.stdout
    assert result.stderr == ""


def test_a_program_that_embeds_python_can_start_it_again(hookline, build):
    need("/usr/bin/python3-config")
    flags = execute("/usr/bin/python3-config", "--embed", "--includes", "--ldflags").stdout.split()
    program = "import cProfile\nwith cProfile.Profile(): divmod(1, 1)\ndivmod(1, 1)"
    report = hookline.run(build("embeds_python.c", *flags), program, program, program, options=METHODS)
    assert (report.count("method", method="builtins.divmod"), report.lost) == (6, NO_LOSS)


def test_the_module_installs_into_a_virtualenv(tmp_path):
    execute(PYTHON, "-m", "venv", "--without-pip", tmp_path)
    execute("cmake", "--install", BUILD, "--component", "python", "--prefix", tmp_path)
    assert execute(tmp_path / "bin/python", "-I", "-c", "import hookline; print(hookline.counts_calls())").stdout == "False\n"


def test_an_exec_into_a_python_that_has_only_the_bridge_is_said_to_be_uncounted(hookline, unknown):
    program = f"import os; os.execv('{unknown}', ['{unknown}', '-c', 'import gc; gc.collect()'])"
    assert "another without" in hookline.run(PYTHON, "-c", program, env={"HOOKLINE_PYTHON": "always"}).notice("event_unavailable")


def test_an_exec_into_another_build_is_counted_in_both(hookline, without_probes):
    collect = "import gc, os; gc.collect(); print(gc.get_stats()[2]['collections'], flush=True)"
    program = f"{collect}; os.execv('{without_probes}', ['python3', '-c', {collect + '; os._exit(0)'!r}])"
    report = hookline.run(PYTHON, "-c", program)
    assert report.count("gc", collector="generation 2") == sum(map(int, report.stdout.split()))
    assert (report.lost, report.codes) == (NO_LOSS, set())
