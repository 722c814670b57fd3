"""`hookline serve`: its routes, the life of its series, its caps and its settings."""

import gzip
import re
import shutil
import socket
import urllib.error
import urllib.parse

import pytest

from harness import HOOKLINE, INCLUDES, ROOT, ask, execute, need, start, wait_until
from harness.serving import Metrics, Namespace, Server

TICKS = "hookline_app_tick_total"


@pytest.fixture
def cases(root, build, tmp_path):
    """A private copy, so that no other process maps it."""
    return shutil.copy(build("cases.c"), tmp_path)


def obeying(*words):
    process = start(*words)
    assert ask(process, "?") == "off"
    return process


def traced(space, *words):
    process = space.start(*words)
    wait_until(lambda: ask(process, "?") == "on")
    return process


def end(process):
    process.communicate("q\n")


def check_with_promtool(text):
    need("promtool")
    execute("promtool", "check", "metrics", input=text)


def test_a_series_is_zero_from_the_attach_and_then_exact(cases):
    target = obeying(cases, "obey")
    ask(target, "t5")
    server = Server("--pid", target.pid)
    process = {"pid": str(target.pid), "command": "cases", "runtime": "hookline"}
    assert server.scrape().series(TICKS) == [(process, 0)]
    ask(target, "t300"), ask(target, "n20")
    metrics = server.scrape()
    assert metrics.by_label(TICKS, "who") == {"main": 300, "thread": 20}
    assert (metrics.total("hookline_lost_events_total", **process), metrics.notices()) == (0, set())
    assert metrics.total("hookline_collector_traced_processes") == metrics.total("hookline_collector_info", attach="per-process") == 1
    check_with_promtool(metrics.text)
    server.stop()
    assert ask(target, "?") == "off"


def test_every_metric_of_the_collector_is_documented(cases):
    page = (ROOT / "docs/reference/metrics.md").read_text()
    names = re.findall(r"^# TYPE hookline_collector_(\w+)", Server("--pid", obeying(cases, "obey").pid).scrape().text, re.MULTILINE)
    assert names and not [name for name in names if f"`{name}`" not in page]


def test_durations_fall_into_the_buckets_that_the_targets_own_clocks_allow(cases):
    target = obeying(cases, "obey")
    server = Server("--pid", target.pid)
    print("i", file=target.stdin, flush=True)
    bounds = [[int(word) / 1e9 for word in target.stdout.readline().split()] for _ in range(200)]
    buckets = {labels["le"]: count for labels, count in server.scrape().series("hookline_app_work_duration_seconds_bucket", what="timed")}
    assert [float(top) for top in buckets] == [float(f"{step}e{power}") for power in range(-5, 1) for step in (1, 2.5, 5)] + [10, float("inf")]
    for top, count in buckets.items():
        assert sum(outer <= float(top) for _, outer in bounds) <= count <= sum(inner <= float(top) for inner, _ in bounds)


def test_spans_that_are_open_or_abandoned_get_no_duration_and_are_unpaired(cases):
    target = obeying(cases, "obey")
    earlier = Server("--pid", target.pid)
    ask(target, "b")
    server = Server("--pid", target.pid)
    assert earlier.scrape().total("hookline_lost_events_total") == 0
    for order in "edr":
        ask(target, order)
    metrics = server.scrape()
    assert metrics.by_label("hookline_app_work_duration_seconds_count", "what") == {"outer": 1, "overlapping": 1}
    assert metrics.by_label("hookline_app_request_sent_total", "status") == {"200": 15, "404": 21}
    assert metrics.by_label("hookline_lost_events_total", "reason") == {"unpaired": 1}
    end(target)
    metrics = server.scrape_until(lambda m: m.total("hookline_lost_events_total", reason="unpaired") == 4)
    assert metrics.total("hookline_collector_map_entries") == 0


def test_the_standard_hooks_have_the_standard_names(root, tmp_path):
    source = """
        #include <hookline/vm.h>
        #include <cstdio>
        using namespace hookline;
        int main() {
          for (char line[9]; fgets(line, sizeof line, stdin); puts("off"), fflush(stdout)) {
            HOOKLINE_SCOPE(vm::method, Symbol{"Main.run"});
            HOOKLINE_FIRE(vm::class_load, "Main");
            const auto token = HOOKLINE_BEGIN(vm::gc, "young");
            HOOKLINE_END(vm::gc, token, Amount{50});
          }
        }"""
    execute("g++", *INCLUDES, "-xc++", "-", "-o", tmp_path / "vm", input=source)
    target = obeying(tmp_path / "vm")
    server = Server("--pid", target.pid, "--methods")
    ask(target, ""), ask(target, "")
    metrics = server.scrape()
    assert metrics.total("hookline_method_calls_total", method="Main.run") == metrics.total("hookline_class_load_total") == 2
    assert metrics.total("hookline_gc_duration_seconds_count", collector="young") == 2
    assert metrics.total("hookline_gc_freed_bytes_total", collector="young") == 100
    assert metrics.total("hookline_method_seconds_total") > metrics.total("hookline_gc_duration_seconds_sum") > 0
    check_with_promtool(metrics.text)


def test_an_ended_process_leaves_its_last_values_and_then_goes(cases):
    target = obeying(cases, "obey")
    patient, hasty = Server("--pid", target.pid), Server("--pid", target.pid, "--linger", "100ms")
    ask(target, "t42")
    end(target)
    hasty.scrape_until(lambda m: not m.series(TICKS) and m.total("hookline_collector_series") == 0)
    assert patient.scrape().total(TICKS) == 42


def test_a_group_adds_up_its_processes_and_never_goes_down(cases):
    space = Namespace()
    server = space.serve("--group-by", "command")
    total = 0
    for ticks in (100, 20, 3):
        job = traced(space, cases, "obey")
        ask(job, f"t{ticks}")
        total += ticks
        assert server.scrape().total(TICKS) == total
        end(job)
        assert server.scrape().series(TICKS, who="main") == [({"command": "cases", "runtime": "hookline", "who": "main"}, total)]


def test_a_flood_of_labels_hits_only_that_processes_cap(cases):
    flooder, bystander = obeying(cases, "obey"), obeying(cases, "obey")
    server = Server("--pid", flooder.pid, "--pid", bystander.pid, "--max-series", "1000", "--max-overhead", "off")
    ask(flooder, "m100000")
    server.scrape()
    ask(bystander, "m50")
    metrics = server.scrape()
    assert metrics.total(TICKS, pid=flooder.pid) == 100_000
    assert metrics.total(TICKS, pid=flooder.pid, overflow="true") > 99_000
    assert metrics.by_label(TICKS, "who", pid=bystander.pid) == {f"label {number}": 1 for number in range(50)}
    assert len([name for name, labels, _ in metrics.samples if "pid" in labels]) == metrics.total("hookline_collector_series") <= 1000


def test_processes_past_the_cap_share_an_overflow_series(cases):
    targets = [obeying(cases, "obey") for _ in range(8)]
    server = Server("--pid", ",".join(str(target.pid) for target in targets), "--max-series", "200")
    for target in targets:
        ask(target, "t10")
    metrics = server.scrape()
    assert metrics.total(TICKS) == 80
    assert [labels for labels, _ in metrics.series(TICKS) if "pid" not in labels] == [{"overflow": "true"}]
    check_with_promtool(metrics.text)


def test_a_flood_of_open_spans_does_not_cost_the_others_their_durations(cases):
    flooder, bystander = obeying(cases, "obey"), obeying(cases, "obey")
    server = Server("--pid", flooder.pid, "--pid", bystander.pid, "--max-overhead", "off")
    for _ in range(2):
        ask(flooder, "o70000")
        server.scrape_until(lambda m: m.total("hookline_collector_map_entries", map="spans") < 40_000)
    for target, order in ((flooder, "o70000"), (bystander, "b"), (bystander, "e")):
        ask(target, order)
    assert server.scrape().total("hookline_app_work_duration_seconds_count", pid=bystander.pid) == 1
    ask(flooder, "w10")
    end(flooder)
    metrics = server.scrape_until(lambda m: m.total("hookline_lost_events_total") > 10)
    assert metrics.total("hookline_lost_events_total") + metrics.total("hookline_app_work_duration_seconds_count", pid=flooder.pid) == 3 * 70_000 + 10


def test_a_file_with_too_many_sites_costs_only_its_process(cases, tmp_path):
    notes = "\n".join(f"STAP_PROBE1(foreign, form, {number});" for number in range(5000))
    source = f"#include <sys/sdt.h>\n#include <stdio.h>\nint main(void) {{ puts(\"off\"); fflush(stdout); getchar(); getchar(); getchar(); {notes} }}"
    execute("gcc", "-xc", "-", "-o", tmp_path / "greedy", input=source)
    space = Namespace()
    server = space.serve("--adapter", ROOT / "tests/programs/foreign.toml")
    greedy = space.start(tmp_path / "greedy")
    server.scrape_until(lambda m: "attach_failed" in m.notices(pid=greedy.inner_pid))
    ask(traced(space, cases, "obey"), "t5")
    assert server.scrape().total(TICKS) == 5


def test_label_text_stays_text(cases, tmp_path):
    texts = {'a"b\\c} 1': 'a"b\\c} 1', "x\nhookline_fake 1": "x\nhookline_fake 1", "\x1b[31m\r": "\\x1b[31m\\x0d", "\udcff\udcfe": "\ufffd\ufffd"}
    target = obeying(shutil.copy(cases, tmp_path / 'na"me\x1b'), "obey", *texts, "")
    server = Server("--pid", target.pid)
    ask(target, "a")
    metrics = server.scrape()
    assert metrics.by_label(TICKS, "who", command='na"me\\x1b') == {None: 1, **{text: 1 for text in texts.values()}}
    assert "\x1b" not in metrics.text and not metrics.series("hookline_fake")
    check_with_promtool(metrics.text)


def test_the_routes(cases):
    server = Server("--pid", obeying(cases, "obey").pid)
    assert [server.get(path).status for path in ("/healthz", "/readyz", "/metrics?x=1", "/")] == [200] * 4
    with pytest.raises(urllib.error.HTTPError, match="404"):
        server.get("/other")
    packed = server.get("/metrics", {"Accept-Encoding": "deflate, gzip"})
    assert packed.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert Metrics(gzip.decompress(packed.read()).decode()).total(TICKS) == 0


def test_it_listens_on_loopback_unless_told_otherwise(cases):
    own_network = ["unshare", "-n", "sh", "-c", 'busybox ip link set lo up; exec "$@"', "-"]
    need("busybox")
    assert Server("--pid", obeying(cases, "obey").pid, listen=(), through=own_network).url == "http://127.0.0.1:9464"


def test_slow_silent_and_garbled_clients_hold_up_no_scrape(cases):
    target = obeying(cases, "obey")
    server = Server("--pid", target.pid)
    ask(target, "m1000")
    address = urllib.parse.urlsplit(server.url)
    clients, at_rest = [], server.scrape().total("hookline_collector_open_descriptors")
    for start_of_request in [b"", b"GET /metrics HTTP/1.1\r\nHost:", b"\x00\xff\r\n\r\n"] * 100 + [b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n"] * 20:
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        client.connect((address.hostname, address.port))
        client.sendall(start_of_request)
        clients.append(client)
    metrics = server.scrape()
    assert metrics.total(TICKS) == 1000
    assert metrics.total("hookline_collector_open_descriptors") < at_rest + 140  # it keeps 128 connections
    server.stop()


def test_a_flag_beats_a_variable_and_that_beats_the_file(cases, tmp_path):
    target = obeying(cases, "obey")
    settings = '\ufeffexe = "/no/such/file"\r\nmax_series = 1000\r\nk8s-pod = "file"\r\nk8s_namespace = "file"\r\ngroup_by = ["command"]\r\nevents = ["app.tick"]\r\n'
    (tmp_path / "settings.toml").write_bytes(settings.encode())
    variables = {"CONFIG": f"{tmp_path}/settings.toml", "PID": str(target.pid), "K8S_POD": "variable", "K8S_NAMESPACE": "variable", "PORT": "tcp://10.0.0.1:9464"}
    metrics = Server("--k8s-pod", "flag", env={f"HOOKLINE_{name}": value for name, value in variables.items()}).scrape()
    assert metrics.series(TICKS) == [({"command": "cases", "runtime": "hookline", "k8s_pod": "flag", "k8s_namespace": "variable"}, 0)]
    assert (metrics.total("hookline_collector_series_limit"), metrics.series("hookline_app_view_total")) == (1000, [])


def test_the_settings_in_the_docs_are_accepted(cases, tmp_path):
    (text,) = re.findall(r"```toml settings\n(.*?)```", (ROOT / "docs/reference/commands.md").read_text(), re.DOTALL)
    (tmp_path / "settings.toml").write_text(text)
    Server("--pid", obeying(cases, "obey").pid, "--config", tmp_path / "settings.toml").stop()


@pytest.mark.parametrize(
    "words, variables, text, message",
    [
        (["--listen", "::1:80"], {}, "", "'::1:80' is not an address"),
        (["--listen", "127.0.0.1:99999"], {}, "", "not an address"),
        (["--group-by", "comand"], {}, "", "cannot group by 'comand'"),
        (["--linger", "5"], {}, "", "bad duration '5'"),
        (["--exe", "/bin/sh"], {}, "", "one scope only"),
        ([], {"HOOKLINE_LISTN": ":1"}, "", "did you mean HOOKLINE_LISTEN?"),
        ([], {"HOOKLINE_MAX_SERIES": "many"}, "", "HOOKLINE_MAX_SERIES: --max-series: 'many' is not a whole number"),
        ([], {"HOOKLINE_METHODS": "perhaps"}, "", "HOOKLINE_METHODS"),
        ([], {}, '\nlisen = "a"', "settings.toml:2: key 'lisen': unknown key; did you mean listen?"),
        ([], {}, "[serve]", "the keys are pid, children, cgroup"),
        ([], {}, 'names = "otl"', "settings.toml:1: key 'names'"),
        ([], {}, 'listen = ["a", "b"]', "takes one value"),
        ([], {}, "listen = 127.0.0.1:9464", "settings.toml:1: not valid TOML"),
    ],
)
def test_a_mistake_in_the_settings_is_named(cases, tmp_path, words, variables, text, message):
    (tmp_path / "settings.toml").write_text(text)
    scope = ["--pid", obeying(cases, "obey").pid]
    assert message in execute(HOOKLINE, "serve", *scope, "--config", tmp_path / "settings.toml", *words, env=variables, status=2).stderr


def test_a_port_in_use_is_named(cases):
    target = obeying(cases, "obey")
    address = Server("--pid", target.pid).url.removeprefix("http://")
    message = execute(HOOKLINE, "serve", "--pid", target.pid, "--listen", address, status=1).stderr
    assert f"cannot listen on {address}: address already in use" in message and "--listen" in message


def test_it_serves_with_its_standard_output_closed_and_nobody_reading_its_log(cases):
    target = obeying(cases, "obey")
    server = Server("--pid", target.pid, through=["sh", "-c", 'exec "$@" >&-', "-"])
    server.process.stderr.close()
    ask(target, "f")
    server.scrape_until(lambda m: m.notices() == {"children_not_counted"})
    assert server.scrape().total(TICKS) == 10
