// What hookline can do without, and what it says where a kernel lacks it.
#pragma once

namespace hookline {

struct KernelFeatures {
  bool probes_may_sleep = true;
  bool announces_mappings = true;
  bool finds_inodes = true;
};

inline constexpr const char* without_sleeping_probes =
    "this kernel does not let a probe sleep (Linux 6.1), so a string on a page that nothing has "
    "touched is lost as unreadable_string";

inline constexpr const char* without_announced_mappings =
    "this kernel does not tell of new mappings (tracepoint vm_unmapped_area), so attach, serve and "
    "top poll for libraries, and may find one 256 ms late";

inline constexpr const char* without_inodes =
    "this kernel cannot tell which containers share a file (Linux 5.17), so each process needs a "
    "link of its own, which comes after its start";

}  // namespace hookline
