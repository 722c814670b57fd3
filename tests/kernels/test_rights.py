"""Four capabilities are enough where the kernel has uprobe_multi. Elsewhere the message names the fifth."""

import pytest

from guest import CALLS
from harness import HOOKLINE

FOUR = ["bpf", "perfmon", "sys_ptrace", "dac_read_search"]


@pytest.mark.kernel("6.12")
@pytest.mark.parametrize("mode", ["auto", "per-process"])
def test_four_capabilities_count_another_users_processes_and_find_their_libraries(machine, serve, resident, program, plugin, only, mode):
    machine.execute("chmod", "700", program, plugin)
    early = resident(program)
    server = serve("--attach", mode, through=only(FOUR))
    assert server.mode() == ("per-file" if mode == "auto" else mode)
    late = server.once_attached(resident(program))
    server.expect({early.pid: early.tick(10), late.pid: late.thread("tick", 200)})
    assert early.load(plugin)
    server.once_attached(early, "plugin_gate")
    server.expect({early.pid: early.call(3)}, CALLS)


@pytest.mark.kernel("6.12")
def test_doctor_is_content_with_four_capabilities(machine, only):
    assert "counted 100 of 100 (in use)" in machine.execute(*only(FOUR), HOOKLINE, "doctor").stdout


@pytest.mark.kernel("6.12")
@pytest.mark.parametrize("missing", FOUR)
def test_a_missing_capability_is_named(machine, resident, program, only, missing):
    machine.execute("chmod", "700", program)
    target = resident(program)
    rest = [name for name in FOUR if name != missing]
    result = machine.execute(*only(rest), HOOKLINE, "attach", "--pid", target.pid, "--duration", "1ms", status=None)
    assert f"CAP_{missing.upper()}" in result.stdout + result.stderr


@pytest.mark.kernel("6.1")
def test_the_fallback_names_cap_sys_admin(machine, only):
    assert "CAP_SYS_ADMIN" in machine.execute(*only(FOUR), HOOKLINE, "serve", status=1).stderr
    assert "CAP_SYS_ADMIN" in machine.execute(*only(FOUR), HOOKLINE, "doctor", status=1).stdout


@pytest.mark.kernel("6.1")
@pytest.mark.long
def test_the_fallback_needs_no_more_than_that(serve, resident, program, only):
    target = resident(program)
    serve(through=only([*FOUR, "sys_admin"])).expect({target.pid: target.tick(10)})
