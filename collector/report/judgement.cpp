#include "report/judgement.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.h"
#include "base/time.h"
#include "report/call_tree.h"
#include "report/cells.h"
#include "report/figures.h"
#include "report/measuring.h"

namespace hookline {
namespace {

std::string show_measure(const FailCondition& condition, double value) {
  if (condition.is_of_time()) return format_seconds(value);
  if (condition.measure == Asked::rate) return format_per_second(value);
  if (condition.measure == Asked::share) return format_share(value);
  return std::abs(value) < 9e18 ? with_commas(std::llround(value)) : fmt::format("{:.3g}", value);
}

double count_losses(const FailCondition& condition, const Losses& lost) {
  for (const auto& [reason, count] : loss_reasons) {
    if (condition.field == reason) return static_cast<double>(lost.*count);
  }
  return static_cast<double>(lost.total());
}

// Gathers what is found in each process, and words the outcome.
class Hearing {
 public:
  explicit Hearing(const FailCondition& condition) : condition_{condition} {}

  void test(double figure, std::string account) {
    if (condition_.holds_for(figure)) {
      failures_.push_back(std::move(account));
      return;
    }
    const double margin = std::abs(figure - condition_.limit);
    if (passes_++ != 0 && margin >= least_margin_) return;
    least_margin_ = margin;
    closest_ = std::move(account);
  }

  void pass(std::string account) {
    if (passes_++ == 0) closest_ = std::move(account);
  }

  void cannot_tell(std::string why) { doubts_.push_back(std::move(why)); }

  // It matters only if nothing at all can be judged, and is otherwise a remark.
  void leave_out(std::string why) { left_out_.push_back(std::move(why)); }

  void note_events(std::span<const Row> rows) {
    for (const auto event : rows_by_event(rows)) events_.insert(event[0].name);
  }

  void note_losses(const Losses& lost) {
    note_uncounted(capped_sum(lost.map_full, lost.unreadable_string));
  }

  void note_uncounted(std::uint64_t events) { uncounted_ = capped_sum(uncounted_, events); }

  // Those which say that a process, or a part of its life, went unwatched.
  void note_notices(const std::vector<Notice>& notices) {
    constexpr std::array codes{
        "attach_failed",    "bad_lane",      "bad_note",      "children_not_counted",
        "late_attach",      "missing_probe", "no_probes",     "not_held",
        "processes_missed", "site_skipped",  "still_running", "unreadable_file"};
    for (const Notice& notice : notices) {
      if (std::ranges::count(codes, notice.code) != 0) blind_spots_.insert(notice.code);
    }
  }

  Judgement conclude() {
    Judgement judgement;
    if (failures_.empty() && passes_ == 0) {
      doubts_.insert(doubts_.end(), left_out_.begin(), left_out_.end());
      left_out_.clear();
      if (doubts_.empty()) cannot_tell(explain_absence());
    }
    add_lines(judgement, "failed", failures_);
    add_lines(judgement, "cannot judge", doubts_);
    if (!failures_.empty())
      judgement.outcome = Judgement::Outcome::failed;
    else if (!doubts_.empty())
      judgement.outcome = Judgement::Outcome::unjudged;
    if (judgement.outcome != Judgement::Outcome::passed) return judgement;

    if (passes_ > 1) closest_ += fmt::format(", the closest of {}", with_commas(passes_));
    if (uncounted_ != 0) {
      closest_ += fmt::format("; but {} events were lost uncounted, which 'lost > 0' would fail on",
                              with_commas(uncounted_));
    }
    if (!blind_spots_.empty())
      closest_ +=
          fmt::format("; not all was watched, see the notice {}", fmt::join(blind_spots_, ", "));
    add_lines(judgement, "passed", {closest_});
    add_lines(judgement, "left out of", left_out_);
    return judgement;
  }

 private:
  static constexpr size_t max_lines_of_a_kind = 10;

  [[nodiscard]] std::string explain_absence() const {
    if (events_.empty()) return "the report has no events at all";
    if (condition_.event == "method") return "methods were not watched; record them with --methods";
    return fmt::format("no process was watched for {}{}", condition_.event,
                       offer(condition_.event, events_));
  }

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
  std::set<std::string> events_;
  std::set<std::string> blind_spots_;
  size_t passes_ = 0;
  double least_margin_ = HUGE_VAL;
  std::string closest_;
  std::uint64_t uncounted_ = 0;
};

void hear_losses(const FailCondition& condition, const Snapshot& snapshot, Hearing& hearing) {
  const double lost = count_losses(condition, snapshot.lost());
  std::string account = show_measure(condition, lost) + " lost";
  const auto lost_in = [&condition](const ProcessReport& process) {
    return count_losses(condition, process.lost);
  };
  const auto worst = std::ranges::max_element(snapshot.processes, {}, lost_in);
  if (worst != snapshot.processes.end() && lost_in(*worst) != 0) {
    account += fmt::format(", {} of them in {}", show_measure(condition, lost_in(*worst)),
                           process_frame(*worst));
  }
  hearing.test(lost, account);
}

void hear_process(const FailCondition& condition, const ProcessReport& process, Hearing& hearing) {
  const Measured measured = measure(condition, process.rows, process.seconds);
  const std::string why = fmt::format("in {}, {}", process_frame(process), measured.why);
  const std::string account =
      fmt::format("{} in {}", show_measure(condition, measured.value), process_frame(process));
  const bool needs_spans =
      condition.measure == Asked::percentile || condition.measure == Asked::max;
  const bool is_upper_limit = condition.relation == FailCondition::Relation::above ||
                              condition.relation == FailCondition::Relation::at_least;
  const bool is_lower_limit = condition.relation == FailCondition::Relation::below ||
                              condition.relation == FailCondition::Relation::at_most;
  switch (measured.kind) {
    case Found::known: hearing.test(measured.value, account); break;
    case Found::at_least:
      if (condition.holds_for(measured.value) ? is_upper_limit : is_lower_limit) {
        hearing.test(measured.value, "at least " + account);
      } else {
        hearing.cannot_tell(why);
      }
      break;
    case Found::no_event: needs_spans ? hearing.pass(why) : hearing.test(0, why); break;
    case Found::no_row:
      // Whoever limits a time expects the row to be there. Whoever limits a count may hope not.
      condition.is_of_time() || condition.measure == Asked::share ? hearing.leave_out(why)
                                                                  : hearing.test(0, why);
      break;
    case Found::unknown: hearing.cannot_tell(why); break;
    case Found::misfit: hearing.leave_out(why); break;
    case Found::not_watched: hearing.note_events(process.rows); return;
  }
  hearing.note_losses(process.lost);
}

void hear_change(const FailCondition& condition, double before, double after,
                 const std::string& where, Hearing& hearing) {
  const double ratio = relative_change(before, after);
  hearing.test(condition.basis == FailCondition::Basis::ratio ? ratio : after - before,
               fmt::format("{} became {} ({}){}", show_measure(condition, before),
                           show_measure(condition, after), format_change(ratio), where));
}

void hear_pair(const FailCondition& condition, const ComparedProcess& process, Hearing& hearing) {
  const ProcessGroup& latest = process.latest();
  const std::string where = fmt::format("in {} ({})", latest.command, latest.runtime);
  const auto measure_side = [&](const std::optional<ProcessGroup>& group) {
    if (!group) return Measured{Found::not_watched};
    hearing.note_events(group->rows);
    return measure(condition, group->rows, group->seconds);
  };
  const Measured before = measure_side(process.before);
  const Measured after = measure_side(process.after);
  const auto both_are = [&](Found kind) { return before.kind == kind && after.kind == kind; };
  if (both_are(Found::not_watched)) return;
  if (!process.before || !process.after) {
    hearing.leave_out(fmt::format("{} ({}) ran only {}", latest.command, latest.runtime,
                                  process.before ? "before" : "after"));
    return;
  }
  if (both_are(Found::misfit) || both_are(Found::no_row)) {
    hearing.leave_out(fmt::format("{}, {}", where, after.why));
    return;
  }
  for (const auto& [side, when] : {std::pair{&before, "before"}, std::pair{&after, "after"}}) {
    if (side->kind == Found::known || side->kind == Found::no_event || side->kind == Found::no_row)
      continue;
    hearing.cannot_tell(fmt::format(
        "{} {}, {}", where, when,
        side->kind == Found::not_watched ? condition.event + " was not watched" : side->why));
    return;
  }
  hearing.note_losses(process.before->lost);
  hearing.note_losses(process.after->lost);
  hear_change(condition, before.value, after.value, fmt::format(" {}", where), hearing);
}

}  // namespace

Judgement judge(const FailCondition& condition, const Snapshot& snapshot) {
  Hearing hearing{condition};
  if (condition.measure == Asked::lost) {
    hear_losses(condition, snapshot, hearing);
  } else {
    hearing.note_uncounted(snapshot.lost_by_nobody.total());
    hearing.note_notices(snapshot.notices);
    for (const ProcessReport& process : snapshot.processes)
      hear_process(condition, process, hearing);
  }
  return hearing.conclude();
}

Judgement judge(const FailCondition& condition, const Comparison& comparison) {
  Hearing hearing{condition};
  if (condition.measure == Asked::lost) {
    hear_change(condition, count_losses(condition, comparison.before.lost),
                count_losses(condition, comparison.after.lost), "", hearing);
  } else {
    hearing.note_notices(comparison.before.notices);
    hearing.note_notices(comparison.after.notices);
    for (const ComparedProcess& process : comparison.processes)
      hear_pair(condition, process, hearing);
  }
  return hearing.conclude();
}

}  // namespace hookline
