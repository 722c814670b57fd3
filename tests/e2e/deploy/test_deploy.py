"""The files in deploy/ pass their own tools' checks, and a real Prometheus gets the programs' own counts."""

import contextlib
import http.server
import json
import re
import shutil
import threading
from types import SimpleNamespace

import pytest

from harness import HOOKLINE, ROOT, execute, need
from harness.builds import AS_IS, debian_build
from harness.containers import DEPLOY, Manifest, Node, Pod, Unit, application_image, libraries_of, own_network, when_ready, work, yaml
from harness.prometheus import Prometheus
from harness.serving import Namespace
from harness.workloads import Running, workload_of

RULE_TESTS = sorted(ROOT.glob("tests/e2e/deploy/*_test.yml"))
RULE_FILES = [DEPLOY / "prometheus/recording.yml", DEPLOY / "prometheus/alerts.yml"]
RULES = [rule for file in RULE_FILES for group in yaml.safe_load(file.read_text())["groups"] for rule in group["rules"]]
LOSSES = "process:hookline_losses:increase10m"  # empty while nothing is lost
DASHBOARD = json.loads((DEPLOY / "grafana/hookline.json").read_text())


def test_the_container_file_installs_every_library_and_what_otlp_needs():
    need("dpkg-query")
    last_stage = (DEPLOY / "Containerfile").read_text().split("\nFROM ")[-1]
    installed = set(re.search(r"--no-install-recommends([^&]*)", last_stage)[1].split())
    patterns = ["*/" + "/".join(library.split("/")[-2:]) for library in libraries_of(HOOKLINE)]
    linked = set(re.findall(r"^([^:\s]+):", execute("dpkg-query", "--search", *patterns).stdout, re.MULTILINE))
    listing = execute("dpkg-query", "--show", "--showformat=${Package} ${Pre-Depends}, ${Depends}\n").stdout
    depends = {package: re.findall(r"(?:^|, )([\w.+-]+)", rest) for package, rest in (line.split(" ", 1) for line in listing.splitlines())}
    brought_in, pending = set(), list(installed)
    while pending:
        if (package := pending.pop()) not in brought_in:
            brought_in.add(package)
            pending += depends.get(package, [])
    assert "libbpf1" in linked and linked <= brought_in
    assert {"libcapstone4", "libcurl4", "liblzma5", "libmicrohttpd12", "ca-certificates"} <= installed


@pytest.mark.parametrize("name, further", [("daemonset", set()), ("sidecar", {"SYS_RESOURCE"})])
def test_a_manifest_has_few_capabilities_and_no_more_of_the_host_than_it_needs(name, further):
    manifest = Manifest(name)
    needed = {"BPF", "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH", "DAC_OVERRIDE"} | further
    assert set(manifest.security["capabilities"]["add"]) == needed
    assert set(Manifest(name, older_kernels=True).security["capabilities"]["add"]) == needed | {"SYS_ADMIN"}
    assert not manifest.security.get("privileged") and not {"hostNetwork", "hostIPC", "volumes"} & manifest.pod.keys()
    assert manifest.security["seccompProfile"] == {"type": "RuntimeDefault"}
    assert manifest.container["image"] == "hookline:" + execute(HOOKLINE, "--version").stdout.split()[-1]

    labels = manifest.workload["spec"]["template"]["metadata"]["labels"].items()
    monitor = yaml.safe_load((DEPLOY / "kubernetes/podmonitor.yaml").read_text())["spec"]
    assert manifest.workload["spec"]["selector"]["matchLabels"].items() <= labels
    assert monitor["selector"]["matchLabels"].items() <= labels
    assert monitor["podMetricsEndpoints"][0]["port"] == manifest.container["ports"][0]["name"]


def test_only_chosen_namespaces_may_reach_the_daemonset():
    documents = {document["kind"]: document for document in yaml.safe_load_all((DEPLOY / "kubernetes/daemonset.yaml").read_text())}
    policy, workload = documents["NetworkPolicy"], documents["DaemonSet"]
    assert policy["metadata"]["namespace"] == workload["metadata"]["namespace"]
    assert policy["spec"]["podSelector"] == workload["spec"]["selector"]
    (rule,) = policy["spec"]["ingress"]
    assert rule["from"] and all(peer["namespaceSelector"] for peer in rule["from"])
    assert rule["ports"] == [{"port": Manifest("daemonset").container["ports"][0]["name"]}]


@pytest.mark.parametrize("older_kernels, most_exposure", [(False, 30), (True, 35)])
def test_systemd_accepts_the_unit_and_rates_it_hardened(tmp_path, older_kernels, most_exposure):
    need("systemd-analyze")
    unit = tmp_path / "hookline.service"
    unit.write_text(Unit().text.replace("ExecStart=hookline", f"ExecStart={HOOKLINE}"))
    if older_kernels:
        (tmp_path / "hookline.service.d").mkdir()
        shutil.copy(DEPLOY / "systemd/older-kernels.conf", tmp_path / "hookline.service.d")
    assert "hookline" not in execute("systemd-analyze", "verify", unit).stderr
    rating = execute("systemd-analyze", "security", "--offline=yes", f"--threshold={most_exposure}", "--json=short", unit)
    denied = {row["json_field"] for row in json.loads(rating.stdout) if row["set"]}
    assert ("CapabilityBoundingSet_CAP_SYS_ADMIN" in denied) != older_kernels
    # These narrow /proc, or block openat2.
    assert not denied & {"ProtectProc", "ProcSubset", "PrivateUsers", "RestrictSUIDSGID"}


def test_the_unit_has_its_account_and_cannot_take_over_other_processes(tmp_path):
    need("systemd-analyze", "systemd-sysusers")
    (tmp_path / "etc").mkdir()
    created = execute("systemd-sysusers", "--dry-run", "--root", tmp_path, DEPLOY / "systemd/sysusers.conf").stderr
    assert f"Creating user '{Unit().values('User')[0]}'" in created
    calls = Unit().allowed_calls()
    assert {"bpf", "perf_event_open", "openat2", "capset", "process_vm_writev", "pidfd_open", "pidfd_getfd", "close_range", "unshare"} <= calls and not {"ptrace", "process_vm_readv", "open_by_handle_at"} & calls


def test_promtool_accepts_the_rules_and_every_alert_fires_in_their_tests():
    need("promtool")
    execute("promtool", "check", "rules", "--lint-fatal", *RULE_FILES)
    execute("promtool", "test", "rules", *RULE_TESTS)
    cases = [case for file in RULE_TESTS for test in yaml.safe_load(file.read_text())["tests"] for case in test.get("alert_rule_test", [])]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == {rule["alert"] for rule in RULES if "alert" in rule}


def test_no_alert_or_panel_mixes_two_services_that_have_one_command():
    targets = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    expressions = [each["expr"] for each in targets + [rule for rule in RULES if "alert" in rule]]
    groupings = [labels for expression in expressions for labels in re.findall(r" by \((.*?)\)", expression)]
    assert not [labels for labels in groupings + [target.get("legendFormat", "") for target in targets] if "command" in labels and "service" not in labels]


def test_the_alerts_and_their_notice_codes_are_documented():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    codes = {code for rule in RULES for choice in re.findall(r'code[=!]~"(.*?)"', rule["expr"]) for code in choice.split("|")}
    assert codes and all(f"`{code}`" in (ROOT / "docs/troubleshooting.md").read_text() for code in codes)
    assert not [rule["alert"] for rule in RULES if "alert" in rule and rule["alert"] not in pages]


@contextlib.contextmanager
def pod_info_server(pod, name):
    """Stands in for kube-state-metrics."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = f'kube_pod_info{{namespace="retail",pod="{name}",uid="{pod.uid}",node="one"}} 1\n'
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="class")
def fleet(public_folder, build, tmp_path_factory):
    """Three nodes under one Prometheus. The first runs four runtimes, the second has the optional metrics, and the third Go and Node.js."""
    need("prometheus", "promtool")
    pod = Pod()
    with own_network(), Node(public_folder) as one, Node(public_folder) as two, pod_info_server(pod, "shop-7d9") as pod_info:
        addresses = {"one": "127.0.0.1:9464", "two": "[::1]:9464", "three": "127.0.0.3:9464"}
        prometheus = Prometheus(tmp_path_factory.mktemp("prometheus"), addresses, pod_info)
        image = application_image(public_folder, build)
        jvm, python, ruby, php, shop = image.programs.values()

        targets = []

        def run(program, contained):
            process = when_ready(one.run(image, program.words, pod)) if contained else one.run_bare(image, program)
            targets.append(SimpleNamespace(program=program, process=process, pid=one.pid_of(process) if contained else process.inner_pid))

        # These collect while they start, so their counts begin at a known point only if they start first.
        run(python, contained=False)
        run(ruby, contained=True)
        server = one.serve(listen=("--listen", addresses["one"]))
        run(jvm, contained=True)
        run(php, contained=False)
        run(shop, contained=True)
        with_methods = two.run_bare(image, php, USE_ZEND_DTRACE=1)
        two.serve("--methods", "--otlp-endpoint", "http://127.0.0.1:4318", listen=("--listen", addresses["two"]))
        three = Namespace()
        others = [Running(three.start("env", f"OTEL_SERVICE_NAME={runtime}-shop", *workload_of(debian_build(runtime, AS_IS), public_folder).command)) for runtime in ("go", "node")]
        three.serve("--events", "gc*,class_load,exception,loop_stall,heap*,go.*,node.*", listen=("--listen", addresses["three"]))

        for target in targets:
            target.selector = f'{{node="one", pid="{target.pid}", runtime="{target.program.runtime}"}}'
            prometheus.query_until(target.program.zero_series + target.selector)
        prometheus.query_until('hookline_exception_total{node="two"}')
        for target in targets:
            target.account = work(target.process, 1 if target.program is shop else 150)
        work(with_methods, 10)
        for other in others:
            other.work()
        yield SimpleNamespace(prometheus=prometheus, server=server, pod=pod, targets={target.program.runtime: target for target in targets})


@pytest.mark.alone
class TestUnderPrometheus:
    @pytest.mark.parametrize("runtime", ["hotspot", "cpython", "ruby", "php", "hookline"])
    def test_promql_returns_the_programs_own_counts(self, fleet, runtime):
        target = fleet.targets[runtime]
        label = target.program.label
        fleet.prometheus.query_until(
            f"sum by ({label}) ({target.program.metric}{target.selector}) > 0",
            lambda rows: {labels.get(label): value for labels, value in rows} == target.account,
        )

    def test_increase_sees_the_first_event_of_a_labelled_series(self, fleet):
        assert fleet.targets["hookline"].account == {"NZ": 1}
        # It extrapolates to the window's edges, so it gives at least the one event.
        fleet.prometheus.query_until('increase(hookline_shop_order_total{country="NZ"}[5m]) >= 1')
        assert fleet.prometheus.query('min_over_time(hookline_shop_order_total{country="NZ"}[5m])')[0][1] == 0

    def test_promtool_accepts_the_metrics(self, fleet):
        metrics = fleet.server.scrape_until(lambda metrics: metrics.total("hookline_shop_order_total"))
        execute("promtool", "check", "metrics", input=metrics.text)

    @pytest.mark.parametrize("rule", ["process:hookline_stopped_seconds:rate5m", "process:hookline_gc_pause_seconds:rate5m"])
    def test_the_rules_name_the_pods_and_keep_the_other_processes(self, fleet, rule):
        expected = {"hotspot": ("retail", "shop-7d9"), "ruby": ("retail", "shop-7d9"), **dict.fromkeys(("cpython", "go", "node"), (None, None))}
        rows = fleet.prometheus.query_until(f"{rule} > 0", lambda rows: len(rows) == len(expected))
        assert {labels["runtime"]: (labels.get("k8s_namespace"), labels.get("k8s_pod")) for labels, _ in rows} == expected

    def test_the_rules_read_only_metrics_and_labels_that_exist(self, fleet):
        for rule in RULES:
            for name, matchers in re.findall(r"([\w:]*hookline_[\w:]+)(?:\{([^}]*)\})?", rule["expr"]):
                # Only a JVM without probes has the second and third, and only a process under a limit the last.
                if name in (LOSSES, "hookline_stopped_seconds_total", "hookline_gc_total", "hookline_cgroup_memory_limit_bytes"):
                    continue
                present = {label for labels, _ in fleet.prometheus.query_until(name) for label in labels}
                # Only a sidecar has k8s_pod, and only a collector at its limit has overflow.
                assert set(re.findall(r"(\w+)[=!]", matchers)) - {"k8s_pod", "overflow"} <= present, rule
            if "record" in rule and rule["record"] != LOSSES:
                fleet.prometheus.query_until(rule["record"])
        assert {rule["health"] for group in fleet.prometheus.get("rules")["groups"] for rule in group["rules"]} == {"ok"}

    def test_ordinary_running_raises_no_alert(self, fleet):
        fleet.prometheus.query_until('hookline_process_notice{code="late_attach"}')
        # A busy machine may pause for long, and nothing listens for the second node's pushes.
        for rule in RULES:
            if "alert" in rule and not re.search("GcPause|Stalled|Otlp", rule["alert"]):
                fleet.prometheus.query_until(rule["expr"], lambda rows: not rows)

    def test_the_query_in_the_docs_names_the_pod(self, fleet):
        (expression,) = re.findall(r"^```promql\n(.*?)^```", (ROOT / "docs/guides/deploy.md").read_text(), re.MULTILINE | re.DOTALL)
        assert [labels for labels, _ in fleet.prometheus.query_until(expression)] == [{"k8s_namespace": "retail", "k8s_pod": "shop-7d9"}]

    def test_every_query_of_the_dashboard_has_data(self, fleet):
        variables = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"}
        values = {"__rate_interval": "5m", "__range": "1h", **{name: variable["allValue"] for name, variable in variables.items()}}

        def wait_for_labels(expression, wanted):
            """A rate needs two samples, and a series with labels may come later than one without."""
            fleet.prometheus.query_until(
                re.sub(r"\$(\w+)", lambda name: values[name[1]], expression),
                lambda rows: rows and wanted <= {label for labels, _ in rows for label in labels},
            )

        for variable in variables.values():
            expression, label = re.fullmatch(r"(?:label_values|query_result)\((.*?)(?:, (\w+))?\)", variable["query"]).groups()
            wait_for_labels(expression, {label or "pod_uid"})
        for target in (target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])):
            # Only some processes have a service.
            wait_for_labels(target["expr"], set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))) - {"service"})
