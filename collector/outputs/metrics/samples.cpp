#include "outputs/metrics/samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "model/stopped_time.h"

namespace hookline {
namespace {

constexpr std::string_view prefix = "hookline_";

std::string identifier(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return std::isalnum(byte) == 0; }, '_');
  return text;
}

bool is_taken(const std::string& name) {
  return name == "le" || name == "job" || name == "instance" || name == "quantile" ||
         name.empty() || name.starts_with("__") ||
         std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
         std::ranges::count(process_labels, name) != 0;
}

Labels labels_of(const Labels& fields, bool of_method) {
  Labels labels;
  for (const auto& [field, value] : fields) {
    std::string name = identifier(field);
    while (is_taken(name) || (of_method && name == stint_label) ||
           std::ranges::count(labels, name, &Labels::value_type::first) != 0)
      name = fmt::format("field_{}", name);
    labels.emplace_back(std::move(name), label_text(value));
  }
  // To Prometheus an empty label is no label.
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  std::ranges::sort(labels);
  return labels;
}

Labels labels_of(const Row& row) { return labels_of(row.labels, row.kind() == EventKind::method); }

// One name must not have two types, so a gauge keeps clear of those that another metric can have.
std::string metric_name_of(const Gauge& gauge) {
  const std::string name = identifier(gauge.name);
  constexpr std::array endings{"_total",
                               "_shortfall",
                               "_duration_seconds",
                               "_duration_seconds_bucket",
                               "_duration_seconds_count",
                               "_duration_seconds_sum"};
  const bool may_clash =
      name.starts_with("collector_") || name == "process_notice" || name == "observed_fraction" ||
      std::ranges::any_of(endings, [&name](const char* ending) { return name.ends_with(ending); });
  return fmt::format("{}{}{}", prefix, name, may_clash ? "_value" : "");
}

size_t bucket_of(std::uint64_t nanoseconds) {
  return static_cast<size_t>(std::ranges::lower_bound(bucket_bounds_ns, nanoseconds) -
                             bucket_bounds_ns.begin());
}

bool is_named_method(const Row& row) {
  return row.kind() == EventKind::method && std::ranges::any_of(row.labels, [](const auto& label) {
           return label.first != "overflow" && !label.second.empty();
         });
}

MethodReading reading_of_method(const Row& row) {
  if (!row.durations) return {{static_cast<double>(row.count)}, 1};
  return {{static_cast<double>(row.count), row.durations->total_seconds(),
           in_seconds(row.self_ns.value_or(0))},
          row.self_ns ? 3U : 2U};
}

Histogram histogram_of(const Durations& durations) {
  Histogram histogram{.total_ns = durations.total_ns};
  for (const auto& [duration, spans] : durations.histogram)
    histogram.add_to_bucket(bucket_of(duration), spans);
  return histogram;
}

void add_row(Samples& samples, const Row& row) {
  if (is_named_method(row) && row.sums.empty()) return;
  const std::string stem = fmt::format("{}{}", prefix, identifier(row.name));
  const Labels labels = labels_of(row);
  const auto add = [&](std::string_view ending, Measure measure, const Reading& reading) {
    samples.try_emplace({fmt::format("{}_{}", stem, ending), labels}, Sample{measure})
        .first->second.reading.add(reading);
  };
  if (row.kind() == EventKind::method) {
    const MethodReading method = is_named_method(row) ? MethodReading{} : reading_of_method(row);
    for (size_t at = 0; at < method.known; ++at) {
      const auto& [name, measure] = method_metrics.at(at);
      samples.try_emplace({name, labels}, Sample{measure})
          .first->second.reading.add({method.values.at(at)});
    }
  } else if (row.durations && row.is_polled()) {
    // No single duration is known, so any bucket would be false.
    add("total", Measure::events, {static_cast<double>(row.count)});
    add("seconds_total", Measure::polled_seconds, {row.durations->total_seconds()});
  } else if (row.durations && row.kind() == EventKind::class_load) {
    // Loads have one counter in every runtime, whether or not it times them. A histogram for each
    // class would hold a single load, and take the room of those counters.
    add("total", Measure::events, {static_cast<double>(row.count)});
    SeriesName of_all_classes{stem + "_duration_seconds", labels};
    std::erase_if(of_all_classes.labels, [](const auto& label) { return label.first == "class"; });
    samples.try_emplace(of_all_classes, Sample{Measure::durations})
        .first->second.reading.add({0, histogram_of(*row.durations)});
  } else if (row.durations) {
    add("duration_seconds", Measure::durations, {0, histogram_of(*row.durations)});
  } else {
    add("total", Measure::events, {static_cast<double>(row.count)});
  }
  for (const auto& [field, sum] : row.sums)
    add(identifier(field) + "_total", Measure::amount, {static_cast<double>(sum)});
}

// Every verdict has its series from the start, so that a rate sees the first slow pause.
void add_slow_pauses(Samples& samples, const SlowPauses& pauses) {
  if (!pauses.are_judged) return;
  for (const VerdictWords& words : pause_verdicts) {
    const VerdictTotal& total = pauses.total_of(words.verdict);
    const Labels labels{{"verdict", std::string{words.name}}};
    samples[{"hookline_slow_pauses_total", labels}] = {Measure::slow_pauses,
                                                       {static_cast<double>(total.count)}};
    samples[{"hookline_slow_pause_seconds_total", labels}] = {Measure::slow_pause_seconds,
                                                              {in_seconds(total.total_ns)}};
  }
}

template <typename Number>
Number advance(Number& highest, Number now) {
  return now > highest ? now - std::exchange(highest, now) : 0;
}

}  // namespace

void Reading::add(const Reading& other) {
  value += other.value;
  histogram.total_ns += other.histogram.total_ns;
  for (size_t bucket = other.histogram.counts.size(); bucket-- > 0;)
    histogram.add_to_bucket(bucket, other.histogram.counts[bucket]);
}

Reading Reading::advance_to(const Reading& now) {
  Reading gain{advance(value, now.value),
               {.total_ns = advance(histogram.total_ns, now.histogram.total_ns)}};
  for (size_t bucket = now.histogram.counts.size(); bucket-- > 0;) {
    std::uint64_t highest = histogram.in_bucket(bucket);
    const std::uint64_t more = advance(highest, now.histogram.counts[bucket]);
    histogram.add_to_bucket(bucket, more);
    gain.histogram.add_to_bucket(bucket, more);
  }
  return gain;
}

void MethodReading::add(const MethodReading& other) {
  known = std::max(known, other.known);
  for (size_t at = 0; at < values.size(); ++at) values.at(at) += other.values.at(at);
}

MethodReading MethodReading::advance_to(const MethodReading& now) {
  MethodReading gain{.known = now.known};
  for (size_t at = 0; at < values.size(); ++at)
    gain.values.at(at) = advance(values.at(at), now.values.at(at));
  return gain;
}

SeriesName lost_events(std::string reason) {
  return {"hookline_lost_events_total", {{"reason", std::move(reason)}}};
}

SeriesName shortfall_of(const SeriesName& amount) {
  return {amount.metric.substr(0, amount.metric.rfind('_')) + "_shortfall", amount.labels};
}

Samples samples_of(const ProcessReport& report) {
  Samples samples;
  for (const LossReason& reason : loss_reasons) {
    if (const auto count = reason.count_in(report.lost))
      samples[lost_events(reason.name)] = {Measure::losses, {static_cast<double>(*count)}};
  }
  for (const Row& row : report.rows) add_row(samples, row);
  add_slow_pauses(samples, report.slow_pauses);
  if (!report.memory.is_repeated && (report.memory.resident_bytes || report.memory.was_killed))
    samples[{"hookline_oom_kills_total"}] = {Measure::kills,
                                             {report.memory.was_killed ? 1.0 : 0.0}};
  if (const std::optional<std::uint64_t> stopped_ns = polled_stopped_ns(report)) {
    samples[{"hookline_stopped_seconds_total"}] = {
        Measure::polled_seconds,
        {in_seconds(*stopped_ns + report.open_pause_ns + report.lost.cut_stopped.total_ns)}};
  }
  return samples;
}

GaugeReadings gauges_of(const ProcessReport& report) {
  GaugeReadings readings;
  // A part with an empty label has the series of the whole, which comes first and keeps it.
  for (const Gauge& gauge : report.gauges)
    readings.try_emplace({metric_name_of(gauge), labels_of(gauge.labels, false)},
                         static_cast<double>(gauge.last));
  if (report.memory.is_repeated) return readings;
  if (const std::optional<std::int64_t> limit = report.memory.cgroup_limit_bytes)
    readings.try_emplace({"hookline_cgroup_memory_limit_bytes"}, static_cast<double>(*limit));
  if (const std::optional<std::int64_t> resident = report.memory.resident_bytes)
    readings.try_emplace({"hookline_resident_memory_bytes"}, static_cast<double>(*resident));
  return readings;
}

MethodReadings methods_of(const ProcessReport& report) {
  MethodReadings methods;
  for (const Row& row : report.rows) {
    if (is_named_method(row)) methods[labels_of(row)].add(reading_of_method(row));
  }
  return methods;
}

Metric describe(const std::string& name, Measure measure) {
  const auto what = [&name](std::string_view ending) {
    return name.substr(prefix.size(), name.size() - prefix.size() - ending.size());
  };
  // Adding these two up can count something twice, so their help says what they include.
  if (name == "hookline_class_load_duration_seconds")
    return {name, MetricKind::histogram, "How long each class_load took, with the loads inside it.",
            "s"};
  if (name == "hookline_gc_cause_total")
    return {name, MetricKind::counter,
            "Collections by their cause. The metrics of gc count the same collections."};
  switch (measure) {
    case Measure::durations:
      return {name, MetricKind::histogram,
              fmt::format("How long each {} took.", what("_duration_seconds")), "s"};
    case Measure::seconds:
      return {name, MetricKind::counter, "Time in each method, with the calls inside it.", "s"};
    case Measure::self_seconds:
      return {name, MetricKind::counter, "Time in each method, without the calls inside it.", "s"};
    case Measure::polled_seconds:
      return {name, MetricKind::counter,
              fmt::format("Total {} time of the processes whose own counters are polled for it.",
                          what("_seconds_total")),
              "s"};
    case Measure::slow_pauses:
      return {name, MetricKind::counter, "Pauses of 20 ms or more, by what their time went on."};
    case Measure::slow_pause_seconds:
      return {name, MetricKind::counter,
              "Stopped time in pauses of 20 ms or more, by what it went on. The pause histograms "
              "have the same time.",
              "s"};
    case Measure::kills:
      return {name, MetricKind::counter, "Processes that the kernel killed for lack of memory."};
    case Measure::gauge:
      return {name, MetricKind::gauge, fmt::format("The last reading of {}.", what("")),
              is_in_bytes(name) ? "By" : ""};
    case Measure::amount:
      return {name, MetricKind::counter, fmt::format("The sum of {}.", what("_total"))};
    case Measure::shortfall:
      return {name, MetricKind::gauge,
              fmt::format("How far the sum of {} is below its counter.", what("_shortfall"))};
    case Measure::losses:
      return {name, MetricKind::counter, "Events that were not counted, or not timed."};
    default:
      return {name, MetricKind::counter, fmt::format("The number of {} events.", what("_total"))};
  }
}

std::string label_text(std::string_view bytes) {
  std::string text;
  for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;
       bytes.remove_prefix(end + 1))
    text.append(printable(bytes.substr(0, end))).append(1, '\n');
  return text + printable(bytes);
}

Histogram histogram_of(Nanoseconds duration) {
  Histogram histogram{.total_ns = static_cast<std::uint64_t>(std::max(duration.count(), 0L))};
  histogram.add_to_bucket(bucket_of(histogram.total_ns), 1);
  return histogram;
}

}  // namespace hookline
