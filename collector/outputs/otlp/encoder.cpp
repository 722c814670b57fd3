#include "outputs/otlp/encoder.h"

#include <algorithm>
#include <cmath>
#include <protozero/pbf_builder.hpp>

#include "base/text.h"

namespace hookline {
namespace {

// The field numbers of opentelemetry.proto, by message.
using Tag = protozero::pbf_tag_type;
enum class Request : Tag { resource_metrics = 1 };
enum class ResourceMetrics : Tag { resource = 1, scope_metrics = 2 };
enum class Resource : Tag { attributes = 1 };
enum class ScopeMetrics : Tag { scope = 1, metrics = 2 };
enum class Scope : Tag { name = 1, version = 2 };
enum class KeyValue : Tag { key = 1, value = 2 };
enum class AnyValue : Tag { string_value = 1, int_value = 3 };
enum class MetricField : Tag {
  name = 1,
  description = 2,
  unit = 3,
  gauge = 5,
  sum = 7,
  histogram = 9
};
enum class Data : Tag { points = 1, temporality = 2, is_monotonic = 3 };  // Gauge, Sum, Histogram
enum class NumberPoint : Tag {
  start_time = 2,
  time = 3,
  as_double = 4,
  as_int = 6,
  attributes = 7
};
enum class HistogramPoint : Tag {
  start_time = 2,
  time = 3,
  count = 4,
  sum = 5,
  bucket_counts = 6,
  explicit_bounds = 7,
  attributes = 9
};

constexpr int cumulative = 2;

// More than the tags and lengths around a metric, a point and a request take together.
constexpr size_t framing_size = 64;

template <typename Message>
using Writer = protozero::pbf_builder<Message>;

constexpr auto bucket_bounds = [] {
  std::array<double, bucket_bounds_ns.size()> bounds{};
  std::transform(bucket_bounds_ns.begin(), bucket_bounds_ns.end(), bounds.begin(), in_seconds);
  return bounds;
}();

std::uint64_t unix_nanoseconds(WallClock::time_point time) {
  return static_cast<std::uint64_t>(std::chrono::nanoseconds{time.time_since_epoch()}.count());
}

template <typename Message>
void write_attribute(Writer<Message>& owner, const std::string& name, const std::string& text,
                     bool is_integer = false) {
  Writer<KeyValue> attribute{owner, Message::attributes};
  attribute.add_string(KeyValue::key, name);
  Writer<AnyValue> value{attribute, KeyValue::value};
  if (const auto number = is_integer ? parse_integer<std::int64_t>(text) : std::nullopt) {
    value.add_int64(AnyValue::int_value, *number);
  } else {
    value.add_string(AnyValue::string_value, text);
  }
}

template <typename Message>
void write_identity(Writer<Message>& writer, const Metric& metric, const Point& point,
                    WallClock::time_point now) {
  if (point.process) {
    for (const auto& [name, value] : *point.process) write_attribute(writer, name, value);
  }
  for (const auto& [name, value] : point.labels) {
    const auto known = std::ranges::find(metric.otlp_attributes, name, &OtlpAttribute::label);
    if (known == metric.otlp_attributes.end()) {
      write_attribute(writer, name, value);
    } else {
      write_attribute(writer, known->name, value, known->is_integer);
    }
  }
  // The wall clock may have been set back since.
  writer.add_fixed64(Message::start_time, unix_nanoseconds(std::min(point.since, now)));
  writer.add_fixed64(Message::time, unix_nanoseconds(now));
}

std::string encode_point(const Metric& metric, const Point& point, WallClock::time_point now) {
  std::string bytes;
  if (metric.kind == MetricKind::histogram) {
    const auto& counts = point.histogram.counts;
    Writer<HistogramPoint> writer{bytes};
    write_identity(writer, metric, point, now);
    writer.add_fixed64(HistogramPoint::count, point.histogram.count());
    writer.add_double(HistogramPoint::sum, point.histogram.total_seconds());
    writer.add_packed_fixed64(HistogramPoint::bucket_counts, counts.begin(), counts.end());
    writer.add_packed_double(HistogramPoint::explicit_bounds, bucket_bounds.begin(),
                             bucket_bounds.end());
    return bytes;
  }
  Writer<NumberPoint> writer{bytes};
  write_identity(writer, metric, point, now);
  if (metric.is_whole() && std::abs(point.value) < 0x1p63 &&
      point.value == std::trunc(point.value)) {
    writer.add_sfixed64(NumberPoint::as_int, static_cast<std::int64_t>(point.value));
  } else {
    writer.add_double(NumberPoint::as_double, point.value);
  }
  return bytes;
}

std::string encode_heading(const Metric& metric) {
  std::string bytes;
  Writer<MetricField> writer{bytes};
  writer.add_string(MetricField::name, metric.otlp_name.empty() ? metric.name : metric.otlp_name);
  if (!metric.help.empty()) writer.add_string(MetricField::description, metric.help);
  if (!metric.unit.empty()) writer.add_string(MetricField::unit, metric.unit);
  return bytes;
}

// `data` holds the points.
void append_data(std::string& heading, MetricKind kind, std::string data) {
  Writer<Data> writer{data};
  if (kind != MetricKind::gauge) writer.add_enum(Data::temporality, cumulative);
  if (kind == MetricKind::counter) writer.add_bool(Data::is_monotonic, true);
  const MetricField field = kind == MetricKind::gauge       ? MetricField::gauge
                            : kind == MetricKind::histogram ? MetricField::histogram
                                                            : MetricField::sum;
  Writer<MetricField>{heading}.add_message(field, data);
}

std::string encode_request(const std::string& resource, const std::string& scope_metrics) {
  std::string bytes;
  {
    Writer<Request> request{bytes};
    Writer<ResourceMetrics> writer{request, Request::resource_metrics};
    writer.add_message(ResourceMetrics::resource, resource);
    writer.add_message(ResourceMetrics::scope_metrics, scope_metrics);
  }
  return bytes;
}

}  // namespace

OtlpEncoder::OtlpEncoder(Metrics metrics, const OtlpSettings& settings, WallClock::time_point now,
                         size_t limit)
    : metrics_{std::move(metrics)}, now_{now}, limit_{limit} {
  std::erase_if(metrics_, [](const Metric& metric) { return metric.points.empty(); });
  Writer<Resource> resource{resource_};
  for (const auto& [name, value] : settings.resource) write_attribute(resource, name, value);
  Writer<Scope> scope{scope_};
  scope.add_string(Scope::name, "hookline");
  if (!settings.version.empty()) scope.add_string(Scope::version, settings.version);
}

std::optional<std::string> OtlpEncoder::next() {
  if (next_metric_ == metrics_.size()) return std::nullopt;
  std::string scope_metrics;
  Writer<ScopeMetrics> writer{scope_metrics};
  writer.add_message(ScopeMetrics::scope, scope_);
  for (bool has_point = false; next_metric_ < metrics_.size(); ++next_metric_, next_point_ = 0) {
    const Metric& metric = metrics_[next_metric_];
    std::string heading = encode_heading(metric);
    const size_t taken = resource_.size() + scope_metrics.size() + heading.size() + framing_size;
    std::string data;
    for (; next_point_ < metric.points.size(); ++next_point_, has_point = true) {
      const std::string point = encode_point(metric, metric.points[next_point_], now_);
      if (has_point && taken + data.size() + point.size() > limit_) break;
      Writer<Data>{data}.add_message(Data::points, point);
    }
    if (data.empty()) break;
    append_data(heading, metric.kind, std::move(data));
    writer.add_message(ScopeMetrics::metrics, heading);
    if (next_point_ < metric.points.size()) break;
  }
  return encode_request(resource_, scope_metrics);
}

}  // namespace hookline
