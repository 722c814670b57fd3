"""The target that the tests of the fast lane share."""

import pytest

from harness import RUNTIME


@pytest.fixture
def runtime(build):
    return build("lane.c", *RUNTIME, "-lstdc++")
