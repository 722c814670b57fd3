"""The targets that the tests of the fast lane share."""

import pytest

from harness import LANE, RUNTIME


@pytest.fixture
def runtime(build):
    return build("lane.c", *RUNTIME, "-lstdc++")


@pytest.fixture
def busy_runtime(build):
    return build("busy_runtime.c", *LANE)
