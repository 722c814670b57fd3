// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* One program serves every probe, so a file needs one link. The attach cookie selects a site
 * description, which says where the arguments are and what to do with them. */
#include "events.bpf.h"
#include "governor.bpf.h"
#include "inodes.bpf.h"
#include "movers.bpf.h"
#include "processes.bpf.h"
#include "recipes.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* The fast lane's own sites count nothing, and speak before the counting starts. */
static __always_inline void tell_of_lane(const struct hl_site* site) {
  struct hl_process_change change = {.change = (__u32)site->test_value,
                                     .pid = current_pid(),
                                     .thread = visible_tid(bpf_get_current_task())};
  if (is_followed(change.pid)) report(&change, sizeof change);
}

SEC("uprobe")
int on_probe(registers_t* registers) {
  const __u64 cookie = bpf_get_attach_cookie(registers);
  const __u32 site_number = (__u16)cookie;
  const struct hl_site* site = bpf_map_lookup_elem(&sites, &site_number);
  if (!site) return 0;
  const __u16 link = (__u16)(cookie >> 16);
  if (site->action == HL_TELL) {
    if (link_takes_hit(link, site_number)) tell_of_lane(site);
    return 0;
  }

  /* A trap costs whether or not it counts. */
  start_metering(link, site->event);
  if (counting && link_takes_hit(link, site_number)) {
    struct hl_row_key row = {.subject = (__u32)(cookie >> 32), .event = site->event};
    if (links_per_file) row.subject = current_subject(row.subject);
    const __u64 hit_ns = row.subject != 0 ? count_holder(registers, site, &row) : 0;
    if (row.subject != 0 &&
        (!(site->flags & HL_HAS_RECIPE) || follow_recipe(registers, site, row.subject)))
      take_hit(registers, site, &row, hit_ns);
    if (site->flags & HL_HAS_RECIPE) close_workspace();
    close_walk(site);
  }
  finish_metering();
  return 0;
}
