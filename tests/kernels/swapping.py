"""Pushes a process of the guest out to swap."""

import contextlib

from harness.planted import Cgroup

CGROUPS = "/sys/fs/cgroup"


@contextlib.contextmanager
def swap_space(machine):
    """Yields a cgroup for the processes that are to be swapped."""
    machine.shell("mkswap /dev/vda; swapon /dev/vda")
    try:
        with machine.cleaning_up():
            yield Cgroup(machine, CGROUPS, "memory")
    finally:
        machine.shell("swapoff /dev/vda")


def swap_out(group):
    """The write fails once nothing is left to reclaim."""
    group.place.shell(f"echo 2G >{group.own}/memory.reclaim || true")
