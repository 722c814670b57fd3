#include "sources/uprobe/links/self_test.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "processes/proc.h"

asm(R"(
  .pushsection .text
  .balign 16
  .type hookline_own_site, %function
hookline_own_site:
  nop
)"
#ifdef __x86_64__
    ".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
#endif
    R"(
  ret
  .size hookline_own_site, . - hookline_own_site
  .balign 16
  .type hookline_timed_site, %function
hookline_timed_site:
  nop
  ret
  .size hookline_timed_site, . - hookline_timed_site
  .popsection
)");

extern "C" __attribute__((visibility("hidden"))) void hookline_own_site();
extern "C" __attribute__((visibility("hidden"))) void hookline_timed_site();

namespace hookline {
namespace {

// The BPF program returns at once.
constexpr std::uint64_t idle_cookie = HL_COOKIE(0, 0, HL_MAX_SITES);

std::vector<Fd> link_own_site(Programs& programs, void (*site)(), unsigned skipped_bytes,
                              std::uint64_t cookie, size_t copies = 1) {
  const auto address = reinterpret_cast<std::uintptr_t>(site) + skipped_bytes;
  for (const Mapping& mapping : read_mappings(getpid())) {
    if (address < mapping.start || address >= mapping.end) continue;
    const std::vector<Uprobe> uprobes(copies,
                                      {address - mapping.start + mapping.offset, 0, cookie});
    return programs.link(MappedFiles{getpid()}.open(mapping).value_or(Fd{}), getpid(), uprobes);
  }
  throw Error{"cannot find the collector's own code in /proc/self/maps"};
}

// The median of several batches, since some are interrupted.
Nanoseconds time_of_one_hit() {
  constexpr int batch_size = 32;
  std::array<Nanoseconds, 9> batches{};
  for (Nanoseconds& batch : batches) {
    const Clock::time_point start = Clock::now();
    for (int hit = 0; hit < batch_size; ++hit) hookline_timed_site();
    batch = Clock::now() - start;
  }
  std::ranges::sort(batches);
  return batches[batches.size() / 2] / batch_size;
}

}  // namespace

TrapCost measure_trap(Programs& programs, Closer& closer) {
  using namespace std::chrono_literals;
  // Each perf event is slow to close.
  const unsigned further = programs.backend() == Backend::perf ? 1 : 16;
  TrapCost cost{5us, 100ns};
  std::vector<Fd> links;
  try {
    links = link_own_site(programs, hookline_timed_site, 0, idle_cookie);
    cost.alone = time_of_one_hit();
    std::ranges::move(link_own_site(programs, hookline_timed_site, 0, idle_cookie, further),
                      std::back_inserter(links));
    cost.each_further_link = std::max(0ns, time_of_one_hit() - cost.alone) / further;
  } catch (const Error&) {
    // The guess stands.
  }
  closer.add(std::move(links));
  return cost;
}

bool long_nop_becomes_call([[maybe_unused]] Programs& programs, [[maybe_unused]] Closer& closer) {
#ifdef __x86_64__
  // Such kernels came after uprobe_multi, and a perf event for the trial is slow to close.
  if (programs.backend() == Backend::perf) return false;
  constexpr unsigned char nop_prefix = 0x66;
  constexpr unsigned char breakpoint = 0xcc;
  try {
    std::vector<Fd> links = link_own_site(programs, hookline_own_site, 1, idle_cookie);
    hookline_own_site();
    const unsigned char first_byte =
        reinterpret_cast<const volatile unsigned char*>(&hookline_own_site)[1];
    closer.add(std::move(links));
    return first_byte != nop_prefix && first_byte != breakpoint;
  } catch (const Error&) {
    return false;
  }
#else
  return false;
#endif
}

std::uint64_t count_own_probe(Programs& programs, unsigned times) {
  const SubjectId subject = programs.counters().add_subject();
  const SiteEntry site = programs.sites().describe({}, {});
  const std::vector<Fd> links =
      link_own_site(programs, hookline_own_site, 0, HL_COOKIE(subject, 0, site.number()));
  programs.set_link_state(0, HL_COUNTS);
  programs.set_counting(true);
  for (unsigned round = 0; round < times; ++round) hookline_own_site();
  std::uint64_t counted = 0;
  auto counts = programs.counters().read({subject});
  for (const auto& [key, row] : counts[subject].rows) counted += row.totals.count;
  return counted;
}

}  // namespace hookline
