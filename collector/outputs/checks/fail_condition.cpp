#include "outputs/checks/fail_condition.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "base/time.h"
#include "model/stopped_time.h"

namespace hookline {
namespace {

// As in GNU tools and in -Xmx: G and GiB are powers of 1,024, and GB of 1,000. Case does not
// matter.
std::optional<double> bytes_in_unit(std::string_view typed) {
  std::string unit{typed};
  for (char& letter : unit)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (unit.empty() || unit == "b") return 1;
  const size_t prefix = std::string_view{"kmgt"}.find(unit[0]);
  const std::string_view ending = std::string_view{unit}.substr(1);
  if (prefix == std::string::npos ||
      !(ending.empty() || ending == "b" || ending == "i" || ending == "ib"))
    return std::nullopt;
  return std::pow(ending == "b" ? 1000 : 1024, prefix + 1);
}

class ConditionParser {
 public:
  explicit ConditionParser(std::string_view text)
      : rest_{trim(text)}, condition_{std::string{rest_}} {}

  FailCondition parse() {
    read_runtime();
    read_subject();
    read_relation();
    read_limit();
    return std::move(condition_);
  }

 private:
  using Measure = FailCondition::Measure;
  using Relation = FailCondition::Relation;
  using Basis = FailCondition::Basis;
  using Subject = FailCondition::Subject;

  static constexpr const char* measures =
      "count, rate, share, total, self, p1 to p99, max and sum(FIELD)";

  std::string_view take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return trim(taken);
  }

  bool take(std::string_view token) {
    rest_ = trim(rest_);
    return consume(rest_, token);
  }

  std::string_view take_name() { return take_until(" \t{(<>=!"); }

  void read_runtime() {
    const size_t end = rest_.find_first_of(":{(<>=!");
    if (end == std::string_view::npos || rest_[end] != ':') return;
    condition_.runtime = take_until(":");
    if (condition_.runtime.empty())
      throw UsageError{"a runtime comes before the colon, as in ruby:exception.count"};
    take(":");
    rest_ = trim(rest_);
  }

  void read_subject() {
    const std::string_view name = take_name();
    if (name.empty())
      throw UsageError{
          "write EVENT.MEASURE, a comparison and a value, such as 'gc_pause.p99 > 50ms'"};
    if (take("{")) {
      set_event(name);
      read_selector();
      if (!take("."))
        throw UsageError{"labels come before the measure, as in gc{{collector=G1*}}.p99"};
      read_measure(take_name());
      return;
    }
    const size_t dot = name.rfind('.');
    const std::string_view head = name.substr(0, dot);
    if (head == "lost") {
      read_loss(name.substr(head.size()));
    } else if (name == "stopped_fraction" || name == "gc_pause_fraction") {
      // As the JSON spells them.
      condition_.event = name.substr(0, name.rfind('_'));
      condition_.measure = Measure::share;
      is_fraction_ = true;
    } else if (dot == std::string_view::npos) {
      set_event(name);
      if (condition_.is_of_gauge())
        throw UsageError{"it names no measure; write {0}.max, {0}.min or {0}.last", name};
      throw UsageError{"it names no measure; write {0}.count, for example. There are {1}", name,
                       measures};
    } else {
      set_event(head);
      read_measure(name.substr(dot + 1));
    }
  }

  void set_event(std::string_view name) {
    condition_.event = name;
    if (is_glob(name)) throw UsageError{"an event cannot be a glob; give a condition for each"};
    const size_t dot = name.find('.');
    if (is_standard_gauge(name)) condition_.subject = Subject::gauge;
    if (is_standard_event(name) || is_standard_gauge(name) || name == stopped_time ||
        (dot != 0 && dot < name.size() - 1))
      return;
    std::vector<std::string> names{standard_events.begin(), standard_events.end()};
    names.insert(names.end(), {"lost", stopped_time, "stopped_fraction"});
    names.insert(names.end(), standard_gauges.begin(), standard_gauges.end());
    throw UsageError{
        "unknown event '{}'{}; the standard events are {}, the standard gauges are {}, and any "
        "other is provider.name",
        name, hint_at_nearest(name, names), fmt::join(standard_events, ", "),
        fmt::join(standard_gauges, ", ")};
  }

  void read_loss(std::string_view reason) {
    condition_.measure = Measure::lost;
    if (!consume(reason, ".") || reason == "count" || reason == "total") return;
    std::vector<std::string> reasons;
    reasons.reserve(loss_reasons.size());
    for (const LossReason& known : loss_reasons) reasons.emplace_back(known.name);
    if (std::ranges::count(reasons, reason) == 0) {
      throw UsageError{"unknown loss '{}'{}; there are {}", reason,
                       hint_at_nearest(reason, reasons), fmt::join(reasons, ", ")};
    }
    condition_.field = reason;
  }

  void read_selector() {
    constexpr const char* form = R"(write labels as {name=value, other="quoted, if need be"})";
    do {
      const std::string_view name = take_until("=!,}");
      if (name.empty() || !take("=") || take("~") || take("=")) throw UsageError{"{}", form};
      condition_.selector.emplace_back(name,
                                       take("\"") ? take_quoted() : std::string{take_until(",}")});
    } while (take(","));
    if (!take("}")) throw UsageError{"the labels lack their }}; {}", form};
  }

  std::string take_quoted() {
    std::string value;
    while (!consume(rest_, "\"")) {
      if (rest_.starts_with("\\\"") || rest_.starts_with("\\\\")) rest_.remove_prefix(1);
      if (rest_.empty()) throw UsageError{"a label's value lacks its closing quote"};
      value += rest_.front();
      rest_.remove_prefix(1);
    }
    return value;
  }

  // A name with a dot may be that of an event or of a gauge.
  [[nodiscard]] bool may_be_gauge() const {
    return condition_.is_of_gauge() || condition_.event.find('.') != std::string::npos;
  }

  void read_gauge_measure(std::string_view typed) {
    if (!may_be_gauge())
      throw UsageError{"only a gauge has a {}, and {} is an event; it has {}", typed,
                       condition_.event, measures};
    if (typed != "max" && typed != "min" && typed != "last") {
      throw UsageError{"a gauge has no measure '{}'{}; there are max, min and last", typed,
                       hint_at_nearest(typed, {"max", "min", "last"})};
    }
    condition_.subject = Subject::gauge;
    condition_.measure = typed == "max"   ? Measure::max
                         : typed == "min" ? Measure::min
                                          : Measure::last;
  }

  void read_measure(std::string_view typed) {
    if (condition_.is_of_gauge() || typed == "min" || typed == "last") {
      read_gauge_measure(typed);
      return;
    }
    constexpr std::array<std::pair<std::string_view, Measure>, 8> named{
        {{"count", Measure::count},
         {"rate", Measure::rate},
         {"share", Measure::share},
         {"total", Measure::total},
         {"seconds", Measure::total},
         {"self", Measure::self},
         {"max", Measure::max},
         {"sum", Measure::sum}}};
    std::string_view name = typed;
    // As the JSON spells them.
    if (constexpr std::string_view unit = "_seconds"; name.ends_with(unit))
      name.remove_suffix(unit.size());
    const auto* found =
        std::ranges::find(named, name, [](const auto& entry) { return entry.first; });
    const unsigned percent =
        name.starts_with('p') ? parse_integer<unsigned>(name.substr(1)).value_or(0) : 0;
    if (found != named.end()) {
      condition_.measure = found->second;
    } else if (percent >= 1 && percent <= 99) {
      condition_.measure = Measure::percentile;
      condition_.percent = percent;
    } else {
      throw UsageError{"unknown measure '{}'{}; there are {}{}", typed,
                       hint_at_nearest(name, {"count", "rate", "share", "total", "self", "p99",
                                              "p50", "max", "sum"}),
                       measures, may_be_gauge() ? ", and for a gauge max, min and last" : ""};
    }
    if (condition_.measure != Measure::sum) return;
    if (take("(")) condition_.field = take_until(")");
    if (condition_.field.empty() || !take(")"))
      throw UsageError{"a sum names its field, as in gc.sum(freed_bytes)"};
  }

  void read_relation() {
    constexpr std::array<std::pair<std::string_view, Relation>, 6> relations{
        {{">=", Relation::at_least},
         {"<=", Relation::at_most},
         {">", Relation::above},
         {"<", Relation::below},
         {"==", Relation::equal},
         {"!=", Relation::unequal}}};
    for (const auto& [token, relation] : relations) {
      if (!take(token)) continue;
      condition_.relation = relation;
      return;
    }
    if (rest_.empty())
      throw UsageError{
          "it has no comparison; put all of it in quotes, or the shell takes the > or <"};
    throw UsageError{"'{}' does not begin with >, >=, <, <=, == or !=", rest_};
  }

  void read_limit() {
    const bool is_negative = take("-");
    const bool is_signed = is_negative || take("+");
    const std::string_view amount = rest_ = trim(rest_);
    double number = 0;
    const auto [stop, error] = std::from_chars(amount.data(), amount.data() + amount.size(), number,
                                               std::chars_format::fixed);
    if (error != std::errc{} || !std::isfinite(number) || std::signbit(number)) refuse_limit();
    const std::string_view unit = trim(amount.substr(static_cast<size_t>(stop - amount.data())));
    if (condition_.measure == Measure::max && !condition_.is_of_gauge() && may_be_gauge())
      condition_.subject = subject_with_limit(number, unit);
    if (is_signed && unit == "%") {
      condition_.basis = Basis::ratio;
      condition_.limit = number / 100;
    } else {
      // Only these can themselves be negative.
      const bool has_sign = condition_.measure == Measure::sum ||
                            (condition_.is_of_gauge() && !is_standard_gauge(condition_.event));
      if (is_signed && !(is_negative && has_sign)) condition_.basis = Basis::difference;
      condition_.limit =
          condition_.is_of_time() ? time_in(number, unit) : number * scale_of(number, unit);
    }
    if (is_negative) condition_.limit = -condition_.limit;
  }

  // Events and gauges both have a `max`. That of an event is a time.
  [[nodiscard]] Subject subject_with_limit(double number, std::string_view unit) const {
    if (unit == "%" || (unit.empty() && number == 0)) return Subject::either;
    const bool is_level = is_in_bytes(condition_.event)
                              ? bytes_in_unit(unit).has_value()
                              : unit.empty() || unit == "k" || unit == "M" || unit == "G";
    return is_level ? Subject::gauge : Subject::event;
  }

  [[nodiscard]] bool is_of_bytes() const {
    return condition_.is_of_gauge() && is_in_bytes(condition_.event);
  }

  [[nodiscard]] double time_in(double number, std::string_view unit) const {
    try {
      if (unit == "min") return number * 60;
      if (number != 0) return seconds_of(parse_duration(rest_));
      if (!unit.empty()) parse_duration(fmt::format("1{}", unit));
      return 0;
    } catch (const UsageError&) {
      refuse_limit();
    }
  }

  [[nodiscard]] double scale_of(double number, std::string_view unit) const {
    if (number == 0 && unit.empty()) return 1;
    if (is_fraction_ && unit.empty() && number <= 1) return 1;
    if (is_of_bytes()) {
      if (const std::optional<double> bytes = bytes_in_unit(unit)) return *bytes;
      refuse_limit();
    }
    if (condition_.measure == Measure::share) {
      if (unit != "%") refuse_limit();
      return 0.01;
    }
    const double scale = consume(unit, "k")   ? 1e3
                         : consume(unit, "M") ? 1e6
                         : consume(unit, "G") ? 1e9
                                              : 1;
    if (condition_.measure != Measure::rate) {
      if (unit.empty()) return scale;
    } else if (unit == "/s") {
      return scale;
    } else if (unit == "/min" || unit == "/m") {
      return scale / 60;
    } else if (unit == "/h") {
      return scale / 3600;
    }
    refuse_limit();
  }

  [[noreturn]] void refuse_limit() const {
    const char* wanted = "a number, such as 100 or 2.5k";
    if (condition_.is_of_time()) wanted = "a time with its unit, such as 50ms or 1.5s";
    if (condition_.measure == Measure::rate) wanted = "a rate, such as 100/s, 5/min or 2/h";
    if (condition_.measure == Measure::share) wanted = "a share of the time, such as 5%";
    if (condition_.is_of_time() && condition_.measure == Measure::max && may_be_gauge())
      wanted = "a time such as 50ms for an event, a number or a size for a gauge";
    if (is_of_bytes()) wanted = "a size, such as 512M, 1.5G or 2GB";
    if (rest_.find("&&") != rest_.npos || rest_.find("||") != rest_.npos ||
        rest_.find_first_of("<>") != rest_.npos)
      throw UsageError{"it takes one comparison; repeat --fail-if for more"};
    throw UsageError{
        "{}; it must be {}, or between two reports a change such as +10%",
        rest_.empty() ? "the value is missing" : fmt::format("'{}' is no value for it", rest_),
        wanted};
  }

  std::string_view rest_;
  FailCondition condition_;
  bool is_fraction_ = false;  // its value may be 0.05 as well as 5%
};

}  // namespace

bool FailCondition::is_of_time() const {
  return measure == Measure::total || measure == Measure::self || measure == Measure::percentile ||
         (measure == Measure::max && !is_of_gauge());
}

bool has_label(const Labels& labels, const Labels::value_type& wanted) {
  return std::ranges::any_of(labels, [&wanted](const auto& label) {
    return label.first == wanted.first &&
           (label.second == wanted.second || glob_matches(wanted.second, label.second));
  });
}

bool FailCondition::selects(const Labels& labels) const {
  return std::ranges::all_of(selector,
                             [&labels](const auto& wanted) { return has_label(labels, wanted); });
}

bool FailCondition::is_about(std::string_view row_name) const {
  return event == stopped_time ? is_pause(kind_of(row_name)) : event == row_name;
}

std::optional<std::uint64_t> FailCondition::losses_in(const Losses& lost) const {
  for (const LossReason& reason : loss_reasons) {
    if (field == reason.name) return reason.count_in(lost);
  }
  return lost.total();
}

std::optional<bool> FailCondition::holds_between(double least, double most) const {
  const bool holds = holds_for(least);
  if (holds_for(most) != holds || holds_for(std::min(std::max(limit, least), most)) != holds)
    return std::nullopt;
  return holds;
}

bool FailCondition::holds_for(double figure) const {
  // 11 ms is exactly 10% more than 10 ms, whatever the doubles say.
  const bool is_equal = std::abs(figure - limit) <= 1e-13 * std::abs(limit);
  switch (relation) {
    case Relation::above: return !is_equal && figure > limit;
    case Relation::at_least: return is_equal || figure > limit;
    case Relation::below: return !is_equal && figure < limit;
    case Relation::at_most: return is_equal || figure < limit;
    case Relation::equal: return is_equal;
    case Relation::unequal: break;
  }
  return !is_equal;
}

std::string hint_at_nearest(std::string_view typed, const std::vector<std::string>& names) {
  const auto nearest = word_meant(typed, names);
  return nearest ? fmt::format(" (did you mean '{}'?)", *nearest) : "";
}

FailCondition parse_fail_condition(std::string_view text) {
  try {
    return ConditionParser{text}.parse();
  } catch (const UsageError& error) {
    throw UsageError{"bad condition '{}': {}", text, error.what()};
  }
}

}  // namespace hookline
