"""`hookline top`: its plain frames against the targets' own accounts, and its screen by its keys."""

import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import struct
import termios
import time
import unicodedata
from pathlib import Path

import pytest

from harness import HOOKLINE, PROGRAMS, PYTHON, RUNTIME, TIMEOUT, ask, execute, need, start, wait_until
from harness.safepoint_log import NO_IDLE_SAFEPOINTS, log_option, safepoints_in
from harness.serving import Namespace
from harness.top import FAST, Frames, seconds

UTF8 = {**os.environ, "LC_ALL": "C.UTF-8"}


def order(process, line):
    return json.loads(ask(process, line))


def pids(*processes):
    return [word for process in processes for word in ("--pid", str(process.pid))]


@pytest.fixture
def runtime(root, build, tmp_path):
    """Starts a private copy of pausing.c under a name."""

    def begin(name="pausing", flags=(), starter=start):
        process = starter(shutil.copy(build("pausing.c", *flags), tmp_path / name))
        order(process, "?")
        return process

    return begin


@pytest.mark.alone
@pytest.mark.parametrize("flags", [(), (*RUNTIME, "-lstdc++")], ids=["trapped", "lane"])
def test_the_figures_are_those_of_the_targets_own_clock(runtime, flags):
    target = runtime(flags=flags)
    frames = Frames(*pids(target), "--window", "all")
    order(target, "l300")
    pauses = [order(target, f"p{milliseconds}") for milliseconds in (3, 3, 13, 13, 13, 70, 3)]
    target.stdin.close()
    row = frames.row(target.pid, NOTES="ended")
    assert (row["PAUSES"], row["RUNTIME"], row["COMMAND"]) == ("7", "hookline", "pausing")
    least, most = (sorted(pause[bound] for pause in pauses) for bound in ("least", "most"))
    assert 0.96 * least[3] <= seconds(row["P50"]) <= 1.04 * most[3]
    assert 0.99 * least[-1] <= seconds(row["P99"]) == seconds(row["MAX"]) <= 1.01 * most[-1]
    # The rate and the share are over the same time, which the rate gives to three digits.
    watched = 300 / float(row["LOADS"].replace("k/s", "e3").replace("/s", ""))
    assert watched == pytest.approx(seconds(row["WATCHED"]), abs=0.06, rel=0.01)
    assert 0.98 * sum(least) <= float(row["STOP%"][:-1]) / 100 * watched <= 1.02 * sum(most)
    assert frames.process.wait(TIMEOUT) == 0


def test_pauses_equal_the_accounts_of_a_jvm_and_of_python(root, tmp_path):
    need("java", PYTHON)
    log = tmp_path / "gc.log"
    jvm = start("java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx32m", *NO_IDLE_SAFEPOINTS, log_option(log), PROGRAMS / "Served.java")
    python = start(PYTHON, PROGRAMS / "served.py")
    assert jvm.stdout.readline() == python.stdout.readline() == "ready\n"
    before = len(safepoints_in(log))
    frames = Frames(*pids(jvm, python), "--window", "all", "--sort", "pauses")
    order(jvm, "60")
    collections = sum(order(python, "50").values())
    logged = [safepoint.seconds for safepoint in safepoints_in(log)[before:]]
    assert frames.settled(python.pid, PAUSES=collections)["RUNTIME"] == "cpython"
    assert seconds(frames.settled(jvm.pid, PAUSES=len(logged))["MAX"]) >= 0.96 * max(logged)
    assert 2 < len(logged) < collections and list(frames.rows) == [python.pid, jvm.pid]


@pytest.mark.alone
def test_a_long_pause_shows_while_it_lasts_fills_its_intervals_and_leaves_the_window(runtime):
    target = runtime()
    frames = Frames(*pids(target), "--window", "300ms")
    order(target, "b")
    assert frames.row(target.pid, NOTES="in-gc", **{"STOP%": "100%"})["MAX"].startswith(">")
    covered = frames.rows[target.pid]["HISTORY"].count("@")
    order(target, "e")
    row = frames.row(target.pid, NOTES="-", PAUSES=0, MAX="-", **{"STOP%": "0%"})
    assert "@" * covered in row["HISTORY"] and row["HISTORY"].endswith("_") and "last 0.3 s" in frames.title
    assert max(map(float, re.findall(r"([\d.]+)%", frames.text))) == 100


@pytest.mark.alone
def test_newcomers_losses_and_runtimes_without_probes_are_shown(runtime, tmp_path):
    space = Namespace()
    frames = Frames(through=space.enter)
    assert "No process in this PID namespace" in frames.text
    blind = space.start(shutil.copy("/bin/cat", tmp_path / "python3"))
    target = runtime(starter=space.start)
    wait_until(lambda: order(target, "?")["on"])
    order(target, "b")
    target.stdin.close()
    assert frames.row(blind.inner_pid, NOTES="blind")["STOP%"] == "-"
    frames.until(lambda: "ended,lost" in frames.rows.get(target.inner_pid, {}).get("NOTES", ""))
    assert "1 running, 1 ended" in frames.title and "Lost 1 event" in frames.title
    assert frames.text.count("python3 has neither the probes nor the code") == frames.text.count("lost 1 unpaired") == 1


def test_one_process_cannot_take_the_rows_of_another(runtime):
    greedy, modest = runtime("greedy"), runtime("modest")
    frames = Frames(*pids(greedy, modest), "--classes", "--max-overhead", "off", "--match", "MODEST")
    order(greedy, "l100000")
    order(modest, "l5"), order(modest, "p1")
    assert frames.settled(modest.pid, PAUSES=1)["P50"] != "-"
    assert list(frames.rows) == [modest.pid] and "Not every figure is whole" in frames.title
    assert re.findall(r"^(\w+) .* overflow row", frames.text, re.MULTILINE) == ["greedy"]


def test_plain_frames_end_by_their_number_or_quietly_with_the_pipe(runtime):
    target = runtime()
    output = execute(HOOKLINE, "top", *pids(target), *FAST, "--frames", 2).stdout
    assert output.count("COMMAND") == 2 and "\x1b" not in output
    top = start(HOOKLINE, "top", *pids(target), "--interval", "1h")
    wait_until(lambda: order(target, "?")["on"])
    top.stdout.close()
    assert (top.wait(TIMEOUT), top.stderr.read(), order(target, "?")["on"]) == (0, "", 0)
    full = execute("sh", "-c", '"$@" >/dev/full', "-", HOOKLINE, "top", *pids(target), *FAST, status=1)
    assert "cannot write to standard output: no space" in full.stderr


@pytest.mark.parametrize(
    "option, value, words",
    [("--sort", "p98", "did you mean 'p99'"), ("--interval", "1ms", "from 100ms to 1h"), ("--window", "1h", "at most 1000 intervals")],
)
def test_a_bad_option_is_refused_with_the_fix(option, value, words):
    assert words in execute(HOOKLINE, "top", "--pid", os.getpid(), option, value, status=2).stderr


class Pty:
    """`top` on a terminal that nobody reads unless the test does."""

    def __init__(self, *options):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.process = start(HOOKLINE, "top", *FAST, *options, stdin=self.slave, stdout=self.slave, env={**UTF8, "TERM": "xterm"})
        self.output = b""
        while b"pid" not in self.output:
            self.output += os.read(self.master, 4096)


@pytest.mark.alone
def test_a_stalled_terminal_stalls_neither_the_governor_nor_the_end(root, build, tmp_path):
    target = start(shutil.copy(build("governed.c"), tmp_path))
    ask(target, "?")
    pty = Pty(*pids(target), "--max-overhead", "10%")
    termios.tcflow(pty.slave, termios.TCOOFF)
    os.write(pty.master, b"?")
    wait_until(lambda: order(target, "s50")["openings"] > 0)
    pty.process.terminate()
    assert (pty.process.wait(TIMEOUT), termios.tcgetattr(pty.slave), order(target, "?")["on"]) == (0, pty.modes, 0)


def test_a_hang_up_ends_it(runtime):
    target = runtime()
    pty = Pty(*pids(target))
    os.close(pty.master)
    assert (pty.process.wait(TIMEOUT), pty.process.stderr.read(), order(target, "?")["on"]) == (0, "", 0)


class Tmux:
    """A private server, with a shell that has job control."""

    def __init__(self, folder):
        self.socket = folder / "tmux"
        self("-f", "/dev/null", "new-session", "-d", "-x", 80, "-y", 24, "PS1='ready> ' exec sh -i")
        self.shell = self("display", "-p", "#{pane_pid}").strip()
        self.expect("ready>")
        self.modes = self.state()

    def __call__(self, *words):
        return execute("tmux", "-u", "-S", self.socket, *words, env={"LC_ALL": "C.UTF-8"}).stdout

    def top(self, *options, before="", after=""):
        self.keys(f"{before} {shlex.join([str(HOOKLINE), 'top', *FAST, *options])} {after}", "Enter")

    def keys(self, *keys):
        self("send-keys", *keys)

    def expect(self, pattern, *flags):
        deadline = time.monotonic() + 30
        while not re.search(pattern, screen := self("capture-pane", "-p", *flags), re.MULTILINE | re.DOTALL):
            assert time.monotonic() < deadline, f"{pattern}\n{screen}"
            time.sleep(0.02)
        return screen

    def state(self):
        terminal, flags = self("display", "-p", "#{pane_tty} #{alternate_on}#{cursor_flag}#{keypad_flag}").split()
        return flags, execute("stty", "-g", "-F", terminal).stdout

    def child(self):
        return int(Path(f"/proc/{self.shell}/task/{self.shell}/children").read_text())

    def expect_restored(self, status):
        wait_until(lambda: self.state() == self.modes)
        self.keys("echo status $?", "Enter")
        self.expect(rf"status {status}\n(ready> ?)?\s*\Z")


@pytest.fixture
def tmux(root, tmp_path):
    need("tmux")
    server = Tmux(tmp_path)
    yield server
    server("kill-server")


@pytest.mark.alone
def test_the_keys_sort_filter_open_and_pause(tmux, runtime):
    alpha, beta, gamma = runtime("alpha"), runtime("beta"), runtime("gamma")
    tmux.top(*pids(alpha, beta, gamma), "--methods", "--classes", "--window", "all")
    tmux.expect("3 running  figures: whole watch")
    order(gamma, "p150"), order(beta, "p1"), order(beta, "p1"), order(beta, "nShop"), order(beta, "m77")
    tmux.expect(r"▼STOP%.* gamma .*[▁-█].* beta .* alpha ")
    tmux.keys("Down")
    tmux.expect(rf"^beta \(pid {beta.pid}, hookline\)")
    tmux.keys(">")
    tmux.expect(r"▼PAUSES.* beta .* gamma .* alpha .*^beta \(pid")
    tmux.keys("r")
    tmux.expect(r"▲PAUSES.* alpha .* gamma .* beta .*^beta \(pid")

    tmux.keys("Enter")
    tmux.expect(r"^gc_pause +2 .*^  Shop +1 .*^Shop\.price +77 ")
    tmux.keys("/", "price")
    tmux.expect(r"No event matches.*^Shop\.price +77 ")
    tmux.keys("Enter", "BSpace", "p")
    tmux.expect(r"PAUSED.*^gc_pause +2 ")
    order(beta, "m23")
    time.sleep(0.3)
    tmux.expect(r"^Shop\.price +77 ")
    tmux.keys("p")
    tmux.expect(r"^Shop\.price +100 ")
    tmux.keys("Escape")
    tmux.expect("COMMAND")

    tmux.keys("/", "GAM")
    assert "beta" not in tmux.expect(r"Filter: GAM_ \(1 of 3\)")
    tmux.keys("Escape")
    tmux.expect(" alpha ")
    tmux.keys("w", "?")
    tmux.expect("the share of wall time stopped")
    tmux.keys("?")
    assert "RUNTIME" not in tmux.expect("figures: last")
    for width, height, pattern in [(160, 30, "RUNTIME.*MAX.*WATCHED"), (9, 2, r"\A.?.?▲PAUSES"), (80, 24, "HISTORY.*q quit")]:
        tmux("resize-window", "-x", width, "-y", height)
        tmux.expect(pattern)
    tmux.keys("q")
    tmux.expect_restored(0)


def test_ctrl_z_takes_the_probes_out_and_fg_puts_them_back(tmux, runtime):
    target = runtime()
    tmux.top(*pids(target))
    tmux.expect(" pausing ")
    tmux.keys("Enter")
    tmux.expect("hookline top --methods --pid")
    top = tmux.child()
    tmux.keys("C-z")
    tmux.expect("Stopped")
    assert (tmux.state(), order(target, "?")["on"]) == (tmux.modes, 0)
    tmux.keys("bg; wait; jobs", "Enter")
    tmux.expect(r"Stopped \(tty output\)")
    assert order(target, "?")["on"] == 0
    tmux.keys("fg", "Enter")
    wait_until(lambda: order(target, "p1")["on"])
    wait_until(lambda: order(target, "p1") and re.search(r"^gc_pause +[1-9]", tmux("capture-pane", "-p"), re.MULTILINE))
    tmux.keys("n")
    tmux.expect(r"\[restarted\]")
    os.kill(top, signal.SIGTERM)
    tmux.expect_restored(0)


def test_hostile_names_stay_text_and_keep_the_columns(tmux, runtime):
    names = ["\x1b]2;owned\x07", os.fsdecode(b"bad\xff\xfe"), "日本語" * 9, "e\u0301" * 5, "plain"]
    targets = [runtime(name) for name in names]
    tmux.top(*pids(*targets), "--classes", "--sort", "pid")
    screen = tmux.expect("5 running  figures: last")
    rows = screen.splitlines()[3:8]
    assert "\\x1b]2;owned\\x07" in screen and "bad\ufffd\ufffd" in screen and "…" in screen
    widths = {sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W") for c in row.split(" 0% ")[0]) for row in rows}
    assert len(widths) == 1 and all(" 0% " in row for row in rows)
    order(min(targets, key=lambda target: target.pid), "n\x1b[2Jgone")
    tmux.keys("Enter")
    tmux.expect(r"^  \\x1b\[2Jgone +1 ")
    assert "owned" not in tmux("display", "-p", "#{pane_title}")


def test_without_a_keyboard_utf8_or_colour_it_still_draws(tmux, runtime):
    target = runtime("caf\u00e9")
    tmux.top(*pids(target), before="LC_ALL=C NO_COLOR=1", after="<&-")
    tmux.expect("figures: last")
    order(target, "p250")
    screen = tmux.expect(r"vSTOP%.*caf\\u00e9.*@.*Ctrl-C", "-e")
    assert screen.isascii() and not re.search(r"\x1b\[(\d+;)*3[0-8]", screen)
    tmux.keys("C-c")
    tmux.expect_restored(0)
    tmux.top(*pids(target), before="TERM=unheard-of")
    tmux.expect("follow.*COMMAND", "-J", "-S", "-")
