"""What becomes of a runtime whose functions are not as the analysis expects them."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

from harness import HOOKLINE, PYTHON, account_in, ask, execute, has_breakpoints, need, start, wait_until
from harness.builds import NO_NOTES, builds, for_each, private_copy
from harness.workloads import Account, Seen, workload_of

EXPORTS = ["-rdynamic"]
WITHOUT_NOTES = [build for build in builds() if build.form == NO_NOTES]


def ways_in(file):
    (listing,) = json.loads(execute(HOOKLINE, "list", "--json", file).stdout)["files"]
    return {event["name"]: event for event in listing["events"]}


def without_notes(subject, folder):
    return private_copy(subject, folder) / subject.probed_file.relative_to(subject.prefix)


def collect(hookline, program, *words, times=100):
    """Returns the report, and the program's own count."""
    target = start(program, *words)
    assert target.stdout.readline() == "runs: 0\n"
    attached = hookline.attach(target.pid)
    runs = account_in(ask(target, times))["runs"]
    return attached.report(), runs


@pytest.mark.parametrize("frame_index", ["--eh-frame-hdr", "--no-eh-frame-hdr"])
def test_probes_that_see_every_collection_lose_nothing(hookline, build, frame_index):
    report, runs = collect(hookline, build("look_alike.c", "-DPHP", "-s", f"-Wl,{frame_index}", *EXPORTS))
    assert (report.count("gc"), report.count("gc_pause"), report.row("gc")["sums"]) == (runs, runs, {"collected": 3 * runs})
    assert (report.json["lost"]["unwatched"], report.codes) == (0, set())


def test_what_the_counter_shows_and_the_probes_missed_is_a_loss(hookline, build):
    report, runs = collect(hookline, build("look_alike.c", "-DPHP", *EXPORTS), 4)
    assert (report.count("gc"), report.lost["unwatched"]) == (runs - runs // 4, runs // 4)
    assert "Nothing was lost" not in report.stdout + report.stderr


def test_probes_that_see_nothing_are_taken_out_and_the_counter_takes_over(hookline, build):
    target = start(build("look_alike.c", "-DPHP", *EXPORTS), 1)
    assert target.stdout.readline() == "runs: 0\n"
    attached = hookline.attach(target.pid, options=["--events", "gc,gc_pause"])
    assert has_breakpoints(target.pid, "look_alike")
    ask(target, 100)
    wait_until(lambda: not has_breakpoints(target.pid, "look_alike"))
    runs = account_in(ask(target, 50))["runs"]
    report = attached.report()
    assert (report.row("gc")["count"], report.row("gc")["path"]) == (runs, "counter")
    assert not report.rows("gc_pause") and "gc_pause is not probed any more" in report.notice("wrong_probe")


def test_the_counter_stands_in_for_a_collector_that_was_not_found(hookline, build):
    report, runs = collect(hookline, build("look_alike.c", "-DPHP", "-DINLINED", *EXPORTS), 1)
    assert (report.row("gc")["count"], report.row("gc")["path"]) == (runs, "counter")
    assert not report.rows("gc_pause") and "gc_pause is not counted" in report.notice("event_unavailable")


def test_an_unknown_version_gets_what_needs_no_layout_and_a_notice(hookline, build):
    report, runs = collect(hookline, build("look_alike.c", "-DPHP", '-DVERSION="9.0.0"', *EXPORTS))
    assert report.count("gc") == runs and not report.rows("class_load") and not report.rows("exception")
    assert "it is PHP 9.0.0" in report.notice("event_unavailable")
    python = ways_in(build("look_alike.c", "-DPYTHON", "-DVERSION=0x031000f0", "-shared", "-fPIC"))
    assert (python["gc"]["source"], python["gc_pause"]["source"]) == ("none", "function")
    assert "it is CPython 3.16.0" in python["gc"]["why_not"]


@pytest.mark.parametrize(("runtime", "event", "fallback"), [("PHP", "exception", "none"), ("PYTHON", "gc", "counter")])
def test_an_ambiguous_match_gets_no_probe(build, runtime, event, fallback):
    assert ways_in(build("look_alike.c", f"-D{runtime}", "-shared", "-fPIC"))[event]["source"] == "function"
    way = ways_in(build("look_alike.c", f"-D{runtime}", "-DAMBIGUOUS", "-shared", "-fPIC"))[event]
    assert (way["source"], way["offsets"]) == (fallback, []) and "2 of its functions could be" in way["why_not"]


def probed_functions(file, event):
    """The function of each probe, by the file's own symbols. In a library, a function's address is its offset."""
    symbols = re.findall(r"(?m)^(\w+) (\w+) [tT] (\w+)", execute("nm", "--print-size", file).stdout)
    offsets = ways_in(file)[event]["offsets"]
    return sorted(name for start, size, name in symbols for offset in offsets if 0 <= offset - int(start, 16) < int(size, 16))


LOOP = "_PyEval_EvalFrameDefault"


@pytest.mark.parametrize(
    ("shape", "handler"),
    [("", LOOP), ("-DHUGE", LOOP), ("-DVERSION=0x030b02f0", LOOP), ("-DVERSION=0x030b02f0 -DHUGE", LOOP), ("-DTAIL_CALLS", "handle_error")],
)
def test_what_the_compiler_has_inlined_into_python_s_loop_is_probed_there(build, shape, handler):
    called, inlined, unrecognised = (
        build("look_alike.c", "-DPYTHON", *form, *shape.split(), "-shared", "-fPIC") for form in ([], ["-DINLINED"], ["-DUNRECOGNISED"])
    )
    always = ["PyTraceBack_Here", "import_module", "import_module"]
    assert probed_functions(called, "exception") == always
    assert probed_functions(inlined, "exception") == sorted([*always, handler])
    assert probed_functions(called, "lock_wait") == ["PyEval_RestoreThread"] * 2
    assert probed_functions(inlined, "lock_wait") == ["PyEval_RestoreThread"] * 2 + [LOOP] * 2
    assert "has inlined PyTraceBack_Here" in ways_in(unrecognised)["exception"]["why_not"]


def test_each_copy_of_the_call_that_names_ruby_s_file_is_probed(build):
    once, twice = (probed_functions(build("look_alike.c", "-DRUBY", *form, "-shared", "-fPIC"), "class_load") for form in ([], ["-DCOPIED"]))
    assert twice.count("load") > once.count("load") >= 2


@pytest.mark.parametrize("name", ["python3.12", "ruby", "php-fpm8.3"])
def test_a_file_that_has_only_a_runtime_s_name_gets_a_notice(hookline, build, name):
    report = hookline.run(build("functions.c", name=name))
    assert not report.processes and "neither the probes nor the code" in report.notice("no_probes")


def test_a_modular_collector_of_ruby_gets_a_notice(hookline, build, public_folder):
    need("ruby")
    source = public_folder / "modular.c"
    source.write_text("long rb_gc_impl_gc_count(const long* objspace) { return *objspace; }\n")
    library = build(str(source), "-shared", "-fPIC", name="librubygc.other.so")
    report = hookline.run("ruby", "--disable-gems", "-e", "1", env={"LD_PRELOAD": str(library)})
    assert "gc_pause is not counted" in report.notice("event_unavailable") and "RUBY_GC_LIBRARY" in report.notice("event_unavailable")


@for_each("subject", [build for build in WITHOUT_NOTES if build.runtime in ("ruby", "cpython")])
def test_every_probe_is_at_an_instruction_that_objdump_finds_and_at_no_call(public_folder, subject):
    need("objdump")
    file = without_notes(subject, public_folder)
    offsets = {offset for way in ways_in(file).values() for offset in way["offsets"]}
    listing = execute("objdump", "--disassemble", "--file-offsets", "--section=.text", "--no-show-raw-insn", file).stdout
    address, offset = (int(number, 16) for number in re.search(r"(?m)^(\w+) <.*File Offset: 0x(\w+)\):$", listing).groups())
    instructions = {int(at, 16) - address + offset: text for at, text in re.findall(r"(?m)^ +(\w+):\t(.*)$", listing)}
    assert len(offsets) >= 8 and offsets <= instructions.keys()
    assert not [instructions[at] for at in offsets if re.match(r"(addr32 )?call|blr?\s", instructions[at])]


@for_each("subject", WITHOUT_NOTES)
def test_damaged_code_is_refused_or_analysed_but_never_fatal(public_folder, tmp_path, subject):
    file = without_notes(subject, public_folder)
    offsets = sorted({offset for way in ways_in(file).values() for offset in way["offsets"]})
    damaged = Path(shutil.copy(file, tmp_path))
    dice = random.Random(15)
    reasons = set()
    for _ in range(12):
        with damaged.open("r+b") as bytes_of_file:
            for _ in range(6):
                bytes_of_file.seek(dice.choice(offsets) + dice.randrange(-48, 48))
                bytes_of_file.write(dice.randbytes(2))
        reasons |= {way["why_not"] for way in ways_in(damaged).values() if "why_not" in way}
    assert any(re.search("cannot be decoded|leads into an instruction", reason) for reason in reasons)


@pytest.mark.parametrize("with_profile", [False, True])
def test_a_python_that_bolt_has_rewritten(hookline, public_folder, with_profile):
    """With a profile BOLT moves and splits only the functions that ran, and leaves their originals in the file."""
    need("llvm-bolt-16", "python3-config")
    (subject,) = [build for build in builds("cpython") if build.program == Path(PYTHON).resolve()][:1]
    folder = public_folder / f"bolted-{with_profile}"
    folder.mkdir()
    archive = Path(execute("/usr/bin/python3-config", "--configdir").stdout.strip()) / "libpython{}.{}.a".format(*subject.version)
    (folder / "main.c").write_text("int Py_BytesMain(int, char**);\nint main(int n, char** words) { return Py_BytesMain(n, words); }\n")
    linked, rewritten = folder / "linked", folder / "python3"
    libraries = ["-lexpat", "-lz", "-lm"]
    execute("gcc", folder / "main.c", "-no-pie", "-fno-lto", "-rdynamic", "-Wl,--emit-relocs,--whole-archive", archive, "-Wl,--no-whole-archive", *libraries, "-o", linked)
    options = ["--split-functions", "--split-all-cold", "--reorder-blocks=reverse"]
    if with_profile:
        symbols = execute("nm", linked).stdout
        hot = [name + ("/1" if kind == "t" else "") for kind, name in re.findall(r"(?m) ([tT]) (gc_collect_main|PyTraceBack_Here|PyImport_ImportModuleLevelObject)$", symbols)]
        (folder / "profile").write_text("no_lbr\n" + "".join(f"1 {name} 0 100\n" for name in hot))
        options = [*options[:2], "--reorder-blocks=ext-tsp", "--lite", f"--data={folder}/profile"]
    execute("llvm-bolt-16", linked, "-o", rewritten, *options)
    # objcopy would damage this file, so the notes only lose their name.
    rewritten.write_bytes(rewritten.read_bytes().replace(b".note.stapsdt\0", b".note.unknown\0"))
    assert {ways_in(rewritten)[event]["source"] for event in ("gc", "class_load", "exception", "lock_wait")} == {"function"}

    workload = workload_of(subject, public_folder)
    report = hookline.run(rewritten, *workload.arguments(), options=["--classes"], input="work\n", env={"PYTHONHOME": "/usr"})
    workload.check(Seen.in_report(report, "cpython"), Account(report.stdout))
