#include "outputs/otlp/encoder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace hookline {
namespace {

using otlp::Tag;
using otlp::write_attribute;
using otlp::Writer;

// The field numbers of opentelemetry.proto, by message.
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

constexpr auto bucket_bounds = [] {
  std::array<double, bucket_bounds_ns.size()> bounds{};
  std::transform(bucket_bounds_ns.begin(), bucket_bounds_ns.end(), bounds.begin(), in_seconds);
  return bounds;
}();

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
      const auto number = known->is_integer ? parse_integer<std::int64_t>(value) : std::nullopt;
      write_attribute(writer, known->name, number ? otlp::Value{*number} : otlp::Value{value});
    }
  }
  // The wall clock may have been set back since.
  writer.add_fixed64(Message::start_time, otlp::since_epoch_ns(std::min(point.since, now)));
  writer.add_fixed64(Message::time, otlp::since_epoch_ns(now));
}

std::string encode_point(const Metric& metric, const Point& point, WallClock::time_point now) {
  std::string bytes;
  if (metric.kind == MetricKind::histogram) {
    std::vector<std::uint64_t> counts = point.histogram.counts;
    counts.resize(Histogram::buckets);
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

// Sorts the points by the service of their process. Those that have none are under "".
std::map<std::string, Metrics> metrics_by_service(Metrics metrics) {
  std::map<std::string, Metrics> services;
  for (Metric& metric : metrics) {
    for (Point& point : std::exchange(metric.points, {})) {
      std::string service;
      for (size_t at = 0; point.process && at < point.process->size(); ++at) {
        if (const auto& [name, value] = point.process->at(at); name == "service") service = value;
      }
      Metrics& own = services[service];
      if (own.empty() || own.back().name != metric.name) own.push_back(metric.without_points());
      own.back().points.push_back(std::move(point));
    }
  }
  return services;
}

}  // namespace

OtlpEncoder::OtlpEncoder(Metrics metrics, const OtlpSettings& settings, WallClock::time_point now,
                         size_t limit)
    : scope_{otlp::encode_scope(settings.version)}, now_{now}, limit_{limit} {
  std::erase_if(metrics, [](const Metric& metric) { return metric.points.empty(); });
  if (!settings.has_resource_per_service) {
    if (!metrics.empty())
      parts_.push_back({otlp::encode_resource(settings.resource), std::move(metrics)});
    return;
  }
  for (auto& [service, own] : metrics_by_service(std::move(metrics))) {
    std::map<std::string, std::string> resource = settings.resource;
    if (!service.empty()) resource["service.name"] = service;
    parts_.push_back({otlp::encode_resource(resource), std::move(own)});
  }
}

std::optional<std::string> OtlpEncoder::next() {
  if (parts_.empty()) return std::nullopt;
  std::string request;
  while (!parts_.empty() && fill(request, parts_.front())) parts_.pop_front();
  return request;
}

bool OtlpEncoder::fill(std::string& request, Part& part) const {
  auto& [resource, metrics, next_metric, next_point] = part;
  std::string items = scope_;
  for (bool has_point = !request.empty(); next_metric < metrics.size();
       ++next_metric, next_point = 0) {
    const Metric& metric = metrics[next_metric];
    std::string heading = encode_heading(metric);
    const size_t taken =
        request.size() + resource.size() + items.size() + heading.size() + framing_size;
    std::string data;
    for (; next_point < metric.points.size(); ++next_point, has_point = true) {
      const std::string point = encode_point(metric, metric.points[next_point], now_);
      if (has_point && taken + data.size() + point.size() > limit_) break;
      Writer<Data>{data}.add_message(Data::points, point);
    }
    if (data.empty()) break;
    append_data(heading, metric.kind, std::move(data));
    Writer<otlp::ScopeItems>{items}.add_message(otlp::ScopeItems::items, heading);
    if (next_point < metric.points.size()) break;
  }
  if (items.size() > scope_.size()) otlp::append_resource(request, resource, items);
  return next_metric == metrics.size();
}

}  // namespace hookline
