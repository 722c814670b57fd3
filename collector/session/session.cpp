#include "session/session.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/rights.h"
#include "kernel/debugger.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds housekeeping_interval = 250ms;
constexpr Nanoseconds scan_interval = 30s;
constexpr Nanoseconds scan_interval_after_loss = 2s;
constexpr Nanoseconds longest_turn = 10ms;
constexpr Nanoseconds time_to_map = 1ms;
constexpr Nanoseconds time_to_ask = 10ms;
constexpr Nanoseconds time_to_make_lane = 50ms;
constexpr Nanoseconds time_for_bridge = 500ms;

Clock::time_point time_of(const hl_process_change& change) { return moment_at(change.time_ns); }

std::set<SubjectId> ids_of(const std::vector<Subject>& subjects) {
  std::set<SubjectId> ids;
  for (const Subject& subject : subjects) ids.insert(subject.id);
  ids.erase(0);
  return ids;
}

}  // namespace

Session::Session(const SessionSettings& settings, SessionHooks hooks)
    : settings_{settings},
      hooks_{std::move(hooks)},
      programs_{settings.kernel},
      watchdog_{programs_, settings.budget},
      catalog_{programs_, closer_, settings.adapters, settings.selection, settings.lane},
      linker_{programs_, closer_, watchdog_, settings.kernel.per_file, settings.budget.has_value()},
      tracing_{settings,
               hooks_,
               programs_,
               catalog_,
               linker_,
               closer_,
               watchdog_,
               *guard_,
               {settings.lane, settings.adapters,
                settings.scope.kind == HL_DESCENDANTS ? own_seccomp_filters() : 0}} {
  if (settings.budget)
    observer_.governor = &governor_.emplace(*settings.budget, tracing_, closer_, targets_);
}

Session::~Session() {
  keep_links_for_debuggers();
  // Its sibling goes on using it for as long as the watchdog has links.
  if (watchdog_.lives_on()) static_cast<void>(guard_.release());
}

void Session::enter_scope() {
  for (const int pid : settings_.scope.pids) {
    Target& target = follow(pid);
    require_process(pid);  // had it ended before it was followed, nobody would tell
    target.look(Moment::named);
    take_loads();
    if (governor_) governor_->catch_up();
  }
  if (settings_.scope.kind == HL_NAMED) note_workers();
  renew_mark();
  scan(Moment::found);
  await_bridges();
  await_lanes();
  apply_changes();
}

// A server's work is mostly done by its workers, and a wrapper's by the program that it starts.
void Session::note_workers() {
  for (auto& [pid, target] : targets_) {
    for (const int child : read_children(pid)) {
      if (child == getpid() || targets_.contains(child) || !live_thread(child)) continue;
      if (!target.is_traced() || read_executable_inode(child) == read_executable_inode(pid))
        target.note_uncounted_children();
    }
  }
}

// A bridge looks for a tracer every 20 ms, and then needs its runtime's lock to turn calls on.
void Session::await_bridges() {
  const auto awaits = [](const auto& entry) { return entry.second.awaits_bridge(); };
  const Clock::time_point until = Clock::now() + time_for_bridge;
  while (std::ranges::any_of(targets_, awaits) && Clock::now() < until) {
    std::this_thread::sleep_for(1ms);
    apply_changes();
  }
  for (auto& [pid, target] : targets_) target.note_sleeping_bridge();
}

// A busy process asks for its lane at once, and then has it before the counting starts.
void Session::await_lanes() {
  const auto any = [this](auto holds) {
    return std::ranges::any_of(targets_,
                               [&](auto& entry) { return holds(entry.second.lane_contact()); });
  };
  const Clock::time_point since = Clock::now();
  while (Clock::now() - since < time_to_ask ? any(std::mem_fn(&LaneContact::has_library))
                                            : Clock::now() - since < time_to_make_lane &&
                                                  any(std::mem_fn(&LaneContact::is_offering))) {
    std::this_thread::sleep_for(200us);
    apply_changes();
    end_offers(Clock::now());
  }
}

Target& Session::follow(int pid) {
  const Clock::time_point now = Clock::now();
  programs_.followed().add(pid);
  return target_since(pid, now);
}

Target& Session::target_since(int pid, Clock::time_point time) {
  return targets_.try_emplace(pid, tracing_, pid, time).first->second;
}

Target* Session::find(int pid) {
  const auto found = targets_.find(pid);
  return found == targets_.end() ? nullptr : &found->second;
}

Target* Session::find_now(int pid) {
  apply_changes();
  return find(pid);
}

void Session::start() {
  for (auto& [pid, target] : targets_) target.lanes().restart();
  observer_.started = Clock::now();
  next_housekeeping_ = observer_.started + housekeeping_interval;
  if (governor_) governor_->start(observer_.started);
  programs_.set_counting(true);
  observer_.counting.from = Clock::now();
}

std::vector<int> Session::descriptors() {
  std::vector<int> all{programs_.followed().descriptor(), linker_.descriptor(),
                       guard_->descriptor()};
  if (governor_) all.push_back(governor_->descriptor());
  return all;
}

Clock::time_point Session::next_deadline() const {
  Clock::time_point deadline = next_housekeeping_;
  if (!tracing_.agenda.empty()) deadline = std::min(deadline, tracing_.agenda.begin()->first);
  if (governor_) deadline = std::min(deadline, governor_->next_deadline());
  for (const auto& [pid, end] : offers_) deadline = std::min(deadline, end);
  return deadline;
}

void Session::take_revocations() {
  if (!watchdog_.take_revocations()) return;
  std::set<const Link*> closed;
  for (auto& [pid, target] : targets_) {
    for (const auto& [inode, link] : target.links()) {
      const auto revoked = link->revoked_parts();
      if (revoked.empty()) continue;
      if (governor_ && !revoked.contains(std::nullopt)) {
        for (const auto& [event, since] : revoked) governor_->suspend(link, event.value(), since);
      } else {
        closed.insert(link.get());
        link->close();
      }
    }
  }
  for (auto& [pid, target] : targets_) {
    if (std::ranges::any_of(closed,
                            [&target = target](const Link* link) { return target.holds(*link); }))
      target.on_interruption();
  }
}

void Session::take_moves() {
  for (const MoveGuard::Move& move : guard_->take_moves()) {
    if (Target* target = find(move.pid)) target->on_code_moved(move.path);
  }
  for (const int pid : guard_->take_bared()) {
    if (Target* target = find(pid)) target->on_bared();
  }
}

void Session::take_loads() {
  guard_->visit_loads([this](int pid, const Fd& library) {
    Target* target = find(pid);
    return target != nullptr && target->on_load(library);
  });
}

void Session::apply_changes() {
  watchdog_.beat();
  take_revocations();
  if (linker_.close_rewritten()) {
    for (auto& [pid, target] : targets_) {
      if (target.has_closed_link()) target.on_change(Clock::now());
    }
  }
  programs_.followed().receive();
  take_moves();
  while (const auto record = programs_.followed().next_change()) apply(*record);
  take_loads();
}

void Session::apply(const hl_exec& record) {
  const hl_process_change& change = record.process;
  const auto pid = static_cast<int>(change.pid);
  const Clock::time_point time = time_of(change);
  Target* target = find(pid);
  switch (change.change) {
    case HL_FORKED: return on_fork(change);
    case HL_ENTERED: return target_since(pid, time).on_change(time);
    case HL_EXECED:
      if (settings_.scope.kind == HL_EXECUTABLE && !may_run_executable(pid, settings_.scope.path)) {
        programs_.followed().remove(pid);
        return retire(pid, time);
      }
      return target_since(pid, time).on_exec(record);
    case HL_MAPPING:
      if (target != nullptr) target->on_change(time + time_to_map);
      return;
    case HL_FIRST_HIT:
      if (target_since(pid, time).on_first_hit(change.runtime, change.subject)) return;
      retire(pid, time);
      target_since(pid, time).on_first_hit(change.runtime, change.subject);
      return;
    case HL_WANTS_LANE:
      if (target != nullptr) on_lane_request(*target, static_cast<int>(change.thread));
      return;
    case HL_MADE_LANE:
      if (target != nullptr) target->on_lane_made();
      return;
    case HL_THREAD_EXITED:
      if (target != nullptr) target->on_thread_exit(static_cast<int>(change.thread));
      return;
    default:
      // A scan may have found a newer process with this number.
      if (target != nullptr && target->since() < time) retire(pid, time);
  }
}

void Session::on_lane_request(Target& target, int thread) {
  target.on_lane_request(thread);
  if (target.lane_contact().is_offering())
    offers_.emplace(target.pid(), Clock::now() + LaneContact::offer_life);
}

void Session::end_offers(Clock::time_point now) {
  std::erase_if(offers_, [&](const auto& offer) {
    Target* target = find(offer.first);
    if (target != nullptr && offer.second <= now) target->lane_contact().keep_house();
    return target == nullptr || !target->lane_contact().is_offering();
  });
}

void Session::on_fork(const hl_process_change& change) {
  const auto pid = static_cast<int>(change.pid);
  Target* parent = find(static_cast<int>(change.parent));
  if (settings_.scope.kind == HL_NAMED) {
    if (parent == nullptr || change.shares_memory != 0) return;
    if (parent->is_traced()) parent->note_uncounted_children();
    if (governor_) governor_->on_uncounted_fork(parent->pid());
    return;
  }
  if (const Target* known = find(pid); known != nullptr && known->since() > time_of(change)) return;
  retire(pid, time_of(change));
  if (parent != nullptr) {
    targets_.try_emplace(pid, *parent, pid, time_of(change), change.shares_memory != 0);
  } else if (change.shares_memory == 0) {
    target_since(pid, time_of(change)).on_change(time_of(change));
  }
}

void Session::catch_up() {
  apply_changes();
  if (governor_) governor_->catch_up();
  const Clock::time_point now = Clock::now();
  while (!tracing_.agenda.empty() && tracing_.agenda.begin()->first <= now &&
         Clock::now() - now < longest_turn)
    targets_.at(tracing_.agenda.begin()->second).look(Moment::running);
  end_offers(now);
  if (now >= next_housekeeping_) keep_house(now);
}

bool Session::goes_on(Signals& signals) {
  while (const auto signal = signals.next()) {
    const auto number = static_cast<int>(signal->ssi_signo);
    if (number != SIGTSTP && number != SIGTTIN && number != SIGTTOU) return false;
    stop_by(number, [this] {
      if (governor_) governor_->prepare_to_stop();
    });
  }
  return true;
}

void Session::keep_house(Clock::time_point now) {
  next_housekeeping_ = now + housekeeping_interval;
  const bool lost_changes = programs_.followed().changes_lost() != changes_lost_at_scan_;
  if (renew_mark() || now - last_scan_ > (lost_changes ? scan_interval_after_loss : scan_interval))
    scan(Moment::running);
  if (!ended_.empty()) collect_ended(true);
  for (auto& [pid, target] : targets_) target.lane_contact().keep_house();
  programs_.counters().make_room_for_spans(now);
  closer_.close_last_too();
  closer_.close_on_threads();
}

// Returns whether the scope's path leads to something new.
bool Session::renew_mark() {
  if (settings_.scope.path.empty()) return false;
  try {
    const hl_scope_mark mark = mark_of(settings_.scope);
    if (mark.inode == mark_.inode && mark.size == mark_.size) return false;
    programs_.followed().set_mark(mark_ = mark);
    return true;
  } catch (const Error&) {
    if (mark_.inode == 0) throw;
    return false;  // it may come back
  }
}

// Mends what a full ring has lost, and finds what the kernel had no occasion to tell.
void Session::scan(Moment moment) {
  Followed& followed = programs_.followed();
  const Clock::time_point now = last_scan_ = Clock::now();
  const std::uint64_t lost_before = std::exchange(changes_lost_at_scan_, followed.changes_lost());
  std::vector<int> gone;
  for (auto& [pid, target] : targets_) {
    if (kill(pid, 0) != 0 && errno == ESRCH) followed.remove(pid);
    if (!followed.contains(pid)) gone.push_back(pid);
    if (changes_lost_at_scan_ != lost_before) target.on_change(now);
  }
  apply_changes();
  for (const int pid : gone) {
    if (!followed.contains(pid)) retire(pid, now);
  }
  if (!settings_.scope.has_unnamed_members()) return;

  std::vector<int> found;
  const ShortageWatch descriptors;
  // A member may have forked between the listing and being followed.
  for (int round = 0; round < 3 && follow_new_members(found); ++round) apply_changes();
  if (moment == Moment::found && descriptors.saw_shortage())
    throw Error{"cannot list the processes: {}", ShortageWatch::problem};
  for (const int pid : found) {
    if (Target* target = find(pid))
      moment == Moment::found ? target->look(moment) : target->on_change(now);
    take_loads();
    if (governor_ && moment == Moment::found) governor_->catch_up();
  }
}

// Returns whether there were any.
bool Session::follow_new_members(std::vector<int>& found) {
  const size_t before = found.size();
  try {
    std::vector<int> known;
    known.reserve(targets_.size());
    for (const auto& [pid, target] : targets_) known.push_back(pid);
    for (const int pid : members_of(settings_.scope, known)) {
      if (targets_.contains(pid) || pid == watchdog_.pid() || pid == guard_->pid() ||
          !live_thread(pid))
        continue;
      follow(pid);
      found.push_back(pid);
    }
  } catch (const Error&) {
    return false;  // the kernel counts each fork that finds the set full
  }
  return found.size() != before;
}

void Session::retire(int pid, Clock::time_point until) {
  auto entry = targets_.extract(pid);
  if (!entry.empty()) end(entry.mapped(), until);
}

void Session::end(Target& target, Clock::time_point until) {
  if (governor_) governor_->on_end(target, until);
  std::ranges::move(target.finish(until), std::back_inserter(ended_));
}

void Session::collect_ended(bool make_room) {
  std::vector<Subject> subjects = std::exchange(ended_, {});
  Counters& counters = programs_.counters();
  auto counts = make_room ? counters.take(ids_of(subjects)) : counters.read_last(ids_of(subjects));
  for (Subject& subject : subjects) {
    const RawCounts raw = std::move(counts[subject.id]);
    hooks_.ended(observer_.observe(std::move(subject), raw, Phase::ended));
  }
}

void Session::observe(const std::function<void(Observation)>& visit) {
  apply_changes();
  collect_ended(true);
  std::vector<Subject> subjects;
  for (const auto& [pid, target] : targets_) {
    if (governor_) governor_->settle(target, Clock::now());
    std::ranges::move(target.subjects(), std::back_inserter(subjects));
  }
  auto counts = programs_.counters().read(ids_of(subjects));
  for (Subject& subject : subjects) {
    const RawCounts raw = std::move(counts[subject.id]);
    const Phase phase = subject.until ? Phase::replaced : Phase::running;
    visit(observer_.observe(std::move(subject), raw, phase));
  }
}

void Session::keep_links_for_debuggers() {
  if (std::exchange(is_finished_, true)) return;
  for (const auto& [pid, target] : targets_) {
    if (target.is_traced() && has_debugger(pid)) target.keep_links_for_debugger();
  }
}

void Session::finish() {
  observer_.counting.until = Clock::now();
  programs_.set_counting(false);
  apply_changes();
  keep_links_for_debuggers();
  const Clock::time_point now = Clock::now();
  for (auto& [pid, target] : targets_) end(target, now);
  if (governor_) governor_->finish();
  collect_ended(false);
}

void Session::close_links() {
  for (const auto& [pid, target] : targets_) {
    for (const auto& [inode, link] : target.links()) link->close();
  }
}

bool Session::leave_slow_links() {
  closer_.hold();
  targets_.clear();
  const size_t closed_in_two_seconds = programs_.backend() == Backend::perf ? 24 : 512;
  if (closer_.backlog() <= closed_in_two_seconds) return false;
  leave_dead_links();
  return true;
}

void Session::leave_dead_links() {
  linker_.stop_watching();
  closer_.leave_to_watchdog();
}

}  // namespace hookline
