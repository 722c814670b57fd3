"""A lane that opens in mid-run, from inside a hook, does no harm whatever the program is doing."""

import select

import pytest

from harness import HOOKLINE, NO_LOSS, RUNTIME, Attached, account_in, ask, start
from harness.lane import fire_until_in_lane

EVERY_EVENT = ["--max-overhead", "off"]


def ask_in_time(target, line):
    print(line, file=target.stdin, flush=True)
    assert select.select([target.stdout], [], [], 10)[0], "the program hangs"
    return account_in(target.stdout.readline())["fired"]


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_a_hook_does_not_wait_for_a_thread_that_holds_the_loaders_lock(hookline, build, flags):
    target = start(build("holds_loader.c", *RUNTIME, "-lstdc++", *flags))
    ask(target, "hold")
    attached = hookline.attach(target.pid, options=EVERY_EVENT)
    for _ in range(20):
        ask_in_time(target, "fire")
    ask(target, "release")
    fire_until_in_lane(target, "fire", attached.process.pid)
    fired = ask_in_time(target, "fire")
    report = attached.report()
    assert (report.count("gc_pause"), report.lost, report.codes) == (fired, NO_LOSS, set())
    assert report.row("gc_pause")["trapped"] < fired


@pytest.mark.alone
def test_a_late_offer_is_not_taken_by_a_thread_that_has_confined_itself_since(root, build, tmp_path):
    target = start(build("asks_again.c", *RUNTIME, "-lstdc++"))
    target.stdout.readline()
    held_up = ["env", f"LD_PRELOAD={build('stalls_at_link.c', '-shared', '-fPIC')}", f"STALL={tmp_path}/stall"]
    collector = start(*held_up, HOOKLINE, "attach", "--pid", target.pid, "--backend", "perf", "--json", tmp_path / "report", *EVERY_EVENT)
    attached = Attached(collector, tmp_path / "report")
    (tmp_path / "stall").touch()
    assert (ask(target, ""), collector.stdout.readline()) == ("fired: 256", "linking\n")
    first_line = ask(target, "")
    assert ask(collector, "") == "linked"
    # The first half alone is no offer. On a busy machine the signal may come after the request.
    assert {first_line, target.stdout.readline().strip()} == {"asking", "fired: 512"}
    print(file=collector.stdin, flush=True)
    report = attached.report()
    assert "another link" not in report.stdout  # and the second never comes
    assert (report.count("app.tick"), report.row("app.tick")["path"]) == (512, "uprobe")


@pytest.mark.alone
def test_a_filter_for_all_threads_waits_until_the_lane_is_open(hookline, build):
    target = start(build("confines_while_opening.c", *RUNTIME, "-lstdc++"))
    target.stdout.readline()
    attached = hookline.attach(target.pid, options=EVERY_EVENT)
    account = account_in(ask(target, ""))
    assert target.wait() == 0
    assert attached.report(interrupt=False).count("app.tick") == account["fired"]
