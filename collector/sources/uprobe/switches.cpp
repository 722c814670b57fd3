#include "sources/uprobe/switches.h"

#include <fmt/format.h>

#include <algorithm>

#include "processes/memory.h"
#include "processes/variables.h"

namespace hookline {
namespace {

// A switch that is off lets none of its events fire, so one that has fired proves it to be on.
bool has_fired(const ProcessReport& report, const Adapter& adapter,
               const std::string& switch_name) {
  return std::ranges::any_of(adapter.events, [&](const EventRule& event) {
    return event.switch_name == switch_name &&
           (std::ranges::count(report.gauges, event.name, &Gauge::name) != 0 ||
            std::ranges::any_of(report.rows, [&](const Row& row) {
              return row.name == event.name && row.count != 0;
            }));
  });
}

bool has_called(const ProcessReport& report, const std::string& method) {
  return std::ranges::any_of(report.rows, [&method](const Row& row) {
    return row.kind() == EventKind::method &&
           std::ranges::any_of(row.labels,
                               [&method](const auto& label) { return label.second == method; });
  });
}

// Nothing if it cannot be read.
std::optional<bool> is_null_pointer(int thread, std::uint64_t address) {
  const std::string bytes = ProcessMemory{thread}.read(address, sizeof(void*));
  if (bytes.size() != sizeof(void*)) return std::nullopt;
  return bytes.find_first_not_of('\0') == std::string::npos;
}

bool has_gap(const ProcessReport& report, const Subject& subject, const Switch& setting) {
  if (setting.gap_after.empty()) return false;
  // The pointer is read again, because it is also null in a runtime that is only starting.
  return has_called(report, setting.gap_after) ||
         (subject.gap_state != 0 && is_null_pointer(report.pid, subject.gap_state).value_or(true));
}

// A report lacks an event only if the user named it.
Code code_for_off(const std::string& event, const Selection& selection) {
  if (kind_of(event) == EventKind::method) return Code::methods_off;
  return selection.names(event) ? Code::event_unavailable : Code::switch_off;
}

std::string why_off(const std::string& event, const Switch& setting, bool was_asked_for) {
  if (was_asked_for) {
    return fmt::format(
        "{} is off in this process, because hookline could not turn it on there (hookline's cache "
        "is hidden from it, it is sandboxed, its environment was cleared, or the runtime does not "
        "allow it): {}{}",
        event, setting.by_hand, setting.cost_clause());
  }
  return fmt::format("{0} is off in this process: use hookline run --events {0}, or else {1}{2}",
                     event, setting.by_hand, setting.cost_clause());
}

}  // namespace

std::uint64_t find_earlier_gap(int thread, const Fd& file, const Mapping& code,
                               const Adapter* adapter, const EventRule& event) {
  if (adapter == nullptr || event.switch_name.empty()) return 0;
  const std::uint64_t address =
      find_variable(file, code, adapter->switches.at(event.switch_name).gap_symbol);
  return address != 0 && is_null_pointer(thread, address).value_or(false) ? address : 0;
}

void explain_switches(EntryReading& reading, const Subject& subject, const Adapter& adapter,
                      const SessionSettings& settings) {
  const Entry& entry = reading.entry;
  Observation& seen = reading.seen;
  const Selection& selection = settings.selection;
  const SetSwitches& set_by_us = settings.switches_set;
  const bool is_filtered_run = settings.holds && !selection.filters.empty();
  ProcessReport& report = seen.report;
  const auto tell = [&seen](Code code, std::string text) {
    seen.notices.push_back({seen.report.pid, code, std::move(text)});
  };
  for (const auto& [id, event] : reading.probed) {
    const std::string& name = event->name;
    const auto is_silent = [&name](const Row& row) { return row.name == name && row.count == 0; };
    const bool saw_no_call = kind_of(name) == EventKind::method && !entry.inherited &&
                             std::ranges::any_of(report.rows, is_silent);
    if (event->bridged && saw_no_call && !is_filtered_run) {
      tell(Code::methods_off,
           "no call was seen; if the program made any, its bridge is not watching for a tracer: "
           "start it with hookline run --methods, or import the bridge and leave its watcher on");
    }
    // The bridge has no other way to tell of one.
    if (event->bridged && kind_of(name) == EventKind::method &&
        has_called(report, "(subinterpreter)"))
      tell(Code::switch_gap,
           "method is not counted in subinterpreters, and the program started one");
    if (event->switch_name.empty()) continue;
    const Switch& setting = adapter.switches.at(event->switch_name);
    if (!entry.switches_on.contains(&setting) && !has_fired(report, adapter, event->switch_name)) {
      if (std::erase_if(report.rows, is_silent) != 0 || event->is_gauge()) {
        tell(code_for_off(name, selection), why_off(name, setting, set_by_us.contains(&setting)));
      }
      continue;
    }

    if (saw_no_call && setting.is_option()) {
      tell(Code::methods_off,
           "no call was seen; if the program made any, it has overridden the switch: " +
               setting.by_hand);
    }
    if (kind_of(name) == EventKind::method && has_gap(report, subject, setting))
      tell(Code::switch_gap, "method may be incomplete: " + setting.gap);
    if (set_by_us.contains(&setting) && !entry.inherited)
      tell(Code::switch_set, "hookline " + set_by_us.at(&setting));
  }
}

}  // namespace hookline
