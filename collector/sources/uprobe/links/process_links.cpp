#include "sources/uprobe/links/process_links.h"

#include <algorithm>

#include "sources/uprobe/stream/stream.h"

namespace hookline {
namespace {

// Of sites, arguments and events together. It is a quarter of the smallest table.
constexpr size_t fair_share = HL_MAX_SITES / 4;

size_t share_of(const Plan& plan) {
  size_t share = plan.sites.size();
  for (const PlannedSite& site : plan.sites) share += site.arguments.size();
  return share;
}

bool is_own(const ProcessLinks::ByFile::value_type& held) { return !held.second->is_per_file(); }
bool is_closed(const ProcessLinks::ByFile::value_type& held) { return !held.second->is_open(); }

}  // namespace

// Call it after each change to the links.
void ProcessLinks::tell_process() {
  process_.set_probes(links_.empty()                        ? Probes::none
                      : std::ranges::any_of(links_, is_own) ? Probes::own
                                                            : Probes::shared);
  if (!sharer_ && !std::ranges::all_of(links_, is_own))
    sharer_.emplace(kit_.watchdog, process_.pid());
}

void ProcessLinks::inherit(const ProcessLinks& parent) {
  std::ranges::remove_copy_if(parent.links_, std::inserter(links_, links_.end()), is_own);
  tell_process();
}

void ProcessLinks::on_exec() {
  for (auto& [runtime, subject] : subjects_) {
    if (std::exchange(subject.is_bridged_alone, std::nullopt) == true)
      subject.was_bridged_alone = true;
  }
}

void ProcessLinks::on_first_hit(const std::string& runtime, SubjectId id) {
  Subject& subject = subject_for(runtime);
  subject.id = id;
  introduce(subject);
}

Subject& ProcessLinks::subject_for(const std::string& runtime) {
  if (!subjects_.contains(runtime))
    subjects_.emplace(
        runtime,
        Subject{.id = kit_.settings.kernel.per_file ? 0 : kit_.programs.counters().add_subject()});
  Subject& subject = subjects_.at(runtime);
  subject.entry = &kit_.context.tracker.open_entry(process_, runtime);
  return subject;
}

// The stream must know an event before it comes, so this is called before the link is made.
void ProcessLinks::introduce(const Subject& subject, const LoadedPlan* next) const {
  const Adapter* adapter = find_adapter(kit_.settings.adapters, subject.entry->runtime);
  if (kit_.stacks && subject.id != 0 &&
      (adapter == nullptr || !adapter->code_reader.is_of_built_in_runtime()))
    kit_.stacks->on_subject(process_.pid(), subject.id);
  Stream* const stream = kit_.context.hooks.stream;
  if (stream == nullptr) return;
  Origin origin{process_.pid(), subject.entry->command, subject.entry->runtime};
  const auto add_events = [&](const LoadedPlan& loaded) {
    for (const EventTicket& event : loaded.events) {
      const EventRule& rule = *event->key;
      if (rule.runtime != origin.runtime) continue;
      if (&loaded == next && rule.streamed)
        stream->describe(static_cast<EventId>(event->first), rule);
      if (!rule.from_hook) origin.own_events.insert(rule.name);
    }
  };
  for (const auto& [inode, link] : links_) add_events(link->plan());
  if (next != nullptr) add_events(*next);
  if (subject.id != 0) stream->introduce(subject.id, std::move(origin));
}

const Link* ProcessLinks::link(const Fd& file, const InodeId& inode,
                               const std::shared_ptr<const LoadedPlan>& loaded,
                               std::set<size_t> events_left_out) {
  const Plan& plan = loaded->plan;
  LinkRequest request{file, inode, loaded, process_.pid(), process_.thread(), {}};
  // Other processes count on a per-file link, so nothing is left out of it.
  const bool is_shared = kit_.linker.links_per_file(*loaded, inode);
  if (!is_shared) request.events_left_out = std::move(events_left_out);
  for (const std::string& runtime : plan.runtimes) {
    const Subject& subject = subject_for(runtime);
    for (size_t event = 0; !is_shared && event < plan.events.size(); ++event) {
      if (plan.events[event].runtime == runtime &&
          subject.wrong_events.contains(plan.events[event].name))
        request.events_left_out.insert(event);
    }
    introduce(subject, loaded.get());
    request.owners[runtime] = kit_.settings.kernel.per_file
                                  ? number_of_runtime(kit_.settings.adapters, runtime)
                                  : subject.id;
  }
  for (const auto& [runtime, event, notice] : plan.unavailable)
    subjects_.at(runtime).unavailable.emplace(event, notice);
  if (plan.sites.empty()) return nullptr;

  const auto held = links_.find(inode);
  if (held != links_.end() && !held->second->fits(loaded->version)) held->second->close();
  if ((held == links_.end() || is_closed(*held)) && !add_link(request)) return nullptr;

  for (size_t number = 0; number < loaded->events.size(); ++number) {
    const EventTicket& event = loaded->events[number];
    Subject& subject = subjects_.at(event->key->runtime);
    subject.is_bridged_alone = subject.is_bridged_alone.value_or(true) && event->key->bridged;
    if (request.events_left_out.contains(number)) continue;
    subject.events.emplace(static_cast<EventId>(event->first), event);
    if (event->key->kind() == EventKind::loop_stall) kit_.with_loops.insert(process_.pid());
  }
  return links_.at(inode).get();
}

// Returns false if the process has no thread left that a link can be tied to.
bool ProcessLinks::add_link(const LinkRequest& request) {
  links_.erase(request.inode);
  tell_process();
  if (kit_.settings.kernel.shares_tables) require_fair_share(*request.plan);
  if (request.thread != request.pid && !kit_.linker.links_per_file(*request.plan, request.inode) &&
      !Programs::can_link_by_thread()) {
    process_.coverage().set_leader_exited(true);
    return false;
  }
  const auto added = links_.emplace(request.inode, kit_.linker.link(request)).first;
  tell_process();
  if (is_own(*added) && kit_.settings.scope.has_unnamed_members())
    kit_.context.tracker.lifecycle().note_probed_executable(read_executable_inode(request.thread));
  return true;
}

void ProcessLinks::require_fair_share(const LoadedPlan& loaded) const {
  size_t share = share_of(loaded.plan);
  for (const auto& [inode, link] : links_) share += share_of(link->plan().plan);
  for (const auto& [runtime, subject] : subjects_) share += subject.events.size();
  if (share > fair_share)
    throw Error{
        "it needs more than {} sites and arguments, the limit for one process; narrow --events",
        fair_share};
}

void ProcessLinks::note_gap() {
  for (auto& [runtime, subject] : subjects_) {
    for (CounterCheck& check : subject.checks) {
      if (check.verdict == ProbeVerdict::open) check.verdict = ProbeVerdict::stands;
    }
  }
}

void ProcessLinks::close_own() {
  note_gap();
  for (const auto& held : links_) {
    if (is_own(held)) held.second->close();
  }
}

void ProcessLinks::stop_sharing() {
  for (const auto& [inode, link] : links_) kit_.linker.stop_sharing(inode);
}

// The open spans go too, since one whose end fell into the gap would swallow those that follow it.
void ProcessLinks::forget_closed() {
  std::erase_if(links_, is_closed);
  tell_process();
  for (const auto& [runtime, subject] : subjects_)
    kit_.programs.counters().drop_open_spans(subject.id);
}

// Where the tables have room for it, a link of its own stays, so that a library that comes back is
// counted at once.
void ProcessLinks::release_all_but(const std::set<InodeId>& mapped) {
  std::erase_if(links_, [&](const auto& held) {
    return !mapped.contains(held.first) && (!is_own(held) || kit_.settings.kernel.shares_tables);
  });
  for (auto& [runtime, subject] : subjects_) {
    for (CounterCheck& check : subject.checks) {
      if (!mapped.contains(check.file)) check.watch.close();
    }
  }
  tell_process();
}

bool ProcessLinks::holds(const Link& link) const {
  return std::ranges::any_of(links_, [&](const auto& held) { return held.second.get() == &link; });
}

bool ProcessLinks::has_closed_link() const { return std::ranges::any_of(links_, is_closed); }

const Subject* ProcessLinks::find_subject(const std::string& runtime) const {
  const auto found = subjects_.find(runtime);
  return found == subjects_.end() ? nullptr : &found->second;
}

}  // namespace hookline
