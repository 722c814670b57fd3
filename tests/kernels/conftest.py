"""Fixtures for the tests in a virtual machine. Each kernel boots once, and needs no rights on the host."""

import functools
import itertools
import platform

import pytest

from architectures import ARCHITECTURES
from guest import Resident, Server
from harness import BUILD, HOOKLINE, OPENED_LIBRARIES, PYTHON, Builder, Report, need
from machine import PROGRAMS, Machine

folder_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--kernel", action="append", help="a folder in build/kernels (default: 6.1 and 6.12)")
    parser.addoption("--arch", choices=ARCHITECTURES, default="x86-64", help="that of the guest, and of the build in HOOKLINE_BUILD")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("machine", metafunc.config.getoption("kernel") or ["6.1", "6.12"], indirect=True, scope="session")


def pytest_collection_modifyitems(config, items):
    """A test of one kernel's ways is left out on the other, since a skip would fail in CI."""
    others = [item for item in items if any(item.callspec.params["machine"] not in mark.args for mark in item.iter_markers("kernel"))]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if item not in others]


@pytest.fixture(scope="session")
def architecture(request):
    if platform.machine() != "x86_64":
        pytest.skip("the guests' programs are built on x86-64")
    return ARCHITECTURES[request.config.getoption("arch")]


@pytest.fixture(scope="session")
def build(architecture, tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("programs"), architecture.tool_prefix, architecture.compiler_flags)


@pytest.fixture(scope="session")
def machine(request, architecture, build, tmp_path_factory):
    need(architecture.emulator, "busybox")
    package = BUILD / "kernels" / request.param
    if not package.exists():
        pytest.skip(f"needs a kernel package unpacked in {package}; scripts/test-kernels does that on Debian 12")
    with Machine(architecture, request.param, package, build(str(PROGRAMS / "agent.c")), tmp_path_factory.mktemp("machine")) as booted:
        booted.install(HOOKLINE)
        booted.install(*map(architecture.library, OPENED_LIBRARIES))
        release, processor = booted.shell("uname -rm").split()
        assert release.startswith(f"{request.param}.") and processor == architecture.name
        yield booted


@pytest.fixture(autouse=True)
def clean_up(machine):
    with machine.cleaning_up():
        yield


@pytest.fixture
def folder(machine):
    """A new folder in the guest."""
    path = f"/tmp/test{next(folder_numbers)}"
    machine.execute("mkdir", path)
    return path


@pytest.fixture
def copy(machine, folder):
    """Gives the guest a file that no other test's probes are on, and returns its path there."""

    def copy_in(path, name=None):
        machine.install(path)
        private = f"{folder}/{name or path.name}"
        machine.execute("cp", path, private)
        return private

    return copy_in


@pytest.fixture
def program(build, copy):
    return copy(build(str(PROGRAMS / "resident.c")))


@pytest.fixture
def plugin(build, copy):
    return copy(build("tick_module.c", "-shared", "-fPIC", name="plugin.so"))


@pytest.fixture
def resident(machine):
    return lambda *words: Resident(machine.start(*words))


@pytest.fixture
def serve(machine):
    return functools.partial(Server, machine)


@pytest.fixture
def fetch_report(machine, folder, tmp_path):
    """The folder's report.json."""

    def fetch(stdout, stderr):
        (tmp_path / "report.json").write_text(machine.shell(f"cat {folder}/report.json"))
        return Report(tmp_path / "report.json", stdout, stderr)

    return fetch


@pytest.fixture
def run(machine, folder, fetch_report):
    def run_and_report(*words, through=(), **options):
        result = machine.execute(*through, HOOKLINE, "run", "--json", f"{folder}/report.json", *words, **options)
        return fetch_report(result.stdout, result.stderr)

    return run_and_report


@pytest.fixture
def only(machine):
    """The words that run a command as an ordinary user with these capabilities."""
    setpriv = "/usr/bin/setpriv"  # busybox's own cannot change the user
    machine.install_system(setpriv)
    # At this level, which is Debian's own, perf_event_open needs CAP_SYS_ADMIN.
    assert machine.shell("cat /proc/sys/kernel/perf_event_paranoid") == "3\n"

    def words(capabilities):
        kept = ",".join(["-all", *(f"+{name}" for name in capabilities)])
        sets = [f"--{name}={kept}" for name in ("inh-caps", "ambient-caps", "bounding-set")]
        return [setpriv, "--reuid=65534", "--regid=65534", "--clear-groups", *sets]

    return words


@pytest.fixture(params=["root", "nobody"])
def anybody(request, machine, only, folder):
    """The words that run a command as root, which are none, or with no rights at all."""
    machine.execute("chown", "65534", folder)
    return [] if request.param == "root" else [*only([]), "env", f"HOOKLINE_CACHE_DIR={folder}/cache"]


@pytest.fixture
def python(machine):
    """The interpreter, and as much of its library as it needs to start and to run account.py."""
    machine.install_system(PYTHON, *(f"/usr/lib/python3.11/{name}" for name in ("encodings", "os.py", "colorsys.py")))
    return [PYTHON, "-I", "-B"]


@pytest.fixture(scope="session")
def jvm(machine):
    """The guest's `java`, with as much of its JDK as it needs to run a program that reads its MXBeans."""
    home = machine.architecture.on_host(f"/usr/lib/jvm/java-17-openjdk-{machine.architecture.debian_name}")
    need(home / "bin/java", "javac")
    libraries = [home / f"lib/lib{name}.so" for name in ("java", "jimage", "jli", "management", "management_ext", "net", "nio", "zip")]
    files = [home / name for name in ("bin/java", "lib/jvm.cfg", "lib/modules", "conf/security/java.security")]
    machine.install(*files, *libraries, *home.glob("lib/server/*"))
    return machine.architecture.in_guest(home / "bin/java")
