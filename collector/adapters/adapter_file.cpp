#include "adapters/adapter_file.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "adapters/calls.h"
#include "adapters/expression.h"
#include "adapters/function_probe.h"
#include "adapters/names.h"
#include "adapters/toml_table.h"
#include "base/file.h"
#include "base/text.h"
#include "model/gauge.h"

namespace hookline {
namespace {

constexpr long adapter_version = 1;
constexpr size_t max_adapter_bytes = size_t{256} << 10U;

std::vector<std::string> field_names(const TomlTable& table) {
  constexpr size_t max_names = 32;  // with those of the end, as many as a saved report may have
  auto names = table.keys();
  if (names.size() > max_names)
    table.fail(names[max_names], fmt::format("is past the limit of {} in one table", max_names));
  for (const std::string& name : names) {
    if (!is_name(name)) table.fail(name, "a name may hold only letters, digits and _");
    if (name == "overflow") table.fail(name, "this name marks the overflow row; choose another");
  }
  return names;
}

std::map<std::string, std::string> text_map(const TomlTable& table) {
  std::map<std::string, std::string> map;
  for (const std::string& key : table.keys()) map[key] = table.text(key);
  return map;
}

Encoding parse_encoding(std::string_view text) {
  if (text == "utf-8") return Encoding::utf8;
  if (text == "modified-utf-8") return Encoding::modified_utf8;
  if (text == "latin-1") return Encoding::latin1;
  if (text == "utf-16") return Encoding::utf16;
  throw Error{"'{}' is not one of utf-8, modified-utf-8, latin-1 and utf-16", text};
}

void add_labels(EventRule& event, const TomlTable& labels, bool at_end) {
  for (const std::string& name : field_names(labels)) {
    if (std::ranges::count(event.labels, name, &LabelRule::name) != 0)
      labels.fail(name, "this label is given twice");
    LabelRule& label = event.labels.emplace_back(
        LabelRule{.name = name, .at_end = at_end, .encoding = event.encoding});
    if (!labels.has_table(name)) {
      label.pieces = labels.parsed(name, parse_label_text);
      continue;
    }
    const TomlTable details =
        labels.table(name).allow_only({"text", "names", "replace", "encoding"});
    if (details.has("encoding")) label.encoding = details.parsed("encoding", parse_encoding);
    label.pieces = details.parsed("text", parse_label_text);
    label.names = text_map(details.table("names"));
    label.replace = text_map(details.table("replace"));
    if (label.replace.contains(""))
      details.fail("replace", "the text to replace must not be empty");
  }
}

void add_sums(EventRule& event, const TomlTable& sums, bool at_end) {
  for (const std::string& name : field_names(sums)) {
    if (std::ranges::count(event.sums, name, &SumRule::name) != 0)
      sums.fail(name, "this sum is given twice");
    event.sums.push_back({name, sums.parsed(name, parse_argument_name), at_end});
  }
}

std::vector<std::string> probes_at(const TomlTable& table, std::string_view key,
                                   const std::string& provider) {
  std::vector<std::string> probes = table.texts(key);
  for (std::string& probe : probes) {
    try {
      if (parse_function_probe(probe))
        probe = fmt::format("{}:{}", named_functions_provider, probe);
    } catch (const Error& error) {
      table.fail(key, error.what());
    }
    if (probe.find(':') == std::string::npos) probe.insert(0, provider + ':');
  }
  if (std::set(probes.begin(), probes.end()).size() != probes.size())
    table.fail(key, "names a probe twice");
  return probes;
}

hl_pairing parse_pairing(std::string_view text) {
  if (text == "stack") return HL_BY_STACK;
  if (text == "outermost") return HL_OUTERMOST;
  if (text == "burst") return HL_BURST;
  throw Error{"'{}' is not one of stack, outermost and burst", text};
}

void read_probes(EventRule& event, const TomlTable& table, const std::string& provider) {
  if (table.has("probe")) {
    for (const char* key :
         {"begin", "end", "pairing", "any_thread", "may_not_end", "end_repeats_labels", "end_when",
          "end_labels", "end_sums", "coroutine"}) {
      if (table.has(key))
        table.fail(key, "belongs to a span; replace 'probe' with 'begin' and 'end', or drop this");
    }
    event.probes = probes_at(table, "probe", provider);
    if (event.probes.empty()) table.fail("probe", "must name a probe");
    if (table.has("duration"))
      event.duration_argument = table.parsed("duration", parse_argument_name);
    return;
  }
  if (table.has("duration"))
    table.fail("duration",
               "belongs to a single 'probe'; drop it, since 'begin' and 'end' time the span");
  event.probes = probes_at(table, "begin", provider);
  event.end_probes = probes_at(table, "end", provider);
  if (event.probes.empty() || event.end_probes.empty()) {
    table.fail(event.probes.empty() ? "begin" : "end",
               "is missing; an event needs 'probe', or 'begin' and 'end'");
  }
  if (std::ranges::find_first_of(event.probes, event.end_probes) != event.probes.end()) {
    table.fail("end", "names a probe that also begins the span");
  }
  if (table.has("pairing")) event.pairing = table.parsed("pairing", parse_pairing);
  event.ends_on_any_thread = table.flag("any_thread");
  event.may_not_end = table.flag("may_not_end");
  if (table.has("end_when")) event.end_when = table.parsed("end_when", parse_condition);
  event.end_repeats_labels = table.flag("end_repeats_labels");
  if (event.end_repeats_labels && table.has("end_labels")) {
    table.fail("end_labels", "cannot stand beside end_repeats_labels; drop one");
  }
}

void read_coroutine(EventRule& event, const TomlTable& table, const std::string& provider) {
  table.allow_only({"number", "depth", "unwind", "switch_probe", "from", "start_probe"});
  const size_t number = table.parsed("number", parse_argument_name);
  if (!table.has("switch_probe")) {
    for (const char* key : {"from", "start_probe"}) {
      if (table.has(key)) table.fail(key, "needs switch_probe; add that, or drop this");
    }
    event.coroutine = {number, table.parsed("depth", parse_argument_name),
                       probes_at(table, "unwind", provider)};
    return;
  }
  for (const char* key : {"depth", "unwind"}) {
    if (table.has(key)) table.fail(key, "cannot stand beside switch_probe; drop one");
  }
  event.stack_switch = {probes_at(table, "switch_probe", provider), number};
  if (event.stack_switch->probes.empty()) table.fail("switch_probe", "must name a probe");
  if (table.has("from"))
    event.stack_switch->from_argument = table.parsed("from", parse_argument_name);
  event.stack_switch->start_probes = probes_at(table, "start_probe", provider);
}

// What the top level of a file says about all of its events.
struct EventDefaults {
  std::string provider;
  Encoding encoding;
};

std::string read_switch_name(const TomlTable& table, const Adapter& adapter) {
  std::string name = table.text("switch");
  if (table.has("switch") && !adapter.switches.contains(name))
    table.fail("switch", fmt::format("there is no [switches.{}] table; add one", name));
  return name;
}

// An adapter may have its own use for these three names, as PostgreSQL's has for lock_wait.
bool is_meant_as_standard(const std::string& name, const TomlTable& table) {
  const EventKind kind = kind_of(name);
  if (!table.has("standard"))
    return kind != EventKind::other && kind != EventKind::gc_cause &&
           kind != EventKind::lock_wait && kind != EventKind::loop_stall;
  if (table.flag("standard") && kind == EventKind::other)
    table.fail("standard", fmt::format("'{}' is no standard event; drop this", name));
  return table.flag("standard");
}

void read_choices(EventRule& event, const TomlTable& table, const Adapter& adapter) {
  if (table.has("governed")) event.governed = table.flag("governed");
  event.is_frugal = table.flag("frugal");
  event.is_fallback = table.flag("fallback");
  event.lacks = table.text("lacks");
  if (event.is_fallback && std::ranges::count(adapter.events, event.name, &EventRule::name) == 0)
    table.fail("fallback", "needs an earlier table with the same name; add one, or drop this");
}

EventRule read_event(const TomlTable& table, const Adapter& adapter,
                     const EventDefaults& defaults) {
  table.allow_only({"name",     "probe",       "begin",       "end",
                    "pairing",  "any_thread",  "may_not_end", "end_repeats_labels",
                    "when",     "end_when",    "labels",      "end_labels",
                    "sums",     "end_sums",    "hot",         "standard",
                    "governed", "frugal",      "fallback",    "lacks",
                    "switch",   "unavailable", "duration",    "coroutine"});
  EventRule event{adapter.runtime, name_at(table, "name", ".")};
  if (!is_meant_as_standard(event.name, table) && event.name.find('.') == std::string::npos) {
    event.name.insert(0, adapter.runtime + '.');
  }
  event.hot = table.flag("hot") || is_hot(event.kind());
  read_choices(event, table, adapter);
  event.unavailable = table.text("unavailable");
  if (!event.unavailable.empty()) return event;

  event.encoding = defaults.encoding;
  read_probes(event, table, defaults.provider);
  if (table.has("when")) event.when = table.parsed("when", parse_condition);
  add_labels(event, table.table("labels"), false);
  add_labels(event, table.table("end_labels"), true);
  add_sums(event, table.table("sums"), false);
  add_sums(event, table.table("end_sums"), true);
  if (table.has("coroutine")) {
    if (!follows_calls(event) || event.pairing != HL_BY_STACK || !event.sums.empty())
      table.fail("coroutine",
                 "belongs to a method that is paired by stack, and has no sums; drop this");
    read_coroutine(event, table.table("coroutine"), defaults.provider);
  }
  if (event.value_count() > HL_MAX_VALUES) {
    table.fail("labels", fmt::format("labels and sums may read at most {} values in all",
                                     int{HL_MAX_VALUES}));
  }
  event.switch_name = read_switch_name(table, adapter);
  return event;
}

EventRule read_gauge(const TomlTable& table, const Adapter& adapter,
                     const EventDefaults& defaults) {
  table.allow_only({"name", "probe", "value", "when", "labels", "hot", "governed", "fallback",
                    "upper_bound", "switch"});
  EventRule gauge{adapter.runtime, name_at(table, "name"),
                  probes_at(table, "probe", defaults.provider)};
  if (!is_standard_gauge(gauge.name)) gauge.name.insert(0, adapter.runtime + '.');
  if (gauge.probes.empty()) table.fail("probe", "must name the probe that gives the readings");
  if (!table.has("value"))
    table.fail("value", R"(is missing; name the argument to read, as in value = "arg0")");
  gauge.gauge_argument = table.parsed("value", parse_argument_name);
  gauge.hot = table.flag("hot");
  gauge.upper_bound = table.text("upper_bound");
  read_choices(gauge, table, adapter);
  gauge.encoding = defaults.encoding;
  if (table.has("when")) gauge.when = table.parsed("when", parse_condition);
  add_labels(gauge, table.table("labels"), false);
  if (gauge.value_count() > HL_MAX_GAUGE_LABELS) {
    table.fail("labels", fmt::format("a gauge's labels may read at most {} values; drop some",
                                     int{HL_MAX_GAUGE_LABELS}));
  }
  gauge.switch_name = read_switch_name(table, adapter);
  return gauge;
}

// --events and the notices know events and gauges by name alone, so the two cannot share one.
void add_gauges(Adapter& adapter, const TomlTable& root, const EventDefaults& defaults) {
  for (const TomlTable& table : root.tables("gauge")) {
    EventRule gauge = read_gauge(table, adapter, defaults);
    for (const EventRule& other : adapter.events) {
      if (other == gauge) table.fail("name", "this gauge is given twice; drop one");
      if (other.name == gauge.name && !other.is_gauge())
        table.fail("name", "an [[event]] has this name too; rename one of them");
    }
    adapter.events.push_back(std::move(gauge));
  }
}

Piece parse_operation_name(std::string_view text) {
  const std::vector<Piece> pieces = parse_label_text(text);
  if (pieces.size() != 1 ||
      (pieces[0].kind != Piece::Kind::text && pieces[0].kind != Piece::Kind::counted_text))
    throw Error{"'{}' is not one of {{str(argN)}} and {{str(argN, argM)}}", text};
  return pieces[0];
}

std::vector<std::string> read_gc_prefixes(const TomlTable& table) {
  constexpr std::string_view key = "gc_prefixes";
  std::vector<std::string> prefixes = table.texts(key);
  if (prefixes.empty() || prefixes.size() > HL_MAX_PREFIXES) {
    table.fail(key, fmt::format("must list 1 to {} beginnings of operations' names",
                                int{HL_MAX_PREFIXES}));
  }
  for (const std::string& prefix : prefixes) {
    if (prefix.size() > HL_PREFIX_BYTES)
      table.fail(key, fmt::format("'{}' is longer than {} bytes; shorten it", prefix,
                                  int{HL_PREFIX_BYTES}));
    if (is_glob(prefix) || printable(prefix) != prefix)
      table.fail(key,
                 fmt::format("'{}' must be the plain beginning of a name, and no glob", prefix));
  }
  return prefixes;
}

// Returns gc_pause and vm_pause.
std::array<EventRule, 2> read_pauses(const TomlTable& table, const std::string& runtime,
                                     const EventDefaults& defaults) {
  table.allow_only({"begin", "end", "operation", "operation_name", "gc_prefixes", "exit",
                    "state_symbol", "duration"});
  std::set<std::string> seen;
  const auto probes_for = [&](std::string_view role) {
    std::vector<std::string> probes = probes_at(table, role, defaults.provider);
    if (probes.empty() && role != "exit") table.fail(role, "is missing; it must name a probe");
    for (const std::string& probe : probes) {
      if (!seen.insert(probe).second)
        table.fail(role, fmt::format("names {}, which another key of [pauses] has", probe));
    }
    return probes;
  };
  EventRule gc{runtime, "gc_pause", probes_for("begin"), probes_for("end")};
  gc.encoding = defaults.encoding;
  if (table.has("duration")) gc.duration_argument = table.parsed("duration", parse_argument_name);
  const PauseRule& pause = gc.pause.emplace(
      PauseRule{probes_for("operation"), table.parsed("operation_name", parse_operation_name),
                read_gc_prefixes(table), probes_for("exit"), table.text("state_symbol")});
  EventRule other = gc;
  other.name = "vm_pause";
  other.labels.push_back({.name = "operation",
                          .pieces = {pause.operation_name},
                          .names = {{"", std::string{no_operation}}},
                          .encoding = defaults.encoding});
  return {gc, other};
}

void add_pauses(Adapter& adapter, const TomlTable& root, const EventDefaults& defaults) {
  const auto pauses = read_pauses(root.table("pauses"), adapter.runtime, defaults);
  for (const EventRule& pause : pauses) {
    if (std::ranges::count(adapter.events, pause.name, &EventRule::name) != 0)
      root.fail("pauses", fmt::format("gives {}, so drop the [[event]] of that name", pause.name));
  }
  // Where the standard events have them.
  const auto after_gc = std::ranges::find_if(
      adapter.events, [](const EventRule& event) { return event.kind() != EventKind::gc; });
  adapter.events.insert(after_gc, pauses.begin(), pauses.end());
}

}  // namespace

Adapter parse_adapter(std::string_view text, const std::string& file_name) {
  const toml::table document = parse_toml(text, file_name);
  const TomlTable root{document};
  if (const long version = root.integer("version").value_or(adapter_version);
      version != adapter_version) {
    root.fail("version",
              fmt::format("this hookline reads version {}, not {}", adapter_version, version));
  }
  root.allow_only({"version", "runtime", "provider", "files", "without_probes", "bridge", "command",
                   "moves_code", "spans_always_end", "switches", "encoding", "pauses", "event",
                   "gauge"});

  Adapter adapter{name_at(root, "runtime"), root.texts("files"), root.text("without_probes")};
  if (adapter.runtime == own_hooks_runtime)
    root.fail("runtime", "this name stands for a program's own hooks; choose another");
  const std::string provider =
      root.has("provider") ? root.required_text("provider") : adapter.runtime;
  if (root.has("bridge")) {
    const std::vector<std::string> markers = probes_at(root, "bridge", provider);
    if (markers.size() != 1) root.fail("bridge", "must name one probe");
    adapter.bridge = markers.front();
  }
  if (root.has("moves_code")) adapter.moves_code = root.flag("moves_code");
  const TomlTable command = root.table("command").allow_only(
      {"launchers", "value_options", "program_options", "code_options", "clusters", "subcommands"});
  adapter.command = {command.texts("launchers"),       command.texts("value_options"),
                     command.texts("program_options"), command.texts("code_options"),
                     command.flag("clusters"),         command.texts("subcommands")};
  const TomlTable switches = root.table("switches");
  for (const std::string& name : switches.keys())
    adapter.switches[name] = read_switch(switches.table(name));
  const EventDefaults defaults{
      provider, root.has("encoding") ? root.parsed("encoding", parse_encoding) : Encoding::utf8};
  for (const TomlTable& table : root.tables("event")) {
    EventRule event = read_event(table, adapter, defaults);
    event.always_ends = root.flag("spans_always_end");
    if (std::ranges::count(adapter.events, event) != 0)
      table.fail("name", "this event is given twice");
    adapter.events.push_back(std::move(event));
  }
  if (root.has("pauses")) add_pauses(adapter, root, defaults);
  add_gauges(adapter, root, defaults);
  if (adapter.events.empty())
    root.fail("event", "is missing; add an [[event]] table for each event, or a [[gauge]]");
  if (adapter.files.empty() && !named_functions_of(adapter).empty())
    root.fail(
        "files",
        "is missing; name the files whose functions are meant, as in files = [\"libfoo.so*\"]");
  return adapter;
}

std::vector<Adapter> read_adapters(const std::vector<std::string>& paths) {
  std::vector<Adapter> adapters;
  for (const std::string& path : paths) {
    const auto text = read_file(path, max_adapter_bytes);
    if (!text && errno == EFBIG)
      throw Error{"adapter {} is larger than {} KiB, the limit", path, max_adapter_bytes >> 10U};
    if (!text) throw Error{"cannot read adapter {}: {}", path, reason(errno)};
    Adapter adapter = parse_adapter(*text, path);
    if (find_adapter(adapters, adapter.runtime) != nullptr) {
      throw Error{"{}: an earlier adapter is for runtime '{}' too; merge them or rename one", path,
                  adapter.runtime};
    }
    adapters.push_back(std::move(adapter));
  }
  return adapters;
}

}  // namespace hookline
