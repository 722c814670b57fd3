#include "sources/lane/lane_source.h"

#include <algorithm>
#include <thread>

#include "adapters/hook_rule.h"
#include "base/rights.h"

namespace hookline {
namespace {

constexpr Nanoseconds time_to_ask = std::chrono::milliseconds{10};
constexpr Nanoseconds time_to_make_lane = std::chrono::milliseconds{50};
// A thread that is about to fork, or to grow its lane, waits for our consent. Without BPF it has no
// way to wake us.
constexpr Nanoseconds question_interval = std::chrono::milliseconds{2};
constexpr Nanoseconds slow_call_interval = std::chrono::milliseconds{5};

void tell_of_plugin(Process& process, std::string_view outcome) {
  process.tell(Code::lane_refused,
               fmt::format("the events of one of its libraries {}, because a library that could be "
                           "unloaded makes no lane; link it with -Wl,-z,nodelete",
                           outcome));
}

}  // namespace

LaneSource::LaneSource(const SourceContext& context, UprobeSource* probes)
    : context_{context},
      probes_{probes},
      rules_{context.settings.lane, context.settings.adapters,
             context.settings.scope.kind == HL_DESCENDANTS ? own_seccomp_filters() : 0} {
  const SessionSettings& settings = context.settings;
  rules_.wants_calls = settings.kernel.max_methods != 0;
  if (settings.selection.streams_only_slow_calls)
    rules_.shortest_streamed_ns = settings.kernel.shortest_span_ns;
  if (probes == nullptr) return;
  probes->set_link_hook(
      [this](Process& process, const Fd& file, const InodeId& inode, const LoadedPlan& loaded) {
        if (loaded.plan.lane_offer) contact_of(process).note_library(file, inode, loaded);
      });
}

ProcessLanes& LaneSource::lanes_of(const Process& process) {
  return lanes_.try_emplace(process.serial(), rules_, process.pid()).first->second;
}

LaneContact& LaneSource::contact_of(const Process& process) {
  ProbeKit& kit = probes_->kit();
  return contacts_
      .try_emplace(process.pid(), kit.programs, kit.closer, lanes_of(process), process.pid())
      .first->second;
}

void LaneSource::on_event(Process& process, const ProcessEvent& event) {
  using enum ProcessEvent::Kind;
  if (event.kind == executed && contacts_.contains(process.pid())) contact_of(process).on_exec();
  if (event.kind == wants_lane) on_request(process, event.thread);
  if (event.kind != made_lane) return;
  const ShortageWatch descriptors;
  if (!contact_of(process).on_made(process.thread()) || descriptors.saw_shortage())
    process.on_change(Clock::now());
  // Another collector may open the lane, and then its events no longer trap.
  if (descriptors.saw_shortage()) tell_of_shortage(process);
}

void LaneSource::on_request(Process& process, int thread) {
  LaneContact& contact = contact_of(process);
  // Through a per-file link, a process can ask before its first scan.
  if (!contact.has_library()) process.on_change(Clock::now());
  contact.on_request(thread);
  if (contact.is_offering()) offered_.insert(process.pid());
  std::vector<Process::Standing> refusal;
  if (contact.is_refused()) {
    refusal.push_back(
        {"its events trap, because its seccomp filter might kill it for making a lane; if the "
         "filter allows memfd_create, as those of container engines do, use --lane on"});
  }
  process.set_standing(Code::lane_refused, std::move(refusal));
}

void LaneSource::on_end(Process& process, Clock::time_point /*until*/) {
  contacts_.erase(process.pid());
  offered_.erase(process.pid());
  if (lanes_.contains(process.serial())) ended_.push_back(process.serial());
  if (adopted_.erase(process.pid()) == 0) return;
  if (const std::uint64_t children = lanes_of(process).forks_unanswered(); children != 0) {
    process.tell(Code::children_not_counted,
                 fmt::format("{} of its children are not counted, because hookline did not answer "
                             "their forks in time",
                             children));
  }
}

void LaneSource::on_scan(Process& process, Scan& /*scan*/) {
  const auto contact = contacts_.find(process.pid());
  if (contact != contacts_.end() && contact->second.has_library())
    contact->second.find_lanes(process.thread(), process.program().start != Program::Start::found);
}

void LaneSource::prepare_command(Environment& environment) {
  const SessionSettings& settings = context_.settings;
  if (settings.lane.use == LaneUse::never) return;
  socket_.emplace(settings.lane, probes_ == nullptr ? &settings.selection : nullptr);
  environment.append(HOOKLINE_LANE_SOCKETS_VARIABLE, socket_->name(), ',');
}

// A busy process asks for its lane at once, and so has it before the counting starts.
void LaneSource::settle() {
  const auto has_library = [](const auto& contact) { return contact.second.has_library(); };
  const Clock::time_point since = Clock::now();
  while (Clock::now() - since < time_to_ask
             ? std::ranges::any_of(contacts_, has_library)
             : Clock::now() - since < time_to_make_lane && !offered_.empty()) {
    std::this_thread::sleep_for(std::chrono::microseconds{200});
    context_.tracker.take_events();
    end_offers();
  }
}

void LaneSource::start(Clock::time_point /*time*/) {
  for (auto& [process, lanes] : lanes_) lanes.restart();
  is_counting_ = true;
}

std::vector<int> LaneSource::descriptors() const {
  return socket_ ? socket_->descriptors() : std::vector<int>{};
}

Clock::time_point LaneSource::next_deadline() const {
  Clock::time_point deadline =
      adopted_.empty() ? Clock::time_point::max() : Clock::now() + question_interval;
  if (rules_.wants_calls && rules_.shortest_streamed_ns != 0 && !lanes_.empty())
    deadline = std::min(deadline, Clock::now() + slow_call_interval);
  for (const int pid : offered_) deadline = std::min(deadline, contacts_.at(pid).end_of_offer());
  return deadline;
}

void LaneSource::catch_up() {
  serve_socket();
  end_offers();
  if (rules_.shortest_streamed_ns != 0 && is_counting_) {
    for (auto& [serial, lanes] : lanes_) {
      const Process* process = context_.tracker.lifecycle().find(lanes.pid());
      if (!lanes.has_slow_calls() || process == nullptr || process->serial() != serial) continue;
      for (const Entry& entry : process->entries()) stream_slow_calls(entry, lanes, false);
    }
  }
  for (const int pid : adopted_) {
    Process& process = *context_.tracker.lifecycle().find(pid);
    if (lanes_of(process).answer_questions()) continue;
    process.tell(Code::children_not_counted,
                 "it forked under a seccomp filter, which might kill a child for making a lane; if "
                 "the filter allows memfd_create and Unix sockets, use --lane on");
  }
}

void LaneSource::stream_slow_calls(const Entry& entry, ProcessLanes& lanes, bool is_last) {
  Stream* const stream = context_.hooks.stream;
  const Subject* subject = probes_ != nullptr ? probes_->subject_of(entry) : nullptr;
  if (stream == nullptr || subject == nullptr) return;
  SlowCalls found = lanes.take_slow_calls(entry.runtime, is_last);
  for (DirectEvent& call : found.calls) {
    if (!stream->add_event(subject->id, std::move(call))) ++found.lost;
  }
  if (found.lost == 0) return;
  lanes.count_unstreamed(entry.runtime, found.lost);
  stream->add_gap(
      {nanoseconds_at(found.lost_since), nanoseconds_at(Clock::now()), found.lost, subject->id});
}

void LaneSource::end_offers() {
  std::erase_if(offered_, [this](int pid) {
    LaneContact& contact = contacts_.at(pid);
    if (contact.end_of_offer() <= Clock::now()) contact.keep_house();
    return !contact.is_offering();
  });
}

void LaneSource::keep_house() {
  for (auto& [pid, contact] : contacts_) contact.keep_house();
}

void LaneSource::serve_socket() {
  if (!socket_) return;
  Tracker& tracker = context_.tracker;
  if (probes_ == nullptr) {
    // An orphan no longer descends from the command, and has only its user to show.
    const auto is_ours = [&](const ucred& peer) {
      return peer.uid == context_.settings.command_user || tracker.is_descendant(peer.pid);
    };
    return socket_->serve(is_ours, std::bind_front(&LaneSource::adopt_without_bpf, this));
  }
  // A process that hands in its lane waits, so its probes are in time even if it was not held.
  socket_->serve([&](const ucred& peer) { return tracker.find_now(peer.pid) != nullptr; },
                 [&](const Handover& handover) {
                   Process* process = tracker.find_now(handover.pid);
                   if (process == nullptr) return;
                   if (handover.lane) lanes_of(*process).adopt(handover.lane);
                   if (handover.is_from_plugin && rules_.wants_calls)
                     tell_of_plugin(*process, "trap, which is slow");
                   tracker.scan(*process, Moment::held);
                 });
}

void LaneSource::adopt_without_bpf(const Handover& handover) {
  const auto& [pid, lane, is_from_plugin] = handover;
  Tracker& tracker = context_.tracker;
  Process& process = tracker.follow_now(pid);
  // Polling does not show an exec of the same file, which may have other arguments.
  process.identity().launch.reset();
  tracker.identify(process);
  if (is_from_plugin) return tell_of_plugin(process, "are not counted");
  if (!lane) {
    return process.tell(
        Code::lane_refused,
        "it is not counted, because it could not make a lane; raise its limits on file "
        "size (256 KiB), address space (8 MiB) and descriptors");
  }
  if (const auto version = LaneFile::other_version_at_rest(lane))
    return process.tell(Code::lane_refused, "it is not counted, because its lane cannot be read: " +
                                                other_lane_version(*version));
  ProcessLanes& lanes = lanes_of(process);
  lanes.adopt(lane);
  adopted_.insert(pid);
  for (const std::string& runtime : lanes.runtimes()) tracker.open_entry(process, runtime);
}

// Without BPF no file is read, so the rules come from the schemas in the lane. Throws Error.
const EventRule* LaneSource::rule_without_bpf(const std::string& runtime, const HookSchema& hook) {
  const SessionSettings& settings = context_.settings;
  const Adapter* adapter = find_adapter(settings.adapters, runtime);
  EventRule event = adapter != nullptr ? rule_for(hook, *adapter) : rule_for(hook);
  if (event.bridged && !is_standard_event(event.name)) return nullptr;
  if (offered_events_.size() == HL_MAX_SITES || events_.size() == HL_MAX_SITES)
    throw Error{"the processes have more than {} events, the limit", int{HL_MAX_SITES}};
  offered_events_.insert(event.name);
  for (const EventRule& gauge : gauge_rules_for(hook)) {
    offered_events_.insert(gauge.name);
    has_wanted_gauge_ = has_wanted_gauge_ || settings.selection.wants(gauge);
  }
  if (!settings.selection.wants(event)) return nullptr;
  settings.selection.drop_unwanted_labels(event);
  return &*events_.insert(std::move(event)).first;
}

bool LaneSource::wants_gauge(const EventRule& gauge, const EntryReading& reading) const {
  if (probes_ == nullptr)
    return gauge.unavailable.empty() && context_.settings.selection.wants(gauge);
  return std::ranges::any_of(reading.probed, [&gauge](const auto& event) {
    return event.second->may_take_lane() && event.second->name == gauge.name;
  });
}

void LaneSource::read(EntryReading& reading) {
  const auto lanes = lanes_.find(reading.entry.process);
  if (lanes == lanes_.end()) return;
  stream_slow_calls(reading.entry, lanes->second, reading.is_last());
  Observation& seen = reading.seen;
  const auto rule_of = [&](const HookSchema& hook) {
    return probes_ != nullptr ? watched_rule_for(hook, reading.probed)
                              : rule_without_bpf(reading.entry.runtime, hook);
  };
  const auto watched_for =
      std::chrono::round<Nanoseconds>(std::chrono::duration<double>{seen.report.seconds});
  lanes->second.add_to(
      seen.report, seen.notices,
      {.rule_for = rule_of,
       .wants_gauge = [&](const EventRule& gauge) { return wants_gauge(gauge, reading); },
       .selection = context_.settings.selection,
       .limits = context_.settings.kernel,
       .is_last = reading.is_last(),
       .probes_fallback_sites = probes_ != nullptr,
       .exited_after = reading.has_exited ? std::optional{watched_for} : std::nullopt});
}

void LaneSource::forget_ended() {
  for (const std::uint64_t process : std::exchange(ended_, {})) lanes_.erase(process);
}

void LaneSource::add_to(Inventory& inventory) const {
  inventory.offered_events.insert(offered_events_.begin(), offered_events_.end());
  if (has_wanted_gauge_) inventory.has_probed_gauge = true;
}

// A process that has given up waiting may have left its lane in the socket. The end of the socket
// ends the lease, and with it the counting in processes that run on.
void LaneSource::stop_counting() {
  if (probes_ == nullptr) serve_socket();
  socket_.reset();
  rules_.ticker.stop();
}

}  // namespace hookline
