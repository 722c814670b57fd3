"""A few rounds of scripts/soak, and proof that each of its checks can fail."""

import pytest

from harness import PYTHON, ROOT, execute, need

SOAK = [PYTHON, "-B", ROOT / "tests/soak/soak.py"]
AFTER_THE_FLOODS = ["--first", 21]


def test_a_short_soak_harms_no_target_and_has_exact_accounts(root):
    need("java", "javac", "ruby", "php")
    summary = execute(*SOAK, "--rounds", 16).stdout
    assert "no target harmed" in summary and "accounts that were exact" in summary and "sent SIGKILL" in summary


def test_builds_without_notes_come_through_with_exact_accounts(root):
    need("java", "javac", "ruby", "php")
    runtimes = [f"{name}_no_notes" for name in ("python", "ruby", "php", "java")]
    summary = execute(*SOAK, "--rounds", 8, "--runtimes", *runtimes).stdout
    assert "no target harmed" in summary and "accounts that were exact" in summary


def test_go_and_node_come_through_with_exact_accounts(root):
    summary = execute(*SOAK, "--rounds", 8, "--runtimes", "go", "node").stdout
    assert "no target harmed" in summary and "exact accounts of go" in summary and "exact accounts of node" in summary


def test_targets_that_confine_themselves_or_move_their_code_come_through(root):
    summary = execute(*SOAK, "--rounds", 16, "--runtimes", "confining", "moving").stdout
    assert "no target harmed" in summary and "targets told to forbid" in summary and "targets told to move" in summary


@pytest.mark.parametrize(
    "sabotage, check",
    [("crash", "crash"), ("hang", "hang"), ("answer", "answer"), ("gate", "gate"), ("site", "site"), ("overcount", "count"), ("undercount", "count")],
)
def test_the_soak_notices_harm_that_is_done_on_purpose(root, sabotage, check):
    waits_for_the_harm_to_pass = ["--patience", 3] * (check in ("hang", "gate", "site"))
    result = execute(*SOAK, *AFTER_THE_FLOODS, "--runtimes", "c", "--sabotage", sabotage, *waits_for_the_harm_to_pass, status=1)
    assert f": {check}: " in result.stdout.splitlines()[0]
