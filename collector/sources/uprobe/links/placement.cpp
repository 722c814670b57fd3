#include "sources/uprobe/links/placement.h"

#include <algorithm>

namespace hookline {
namespace {

bool covers(const Mapping& mapping, std::uint64_t offset) {
  return offset - mapping.offset < mapping.end - mapping.start;
}

}  // namespace

bool semaphores_are_unambiguous(const Plan& plan, const MappedFileId& file,
                                const std::vector<Mapping>& mappings) {
  return std::ranges::all_of(plan.sites, [&](const PlannedSite& site) {
    return site.semaphore_offset == 0 ||
           std::ranges::count_if(mappings, [&](const Mapping& mapping) {
             return mapping.file == file && mapping.writable &&
                    covers(mapping, site.semaphore_offset);
           }) == 1;
  });
}

std::optional<Breakpoint> breakpoint_to_check(const Fd& file, const LoadedPlan& loaded,
                                              const Mapping& code) {
  if (!is_on_overlay(file)) return std::nullopt;
  for (const Uprobe& uprobe : loaded.uprobes) {
    char original = 0;
    if (covers(code, uprobe.offset) &&
        pread(file.get(), &original, 1, static_cast<off_t>(uprobe.offset)) == 1)
      return Breakpoint{code.start + uprobe.offset - code.offset, original, code.path};
  }
  return std::nullopt;
}

}  // namespace hookline
