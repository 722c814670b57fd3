#include "adapters/hook_rule.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "adapters/calls.h"

namespace hookline {
namespace {

Piece::Kind piece_kind(int type) {
  using enum Piece::Kind;
  switch (type) {
    case HOOKLINE_TYPE_C_STRING:
    case HOOKLINE_TYPE_SYMBOL: return text;
    case HOOKLINE_TYPE_STRING: return counted_text;
    case HOOKLINE_TYPE_BOOL: return boolean;
    case HOOKLINE_TYPE_FLOAT: return float32;
    case HOOKLINE_TYPE_DOUBLE: return float64;
    case HOOKLINE_TYPE_POINTER: return hex;
    default: return HOOKLINE_TYPE_IS_SIGNED(type) != 0 ? signed_number : unsigned_number;
  }
}

std::string label_name(const EventRule& event, const FieldSchema& field) {
  if (field.name == "name" && event.kind() == EventKind::method) return "method";
  if (field.name == "name" && is_class_event(event.kind())) return "class";
  return field.name == "overflow" ? "field_overflow" : field.name;
}

}  // namespace

EventRule rule_for(const HookSchema& hook) {
  const bool standard = hook.provider == "vm" && is_standard_event(hook.name);
  EventRule event{std::string{own_hooks_runtime},
                  standard ? hook.name : hook.provider + '.' + hook.name};
  event.from_hook = true;
  event.is_standard_call = is_method_hook(hook);
  event.hot = hook.has(HOOKLINE_HOOK_HOT);
  const std::string probe = hook.provider + ':' + hook.name;
  if (hook.has(HOOKLINE_HOOK_SPAN)) {
    event.probes = {probe + "_begin"};
    event.end_probes = {probe + "_end"};
    event.pairing = HL_BY_TOKEN;
    event.ends_on_any_thread = hook.has(HOOKLINE_HOOK_ASYNC);
  } else {
    event.probes = {probe};
  }

  std::array<size_t, 2> next_argument{};
  for (const FieldSchema& field : hook.fields) {
    const bool at_end = field.part() == HOOKLINE_PART_END;
    const size_t argument = next_argument.at(field.part());
    next_argument.at(field.part()) += static_cast<size_t>(HOOKLINE_TYPE_WORDS(field.type));

    const Piece::Kind kind = piece_kind(field.type);
    event.fields.push_back(
        {label_name(event, field), {{kind, {}, argument, argument + 1}}, at_end});
    if (is_label(field.type, field.flags)) event.labels.push_back(event.fields.back());
    if (field.type == HOOKLINE_TYPE_AMOUNT) event.sums.push_back({field.name, argument, at_end});
  }
  if (event.pairing == HL_BY_TOKEN) {
    event.token_argument = next_argument[HOOKLINE_PART_MAIN];
    event.end_token_argument = next_argument[HOOKLINE_PART_END];
  }
  if (follows_calls(event)) event.stack_switch = {{std::string{stack_switch_probe}}, 0};
  if (event.value_count() > HL_MAX_VALUES) {
    event.unavailable = fmt::format(
        "it has more than {} labels and sums; flag some fields no_label", int{HL_MAX_VALUES});
  }
  return event;
}

std::vector<EventRule> gauge_rules_for(const HookSchema& hook) {
  const EventRule event = rule_for(hook);
  std::vector<EventRule> gauges;
  for (size_t index = 0; index < hook.fields.size(); ++index) {
    if (hook.fields[index].type != HOOKLINE_TYPE_LEVEL) continue;
    const LabelRule& field = event.fields[index];
    EventRule& gauge = gauges.emplace_back(EventRule{
        event.runtime, fmt::format("{}.{}.{}", hook.provider, hook.name, hook.fields[index].name),
        field.at_end ? event.end_probes : event.probes});
    gauge.from_hook = true;
    gauge.hot = event.hot;
    gauge.gauge_of = event.name;
    gauge.gauge_argument = field.pieces.at(0).argument;
    for (LabelRule label : event.labels) {
      if (std::exchange(label.at_end, false) == field.at_end) gauge.labels.push_back(label);
    }
    if (gauge.value_count() > HL_MAX_GAUGE_LABELS) {
      gauge.unavailable = fmt::format("it has more than {} labels; flag some fields no_label",
                                      int{HL_MAX_GAUGE_LABELS});
    }
  }
  return gauges;
}

bool is_method_hook(const HookSchema& hook) {
  return hook.provider == "vm" && hook.name == "method" && hook.has(HOOKLINE_HOOK_SPAN) &&
         hook.fields.size() == 1 && hook.fields[0].name == "name" &&
         hook.fields[0].type == HOOKLINE_TYPE_SYMBOL && hook.fields[0].flags == 0;
}

HookSchema standard_method_hook() {
  return {"vm", "method", HOOKLINE_HOOK_SPAN | HOOKLINE_HOOK_HOT, {{"name", HOOKLINE_TYPE_SYMBOL}}};
}

EventRule rule_for(const HookSchema& hook, const Adapter& bridged) {
  EventRule event = rule_for(hook);
  event.runtime = bridged.runtime;
  event.bridged = true;
  // A standard hook has sums that the runtime may not know, and a zero there would be false.
  for (const EventRule& own : bridged.events) {
    if (own.name != event.name) continue;
    std::erase_if(event.sums, [&](const SumRule& sum) {
      if (std::ranges::count(own.sums, sum.name, &SumRule::name) != 0) return false;
      std::erase_if(event.fields,
                    [&sum](const LabelRule& field) { return field.name == sum.name; });
      return true;
    });
  }
  return event;
}

}  // namespace hookline
