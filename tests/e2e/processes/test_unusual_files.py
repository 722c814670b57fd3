"""Files that an optimiser has rewritten, and files for 32-bit machines."""

import platform

import pytest

from harness import HOOKLINE, RUNTIME, execute, need, start
from harness.bakery import assert_the_bakerys_counts

BOLT = "/usr/lib/llvm-16/bin/llvm-bolt"
UNSUPPORTED = "32-bit is not supported"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these files are for x86")


def test_a_program_that_bolt_has_rewritten_is_exact(anybody, build):
    need(BOLT)
    program = build("bakery.c", *RUNTIME, "-lstdc++", "-Wl,--emit-relocs")
    rewritten = program.with_suffix(".bolt")
    if not rewritten.exists():
        execute(BOLT, program, "-o", rewritten)
    report = anybody.run(rewritten, options=["--methods"])
    assert_the_bakerys_counts(report)
    assert report.codes == set()


@pytest.fixture
def narrow(build):
    return build("narrow.s", "-m32", "-nostdlib", "-static")


@pytest.mark.parametrize("command", ["list", "script"])
def test_a_32_bit_file_with_probes_is_refused_for_that_reason(narrow, command):
    assert UNSUPPORTED in execute(HOOKLINE, command, narrow, status=1).stderr


def test_a_32_bit_file_without_probes_is_listed_with_that_reason(narrow, tmp_path):
    execute("objcopy", "--remove-section=.note.stapsdt", narrow, tmp_path / "plain")
    assert UNSUPPORTED in execute(HOOKLINE, "list", tmp_path / "plain").stdout


def test_a_32_bit_process_with_probes_gets_a_notice(hookline, narrow):
    try:
        target = start(narrow)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    assert target.stdout.readline() == "ready\n"
    assert UNSUPPORTED in execute(HOOKLINE, "list", "--pid", target.pid).stdout
    for report in (hookline.attach(target.pid).report(), hookline.run(narrow), hookline.run("sh", "-c", f"{narrow}; true")):
        assert UNSUPPORTED in report.notice("unreadable_file")
