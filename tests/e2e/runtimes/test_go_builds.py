"""On every build of Go: calls, and files that are not as they should be. test_all_builds.py has the default events."""

import json
import re
import shutil
import struct
import urllib.error

import pytest

from harness import HOOKLINE, NO_LOSS, TIMEOUT, execute, need, start, wait_until
from harness.builds import AS_IS, builds, for_each
from harness.containers import Image, Node, Pod, own_network
from harness.serving import OPENER, Metrics
from harness.toolchains import compile_go
from harness.workloads import SOURCES, Account, within, workload_of

PLAIN = [build for build in builds("go") if build.form == AS_IS]
JOBS = ["--methods", "--filter", "main.job*"]


def ways_in(file):
    (listing,) = json.loads(execute(HOOKLINE, "list", "--json", file).stdout)["files"]
    return {event["name"]: event.get("why_not") or event["source"] for event in listing["events"]}


def altered(subject, public_folder, tmp_path, change):
    (program,) = workload_of(subject, public_folder).command
    content = bytearray(program.read_bytes())
    change(content)
    (tmp_path / "workload").write_bytes(content)
    (tmp_path / "workload").chmod(0o755)
    return tmp_path / "workload"


@for_each("subject", [*PLAIN, *builds("go")[-1:]])
def test_calls_are_paired_by_goroutine_through_stack_growth_and_panics(hookline, public_folder, tmp_path, subject):
    command = workload_of(subject, public_folder).command
    report = hookline.run(*command, options=[*JOBS, "--folded", tmp_path / "folded"], input="call\n")
    account = Account(report.stdout)
    assert report.by_label("method", "method") == account.by_label("method")
    assert (report.lost, report.codes) == (NO_LOSS, {"inlined"}) and "of main.jobInlined;" in report.notice("inlined")

    def seconds(name):
        return report.row("method", method=f"main.job{name}")["seconds"]

    assert seconds("Whole") >= account.counts["method_ns|main.jobWhole"] / 1e9 >= seconds("Sleep") + seconds("Recover")
    # The calls that a panic has left end where it is recovered, and not with their caller.
    assert seconds("Sleep") >= 20 * 0.005 and seconds("Recover") - seconds("Fail") >= 20 * 0.02 and seconds("Fail") > 0
    stacks = {line.split()[0].replace("main.job", "") for line in (tmp_path / "folded").read_text().splitlines()}
    assert {stack for stack in stacks if "Descend" not in stack} == {
        *("Whole", "Whole;Sleep", "Whole;Empty", "Whole;Recover", "First", "Quit"),
        *("Whole;Recover" + ";Fail" * depth for depth in (1, 2, 3, 4)),
    }


@for_each("subject", PLAIN[-1:])
def test_the_stream_has_each_call_under_its_goroutine(hookline, public_folder, tmp_path, subject):
    options = ["--methods", "--filter", "main.jobFail", "--events", "method", "--trace", tmp_path / "trace.json"]
    hookline.run(*workload_of(subject, public_folder).command, options=options, input="call\n")
    trace = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    threads = [event["tid"] for event in trace if event["name"] == "main.jobFail"]
    assert sorted(map(threads.count, set(threads))) == [4] * 20


@pytest.mark.parametrize(
    "filters, cause",
    [([], "--methods --filter 'main.*'"), (["main.jobInl*"], "has inlined main.jobInlined;"), (["jobWhole"], "none of its functions"), (["*"], "limit is 1000")],
)
@for_each("subject", PLAIN[-1:])
def test_calls_that_cannot_be_counted_get_a_notice(hookline, public_folder, subject, filters, cause):
    options = ["--methods", *(word for glob in filters for word in ("--filter", glob))]
    report = hookline.run(*workload_of(subject, public_folder).command, options=options)
    assert cause in report.notice("methods_unavailable") and report.count("gc") == 1


@for_each("subject", [*PLAIN[:1], *PLAIN[1:][-1:]])
def test_a_generic_function_is_named_as_in_a_stack_trace(hookline, public_folder, subject):
    report = hookline.run(*workload_of(subject, public_folder).command, options=["--filter", "main.twice[...]"], input="call\n")
    assert (report.count("method"), report.codes) == (Account(report.stdout).counts["generic"], set())


def table_in(content):
    """Where its index is. The records follow that."""
    (header,) = (found.start() for found in re.finditer(rb"(?s)[\xf0\xf1]\xff\xff\xff\0\0\x01\x08..\0{6}", content))
    return header + struct.unpack_from("<Q", content, header + 64)[0]


def misname_a_function(content):
    index = table_in(content)
    struct.pack_into("<I", content, index + struct.unpack_from("<I", content, index + 4)[0] + 4, 2**31 - 1)


def move_an_entry(content):
    content[table_in(content) + 8 * 200] += 1


@pytest.mark.parametrize("damage", [misname_a_function, move_an_entry])
@for_each("subject", PLAIN[-1:])
def test_a_damaged_table_costs_a_notice_and_gets_no_probe(hookline, public_folder, tmp_path, subject, damage):
    report = hookline.run(altered(subject, public_folder, tmp_path, damage), input="work\n")
    assert Account(report.stdout).counts["gc"] >= 10 and not report.processes
    assert "its table of Go functions is damaged" in report.notice("no_probes")


@for_each("subject", PLAIN[-1:])
def test_an_unknown_version_gets_what_needs_no_layout(hookline, public_folder, tmp_path, subject):
    def claim(minor):
        def change(content):
            at = content.index(b"go1.", content.rindex(b"\xff Go buildinf:"))
            content[at + 4 : at + 6] = minor

        return altered(subject, public_folder, tmp_path, change)

    report = hookline.run(claim(b"99"), input="work\n")
    account = Account(report.stdout)
    assert (report.count("gc"), report.count("exception")) == (account.counts["gc"], 100) and not report.rows("gc_pause")
    assert "knows that layout from 1.19" in report.notice("event_unavailable")
    assert "build it with Go 1.19 or later" in hookline.run(claim(b"18"), input="work\n").notice("no_probes")


@for_each("subject", [*PLAIN[:1], *PLAIN[1:][-1:]])
def test_a_program_for_arm64_offers_every_event(public_folder, subject):
    ways = ways_in(compile_go(subject.program, SOURCES / "workload.go", public_folder / f"{subject}-arm64", architecture="arm64"))
    assert "--filter" in ways.pop("method") and set(ways.values()) == {"function"} and len(ways) == 8


@for_each("subject", PLAIN[-1:])
def test_a_process_in_another_time_namespace_has_the_same_pauses(hookline, public_folder, subject):
    need("unshare")
    workload = workload_of(subject, public_folder)
    workload.command = ["unshare", "--time", "--monotonic", 10**6, *workload.command]
    workload.check(*workload.attach(hookline))


def test_the_start_of_a_container_leaves_no_series_and_no_loss(root, public_folder):
    """runc is a Go program too."""
    image = Image(public_folder / "image-true")
    image.add_program("/bin/true")
    with own_network(), Node(public_folder) as node:
        server = node.serve()
        for _ in range(5):
            container = node.run(image, ["/bin/true"], Pod())
            assert container.communicate(timeout=TIMEOUT) == ("", "") and container.returncode == 0
        metrics = server.scrape_until(lambda metrics: metrics.total("hookline_collector_followed_processes") <= 2)
    assert not [labels for _, labels, _ in metrics.samples if "command" in labels]


def test_debians_stripped_prometheus_has_the_figures_of_its_own_metrics(hookline, tmp_path):
    need("prometheus")
    program = shutil.copy(shutil.which("prometheus"), tmp_path)
    (tmp_path / "empty.yml").write_text("")

    def fetch(path):
        return OPENER.open(f"http://127.0.0.1:9090{path}", timeout=TIMEOUT).read()

    def is_ready():
        try:
            return fetch("/-/ready")
        except urllib.error.URLError:
            return False

    def own_figures():
        """Just after a collection, so that reading them starts no other."""
        fetch("/debug/pprof/heap?gc=1")
        fetch("/debug/pprof/heap?gc=1")
        metrics = Metrics(fetch("/metrics").decode())
        return metrics.total("go_gc_duration_seconds_count"), metrics.total("go_gc_duration_seconds_sum")

    with own_network():
        flags = [f"--config.file={tmp_path}/empty.yml", f"--storage.tsdb.path={tmp_path}/data", "--web.listen-address=127.0.0.1:9090"]
        target = start(program, *flags, "--log.level=error")
        wait_until(is_ready)
        count, seconds = own_figures()
        attached = hookline.attach(target.pid)
        for _ in range(200):
            fetch("/metrics")
        later_count, later_seconds = own_figures()
        report = attached.report()
    assert later_count - count >= 5 and (report.count("gc"), report.lost) == (later_count - count, NO_LOSS)
    assert report.row("gc_pause")["seconds"] == within(0.02, later_seconds - seconds)
    assert (report.processes[0]["runtime"], report.processes[0]["command"]) == ("go", "prometheus")
