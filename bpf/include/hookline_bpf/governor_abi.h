/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the BPF programs share with the governor. Like abi.h, it is private and has no version. */
#ifndef HOOKLINE_BPF_GOVERNOR_ABI_H
#define HOOKLINE_BPF_GOVERNOR_ABI_H

#include <hookline_bpf/abi.h>

/* A run of hits on one CPU, put down to the last of them. */
struct hl_reading {
  __u64 time_ns;
  __u64 elapsed_ns; /* since the run before */
  __u64 work_ns;    /* that the program took for the last hit */
  __u32 hits;
  __u32 pid; /* 0 outside the collector's namespace */
  __u32 thread;
  __u16 link;
  __u16 event;
};

/* How many readings each link has had, for the watchdog, which does not read the ring. They wrap.
 */
struct hl_link_runs {
  __u16 of_link[HL_MAX_LINKS];
};

/* The values of link_counts. In a handover two links are on the same sites, and their states also
 * carry its number, which is not 0. */
enum hl_link_state { HL_SILENT, HL_COUNTS };
enum { HL_HANDOVERS = 127 };
#define HL_YIELDS(handover) (2 * (handover))
#define HL_TAKES_OVER(handover) (2 * (handover) + 1)

/* Tells the link that yields to pass over a hit. */
struct hl_claim {
  __u32 thread; /* or 0 for every hit of the site */
  __u16 site;
  __u16 owner; /* the handover; with thread 0, the link that yields */
};

HL_ASSERT(sizeof(struct hl_claim) == 8, "a key must have no hidden padding");

#endif
