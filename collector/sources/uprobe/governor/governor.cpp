#include "sources/uprobe/governor/governor.h"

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
constexpr Nanoseconds life_of_a_notice = 5min;  // while its process runs on

// Null if the link counts no such event for this process.
const Subject* subject_on(const ProcessLinks& links, const Link& link, const EventRule& event) {
  const Subject* subject = links.find_subject(event.runtime);
  // A per-file link counts in a process before anybody has looked at it.
  const bool may_be_on = link.is_per_file() && links.by_file().empty();
  return may_be_on || links.holds(link) ? subject : nullptr;
}

}  // namespace

Governor::Governor(Budget budget, const SourceContext& context, const Catalog& catalog,
                   const Linker& linker, Closer& closer,
                   const std::map<int, ProcessLinks>& processes)
    : budget_{budget},
      context_{context},
      catalog_{catalog},
      linker_{linker},
      closer_{closer},
      processes_{processes},
      meter_{*context.programs} {}

// A server that forks for each job would otherwise start every job on fresh credit.
Governor::Payer& Governor::payer(int pid, Clock::time_point now) {
  if (const auto known = payers_.find(pid); known != payers_.end()) return known->second;
  const auto process = processes_.find(pid);
  const auto left =
      left_by_children_.find(process == processes_.end() ? 0 : process->second.process().parent());
  const Account account = left == left_by_children_.end() ? Account{budget_, now} : left->second;
  return payers_.emplace(pid, Payer{account}).first->second;
}

void Governor::catch_up() {
  for (const hl_reading& reading : meter_.take_readings()) bill(reading);
  const Clock::time_point now = Clock::now();
  if (now >= next_housekeeping_) keep_house(now);
  if (now >= next_freeing_) free_children(now);

  // All that are due are chosen first, since ending one suspension is charged to an account that
  // others may share.
  std::vector<Due> due;
  for (auto next = suspensions_.begin(); next != suspensions_.end();) {
    const auto suspension = next++;
    std::shared_ptr<Link> link = suspension->link.lock();
    if (!link || !link->is_open()) {
      suspensions_.erase(suspension);
      continue;
    }
    suspension->awaits_companion = false;
    if (suspension->closing && suspension->closing->is_over()) {
      pay_for_closing(*suspension, *link);
      link->end_handover();
    }
    if (suspension->closing || end_of(*suspension) > now) continue;
    withhold_waits(*suspension, now);
    if (end_of(*suspension) <= now + closing_poll_interval)
      due.push_back({suspension, {std::move(link), suspension->event}});
  }
  end_suspensions(std::move(due));

  next_deadline_ = forkers_.empty() ? Clock::time_point::max() : next_freeing_;
  for (const Suspension& suspension : suspensions_) {
    next_deadline_ = std::min(next_deadline_, suspension.closing || suspension.awaits_companion
                                                  ? now + closing_poll_interval
                                                  : end_of(suspension));
  }
}

void Governor::bill(const hl_reading& reading) {
  const EventTicket event = catalog_.event(reading.event);
  if (!event) return;
  const Clock::time_point time = moment_at(reading.time_ns);
  const auto pid = static_cast<int>(reading.pid);
  Link* link = linker_.find(reading.link);
  auto& [account, bill, run_queue] = payer(pid, time);
  const Nanoseconds cost = bill.add(reading, trap_cost(link, reading.event));
  if (!is_exempt(*event->key)) {
    constexpr int price_of_frugal_event = 4;
    account.charge(reading.event, event->key->is_frugal ? price_of_frugal_event * cost : cost,
                   time);
    if (link == nullptr || !account.must_suspend(reading.event)) return;
    for (const LinkedEvent& each : with_companions({link->shared_from_this(), event}, processes_))
      begin_suspension(*each.link, each.event, reading);
    return;
  }
  account.charge_exempt(cost, time);
  const auto process = processes_.find(pid);
  if (!account.exempt_events_exceed_budget() || process == processes_.end()) return;
  if (const Subject* subject = process->second.find_subject(event->key->runtime))
    marks_[subject->entry->order].over_budget = time;
}

Nanoseconds Governor::trap_cost(const Link* link, EventId event) {
  if (!trap_) trap_ = measure_trap(*context_.programs, closer_);
  if (link == nullptr) return trap_->alone;
  const auto others = static_cast<long>(linker_.links_on_file_of(*link) - 1);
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
  auto found = processes_.find(last_debugged_);
  if (found == processes_.end() || !is_debugged_holder(*found))
    found = std::ranges::find_if(processes_, is_debugged_holder);
  if (found != processes_.end()) last_debugged_ = found->first;
  return found != processes_.end();
}

void Governor::begin_suspension(Link& link, const EventTicket& event, const hl_reading& reading) {
  const auto pid = static_cast<int>(reading.pid);
  const auto known = std::ranges::find_if(suspensions_, [&](const Suspension& suspension) {
    return suspension.event == event && suspension.link.lock().get() == &link;
  });
  const Clock::time_point now = Clock::now();
  auto& [account, bill, run_queue] = payer(pid, now);
  const Nanoseconds work_before = thread_cpu_time();
  if (known == suspensions_.end() && is_under_debugger(link)) {
    return note_failure(link, *event->key,
                        fmt::format("{} is not held to --max-overhead while a debugger is attached",
                                    event->key->name),
                        Code::over_budget);
  }
  if (known != suspensions_.end() && !known->payers.insert(pid).second) return;
  run_queue.watch(pid, static_cast<int>(reading.thread));
  if (known != suspensions_.end()) return;
  try {
    std::shared_ptr<const Closing> closing = link.suspend(static_cast<EventId>(event->first));
    suspensions_.push_back(
        {link.weak_from_this(), event, Clock::now(), {pid}, std::move(closing), bill.intensity()});
    note_gaps(suspensions_.back(), link, suspensions_.back().since + 1ns);
  } catch (const Error& error) {
    note_failure(link, *event->key,
                 fmt::format("the probes of its file were taken out for a time, because {} went "
                             "over --max-overhead and cannot be given a link of its own: {}",
                             event->key->name, error.what()));
    link.close();  // the next scan of the process links the file again
  }
  account.charge_switching(thread_cpu_time() - work_before, now);
}

void Governor::pay_for_closing(Suspension& suspension, const Link& link) {
  const std::shared_ptr<const Closing> closing = std::move(suspension.closing);
  Nanoseconds cost = closing->work();
  // A perf event loses its program at once, and its breakpoint much later, so the meter misses
  // that.
  if (link.is_by_perf())
    cost += std::chrono::round<Nanoseconds>((closing->last_end() - suspension.since) *
                                            suspension.intensity);
  const Clock::time_point now = Clock::now();
  const Nanoseconds work_before = thread_cpu_time();
  for (const Subject* subject : subjects_on(link, *suspension.event->key))
    drop_cut_spans(suspension, *subject);
  cost += thread_cpu_time() - work_before;
  for (const int pid : suspension.payers) payer(pid, now).account.charge_switching(cost, now);
}

void Governor::withhold_waits(const Suspension& suspension, Clock::time_point now) {
  for (const int pid : suspension.payers) {
    auto& [account, bill, run_queue] = payer(pid, now);
    account.withhold(run_queue.take_wait(), now);
  }
}

Clock::time_point Governor::end_of(const Suspension& suspension) const {
  Clock::time_point end = suspension.earliest_end;
  for (const int pid : suspension.payers) {
    if (const auto found = payers_.find(pid); found != payers_.end())
      end = std::max(end, found->second.account.next_window());
  }
  return end;
}

// Switches come back before the calls that depend on them.
void Governor::end_suspensions(std::vector<Due> due) {
  std::stable_partition(due.begin(), due.end(),
                        [](const Due& each) { return each.linked.has_switches(); });
  for (size_t next = 0; next < due.size(); ++next) {
    const auto& [suspension, linked] = due[next];
    suspension->awaits_companion = awaits_companion(linked, std::span{due}.subspan(next));
    if (!suspension->awaits_companion && end_suspension(*suspension, *linked.link))
      suspensions_.erase(suspension);
  }
}

bool Governor::awaits_companion(const LinkedEvent& linked, std::span<const Due> due) const {
  const std::vector<LinkedEvent> all = with_companions(linked, processes_);
  return all.size() > 1 && std::ranges::any_of(suspensions_, [&](const Suspension& suspension) {
           const LinkedEvent other{suspension.link.lock(), suspension.event};
           return std::ranges::count(all, other) != 0 &&
                  std::ranges::count(due, other, &Due::linked) == 0;
         });
}

// Returns false if it must go on.
bool Governor::end_suspension(Suspension& suspension, Link& link) {
  const EventRule& event = *suspension.event->key;
  // The kernel drops a process from its set before the number can be reused.
  const bool has_ended = !link.is_per_file() && !context_.tracker.feed().contains(link.pid());
  if (has_ended || link.is_handing_over() || linker_.is_behind()) {
    suspension.earliest_end = Clock::now() + closing_poll_interval;
    return false;
  }
  const Nanoseconds work_before = thread_cpu_time();
  try {
    if (LinkedEvent{link.shared_from_this(), suspension.event}.has_switches()) {
      std::set<int> pids;
      for (const Subject* subject : subjects_on(link, event)) pids.insert(subject->entry->pid);
      context_.programs->counters().forget_coroutines(pids);
    }
    link.resume(static_cast<EventId>(suspension.event->first));
  } catch (const Error& error) {
    suspension.earliest_end = Clock::now() + retry_interval;
    note_failure(link, event,
                 fmt::format("{} cannot be attached again after a suspension: {}", event.name,
                             error.what()));
    return false;
  }
  const Nanoseconds work = thread_cpu_time() - work_before;
  const Clock::time_point now = Clock::now();
  note_gaps(suspension, link, now);
  for (const Subject* subject : subjects_on(link, event)) tell_stream(suspension, *subject, now);
  for (const int pid : suspension.payers) {
    auto& [account, bill, run_queue] = payer(pid, now);
    bill.end_window();
    account.begin_window();
    account.charge_switching(work, now);
  }
  return true;
}

void Governor::free_children(Clock::time_point now) {
  const Nanoseconds work_before = thread_cpu_time();
  for (const int pid : std::exchange(forkers_, {})) {
    const auto process = processes_.find(pid);
    if (process == processes_.end() || !context_.tracker.feed().contains(pid)) continue;
    for (const auto& [inode, link] : process->second.by_file()) link->free_children();
    // A process that forks without pause spends a quarter of its budget on this at most.
    const auto paid_for = (thread_cpu_time() - work_before) * 4 / budget_;
    next_freeing_ = now + std::max(freeing_interval, std::chrono::round<Nanoseconds>(paid_for));
  }
}

// A link can go in the middle of a suspension, so its gaps are noted as it goes on.
void Governor::keep_house(Clock::time_point now) {
  next_housekeeping_ = now + upkeep_interval;
  std::set<int> waiting;
  for (const Suspension& suspension : suspensions_) {
    waiting.insert(suspension.payers.begin(), suspension.payers.end());
    withhold_waits(suspension, now);
    if (const std::shared_ptr<Link> link = suspension.link.lock())
      note_gaps(suspension, *link, now);
  }
  std::erase_if(payers_, [&](const auto& entry) {
    return !waiting.contains(entry.first) && entry.second.account.is_idle(now);
  });
  std::erase_if(left_by_children_, [now](const auto& entry) { return entry.second.is_idle(now); });
}

std::vector<const Subject*> Governor::subjects_on(const Link& link, const EventRule& event) const {
  std::vector<const Subject*> subjects;
  const auto [first, last] = link.is_per_file() ? std::pair{processes_.begin(), processes_.end()}
                                                : processes_.equal_range(link.pid());
  for (auto entry = first; entry != last; ++entry) {
    if (const Subject* subject = subject_on(entry->second, link, event))
      subjects.push_back(subject);
  }
  return subjects;
}

void Governor::note_gaps(const Suspension& suspension, const Link& link, Clock::time_point until) {
  for (const Subject* subject : subjects_on(link, *suspension.event->key))
    note_gap(suspension, *subject, until);
}

void Governor::note_gap(const Suspension& suspension, const Subject& subject,
                        Clock::time_point until) {
  marks_[subject.entry->order].gaps[suspension.event->key->name].add(
      std::max({suspension.since, subject.entry->since, started_}),
      std::min(until, subject.entry->until.value_or(until)));
}

void Governor::tell_stream(const Suspension& suspension, const Subject& subject,
                           Clock::time_point until) const {
  if (context_.hooks.stream == nullptr || !suspension.event->key->streamed || subject.id == 0)
    return;
  context_.hooks.stream->add_suspension(subject.id, suspension.event->key->name,
                                        std::max(suspension.since, subject.entry->since),
                                        std::min(until, subject.entry->until.value_or(until)));
}

void Governor::note_failure(const Link& link, const EventRule& event, const std::string& text,
                            Code code) {
  for (const Subject* subject : subjects_on(link, event))
    marks_[subject->entry->order].failures.add({subject->entry->pid, code, text});
}

void Governor::drop_cut_spans(const Suspension& suspension, const Subject& subject) const {
  if (suspension.event->key->is_span() && subject.id != 0)
    context_.programs->counters().drop_open_spans(subject.id,
                                                  static_cast<EventId>(suspension.event->first));
}

void Governor::settle() {
  for (const Suspension& suspension : suspensions_) {
    if (const std::shared_ptr<Link> link = suspension.link.lock())
      note_gaps(suspension, *link, Clock::now());
  }
}

void Governor::on_end(const ProcessLinks& links, Clock::time_point time) {
  const Process& process = links.process();
  for (Suspension& suspension : suspensions_) {
    suspension.payers.erase(process.pid());
    const std::shared_ptr<Link> link = suspension.link.lock();
    const Subject* subject = link ? subject_on(links, *link, *suspension.event->key) : nullptr;
    if (subject == nullptr) continue;
    note_gap(suspension, *subject, time);
    if (suspension.closing) drop_cut_spans(suspension, *subject);
    tell_stream(suspension, *subject, time);
  }
  const auto last = payers_.extract(process.pid());
  if (!last.empty() && process.parent() != 0)
    left_by_children_.insert_or_assign(process.parent(), last.mapped().account.successor());
}

void Governor::finish() {
  for (const auto& [pid, links] : processes_) {
    for (const auto& [inode, link] : links.by_file()) {
      if (link->was_suspended()) link->close();
    }
  }
}

void Governor::suspend(const std::shared_ptr<Link>& link, EventId event, Clock::time_point since) {
  suspensions_.push_back({link, catalog_.event(event), since, {}, link->suspend(event)});
  note_gaps(suspensions_.back(), *link, Clock::now() + 1ns);
}

void Governor::prepare_to_stop() {
  for (const auto& [pid, links] : processes_) {
    for (const auto& [inode, link] : links.by_file()) {
      if (link->separate_events().empty() || is_under_debugger(*link)) continue;
      for (const EventId event : link->separate_events()) suspend(link, event, Clock::now());
    }
  }
  const auto is_closing = [](const Suspension& suspension) {
    return suspension.closing && !suspension.closing->is_over();
  };
  while (std::ranges::any_of(suspensions_, is_closing)) std::this_thread::sleep_for(1ms);
  next_deadline_ = Clock::now();
}

void Governor::annotate(Observation& seen, const Entry& entry) {
  if (const Adapter* adapter = find_adapter(context_.settings.adapters, entry.runtime))
    tell_of_switch_costs(seen, *adapter, entry.switches_on);

  const auto found = marks_.find(entry.order);
  if (found == marks_.end()) return;
  auto& [gaps, over_budget, failures] = found->second;
  mark_partly_observed(seen, gaps, budget_);
  if (over_budget && seen.phase != Phase::ended && Clock::now() - *over_budget > life_of_a_notice)
    over_budget.reset();
  if (over_budget) seen.notices.push_back(exempt_events_over_budget(entry.pid, budget_));
  std::ranges::move(failures.list(), std::back_inserter(seen.notices));
}

}  // namespace hookline
