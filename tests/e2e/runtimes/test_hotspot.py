"""Counts on Debian's HotSpot equal its own accounts."""

import collections
import json
import os
import re

import pytest

from harness import HOOKLINE, PROGRAMS, account_in, execute, need, start


@pytest.fixture(scope="module")
def java(public_folder):
    need("java", "javac")
    execute("javac", "-d", public_folder / "classes", PROGRAMS / "Account.java")
    return lambda mode, *flags: ["java", *flags, "-cp", public_folder / "classes", "Account", mode]


@pytest.mark.parametrize("collector", ["SerialGC", "ParallelGC", "G1GC", "ZGC", "ShenandoahGC"])
def test_hotspot_collections_equal_the_mxbeans_and_class_loads_the_log(each_backend, java, tmp_path, collector):
    log = tmp_path / "classes.log"
    flags = [f"-XX:+Use{collector}", "-Xmx96m", f"-Xlog:class+load:file={log}:none"]
    report = each_backend.run(*java("collections", *flags), options=["--classes"])

    beans = {name: count for name, count in account_in(report.stdout).items() if count and not name.endswith("Pauses")}
    assert sum(beans.values()) > 2
    assert report.by_label("gc", "collector") == beans
    # The log writes a hidden class's suffix after a slash, and the probe after a plus.
    logged = collections.Counter(line.split()[0].replace("/0x", "+0x") for line in log.read_text().splitlines())
    assert report.by_label("class_load", "class") == logged
    (process,) = report.processes
    assert (process["command"], process["runtime"], report.codes) == ("java Account", "hotspot", {"stale_gauge"} if collector == "ZGC" else set())
    assert 0 < process["gc_pause_fraction"] < 1
    assert report.count("compile") > 0


def test_hotspot_pauses_cover_the_gc_log(hookline, java, tmp_path):
    report = hookline.run(*java("collections", "-XX:+UseG1GC", "-Xmx256m", f"-Xlog:gc:file={tmp_path}/gc.log"))
    logged = [float(time) / 1000 for time in re.findall(r"Pause.* ([\d.]+)ms", (tmp_path / "gc.log").read_text())]
    # This log leaves out a safepoint whose collection turned out to be needless.
    assert report.row("gc_pause")["count"] >= len(logged) > 0
    assert report.row("gc_pause")["seconds"] >= 0.99 * sum(logged)


def test_hotspot_names_outside_the_basic_plane_stay_apart(hookline, tmp_path):
    """The JVM's strings are modified UTF-8."""
    need("java", "javac")
    unicode = {"LC_ALL": "C.UTF-8"}
    execute("javac", "-d", tmp_path, PROGRAMS / "FarNames.java", env=unicode)
    jvm = start("java", "-XX:+DTraceMethodProbes", "-cp", tmp_path, "FarNames", env={**os.environ, **unicode})
    jvm.stdout.readline()
    stream, folded = tmp_path / "stream.json", tmp_path / "calls.folded"
    options = ["--methods", "--classes", "--max-overhead", "off", "--folded", folded, "--follow=json", "--follow-to", stream]
    attached = hookline.attach(jvm.pid, options=options)
    jvm.communicate("\n")
    report = attached.report(interrupt=False)

    calls = {"FarNames.𝔸": 3, "FarNames.𝔹": 5, "FarNames.café": 1}
    assert calls.items() <= report.by_label("method", "method").items()
    assert {"FarNames$𐐀": 1, "FarNames$𐐁": 1}.items() <= report.by_label("class_load", "class").items()
    assert "FarNames.café;FarNames.𝔹 " in folded.read_text("utf-8")
    events = [json.loads(line) for line in stream.read_bytes().splitlines()]
    streamed = collections.Counter(event["fields"].get("method") for event in events if event["thread"] == "t🙂")
    assert calls.items() <= streamed.items()


def test_hotspot_calls_equal_the_loop_behind_a_wrapper_and_under_exceptions(each_backend, java):
    wrapper = ["sh", "-c", '"$@"; true', "-"]
    report = each_backend.run(*wrapper, *java("calls"), options=["--methods"], env={"JAVA_TOOL_OPTIONS": "-Dkept=yes"})
    calls = report.by_label("method", "method")
    assert (calls["Account.step"], calls["Account.fibonacci"], calls["Account.fail"]) == (30_000, 1973, 1000)
    assert "timed_fraction" not in report.row("method", method="Account.calls")
    assert "-XX:+DTraceMethodProbes" in report.notice("switch_set")
    assert "-Dkept=yes" in report.stderr


def test_a_recursive_hotspot_call_keeps_its_own_start_when_the_inner_one_throws(hookline, tmp_path):
    need("java", "javac")
    execute("javac", "-d", tmp_path, PROGRAMS / "Unwinds.java")
    report = hookline.run("java", "-Xbatch", "-XX:TieredStopAtLevel=1", "-cp", tmp_path, "Unwinds", options=["--methods"])
    row = report.row("method", method="Unwinds.visit")
    assert row["count"] == 6002 and row["max_seconds"] >= 0.2 and "timed_fraction" not in row


def test_without_holding_hotspots_switches_come_from_one_file_which_yields_to_the_users(hookline, java, public_folder):
    """A JVM that was built without probes does not start if they are options."""

    def flags_set(env):
        options = ["--no-hold", "--events", "method,hotspot.monitor_contended"]
        report = hookline.run("java", "-XX:+PrintFlagsFinal", "-version", options=options, env=env)
        (picked_up,) = re.findall(r"Picked up JAVA_TOOL_OPTIONS: (.*)", report.stderr)
        assert "-XX:+DTrace" not in picked_up and "switch_off" not in report.codes
        return set(re.findall(r"(\w+) += true .*\{config file\}", report.stdout))

    assert flags_set({}) == {"DTraceMethodProbes", "DTraceMonitorProbes"}
    (own := public_folder / "own.flags").write_text("+ExitOnOutOfMemoryError\n")
    assert flags_set({"JAVA_TOOL_OPTIONS": f"-XX:Flags={own}"}) == {"ExitOnOutOfMemoryError"}


def test_a_switch_that_the_program_overrides_is_not_taken_for_zero_calls(hookline, java):
    report = hookline.run(*java("calls", "-XX:-DTraceMethodProbes"), options=["--methods"])
    assert "overridden" in report.notice("methods_off")


def test_hotspot_offers_threads_safepoints_and_monitors_on_request(hookline, java):
    report = hookline.run(*java("contention"), options=["--events", "hotspot.monitor_contended,hotspot.*"])
    assert report.count("hotspot.monitor_contended", **{"class": "java.lang.Object"}) == 5
    assert report.count("hotspot.thread_stop") >= 5
    assert report.count("hotspot.safepoint") > 0
    assert not report.rows("gc")


def test_attach_counts_from_then_on_and_names_the_switch(each_backend, java):
    jvm = start(*java("wait", "-XX:+UseSerialGC", "-Xms256m"))
    jvm.stdout.readline()
    doctor = execute(HOOKLINE, "doctor", "--pid", jvm.pid).stdout
    assert "method needs a switch: start the JVM with -XX:+DTraceMethodProbes" in doctor
    assert "adapter hotspot" in execute(HOOKLINE, "list", "--pid", jvm.pid).stdout

    attached = each_backend.attach(jvm.pid, options=["--methods"])
    jvm.communicate("\n")
    report = attached.report(interrupt=False)
    assert report.by_label("gc", "collector") == {"MarkSweepCompact": 3}
    assert "-XX:+DTraceMethodProbes" in report.notice("methods_off")
    assert not report.rows("method")
