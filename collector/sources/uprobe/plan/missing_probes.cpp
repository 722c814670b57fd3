#include "sources/uprobe/plan/missing_probes.h"

#include <fmt/format.h>

#include "adapters/adapter.h"

namespace hookline {
namespace {

// Several of an adapter's tables may add to one event, and each needs its own probes.
std::string identity_of(const EventRule& event) {
  return fmt::format("{} {} {}", event.name, fmt::join(event.probes, " "),
                     fmt::join(event.end_probes, " "));
}

}  // namespace

void MissingProbes::add_given(const EventRule& event) { given_.insert(identity_of(event)); }

void MissingProbes::add_missing(const EventRule& event, std::string text) {
  missing_.emplace(identity_of(event), std::move(text));
}

void MissingProbes::add(const MissingProbes& other) {
  given_.insert(other.given_.begin(), other.given_.end());
  missing_.insert(other.missing_.begin(), other.missing_.end());
}

std::vector<Notice> MissingProbes::notices(int pid) const {
  std::vector<Notice> list;
  for (const auto& [event, text] : missing_) {
    if (!given_.contains(event)) list.push_back({pid, Code::missing_probe, text});
  }
  return list;
}

}  // namespace hookline
