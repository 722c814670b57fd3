#include "outputs/metrics/otel_names.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace hookline {
namespace {

// What becomes of the label `collector`.
struct CollectorAttribute {
  std::string_view name{};
  std::string_view prefix{};  // before the number, in a value that is one
  bool is_required = false;
};

struct Convention {
  std::string_view runtime;
  std::string_view source;
  std::string_view name;
  MetricKind kind;
  std::string_view unit;
  std::string_view help;
  CollectorAttribute collector{};
};

constexpr CollectorAttribute generation{"cpython.gc.generation", "generation ", true};

constexpr std::array conventions{
    Convention{"hotspot", "hookline_gc_duration_seconds", "jvm.gc.duration", MetricKind::histogram,
               "s", "How long the JVM's garbage collections took.",
               CollectorAttribute{"jvm.gc.name"}},
    Convention{"hotspot", "hookline_class_load_total", "jvm.class.loaded", MetricKind::counter,
               "{class}", "Classes that the JVM loaded while it was watched."},
    Convention{"hotspot", "hookline_class_unload_total", "jvm.class.unloaded", MetricKind::counter,
               "{class}", "Classes that the JVM unloaded while it was watched."},
    Convention{"cpython", "hookline_gc_duration_seconds", "cpython.gc.collections",
               MetricKind::counter, "{collection}",
               "Garbage collections that CPython ran while it was watched.", generation},
    Convention{"cpython", "hookline_gc_collected_total", "cpython.gc.collected_objects",
               MetricKind::counter, "{object}",
               "Objects that CPython's collections found unreachable while it was watched.",
               generation},
};

std::string underscored(std::string_view dotted) {
  std::string name{dotted};
  std::ranges::replace(name, '.', '_');
  return name;
}

Metric empty_metric(const Convention& convention) {
  Metric metric{underscored(convention.name), convention.kind, std::string{convention.help},
                std::string{convention.unit}};
  if (convention.unit == "s") metric.name += "_seconds";
  if (convention.kind == MetricKind::counter) metric.name += "_total";
  metric.otlp_name = convention.name;
  if (const auto& [name, prefix, is_required] = convention.collector; !name.empty()) {
    metric.otlp_attributes = {{underscored(name), std::string{name}, !prefix.empty()}};
  }
  return metric;
}

bool is_of_runtime(const Point& point, std::string_view runtime) {
  return point.process && std::ranges::any_of(*point.process, [runtime](const auto& label) {
           return label.first == "runtime" && label.second == runtime;
         });
}

void rename_collector(Labels& labels, const CollectorAttribute& attribute) {
  for (auto& [name, value] : labels) {
    std::string_view rest = value;
    if (name != "collector" || attribute.name.empty() || !consume(rest, attribute.prefix)) continue;
    name = underscored(attribute.name);
    value.erase(0, attribute.prefix.size());
  }
}

// A series that lacks a required attribute keeps hookline's name.
bool fits(const Point& point, const Convention& convention) {
  const CollectorAttribute& attribute = convention.collector;
  return is_of_runtime(point, convention.runtime) &&
         (!attribute.is_required || std::ranges::any_of(point.labels, [&](const auto& label) {
           return label.first == "collector" && label.second.starts_with(attribute.prefix);
         }));
}

Point count_of(Point point) {
  point.value = static_cast<double>(std::exchange(point.histogram, {}).count());
  return point;
}

void apply(const Convention& convention, Metrics& metrics) {
  const auto source = std::ranges::find(metrics, convention.source, &Metric::name);
  if (source == metrics.end()) return;
  // The histogram stays beside its count, since the durations have no convention.
  const bool takes_count =
      source->kind == MetricKind::histogram && convention.kind == MetricKind::counter;
  if (source->kind != convention.kind && !takes_count) return;

  const auto moves = [&](const Point& point) { return fits(point, convention); };
  Metric renamed = empty_metric(convention);
  for (const Point& point : source->points) {
    if (!moves(point)) continue;
    renamed.points.push_back(takes_count ? count_of(point) : point);
    rename_collector(renamed.points.back().labels, convention.collector);
  }
  if (renamed.points.empty()) return;
  if (!takes_count) std::erase_if(source->points, moves);
  if (source->points.empty()) metrics.erase(source);
  metrics.push_back(std::move(renamed));
}

}  // namespace

Metrics with_otel_names(Metrics metrics) {
  for (const Convention& convention : conventions) apply(convention, metrics);
  return metrics;
}

}  // namespace hookline
