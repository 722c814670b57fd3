"""Gives every suite the shared fixtures. A suite's own conftest.py can replace any of them."""

import pytest

# With this, an assertion that fails inside the harness shows its values, as one in a test does.
pytest.register_assert_rewrite("harness")

pytest_plugins = ["harness.fixtures"]
