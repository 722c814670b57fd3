#include "inspect/script/event.h"

#include <fmt/format.h>

#include <algorithm>

#include "inspect/script/recipe_code.h"

namespace hookline::bpftrace {
namespace {

std::string entry(const std::string& map, const Lines& key) {
  return key.empty() ? map : fmt::format("{}[{}]", map, fmt::join(key, ", "));
}

// bpftrace prints a pointer in hexadecimal.
Lines key_of(const std::vector<Variable>& variables) {
  Lines key;
  for (const Variable& variable : variables) {
    const std::string_view cast = variable.kind == Piece::Kind::hex ? "(uint8 *)" : "";
    key.push_back(variable.kind == Piece::Kind::literal
                      ? variable.literal
                      : fmt::format("{}${}", cast, variable.name));
  }
  return key;
}

// Maps can be one if their keys have the same names and types. bpftrace pads only a lone string.
std::string shape_of(const std::vector<Variable>& keys) {
  std::string shape;
  for (const Variable& key : keys) {
    const bool is_text = key.kind == Piece::Kind::text || key.kind == Piece::Kind::counted_text ||
                         (key.kind == Piece::Kind::literal && keys.size() == 1);
    shape += is_text ? fmt::format("[{}]", key.name)
                     : fmt::format("[{} {} {}]", key.name, static_cast<int>(key.kind),
                                   key.literal.size());
  }
  return shape;
}

std::string read_condition(const Condition& when, const std::vector<const ProbeSite*>& sites) {
  if (when.test == HL_ALWAYS) return "";
  const std::string value = read_argument(sites, when.argument);
  if (when.test == HL_LESS || when.test == HL_GREATER)
    return fmt::format("(int64)({}) {} {}", value, when.test == HL_LESS ? '<' : '>', when.value);
  return fmt::format("{} {} {}", when.value < 0 ? fmt::format("(int64)({})", value) : value,
                     when.test == HL_EQUAL ? "==" : "!=", when.value);
}

// A hook's call may be on a coroutine, and its token finds it on whichever thread that ends up.
bool may_change_threads(const EventRule& rule) {
  return rule.ends_on_any_thread || (rule.stack_switch && rule.pairing == HL_BY_TOKEN);
}

std::string_view describe_pairing(const EventSource& event) {
  if (event.rule.is_gauge()) return "each hit is one reading";
  if (!event.rule.is_span()) return "each hit is one event";
  if (event.rule.end_probes.empty()) return "each hit is one span, and tells its duration";
  if (event.rule.pause) {
    return event.rule.kind() == EventKind::gc_pause
               ? "the pauses with an operation of the garbage collector"
               : "the pauses with no operation of the garbage collector";
  }
  switch (event.rule.pairing) {
    case HL_BY_TOKEN:
      return may_change_threads(event.rule)
                 ? "both ends of a span pass one token, after their fields, on any threads"
                 : "both ends of a span pass one token, after their fields";
    case HL_OUTERMOST: return "nested spans are part of the one around them";
    case HL_BURST: return "several begins in a row, and then several ends, are one span";
    default:
      if (!event.switch_sites.empty()) {
        return event.pairs_by_labels()
                   ? "an end closes the coroutine's latest begin with its labels"
                   : "an end closes the coroutine's latest begin";
      }
      if (event.rule.ends_on_any_thread) {
        return event.pairs_by_labels() ? "an end closes the process's latest begin with its labels"
                                       : "an end closes the process's latest begin";
      }
      return event.pairs_by_labels() ? "an end closes the thread's latest begin with its labels"
                                     : "an end closes the thread's latest begin";
  }
}

using Legend = std::vector<std::pair<std::string, std::string_view>>;

std::string losses_map(const EventSource& event, Names& maps) {
  return maps.share(event.rule.name + " lost", event.rule.name + "_lost");
}

std::string heading(const EventSource& event, Legend legend, const BlockNeeds& needs, Names& maps) {
  if (needs.can_lose)
    legend.emplace_back('@' + losses_map(event, maps), "hits that could not be read, if any");
  std::string text = comment(fmt::format("{}: {}.", event.rule.name, describe_pairing(event)));
  size_t width = 0;
  for (const auto& [map, meaning] : legend) width = std::max(width, map.size());
  for (const auto& [map, meaning] : legend)
    text += fmt::format("//   {:{}}  {}\n", map, width, meaning);
  for (const std::string& note : event.notes) text += comment(note);
  return text;
}

// One of gc_pause and vm_pause, told from the other as bpf/pauses.bpf.h does.
EventCode write_pause(const EventSource& event, const PauseRule& pause, Names& maps) {
  const bool is_gc = event.rule.kind() == EventKind::gc_pause;
  const std::string stem = maps.claim(event.rule.name);
  EventCode code;
  code.reads_text = true;
  const auto working_entry = [&](std::string_view role) {
    return code.working_maps.emplace_back('@' + maps.claim(fmt::format("_{}_{}", stem, role))) +
           "[pid]";
  };
  const std::string start = working_entry("start");
  const std::string for_gc = working_entry("for_gc");
  Lines begin{start + " = nsecs;", for_gc + " = 0;"};
  Lines operation{
      fmt::format("$operation = {};", read_piece(event.operation_sites, pause.operation_name))};
  for (const std::string& prefix : pause.gc_prefixes) {
    operation.push_back(fmt::format("if (strncmp($operation, {}, {}) == 0) {{ {} = 1; }}",
                                    string_literal(prefix), prefix.size(), for_gc));
  }
  Lines counted{fmt::format("$ns = nsecs - {};", start)};
  if (const std::optional<size_t> told = event.rule.duration_argument) {
    counted.push_back(fmt::format("if ({0} != 0) {{ $ns = (uint64)({0}); }}",
                                  read_argument(event.end_sites, *told)));
  }
  if (!is_gc) {
    const std::string first = working_entry("operation");
    const std::string operations = working_entry("operations");
    append(begin,
           {fmt::format("{} = {};", first, string_literal(no_operation)), operations + " = 0;"});
    append(operation, {fmt::format("if ({} == 0) {{ {} = $operation; }}", operations, first),
                       operations + "++;"});
    counted.push_back(fmt::format("$operation = {};", first));
  }
  Legend legend;
  const auto add_result = [&](const std::string& map, std::string_view value,
                              std::string_view meaning) {
    legend.emplace_back('@' + map + (is_gc ? "" : "[operation]"), meaning);
    counted.push_back(fmt::format("@{}{} = {};", map, is_gc ? "" : "[$operation]", value));
  };
  add_result(stem, "count()", "how many ended");
  add_result(maps.claim(stem + "_ns"), "hist($ns)", "durations in nanoseconds");
  add_result(maps.claim(stem + "_total_ns"), "sum($ns)", "their total");
  Lines end = guarded(fmt::format("{} != 0 && {} == {}", start, for_gc, is_gc ? 1 : 0),
                      keep_alive(counted, "operation"));
  end.push_back(start + " = 0;");

  // An operation between two pauses changes nothing that the next begin does not reset.
  BlockWriter blocks{event.file, losses_map(event, maps)};
  code.text = blocks.write(event.sites, begin);
  code.text += '\n' + blocks.write(event.operation_sites, operation);
  code.text += '\n' + blocks.write(event.end_sites, end);
  code.needs = blocks.needs();
  code.text.insert(0, heading(event, legend, code.needs, maps));
  return code;
}

class EventWriter {
 public:
  EventWriter(const EventSource& event, Names& maps)
      : event_{event},
        maps_{maps},
        condition_{read_condition(event.rule.when, event.sites)},
        end_condition_{read_condition(event.rule.end_when, event.end_sites)},
        fields_{read_fields(event, variables_, maps)},
        purpose_{fmt::format("{} {} {} {}", event.rule.runtime, event.rule.name,
                             event.rule.is_gauge(), shape_of(fields_.keys))},
        stem_{maps.share(purpose_, event.rule.name)},
        key_{key_of(fields_.keys)},
        begin_keys_{fields_.keys},
        working_maps_{fields_.name_maps} {
    std::erase_if(begin_keys_, [](const Variable& key) { return key.at_end; });
  }

  EventCode write() {
    Lines begin = fields_.begin_lines;
    Lines end = fields_.end_lines;
    if (const std::optional<size_t> told = event_.rule.duration_argument) {
      Lines lines = count("how many");
      append(lines, time(read_argument(event_.sites, *told)));
      append(begin, guarded(condition_, lines));
    } else if (event_.rule.is_span()) {
      write_span(begin, end);
    } else if (const std::optional<size_t> argument = event_.rule.gauge_argument) {
      append(begin, guarded(condition_, {keep_reading(*argument)}));
    } else {
      append(begin, guarded(condition_, count("how many")));
    }

    for (const std::string& name : fields_.texts) {
      begin = keep_alive(std::move(begin), name);
      end = keep_alive(std::move(end), name);
    }

    // bpftrace attaches the last block first, so no begin is seen before its end can be.
    BlockWriter blocks{event_.file, losses_map(event_, maps_)};
    std::string code = blocks.write(event_.sites, begin);
    if (!event_.end_sites.empty()) code += '\n' + blocks.write(event_.end_sites, end);
    if (!event_.switch_sites.empty()) code += '\n' + blocks.write(event_.switch_sites, at_switch_);
    std::string text = heading(event_, legend_, blocks.needs(), maps_);
    for (const std::string& note : fields_.notes) text += comment(note);
    return {text + code,   fields_.setup_lines,    working_maps_,
            !key_.empty(), !fields_.texts.empty(), blocks.needs()};
  }

 private:
  [[nodiscard]] bool has_end_labels() const { return begin_keys_.size() != fields_.keys.size(); }

  // A map's count cannot go down, so a span that its end may call off is counted there.
  [[nodiscard]] bool counts_at_end() const { return has_end_labels() || !end_condition_.empty(); }

  std::string variable(std::string_view name) { return '$' + variables_.claim(name); }

  std::string working_map(std::string_view role) {
    return working_maps_.emplace_back('@' + maps_.claim(fmt::format("_{}_{}", stem_, role)));
  }

  // An entry of a map that is printed. The first map has the event's own name. The tables of
  // one event add to the same maps.
  std::string result(std::string_view role, const std::vector<Variable>& keys,
                     std::string_view meaning) {
    const std::string purpose = fmt::format("{} {} {} {}", purpose_, role, meaning, shape_of(keys));
    const std::string map =
        '@' + (role.empty() ? stem_ : maps_.share(purpose, fmt::format("{}_{}", stem_, role)));
    Lines names;
    for (const Variable& key : keys) names.push_back(key.name);
    legend_.emplace_back(entry(map, names), meaning);
    return entry(map, key_of(keys));
  }

  std::string add_up(const Variable& sum) {
    return fmt::format("{} = sum(${});", result(sum.name, fields_.keys, "the sum"), sum.name);
  }

  // bpftrace 0.17's min() and max() are wrong for negative and large numbers, so there are none.
  std::string keep_reading(size_t argument) {
    return fmt::format("{} = (int64)({});", result("", fields_.keys, "the last reading"),
                       read_argument(event_.sites, argument));
  }

  Lines count(std::string_view meaning) {
    Lines lines{fmt::format("{} = count();", result("", fields_.keys, meaning))};
    for (const Variable& sum : fields_.sums) {
      if (!sum.at_end) lines.push_back(add_up(sum));
    }
    return lines;
  }

  Lines time(const std::string& ns) {
    // A histogram for each of thousands of methods would bury the counts.
    const auto histogram_keys =
        event_.rule.kind() == EventKind::method ? std::vector<Variable>{} : fields_.keys;
    return {
        fmt::format("{} = hist({});", result("ns", histogram_keys, "durations in nanoseconds"), ns),
        fmt::format("{} = sum({});", result("total_ns", fields_.keys, "their total"), ns)};
  }

  // What a begin leaves for its end: the labels that the end lacks, and sums that wait for its own.
  [[nodiscard]] std::vector<Variable> carried() const {
    std::vector<Variable> variables;
    if (!event_.pairs_by_labels()) variables = begin_keys_;
    std::erase_if(variables, [](const Variable& key) { return key.kind == Piece::Kind::literal; });
    for (const Variable& sum : fields_.sums) {
      if (!sum.at_end && counts_at_end()) variables.push_back(sum);
    }
    return variables;
  }

  // The lines that open and close the span that `slot` names, once the pairing has chosen it.
  std::pair<Lines, Lines> open_and_close(const std::string& start_map, const Lines& slot) {
    const std::string start = entry(start_map, slot);
    const std::string ns = variable("ns");
    Lines counted;
    if (!counts_at_end()) {
      counted = count("how many began");
    } else if (end_condition_.empty()) {
      counted = {fmt::format("{} = count();", result("begun", begin_keys_, "how many began"))};
    }
    Lines open;
    Lines close{fmt::format("{} = nsecs - {};", ns, start), fmt::format("delete({});", start)};
    for (const Variable& value : carried()) {
      const std::string kept = entry(working_map(value.name), slot);
      open.push_back(fmt::format("{} = ${};", kept, value.name));
      append(close, {fmt::format("${} = {};", value.name, kept), fmt::format("delete({});", kept)});
    }
    open.push_back(fmt::format("{} = nsecs;", start));
    append(open, counted);

    Lines ended = counts_at_end() ? count("how many ended") : Lines{};
    for (const Variable& sum : fields_.sums) {
      if (sum.at_end) ended.push_back(add_up(sum));
    }
    append(ended, time(ns));
    append(close, guarded(end_condition_, ended));
    return {open, guarded(fmt::format("{} != 0", start), close)};
  }

  void write_span(Lines& begin, Lines& end) {
    Lines slot{may_change_threads(event_.rule) ? "pid" : "tid"};
    if (!event_.switch_sites.empty()) slot = follow_switches(begin, end);
    if (event_.pairs_by_labels()) append(slot, key_);
    const std::string start_map = working_map("start");
    if (event_.rule.pairing == HL_BY_TOKEN) return pair_by_token(start_map, slot, begin, end);
    if (event_.rule.pairing == HL_BURST) return pair_bursts(start_map, slot, begin, end);
    pair_by_depth(start_map, slot, begin, end);
  }

  // Returns the key of the stack that the thread runs. Coroutine 0 is each thread's own.
  Lines follow_switches(Lines& begin, Lines& end) {
    const std::string current = working_map("coroutine") + "[tid]";
    const std::string owner = variable("owner");
    const std::string coroutine = variable("coroutine");
    const StackSwitchRule& rule = event_.rule.stack_switch.value();
    const auto read_into = [this](const std::string& name, size_t argument) {
      return fmt::format("{} = (uint64)({});", name, read_argument(event_.switch_sites, argument));
    };
    at_switch_ = {read_into(coroutine, rule.number_argument)};
    if (rule.from_argument) {
      const std::string own = working_map("own_stack") + "[tid]";
      const std::string left = variable("left");
      append(at_switch_, {read_into(left, *rule.from_argument),
                          fmt::format("if ({0} != {1}) {{ {2} = {0}; }}", left, current, own),
                          fmt::format("if ({0} == {1}) {{ {0} = 0; }}", coroutine, own)});
    }
    append(at_switch_,
           {fmt::format("if ({0} != 0) {{ {1} = {0}; }}", coroutine, current),
            fmt::format("if ({0} == 0 && {1} != 0) {{ delete({1}); }}", coroutine, current)});
    for (Lines* lines : {&begin, &end}) {
      append(*lines, {fmt::format("{} = {};", coroutine, current),
                      fmt::format("{} = {} != 0 ? pid : tid;", owner, coroutine)});
    }
    return {owner, coroutine};
  }

  void pair_by_token(const std::string& start_map, Lines slot, Lines& begin, Lines& end) {
    const std::string token = slot.emplace_back(variable("token"));
    const auto read_token = [&token](size_t argument) {
      return fmt::format("{} = {};", token,
                         read_location(parameter_location(argument, this_machine)));
    };
    begin.push_back(read_token(event_.rule.token_argument));
    end.push_back(read_token(event_.rule.end_token_argument));
    const auto [open, close] = open_and_close(start_map, slot);
    append(begin, guarded(condition_, open));
    append(end, close);
  }

  void pair_bursts(const std::string& start_map, const Lines& slot, Lines& begin, Lines& end) {
    auto [open, close] = open_and_close(start_map, slot);
    std::string is_open = entry(start_map, slot);
    // The first begin decides, so a burst that is not wanted must be remembered too.
    if (!condition_.empty()) {
      is_open = entry(working_map("open"), slot);
      open = guarded(condition_, open);
      open.push_back(fmt::format("{} = 1;", is_open));
      append(close,
             guarded(fmt::format("{} != 0", is_open), {fmt::format("delete({});", is_open)}));
    }
    append(begin, guarded(fmt::format("{} == 0", is_open), open));
    append(end, close);
  }

  // A begin that is not wanted still adds to the depth, or its end would close another span.
  void pair_by_depth(const std::string& start_map, Lines slot, Lines& begin, Lines& end) {
    const std::string stored = entry(working_map("depth"), slot);
    const std::string depth = variable("depth");
    const bool outermost = event_.rule.pairing == HL_OUTERMOST;
    if (!outermost) slot.push_back(depth);
    const std::string is_bottom = fmt::format("{} == 1", depth);
    const auto [open, close] = open_and_close(start_map, slot);

    append(begin,
           {fmt::format("{} = {} + 1;", depth, stored), fmt::format("{} = {};", stored, depth)});
    append(begin, guarded(outermost ? is_bottom : "", guarded(condition_, open)));
    append(end, {fmt::format("{} = {};", depth, stored),
                 fmt::format("if ({0} > 1) {{ {1} = {0} - 1; }}", depth, stored)});
    Lines at_bottom{fmt::format("delete({});", stored)};
    if (outermost) append(at_bottom, close);
    append(end, guarded(is_bottom, at_bottom));
    if (!outermost) append(end, close);
  }

  const EventSource& event_;
  Names& maps_;
  Names variables_ = variable_names();
  std::string condition_;
  std::string end_condition_;
  Fields fields_;
  std::string purpose_;
  std::string stem_;
  Lines key_;
  std::vector<Variable> begin_keys_;
  Legend legend_;
  Lines working_maps_;
  Lines at_switch_;
};

}  // namespace

EventCode write_event(const EventSource& event, Names& maps) {
  if (event.rule.pause) return write_pause(event, *event.rule.pause, maps);
  return EventWriter{event, maps}.write();
}

}  // namespace hookline::bpftrace
