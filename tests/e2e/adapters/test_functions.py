"""An adapter that names functions, in files as compilers, strippers and optimisers leave them."""

import json
import lzma
import re
import shutil

import pytest

from harness import HOOKLINE, NO_LOSS, PROGRAMS, account_in, ask, execute, need, start

HEAD = 'runtime = "shop"\nfiles = ["functions*"]\n'
EVENTS = """
[[event]]
name = "request"
begin = "serve(ptr, i32)"
end = "serve() returns"
labels.route = "{str(arg0)}"
labels.attempt = "{arg1}"

[[event]]
name = "refusal"
begin = "parse()"
end = "parse() returns i32"
end_when = "arg0 < 0"
end_labels.status = "{arg0}"

[[event]]
name = "record"
probe = "record()"
sums.bytes = "arg6"
"""


@pytest.fixture
def adapter(tmp_path):
    def options(events=EVENTS, head=HEAD):
        (tmp_path / "shop.toml").write_text(head + events)
        return ["--adapter", tmp_path / "shop.toml"]

    return options


def check(report, account):
    served = account["served"]
    requests = {(row["labels"]["route"], row["labels"]["attempt"]): row for row in report.rows("shop.request")}
    assert {key: row["count"] for key, row in requests.items()} == {("/quick", "1"): served, ("/slow", "-1"): served, ("/broken", "-2"): served}
    assert requests["/slow", "-1"]["seconds"] >= served * 0.001
    assert report.by_label("shop.refusal", "status") == {"-22": account["refused"]}
    assert report.row("shop.record")["sums"] == {"bytes": 10 * served}
    assert (report.lost, report.codes) == (NO_LOSS, set())


def run(hookline, program, options, **settings):
    report = hookline.run(program, options=options, input="40\n", **settings)
    return report, account_in(report.stdout)


def attach(hookline, program, options):
    target = start(program)
    assert target.stdout.readline() == "ready\n"
    attached = hookline.attach(target.pid, options=options)
    account = account_in(ask(target, "40") + "\n" + target.stdout.readline())
    return attached.report(), account


@pytest.mark.parametrize("flags", ["-O2", "-O0", "-Os -no-pie -fno-pie", "-O2 -static", "-O2 -fno-asynchronous-unwind-tables", "-O2 -fstack-protector-all"])
def test_starts_ends_and_arguments_are_exact(hookline, build, adapter, flags):
    check(*run(hookline, build("functions.c", *flags.split()), adapter()))


def test_one_probe_can_tell_the_duration_of_a_span(hookline, build, adapter):
    report, account = run(hookline, build("functions.c"), adapter('[[event]]\nname = "record"\nprobe = "record()"\nduration = "arg6"\n'))
    row = report.row("shop.record")
    assert (row["count"], round(row["seconds"] * 1e9), round(row["max_seconds"] * 1e9)) == (account["served"], 10 * account["served"], 10)


def test_attach_by_each_backend(each_backend, build, adapter):
    check(*attach(each_backend, build("functions.c"), adapter()))


@pytest.mark.parametrize("compiler", ["clang", "musl-gcc"])
def test_another_compiler_or_c_library(hookline, public_folder, adapter, compiler):
    need(compiler)
    program = public_folder / f"functions-{compiler}"
    execute(compiler, "-O2", "-D_GNU_SOURCE", PROGRAMS / "functions.c", "-o", program)
    check(*attach(hookline, program, adapter()))


@pytest.fixture
def stripped(build, public_folder, request):
    """A stripped copy, and the debug file that goes with it."""
    need("objcopy")
    copy = public_folder / f"functions-{request.node.name}"
    debug = copy.with_suffix(".debug")
    execute("objcopy", "--only-keep-debug", build("functions.c", "-Wl,--build-id"), debug)
    execute("objcopy", "--strip-all", build("functions.c", "-Wl,--build-id"), copy)
    return copy, debug


def test_a_stripped_file_gets_a_notice_and_no_row(hookline, stripped, adapter):
    report, _ = run(hookline, stripped[0], adapter())
    assert "it has no symbol serve; check the spelling" in report.notice("no_probes")
    assert not report.processes


def test_symbols_in_a_compressed_section(hookline, stripped, adapter, tmp_path):
    program, debug = stripped
    (tmp_path / "table.xz").write_bytes(lzma.compress(debug.read_bytes()))
    execute("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/table.xz", program)
    check(*run(hookline, program, adapter()))


def test_a_debug_file_counts_only_with_the_same_build_id(hookline, stripped, build, adapter, tmp_path):
    program, debug = stripped
    build_id = re.search(r"Build ID: (\w+)", execute("readelf", "-n", program).stdout)[1]
    installed = tmp_path / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    installed.parent.mkdir(parents=True)
    shutil.copy(debug, installed)
    check(*run(hookline, program, adapter(), env={"HOOKLINE_DEBUG_FILES": str(tmp_path)}))
    shutil.copy(build("functions.c", "-O0", "-Wl,--build-id"), installed)
    assert "no_probes" in run(hookline, program, adapter(), env={"HOOKLINE_DEBUG_FILES": str(tmp_path)})[0].codes


@pytest.mark.parametrize(
    ("probe", "reason"),
    [
        ("inlined()", "nothing calls its function inlined"),
        ("twin_*()", "more than one symbol matches twin_*"),
        ("absent()", "it has no symbol absent"),
        ("work()", "its symbol work is no function"),
    ],
)
def test_a_function_that_cannot_be_probed_gets_a_notice_and_no_row(hookline, build, adapter, probe, reason):
    options = adapter(f'{EVENTS}\n[[event]]\nname = "other"\nprobe = "{probe}"\n')
    report, account = run(hookline, build("functions.c"), options)
    assert reason in report.notice("missing_probe") and not report.rows("shop.other")
    assert report.count("shop.record") == account["served"]
    (listed,) = [event for event in json.loads(execute(HOOKLINE, "list", "--json", build("functions.c"), *options).stdout)["files"][0]["events"] if event["name"] == "shop.other"]
    assert listed["source"] == "none" and reason in listed["why_not"]


def test_a_function_may_have_the_name_of_its_source_file(hookline, build, adapter, public_folder):
    source = shutil.copy(PROGRAMS / "functions.c", public_folder / "parse.c")
    check(*run(hookline, build(str(source), name="functions"), adapter()))


def test_an_adapter_whose_files_match_nothing_gets_a_notice(hookline, build, adapter, tmp_path):
    (tmp_path / "alias").symlink_to(build("functions.c"))
    options = adapter(head='runtime = "shop"\nfiles = ["alias"]\n')
    assert "in a file named alias" in run(hookline, tmp_path / "alias", options)[0].notice("unknown_event")
    assert "shop.request" not in execute(HOOKLINE, "list", tmp_path / "alias", *options).stdout


def test_a_fallback_is_used_only_without_the_tables_before_it(hookline, build, adapter):
    tables = "".join(
        f'[[event]]\nname = "step"\nprobe = "{function}()"\nlabels.by = "{function}"\n{more}\n'
        for function, more in [("absent", ""), ("twin_one", 'fallback = true\nlacks = "it is a guess"'), ("twin_two", "fallback = true")]
    )
    report, account = run(hookline, build("functions.c"), adapter(tables))
    assert report.by_label("shop.step", "by") == {"twin_one": account["served"]}
    assert report.codes == {"site_skipped"} and "it is a guess" in report.notice("site_skipped")


@pytest.mark.parametrize(
    ("head", "probe", "message"),
    [
        ('runtime = "shop"\n', "serve()", "name the files whose functions are meant"),
        (HEAD, "serve(", 'write "NAME()" for its start'),
        (HEAD, "serve() ends", 'or "NAME() returns"'),
        (HEAD, "serve(int)", "'int' is not a type"),
        (HEAD, "Shop::serve()", "a C++ name mangled"),
    ],
)
def test_a_slip_in_the_adapter_names_its_fix(build, adapter, head, probe, message):
    options = adapter(f'[[event]]\nname = "a"\nprobe = "{probe}"\n', head)
    result = execute(HOOKLINE, "list", build("functions.c"), *options, status=None)
    assert result.returncode != 0 and message in result.stderr
