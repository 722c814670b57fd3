#include "outputs/checks/judgement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/time.h"
#include "model/call_tree.h"
#include "model/figures.h"
#include "model/stopped_time.h"
#include "outputs/checks/inquiry.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

std::string show_measure(const FailCondition& condition, double value) {
  if (condition.is_of_time()) return format_seconds(value);
  if (condition.measure == Asked::rate) return format_per_second(value);
  if (condition.measure == Asked::share) return format_share(value);
  if (std::abs(value) >= 9e18) return fmt::format("{:.3g}", value);
  return condition.is_of_gauge() ? format_level(condition.event, std::llround(value))
                                 : with_commas(std::llround(value));
}

// Tells a gauge from the others that the condition selects: "pool=eden of ".
std::string name_part(const Labels& labels) {
  std::string text;
  for (const auto& [name, value] : labels) text += fmt::format("{}={} ", name, value);
  return text.empty() ? "" : text + "of ";
}

// The figure that the table shows, if nothing is missing from it.
std::optional<double> whole_figure(const Measured& measured) {
  if (measured.is_rounded) return measured.seen;
  return measured.least == measured.most ? std::optional{measured.least} : std::nullopt;
}

std::string show_range(const FailCondition& condition, const Measured& measured) {
  if (const auto figure = whole_figure(measured)) return show_measure(condition, *figure);
  const std::string least = show_measure(condition, measured.least);
  if (std::isinf(measured.most)) return "at least " + least;
  return fmt::format("{} to {}", least, show_measure(condition, measured.most));
}

std::string show_doubt(const FailCondition& condition, const Measured& measured) {
  if (!measured.seen) return measured.why;
  return fmt::format("what was seen gives {}, but {}", show_measure(condition, *measured.seen),
                     measured.why);
}

// Gathers what is found in each process, and words the outcome.
class Hearing {
 public:
  explicit Hearing(const FailCondition& condition) : condition_{condition} {}

  // Returns false if the condition holds for only a part of the range.
  bool test(double least, double most, std::string account) {
    const std::optional<bool> holds = condition_.holds_between(least, most);
    if (!holds) return false;
    if (*holds) {
      failures_.push_back(std::move(account));
      return true;
    }
    const double margin =
        std::min(std::abs(least - condition_.limit), std::abs(most - condition_.limit));
    if (passes_++ == 0 || margin < least_margin_) {
      least_margin_ = margin;
      closest_ = std::move(account);
    }
    return true;
  }

  // In a process where the event never occurred, no span is too long or too short.
  void test_idle(std::string account) {
    ++idle_;
    if (condition_.measure != Asked::percentile && condition_.measure != Asked::max)
      test(0, 0, std::move(account));
    else if (passes_++ == 0)
      closest_ = std::move(account);
  }

  void cannot_tell(std::string why) { doubts_.push_back(std::move(why)); }

  // It matters only if nothing at all can be judged, and is otherwise a remark.
  void leave_out(std::string why) { left_out_.push_back(std::move(why)); }

  // `when` begins each line.
  void note_unseen(const Inquiry& inquiry, const std::string& when = "") {
    // The range of the losses has already taken them in.
    if (condition_.measure != Asked::lost) {
      for (const std::string& why : inquiry.unseen()) unseen_.push_back(when + why);
    }
    for (const std::string& what : inquiry.set_aside()) set_aside_.push_back(when + what);
  }

  Judgement conclude(const Inquiry& inquiry) {
    Judgement judgement;
    if (!failures_.empty()) {
      judgement.outcome = Judgement::Outcome::failed;
      add_lines(judgement, "failed", failures_);
      return judgement;
    }
    // A doubt about a process most often gives the same reason.
    if (!doubts_.empty()) unseen_.clear();
    // An idle process does not show that the labels are spelled right.
    if (passes_ == idle_) doubts_.insert(doubts_.end(), left_out_.begin(), left_out_.end());
    if (passes_ == 0 && doubts_.empty()) cannot_tell(inquiry.explain_absence());
    doubts_.insert(doubts_.end(), unseen_.begin(), unseen_.end());
    if (!doubts_.empty()) {
      judgement.outcome = Judgement::Outcome::unjudged;
      add_lines(judgement, "cannot judge", doubts_);
      return judgement;
    }
    if (passes_ > 1) closest_ += fmt::format(", the closest of {}", with_commas(passes_));
    add_lines(judgement, "passed", {closest_});
    left_out_.insert(left_out_.end(), set_aside_.begin(), set_aside_.end());
    add_lines(judgement, "left out of", left_out_);
    return judgement;
  }

 private:
  static constexpr size_t max_lines_of_a_kind = 10;

  void add_lines(Judgement& judgement, const char* verb,
                 const std::vector<std::string>& accounts) const {
    for (size_t at = 0; at < std::min(accounts.size(), max_lines_of_a_kind + 1); ++at) {
      judgement.lines.push_back(
          fmt::format("{} '{}': {}", verb, condition_.text,
                      at < max_lines_of_a_kind
                          ? accounts[at]
                          : fmt::format("and {} more", with_commas(accounts.size() - at))));
    }
  }

  const FailCondition& condition_;
  std::vector<std::string> failures_;
  std::vector<std::string> doubts_;
  std::vector<std::string> left_out_;
  std::vector<std::string> unseen_;
  std::vector<std::string> set_aside_;
  size_t passes_ = 0;
  size_t idle_ = 0;  // of those
  double least_margin_ = HUGE_VAL;
  std::string closest_;
};

Watched as_watched(const ProcessReport& process) {
  return {process.runtime, {&process.pid, 1},     process.rows,   process.seconds,
          process.lost,    process.has_vm_pauses, process.gauges, polled_stopped_ns(process)};
}

Watched as_watched(const ProcessGroup& group) {
  return {group.runtime,        group.pids,
          group.rows,           group.seconds,
          group.lost,           group.has_vm_pauses,
          group.gauges,         group.polled_stopped_ns,
          group.partial_gauges, group.is_stopped_time_whole};
}

// A name that may be an event's or a gauge's is a gauge's if the report has such a gauge.
void settle_subject(FailCondition& condition, const Evidence& evidence) {
  for (const Watched& process : evidence.processes) {
    if (condition.subject == FailCondition::Subject::either &&
        std::ranges::count(process.gauges, condition.event, &Gauge::name) != 0)
      condition.subject = FailCondition::Subject::gauge;
  }
}

void hear_losses(const FailCondition& condition, const Snapshot& snapshot, const Inquiry& inquiry,
                 Hearing& hearing) {
  const Measured lost = inquiry.measure_losses();
  std::string account = show_range(condition, lost) + " lost";
  const auto lost_in = [&](const ProcessReport& process) {
    if (!inquiry.concerns(as_watched(process))) return 0.0;
    return static_cast<double>(condition.losses_in(process.lost).value_or(0));
  };
  const auto worst = std::ranges::max_element(snapshot.processes, {}, lost_in);
  if (worst != snapshot.processes.end() && lost_in(*worst) != 0) {
    account += fmt::format(", {} of them in {}", show_measure(condition, lost_in(*worst)),
                           process_frame(*worst));
  }
  if (!hearing.test(lost.least, lost.most, account))
    hearing.cannot_tell("more may be lost than was counted: " + lost.why);
}

void hear_process(const FailCondition& condition, const std::string& name, const Measured& measured,
                  Hearing& hearing) {
  const std::string why = fmt::format("in {}, {}", name, show_doubt(condition, measured));
  switch (measured.kind) {
    case Found::figure:
      if (!hearing.test(measured.least, measured.most,
                        fmt::format("{} in {}", show_range(condition, measured), name)))
        hearing.cannot_tell(why);
      break;
    case Found::no_event: hearing.test_idle(why); break;
    case Found::no_row:
      // Whoever limits a time expects the row to be there. Whoever limits a count may hope not.
      if (condition.is_of_time() || condition.measure == Asked::share)
        hearing.leave_out(why);
      else
        hearing.test(0, 0, why);
      break;
    case Found::unknown: hearing.cannot_tell(why); break;
    case Found::not_watched: break;
  }
}

void hear_change(const FailCondition& condition, const Measured& before, const Measured& after,
                 const std::string& where, Hearing& hearing) {
  const auto change = [&condition](double first, double second) {
    if (condition.basis == FailCondition::Basis::difference) return second - first;
    return std::isinf(first) ? -1 : relative_change(first, second);
  };
  const std::optional<double> from = whole_figure(before);
  const std::optional<double> to = whole_figure(after);
  const bool has_range = before.kind != Found::unknown && after.kind != Found::unknown &&
                         std::isfinite(before.least) && std::isfinite(after.least);
  const std::string ratio =
      from && to ? fmt::format(" ({})", format_change(relative_change(*from, *to))) : "";
  if (has_range && hearing.test(change(before.most, after.least), change(before.least, after.most),
                                fmt::format("{} became {}{}{}", show_range(condition, before),
                                            show_range(condition, after), ratio, where)))
    return;
  for (const auto& [side, when] : {std::pair{&before, "before"}, std::pair{&after, "after"}}) {
    if (side->kind == Found::unknown || side->least != side->most)
      hearing.cannot_tell(fmt::format("{}{}{}, {}", trim(where), where.empty() ? "" : " ", when,
                                      show_doubt(condition, *side)));
  }
}

// A process that went unseen may have had this command, and is then missing from the sum.
std::map<Labels, Measured> measure_group(const Inquiry& inquiry,
                                         const std::optional<ProcessGroup>& group) {
  if (!group || !inquiry.concerns(as_watched(*group))) return {{Labels{}, {Found::not_watched}}};
  return inquiry.measure_in(as_watched(*group),
                            inquiry.unseen().empty() ? "" : inquiry.unseen().front());
}

void hear_pair(const FailCondition& condition, const ComparedProcess& process, const Labels& part,
               Measured before, Measured after, Hearing& hearing) {
  const std::string name =
      fmt::format("{}{} ({})", name_part(part), process.latest().name(), process.latest().runtime);
  const auto both_are = [&](Found kind) { return before.kind == kind && after.kind == kind; };
  if (both_are(Found::not_watched)) return;
  if (!process.before || !process.after) {
    const std::string why =
        fmt::format("{} ran only {}", name, process.before ? "before" : "after");
    // A process that is gone can have made nothing grow.
    if (process.before && condition.holds_between(-HUGE_VAL, 0) == false)
      hearing.leave_out(why);
    else
      hearing.cannot_tell(why + "; compare runs of the same commands");
    return;
  }
  if (both_are(Found::no_row)) {
    hearing.leave_out(fmt::format("in {}, {}", name, after.why));
    return;
  }
  for (Measured* side : {&before, &after}) {
    if (side->kind == Found::not_watched)
      *side = {Found::unknown, condition.event + " was not watched; record both runs alike"};
  }
  hear_change(condition, before, after, " in " + name, hearing);
}

// Pairs the figures by their labels. A side that has no figure at all gives its reason for each.
void hear_pairs(const FailCondition& condition, const ComparedProcess& process,
                const std::map<Labels, Measured>& before, const std::map<Labels, Measured>& after,
                Hearing& hearing) {
  std::set<Labels> parts;
  for (const auto* side : {&before, &after}) {
    for (const auto& [labels, measured] : *side) parts.insert(labels);
  }
  if (parts.size() > 1) parts.erase(Labels{});
  for (const Labels& part : parts) {
    const auto find = [&part](const std::map<Labels, Measured>& side) {
      const auto found = side.contains(part) ? side.find(part) : side.find({});
      return found == side.end() ? Measured{Found::not_watched} : found->second;
    };
    hear_pair(condition, process, part, find(before), find(after), hearing);
  }
}

Evidence evidence_of(const Comparison& comparison, const ComparedReport& report,
                     std::optional<ProcessGroup> ComparedProcess::*side) {
  Evidence evidence{{}, report.blind_spots, report.method_filters, report.lost_by_nobody};
  for (const ComparedProcess& process : comparison.processes) {
    if (const std::optional<ProcessGroup>& group = process.*side)
      evidence.processes.push_back(as_watched(*group));
  }
  return evidence;
}

}  // namespace

Judgement judge(FailCondition condition, const Snapshot& snapshot) {
  const std::vector<BlindSpot> spots = find_blind_spots(snapshot);
  Evidence evidence{{}, spots, snapshot.method_filters, snapshot.lost_by_nobody};
  for (const ProcessReport& process : snapshot.processes)
    evidence.processes.push_back(as_watched(process));
  settle_subject(condition, evidence);
  const Inquiry inquiry{condition, std::move(evidence)};

  Hearing hearing{condition};
  if (condition.measure == Asked::lost) {
    hear_losses(condition, snapshot, inquiry, hearing);
  } else {
    for (const ProcessReport& process : snapshot.processes) {
      if (!inquiry.concerns(as_watched(process))) continue;
      for (const auto& [part, measured] : inquiry.measure_in(as_watched(process)))
        hear_process(condition, name_part(part) + process_frame(process), measured, hearing);
    }
  }
  hearing.note_unseen(inquiry);
  return hearing.conclude(inquiry);
}

Judgement judge(FailCondition condition, const Comparison& comparison) {
  Evidence earlier = evidence_of(comparison, comparison.before, &ComparedProcess::before);
  Evidence later = evidence_of(comparison, comparison.after, &ComparedProcess::after);
  settle_subject(condition, earlier);
  settle_subject(condition, later);
  const Inquiry before{condition, std::move(earlier)};
  const Inquiry after{condition, std::move(later)};
  Hearing hearing{condition};
  if (condition.measure == Asked::lost) {
    hear_change(condition, before.measure_losses(), after.measure_losses(), "", hearing);
  } else {
    if (kind_of(condition.event) == EventKind::method &&
        comparison.before.method_filters != comparison.after.method_filters &&
        condition.selector.empty())
      hearing.cannot_tell("the two runs kept different methods; record both with one --filter");
    for (const ComparedProcess& process : comparison.processes) {
      hear_pairs(condition, process, measure_group(before, process.before),
                 measure_group(after, process.after), hearing);
    }
  }
  hearing.note_unseen(before, "before, ");
  hearing.note_unseen(after, "after, ");
  return hearing.conclude(after);
}

}  // namespace hookline
