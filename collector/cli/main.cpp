// The command line, and the exit status of each kind of failure.
#include <fcntl.h>

#include <CLI/CLI.hpp>
#include <climits>

#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/setting_layers.h"
#include "launch/child.h"

namespace hookline {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;
constexpr int run_failure_status = 125;  // any lower number could be the command's own
constexpr std::uint32_t largest_max_rows = 1'000'000;
constexpr size_t most_series = 100'000'000;

const CLI::Validator pid_format{[](const std::string& text) {
                                  return parse_integer<int>(text).value_or(0) > 0 &&
                                                 !text.starts_with('0')
                                             ? ""
                                             : "'" + text + "' is not a process ID";
                                },
                                ""};

// The parser alone would take 010 for eight.
CLI::Validator count_up_to(size_t most) {
  return {[most](const std::string& text) {
            const bool fits =
                parse_integer<size_t>(text).value_or(SIZE_MAX) <= most && !text.starts_with('0');
            return fits ? "" : fmt::format("'{}' is not a whole number from 1 to {}", text, most);
          },
          ""};
}

template <typename Value>
CLI::Option* add_optional(CLI::App& command, const std::string& name, std::optional<Value>& value,
                          const std::string& type, const std::string& help) {
  return command
      .add_option_function<Value>(
          name, [&value](const Value& given) { value = given; }, help)
      ->type_name(type);
}

void add_adapter_option(CLI::App& command, std::vector<std::string>& paths) {
  command.add_option("--adapter", paths, "One more adapter (TOML); repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

void add_selection_options(CLI::App& command, Selection& selection) {
  const auto add_patterns = [&selection](const std::vector<std::string>& lists) {
    for (const std::string& list : lists) {
      for (const std::string_view name : split(list, ',')) {
        if (!trim(name).empty()) selection.patterns.emplace_back(trim(name));
      }
    }
    if (selection.patterns.empty())
      throw CLI::ValidationError{"--events needs at least one name or glob"};
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--events", add_patterns,
          "Event names or globs, with commas (default: all that are not hot)")
      ->type_name("LIST")
      ->allow_extra_args(false);
  command.add_flag("--methods", selection.methods,
                   "Add method events; outside the fast lane, each call costs two traps");
  command.add_flag("--classes", selection.classes, "Label class loads and unloads with the class");
}

void add_lane_options(CLI::App& command, LaneSettings& lane) {
  const auto set_use = [&lane](const std::string& name) {
    if (name != "auto") lane.use = name == "on" ? LaneUse::even_in_sandboxes : LaneUse::never;
  };
  command
      .add_option_function<std::string>("--lane", set_use,
                                        "Count in shared memory where a program can; on does so "
                                        "under seccomp too (default: auto)")
      ->type_name("")
      ->check(CLI::IsMember({"auto", "on", "off"}));
  command
      .add_option_function<std::string>(
          "--timing", [&lane](const std::string& name) { lane.times_every_call = name == "all"; },
          "Which calls the lane times; auto samples the short ones (default: auto)")
      ->type_name("")
      ->check(CLI::IsMember({"auto", "all"}));
}

void add_trace_options(CLI::App& command, TraceOptions& options) {
  add_selection_options(command, options.selection);
  command
      .add_option("--filter", options.selection.filters,
                  "Report only the methods that match; repeatable, and implies --methods")
      ->type_name("GLOB")
      ->allow_extra_args(false)
      ->each([&options](const std::string&) { options.selection.methods = true; });
  add_optional(command, "--max-overhead", options.max_overhead, "PERCENT|off",
               "The budget for trapped probes (default: 2%; for run, off)");
  add_lane_options(command, options.lane);
  add_adapter_option(command, options.adapter_paths);
  add_optional(command, "--max-rows", options.max_rows, "N",
               "Rows for one event of one process (default: 10000, or 50000 with --methods or "
               "--classes; for serve, 1000)")
      ->check(CLI::Range(std::uint32_t{1}, largest_max_rows).description(""));
  const auto set_backend = [&options](const std::string& name) {
    for (const Backend backend : {Backend::uprobe_multi, Backend::perf}) {
      if (name == name_of(backend)) options.backend = backend;
    }
  };
  command
      .add_option_function<std::string>("--backend", set_backend, "How to attach (default: auto)")
      ->type_name("")
      ->check(CLI::IsMember({"auto", "uprobe-multi", "perf"}));
  const auto set_strategy = [&options](const std::string& name) {
    if (name != "auto")
      options.strategy = name == "per-file" ? Strategy::per_file : Strategy::per_process;
  };
  command
      .add_option_function<std::string>("--attach", set_strategy,
                                        "One link for each process, or for each file, which traps "
                                        "every process that maps it (default: auto)")
      ->type_name("")
      ->check(CLI::IsMember({"auto", "per-process", "per-file"}));
}

void add_output_options(CLI::App& command, OutputOptions& options) {
  add_optional(command, "--json", options.json_path, "FILE",
               "Write the report as JSON; - is standard output");
  add_optional(command, "--html", options.html_path, "FILE",
               "Write the report as a page that needs no network");
  add_optional(command, "--folded", options.folded_path, "FILE",
               "Write call paths as folded stacks");
  add_optional(command, "--pprof", options.pprof_path, "FILE",
               "Write call paths as a pprof profile");
  command
      .add_option("--fail-if", options.fail_if,
                  "Fail if this holds, such as 'gc_pause.p99 > 50ms'; repeatable")
      ->type_name("CONDITION")
      ->allow_extra_args(false);
}

void add_stream_options(CLI::App& command, StreamOptions& options) {
  add_optional(command, "--trace", options.trace_path, "FILE",
               "Write a timeline for Perfetto's UI");
  command.add_flag("--follow{text}")
      ->description("Print events as they come; --follow=json prints JSON lines")
      ->check(CLI::IsMember({"text", "json"}).description(""))
      ->each([&options](const std::string& format) {
        options.follow = format == "json" ? FollowFormat::json : FollowFormat::text;
      });
  add_optional(command, "--follow-to", options.follow_path, "FILE",
               "Print them to this file; - is standard output");
  add_optional(command, "--slower-than", options.slower_than, "TIME",
               "Leave shorter spans out of --follow and --trace");
}

void add_report_options(CLI::App& command, TraceOptions& options) {
  add_trace_options(command, options);
  add_output_options(command, options.outputs);
  add_stream_options(command, options.stream);
  for (const char* name : {"--folded", "--pprof"}) {
    CLI::Option& option = *command.get_option(name);
    option.description(option.get_description() + "; implies --methods")
        ->each([&options](const std::string&) {
          options.selection.methods = options.selection.call_paths = true;
        });
  }
}

void add_scope_options(CLI::App& command, ScopeOptions& options) {
  command.add_option("--pid", options.pids, "A process to watch; repeatable")
      ->type_name("PID")
      ->delimiter(',')
      ->check(pid_format);
  add_optional(command, "--cgroup", options.cgroup, "PATH",
               "Every process in this cgroup, or beneath it");
  add_optional(command, "--exe", options.executable, "PATH",
               "Every process that runs this executable");
}

void add_serve_options(CLI::App& command, ServeOptions& options) {
  add_scope_options(command, options.scope);
  command
      .add_option("--listen", options.listen, "Where to serve /metrics (default: 127.0.0.1:9464)")
      ->type_name("HOST:PORT");
  add_optional(command, "--config", options.config, "FILE", "Read settings from this TOML file");
  command
      .add_option("--group-by", options.group_by,
                  "Keep only these process labels, such as command, and add up the rest")
      ->type_name("LABELS")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_optional(command, "--linger", options.linger, "TIME",
               "The longest that an ended process stays in the metrics (default: 5m)");
  add_optional(command, "--max-series", options.max_series, "N",
               "Series of all processes (default: 500000)")
      ->check(count_up_to(most_series));
  add_optional(command, "--max-process-series", options.max_process_series, "N",
               "Series of one process (default: 5000)")
      ->check(count_up_to(most_series));
  command.add_option("--names", options.names, "Metric names (default: hookline)")
      ->type_name("")
      ->check(CLI::IsMember({"hookline", "otel"}));
  add_optional(command, "--otlp-endpoint", options.otlp_endpoint, "URL",
               "Push by OTLP/HTTP; the OTEL_* variables work too");
  add_optional(command, "--k8s-pod", options.k8s_pod, "NAME",
               "A sidecar's pod (default: $POD_NAME)");
  add_optional(command, "--k8s-namespace", options.k8s_namespace, "NAME",
               "Its namespace (default: $POD_NAMESPACE)");
  add_trace_options(command, options.trace);
  command.footer(
      "Without --pid, --cgroup or --exe it watches every process in its PID namespace.\nEach "
      "option is also a variable, such as HOOKLINE_GROUP_BY, and a key of the file, such as "
      "group_by.");
}

// A variable or a key goes through its flag's own checks.
void apply_setting_layers(CLI::App& command, ServeOptions& options) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos)
      options.environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  std::vector<KnownSetting> known;
  for (const CLI::Option* option : command.get_options()) {
    if (option != command.get_help_ptr())
      known.push_back(
          {option->get_single_name(), option->get_items_expected_max() > 1, !option->empty()});
  }
  for (const Setting& setting : read_setting_layers(known, options.environment, options.config)) {
    try {
      command.get_option("--" + setting.name)->add_result(setting.values)->run_callback();
    } catch (const CLI::ParseError& error) {
      throw UsageError{"{}: {}; see hookline serve --help", setting.origin, error.what()};
    }
  }
}

// A descriptor of the collector must never take the place of a standard stream that is closed.
void reserve_standard_streams() {
  while (true) {
    const int descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (descriptor > STDERR_FILENO) close(descriptor);
    if (descriptor < 0 || descriptor > STDERR_FILENO) return;
  }
}

// Everything after `--` is the command, which the parser must not read as options.
std::vector<std::string> take_command(std::vector<std::string>& words) {
  const auto mark = std::ranges::find(words, "--");
  if (mark == words.end()) return {};
  std::vector<std::string> command{mark + 1, words.end()};
  words.erase(mark, words.end());
  return command;
}

int parse_and_run(std::vector<std::string> words, bool is_run) {
  CLI::App app{"Counts and times the GC, class-load and method events of language runtimes.",
               "hookline"};
  app.set_version_flag("--version", fmt::format("hookline {}", version));
  app.require_subcommand(0, 1);

  RunOptions run;
  CLI::App& run_app = *app.add_subcommand(
      "run", "Start a command, follow it and its descendants, and report when it ends");
  add_report_options(run_app, run.trace);
  add_optional(run_app, "--user", run.user, "USER",
               "Run the command as this user (default: whoever called sudo)");
  run_app.add_flag(
      "--no-hold", run.no_hold,
      "Do not make the command wait for its probes (LD_AUDIT); first events may be missed");
  run_app.footer("The command follows --, as in: hookline run --classes -- java -jar app.jar");
  run_app.allow_extras();

  AttachOptions attach;
  CLI::App& attach_app = *app.add_subcommand(
      "attach", "Report on running processes when the time is up, on Ctrl-C, or when they end");
  add_scope_options(attach_app, attach.scope);
  add_optional(attach_app, "--duration", attach.duration, "TIME",
               "How long to watch, such as 10s or 5m");
  add_report_options(attach_app, attach.trace);

  ServeOptions serve;
  CLI::App& serve_app = *app.add_subcommand(
      "serve", "Find every runtime in a scope, and feed Prometheus and OpenTelemetry");
  add_serve_options(serve_app, serve);

  TopOptions top;
  CLI::App& top_app =
      *app.add_subcommand("top", "Show a live table of processes by their time in GC");
  add_scope_options(top_app, top.scope);
  add_optional(top_app, "--interval", top.interval, "TIME", "Between frames (default: 1s)");
  add_optional(top_app, "--frames", top.frames, "N", "End after this many frames")
      ->check(count_up_to(UINT32_MAX));
  add_optional(top_app, "--sort", top.sort, "COLUMN", "The column to sort by (default: gc)");
  top_app.add_option("--match", top.match, "Show only processes whose line has this text")
      ->type_name("TEXT");
  add_trace_options(top_app, top.trace);

  ReportOptions report;
  CLI::App& report_app = *app.add_subcommand("report", "Show a saved report again, or compare two");
  report_app.add_option("REPORT", report.paths, "What --json wrote; with two, before and after")
      ->type_name("")
      ->expected(1, 2)
      ->required();
  add_output_options(report_app, report.outputs);

  ListOptions list;
  CLI::App& list_app = *app.add_subcommand(
      "list", "Show the probes of a file or a process, and the adapter that matches");
  add_optional(list_app, "FILE", list.file, "", "An executable or a shared library");
  add_optional(list_app, "--pid", list.pid, "PID", "Every file of this process")->check(pid_format);
  list_app.add_flag("--json", list.json, "Print JSON");
  add_adapter_option(list_app, list.adapter_paths);

  ScriptOptions script;
  CLI::App& script_app = *app.add_subcommand(
      "script", "Print a bpftrace program for the probes of a file or a process");
  add_optional(script_app, "FILE", script.file, "", "An executable or a shared library");
  add_optional(script_app, "--pid", script.pid, "PID", "Every file of this process")
      ->check(pid_format);
  add_selection_options(script_app, script.selection);
  add_adapter_option(script_app, script.adapter_paths);

  DoctorOptions doctor;
  CLI::App& doctor_app = *app.add_subcommand(
      "doctor", "Show what works on this kernel with these rights, and how to fix what does not");
  add_optional(doctor_app, "--pid", doctor.pid, "PID", "Check this process too")->check(pid_format);
  add_adapter_option(doctor_app, doctor.adapter_paths);

  if (is_run) run.command = take_command(words);
  const std::string help =
      is_run ||
              (!words.empty() &&
               !app.get_subcommands([&](CLI::App* c) { return c->get_name() == words[0]; }).empty())
          ? "hookline " + words[0] + " --help"
          : "hookline --help";
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError{"{}; see {}", error.what(), help};
  }

  if (attach_app.parsed()) return attach_command(attach);
  if (serve_app.parsed()) {
    apply_setting_layers(serve_app, serve);
    return serve_command(serve);
  }
  if (top_app.parsed()) return top_command(top);
  if (report_app.parsed()) return report_command(report);
  if (list_app.parsed()) return list_command(list);
  if (script_app.parsed()) return script_command(script);
  if (doctor_app.parsed()) return doctor_command(doctor);
  if (!run_app.parsed())
    throw UsageError{
        "name a command: run, attach, serve, top, report, list, script or doctor; see {}", help};
  if (const auto extras = run_app.remaining(); !extras.empty()) {
    throw UsageError{"'{}' is not an option of run, and the command must follow --; see {}",
                     extras[0], help};
  }
  if (run.command.empty())
    throw UsageError{"run needs a command, as in: hookline run -- java Main"};
  return run_command(run);
}

}  // namespace
}  // namespace hookline

int main(int count, char** words) {
  using namespace hookline;
  reserve_standard_streams();
  const bool is_run = count > 1 && std::string_view{words[1]} == "run";
  try {
    return parse_and_run({words + std::min(count, 1), words + count}, is_run);
  } catch (const CannotRun& error) {
    say(error.what());
    return error.exit_status();
  } catch (const UsageError& error) {
    say(error.what());
    return is_run ? run_failure_status : usage_status;
  } catch (const std::exception& error) {
    say(error.what());
    return is_run ? run_failure_status : failure_status;
  }
}
