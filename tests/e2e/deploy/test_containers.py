"""`serve` counts exactly in containers, also when it is in one itself, as the files in deploy/ put it."""

import re

import pytest

from harness import TIMEOUT, execute, need, need_uprobe_multi, wait_until
from harness.containers import Contained, Manifest, Node, Pod, Unit, application_image, collector_image, own_network, when_ready, work

KEPT = {"CAP_BPF": 39, "CAP_PERFMON": 38, "CAP_SYS_PTRACE": 19, "CAP_DAC_READ_SEARCH": 2, "CAP_DAC_OVERRIDE": 1}
ATTACH_MODES = ["per-process", "per-file"]


@pytest.fixture
def node(root, public_folder):
    with own_network(), Node(public_folder) as node:
        yield node


@pytest.fixture
def image(root, public_folder, build):
    return application_image(public_folder, build)


def run_manifest(node, folder, manifest, pod, pids, address="127.0.0.2", **env):
    fields = {"metadata.name": "shop-7d9", "metadata.namespace": "retail", "metadata.uid": pod.uid, "status.podIP": address}
    return node.run(collector_image(folder), pod=pod, pids=pids, **manifest.run_options(fields, env))


def start_manifest(node, folder, manifest, pod, pids, address="127.0.0.2", **env):
    container = run_manifest(node, folder, manifest, pod, pids, address, **env)
    host = f"[{address}]" if ":" in address else address
    server = Contained(container, f"http://{host}:{manifest.port}")
    assert all(server.answers(path) for path in manifest.probe_paths.values())
    return server


def status_of(node, pid):
    return dict(re.findall(r"^(\w+):\s+(\w+)", node.path(f"/proc/{pid}/status").read_text(), re.MULTILINE))


def collector_under(node, sidecar):
    """The only child of the container's script."""
    script = node.pid_of(sidecar)
    return int(node.path(f"/proc/{script}/task/{script}/children").read_text())


def wait_for_attach(server, program, **labels):
    return server.scrape_until(lambda metrics: metrics.series(program.zero_series, **labels))


def wait_for_account(server, program, account, **labels):
    return server.scrape_until(lambda metrics: metrics.by_label(program.metric, program.label, **labels) == account)


@pytest.mark.parametrize("address", ["127.0.0.2", "::1"])
def test_the_sidecar_counts_another_users_jvm_with_its_few_capabilities(node, image, public_folder, address):
    need_uprobe_multi()
    manifest, pod, jvm = Manifest("sidecar"), Pod(), image.programs["hotspot"]
    assert manifest.pod["shareProcessNamespace"]
    stranger = when_ready(node.run(image, image.programs["hookline"].words, Pod()))
    pause = node.run(image, ["/bin/cat"], pod)
    server = start_manifest(node, public_folder, manifest, pod, pause, address)
    application = when_ready(node.run(image, jvm.words, pod, pids=pause))

    collector = status_of(node, collector_under(node, server.process))
    assert int(collector["CapEff"], 16) == int(collector["CapPrm"], 16) == sum(1 << bit for bit in KEPT.values())
    assert status_of(node, node.pid_of(application))["Uid"] != collector["Uid"]

    labels = {"k8s_pod": "shop-7d9", "k8s_namespace": "retail", "pod_uid": pod.uid, "container_id": application.id, "command": "java Served"}
    wait_for_attach(server, jvm, **labels)
    work(stranger, 10)
    metrics = wait_for_account(server, jvm, work(application, 200), **labels)
    assert metrics.notices() <= {"late_attach"}
    assert not metrics.series("hookline_shop_order_total")


def test_the_sidecar_gives_the_kubelet_nothing_to_wait_for():
    """The kubelet starts init containers first, and others in their order. A probe can make a pod NotReady."""
    manifest = Manifest("sidecar")
    assert "initContainers" not in manifest.pod and manifest.pod["containers"][-1] is manifest.container
    assert not manifest.probe_paths and "lifecycle" not in manifest.container
    assert manifest.container["imagePullPolicy"] == "IfNotPresent"
    resources = manifest.container["resources"]
    assert resources["requests"]["memory"] == resources["limits"]["memory"]
    assert manifest.port != 9464  # that of OpenTelemetry's SDKs


def test_the_sidecars_container_runs_on_when_the_collector_cannot_start(node, image, public_folder):
    manifest, pod = Manifest("sidecar"), Pod()
    manifest.security["capabilities"]["add"] = ["BPF"]
    sidecar = run_manifest(node, public_folder, manifest, pod, node.run(image, ["/bin/cat"], pod))
    assert any("ended with status 1; starting it again" in line for line in sidecar.stderr)
    execute(*node.enter, "sh", "-c", f"kill -TERM {node.pid_of(sidecar)}")
    assert sidecar.wait(TIMEOUT) == 0


def test_the_sidecars_container_outlives_a_killed_collector_and_starts_another(node, image, public_folder):
    need_uprobe_multi()
    pod, shop = Pod(), image.programs["hookline"]
    application = when_ready(node.run(image, shop.words, pod))
    server = start_manifest(node, public_folder, Manifest("sidecar"), pod, application)
    first = collector_under(node, server.process)
    assert node.path(f"/proc/{first}/oom_score_adj").read_text() == "1000\n"
    execute(*node.enter, "sh", "-c", f"kill -KILL {first}")
    assert any("ended with status 137" in line for line in server.process.stderr)
    wait_until(lambda: server.answers("/readyz"))
    wait_for_account(server, shop, work(application, 100))

    second = collector_under(node, server.process)
    execute(*node.enter, "sh", "-c", f"kill -TERM {node.pid_of(server.process)}")
    assert server.process.wait(TIMEOUT) == 0 and not node.path(f"/proc/{second}").exists()


@pytest.mark.parametrize("name", ["sidecar", "daemonset"])
def test_the_variant_for_older_kernels_attaches_by_perf_events(node, image, public_folder, name):
    pod, ruby = Pod(), image.programs["ruby"]
    application = when_ready(node.run(image, ruby.words, pod))
    pids = application if name == "sidecar" else "node"
    server = start_manifest(node, public_folder, Manifest(name, older_kernels=True), pod, pids, HOOKLINE_BACKEND="perf")
    assert wait_for_attach(server, ruby).series("hookline_collector_info", backend="perf")
    wait_for_account(server, ruby, work(application, 100), container_id=application.id)


def test_the_daemonset_gives_each_process_its_own_pod_and_container(node, image, public_folder):
    need_uprobe_multi()
    manifest, python = Manifest("daemonset"), image.programs["cpython"]
    assert manifest.pod["hostPID"]
    pods = [Pod("systemd"), Pod("cgroupfs")]
    containers = [when_ready(node.run(image, python.words, pod)) for pod in pods]
    server = start_manifest(node, public_folder, manifest, Pod(), "node")

    for pod, container, amount in zip(pods, containers, (30, 70)):
        labels = {"pod_uid": pod.uid, "container_id": container.id, "pid": node.pid_of(container)}
        wait_for_attach(server, python, **labels)
        metrics = wait_for_account(server, python, work(container, amount), **labels)
    assert "k8s_pod=" not in metrics.text and "k8s_namespace=" not in metrics.text


def test_the_units_user_capabilities_and_system_calls_are_enough(node, image, public_folder):
    need_uprobe_multi()
    need("systemd-analyze")
    ruby = image.programs["ruby"]
    application = when_ready(node.run(image, ruby.words, Pod()))
    collector = node.run(collector_image(public_folder), pod=Pod(), pids="node", **Unit().run_options())
    server = Contained(collector, "http://127.0.0.1:9464")
    status = status_of(node, node.pid_of(collector))
    assert status["Uid"] != "0" and status["Seccomp"] == "2"

    wait_for_attach(server, ruby, container_id=application.id)
    wait_for_account(server, ruby, work(application, 100), container_id=application.id)
    execute(*node.enter, "sh", "-c", f"kill -TERM {node.pid_of(collector)}")
    assert collector.wait(TIMEOUT) == 0


@pytest.mark.parametrize("attach", ATTACH_MODES)
def test_containers_on_one_lower_layer_each_have_their_own_count(node, image, attach):
    programs = [image.programs["hookline"], image.programs["ruby"]]  # probes in an executable, and in a library
    running = [(program, when_ready(node.run(image, program.words, Pod()))) for program in programs * 2]
    server = node.serve("--attach", attach)
    running.append((programs[0], when_ready(node.run(image, programs[0].words, Pod()))))
    for program, container in running:
        wait_for_attach(server, program, container_id=container.id)

    accounts = [work(container, 100 * number) for number, (_, container) in enumerate(running, 1)]
    for (program, container), account in zip(running, accounts):
        metrics = wait_for_account(server, program, account, container_id=container.id)
    assert metrics.series("hookline_collector_info", attach=attach)
    assert metrics.total("hookline_shop_order_total") == 100 + 300 + 500
    assert metrics.total("hookline_lost_events_total") == 0

    # The file may have been linked through either of these containers' mounts.
    for _, container in running[0], running[2]:
        container.communicate(timeout=TIMEOUT)
        execute(*node.enter, "umount", container.bundle / "rootfs")
    program, survivor = running[-1]
    wait_for_account(server, program, work(survivor, 100), container_id=survivor.id)


@pytest.mark.parametrize("when", ["before the attach", "after the attach"])
@pytest.mark.parametrize("attach", ATTACH_MODES)
def test_a_file_that_is_copied_up_is_never_a_silent_zero(node, image, attach, when):
    programs = [image.programs["hookline"], image.programs["ruby"]]
    copied, untouched = ([(program, when_ready(node.run(image, program.words, Pod()))) for program in programs] for _ in range(2))

    def copy_up():
        for program, container in copied:
            node.path(f"{container.bundle}/rootfs{program.probed_file}").chmod(0o555)
            assert node.path(f"{container.bundle}/upper{program.probed_file}").exists()

    def is_reported(metrics, container):
        return "attach_failed" in metrics.notices(container_id=container.id)

    if when == "before the attach":
        copy_up()
    server = node.serve("--attach", attach)
    for program, container in copied + untouched:
        server.scrape_until(lambda metrics: metrics.series(program.zero_series, container_id=container.id) or is_reported(metrics, container))
    if when == "after the attach":
        copy_up()

    for program, container in copied:
        account = work(container, 100)
        server.scrape_until(
            lambda metrics: metrics.by_label(program.metric, program.label, container_id=container.id) == account or is_reported(metrics, container)
        )
    for program, container in untouched:
        assert not is_reported(wait_for_account(server, program, work(container, 200), container_id=container.id), container)
