"""confines.py CASE: imports the bridge, confines itself, and prints `unharmed` if all is well."""

import ctypes
import os
import sys
import time
from pathlib import Path

import hookline

LIBC = ctypes.CDLL(None)
SECCOMP = ctypes.CDLL("libseccomp.so.2")
SECCOMP.seccomp_init.restype = ctypes.c_void_p
ALLOW, KILL_PROCESS = 0x7FFF0000, ctypes.c_uint32(0x80000000)


def filter_against(*calls):
    rules = ctypes.c_void_p(SECCOMP.seccomp_init(ALLOW))
    for call in calls:
        assert SECCOMP.seccomp_rule_add(rules, KILL_PROCESS, SECCOMP.seccomp_syscall_resolve_name(call), 0) == 0
    return rules


def drops_capabilities():
    version_3 = 0x20080522
    assert LIBC.capset((ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()) == 0
    for thread in Path("/proc/self/task").iterdir():
        assert "CapPrm:\t0000000000000000" in (thread / "status").read_text()


def filters_all_threads():
    """A program with one thread has no need of futex."""
    reader, writer = os.pipe()
    assert SECCOMP.seccomp_export_bpf(filter_against(b"futex"), writer) == 0
    code = os.read(reader, 4096)
    program = (ctypes.c_void_p * 2)(len(code) // 8, ctypes.cast(code, ctypes.c_void_p))
    set_filter, on_all_threads = 1, 1
    assert LIBC.syscall(SECCOMP.seccomp_syscall_resolve_name(b"seccomp"), set_filter, on_all_threads, program) == 0
    time.sleep(0.1)


def forbids_threads():
    """It does so while it is traced, in a child that has no watcher yet."""
    print(flush=True)
    while "hookline-lane" not in Path("/proc/self/maps").read_text():
        pass
    assert SECCOMP.seccomp_load(filter_against(b"clone3")) == 0
    if (child := os.fork()) != 0:
        os._exit(os.waitpid(child, 0)[1] != 0)
    print("confined", flush=True)
    input()
    while hookline.counts_calls():
        len("")


globals()[sys.argv[1]]()
print("unharmed", flush=True)
os._exit(0)
