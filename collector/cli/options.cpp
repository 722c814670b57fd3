#include "cli/options.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "outputs/top/listing.h"

namespace hookline {
namespace {

using usage::Arity;
using usage::Group;
using usage::Offer;
using usage::Option;
using Store = std::function<void(const std::string&)>;

constexpr std::uint32_t largest_max_rows = 1'000'000;
constexpr size_t most_series = 100'000'000;

int to_pid(std::string_view text) {
  const int pid = parse_integer<int>(text).value_or(0);
  if (pid <= 0 || text.starts_with('0')) throw UsageError{"'{}' is not a process ID", text};
  return pid;
}

std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items;
  for (const std::string_view item : split(list, ',')) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

template <typename Text>
Store into(Text& place) {
  return [&place](const std::string& value) { place = value; };
}

Store onto(std::vector<std::string>& list) {
  return [&list](const std::string& value) { list.push_back(value); };
}

template <typename Count>
Store count_into(std::optional<Count>& place, Count most) {
  return [&place, most](const std::string& text) {
    place = parse_integer<Count>(text);
    if (!place || *place > most || text.starts_with('0'))
      throw UsageError{"'{}' is not a whole number from 1 to {}", text, most};
  };
}

Option flag_option(const char* name, bool& place, const char* help) {
  return {.name = name, .help = help, .store = [&place](const std::string&) { place = true; }};
}

Option value_option(const char* name, const char* placeholder, Store store, std::string help,
                    Offer offer = Offer::nothing) {
  return {name, Arity::one, placeholder, offer, {}, std::move(help), std::move(store)};
}

Option file_option(const char* name, Store store, std::string help) {
  return value_option(name, "FILE", std::move(store), std::move(help), Offer::files);
}

Option choice_option(const char* name, std::vector<std::string> choices, Store store,
                     const char* help) {
  return {name, Arity::one, "", Offer::words, std::move(choices), help, std::move(store)};
}

Option with_arity(Arity arity, Option option) {
  option.arity = arity;
  return option;
}

// Words that a shell offers, while the command itself judges the value.
Option offering(std::vector<std::string> words, Option option) {
  option.offer = Offer::words;
  option.words = std::move(words);
  return option;
}

Option pid_option(std::optional<int>& pid, const char* help) {
  return value_option(
      "--pid", "PID", [&pid](const std::string& text) { pid = to_pid(text); }, help, Offer::pids);
}

Option adapter_option(std::vector<std::string>& paths) {
  return with_arity(Arity::repeatable,
                    file_option("--adapter", onto(paths), "One more adapter (TOML); repeatable"));
}

std::vector<Option> selection_options(Selection& selection) {
  const auto add_patterns = [&selection](const std::string& list) {
    for (std::string& item : items_of(list)) selection.patterns.push_back(std::move(item));
    if (selection.patterns.empty()) throw UsageError{"it needs at least one name or glob"};
  };
  return {
      with_arity(Arity::list, value_option("--events", "LIST", add_patterns,
                                           "Event names or globs, with commas (default: all "
                                           "that are not hot)",
                                           Offer::events)),
      flag_option("--methods", selection.methods,
                  "Add method events; outside the fast lane, each call costs two traps"),
      flag_option("--classes", selection.classes, "Label class loads and unloads with the class")};
}

}  // namespace

Group scope_group(ScopeOptions& options) {
  const auto add_pids = [&options](const std::string& list) {
    for (const std::string& item : items_of(list)) options.pids.push_back(to_pid(item));
    if (options.pids.empty()) throw UsageError{"'{}' is not a process ID", list};
  };
  return {"Scope",
          {with_arity(Arity::open_list,
                      value_option("--pid", "PID", add_pids,
                                   "A process to watch; repeatable, or with commas", Offer::pids)),
           flag_option("--children", options.children,
                       "With --pid: its descendants too, present and future"),
           value_option("--cgroup", "PATH", into(options.cgroup),
                        "Every process in this cgroup, or beneath it", Offer::folders),
           value_option("--exe", "PATH", into(options.executable),
                        "Every process that runs this executable", Offer::files)}};
}

Group event_group(TraceOptions& options, Tracer tracer) {
  const auto add_filter = [&selection = options.selection](const std::string& glob) {
    selection.filters.push_back(glob);
    selection.methods = true;
  };
  Group group{"Events", selection_options(options.selection)};
  group.options.push_back(with_arity(
      Arity::repeatable,
      value_option("--filter", "GLOB", add_filter,
                   "Report only the methods that match; repeatable, and implies --methods")));
  if (tracer == Tracer::run || tracer == Tracer::attach) {
    group.options.push_back(flag_option(
        "--stacks", options.selection.stacks,
        "Record the stack at slow pauses, explicit collections, exceptions and lock waits"));
  }
  group.options.push_back(adapter_option(options.adapter_paths));
  return group;
}

Group probe_group(TraceOptions& options, Tracer tracer) {
  const auto set_lane = [&options](const std::string& name) {
    if (name != "auto")
      options.lane.use = name == "on" ? LaneUse::even_in_sandboxes : LaneUse::never;
  };
  const auto set_event_pipe = [&options](const std::string& name) {
    if (name != "auto")
      options.event_pipe =
          name == "on" ? EventPipeUse::even_without_time_limit : EventPipeUse::never;
  };
  const auto set_timing = [&options](const std::string& name) {
    options.lane.times_every_call = name == "all";
  };
  const auto set_backend = [&options](const std::string& name) {
    for (const Backend backend : {Backend::uprobe_multi, Backend::perf}) {
      if (name == name_of(backend)) options.backend = backend;
    }
  };
  const auto set_strategy = [&options](const std::string& name) {
    if (name != "auto")
      options.strategy = name == "per-file" ? Strategy::per_file : Strategy::per_process;
  };
  return {"Cost and limits",
          {offering({"off", "1%", "2%", "5%"},
                    value_option("--max-overhead", "PERCENT|off", into(options.max_overhead),
                                 fmt::format("The budget for trapped probes (default: {})",
                                             tracer == Tracer::run ? "off" : "2%"))),
           value_option("--max-rows", "N", count_into(options.max_rows, largest_max_rows),
                        fmt::format("Rows for one event of one process (default: {})",
                                    tracer == Tracer::serve ? "1000"
                                    : tracer == Tracer::top
                                        ? "1000, and 10000 methods"
                                        : "10000, or 50000 with --methods or --classes")),
           choice_option("--lane", {"auto", "on", "off"}, set_lane,
                         "Count in shared memory where a program can; on does so under seccomp too "
                         "(default: auto)"),
           choice_option("--timing", {"auto", "all"}, set_timing,
                         "Which calls the lane times; auto samples the short ones (default: auto)"),
           choice_option("--event-pipe", {"auto", "on", "off"}, set_event_pipe,
                         "Read .NET's own events; on does so even if a stalled hookline could hang "
                         "it (default: auto)"),
           choice_option("--attach", {"auto", "per-process", "per-file"}, set_strategy,
                         "One link for each process, or for each file, which traps every process "
                         "that maps it (default: auto)"),
           choice_option("--backend", {"auto", "uprobe-multi", "perf"}, set_backend,
                         "The kernel's interface for probes (default: auto)")}};
}

Group stream_group(StreamOptions& options) {
  const auto set_format = [&options](const std::string& name) {
    options.follow = name == "json" ? FollowFormat::json : FollowFormat::text;
  };
  return {"Single events",
          {with_arity(Arity::flag_or_word,
                      choice_option("--follow", {"text", "json"}, set_format,
                                    "Print events as they come, as text or JSON lines: to "
                                    "standard output for attach, and standard error for run")),
           file_option("--follow-to", into(options.follow_path),
                       "Print them to this file instead; - is standard output"),
           file_option("--trace", into(options.trace_path),
                       "Write a timeline that Perfetto's UI opens"),
           value_option("--slower-than", "TIME", into(options.slower_than),
                        "Leave shorter spans out of --follow and --trace")}};
}

Group output_group(OutputOptions& options, Selection* selection) {
  const auto paths_option = [selection](const char* name, std::optional<std::string>& place,
                                        const char* format) {
    const auto store = [selection, &place](const std::string& path) {
      place = path;
      if (selection != nullptr) selection->call_paths = true;
    };
    return file_option(
        name, store,
        fmt::format("Write call paths and stacks as {}{}", format,
                    selection == nullptr ? "" : "; implies --methods, unless --stacks is given"));
  };
  const std::vector<std::string> orders{"self", "total", "count", "max"};  // as in MethodOrder
  const auto set_order = [&options, orders](const std::string& name) {
    options.method_order =
        static_cast<MethodOrder>(std::ranges::find(orders, name) - orders.begin());
  };
  return {
      "Report",
      {file_option("--json", into(options.json_path),
                   "Write the report as JSON; - is standard output"),
       file_option("--html", into(options.html_path),
                   "Write the report as a page that needs no network"),
       choice_option("--sort", orders, set_order,
                     "The column by which the table orders methods (default: self)"),
       paths_option("--folded", options.folded_path, "folded stacks"),
       paths_option("--pprof", options.pprof_path, "a pprof profile"),
       with_arity(
           Arity::repeatable,
           value_option("--fail-if", "CONDITION", onto(options.fail_if),
                        "Exit 1 if this holds or cannot be judged, such as 'gc_pause.p99 > 50ms'; "
                        "repeatable"))}};
}

Group launch_group(RunOptions& options) {
  const auto add_launchers = [&options](const std::string& list) {
    const std::vector<std::string> items = items_of(list);
    const auto is_no_name = [](const std::string& item) {
      return item.starts_with('-') || base_name(item).empty() || is_glob(item);
    };
    if (items.empty() || std::ranges::any_of(items, is_no_name))
      throw UsageError{"it needs a program's name, with no wildcard"};
    for (const std::string& item : items) options.launchers.emplace_back(base_name(item));
  };
  return {
      "The command",
      {value_option("--user", "USER", into(options.user),
                    "Run it as this user (default: whoever called sudo)", Offer::users),
       flag_option("--no-hold", options.no_hold,
                   "Do not make it wait for its probes (LD_AUDIT); first events may be "
                   "missed"),
       with_arity(Arity::repeatable,
                  value_option("--launcher", "NAME", add_launchers,
                               "Also hold what this static or Go program starts; repeatable"))}};
}

Group duration_group(AttachOptions& options) {
  return {"Time",
          {value_option("--duration", "TIME", into(options.duration),
                        "How long to watch, such as 10s or 1h30m (default: until Ctrl-C)")}};
}

Group metric_group(ServeOptions& options) {
  const auto add_labels = [&options](const std::string& list) {
    for (std::string& item : items_of(list)) options.group_by.push_back(std::move(item));
    if (options.group_by.empty()) throw UsageError{"it needs at least one label"};
  };
  return {"Metrics",
          {value_option("--listen", "HOST:PORT", into(options.listen),
                        "Where to serve /metrics (default: 127.0.0.1:9464)"),
           file_option("--config", into(options.config), "Read settings from this TOML file"),
           offering({"pid", "command", "service", "container_id", "pod_uid"},
                    with_arity(Arity::list,
                               value_option("--group-by", "LABELS", add_labels,
                                            "Keep only these process labels, such as command, and "
                                            "add up the rest"))),
           value_option("--linger", "TIME", into(options.linger),
                        "How long an ended process stays in the metrics, or longer until scrapers "
                        "have it (default: 5m)"),
           value_option("--max-series", "N", count_into(options.max_series, most_series),
                        "Series of all processes (default: 500000)"),
           value_option("--max-process-series", "N",
                        count_into(options.max_process_series, most_series),
                        "Series of one process (default: 5000)"),
           choice_option("--names", {"hookline", "otel"}, into(options.names),
                         "Metric names (default: hookline)"),
           value_option("--otlp-endpoint", "URL", into(options.otlp_endpoint),
                        "Push by OTLP/HTTP; the OTEL_* variables work too"),
           value_option("--k8s-pod", "NAME", into(options.k8s_pod),
                        "A sidecar's pod (default: $POD_NAME)"),
           value_option("--k8s-namespace", "NAME", into(options.k8s_namespace),
                        "Its namespace (default: $POD_NAMESPACE)")}};
}

Group view_group(TopOptions& options) {
  return {"View",
          {value_option("--interval", "TIME", into(options.interval),
                        "The time between frames (default: 1s)"),
           offering({"10s", "1m", "all"},
                    value_option("--window", "TIME|all", into(options.window),
                                 "What the figures are taken over (default: 10s)")),
           value_option("--frames", "N", count_into(options.frames, size_t{UINT32_MAX}),
                        "Print this many plain frames, and end"),
           offering(top::column_names(),
                    value_option("--sort", "COLUMN", into(options.sort),
                                 "The column to sort by, such as p99 or loads (default: stopped)")),
           value_option("--match", "TEXT", into(options.match),
                        "Show only processes whose line has this text")}};
}

Group list_group(ListOptions& options) {
  return {
      "Options",
      {pid_option(options.pid, "Every file of this process"),
       flag_option("--json", options.json, "Print JSON"), adapter_option(options.adapter_paths)}};
}

Group script_group(ScriptOptions& options) {
  Group group{"Options", selection_options(options.selection)};
  group.options.insert(group.options.begin(),
                       pid_option(options.pid, "Every file of this process"));
  group.options.push_back(adapter_option(options.adapter_paths));
  return group;
}

Group doctor_group(DoctorOptions& options) {
  return {
      "Options",
      {pid_option(options.pid, "Check this process too"), adapter_option(options.adapter_paths)}};
}

Group help_group(HelpOptions& options) {
  return {"Options", {flag_option("--manual", options.manual, "Print the manual page, as roff")}};
}

}  // namespace hookline
