#include "follow/switches.h"

#include <fmt/core.h>

#include <algorithm>

namespace hookline {

void explain_switches(Observation& seen, const Subject& subject, const Adapter& adapter,
                      const std::map<EventId, const EventRule*>& watched,
                      const std::set<const Switch*>& set_by_us) {
  ProcessReport& report = seen.report;
  for (const auto& [id, event] : watched) {
    const std::string& name = event->name;
    const auto is_silent = [&name](const Row& row) { return row.name == name && row.count == 0; };
    if (event->bridged && name == "method" && !subject.inherited &&
        std::ranges::any_of(report.rows, is_silent)) {
      seen.notices.push_back(
          {report.pid, "methods_off",
           "no call was seen; if the program made any, its bridge is not watching for a tracer: "
           "start it with hookline run --methods, or load the bridge from the program"});
    }
    if (event->switch_name.empty()) continue;
    const Switch& setting = adapter.switches.at(event->switch_name);
    const std::string cost = setting.cost.empty() ? "" : "; " + setting.cost;
    if (subject.switches_on.contains(event->switch_name)) {
      if (name == "method" && !subject.inherited && std::ranges::any_of(report.rows, is_silent)) {
        seen.notices.push_back(
            {report.pid, "methods_off",
             "no call was seen; if the program made any, it has overridden the switch: " +
                 setting.by_hand});
      }
      if (!set_by_us.contains(&setting) || subject.inherited) continue;
      const std::string meaning = setting.same_as.empty() ? "" : ", for " + setting.same_as;
      seen.notices.push_back({report.pid, "switch_set",
                              fmt::format("hookline set {}={}{}{}", setting.variable,
                                          setting.value_for(setting.file_name), meaning, cost)});
    } else if (std::erase_if(report.rows, is_silent) != 0) {
      seen.notices.push_back(
          {report.pid, name == "method" ? "methods_off" : "switch_off",
           fmt::format("{0} is off in this process: {1}, or use hookline run --events {0}{2}", name,
                       setting.by_hand, cost)});
    }
  }
}

}  // namespace hookline
