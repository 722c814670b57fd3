"""A fork, while another thread unloads a library or interns a name."""

import shutil

import pytest

from harness import BUILD, PROGRAMS, ROOT, RUNTIME, execute

LIBRARY = ["-shared", "-fPIC"]


def test_a_plugin_with_its_own_lane_is_unloaded_during_a_fork(build):
    plugin = build("own_copy.c", *LIBRARY, PROGRAMS / "implementation.c")
    assert execute(build("unloads_at_fork.c"), plugin).stdout == "1\n"


def test_agents_with_their_own_copy_of_the_runtime_are_unloaded_during_a_fork(build, tmp_path):
    agent = build(str(ROOT / "tests/runtime/agent.c"), *LIBRARY, *RUNTIME, "-lstdc++")
    agents = [shutil.copy(agent, tmp_path / f"{number}.so") for number in range(3)]
    # An agent is loaded by a registry. Here the variable starts that.
    program = build("unloads_at_fork.c", *RUNTIME, "-lstdc++")
    # The loader keeps the first, if it has g++'s unique symbols.
    assert int(execute(program, *agents, env={"HOOKLINE_AGENTS": ":"}).stdout) >= 2


@pytest.mark.parametrize("agent", ["coverage", "tracepoint"])
def test_an_agent_with_fork_handlers_stays_in_memory(agent):
    assert "NODELETE" in execute("readelf", "-d", BUILD / f"lib/hookline-{agent}.so").stdout


@pytest.mark.parametrize("library", [[PROGRAMS / "implementation.c"], [*RUNTIME, "-lstdc++"]], ids=["one file", "registry"])
def test_a_child_finds_its_parents_names_whatever_another_thread_was_doing(build, library):
    execute(build("interns_at_fork.c", *library), status=0)
