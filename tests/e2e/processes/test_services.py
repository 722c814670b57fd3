"""Debian's Tomcat, PHP-FPM, puma and gunicorn get the names that they were given, and no secret comes out.

Each is named in the same way whether hookline saw it start, or found it running.
"""

import collections
import contextlib
import os
import secrets
import shlex
from pathlib import Path

import pytest

from harness import PYTHON, ask, need, start, wait_until
from harness.containers import own_cgroups, remove_cgroup
from harness.serving import Namespace, Server
from harness.top import Frames
from harness.web_servers import TOMCAT, unpacked

SECRET = "hunter2"
ENVIRONMENT = {"PATH": os.defpath, "DATABASE_PASSWORD": SECRET, "OTEL_EXPORTER_OTLP_HEADERS": f"key={SECRET}"}
POOL = "[{name}]\nlisten = {folder}/{name}.socket\npm = static\npm.max_children = 2\nenv[TOKEN] = {secret}\n"


def services_in(metrics):
    """The service of each PID. All of a process's series must agree."""
    pairs = {(int(labels["pid"]), labels.get("service")) for _, labels, _ in metrics.samples if labels.get("runtime", "unknown") != "unknown" and "pid" in labels}
    assert len(dict(pairs)) == len(pairs), f"a label has changed: {pairs}"
    assert SECRET not in metrics.text
    return dict(pairs)


class Host:
    """A shell that starts servers. Its PID namespace ends them with the test."""

    def __init__(self):
        self.namespace = Namespace()
        self.shell = self.namespace.start("sh")

    def start(self, *words, folder="/", **variables):
        """Returns the server's PID."""
        settings = [f"{name}={value}" for name, value in {**variables, **ENVIRONMENT}.items()]
        return int(ask(self.shell, shlex.join(map(str, ["env", "-i", "-C", folder, *settings, *words])) + " >&2 & echo $!"))

    def wait_for_line(self, text):
        assert any(text in line for line in self.shell.stderr)

    def read(self, pid, file):
        return Path(f"/proc/{self.namespace.first.pid}/root/proc/{pid}/{file}").read_text()

    def serve(self, *options):
        return self.namespace.serve("--pid", self.shell.inner_pid, "--children", *options)

    def check_services(self, early, expected):
        """`early` was there before the servers, and is scraped as they start. Another collector comes when they are up."""
        names = services_in(early.scrape_until(lambda metrics: collections.Counter(services_in(metrics).values()) == collections.Counter(expected)))
        assert services_in(self.serve().scrape_until(lambda metrics: services_in(metrics).keys() == names.keys())) == names
        return names


@pytest.fixture
def host(root):
    return Host()


def test_two_tomcats_are_named_by_their_folders(host, tmp_path):
    need("java")
    home, early, tomcats = unpacked("usr/share/tomcat10"), host.serve(), {}
    for name in ("shop", "billing/tomcat"):
        (settings := tmp_path / name / "conf").mkdir(parents=True)
        (settings / "server.xml").write_text(TOMCAT)
        (settings / "catalina.properties").write_text(f'common.loader="{home}/lib/*.jar"\n')
        options = f"-Xmx64m -XX:TieredStopAtLevel=1 -Dpassword={SECRET}"
        tomcats[host.start(home / "bin/catalina.sh", "run", CATALINA_BASE=settings.parent, JAVA_OPTS=options)] = name
    for _ in tomcats:
        host.wait_for_line("Server startup in")
    assert host.check_services(early, list(tomcats.values())) == tomcats


def fpm_command(folder):
    """The master has 6 workers. The pool `api` gives OpenTelemetry another name."""
    pools = "".join(POOL.format(name=name, folder=folder, secret=SECRET) for name in ("shop", "admin", "api"))
    (folder / "fpm.conf").write_text(f"[global]\nerror_log = /dev/stderr\n{pools}env[OTEL_SERVICE_NAME] = public-api\n")
    return [unpacked("usr/sbin/php-fpm*"), "-n", "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", folder / "fpm.conf", "-d", f"key={SECRET}"]


def test_the_pools_of_one_php_fpm_are_told_apart(host, tmp_path):
    early = host.serve()
    host.start(*fpm_command(tmp_path), OTEL_SERVICE_NAME="master")  # FPM clears its workers' environment
    for pid, name in host.check_services(early, ["master", *["shop", "admin", "public-api"] * 2]).items():
        assert host.read(pid, "cmdline").startswith({"master": "php-fpm: master", "public-api": "php-fpm: pool api"}.get(name, f"php-fpm: pool {name}"))

    grouped = host.serve("--group-by", "service")
    series = grouped.scrape().series("hookline_lost_events_total", reason="map_full", runtime="php")
    assert sorted((labels.get("service", ""), "pid" in labels) for labels, _ in series) == [(name, False) for name in ("admin", "master", "public-api", "shop")]


SLOW_WORKER = """<?php
cli_set_process_title("php-fpm: master process (fpm.conf)");
while (!file_exists("fork")) usleep(1000);
if (pcntl_fork() == 0) {
    cli_set_process_title("php-fpm: pool api");
    posix_kill(getmypid(), SIGSTOP);
    putenv("OTEL_SERVICE_NAME=public-api");
}
sleep(1000);
"""


def test_a_worker_that_is_held_up_after_its_title_still_gets_its_pools_variable(host, tmp_path):
    need("php")
    (tmp_path / "worker.php").write_text(SLOW_WORKER)
    master = host.start("php", "worker.php", folder=tmp_path)
    wait_until(lambda: host.read(master, "cmdline").startswith("php-fpm: master"))
    server = host.serve()
    server.scrape_until(lambda metrics: master in services_in(metrics))
    (tmp_path / "fork").touch()
    names = services_in(server.scrape_until(lambda metrics: "api" in services_in(metrics).values()))
    (worker,) = names.keys() - {master}
    wait_until(lambda: "State:\tT" in host.read(worker, "status"))
    ask(host.shell, f"kill -CONT {worker}; echo")
    server.scrape_until(lambda metrics: 'service="public-api"' in metrics.text)


def test_the_table_adds_up_each_pools_workers(hookline, tmp_path):
    master = start(*fpm_command(tmp_path), env=ENVIRONMENT)
    try:
        assert any("ready to handle connections" in line for line in master.stderr)
        workers = Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text().split()
        wait_until(lambda: all("pool" in Path(f"/proc/{pid}/cmdline").read_text() for pid in workers))
        report = hookline.attach(master.pid, options=["--children"]).report()
    finally:
        master.terminate()
        master.wait()
    assert sorted(process.get("service", "") for process in report.processes) == ["", *sorted(["shop", "admin", "public-api"] * 2)]
    assert all(f"[{name}] (all 2 processes, php)" in report.stdout for name in ("shop", "admin", "public-api"))
    assert SECRET not in report.stdout + report.stderr + str(report.json)


def test_puma_is_named_by_its_tag_or_by_the_variable_that_its_title_has_overwritten(host, tmp_path):
    need("ruby")
    gems, early, servers = unpacked("usr/lib/*/rubygems-integration/*"), host.serve(), []
    for name, options, variables in (("store", ["--workers", "1"], {}), ("other", [], {"OTEL_SERVICE_NAME": "checkout"})):
        (folder := tmp_path / name).mkdir()
        (folder / "puma.rb").write_text(f"app {{ [200, {{}}, []] }}\nbind 'unix://socket?key={SECRET}&padding={'x' * 400}'\n")
        servers.append(host.start("ruby", unpacked("usr/bin/puma"), "-C", "puma.rb", *options, folder=folder, **variables, GEM_PATH=gems, PADDING="x" * 1000))
    wait_until(lambda: all(host.read(pid, "cmdline").startswith("puma ") for pid in servers))
    assert "checkout" not in host.read(servers[1], "environ")
    names = host.check_services(early, ["store", "store", "checkout"])
    assert [names[pid] for pid in servers] == ["store", "checkout"]


@pytest.mark.parametrize("sets_title", [False, True])
def test_gunicorn_is_named_by_its_name_or_its_application(host, tmp_path, sets_title):
    pytest.importorskip("gunicorn")
    (tmp_path / "shop.py").write_text("def create(key=None):\n    return lambda environment, respond: []\n")
    modules, early, masters = unpacked("usr/lib/python3/dist-packages") if sets_title else "", host.serve(), []
    for number, options in enumerate([["--name", "billing"], ["--preload"]]):
        words = ["--env", f"KEY={SECRET}", "--bind", f"unix:{number}.socket", *options, f"shop:create('{SECRET}')"]
        masters.append(host.start(PYTHON, "-m", "gunicorn", *words, folder=tmp_path, PYTHONPATH=modules))
    names = host.check_services(early, ["billing", "shop:create"] * 2)
    assert [names[pid] for pid in masters] == ["billing", "shop:create"]
    assert host.read(masters[0], "cmdline").startswith("gunicorn: master [billing]") == sets_title


@contextlib.contextmanager
def in_unit(path, **variables):
    """An idle Python in a cgroup that is named as systemd would name it, beneath the test's own."""
    own = next((folder for folder in own_cgroups() if (folder / "cgroup.controllers").exists()), None) or pytest.skip("needs cgroup version 2")
    top = own / f"hookline-test-{secrets.token_hex(4)}"
    (top / path).mkdir(parents=True)
    process = start(PYTHON, "-c", "print(flush=True); input()", env={**ENVIRONMENT, **variables})
    try:
        process.stdout.readline()
        (top / path / "cgroup.procs").write_text(str(process.pid))
        yield process.pid
    finally:
        process.kill()
        process.wait()
        for folder, _, _ in os.walk(top, topdown=False):
            wait_until(lambda: remove_cgroup(folder))


def test_a_unit_names_its_processes_unless_it_only_hosts_them(root):
    with (
        in_unit("system.slice/shop.service") as shop,
        in_unit("system.slice/shop.service", OTEL_RESOURCE_ATTRIBUTES=f"key={SECRET},service.name=my%20shop") as declared,
        in_unit("system.slice/ssh.service") as over_ssh,
        in_unit("user.slice/user-0.slice/session-3.scope") as logged_in,
    ):
        expected = {shop: "shop", declared: "my shop", over_ssh: None, logged_in: None}
        scope = [word for pid in expected for word in ("--pid", pid)]
        assert services_in(Server(*scope).scrape()) == expected
        frames = Frames(*scope)
        assert {pid: frames.row(pid)["SERVICE"] for pid in expected} == {shop: "shop", declared: "my_shop", over_ssh: "-", logged_in: "-"}
