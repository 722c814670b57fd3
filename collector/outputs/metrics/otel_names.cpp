#include "outputs/metrics/otel_names.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace hookline {
namespace {

std::string underscored(std::string_view dotted) {
  std::string name{dotted};
  std::ranges::replace(name, '.', '_');
  return name;
}

Metric empty_metric(const OtelName& convention) {
  Metric metric{underscored(convention.name), convention.kind, std::string{convention.help},
                std::string{convention.unit}};
  if (convention.unit == "s") metric.name += "_seconds";
  if (convention.unit == "By") metric.name += "_bytes";
  if (convention.kind == MetricKind::counter) metric.name += "_total";
  metric.otlp_name = convention.name;
  if (const auto& [label, name, prefix, is_required, values] = convention.attribute;
      !name.empty()) {
    metric.otlp_attributes = {{underscored(name), std::string{name}, !prefix.empty()}};
  }
  if (const std::string_view name = convention.constant.first; !name.empty())
    metric.otlp_attributes.push_back({underscored(name), std::string{name}});
  return metric;
}

bool is_of_runtime(const Point& point, std::string_view runtime) {
  return point.process && std::ranges::any_of(*point.process, [runtime](const auto& label) {
           return label.first == "runtime" && label.second == runtime;
         });
}

void relabel(Labels& labels, const OtelName& convention) {
  const OtelName::Attribute& attribute = convention.attribute;
  for (auto& [name, value] : labels) {
    std::string_view rest = value;
    if (name != attribute.label || !consume(rest, attribute.prefix)) continue;
    name = underscored(attribute.name);
    value.erase(0, attribute.prefix.size());
    for (const auto& [ours, theirs] : attribute.values) {
      if (value == ours) value = theirs;
    }
  }
  if (const auto& [name, value] = convention.constant; !name.empty())
    labels.emplace_back(underscored(name), value);
}

// A series that lacks a required attribute keeps hookline's name.
bool fits(const Point& point, const OtelName& convention) {
  const OtelName::Attribute& attribute = convention.attribute;
  return is_of_runtime(point, convention.runtime) &&
         (!attribute.is_required || std::ranges::any_of(point.labels, [&](const auto& label) {
           return label.first == attribute.label && label.second.starts_with(attribute.prefix);
         }));
}

// A counter of seconds takes a histogram's sum, and any other its count.
Point total_of(Point point, const OtelName& convention) {
  const Histogram histogram = std::exchange(point.histogram, {});
  point.value = convention.unit == "s" ? static_cast<double>(histogram.total_ns) / 1e9
                                       : static_cast<double>(histogram.count());
  return point;
}

void apply(const OtelName& convention, Metrics& metrics) {
  const auto source = std::ranges::find(metrics, convention.source, &Metric::name);
  if (source == metrics.end()) return;
  // The histogram stays beside its total, since the durations have no convention.
  const bool takes_total =
      source->kind == MetricKind::histogram && convention.kind == MetricKind::counter;
  const bool is_additive_gauge =
      source->kind == MetricKind::gauge && convention.kind == MetricKind::up_down_counter;
  if (source->kind != convention.kind && !takes_total && !is_additive_gauge) return;

  const auto moves = [&](const Point& point) { return fits(point, convention); };
  Metric renamed = empty_metric(convention);
  for (const Point& point : source->points) {
    if (!moves(point)) continue;
    renamed.points.push_back(takes_total ? total_of(point, convention) : point);
    relabel(renamed.points.back().labels, convention);
  }
  if (renamed.points.empty()) return;
  if (!takes_total) std::erase_if(source->points, moves);
  if (source->points.empty()) metrics.erase(source);
  metrics.push_back(std::move(renamed));
}

}  // namespace

Metrics with_otel_names(Metrics metrics, std::span<const OtelName> conventions) {
  for (const OtelName& convention : conventions) apply(convention, metrics);
  return metrics;
}

}  // namespace hookline
