// hookline doctor: tries what the other commands need, and names the fix for what fails.
#include <fmt/format.h>
#include <sys/utsname.h>

#include "base/columns.h"
#include "base/error.h"
#include "base/paint.h"
#include "base/rights.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/commands.h"
#include "inspect/survey.h"
#include "inspect/ways.h"
#include "kernel/lockdown.h"
#include "launch/audit_library.h"
#include "processes/proc.h"
#include "session/built_in.h"
#include "session/session.h"
#include "sources/lane/clock.h"
#include "sources/uprobe/governor/run_queue.h"
#include "sources/uprobe/links/self_test.h"
#include "sources/uprobe/plan/missing_probes.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline {
namespace {

class Checklist {
 public:
  void ok(const std::string& topic, const std::string& text) {
    add("ok", Paint::green, topic, text);
  }
  void note(const std::string& topic, const std::string& text) {
    add("note", Paint::yellow, topic, text);
  }
  void fail(const std::string& topic, const std::string& text) {
    add("FAIL", Paint::red, topic, text);
    failed_ = true;
  }

  void feature(const std::string& topic, bool is_there, const char* with, const char* without) {
    is_there ? ok(topic, with) : note(topic, without);
  }

  // An Error from the trial becomes the topic's failure.
  template <typename Trial>
  void attempt(const std::string& topic, Trial trial) {
    try {
      trial();
    } catch (const Error& error) {
      fail(topic, error.what());
    }
  }

  [[nodiscard]] int finish() const {
    print(align_columns(lines_, "lll", ""));
    return failed_ ? 1 : 0;
  }

 private:
  void add(const char* verdict, Paint colour, const std::string& topic, const std::string& text) {
    // Every colour's code is equally long, so the columns stay aligned.
    lines_.push_back(
        {paint(verdict, colour, wants_colour(STDOUT_FILENO)), printable(topic), printable(text)});
  }

  std::vector<Cells> lines_;
  bool failed_ = false;
};

void check_rights(Checklist& list) {
  const auto check = [&list](std::initializer_list<Capability> needed, const char* purpose,
                             bool essential) {
    const std::string missing = missing_capabilities(needed);
    if (missing.empty()) return list.ok("rights", fmt::format("may {}", purpose));
    const std::string text =
        fmt::format("needs {} to {}; use sudo, or grant that", missing, purpose);
    essential ? list.fail("rights", text) : list.note("rights", text);
  };
  check({Capability::bpf, Capability::perfmon}, "load BPF programs", true);
  check({Capability::sys_ptrace, Capability::dac_read_search}, "read other users' processes",
        false);
  check({Capability::sys_ptrace, Capability::dac_override},
        "take its breakpoints out of another user's process that moves its code", false);
  check({Capability::checkpoint_restore}, "open a library that was deleted or replaced", false);
}

void check_features(Checklist& list, const KernelFeatures& features) {
  list.feature("strings", features.probes_may_sleep,
               "a probe can read a page that nothing has touched", without_sleeping_probes);
  list.feature("libraries", features.announces_mappings, "the kernel tells when one is loaded",
               without_announced_mappings);
  list.feature("per-file", features.finds_inodes, "one link can serve every process of a file",
               without_inodes);
}

// The verifier follows the code of an option only when that is asked for.
void check_options(Checklist& list, Backend backend) {
  struct Option {
    const char* name;
    void (*turn_on)(KernelSettings&);
  };
  constexpr std::uint32_t ring_bytes = 1 << 16;  // a whole page anywhere
  constexpr std::array<Option, 3> options{{
      {"calls and their paths",
       [](KernelSettings& settings) {
         settings.max_methods = 1;
         settings.call_paths = true;
       }},
      {"the stream",
       [](KernelSettings& settings) {
         settings.ring_bytes = ring_bytes;
         settings.streams_fields = true;
       }},
      {"serve",
       [](KernelSettings& settings) {
         settings.scope = HL_CGROUP;
         settings.shares_tables = settings.has_fixed_buckets = true;
         settings.per_file = kernel_finds_inodes();
       }},
  }};
  const auto problem_with = [backend](std::span<const Option> chosen) -> std::string {
    KernelSettings settings{.backend = backend};
    for (const Option& option : chosen) option.turn_on(settings);
    try {
      load_programs(settings, backend);
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  };
  // One load is quicker than three, and nearly always enough.
  const bool all_load = problem_with(options).empty();
  std::vector<std::string_view> accepted;
  for (const Option& option : options) {
    const std::string problem = all_load ? "" : problem_with({&option, 1});
    if (problem.empty()) {
      accepted.emplace_back(option.name);
    } else {
      list.fail("verifier", fmt::format("for {}: {}", option.name, problem));
    }
  }
  if (!accepted.empty())
    list.ok("verifier", fmt::format("accepts the code for {}", fmt::join(accepted, ", ")));
}

void check_clocks(Checklist& list) {
  list.feature("lane", is_counter_stable(), "times calls by the processor's counter",
               "the kernel's clock source is not the processor's counter, so calls are timed by "
               "clock_gettime, which is slower");
  RunQueueClock run_queue;
  run_queue.watch(getpid(), gettid());
  list.feature("governor", run_queue.is_running(), "knows how long a thread waits for a core",
               "this kernel does not tell how long a thread waits for a core (CONFIG_SCHED_INFO), "
               "so on a busy machine tracing can take more than its budget");
}

void check_backend(Checklist& list, Backend backend, bool is_default) {
  constexpr unsigned trials = 100;
  Programs programs{{.backend = backend}};
  const std::uint64_t counted = count_own_probe(programs, trials);
  if (counted != trials)
    throw Error{"a test probe fired {} times and counted {}; do not trust this kernel's counts",
                trials, counted};
  list.ok(std::string{name_of(backend)},
          fmt::format("a test probe counted {} of {} ({})", counted, trials,
                      is_default ? "in use" : "the fallback"));
  if (!is_default) return;
  Closer closer;
  list.ok("probe cost", long_nop_becomes_call(programs, closer)
                            ? "this kernel turns a hookline probe into a call"
                            : "each probe hit is a trap");
  check_features(list, programs.features());
  check_options(list, backend);
}

void check_kernel(Checklist& list) {
  utsname system{};
  uname(&system);
  list.ok("kernel", fmt::format("Linux {} on {}", system.release, system.machine));
  check_rights(list);
  if (!missing_capabilities({Capability::bpf, Capability::perfmon}).empty())
    return list.note("lane",
                     fmt::format("without BPF, run still reports Python and programs that have "
                                 "the fast lane, and every command reads what {} tells by itself",
                                 runtime_titles(true)));

  require_bpf();
  require_no_lockdown();

  const bool has_multi = kernel_has_uprobe_multi();
  if (has_multi) {
    list.attempt("uprobe-multi", [&] { check_backend(list, Backend::uprobe_multi, true); });
  } else {
    list.note("uprobe-multi",
              "missing, or blind to other threads; Linux 6.10 attaches faster and needs no "
              "CAP_SYS_ADMIN");
  }
  if (has_multi && !kernel_has_perf_uprobes()) {
    list.note("perf",
              "no uprobes in /sys/bus/event_source, so a process whose first thread has ended "
              "cannot have a link of its own");
  } else if (has_multi && !has_capability(Capability::sys_admin)) {
    list.note("perf",
              "the fallback needs CAP_SYS_ADMIN, and this kernel does not need the fallback");
  } else {
    list.attempt("perf", [&] { check_backend(list, Backend::perf, !has_multi); });
  }
}

void check_file(Checklist& list, const SurveyedFile& file, const StartUp& start_up,
                const std::vector<Adapter>& adapters, MissingProbes& missing) {
  const Plan plan = make_plan(file.probes, file.path, adapters, {{"*"}});
  if (!file.problem.empty()) list.note("file", file.problem);
  for (const Notice& notice : plan.notices) list.note("file", notice.text);
  missing.add(plan.missing_probes);
  const std::vector<Way> ways = ways_of(file.probes, adapters);
  for (const std::string& runtime : plan.runtimes) {
    std::vector<std::string> ready;
    for (const EventRule& event : plan.events) {
      if (event.runtime != runtime || std::ranges::count(ready, event.name) != 0) continue;
      const Switch* setting =
          event.switch_name.empty()
              ? nullptr
              : &find_adapter(adapters, runtime)->switches.at(event.switch_name);
      if (setting == nullptr || start_up.has(*setting)) {
        ready.push_back(event.name);
      } else {
        list.note(runtime, fmt::format("{} needs a switch: {}", event.name, setting->by_hand));
      }
    }
    std::map<Way::Source, std::vector<const Way*>> by_source;
    for (const Way& way : ways) {
      if (way.runtime == runtime && std::ranges::count(ready, way.event) != 0)
        by_source[way.source].push_back(&way);
    }
    for (const auto& [source, own] : by_source) {
      std::vector<std::string_view> names;
      for (const Way* way : own) names.push_back(way->event);
      list.ok(runtime, fmt::format("{} offers {}{}", file.path, fmt::join(names, ", "),
                                   source == Way::Source::hook
                                       ? ""
                                       : fmt::format(", by {}", own.front()->source_title())));
    }
  }
  for (const UnavailableEvent& event : plan.unavailable)
    list.note(event.runtime, event.notice.text);
}

// Watches the process for an instant without BPF. Returns whether a runtime's own source read it.
bool check_own_sources(Checklist& list, int pid, const std::vector<Adapter>& adapters) {
  const SessionSettings settings{.scope = {HL_NAMED, {pid}},
                                 .kernel = {},
                                 .adapters = adapters,
                                 .selection = {},
                                 .why_no_bpf = ""};
  bool is_read = false;
  const auto tell = [&](const Observation& seen) {
    std::set<std::string_view> names;
    for (const Row& row : seen.report.rows) names.insert(row.name);
    for (const Gauge& gauge : seen.report.gauges) names.insert(gauge.name);
    if (seen.report.polled_stopped_ns) names.insert("stopped time");
    const bool is_streamed =
        std::ranges::count(seen.report.rows, RowSource::events, &Row::source) != 0;
    if (!names.empty())
      list.ok(seen.report.runtime,
              fmt::format("its own {} {}", is_streamed ? "event stream gives" : "counters give",
                          fmt::join(names, ", ")));
    is_read = is_read || !names.empty();
    for (const Notice& notice : seen.notices) {
      for (const Code code :
           {Code::no_counters, Code::bad_counters, Code::no_event_pipe, Code::bad_events}) {
        if (notice.code == code) list.note(seen.report.runtime, notice.text);
      }
    }
  };
  Session session{settings, {tell}};
  session.tracker().enter_scope();
  session.settle();
  session.start();
  session.finish();
  return is_read;
}

void check_process(Checklist& list, int pid, const std::vector<Adapter>& adapters) {
  const std::vector<SurveyedFile> files = survey_process(pid, adapters);
  list.ok("process", fmt::format("{} can be read", pid));
  const StartUp start_up = read_start_up(live_thread(pid).value_or(pid));
  bool has_events = false;
  MissingProbes missing;
  for (const SurveyedFile& file : files) {
    check_file(list, file, start_up, adapters, missing);
    has_events = has_events || !events_of(file.probes, adapters).empty();
  }
  for (const Notice& notice : missing.notices(0)) list.note("file", notice.text);
  if (!check_own_sources(list, pid, adapters) && !has_events)
    list.fail("process",
              "it has no hooks, and no probes that an adapter describes; see hookline list --pid, "
              "and --adapter");
}

}  // namespace

int doctor_command(const DoctorOptions& options) {
  const std::vector<Adapter> adapters = load_adapters(options.adapter_paths);
  Checklist list;
  list.attempt("/proc", require_own_proc);
  list.attempt("kernel", [&list] { check_kernel(list); });
  check_clocks(list);
  try {
    list.ok("run", "holds a command with " + publish_audit_library());
  } catch (const Error& error) {
    list.note("run", error.what());  // attach and serve need no such file
  }
  if (const auto pid = options.pid)
    list.attempt("process", [&] { check_process(list, *pid, adapters); });
  return list.finish();
}

}  // namespace hookline
