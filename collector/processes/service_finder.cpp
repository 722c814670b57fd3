#include "processes/service_finder.h"

#include <algorithm>

#include "base/file.h"
#include "processes/live_environment.h"
#include "processes/proc.h"
#include "processes/systemd_unit.h"

namespace hookline {
namespace {

constexpr Nanoseconds shortest_title_interval = std::chrono::milliseconds{1};
constexpr Nanoseconds longest_title_interval = std::chrono::seconds{2};
constexpr Nanoseconds time_for_imminent_title = std::chrono::seconds{3};
constexpr Nanoseconds time_for_any_title = std::chrono::minutes{2};

std::optional<std::string> read_unit(int thread) {
  const std::string cgroups = read_membership(thread);
  return cgroups.empty() ? std::nullopt : std::optional{service_of_unit(cgroups)};
}

size_t hash_command_line(int thread) {
  constexpr size_t max_bytes = 65536;
  return std::hash<std::string>{}(
      read_start("/proc/" + std::to_string(thread) + "/cmdline", max_bytes).value_or(""));
}

}  // namespace

ServiceNames ServiceFinder::read(int thread, const StartUp& start_up,
                                 const ServiceNames& earlier) const {
  ServiceNames names{service_in_environment(start_up), read_unit(thread).value_or(earlier.unit)};
  bool has_title = start_up.is_environment_overwritten();
  for (const auto& [runtime, namer] : namers_) {
    ServiceClue clue = namer(start_up);
    has_title = has_title || clue.title == Title::set;
    if (clue != ServiceClue{}) names.clues.emplace(runtime, std::move(clue));
  }
  if (!has_title || start_up.pid == 0 || start_up.words.empty()) return names;

  if (auto variables = read_live_environment(thread, "OTEL_")) {
    names.of_environment = service_in_environment({{}, {}, std::move(*variables)});
  } else if (names.of_environment.empty()) {
    names.of_environment = earlier.of_environment;
  }
  return names;
}

void ServiceFinder::expect_title(Process& process, const std::string& runtime) {
  std::optional<Launch>& launch = process.identity().launch;
  if (!launch || !launch->services.clues.contains(runtime)) return;
  const Program& program = process.program();
  Title& title = launch->services.clues.at(runtime).title;
  if (title == Title::imminent && program.start == Program::Start::found) title = Title::possible;
  const bool is_imminent = title == Title::imminent ||
                           (title == Title::in_children && program.start == Program::Start::forked);
  if ((!is_imminent && title != Title::possible) ||
      Clock::now() - program.since > time_for_any_title)
    return;
  if (const auto known = waits_.find(process.pid()); known != waits_.end()) {
    if (known->second.process == process.serial() && known->second.program_since == program.since)
      return;
    agenda_.erase({known->second.next, process.pid()});
  }
  Wait wait{process.serial(), program.since, runtime, is_imminent, title == Title::in_children};
  // A worker may live for only a few milliseconds, so its first reading is not put off.
  if (program.start != Program::Start::forked || !is_imminent || read_title(process, wait))
    schedule(process.pid(), std::move(wait));
}

void ServiceFinder::schedule(int pid, Wait wait) {
  const Clock::time_point now = Clock::now();
  const Nanoseconds interval =
      wait.titles_read == 1 ? Nanoseconds{} : (now - wait.program_since) / 2;
  // Processes that have waited long are read together, so that each costs no wake-up of its own.
  wait.next = interval < longest_title_interval
                  ? now + std::max(interval, shortest_title_interval)
                  : now + longest_title_interval - now.time_since_epoch() % longest_title_interval;
  agenda_.emplace(wait.next, pid);
  waits_.insert_or_assign(pid, std::move(wait));
}

Clock::time_point ServiceFinder::next_deadline() const {
  return agenda_.empty() ? Clock::time_point::max() : agenda_.begin()->first;
}

void ServiceFinder::read_titles(Lifecycle& lifecycle) {
  for (const Clock::time_point now = Clock::now(); next_deadline() <= now;) {
    const int pid = agenda_.extract(agenda_.begin()).value().second;
    auto node = waits_.extract(pid);
    Process* const process = lifecycle.find(pid);
    if (node.empty() || process == nullptr) continue;
    Wait& wait = node.mapped();
    if (process->serial() == wait.process && process->program().since == wait.program_since &&
        read_title(*process, wait))
      schedule(pid, std::move(wait));
  }
}

bool ServiceFinder::read_title(Process& process, Wait& wait) const {
  std::optional<Launch>& launch = process.identity().launch;
  if (!launch) return false;
  const Nanoseconds age = Clock::now() - wait.program_since;
  if (const size_t line = hash_command_line(process.thread()); line != wait.untitled) {
    const StartUp start_up = read_start_up(process.thread());
    if (namers_.at(wait.runtime)(start_up).title == Title::set) {
      // A worker of PHP-FPM sets its pool's variables after its title, and before it next sleeps.
      const bool is_final = !wait.sets_variables || is_asleep(process.thread());
      process.rename_service(read(process.thread(), start_up, launch->services));
      // The first reading may have come in the middle of the title.
      return ++wait.titles_read == 1 || (!is_final && age <= time_for_any_title);
    }
    wait.untitled = line;
  }
  if (age > time_for_imminent_title) {
    wait.is_imminent = false;
    // Without the module setproctitle, gunicorn sets none. Its later workers need not be waited
    // for.
    if (Title& title = launch->services.clues[wait.runtime].title; title == Title::imminent)
      title = Title::possible;
  }
  return age <= time_for_any_title;
}

bool ServiceFinder::is_about_to_be_named(int pid) const {
  const auto found = waits_.find(pid);
  return found != waits_.end() && found->second.is_imminent &&
         Clock::now() - found->second.program_since <= time_for_imminent_title;
}

}  // namespace hookline
