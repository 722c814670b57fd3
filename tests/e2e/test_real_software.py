"""Counts on programs that were not written for these tests equal those programs' own figures.

HOOKLINE_TEST_SCALE multiplies the work; scripts/check-software sets it.
"""

import collections
import json
import os
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, HOOKLINE, NO_LOSS, PROGRAMS, PYTHON, ROOT, TIMEOUT, Report, ask, execute, need, start, wait_until
from harness.serving import OPENER, Namespace, outer_pid

SCALE = int(os.environ.get("HOOKLINE_TEST_SCALE", 1))
ADAPTER = ROOT / "examples/adapters/postgresql.toml"
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
STATISTICS = """select xact_commit as commit, xact_rollback as rollback, deadlocks as deadlock,
    checkpoints_timed + checkpoints_req as checkpoint from pg_stat_database, pg_stat_bgwriter where datname = 'postgres'"""


class Cluster:
    """A private copy of the server, whose only socket is in its own folder, in a PID namespace of its own."""

    def __init__(self, folder):
        found = [path for top in (BUILD / "postgresql", Path("/")) for path in sorted(top.glob("usr/lib/postgresql/*/bin/postgres"))]
        if not found:
            pytest.skip("Debian's PostgreSQL is neither installed nor unpacked by scripts/test")
        top, version = found[0].parents[5], found[0].parents[1].name
        for part in (f"usr/lib/postgresql/{version}", f"usr/share/postgresql/{version}"):
            shutil.copytree(top / part, folder / part, ignore=shutil.ignore_patterns("bitcode", "man"))
        shutil.chown(folder, "nobody")
        self.programs, self.data = folder / f"usr/lib/postgresql/{version}/bin", folder / "data"
        self.namespace = Namespace()
        self.env = {"PGDATA": str(self.data), "PGHOST": str(folder), "PGPORT": "5432", "PGUSER": "nobody", "PGDATABASE": "postgres", "LC_ALL": "C"}
        self("initdb", "--no-sync", "--auth=peer")
        shutil.copy(self.programs / "postgres", self.programs / "untraced-postgres")
        # The statistics leave out the transactions of parallel workers and of the launchers.
        without_workers = "autovacuum = off\nmax_logical_replication_workers = 0\nmax_parallel_workers = 0\n"
        (self.data / "postgresql.auto.conf").write_text(
            f"listen_addresses = ''\nunix_socket_directories = '{folder}'\nfsync = off\ndeadlock_timeout = 50ms\n{without_workers}"
        )

    def words(self, program, *arguments):
        return [*self.namespace.enter, *AS_NOBODY, self.programs / program, *arguments]

    def __call__(self, *words, **options):
        return execute(*self.words(*words), env=self.env, **options).stdout

    def statistics(self):
        """Read while the server is down, and from another database, so that reading adds nothing."""
        output = self("untraced-postgres", "--single", "template1", input=STATISTICS.replace("\n", " "))
        return collections.Counter({name: int(value) for name, value in re.findall(r'(\w+) = "(\d+)"', output)})

    def wait_until_ready(self):
        pid_file = self.data / "postmaster.pid"
        wait_until(lambda: pid_file.exists() and "ready" in pid_file.read_text())

    def deadlock(self):
        sessions = [start(*self.words("psql", "-XqAt"), env={**os.environ, **self.env}) for _ in range(2)]
        for number, session in enumerate(sessions):
            assert ask(session, f"begin; select 'held' from pg_advisory_xact_lock({number});") == "held"
        for number, session in enumerate(sessions):
            print(f"select pg_advisory_xact_lock({1 - number}); end;", file=session.stdin, flush=True)
        assert sum("deadlock detected" in session.communicate(timeout=TIMEOUT)[1] for session in sessions) == 1

    def work(self):
        self("pgbench", "--initialize", "--quiet")
        self("pgbench", "--client=4", f"--transactions={100 * SCALE}")
        self("pgbench", "--client=2", f"--transactions={10 * SCALE}", "--connect")  # a new process for each
        self("psql", "-X", input="begin; rollback; select 1 / 0; checkpoint;\n" * 5)
        self.deadlock()


@pytest.fixture
def cluster(root, public_folder):
    folder = public_folder / "postgresql"
    yield Cluster(folder)
    shutil.rmtree(folder)


def test_postgresql_transactions_and_checkpoints_equal_its_statistics(cluster, tmp_path):
    before = cluster.statistics()
    options = ["--user", "nobody", "--adapter", ADAPTER, "--json", tmp_path / "report.json"]
    with open(tmp_path / "log", "w") as log:
        words = [*cluster.namespace.enter, HOOKLINE, "run", *options, "--", cluster.programs / "postgres"]
        server = start(*words, env={**os.environ, **cluster.env}, stderr=log)
    cluster.wait_until_ready()
    cluster.work()
    cluster("pg_ctl", "stop")
    assert server.wait(TIMEOUT) == 0
    own = cluster.statistics() - before
    print("PostgreSQL:", dict(own))

    report = Report(tmp_path / "report.json", "", "")
    counted = {name: report.count(f"postgresql.{name}") for name in ("commit", "rollback", "deadlock", "checkpoint")}
    assert counted == own and own["commit"] > 420 * SCALE
    assert report.count("postgresql.transaction") == own["commit"] + own["rollback"]
    log = (tmp_path / "log").read_text()
    buffers = sum(row["sums"]["buffers"] for row in report.rows("postgresql.checkpoint") if row["count"])
    assert buffers == sum(map(int, re.findall(r"checkpoint complete: wrote (\d+) buffers", log))) > 0
    assert report.count("postgresql.lock_wait") >= 2
    # The wait that the deadlock's victim leaves by an error has no end.
    assert (report.lost, report.codes) == ({**NO_LOSS, "unpaired": 1}, set())


def test_serve_adds_up_the_short_lived_processes_of_a_running_postgresql(cluster):
    before = cluster.statistics()
    cluster("pg_ctl", "start", "--log", cluster.data / "log")
    scope = ["--exe", cluster.programs / "postgres", "--attach", "per-file"]
    server = cluster.namespace.serve("--adapter", ADAPTER, *scope, "--group-by", "command", "--max-overhead", "off")
    cluster.work()
    cluster("pg_ctl", "stop")
    own = cluster.statistics() - before

    names = {"commit": "commit_total", "rollback": "rollback_total", "deadlock": "deadlock_total", "checkpoint": "checkpoint_duration_seconds_count"}
    server.scrape_until(lambda metrics: own == {key: metrics.total(f"hookline_postgresql_{name}") for key, name in names.items()})


def write_java_sources(folder, classes):
    """Generics and lambdas, which make the compiler work. Returns an argument that names the files."""
    for number in range(classes):
        methods = "".join(
            f"""  static Map<Integer, List<String>> group{method}(List<Part{number // 2}> parts) {{
                return parts.stream().map(part -> part + "{method}").collect(Collectors.groupingBy(String::length));
              }}\n"""
            for method in range(10)
        )
        (folder / f"Part{number}.java").write_text(f"import java.util.*;\nimport java.util.stream.*;\nclass Part{number} {{\n{methods}}}\n")
    (folder / "sources").write_text("\n".join(f"Part{number}.java" for number in range(classes)))
    return "@sources"


def test_javac_collections_and_class_loads_equal_its_logs(hookline, tmp_path):
    need("javac")
    classes = 10 * SCALE
    flags = ["-XX:+UseG1GC", "-Xmn8m", "-Xlog:gc:file=gc.log::filecount=0", "-Xlog:class+load:file=classes.log:none:filecount=0"]
    command = ["javac", *(f"-J{flag}" for flag in flags), "-d", "out", write_java_sources(tmp_path, classes)]
    report = hookline.run(*command, options=["--classes"], cwd=tmp_path)
    assert len(list(tmp_path.glob("out/*.class"))) == classes

    pauses = collections.Counter(re.findall(r"Pause (\w+).*ms$", (tmp_path / "gc.log").read_text(), re.MULTILINE))
    # The log writes a hidden class's suffix after a slash, and the probe after a plus.
    loads = collections.Counter(line.split()[0].replace("/0x", "+0x") for line in (tmp_path / "classes.log").read_text().splitlines())
    print(f"javac: {classes} files, pauses {dict(pauses)}, {loads.total()} class loads")
    assert report.count("gc", collector="G1 Young Generation") == pauses["Young"] > 2
    assert report.count("gc", collector="G1 Old Generation") == pauses["Full"]
    assert report.count("gc_pause") == pauses.total()
    assert report.by_label("class_load", "class") == loads
    assert ([process["command"] for process in report.processes], report.codes) == (["javac"], set())


def test_each_gunicorn_worker_has_the_collections_of_its_own_get_stats(root, tmp_path):
    pytest.importorskip("gunicorn")
    shutil.copy(PROGRAMS / "prefork.py", tmp_path)
    requests, requests_per_worker = 200 * SCALE, 50
    with socket.create_server(("127.0.0.1", 0)) as listener, open(tmp_path / "log", "w") as log:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = ["--config=prefork.py", f"--bind=fd://{listener.fileno()}", "--workers=4", f"--max-requests={requests_per_worker}"]
        # The namespace ends the server with the test.
        words = ["unshare", "-pf", "--mount-proc", "--kill-child", HOOKLINE, "run", "--json", "report.json", "--"]
        server = start(*words, PYTHON, "-m", "gunicorn", *settings, "prefork:application", cwd=tmp_path, stderr=log, pass_fds=[listener.fileno()])
    with ThreadPoolExecutor(8) as clients:
        answered = set(clients.map(lambda _: int(OPENER.open(url, timeout=TIMEOUT).read()), range(requests)))
    os.kill(outer_pid(server), signal.SIGTERM)
    assert server.wait(TIMEOUT) == 0

    report = Report(tmp_path / "report.json", "", "")
    assert len(answered) >= requests // requests_per_worker
    for pid in answered:
        rows = report.rows("gc", pid)
        counted = collections.Counter({row["labels"].get("collector"): row["count"] for row in rows})
        counted["collected"] = sum(row["sums"]["collected"] for row in rows)
        assert counted == collections.Counter(json.loads((tmp_path / f"{pid}.account").read_text()))
    print(f"gunicorn: {requests} requests, {len(answered)} workers, {sum(report.count('gc', pid) for pid in answered)} collections")
    assert (report.lost, report.codes) == (NO_LOSS, set())
