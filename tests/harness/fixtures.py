"""Fixtures for the tests that trace real processes. They trace only what they start."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import BACKENDS, HOOKLINE, Builder, Hookline, need, stop_all
from harness.lane import Unprivileged

# Under sudo, `run` would start every command as the caller.
for name in ("SUDO_UID", "SUDO_GID", "JAVA_TOOL_OPTIONS", "RUBYOPT", "USE_ZEND_DTRACE"):
    os.environ.pop(name, None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a test may not skip in CI: {report.longrepr}"


@pytest.fixture(scope="session")
def public_folder():
    """A folder that commands running as another user can read."""
    folder = Path(tempfile.mkdtemp(prefix="hookline-test-"))
    folder.chmod(0o755)
    os.environ["HOOKLINE_CACHE_DIR"] = str(folder / "cache")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def build(public_folder):
    return Builder(public_folder)


@pytest.fixture
def root(public_folder):
    if os.geteuid() != 0:
        pytest.skip("loading BPF programs needs root")
    yield
    stop_all()


@pytest.fixture
def hookline(root, tmp_path):
    return Hookline(tmp_path)


@pytest.fixture(params=BACKENDS)
def each_backend(root, tmp_path, request):
    return Hookline(tmp_path, request.param)


@pytest.fixture
def nobody(root, public_folder):
    need("setpriv")
    folder = public_folder / "nobody"
    if not folder.exists():
        folder.mkdir()
        shutil.copy(HOOKLINE, folder)
        shutil.chown(folder, "nobody")
    return Unprivileged(folder)


@pytest.fixture(params=["hookline", "nobody"])
def anybody(request):
    return request.getfixturevalue(request.param)
