"""Every scraper gets the whole increase, and the shipped alerts fire for what happened and for nothing else."""

import shutil
from types import SimpleNamespace

import pytest

from harness import INCLUDES, PROGRAMS, ask, execute, need, start, stop_all, wait_until
from harness.containers import own_network, when_ready
from harness.prometheus import Prometheus
from harness.serving import Namespace, Server

TICKS = "hookline_app_tick_total"

# Each line of input has the number of a method, and how often to call it.
CALLER = """
    #include <hookline/vm.h>
    #include <cstdio>
    int main() {
      using hookline::Symbol;
      const Symbol names[] = {Symbol{"a"}, Symbol{"b"}, Symbol{"c"}};
      for (int method, calls; scanf("%d %d", &method, &calls) == 2; puts("done"), fflush(stdout)) {
        while (calls-- > 0) { HOOKLINE_SCOPE(hookline::vm::method, names[method]); }
      }
    }"""


def traced(space, *words):
    process = space.start(*words)
    wait_until(lambda: ask(process, "?") == "on")
    return process


def rise_of(selector):
    """What increase() gives before it extrapolates, for series that are never reset."""
    return f"sum(max_over_time({selector}[10m]) - min_over_time({selector}[10m]))"


@pytest.fixture(scope="class")
def site(build, tmp_path_factory):
    """Four collectors under two Prometheus servers, which have one address. Everything happens here, so that the tests wait together."""
    need("prometheus", "java", "javac")
    folder = tmp_path_factory.mktemp("site")
    programs = {name: shutil.copy(build("cases.c"), folder / name) for name in ("lasting", "ending", "forking")}
    execute("javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, PROGRAMS / "Stalled.java")
    execute("g++", *INCLUDES, "-xc++", "-", "-o", folder / "caller", input=CALLER)
    with own_network():
        try:
            space, busy_space, caller = Namespace(), Namespace(), start(folder / "caller")
            ask(caller, "0 0")
            no_timed_safepoints = ["-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0"]
            jvm = when_ready(start("java", "-Xbatch", "-XX:+UseSerialGC", *no_timed_safepoints, "-cp", folder, "Stalled"))
            servers = {
                "host": space.serve("--linger", "100ms"),
                "busy": busy_space.serve("--events", "app.tick"),
                "jvm": Server("--pid", jvm.pid),
                "methods": Server("--pid", caller.pid, "--methods", "--max-process-series", "12", "--max-overhead", "off"),
            }
            targets = {name: server.url.removeprefix("http://") for name, server in servers.items()}
            pair = [Prometheus(tmp_path_factory.mktemp("prometheus"), targets, address=f"127.0.0.1:{port}") for port in (9090, 9091)]
            lasting, ending = (traced(space, programs[name], "obey") for name in ("lasting", "ending"))
            forking = traced(busy_space, programs["forking"], "obey")
            for prometheus in pair:
                prometheus.query_until("sum(count_over_time(hookline_collector_info[1m]) > bool 1) == 4")

            # Two methods have places, so each third one displaces another.
            calls = 0
            for number in range(6):
                ask(caller, f"{number % 3} {10 * 4**number}")
                calls += 10 * 4**number
                servers["methods"].scrape()
            ask(lasting, "t500"), ask(ending, "t500"), ask(forking, "k300")
            ending.communicate("q\n")
            execute(*busy_space.enter, "sh", "-c", "for _ in $(seq 250); do /bin/true; done")
            waits = {request: int(ask(jvm, request)) / 1000 for request in ("gc", "dump")}
            yield SimpleNamespace(pair=pair, calls=calls, waits=waits)
        finally:
            stop_all()


@pytest.mark.alone
class TestUnderTwoPrometheusServers:
    @pytest.mark.parametrize("command", ["lasting", "ending"])
    def test_each_has_the_whole_increase(self, site, command):
        for prometheus in site.pair:
            prometheus.query_until(rise_of(f'{TICKS}{{command="{command}"}}'), lambda rows: rows == [({}, 500)])

    def test_each_has_every_call_of_methods_that_displace_each_other(self, site):
        for prometheus in site.pair:
            prometheus.query_until(rise_of('hookline_method_calls_total{retired=""}'), lambda rows: rows == [({}, site.calls)])
            prometheus.query_until('hookline_method_calls_total{retired="true"}')

    def test_short_forks_are_counted_or_are_a_loss_that_raises_the_alert(self, site):
        prometheus = site.pair[0]
        counted, lost = rise_of(f'{TICKS}{{who="brief"}}'), rise_of('hookline_lost_events_total{reason="short_fork", command="forking"}')
        prometheus.query_until(f"({counted} or vector(0)) + {lost} >= 300")
        assert prometheus.query(lost)[0][1] <= 300
        alerts = prometheus.query_until('ALERTS{alertname="HooklineEventsLost", alertstate="firing", reason!="slow_attach"}')
        # Neither the programs that started late and lived on, nor the short ones that have no probes.
        assert {(labels["command"], labels["reason"]) for labels, _ in alerts} == {("forking", "short_fork")}

    def test_a_jvm_that_waits_for_a_safepoint_raises_the_alert(self, site):
        prometheus = site.pair[0]
        firing = 'ALERTS{alertname="HooklineGcPauseLong", alertstate="firing", command="java Stalled"}'
        prometheus.query_until(firing, lambda rows: {labels.get("operation") for labels, _ in rows} == {None, "ThreadDump"})
        for event, waited in (("gc_pause", site.waits["gc"]), ("vm_pause", site.waits["dump"])):
            prometheus.query_until(f'sum(hookline_{event}_duration_seconds_sum{{node="jvm"}}) > {0.8 * waited}')
        prometheus.query_until('process:hookline_stopped_seconds:rate5m > process:hookline_gc_pause_seconds:rate5m{node="jvm"}')


@pytest.mark.alone
def test_a_scraper_that_is_replaced_and_returns_counts_nothing_twice(root, build):
    target = start(build("cases.c"), "obey")
    ask(target, "?")
    server = Server("--pid", target.pid)
    stored = []

    def scrape_as(name):
        stored.append(server.scrape({"X-Prometheus-Scrape-Timeout-Seconds": "0.05", "User-Agent": name}).total(TICKS, who="main"))
        return stored[-1]

    scrape_as("first"), scrape_as("second")
    ask(target, "t500")
    assert server.scrape().total(TICKS) == 500  # curl need not wait
    wait_until(lambda: scrape_as("second") == 500)
    scrape_as("first"), scrape_as("first")
    samples = [value for value in stored if value is not None]
    assert samples[0] == 0 and samples == sorted(samples)
