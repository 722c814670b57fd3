#include "sources/uprobe/plan/plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <utility>

#include "adapters/calls.h"
#include "adapters/function_probe.h"
#include "base/error.h"
#include "model/gauge.h"
#include "sources/uprobe/plan/offered_events.h"
#include "sources/uprobe/plan/stack_sites.h"
#include "sources/uprobe/plan/streaming.h"

namespace hookline {
namespace {

hl_argument locate(const ProbeSite& site, size_t number, hl_role role = HL_NUMBER,
                   size_t slot = 0) {
  if (number >= site.arguments.size()) throw Error{"it has no arg{}", number};
  const Argument& argument = site.arguments[number];
  if (!argument.location && !site.place.empty())
    throw Error{"arg{} cannot be read: {}", number, argument.text};
  if (!argument.location)
    throw Error{"arg{} is at '{}', which BPF cannot read", number, argument.text};
  hl_argument location = *argument.location;
  location.role = role;
  location.slot = static_cast<__u8>(slot);
  return location;
}

void add_piece(PlannedSite& planned, const ProbeSite& site, const Piece& piece, size_t slot) {
  if (piece.kind == Piece::Kind::counted_text) {
    planned.arguments.push_back(locate(site, piece.argument, HL_COUNTED_TEXT, slot));
    planned.arguments.push_back(locate(site, piece.length_argument));
  } else {
    planned.arguments.push_back(
        locate(site, piece.argument, piece.kind == Piece::Kind::text ? HL_TEXT : HL_NUMBER, slot));
  }
}

void add_operands(PlannedSite& planned, const ProbeSite& site, const EventRule& event,
                  bool at_end) {
  size_t slot = 0;
  for (const LabelRule& label : event.labels) {
    for (const Piece& piece : label.pieces) {
      if (piece.kind == Piece::Kind::literal) continue;
      if (label.at_end == at_end || event.end_repeats_labels) {
        add_piece(planned, site, piece, slot);
        ++planned.description.operand_count;
      }
      if (label.at_end) planned.description.flags |= HL_END_ADDS_LABELS;
      ++slot;
    }
  }
  for (const SumRule& sum : event.sums) {
    if (sum.at_end == at_end) {
      planned.arguments.push_back(locate(site, sum.argument, HL_AMOUNT, slot));
      ++planned.description.operand_count;
    }
    if (sum.at_end) planned.description.flags |= HL_END_HAS_AMOUNTS;
    ++slot;
  }
  if (event.gauge_argument) {
    planned.arguments.push_back(locate(site, *event.gauge_argument, HL_AMOUNT, HL_GAUGE_LAST));
    if (site.arguments[*event.gauge_argument].text.find("f@") != std::string::npos)
      throw Error{"arg{} is a floating-point number, and a gauge takes an integer",
                  *event.gauge_argument};
    ++planned.description.operand_count;
    planned.description.flags |= HL_IS_GAUGE;
  }
}

void add_fields(PlannedSite& planned, const ProbeSite& site, const EventRule& event, bool at_end) {
  hl_site& description = planned.description;
  description.flags |= HL_STREAMED;
  if (event.for_timeline) description.flags |= HL_AT_ANY_LENGTH;
  if (!event.fields.empty()) description.flags |= HL_HAS_FIELDS;
  description.first_field = static_cast<__u8>(planned.arguments.size());
  for (const LabelRule& field : event.fields) {
    for (const Piece& piece : field.pieces) {
      if (field.at_end != at_end || piece.kind == Piece::Kind::literal) continue;
      const size_t before = planned.arguments.size();
      try {
        add_piece(planned, site, piece, 0);
      } catch (const Error&) {
        // The count does not need this one, so the site stays. No argument is that large.
        planned.arguments.resize(before);
        planned.arguments.emplace_back().size = 15;
      }
      ++description.field_count;
    }
  }
}

void add_told_arguments(PlannedSite& planned, const ProbeSite& site, const EventRule& event) {
  hl_site& description = planned.description;
  description.first_told = static_cast<__u16>(planned.arguments.size());
  if (event.duration_argument) {
    description.flags |= HL_HAS_DURATION;
    planned.arguments.push_back(locate(site, *event.duration_argument));
  } else if (event.coroutine) {
    description.flags |= HL_ON_COROUTINE;
    planned.arguments.push_back(locate(site, event.coroutine->number_argument));
    if (description.action != HL_END)
      planned.arguments.push_back(locate(site, event.coroutine->depth_argument));
  }
}

PlannedSite start_site(const ProbeSite& site, hl_action action) {
  PlannedSite planned{0, site.offset, site.semaphore_offset, site.long_nop_follows};
  planned.description.action = action;
  if (!site.recipe.empty()) {
    planned.description.flags = HL_HAS_RECIPE;
    planned.description.address = site.address;
    planned.recipe = site.recipe;
  }
  return planned;
}

// A bridge only repeats the pauses of its runtime's own probes.
hl_clue clue_of(const EventRule& event) {
  if (event.is_gauge())
    return event.name == heap_after_gc_bytes && event.labels.empty() ? HL_CLUE_HEAP : HL_NO_CLUE;
  if (event.bridged) return HL_NO_CLUE;
  if (is_pause(event.kind())) return HL_CLUE_PAUSE;
  if (event.kind() == EventKind::gc_cause) return HL_CLUE_CAUSE;
  return event.kind() == EventKind::gc ? HL_CLUE_COLLECTION : HL_NO_CLUE;
}

// Throws an Error that says why the site cannot be used.
PlannedSite plan_site(const ProbeSite& site, const EventRule& event, hl_action action,
                      Machine machine) {
  PlannedSite planned = start_site(site, action);
  hl_site& description = planned.description;
  description.pairing = event.pairing;
  description.clue = clue_of(event);
  if (event.end_repeats_labels) description.flags |= HL_END_REPEATS_LABELS;
  if (event.ends_on_any_thread) description.flags |= HL_ON_ANY_THREAD;
  if (follows_calls(event)) description.flags |= HL_IS_CALL;
  if (event.stack_switch) description.flags |= HL_FOLLOWS_SWITCHES;
  if (const Condition& when = action == HL_END ? event.end_when : event.when;
      when.test != HL_ALWAYS) {
    description.test = when.test;
    description.test_value = when.value;
    planned.arguments.push_back(locate(site, when.argument));
  }
  if (action != HL_COUNT && event.pairing == HL_BY_TOKEN) {
    planned.arguments.push_back(parameter_location(
        action == HL_END ? event.end_token_argument : event.token_argument, machine));
  }
  if (action != HL_UNWIND) add_operands(planned, site, event, action == HL_END);
  add_told_arguments(planned, site, event);
  if (event.streamed) add_fields(planned, site, event, action == HL_END || action == HL_UNWIND);
  return planned;
}

// Throws as plan_site does.
PlannedSite plan_switch_site(const ProbeSite& site, const StackSwitchRule& rule, hl_action action) {
  PlannedSite planned = start_site(site, action);
  planned.arguments.push_back(locate(site, rule.number_argument));
  if (action == HL_SWITCH && rule.from_argument) {
    planned.arguments.push_back(locate(site, *rule.from_argument));
    planned.description.operand_count = 1;
  }
  return planned;
}

// `events` are the wanted ones of gc_pause and vm_pause, in that order. Throws as plan_site does.
PlannedSite plan_pause_site(const ProbeSite& site, std::span<const EventRule> events,
                            hl_action action) {
  PlannedSite planned = start_site(site, action);
  hl_site& description = planned.description;
  description.pairing = HL_BY_STACK;
  const EventRule& last = events.back();
  if (events.front().kind() == EventKind::gc_pause) description.pause_kinds |= HL_GC_PAUSES;
  if (last.kind() == EventKind::vm_pause) description.pause_kinds |= HL_VM_PAUSES;
  if (action != HL_PAUSE_BEGIN) planned.event = events.size() - 1;
  if (action == HL_PAUSE_OPERATION) {
    const PauseRule& pause = last.pause.value();
    add_piece(planned, site, pause.operation_name, 0);
    description.operand_count = 1;
    for (const std::string& text : pause.gc_prefixes) {
      hl_prefix prefix{};
      text.copy(prefix.bytes, sizeof prefix.bytes);
      planned.arguments.push_back(std::bit_cast<hl_argument>(prefix));
      ++description.prefix_count;
    }
  }
  if (action == HL_PAUSE_END) add_told_arguments(planned, site, last);
  if (last.streamed) add_fields(planned, site, last, action != HL_PAUSE_OPERATION);
  return planned;
}

bool is_after_begin(const PlannedSite& site) {
  const auto action = site.description.action;
  return action != HL_COUNT && action != HL_BEGIN && action != HL_PAUSE_BEGIN;
}

class Planner {
 public:
  Planner(const ProbeFile& file, std::string file_name, const std::vector<Adapter>& adapters)
      : file_{file}, adapters_{adapters}, file_name_{std::move(file_name)} {}

  void add(const EventRule& event) {
    if (!event.unavailable.empty()) {
      const Notice notice{0, unavailable_code(event.kind()),
                          fmt::format("{} is not counted: {}", event.name, event.unavailable)};
      return event.from_hook ? plan.notices.push_back(notice)
                             : plan.unavailable.push_back({event.runtime, event.name, notice});
    }
    if (!has_its_probes(event)) return;
    const auto add_sites_for = [&](const std::vector<std::string>& probes, hl_action action) {
      return add_sites({&event, 1}, probes, [&](const ProbeSite& site) {
        return plan_site(site, event, action, file_.machine);
      });
    };
    if (!add_sites_for(event.probes, event.end_probes.empty() ? HL_COUNT : HL_BEGIN)) return;
    add_sites_for(event.end_probes, HL_END);
    if (event.coroutine) add_sites_for(event.coroutine->unwind_probes, HL_UNWIND);
    // Any module may have the switches for a hook's calls, and most programs have none.
    if (event.stack_switch && !add_switch_sites(event) && !event.from_hook)
      tell_of_missing_switches(event);
    if (!event.upper_bound.empty())
      notify(Code::high_gauge,
             fmt::format("{} is an upper bound: {}", event.name, event.upper_bound));
    if (!event.lacks.empty())
      notify(Code::site_skipped,
             fmt::format("{} is incomplete in {}: {}", event.name, file_name_, event.lacks));
    plan.events.push_back(event);
  }

  // The event has no calls in this file, and so gets no row from it.
  void add_switches_alone(EventRule calls) {
    calls.probes.clear();
    calls.end_probes.clear();
    if (!add_switch_sites(calls)) return;
    plan.runtimes.insert(calls.runtime);
    plan.events.push_back(std::move(calls));
  }

  // The wanted events of one [pauses] table share their sites.
  void add_pauses(std::vector<EventRule> events) {
    std::erase_if(events, [this](const EventRule& event) { return !has_its_probes(event); });
    if (events.empty()) return;
    const auto add_sites_for = [&](const std::vector<std::string>& probes, hl_action action) {
      return add_sites(events, probes, [&](const ProbeSite& site) {
        return plan_pause_site(site, events, action);
      });
    };
    const PauseRule& pause = events.front().pause.value();
    // Without its operations, every pause would pass for a vm_pause.
    if (!add_sites_for(pause.operation_probes, HL_PAUSE_OPERATION)) return;
    add_sites_for(pause.exit_probes, HL_PAUSE_EXIT);
    add_sites_for(events.front().end_probes, HL_PAUSE_END);
    add_sites_for(events.front().probes, HL_PAUSE_BEGIN);
    plan.events.insert(plan.events.end(), events.begin(), events.end());
  }

  void notify(Code code, std::string text) { plan.notices.push_back({0, code, std::move(text)}); }

  [[nodiscard]] const SiteIndex& index() const { return index_; }

  Plan plan;

 private:
  // They are sites of the calls' own event, so they go wherever the calls go: into the fast lane,
  // and out for a suspension.
  bool add_switch_sites(const EventRule& calls) {
    const StackSwitchRule& rule = calls.stack_switch.value();
    const auto add_sites_for = [&](const std::vector<std::string>& probes, hl_action action) {
      return add_sites({&calls, 1}, probes,
                       [&](const ProbeSite& site) { return plan_switch_site(site, rule, action); });
    };
    if (!add_sites_for(rule.probes, HL_SWITCH)) return false;
    add_sites_for(rule.start_probes, HL_START);
    return true;
  }

  void tell_of_missing_switches(const EventRule& calls) {
    const std::vector<std::string>& probes = calls.stack_switch.value().probes;
    std::string why = index_.why_missing(probes);
    // Where the analysis of a runtime's code has not looked for them, none are needed.
    if (why.empty() && probes.front().starts_with(code_provider_of(calls.runtime) + ':')) return;
    if (why.empty()) why = "it has no usable probe " + probes.front();
    notify(Code::site_skipped,
           fmt::format("{} cannot tell coroutines apart in {}, so their times and paths may be "
                       "wrong: {}",
                       calls.name, file_name_, why));
  }

  // Another file may have the probes, and a runtime may give an event by its counters.
  void tell_of_missing(const EventRule& event) {
    const Adapter* adapter = find_adapter(adapters_, event.runtime);
    const bool is_its_code = event.runtime == file_.functions.runtime;
    std::string why = index_.why_missing(event.probes);
    if (why.empty() && is_its_code && file_.sites.empty() && needs_usdt(*adapter, event.name)) {
      why = "it needs USDT probes, and that file has none";
      if (!adapter->without_probes.empty()) why += "; " + adapter->without_probes;
    }
    const std::string text =
        why.empty() ? fmt::format("{} is not counted: {} has no probe {}", event.name, file_name_,
                                  event.probes.front())
                    : fmt::format("{} is not counted in {}: {}", event.name, file_name_, why);
    if (!is_its_code || why.empty()) {
      // The file with the runtime's code speaks for the events that its functions can give.
      if (is_its_code || adapter == nullptr || adapter->code_reader.find_probes == nullptr ||
          needs_usdt(*adapter, event.name))
        plan.missing_probes.add_missing(event, text);
    } else if (std::ranges::count(plan.events, event.name, &EventRule::name) != 0) {
      notify(Code::site_skipped,
             fmt::format("{} is incomplete in {}: {}", event.name, file_name_, why));
    } else {
      plan.unavailable.push_back(
          {event.runtime, event.name, {0, unavailable_code(event.kind()), text}});
    }
  }

  // If it has not, the plan says so.
  bool has_its_probes(const EventRule& event) {
    if (!index_.has_any(event.probes)) {
      tell_of_missing(event);
      return false;
    }
    if (!event.from_hook) plan.missing_probes.add_given(event);
    // No other file can make up for these.
    for (const auto* probes :
         {&event.end_probes, event.pause ? &event.pause->operation_probes : nullptr}) {
      if (probes == nullptr || probes->empty() || index_.has_any(*probes)) continue;
      std::string why = index_.why_missing(*probes);
      if (why.empty())
        why = fmt::format("that file has no probe {}, and a span's probes must be in one file",
                          probes->front());
      notify(Code::missing_probe, fmt::format("{} is not counted where it begins in {}: {}",
                                              event.name, file_name_, why));
      return false;
    }
    return true;
  }

  // For events that are about to be added to the plan. Returns whether any site could be used.
  template <typename SitePlanner>
  bool add_sites(std::span<const EventRule> events, const std::vector<std::string>& probes,
                 SitePlanner plan_one) {
    const size_t before = plan.sites.size();
    for (const ProbeSite* site : index_.sites_of(probes)) {
      try {
        PlannedSite planned = plan_one(*site);
        plan_stacks(planned, *site, events.front());
        if (semaphores_.emplace(site->offset, site->semaphore_offset).first->second !=
            site->semaphore_offset) {
          throw Error{"the linker folded it into another probe's site; link without --icf"};
        }
        planned.event += plan.events.size();
        plan.sites.push_back(std::move(planned));
        plan.has_shared_pages = plan.has_shared_pages || site->on_shared_page;
      } catch (const Error& why) {
        for (const EventRule& event : events) {
          notify(Code::site_skipped,
                 fmt::format("{} misses the site of {} at offset {:#x} in {}: {}", event.name,
                             site->place.empty() ? site->probe() : site->place, site->offset,
                             file_name_, why.what()));
        }
      }
    }
    return plan.sites.size() != before;
  }

  const ProbeFile& file_;
  const std::vector<Adapter>& adapters_;
  SiteIndex index_{file_};
  std::string file_name_;

  std::map<std::uint64_t, std::uint64_t> semaphores_;  // the kernel allows one for each address
};

void add_function_facts(Plan& plan, const ProbeFile& file, const std::string& file_name,
                        const std::vector<Adapter>& adapters, const Selection& selection) {
  const FunctionProbes& functions = file.functions;
  for (const ProbeSite& site : functions.sites) plan.function_offsets.insert(site.offset);
  for (const Adapter& adapter : adapters) {
    if (std::string why = why_no_functions(file, adapter); !why.empty())
      plan.why_no_functions.emplace(adapter.runtime, std::move(why));
    if (adapter.runtime != functions.replaces) continue;
    const CodeReader::Replacement& replacement = adapter.code_reader.replacement.value();
    for (const std::string_view event : replacement.events) {
      if (selection.wants({"", std::string{event}}))
        plan.notices.push_back(
            {0, Code::event_unavailable,
             fmt::format("{} is not counted in {}: {}", event, file_name, replacement.why)});
    }
  }
  if (!plan.runtimes.contains(functions.runtime)) return;
  std::ranges::copy(functions.notices, std::back_inserter(plan.notices));
  plan.make_namer = functions.make_namer;
  plan.runtime_of_code = functions.runtime;
  plan.runtime_version = functions.version;
  std::ranges::copy_if(functions.counters, std::back_inserter(plan.counters),
                       [&](const OwnCounter& counter) {
                         return std::ranges::all_of(counter.events, [&](const std::string& event) {
                           return selection.wants({"", event});
                         });
                       });
}

}  // namespace

bool Plan::has_stack_switches() const {
  return std::ranges::any_of(
      sites, [](const PlannedSite& site) { return site.description.action == HL_SWITCH; });
}

Plan make_plan(const ProbeFile& file, const std::string& file_name,
               const std::vector<Adapter>& adapters, const Selection& selection) {
  Planner planner{file, file_name, adapters};
  Plan& plan = planner.plan;
  for (const std::string& why : file.bad_notes)
    planner.notify(Code::bad_note, fmt::format("{}: {}", file_name, why));
  if (file.machine != this_machine) return std::move(plan);

  std::vector<EventRule> pauses;
  for (EventRule& event : events_of(file, adapters)) {
    plan.runtimes.insert(event.runtime);
    plan.offered_events.insert(event.name);
    // What a stock runtime lacks matters only to someone who asked for it.
    if (event.probes.empty() ? selection.names(event.name) : selection.wants(event)) {
      choose_streaming(event, selection);
      if (selection.stacks) choose_stacks(event, file, planner.index());
      selection.drop_unwanted_labels(event);
      if (selection.names(event.name)) event.is_frugal = false;
      event.pause ? pauses.push_back(event) : planner.add(event);
    }
    // It is the last of its table's two events.
    if (event.pause && event.kind() == EventKind::vm_pause)
      planner.add_pauses(std::exchange(pauses, {}));
  }
  if (std::optional<EventRule> calls = calls_of_other_files(planner.index(), adapters);
      calls && selection.wants(*calls)) {
    choose_streaming(*calls, selection);
    planner.add_switches_alone(std::move(*calls));
  }
  const auto ends = std::stable_partition(plan.sites.begin(), plan.sites.end(), is_after_begin);
  // Events on the same two probes then end in the reverse order of their begins, and so nest.
  std::stable_sort(plan.sites.begin(), ends,
                   [](const PlannedSite& a, const PlannedSite& b) { return a.event > b.event; });
  add_function_facts(plan, file, file_name, adapters, selection);
  if (plan.has_shared_pages) {
    planner.notify(
        Code::shared_page,
        fmt::format(
            "the segments of {} share file pages, so its probes can be turned on only after it is "
            "loaded, and events before that are missed; link it with "
            "-Wl,-z,separate-loadable-segments",
            file_name));
  }
  return std::move(plan);
}

}  // namespace hookline
