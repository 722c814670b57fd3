"""What a kernel lacks is named by `doctor` and by a notice. Both kernels have it all, so a preloaded library hides it."""

import re
import signal

import pytest

from guest import CALLS
from harness import HOOKLINE, PROGRAMS
from machine import PROGRAMS as OWN_PROGRAMS

pytestmark = pytest.mark.long


@pytest.fixture
def lacking(build, copy):
    library = copy(build(str(OWN_PROGRAMS / "older_kernel.c"), "-shared", "-fPIC", name="older_kernel.so"))
    return lambda *features: ["env", f"LD_PRELOAD={library}", f"LACKS={','.join(features)}"]


def test_doctor_names_each_feature_that_is_missing(machine, lacking):
    checks = machine.execute(*lacking("sleepable", "find_vma", "vm_unmapped_area"), HOOKLINE, "doctor").stdout
    for line in (r"note +strings .*Linux 6\.1", r"note +libraries .*256 ms", r"note +per-file .*Linux 5\.17", "counted 100 of 100"):
        assert re.search(line, checks), checks


def test_doctor_names_the_option_that_the_verifier_refuses(machine, lacking):
    checks = machine.execute(*lacking("ringbuf_query"), HOOKLINE, "doctor", status=1).stdout
    assert re.findall(r"FAIL +verifier +for (.*?):", checks) == ["the stream"]
    assert "accepts the code for calls and their paths, serve" in checks


def test_without_sleeping_probes_an_untouched_string_is_a_loss_with_its_cause(machine, run, lacking, build, copy, folder):
    machine.shell(f"cat >{folder}/text", input=bytes(65532) + b"untouched\0")
    words = ["--adapter", copy(PROGRAMS / "foreign.toml"), "--", copy(build("foreign.c")), f"{folder}/text"]
    report = run(*words, through=lacking("sleepable"))
    # Of five strings, one is untouched and one a bad pointer. Some of the six forms may be on untouched pages too.
    assert (report.count("foreign.text"), report.count("foreign.form") + report.lost["unreadable_string"]) == (3, 6 + 2)
    assert "does not let a probe sleep" in report.notice("kernel_limit")
    assert report.count("foreign.inlined") == 300


@pytest.mark.parametrize("feature, words", [("vm_unmapped_area", "poll for libraries"), ("find_vma", "which containers share a file")])
def test_a_late_library_is_counted_and_its_notice_names_the_cause_once(serve, resident, program, plugin, build, copy, lacking, feature, words):
    punctual, target = resident(program), resident(program)
    server = serve(through=lacking(feature))
    assert server.mode() == ("per-process" if feature == "find_vma" else "per-file")
    assert target.load(plugin)
    server.once_attached(target, "plugin_gate")
    metrics = server.expect({target.pid: target.call(25)}, CALLS)
    assert (metrics.notices(pid=target.pid), metrics.notices(pid=punctual.pid)) == ({"late_attach", "kernel_limit"}, set())

    second = resident(program)
    assert second.load(copy(build("tick_module.c", "-shared", "-fPIC", name="plugin.so"), "other.so"))
    server.scrape_until(lambda metrics: "kernel_limit" in metrics.notices(pid=second.pid))
    server.process.send_signal(signal.SIGTERM)
    assert server.process.communicate()[1].count(words) == 1


def test_per_file_links_are_refused_where_inodes_cannot_be_found(machine, lacking):
    assert "Linux 5.17" in machine.execute(*lacking("find_vma"), HOOKLINE, "serve", "--attach", "per-file", status=1).stderr
