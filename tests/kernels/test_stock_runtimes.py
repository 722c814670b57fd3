"""Under per-file links, counts on Debian's own runtimes equal the runtimes' own accounts."""

import pytest

from guest import TICKS
from harness import PROGRAMS, account_in, execute

COLLECTIONS = "hookline_gc_duration_seconds_count"

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def java(machine, jvm, tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    execute("javac", "--release", 17, "-d", classes, PROGRAMS / "Account.java")
    machine.install(classes)
    return [jvm, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", classes]


def waiting(process):
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def expect_collections(server, account, **labels):
    assert sum(account.values()) > 2
    return server.scrape_until(lambda metrics: metrics.by_label(COLLECTIONS, "collector", **labels) == account)


def test_an_exec_into_cpython_reports_both_runtimes_and_collections_equal_get_stats(machine, serve, resident, program, python):
    machine.install(PROGRAMS / "account.py")
    waiting(machine.start(*python, "-uc", "print('ready'); input()"))
    target = resident(program)
    server = serve()
    ticks = target.tick(12)
    target.tell("exec", *python, PROGRAMS / "account.py")
    account = account_in(target.process.communicate()[0])
    del account["collected"]
    metrics = expect_collections(server, account, pid=target.pid, runtime="cpython")
    assert metrics.total(TICKS, pid=target.pid, runtime="hookline") == ticks


def test_hotspot_collections_equal_the_mxbeans_and_class_loads_the_log(machine, serve, java, folder):
    early = waiting(machine.start(*java, "-Xms256m", "Account", "wait"))
    server = serve()
    jvm = machine.start(*java, "-Xmx96m", f"-Xlog:class+load:file={folder}/classes.log", "Account", "collections")
    beans = {name: count for name, count in account_in(jvm.communicate()[0]).items() if count}
    metrics = expect_collections(server, beans, pid=jvm.pid, runtime="hotspot")
    assert metrics.total("hookline_class_load_total", pid=jvm.pid) == int(machine.shell(f"wc -l <{folder}/classes.log"))

    early.communicate()
    expect_collections(server, {"MarkSweepCompact": 3}, pid=early.pid, command="java Account")


def test_ruby_collections_equal_gc_count_and_calls_the_loop(machine, run):
    machine.install_system("/usr/bin/ruby")
    script = "class Counter; def step; end; end; 500.times { Counter.new.step }; 3.times { GC.start }; 7.times { raise KeyError rescue nil }"
    report = run("--methods", "--", "/usr/bin/ruby", "--disable-gems", "-e", script + '; GC.disable; puts "collections: #{GC.count}"; $stdout.flush; exit!(0)')
    assert report.count("gc") == account_in(report.stdout)["collections"]
    assert (report.count("method", method="Counter#step"), report.count("exception", type="KeyError")) == (500, 7)


def test_php_calls_equal_the_loop_or_its_build_is_said_to_have_no_probes(machine, run):
    php = machine.architecture.on_host("/usr/bin/php8.2")
    machine.install_system(php)
    machine.install(PROGRAMS / "account.php")
    report = run("--methods", "--", "/usr/bin/php8.2", "-n", PROGRAMS / "account.php")
    if "stapsdt" in execute("readelf", "--notes", php).stdout:
        assert report.by_label("method", "method") == {"Counter::step": 5000, "fail": 70, "main": 1}
    else:
        assert "/usr/bin/php8.2" in report.notice("no_probes")
