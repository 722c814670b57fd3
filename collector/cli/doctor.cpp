// hookline doctor: tries what the other commands need, and names the fix for what fails.
#include <fmt/format.h>
#include <sys/utsname.h>

#include "base/embedded.h"
#include "base/error.h"
#include "base/paint.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/commands.h"
#include "discover/process.h"
#include "discover/survey.h"
#include "kernel/rights.h"
#include "kernel/self_test.h"
#include "launch/cache.h"
#include "plan/adapter_file.h"
#include "plan/plan.h"
#include "report/columns.h"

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
  check({Capability::checkpoint_restore}, "open a library that was deleted or replaced", false);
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
}

void check_kernel(Checklist& list) {
  utsname system{};
  uname(&system);
  list.ok("kernel", fmt::format("Linux {} on {}", system.release, system.machine));
  check_rights(list);
  if (!missing_capabilities({Capability::bpf, Capability::perfmon}).empty())
    return list.note(
        "lane", "without BPF, run still reports Python and programs that link hookline::runtime");

  require_bpf();

  const bool has_multi = kernel_has_uprobe_multi();
  if (has_multi) {
    list.attempt("uprobe-multi", [&] { check_backend(list, Backend::uprobe_multi, true); });
  } else {
    list.note("uprobe-multi",
              "missing, or blind to other threads; Linux 6.10 attaches faster and needs no "
              "CAP_SYS_ADMIN");
  }
  if (has_multi && !has_capability(Capability::sys_admin)) {
    list.note("perf",
              "the fallback needs CAP_SYS_ADMIN, and this kernel does not need the fallback");
  } else {
    list.attempt("perf", [&] { check_backend(list, Backend::perf, !has_multi); });
  }
}

void check_file(Checklist& list, const SurveyedFile& file, const StartUp& start_up,
                const std::vector<Adapter>& adapters) {
  const Plan plan = make_plan(file.probes, file.path, adapters, {{"*"}});
  if (!file.problem.empty()) list.note("file", file.problem);
  for (const Notice& notice : plan.notices) list.note("file", notice.text);
  for (const std::string& runtime : plan.runtimes) {
    std::vector<std::string> ready;
    for (const EventRule& event : plan.events) {
      if (event.runtime != runtime) continue;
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
    list.ok(runtime, fmt::format("{} offers {}", file.path, fmt::join(ready, ", ")));
  }
}

void check_process(Checklist& list, int pid, const std::vector<Adapter>& adapters) {
  const std::vector<SurveyedFile> files = survey_process(pid, adapters);
  list.ok("process", fmt::format("{} can be read", pid));
  const StartUp start_up = read_start_up(live_thread(pid).value_or(pid));
  bool has_events = false;
  for (const SurveyedFile& file : files) {
    check_file(list, file, start_up, adapters);
    has_events = has_events || !events_of(file.probes, adapters).empty();
  }
  if (!has_events)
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
  try {
    list.ok("run", "holds a command with " +
                       publish_file("audit.so", embedded_audit_library().front().bytes));
  } catch (const Error& error) {
    list.note("run", error.what());  // attach and serve need no such file
  }
  if (const auto pid = options.pid)
    list.attempt("process", [&] { check_process(list, *pid, adapters); });
  return list.finish();
}

}  // namespace hookline
