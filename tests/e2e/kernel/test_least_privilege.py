"""`serve` and `top` hold only the capabilities that they can need, on every thread, and lose nothing by it."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import HOOKLINE, RUNTIME, ask, need, need_uprobe_multi, start, wait_until
from harness.lane import fire_until_in_lane
from harness.serving import Server
from harness.top import Frames

NUMBERS = {"dac_override": 1, "dac_read_search": 2, "net_admin": 12, "sys_ptrace": 19, "sys_admin": 21, "perfmon": 38, "bpf": 39, "checkpoint_restore": 40}
KEPT = ["bpf", "perfmon", "sys_ptrace", "dac_read_search", "dac_override", "checkpoint_restore"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PER_FILE = ["--attach", "per-file"]  # the only way to be rid of CAP_SYS_ADMIN


@pytest.fixture
def private(root, public_folder, request):
    """Makes a copy that only its owner, nobody, can read."""
    need("setpriv")
    need_uprobe_multi()
    folder = public_folder / f"private-{abs(hash(request.node.name))}"
    folder.mkdir(mode=0o700)
    os.chown(folder, 65534, 65534)
    return lambda path: shutil.copy(path, folder)


@pytest.fixture
def target(private, build):
    process = start(*NOBODY, private(build("cases.c")), "obey")
    assert ask(process, "?") == "off"
    return process


def mask(names):
    return sum(1 << NUMBERS[name] for name in names)


def rights_of(collector):
    """What every one of its threads has."""
    threads = [status.read_text() for status in Path(f"/proc/{collector.process.pid}/task").glob("*/status")]
    assert len(threads) > 1
    (rights,) = {tuple(re.findall(r"^(Cap\w+|NoNewPrivs):\t(\w+)$", status, re.MULTILINE)) for status in threads}
    return {name: int(value, 16) for name, value in rights}


def only(names, bounding=0):
    return {"CapInh": 0, "CapPrm": mask(names), "CapEff": mask(names), "CapBnd": bounding, "CapAmb": 0, "NoNewPrivs": 1}


def counts_ticks(server, target):
    return ask(target, "t9") == "on" and server.scrape().total("hookline_app_tick_total", pid=target.pid) == 9


@pytest.mark.parametrize(
    "options, kept", [(PER_FILE, KEPT), ([], [*KEPT, "sys_admin"]), ([*PER_FILE, "--backend", "perf"], [*KEPT, "sys_admin"])], ids=["per-file", "per-process", "perf"]
)
def test_root_keeps_only_what_its_links_need_and_counts_another_users_process(target, options, kept):
    server = Server("--pid", target.pid, *options)
    assert rights_of(server) == only(kept)
    assert counts_ticks(server, target) and "cannot" not in server.stop()


@pytest.mark.parametrize(
    "granted, kept",
    [
        ([*KEPT[:4], "net_admin", "sys_admin", "checkpoint_restore"], [*KEPT[:4], "checkpoint_restore"]),
        (["sys_admin", "sys_ptrace", "dac_override", "net_admin"], ["sys_admin", "sys_ptrace", "dac_override"]),
    ],
    ids=["narrow", "standing in"],
)
def test_an_ordinary_user_passes_on_no_capability_and_keeps_a_broad_one_only_for_want_of_a_narrow_one(target, granted, kept):
    names = ",".join(["-all", *(f"+{name}" for name in granted)])
    sets = [f"--{name}={names}" for name in ("inh-caps", "ambient-caps", "bounding-set")]
    server = Server("--pid", target.pid, *PER_FILE, through=["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups", *sets])
    assert rights_of(server) == only(kept, bounding=mask(granted))
    assert counts_ticks(server, target)


def test_top_keeps_no_more_than_serve(private, build):
    target = start(*NOBODY, private(build("pausing.c")))
    ask(target, "?")
    frames = Frames("--pid", target.pid, *PER_FILE, "--window", "all")
    assert rights_of(frames) == only(KEPT)
    ask(target, "p1")
    frames.row(target.pid, PAUSES=1)


def test_a_process_whose_first_thread_ends_is_still_linked_again(target):
    server = Server("--pid", target.pid)
    assert ask(target, "h") == "handed over"
    server.scrape_until(lambda metrics: "leader_exited" in metrics.notices())
    wait_until(lambda: ask(target, "t1") and server.scrape().total("hookline_app_tick_total"))


def test_a_port_below_1024_is_bound_first(target):
    server = start("unshare", "--net", HOOKLINE, "serve", "--pid", target.pid, "--listen", ":80")
    assert ":80/metrics" in server.stderr.readline()


def test_another_users_deleted_library_is_still_opened(private, build):
    plugin = private(build("tick_module.c", "-shared", "-fPIC", name="plugin.so"))
    target = start(*NOBODY, private(build("cases.c")), "obey", plugin)
    ask(target, "p")
    os.unlink(plugin)
    server = Server("--pid", target.pid, *PER_FILE)
    ask(target, "l")
    assert server.scrape().total("hookline_build_tick_total") == 1


def test_another_users_lane_is_still_opened(private, build):
    target = start(*NOBODY, private(build("served.c", *RUNTIME, "-lstdc++")))
    assert target.stdout.readline() == "ready\n"
    server = Server("--pid", target.pid, *PER_FILE, "--max-overhead", "off")
    fire_until_in_lane(target, "10000", server.process.pid)
    account = ask(target, "10000")
    metrics = server.scrape()
    assert (f'{{"NZ": {metrics.total("hookline_shop_order_total"):.0f}}}', metrics.notices()) == (account, set())


def test_a_filter_that_forbids_capset_is_named_and_stops_nothing(target, build):
    server = Server("--pid", target.pid, through=[build("cases.c"), "exec_without_capset"])
    assert "cannot give up the capabilities" in server.log and "allow capset" in server.log
    assert counts_ticks(server, target)
