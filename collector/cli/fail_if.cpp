#include "cli/fail_if.h"

#include <algorithm>

#include "base/error.h"
#include "model/stopped_time.h"
#include "outputs/checks/judgement.h"

namespace hookline {

FailIf::FailIf(const OutputOptions& options, bool has_two_reports) {
  for (const std::string& text : options.fail_if) {
    conditions_.push_back(parse_fail_condition(text));
    if (conditions_.back().basis != FailCondition::Basis::value && !has_two_reports) {
      throw UsageError{
          "bad condition '{}': a value with a sign is a change, which takes two reports; drop the "
          "sign, or use hookline report BEFORE.json AFTER.json",
          text};
    }
  }
}

FailIf::FailIf(const ReportOptions& options) : FailIf{options.outputs, options.paths.size() > 1} {}

FailIf::FailIf(const TraceOptions& options) : FailIf{options.outputs, false} {
  const Selection& selection = options.selection;
  const std::vector<std::string> kinds_of_pause{"gc_pause", "vm_pause"};
  for (const FailCondition& condition : conditions_) {
    const std::string& event = condition.event;
    if (event.empty() || condition.is_of_gauge()) continue;
    for (const std::string& name : event == stopped_time ? kinds_of_pause : std::vector{event}) {
      // The name may yet turn out to be a gauge's, which comes with its hook.
      const std::string hook =
          std::ranges::count(name, '.') == 2 ? name.substr(0, name.rfind('.')) : "";
      if (selection.wants(
              {.runtime = "", .name = name, .hot = is_hot(kind_of(name)), .gauge_of = hook}))
        continue;
      throw UsageError{"bad condition '{}': {} would not be watched; add {}", condition.text, name,
                       kind_of(name) == EventKind::method ? "--methods" : "it to --events"};
    }
    if (is_class_event(kind_of(event)) && !selection.classes &&
        std::ranges::count(condition.selector, "class", &Labels::value_type::first) != 0)
      throw UsageError{"bad condition '{}': classes would not be named; add --classes",
                       condition.text};
  }
}

int FailIf::exit_status(const Snapshot& snapshot, const Comparison* comparison) const {
  int status = 0;
  for (const FailCondition& condition : conditions_) {
    const Judgement judgement =
        comparison != nullptr && condition.basis != FailCondition::Basis::value
            ? judge(condition, *comparison)
            : judge(condition, snapshot);
    for (const std::string& line : judgement.lines) say(line);
    if (judgement.outcome != Judgement::Outcome::passed) status = 1;
  }
  return status;
}

}  // namespace hookline
