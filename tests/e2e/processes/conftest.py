"""A PID namespace, and private copies of programs to run in it."""

import shutil

import pytest

from harness.serving import Namespace


@pytest.fixture
def folder(root, public_folder, request):
    """For private copies, which other users can run."""
    path = public_folder / f"copies-{abs(hash(request.node.name))}"
    path.mkdir()
    return path


@pytest.fixture
def cases(build, folder):
    return shutil.copy(build("cases.c"), folder)


@pytest.fixture
def space(root):
    return Namespace()
