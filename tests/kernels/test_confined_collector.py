"""What only a machine of its own can show: a sidecar's cgroup that runs out of memory, and real lockdown."""

import re
import textwrap

import pytest

from harness import BUILD, HOOKLINE, ROOT, wait_until
from machine import PROGRAMS, Machine


@pytest.mark.kernel("6.12")
def test_the_sidecars_script_survives_the_oom_kill_of_its_whole_cgroup(machine, resident, program):
    """The kubelet sets memory.oom.group. The container, and so its pod, is Ready while the script runs."""
    script = textwrap.dedent(re.search(r"- \|\n((?: {14}.*\n)+)", (ROOT / "deploy/kubernetes/sidecar.yaml").read_text())[1])
    group = "/sys/fs/cgroup/sidecar"
    machine.shell(f"echo +memory > /sys/fs/cgroup/cgroup.subtree_control; mkdir {group}; echo 1 > {group}/memory.oom.group")
    target = resident(program)
    enter = ["sh", "-c", f'echo $$ > {group}/cgroup.procs; PATH=$PATH:{HOOKLINE.parent} exec "$@"', "-"]
    sidecar = machine.start(*enter, "sh", "-c", script, "-", "serve", "--pid", target.pid, "--listen", "127.0.0.1:0")
    assert "serving on" in sidecar.stderr.readline() and target.gate()

    machine.shell(f"echo 4M > {group}/memory.max; echo max > {group}/memory.max")
    assert any("ended with status 137" in line for line in iter(sidecar.stderr.readline, ""))
    assert "oom_group_kill 0" not in machine.shell(f"cat {group}/memory.events")
    assert target.tick(10) == 10
    assert "serving on" in sidecar.stderr.readline()
    wait_until(target.gate)
    assert sidecar.returncode is None


@pytest.mark.kernel("6.12")
@pytest.mark.long
def test_it_works_under_lockdown_for_integrity_and_names_that_for_confidentiality(machine, architecture, build, tmp_path):
    """Lockdown cannot be lifted, so this boots another machine."""
    with Machine(architecture, machine.version, BUILD / "kernels" / machine.version, build(str(PROGRAMS / "agent.c")), tmp_path) as locked:
        locked.install(HOOKLINE)
        locked.shell("mount -t securityfs none /sys/kernel/security; echo integrity > /sys/kernel/security/lockdown")
        assert "counted 100 of 100 (in use)" in locked.execute(HOOKLINE, "doctor").stdout
        locked.shell("echo confidentiality > /sys/kernel/security/lockdown; umount /sys/kernel/security")
        assert "kernel lockdown" in locked.execute(HOOKLINE, "doctor", status=1).stdout
        assert "kernel lockdown" in locked.execute(HOOKLINE, "run", "--", "true", status=125).stderr
