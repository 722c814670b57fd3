"""Fixtures for the tests in a virtual machine. Each kernel boots once, and needs no rights on the host."""

import functools
import itertools
import platform
import runpy

import pytest

from guest import Resident, Server
from harness import BUILD, HOOKLINE, ROOT, Builder, http_library, need
from machine import PROGRAMS, Machine

# The rule that a skip fails in CI.
pytest_runtest_makereport = runpy.run_path(ROOT / "tests/e2e/conftest.py")["pytest_runtest_makereport"]

folder_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--kernel", action="append", help="a folder in build/kernels (default: 6.1 and 6.12)")


def pytest_generate_tests(metafunc):
    metafunc.parametrize("machine", metafunc.config.getoption("kernel") or ["6.1", "6.12"], indirect=True, scope="session")


def pytest_collection_modifyitems(config, items):
    """A test of one kernel's ways is left out on the other, since a skip would fail in CI."""
    others = [item for item in items if any(item.callspec.params["machine"] not in mark.args for mark in item.iter_markers("kernel"))]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if item not in others]


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session")
def machine(request, build, tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("the guest runs this machine's programs, so it needs x86-64")
    need("qemu-system-x86_64", "busybox")
    package = BUILD / "kernels" / request.param
    if not package.exists():
        pytest.skip(f"needs a kernel package unpacked in {package}; scripts/test-kernels does that on Debian 12")
    with Machine(request.param, package, build(str(PROGRAMS / "agent.c")), tmp_path_factory.mktemp("machine")) as booted:
        booted.install(HOOKLINE, http_library())
        assert booted.shell("uname -r").startswith(f"{request.param}.")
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
