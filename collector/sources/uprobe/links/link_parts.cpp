// The part of Link that lets one event be suspended while the others count on.
//
// The kernel closes a link only as a whole, and many links are slow to close. So a file starts with
// few, and its events get one each only when the first of them must be suspended.
#include <algorithm>

#include "adapters/calls.h"
#include "base/error.h"
#include "sources/uprobe/links/linker.h"

namespace hookline {

// Nothing for a site that must stay linked.
std::optional<EventId> Link::event_at(size_t site) const {
  const PlannedSite& planned = plan_->plan.sites[site];
  if (planned.description.action == HL_TELL || is_exempt(plan_->plan.events[planned.event]))
    return std::nullopt;
  return static_cast<EventId>(plan_->events[planned.event]->first);
}

Link::Parts Link::divide(const std::vector<size_t>& sites, Division division) {
  Parts parts;
  for (const size_t site : sites) {
    std::optional<EventId> event = division == Division::none ? std::nullopt : event_at(site);
    if (event && division == Division::hot_events) {
      const EventRule& rule = plan_->plan.events[plan_->plan.sites[site].event];
      if (!rule.hot && rule.kind() != EventKind::method) event.reset();
    }
    parts[event].sites.push_back(site);
  }
  for (auto& [event, part] : parts) part.number = linker_.take_number(*this);
  return parts;
}

std::vector<Fd> Link::open(const Fd& file, const Part& part) const {
  std::vector<Uprobe> uprobes;
  Watchdog::LinkFacts facts{.pid = is_per_file_ ? 0 : pid_};
  for (const size_t site : part.sites) {
    Uprobe& uprobe = uprobes.emplace_back(plan_->uprobes[site]);
    uprobe.cookie = HL_COOKIE(owners_[site], part.number->first, uprobe.cookie);
    if (event_at(site)) facts.number = static_cast<std::uint16_t>(part.number->first);
  }
  Programs& programs = linker_.programs_;
  return linker_.watchdog_.make_and_watch(facts, [&] {
    return is_per_file_ || thread_ == pid_
               ? programs.link(file, is_per_file_ ? every_process : pid_, uprobes)
               : programs.link_by_thread(file, thread_, uprobes);
  });
}

void Link::set_state(const Part& part, unsigned state) const {
  linker_.programs_.set_link_state(part.number->first, state);
}

void Link::require_same_file() const {
  if (!fits(version_of(file_))) throw Error{"its file has been written to"};
  if (!is_on_overlay(file_)) return;
  const Fd again = reopen_regular(file_);
  if (again && linker_.programs_.inode_of(again) != inode_)
    throw Error{"its overlay has copied its file up; restart the process"};
}

std::shared_ptr<const Closing> Link::suspend(EventId event) {
  was_suspended_ = true;
  const auto own = parts_.find(event);
  if (own == parts_.end()) return hand_over_all_but(event);
  set_state(own->second, HL_SILENT);
  if (yielding_) mute_in_yielding_part(own->second);
  return linker_.closer_.close_first(std::exchange(own->second.descriptors, {}));
}

std::vector<EventId> Link::separate_events() const {
  std::vector<EventId> events;
  for (const auto& [event, part] : parts_) {
    if (event && !part.descriptors.empty()) events.push_back(*event);
  }
  return events;
}

std::shared_ptr<const Closing> Link::hand_over_all_but(EventId event) {
  require_same_file();
  const auto shared = parts_.find(std::nullopt);
  Parts heirs =
      shared == parts_.end() ? Parts{} : divide(shared->second.sites, Division::every_event);
  if (!heirs.contains(event)) throw Error{"the link has no such event"};
  try {
    for (auto& [heir, part] : heirs) {
      if (heir != event) part.descriptors = open(file_, part);
    }
  } catch (const Error&) {
    for (auto& [heir, part] : heirs) linker_.closer_.add(std::move(part.descriptors));
    throw;
  }
  yielding_ = std::move(parts_.extract(shared).mapped());
  const unsigned handover = 1 + linker_.handovers_++ % HL_HANDOVERS;
  set_state(*yielding_, HL_YIELDS(handover));
  for (const auto& [heir, part] : heirs) {
    if (heir != event) set_state(part, HL_TAKES_OVER(handover));
  }
  mute_in_yielding_part(heirs.at(event));
  parts_.merge(heirs);
  return yielded_ = linker_.closer_.close_first(std::exchange(yielding_->descriptors, {}));
}

// Its sites go one by one, and meanwhile an end could meet the wrong begin.
void Link::mute_in_yielding_part(const Part& part) const {
  for (const size_t site : part.sites)
    linker_.programs_.mute_site(yielding_.value().number->first, plan_->entries[site].number());
}

void Link::end_handover() {
  if (!yielding_ || !yielded_->is_over()) return;
  set_state(*yielding_, HL_SILENT);
  yielding_.reset();
  for (const auto& [event, part] : parts_) {
    if (!part.descriptors.empty()) set_state(part, HL_COUNTS);
  }
}

// It counts only once every site is probed, so that no site has a larger share of the window.
void Link::resume(EventId event) {
  require_same_file();
  Part& part = parts_.at(event);
  part.descriptors = open(file_, part);
  set_state(part, HL_COUNTS);
}

bool Link::is_suspended() const {
  return std::ranges::any_of(parts_,
                             [](const auto& part) { return part.second.descriptors.empty(); });
}

// When a link closes, the kernel takes its breakpoints out of every process that has no other.
// A perf event does so by itself, at the first hit.
void Link::free_children() {
  if (is_per_file_ || is_by_perf() || !file_ || !is_open()) return;
  std::vector<size_t> sites;
  for (const auto& [event, part] : parts_) {
    if (!part.descriptors.empty()) sites.insert(sites.end(), part.sites.begin(), part.sites.end());
  }
  try {
    require_same_file();
    linker_.closer_.close_first(open(file_, {linker_.take_number(*this), sites, {}}));
  } catch (const Error&) {
    return;  // they are freed at the next suspension, or at the end
  }
}

double Link::share_of_trap(EventId event) const {
  const std::vector<PlannedSite>& sites = plan_->plan.sites;
  const auto own = std::ranges::find_if(sites, [&](const PlannedSite& site) {
    return site.description.action != HL_TELL && plan_->events[site.event]->first == event;
  });
  if (own == sites.end()) return 1;
  return 1.0 / static_cast<double>(std::ranges::count(sites, own->offset, &PlannedSite::offset));
}

}  // namespace hookline
