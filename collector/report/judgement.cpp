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

namespace hookline {
namespace {

using Asked = FailCondition::Measure;

// A condition's measure in one process.
struct Measured {
  enum class Kind : std::uint8_t {
    known,
    at_least,    // more may have happened unseen
    no_event,    // it was watched and did not occur; the value is 0
    no_row,      // it occurred, but not with these labels; the value is 0
    unknown,     // the report cannot tell
    misfit,      // the process's event has no such measure or label
    not_watched  // the process does not have the event
  };

  Kind kind;
  double value = 0;
  std::string why{};  // unless it is known
};

using Found = Measured::Kind;

template <typename Names>
std::string offer(const std::string& typed, const Names& names) {
  const std::string nearest = hint_at_nearest(typed, {names.begin(), names.end()});
  return nearest.empty() && !names.empty() && names.size() <= 12
             ? fmt::format(" (there is {})", fmt::join(names, ", "))
             : nearest;
}

bool has_label(const Row& row, const std::pair<std::string, std::string>& wanted) {
  return std::ranges::any_of(row.labels, [&wanted](const auto& label) {
    return label.first == wanted.first &&
           (label.second == wanted.second || glob_matches(wanted.second, label.second));
  });
}

Measured explain_no_row(const FailCondition& condition, std::span<const Row> rows) {
  std::map<std::string, std::set<std::string>> values;
  for (const Row& row : rows) {
    for (const auto& [name, value] : row.labels) values[name].insert(value);
  }
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const auto& [name, unused] : values) names.push_back(name);
  std::string hint;
  for (const auto& [name, value] : condition.selector) {
    if (!values.contains(name)) {
      return {Found::misfit, 0,
              fmt::format("{} has no label '{}'{}", condition.event, name,
                          name == "class" ? " (record it with --classes)" : offer(name, names))};
    }
    if (hint.empty() && !values[name].contains(value)) hint = offer(value, values[name]);
  }
  return {Found::no_row, 0, fmt::format("no {} had these labels{}", condition.event, hint)};
}

Measured measure_sum(const FailCondition& condition, const Row& total) {
  if (const auto sum = total.sums.find(condition.field); sum != total.sums.end())
    return {Found::known, static_cast<double>(sum->second)};
  std::vector<std::string> fields;
  fields.reserve(total.sums.size());
  for (const auto& [field, sum] : total.sums) fields.push_back(field);
  return {Found::misfit, 0,
          fmt::format("{} has no sum '{}'{}", condition.event, condition.field,
                      offer(condition.field, fields))};
}

Measured measure_rows(const FailCondition& condition, std::span<const Row> rows, double seconds) {
  const Row total = sum_of_rows(rows);
  const RowFigures figures = figures_of_sum(rows, seconds);
  const auto known = [](const std::optional<double>& value, const char* why_not) {
    return value ? Measured{Found::known, *value} : Measured{Found::unknown, 0, why_not};
  };
  const char* const no_watch = "it was watched for no time";
  if (condition.measure == Asked::count) return {Found::known, static_cast<double>(total.count)};
  if (condition.measure == Asked::rate) return known(figures.rate, no_watch);
  if (condition.measure == Asked::sum) return measure_sum(condition, total);
  if (!total.durations)
    return {Found::misfit, 0, condition.event + " has no duration; test its count or its rate"};
  if (condition.measure == Asked::self && !total.self_ns)
    return {Found::misfit, 0, condition.event + " has no self time; test its total"};
  if (total.count == 0) return {Found::known};
  if (!figures.max_seconds) return {Found::unknown, 0, "none of its spans was timed"};
  if (condition.measure == Asked::max) return {Found::known, *figures.max_seconds};
  if (condition.measure == Asked::self) return known(figures.self_seconds, "");
  if (condition.measure == Asked::percentile) {
    return known(total.durations->percentile(condition.percent),
                 "the report has no histograms, so it knows only p50 and p99 of single rows; pick "
                 "one by its labels, test max, or record it anew");
  }
  if (condition.measure == Asked::share && figures.seconds) return known(figures.share, no_watch);
  return known(figures.seconds,
               "one method's total includes another's; test self, or pick one with {method=NAME}");
}

// Whatever was not seen could only have added to a count, a total or a maximum.
Measured as_partial(const FailCondition& condition, const Measured& measured, std::string why) {
  const bool only_grows = condition.measure != Asked::rate && condition.measure != Asked::share &&
                          condition.measure != Asked::sum && condition.measure != Asked::percentile;
  return {only_grows && measured.kind == Found::known ? Found::at_least : Found::unknown,
          measured.value, std::move(why)};
}

Measured measure(const FailCondition& condition, std::span<const Row> all, double seconds) {
  const std::vector<std::span<const Row>> events = rows_by_event(all);
  const auto event = std::ranges::find(
      events, condition.event, [](auto rows) -> auto& { return rows[0].name; });
  if (event == events.end()) return {Found::not_watched};
  const Row total = sum_of_rows(*event);
  Measured measured = measure_rows(condition, *event, seconds);
  if (measured.kind == Found::misfit) return measured;

  const auto is_selected = [&condition](const Row& row) {
    return std::ranges::all_of(condition.selector,
                               [&row](const auto& label) { return has_label(row, label); });
  };
  std::vector<Row> rows;
  std::ranges::copy_if(*event, std::back_inserter(rows), is_selected);
  if (total.count == 0 && condition.event == "method")
    return {Found::unknown, 0,
            "no call at all was seen, so the runtime's switch may have been off"};
  if (total.count == 0) {
    measured = {Found::no_event, 0, fmt::format("no {} occurred", condition.event)};
  } else if (rows.empty()) {
    measured = explain_no_row(condition, *event);
    if (measured.kind == Found::misfit) return measured;
  } else if (!condition.selector.empty()) {
    measured = measure_rows(condition, rows, seconds);
  }

  // A share of the time is a fair sample for a percentile.
  if (total.observed_fraction &&
      (condition.measure != Asked::percentile || measured.kind != Found::known)) {
    return as_partial(
        condition, measured,
        fmt::format("it was observed for only {} of the time; record it with --max-overhead off",
                    format_share(*total.observed_fraction)));
  }
  if (std::ranges::any_of(*event, [&](const Row& row) {
        return has_label(row, {"overflow", "true"}) && !is_selected(row);
      }))
    return as_partial(condition, measured,
                      "its overflow row may hold more with these labels; raise --max-rows");
  return measured;
}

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
