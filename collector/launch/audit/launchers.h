/* Guesses from its command line whether a launcher will leave the audit library behind.
 *
 * A static or a Go program passes LD_AUDIT on unchecked. As a rule that is what is wanted: the
 * program behind gosu or tini is held like any other. But if the launcher changes its root first,
 * its child's loader complains of a missing file. No value of LD_AUDIT avoids that, so the launcher
 * itself must not get the variable. The signs are:
 *
 * - It is busybox, or a shell, and its words or its script name a tool such as chroot.
 * - An argument names a root, which is a folder with a loader in it.
 * - An argument names an emulator.
 *
 * They count only before the first argument that names an ordinary program. In
 * `tini python3 build.py /srv/root`, the folder is Python's business, and Python checks. */
#pragma once

#include <stdbool.h>

bool hl_will_lose_library(char* const* words, char* const* environment);

/* QEMU's user mode, whose guest is of another architecture. */
bool hl_is_emulator(const char* path);
