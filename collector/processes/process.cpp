#include "processes/process.h"

#include <algorithm>

#include "base/text.h"

namespace hookline {
namespace {

// Most children run another program before this, and need no scan until then.
constexpr Nanoseconds first_scan_delay = std::chrono::milliseconds{250};
constexpr Nanoseconds time_to_load = std::chrono::milliseconds{200};
constexpr Nanoseconds longest_wait_for_exec = std::chrono::milliseconds{200};
constexpr Nanoseconds longest_step = std::chrono::seconds{1};

}  // namespace

Notice describe_end_before_attach(int pid) {
  return {pid, Code::late_attach,
          "it ended before hookline could attach, so its events are missing"};
}

Process::Process(const LifecycleRules& rules, Agenda& agenda, int pid, Clock::time_point since)
    : rules_{rules}, agenda_{agenda}, pid_{pid}, since_{since}, pace_{since + first_scan_delay} {
  set_pace(pace_);
}

Process::Process(const Process& parent, const ProcessEvent& fork)
    : Process{parent.rules_, parent.agenda_, fork.pid, fork.time} {
  parent_ = parent.pid_;
  identity_ = {.command = parent.identity_.command, .launch = parent.identity_.launch};
  program_ = {Program::Start::forked, since_, parent.program_.name, parent.program_.inode};
  scanned_executable_ = parent.scanned_executable_;
  coverage_ =
      parent.coverage_.after_fork(since_, fork.shares_memory, parent.probes_ == Probes::own);
  if (!fork.shares_memory &&
      (parent.probes_ != Probes::none || parent.coverage_.has_unscanned_change()))
    on_change(since_);
}

void Process::set_pace(const Pace& pace) {
  agenda_.scans.erase({pace_.next(), pid_});
  pace_ = pace;
  agenda_.scans.emplace(pace_.next(), pid_);
}

void Process::on_change(Clock::time_point time) {
  coverage_.on_change(time);
  Pace sooner = pace_;
  sooner.expect_change(time);
  set_pace(sooner);
}

void Process::on_exec(const ProcessEvent& exec) {
  // The exec of another thread ends the first one, and no event is missed for that.
  if (exec.leader_replaced) coverage_.set_leader_exited(false);
  Coverage next = coverage_.after_exec(exec.time, exec.inode, program_.inode == exec.inode);

  const bool was_forked = program_.start == Program::Start::forked;
  const bool was_step =
      was_forked || (entries_.empty() && exec.time - program_.since < longest_step);
  for (auto& [notice, runtime] : notices(!was_forked))
    (was_step ? notices_of_steps_ : earlier_notices_).add(std::move(notice));
  for (auto& [runtime, entry] : entries_) {
    entry.until = entry.until.value_or(exec.time);
    entry.fleeting = entry.inherited;
  }

  thread_ = pid_;
  identity_.container.reset();
  identity_.launch.reset();
  program_ = {Program::Start::executed, exec.time, exec.path, exec.inode};
  coverage_ = std::move(next);
  scanned_executable_ = 0;
  awaits_exec_since_.reset();
  has_deferred_file_ = false;
  notices_ = file_notices_ = {};
  standing_.clear();
  on_change(exec.time);
}

bool Process::is_fully_loaded(Moment moment, Clock::time_point now) const {
  return moment != Moment::running || now - program_.since > time_to_load;
}

bool Process::awaits_exec(std::uint64_t executable, Clock::time_point now) {
  if (executable == 0) return false;
  if (scanned_executable_ != 0 && scanned_executable_ != executable) {
    awaits_exec_since_ = awaits_exec_since_.value_or(now);
    if (now - *awaits_exec_since_ < longest_wait_for_exec) return true;
  }
  scanned_executable_ = executable;
  awaits_exec_since_.reset();
  return false;
}

void Process::on_scanned(Moment moment, const ScanOutcome& outcome, Clock::time_point began,
                         Clock::time_point now, Nanoseconds cost) {
  has_deferred_file_ = outcome.has_deferred_file;
  if (outcome.is_whole) coverage_.on_whole_scan(began, is_fully_loaded(moment, began));
  Pace next = pace_;
  if (outcome.expects_change || (has_deferred_file_ && moment == Moment::held))
    next.expect_change(now);
  const Loads loads = outcome.needs_polling || has_deferred_file_ ? Loads::polled
                      : coverage_.is_held()                       ? Loads::held
                                                                  : rules_.loads;
  // Where only scans find a library, putting one off would lose events.
  next.scanned(now, rules_.loads == Loads::polled ? Nanoseconds{} : cost, loads,
               agenda_.scans.size());
  set_pace(next);
}

void Process::set_standing(Code code, std::vector<Standing> notices) {
  standing_.erase(code);
  if (!notices.empty()) standing_.emplace(code, std::move(notices));
}

void Process::tell_of_uncounted_children() {
  tell(Code::children_not_counted,
       "it has workers or other children, and those are not counted; add --children");
}

void Process::tell_of_end_before_attach() {
  notices_.add(describe_end_before_attach(pid_));
  if (!identity_.launch || !identity_.launch->was_readable)
    identity_.command = base_name(program_.name);
}

std::vector<std::pair<Notice, std::string>> Process::notices(bool of_files_too) const {
  std::vector<std::pair<Notice, std::string>> all;
  const auto add = [&all](std::vector<Notice> notices) {
    for (Notice& notice : notices) all.emplace_back(std::move(notice), "");
  };
  if (of_files_too) {
    for (const auto& [code, notices] : standing_) {
      for (const auto& [text, runtime] : notices) {
        if (!entries_.contains(runtime) || entries_.at(runtime).until)
          all.emplace_back(Notice{pid_, code, text}, runtime);
      }
    }
    add(file_notices_.list());
  }
  add(notices_.list());
  add(coverage_.notices(pid_,
                        program_.name.empty() ? fmt::format("process {}", pid_) : program_.name,
                        has_open_entry()));
  return all;
}

Entry Process::new_entry(const std::string& runtime) const {
  return {.process = serial_,
          .start_ticks = identity_.start_ticks,
          .pid = pid_,
          .runtime = runtime,
          .command = identity_.command,
          .service = identity_.launch ? identity_.launch->services.best_for(runtime) : std::nullopt,
          .container = identity_.container.value_or(Container{}),
          .since = program_.since,
          .inherited = program_.start == Program::Start::forked};
}

const Entry& Process::open_entry(const std::string& runtime) {
  if (!entries_.contains(runtime))
    entries_.emplace(runtime, new_entry(runtime)).first->second.order = ++agenda_.last_serial;
  Entry& entry = entries_.at(runtime);
  entry.command = identity_.command;
  if (identity_.launch && identity_.launch->was_readable)
    entry.service = identity_.launch->services.best_for(runtime);
  entry.container = identity_.container.value_or(entry.container);
  entry.until.reset();
  entry.fleeting = false;
  entry.inherited = entry.inherited && program_.start == Program::Start::forked;
  if (identity_.launch)
    entry.switches_on.insert(identity_.launch->switches_on.begin(),
                             identity_.launch->switches_on.end());
  return entry;
}

void Process::resume_entry(const std::string& runtime) {
  if (entries_.contains(runtime)) entries_.at(runtime).until.reset();
}

void Process::add_switch(const Switch& setting) {
  if (identity_.launch) identity_.launch->switches_on.insert(&setting);
  for (const auto& [runtime, entry] : entries_) {
    if (!entry.until) open_entry(runtime);
  }
}

void Process::rename_service(ServiceNames names) {
  for (auto& [runtime, entry] : entries_) {
    if (!entry.until) entry.service = names.best_for(runtime);
  }
  if (identity_.launch) identity_.launch->services = std::move(names);
}

bool Process::has_open_entry() const {
  return std::ranges::any_of(entries_, [](const auto& entry) { return !entry.second.until; });
}

std::vector<Entry> Process::entries() const {
  std::map<std::string, Entry> all = entries_;
  const auto bearer = [&](const std::string& runtime) -> Entry& {
    const auto open =
        std::ranges::find_if(all, [](const auto& entry) { return !entry.second.until; });
    if (runtime.empty() && open != all.end()) return open->second;
    Entry& entry = all.try_emplace(runtime, new_entry(runtime)).first->second;
    entry.until.reset();
    return entry;
  };
  auto current = notices(true);
  std::stable_partition(current.begin(), current.end(),
                        [](const auto& notice) { return !notice.second.empty(); });
  for (auto& [notice, runtime] : current) bearer(runtime).notices.push_back(std::move(notice));

  std::vector<Entry> list;
  list.reserve(all.size());
  for (auto& [runtime, entry] : all) list.push_back(std::move(entry));
  return list;
}

std::vector<Entry> Process::last_entries(Clock::time_point until) const {
  std::vector<Entry> all = entries();
  if (!earlier_notices_.empty() || !notices_of_steps_.empty()) {
    if (all.empty()) all.push_back(new_entry(""));
    std::ranges::move(earlier_notices_.list(), std::back_inserter(all.front().notices));
    all.front().notices_of_steps = notices_of_steps_.list();
  }
  for (Entry& entry : all) entry.until = entry.until.value_or(until);
  return all;
}

}  // namespace hookline
