"""Each package does its main job in a root of its own, which starts as a minimal Debian.

scripts/check-packages builds the packages and that root.
"""

import json
import re
from pathlib import Path

import pytest

from harness import BUILD, NO_LOSS, ROOT, Report, account_in, ask, execute, start, stop_all, wait_until
from harness.otlp_receiver import Receiver
from harness.serving import Server, outer_pid

PACKAGES = BUILD / "packages"
GLIBC = re.compile(r"ld-linux|lib(c|m|resolv)\.so")


class CleanRoot:
    def __init__(self, scratch):
        script = Path(__file__).parent / "enter-root"
        first = start("unshare", "--mount", "--pid", "--fork", "--kill-child", script, BUILD / "clean-root", scratch, ROOT, PACKAGES)
        assert first.stdout.readline() == "ready\n", first.stderr.read()
        pid = outer_pid(first)
        self.files = Path(f"/proc/{pid}/root")
        environment = ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root", "TERM=xterm", "DEBIAN_FRONTEND=noninteractive"]
        self.enter = ["nsenter", f"--target={pid}", "--mount", "--pid", "env", "--ignore-environment", "--chdir=/tmp", *environment]

    def shell(self, script, **options):
        return execute(*self.enter, "sh", "-ec", script, **options).stdout

    def install(self, *names):
        """A name is one of these packages, or else Debian's."""
        words = [next((f"/mnt/packages/{path.name}" for path in PACKAGES.glob(f"{name}_*.deb")), name) for name in names]
        self.shell(f"apt-get install -y -qq --no-install-recommends {' '.join(words)}")

    def start(self, command):
        """The process's number in the root is its `inner_pid`."""
        process = start(*self.enter, "sh", "-c", f"echo $$; exec {command}")
        process.inner_pid = int(process.stdout.readline())
        return process

    def run(self, arguments):
        output = self.shell(f"hookline run --json report.json {arguments}")
        return Report(self.files / "tmp/report.json", output, "")

    def serve(self, *options):
        return Server(*options, through=self.enter, program="hookline")


@pytest.fixture
def system(tmp_path):
    yield CleanRoot(tmp_path)
    stop_all()


def check_the_command(system):
    """Runs `run`, `serve` and `top` on Debian's Python. Returns the libraries that `serve` had loaded."""
    system.install("python3")
    report = system.run("--html report.html -- python3 /mnt/programs/account.py")
    account = account_in(report.stdout)
    del account["collected"]
    assert (report.by_label("gc", "collector"), report.lost) == (account, NO_LOSS)
    assert "Chart.js" in (system.files / "tmp/report.html").read_text()

    python = system.start("python3 /mnt/programs/served.py")
    assert python.stdout.readline() == "ready\n"
    with Receiver() as receiver:
        server = system.serve("--pid", python.inner_pid, "--max-overhead", "off", "--otlp-endpoint", receiver.url)
        collections = json.loads(ask(python, 100))
        server.scrape_until(lambda metrics: metrics.by_label("hookline_gc_duration_seconds_count", "collector") == collections)
        wait_until(lambda: receiver.requests)
        pid = outer_pid(server.process)
        loaded = set(re.findall(r"/\S+\.so\S*", Path(f"/proc/{pid}/maps").read_text()))

    top = system.start(f"script -qefc 'stty rows 24 cols 100; hookline top --pid {python.inner_pid}' screen >/dev/null")
    screen = system.files / "tmp/screen"
    wait_until(lambda: screen.exists() and b"served.py" in screen.read_bytes())
    top.communicate("q", timeout=30)
    assert top.returncode == 0 and b"\x1b[?1049h" in screen.read_bytes()  # the alternate screen
    return {Path(path) for path in loaded}


def test_the_command_s_package_brings_what_it_needs_starts_nothing_and_leaves_nothing(system):
    system.install("hookline")
    assert [path.name for path in system.files.glob("proc/[0-9]*")] == ["1"]
    assert not [path for folder in ("etc", "usr/lib/systemd") for path in (system.files / folder).rglob("*hookline*")]
    assert "hookline" in system.shell("zcat /usr/share/man/man1/hookline.1.gz | grep ^.TH").lower()
    assert "hookline" in system.shell("bash -c '. /usr/share/bash-completion/completions/hookline; complete -p hookline'")
    for path in ("zsh/vendor-completions/_hookline", "hookline/deploy/systemd/hookline.service", "hookline/adapters/postgresql.toml"):
        assert (system.files / "usr/share" / path).is_file()
    system.shell("test -x /usr/share/hookline/tools/gc_pauses.bt")
    check_the_command(system)
    system.shell("dpkg --purge hookline")
    assert not list((system.files / "usr").rglob("*hookline*"))


def test_the_tarball_s_command_takes_only_glibc_from_the_system(system):
    system.shell("tar -xf /mnt/packages/*.tar.gz -C /opt; ln -s /opt/hookline-*/bin/hookline /usr/local/bin; hookline doctor")
    loaded = check_the_command(system)
    assert {"libmicrohttpd.so.12", "libcurl.so.4", "libcapstone.so.4"} <= {path.name for path in loaded}
    assert not [path for path in loaded if not path.is_relative_to("/opt") and not GLIBC.match(path.name)]


def test_programs_built_against_the_development_package_are_counted(system):
    system.install("libhookline-dev", "libhookline1", "g++", "make", "cmake", "pkg-config")
    (system.files / "tmp/CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES CXX)
        find_package(hookline 0.1 REQUIRED)
        add_executable(shared /mnt/examples/shop/shop.cpp)
        target_link_libraries(shared PRIVATE hookline::runtime_shared)"""
    )
    system.shell("cmake . -DCMAKE_SKIP_RPATH=ON; make; g++ /mnt/examples/shop/shop.cpp $(pkg-config --cflags --libs hookline) -o static")
    assert re.search(r"libhookline.so.1 .*=> (/usr)?/lib/\w+-linux-gnu/", system.shell("ldconfig --print-cache"))
    system.install("hookline")
    for program in ("shared", "static"):
        report = system.run(f"-- ./{program} 1234")
        assert "heard 1234" in report.stdout and report.count("shop.order_placed") == 1234


def test_the_python_package_lets_attach_count_calls(system):
    system.install("python3-hookline", "hookline")
    (system.files / "tmp/app.py").write_text(
        "import hookline, time\n"
        "def step(): pass\n"
        "print('ready', flush=True)\n"
        "input()\n"
        "while not hookline.counts_calls(): time.sleep(0.01)\n"
        "for _ in range(1234): step()\n"
    )
    python = system.start("python3 app.py")
    assert python.stdout.readline() == "ready\n"
    attach = system.start(f"hookline attach --pid {python.inner_pid} --methods --json report.json")
    assert "watching" in attach.stderr.readline()
    python.communicate("\n", timeout=30)
    attach.communicate(timeout=30)
    assert Report(system.files / "tmp/report.json", "", "").count("method", method="__main__.step") == 1234


def test_the_lua_package_runs_alone_and_is_counted(system):
    system.install("hookline-lua")
    (system.files / "tmp/app.lua").write_text("local function step() end\nfor _ = 1, 1234 do step() end\nprint(_VERSION)\n")
    assert system.shell("hookline-lua app.lua") == "Lua 5.4\n"
    system.install("hookline")
    calls = system.run("--methods -- hookline-lua app.lua").by_label("method", "method")
    assert [count for name, count in calls.items() if "step" in name] == [1234]
