"""The guard's program passes each kernel's verifier, and the watchdog can take out its kind of link."""

import json
import signal

import pytest

from harness import PROGRAMS, ask, wait_until


@pytest.mark.parametrize("way", ["mremap", "file"])
def test_a_program_that_moves_its_code_lives(run, build, copy, way):
    adapter = copy(PROGRAMS / "plain_probe.toml")
    report = run("--adapter", adapter, "--", copy(build("moved.c")), 7, way, 100)
    assert report.stdout.startswith("107 ")
    assert (report.count("app.tick"), report.count("app.plain")) == (7, 7) and "code_copied" in report.codes


def test_a_program_lives_if_it_loads_a_mover_and_uses_it_at_once(machine, serve, build, copy):
    plugin = copy(build("code_mover.c", "-shared", "-fPIC", name="libmover.so"))
    target = machine.start(copy(build("moved.c", f'-DMOVED_BY_DLOPEN="{plugin}"')))
    assert target.stdout.readline() == "0 off\n"
    server = serve("--pid", target.pid)
    assert [ask(target, order).split()[0] for order in ("7", "mremap", "100")] == ["7", "7", "107"]
    server.scrape_until(lambda seen: "code_copied" in seen.notices())


def test_a_program_lives_if_it_loads_a_mover_while_the_collector_is_stopped(machine, serve, build, copy):
    plugin = copy(build("code_mover.c", "-shared", "-fPIC", name="libmover.so"))
    target = machine.start(copy(build("moved.c", f'-DMOVED_BY_DLOPEN="{plugin}"')))
    assert target.stdout.readline() == "0 off\n"
    server = serve("--pid", target.pid)
    server.process.send_signal(signal.SIGSTOP)
    assert [ask(target, order).split()[0] for order in ("7", "mremap", "100")] == ["7", "7", "107"]
    server.process.send_signal(signal.SIGCONT)
    server.scrape_until(lambda seen: "interrupted" in seen.notices())


@pytest.mark.long
def test_hot_probes_go_while_the_collector_is_stopped(machine, serve, build, copy):
    """The watchdog prices a trap as on real hardware, and an emulator makes far fewer in a second."""
    target = machine.start(copy(build("governed.c")))

    def is_on(line):
        return json.loads(ask(target, line))["calls_on"]

    is_on("?")
    server = serve("--pid", target.pid, "--methods", budget="0.1%")
    server.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: not is_on("m500"))
    server.process.send_signal(signal.SIGCONT)
    assert "partly_observed" in server.scrape().notices()
