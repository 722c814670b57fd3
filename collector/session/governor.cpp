#include "session/governor.h"

#include <algorithm>
#include <thread>

#include "adapters/calls.h"
#include "base/error.h"
#include "kernel/debugger.h"
#include "sources/uprobe/stream/stream.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds closing_poll_interval = 25ms;
constexpr Nanoseconds freeing_interval = 50ms;
constexpr Nanoseconds retry_interval = 1s;
constexpr Nanoseconds upkeep_interval = 200ms;
constexpr Nanoseconds life_of_a_notice = 5min;  // in the metrics

// Null if the link counts no such event for this process.
const Subject* subject_on(const Target& target, const Link& link, const EventRule& event) {
  const Subject* subject = target.find_subject(event.runtime);
  // A per-file link counts in a process before anybody has looked at it.
  const bool may_be_on = link.is_per_file() && !target.is_traced();
  return may_be_on || target.holds(link) ? subject : nullptr;
}

}  // namespace

Governor::Governor(Budget budget, Tracing& tracing, Closer& closer,
                   const std::map<int, Target>& targets)
    : budget_{budget},
      tracing_{tracing},
      closer_{closer},
      targets_{targets},
      meter_{tracing.programs} {}

// A server that forks for each job would otherwise start every job on fresh credit.
Governor::Payer& Governor::payer(int pid, Clock::time_point now) {
  if (const auto known = payers_.find(pid); known != payers_.end()) return known->second;
  const auto target = targets_.find(pid);
  const auto left = left_by_children_.find(target == targets_.end() ? 0 : target->second.parent());
  const Account account = left == left_by_children_.end() ? Account{budget_, now} : left->second;
  return payers_.emplace(pid, Payer{account}).first->second;
}

void Governor::catch_up() {
  for (const hl_reading& reading : meter_.take_readings()) bill(reading);
  const Clock::time_point now = Clock::now();
  if (now >= next_housekeeping_) keep_house(now);
  if (now >= next_freeing_) free_children(now);

  // All that are due are chosen first, since ending one rest is charged to an account that others
  // may share.
  std::vector<std::pair<std::list<Rest>::iterator, std::shared_ptr<Link>>> due;
  for (auto next = rests_.begin(); next != rests_.end();) {
    const auto rest = next++;
    std::shared_ptr<Link> link = rest->link.lock();
    if (!link || !link->is_open()) {
      rests_.erase(rest);
      continue;
    }
    if (rest->closing && rest->closing->is_over()) {
      pay_for_closing(*rest, *link);
      link->end_handover();
    }
    if (rest->closing || end_of(*rest) > now) continue;
    withhold_waits(*rest, now);
    if (end_of(*rest) <= now + closing_poll_interval) due.emplace_back(rest, std::move(link));
  }
  for (const auto& [rest, link] : due) {
    if (end_rest(*rest, *link)) rests_.erase(rest);
  }

  next_deadline_ = forkers_.empty() ? Clock::time_point::max() : next_freeing_;
  for (const Rest& rest : rests_) {
    next_deadline_ =
        std::min(next_deadline_, rest.closing ? now + closing_poll_interval : end_of(rest));
  }
}

void Governor::bill(const hl_reading& reading) {
  const EventTicket event = tracing_.catalog.event(reading.event);
  if (!event) return;
  const Clock::time_point time = moment_at(reading.time_ns);
  const auto pid = static_cast<int>(reading.pid);
  Link* link = tracing_.linker.find(reading.link);
  auto& [account, bill, run_queue] = payer(pid, time);
  const Nanoseconds cost = bill.add(reading, trap_cost(link, reading.event));
  if (!is_exempt(*event->key)) {
    account.charge(reading.event, cost, time);
    if (link != nullptr && account.must_rest(reading.event)) begin_rest(*link, event, reading);
    return;
  }
  account.charge_exempt(cost, time);
  const auto target = targets_.find(pid);
  if (!account.exempt_events_exceed_budget() || target == targets_.end()) return;
  if (const Subject* subject = target->second.find_subject(event->key->runtime))
    marks_[subject->order].over_budget = time;
}

Nanoseconds Governor::trap_cost(const Link* link, EventId event) {
  if (!trap_) trap_ = measure_trap(tracing_.programs, closer_);
  if (link == nullptr) return trap_->alone;
  const auto others = static_cast<long>(tracing_.linker.links_on_file_of(*link) - 1);
  return std::chrono::round<Nanoseconds>((trap_->alone + others * trap_->each_further_link) *
                                         link->share_of_trap(event));
}

// A debugger would put back a breakpoint that had gone from under its own; see kernel/watchdog.h.
bool Governor::is_under_debugger(const Link& link) {
  if (!link.is_per_file()) return has_debugger(link.pid());
  const auto is_debugged_holder = [&link](const auto& entry) {
    return entry.second.holds(link) && has_debugger(entry.first);
  };
  // While a hot probe cannot be taken out, this is asked all the time.
  auto found = targets_.find(last_debugged_);
  if (found == targets_.end() || !is_debugged_holder(*found))
    found = std::ranges::find_if(targets_, is_debugged_holder);
  if (found != targets_.end()) last_debugged_ = found->first;
  return found != targets_.end();
}

void Governor::begin_rest(Link& link, const EventTicket& event, const hl_reading& reading) {
  const auto pid = static_cast<int>(reading.pid);
  const auto known = std::ranges::find_if(rests_, [&](const Rest& rest) {
    return rest.event == event && rest.link.lock().get() == &link;
  });
  const Clock::time_point now = Clock::now();
  auto& [account, bill, run_queue] = payer(pid, now);
  const Nanoseconds work_before = thread_cpu_time();
  if (known == rests_.end() && is_under_debugger(link)) {
    return note_failure(link, *event->key,
                        fmt::format("{} is not held to --max-overhead while a debugger is attached",
                                    event->key->name),
                        Code::over_budget);
  }
  if (known != rests_.end() && !known->payers.insert(pid).second) return;
  run_queue.watch(pid, static_cast<int>(reading.thread));
  if (known != rests_.end()) return;
  try {
    std::shared_ptr<const Closing> closing = link.rest(static_cast<EventId>(event->first));
    rests_.push_back(
        {link.weak_from_this(), event, Clock::now(), {pid}, std::move(closing), bill.intensity()});
    note_gaps(rests_.back(), link, rests_.back().since + 1ns);
  } catch (const Error& error) {
    note_failure(link, *event->key,
                 fmt::format("the probes of its file were taken out for a time, because {} went "
                             "over --max-overhead and cannot be given a link of its own: {}",
                             event->key->name, error.what()));
    link.close();  // the next scan of the process links the file again
  }
  account.charge_switching(thread_cpu_time() - work_before, now);
}

void Governor::pay_for_closing(Rest& rest, const Link& link) {
  const std::shared_ptr<const Closing> closing = std::move(rest.closing);
  Nanoseconds cost = closing->work();
  // A perf event loses its program at once, and its breakpoint much later, so the meter misses
  // that.
  if (link.is_by_perf())
    cost += std::chrono::round<Nanoseconds>((closing->last_end() - rest.since) * rest.intensity);
  const Clock::time_point now = Clock::now();
  const Nanoseconds work_before = thread_cpu_time();
  for (const Subject* subject : subjects_on(link, *rest.event->key)) drop_cut_spans(rest, *subject);
  cost += thread_cpu_time() - work_before;
  for (const int pid : rest.payers) payer(pid, now).account.charge_switching(cost, now);
}

void Governor::withhold_waits(const Rest& rest, Clock::time_point now) {
  for (const int pid : rest.payers) {
    auto& [account, bill, run_queue] = payer(pid, now);
    account.withhold(run_queue.take_wait(), now);
  }
}

Clock::time_point Governor::end_of(const Rest& rest) const {
  Clock::time_point end = rest.earliest_end;
  for (const int pid : rest.payers) {
    if (const auto found = payers_.find(pid); found != payers_.end())
      end = std::max(end, found->second.account.next_spell());
  }
  return end;
}

// Returns false if it must go on.
bool Governor::end_rest(Rest& rest, Link& link) {
  const EventRule& event = *rest.event->key;
  // The kernel drops a process from its set before the number can be reused.
  const bool has_ended = !link.is_per_file() && !tracing_.programs.followed().contains(link.pid());
  if (has_ended || link.is_handing_over() || tracing_.linker.is_behind()) {
    rest.earliest_end = Clock::now() + closing_poll_interval;
    return false;
  }
  const Nanoseconds work_before = thread_cpu_time();
  try {
    link.wake(static_cast<EventId>(rest.event->first));
  } catch (const Error& error) {
    rest.earliest_end = Clock::now() + retry_interval;
    note_failure(
        link, event,
        fmt::format("{} cannot be attached again after a rest: {}", event.name, error.what()));
    return false;
  }
  const Nanoseconds work = thread_cpu_time() - work_before;
  const Clock::time_point now = Clock::now();
  note_gaps(rest, link, now);
  for (const Subject* subject : subjects_on(link, event)) tell_stream(rest, *subject, now);
  for (const int pid : rest.payers) {
    auto& [account, bill, run_queue] = payer(pid, now);
    bill.end_spell();
    account.begin_spell();
    account.charge_switching(work, now);
  }
  return true;
}

void Governor::free_children(Clock::time_point now) {
  const Nanoseconds work_before = thread_cpu_time();
  for (const int pid : std::exchange(forkers_, {})) {
    const auto target = targets_.find(pid);
    if (target == targets_.end() || !tracing_.programs.followed().contains(pid)) continue;
    for (const auto& [inode, link] : target->second.links()) link->free_children();
    // A process that forks without pause spends a quarter of its budget on this at most.
    const auto paid_for = (thread_cpu_time() - work_before) * 4 / budget_;
    next_freeing_ = now + std::max(freeing_interval, std::chrono::round<Nanoseconds>(paid_for));
  }
}

// A link can go in the middle of a rest, so its gaps are noted as it goes on.
void Governor::keep_house(Clock::time_point now) {
  next_housekeeping_ = now + upkeep_interval;
  std::set<int> waiting;
  for (const Rest& rest : rests_) {
    waiting.insert(rest.payers.begin(), rest.payers.end());
    withhold_waits(rest, now);
    if (const std::shared_ptr<Link> link = rest.link.lock()) note_gaps(rest, *link, now);
  }
  std::erase_if(payers_, [&](const auto& entry) {
    return !waiting.contains(entry.first) && entry.second.account.is_idle(now);
  });
  std::erase_if(left_by_children_, [now](const auto& entry) { return entry.second.is_idle(now); });
}

std::vector<const Subject*> Governor::subjects_on(const Link& link, const EventRule& event) const {
  std::vector<const Subject*> subjects;
  const auto [first, last] = link.is_per_file() ? std::pair{targets_.begin(), targets_.end()}
                                                : targets_.equal_range(link.pid());
  for (auto entry = first; entry != last; ++entry) {
    if (const Subject* subject = subject_on(entry->second, link, event))
      subjects.push_back(subject);
  }
  return subjects;
}

void Governor::note_gaps(const Rest& rest, const Link& link, Clock::time_point until) {
  for (const Subject* subject : subjects_on(link, *rest.event->key))
    note_gap(rest, *subject, until);
}

void Governor::note_gap(const Rest& rest, const Subject& subject, Clock::time_point until) {
  marks_[subject.order].gaps[rest.event->key->name].add(
      std::max({rest.since, subject.since, started_}),
      std::min(until, subject.until.value_or(until)));
}

void Governor::tell_stream(const Rest& rest, const Subject& subject,
                           Clock::time_point until) const {
  if (tracing_.hooks.stream == nullptr || !rest.event->key->streamed || subject.id == 0) return;
  tracing_.hooks.stream->add_rest(subject.id, rest.event->key->name,
                                  std::max(rest.since, subject.since),
                                  std::min(until, subject.until.value_or(until)));
}

void Governor::note_failure(const Link& link, const EventRule& event, const std::string& text,
                            Code code) {
  for (const Subject* subject : subjects_on(link, event))
    marks_[subject->order].failures.add({subject->pid, code, text});
}

void Governor::drop_cut_spans(const Rest& rest, const Subject& subject) {
  if (rest.event->key->is_span() && subject.id != 0)
    tracing_.programs.counters().drop_open_spans(subject.id,
                                                 static_cast<EventId>(rest.event->first));
}

void Governor::settle(const Target& target, Clock::time_point now) {
  for (const Rest& rest : rests_) {
    const std::shared_ptr<Link> link = rest.link.lock();
    if (const Subject* subject = link ? subject_on(target, *link, *rest.event->key) : nullptr)
      note_gap(rest, *subject, now);
  }
}

void Governor::on_end(const Target& target, Clock::time_point time) {
  settle(target, time);
  for (Rest& rest : rests_) {
    rest.payers.erase(target.pid());
    const std::shared_ptr<Link> link = rest.link.lock();
    const Subject* subject = link ? subject_on(target, *link, *rest.event->key) : nullptr;
    if (subject == nullptr) continue;
    if (rest.closing) drop_cut_spans(rest, *subject);
    tell_stream(rest, *subject, time);
  }
  const auto last = payers_.extract(target.pid());
  if (!last.empty() && target.parent() != 0)
    left_by_children_.insert_or_assign(target.parent(), last.mapped().account.successor());
}

void Governor::finish() {
  for (const auto& [pid, target] : targets_) {
    for (const auto& [inode, link] : target.links()) {
      if (link->has_rested()) link->close();
    }
  }
}

void Governor::suspend(const std::shared_ptr<Link>& link, EventId event, Clock::time_point since) {
  rests_.push_back({link, tracing_.catalog.event(event), since, {}, link->rest(event)});
  note_gaps(rests_.back(), *link, Clock::now() + 1ns);
}

void Governor::prepare_to_stop() {
  for (const auto& [pid, target] : targets_) {
    for (const auto& [inode, link] : target.links()) {
      if (link->separate_events().empty() || is_under_debugger(*link)) continue;
      for (const EventId event : link->separate_events()) suspend(link, event, Clock::now());
    }
  }
  const auto is_closing = [](const Rest& rest) { return rest.closing && !rest.closing->is_over(); };
  while (std::ranges::any_of(rests_, is_closing)) std::this_thread::sleep_for(1ms);
  next_deadline_ = Clock::now();
}

void Governor::annotate(Observation& seen, const Subject& subject) {
  const bool for_metrics = tracing_.settings.kernel.for_metrics;
  const Adapter* adapter = find_adapter(tracing_.settings.adapters, subject.runtime);
  if (adapter != nullptr && (for_metrics || !subject.inherited))
    tell_of_switch_costs(seen, *adapter, subject.switches_on);

  const auto found = marks_.find(subject.order);
  if (found == marks_.end()) return;
  const auto& [gaps, over_budget, failures] = found->second;
  mark_partly_observed(seen, gaps, budget_);
  if (over_budget && (!for_metrics || Clock::now() - *over_budget < life_of_a_notice))
    seen.notices.push_back(exempt_events_over_budget(subject.pid, budget_));
  std::ranges::move(failures.list(), std::back_inserter(seen.notices));
  if (seen.phase == Phase::ended) marks_.erase(found);
}

}  // namespace hookline
