"""The help, the manual, completion in real shells, colours, suggestions and the progress line."""

import fcntl
import json
import os
import re
import select
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest

from harness import BUILD, HOOKLINE, ROOT, ask, execute, http_library, need, start, wait_until

SHOP = BUILD / "bin/shop"
COMMANDS = ["run", "attach", "serve", "top", "report", "list", "script", "doctor", "completion", "help"]
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
PROGRESS = r"\r\[[#-]{20}\] (\d+:\d\d) gone, (\d+:\d\d) left, (\d+) process"


class Terminal:
    """A program whose controlling terminal and standard streams are a new pty."""

    def __init__(self, *words, env=None, cwd=None):
        self.master, self.slave = os.openpty()
        termios.tcsetwinsize(self.slave, (24, 80))
        self.text = ""
        variables = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        self.process = subprocess.Popen(
            [str(word) for word in words],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            cwd=cwd,
            env={**variables, "TERM": "xterm", **(env or {})},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        os.close(self.master)
        os.close(self.slave)
        self.process.wait()

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        ready = select.select([self.master], [], [], 0.01)[0]
        if ready:
            self.text += os.read(self.master, 65536).decode(errors="replace")
        return ready

    def expect(self, pattern):
        deadline = time.monotonic() + 30
        while not (match := re.search(pattern, self.text)):
            assert time.monotonic() < deadline, f"{pattern} is not in {self.text!r}"
            self.read()
        return match

    def finish(self):
        deadline = time.monotonic() + 30
        while self.process.poll() is None:
            assert time.monotonic() < deadline, self.text
            self.read()
        while self.read():
            pass
        return self.text


def on_terminal(*words, **options):
    with Terminal(*words, **options) as terminal:
        return terminal.finish()


def help_of(*command):
    return execute(HOOKLINE, *command, "--help").stdout


def options_of(command):
    return re.findall(r"^  (--[a-z0-9-]+)", help_of(command), re.MULTILINE)


def examples_in(text):
    return re.findall(r"^  #.*\n  (.*)", text, re.MULTILINE)


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed")
    execute("cmake", "--install", BUILD, "--prefix", prefix, "--component", "usage")
    return prefix / "share"


@pytest.fixture
def target(root, build):
    process = start(build("cases.c"), "obey")
    ask(process, "?")
    return process


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_has_examples_fits_80_columns_and_shows_nothing_of_the_parser(command):
    text = help_of(*command)
    assert len(examples_in(text)) >= 2
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"[{}]| \.\.\.|\x1b", text)
    assert text == execute(HOOKLINE, "help", *command).stdout == execute(HOOKLINE, *command, "-h").stdout


def test_help_is_given_beside_a_mistake_but_is_the_commands_own_after_the_mark(root):
    assert help_of("attach", "--lane", "nonsense") == help_of("attach")
    assert execute(HOOKLINE, "run", "--", "sh", "-c", "echo $0", "--help").stdout == "--help\n"


def test_without_a_command_it_fails_and_lists_them():
    result = execute(HOOKLINE, status=2)
    assert result.stdout == "" and result.stderr.startswith("hookline: name a command")
    assert re.findall(r"^  (\w+)  ", result.stderr, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("flag", ["--version", "-V"])
def test_the_version_is_the_projects(flag):
    version = re.search(r"project\(hookline VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert execute(HOOKLINE, flag).stdout == f"hookline {version}\n"


def test_man_finds_the_page_without_warnings_and_it_has_all_of_the_help(share):
    need("man")
    result = execute("man", "--warnings=w", "hookline", env={"MANPATH": str(share / "man"), "MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert result.stderr == "" and max(map(len, result.stdout.splitlines())) <= 80
    for command in COMMANDS:
        section = re.search(rf"^HOOKLINE {command.upper()}\n(.*?)^\w", result.stdout, re.MULTILINE | re.DOTALL)[1]
        assert not [part for part in options_of(command) + examples_in(help_of(command)) if part not in section]


@pytest.fixture(scope="module", params=["bash", "bash-completion", "zsh"])
def complete(request, share, tmp_path_factory):
    """Types a line and a Tab into a real shell, and returns the line that the shell then has."""
    home = tmp_path_factory.mktemp("home")
    (home / "saved report.json").touch()
    (home / "slice").mkdir()
    (home / "slip").touch()
    show_line = r"""bind -x '"\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='"""
    if request.param == "zsh":
        need("zsh")
        words = ["zsh", "--no-globalrcs"]
        setup = f"""fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D
            show() {{ print -r "<<$BUFFER>>"; BUFFER= }}; zle -N show; bindkey -e; bindkey '^T' show"""
    elif request.param == "bash":
        words, setup = ["bash"], f"complete -r; unset -f _command_offset; source {share}/bash-completion/completions/hookline; {show_line}"
    elif BASH_COMPLETION.exists():
        words, setup = ["bash"], f"source {BASH_COMPLETION}; {show_line}"
    else:
        pytest.skip("bash-completion is not installed")
    (home / f".{words[0]}rc").write_text(f"{setup}\nPS1='ready> '\n")
    env = {"HOME": str(home), "ZDOTDIR": str(home), "XDG_DATA_DIRS": str(share), "PATH": f"{HOOKLINE.parent}:{os.environ['PATH']}"}
    with Terminal(*words, env=env, cwd=home) as terminal:
        terminal.expect("ready> ")

        def complete_line(line):
            terminal.text = ""
            terminal.type(f"hookline {line}\t\x14" if "\t" not in line else f"hookline {line}\x14")
            # zsh adds a comma after an item of a list, and takes it back if no other follows.
            completed = terminal.expect(r"<<hookline (.*)>>[\s\S]*(ready> |\n)")[1].rstrip(" ,=")
            assert not re.search("not found|_hookline|_arguments", terminal.text), terminal.text
            return completed

        yield complete_line


@pytest.mark.parametrize(
    "line, ending",
    [
        ("att", "ach"),
        ("--ver", "sion"),
        ("help doc", "tor"),
        ("completion z", "sh"),
        ("attach --dur", "ation"),
        ("list --dur", ""),
        ("attach --duration sa", ""),
        ("attach --backend up", "robe-multi"),
        ("attach --lane=of", "f"),
        ("attach --follow=j", "son"),
        ("attach --follow j", ""),
        ("attach --cgroup sli", "ce/"),
        ("report sav", r"ed\ report.json"),
        ("list --json sav", r"ed\ report.json"),
        ("run --html=sav", r"ed\ report.json"),
        ("run --user roo", "t"),
        ("run --events gc_p", "ause"),
        ("run --events=gc,class_u", "nload"),
        ("run --events class_load,class_", "unload"),
        ("serve --group-by command,cont", "ainer_id"),
        ("script --events hotspot.safep", "oint"),
        (f"script {SHOP} --events gc,shop.chec", "kout"),
        ("run --classes -- whoam", "i"),
        ("run -- cat sav", r"ed\ report.json"),
    ],
)
def test_a_shell_completes(complete, line, ending):
    assert complete(line).rstrip("/") == (line + ending).rstrip("/")


def test_a_shell_completes_pids_and_their_hooks(complete, target):
    # A whole PID is accepted with a space or a comma, unless it begins another.
    assert re.fullmatch(rf"attach --pid 1,{target.pid}\d*[ ,]?x", complete(f"attach --pid 1,{target.pid}\tx"))
    assert complete(f"attach --pid {target.pid} --events app.tic").endswith("app.tick")


def test_a_shell_completes_the_hooks_of_the_command_after_the_cursor(complete):
    command = " -- shop"
    assert "shop.checkout" in complete("run --events shop.chec" + command + "\x02" * len(command) + "\t")


def test_the_bash_script_passes_shellcheck(share):
    need("shellcheck")
    execute("shellcheck", share / "bash-completion/completions/hookline")


def test_a_hook_whose_name_a_shell_would_expand_is_not_offered(tmp_path):
    (tmp_path / "shop").write_bytes(SHOP.read_bytes().replace(b"checkout", b"$(touch)"))
    assert "$(touch)" in execute(HOOKLINE, "list", tmp_path / "shop").stdout
    names = execute(HOOKLINE, "__events", "script", tmp_path / "shop").stdout
    assert "shop.order_placed" in names and "$" not in names


@pytest.mark.parametrize(
    "words, coloured",
    [(["--help"], "\x1b[1mUsage:\x1b[0m"), (["atach"], "\x1b[31mhookline:\x1b[0m '"), (["doctor"], "\x1b[32mok\x1b[0m")],
)
def test_colour_is_only_for_a_terminal_that_wants_it(words, coloured):
    assert coloured in on_terminal(HOOKLINE, *words, env={"NO_COLOR": ""})
    piped = execute(HOOKLINE, *words, status=None, env={"TERM": "xterm"})
    for text in (piped.stdout + piped.stderr, *(on_terminal(HOOKLINE, *words, env=env) for env in ({"NO_COLOR": "1"}, {"TERM": "dumb"}))):
        assert text and "\x1b" not in text


def test_a_slip_in_an_event_name_is_corrected_wherever_it_is_noticed(hookline, target):
    for words, meant in [
        (["run", "--events", "gc_puase", "--", SHOP], "gc_pause"),
        (["run", "--events", "checkout", "--", SHOP], "shop.checkout"),
        (["serve", "--pid", target.pid, "--events", "class-load"], "class_load"),
        (["attach", "--pid", target.pid, "--events", "app.tcik"], "app.tick"),
        (["attach", "--pid", target.pid, "--events", "ap.tick"], "app.tick"),
        (["script", SHOP, "--events", "shop.chekout"], "shop.checkout"),
        (["script", SHOP, "--events", "shop.checkout,shpo.*"], "shop.*"),
    ]:
        assert f"; did you mean '{meant}'?" in execute(HOOKLINE, *words, status=None).stderr
    report = hookline.run(SHOP, options=["--events", "shpo.checkout"])
    assert "did you mean 'shop.checkout'?" in report.notice("unknown_event")


def as_shown(text):
    """The lines that a terminal shows once every carriage return has had its effect."""
    lines = []
    for line in text.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return lines


@pytest.mark.alone
def test_progress_counts_down_and_is_gone_before_the_report(target):
    with Terminal(HOOKLINE, "attach", "--pid", target.pid, "--duration", "1m", env={"NO_COLOR": "1"}) as terminal:
        terminal.expect(r"0:5\d left")
        terminal.type("\x03")
        text = terminal.finish()
    first, second = re.findall(PROGRESS, text)[:2]
    assert first == ("0:00", "1:00", "1") and int(second[0][2:]) + int(second[1][2:]) == 60
    before_report = text[: text.index(f"(pid {target.pid}")].rsplit("\r", 1)[0]
    assert as_shown(before_report)[1:] == [""] and "\x1b" not in text


@pytest.mark.parametrize(
    "script, is_shown",
    [
        ("{attach} >/dev/null", True),
        ("{attach} --follow >events", True),
        ("{attach} --follow", False),
        ("{attach} --follow | cat", False),
        ("{attach} 2>&1 | cat", False),
        ("TERM=dumb {attach}", False),
        ("set -m; {attach} & wait", False),
    ],
)
def test_progress_is_only_for_a_foreground_job_that_has_the_terminal_to_itself(target, tmp_path, script, is_shown):
    text = on_terminal("bash", "-c", script.format(attach=f"{HOOKLINE} attach --pid {target.pid} --duration 100ms"), cwd=tmp_path)
    assert "watching 1 process" in text and bool(re.search(PROGRESS, text)) == is_shown


def test_a_stalled_terminal_does_not_hold_up_the_watch(target, tmp_path):
    with Terminal(HOOKLINE, "attach", "--pid", target.pid, "--duration", "1m", "--json", tmp_path / "report.json") as terminal:
        terminal.expect(PROGRESS)
        termios.tcflow(terminal.slave, termios.TCOOFF)
        time.sleep(1.2)  # past the next redraw
        terminal.process.send_signal(signal.SIGTERM)
        wait_until((tmp_path / "report.json").exists)
    assert json.loads((tmp_path / "report.json").read_text())["processes"][0]["pid"] == target.pid


def test_only_serve_needs_the_http_library(target):
    hidden = ["unshare", "-m", "sh", "-c", f'mount --bind /dev/null {http_library()} && exec "$@"', "-", HOOKLINE]
    assert "placed 1000 orders" in execute(*hidden, "run", "--", SHOP).stdout
    message = execute(*hidden, "serve", "--pid", target.pid, "--listen", "127.0.0.1:0", status=1).stderr
    assert "cannot serve HTTP without libmicrohttpd" in message and "libmicrohttpd12" in message
