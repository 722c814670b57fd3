#include "outputs/metrics/prometheus.h"

#include <fmt/format.h>

namespace hookline {
namespace {

// Each is followed by a comma.
void append_labels(std::string& text, const Labels& labels) {
  for (const auto& [name, value] : labels) {
    text.append(name).append("=\"");
    for (const char byte : value) {
      if (byte == '\\' || byte == '"' || byte == '\n') text += '\\';
      text += byte == '\n' ? 'n' : byte;
    }
    text += "\",";
  }
}

std::string labels_of(const Point& point) {
  std::string text;
  if (point.process) append_labels(text, *point.process);
  append_labels(text, point.labels);
  return text;
}

void append_line(std::string& text, std::string_view name, std::string_view ending,
                 std::string_view labels, std::string_view value) {
  text.append(name).append(ending);
  if (!labels.empty())
    text.append(1, '{').append(labels.substr(0, labels.size() - 1)).append(1, '}');
  text.append(1, ' ').append(value).append(1, '\n');
}

void append_histogram(std::string& text, const std::string& name, const std::string& labels,
                      const Histogram& histogram) {
  static const std::vector<std::string> bounds = [] {
    std::vector<std::string> all;
    all.reserve(bucket_bounds_ns.size() + 1);
    for (const std::uint64_t bound : bucket_bounds_ns)
      all.push_back(fmt::format("le=\"{}\"}} ", in_seconds(bound)));
    all.emplace_back("le=\"+Inf\"} ");
    return all;
  }();
  const std::string start = fmt::format("{}_bucket{{{}", name, labels);
  std::uint64_t count = 0;
  for (size_t bucket = 0; bucket < bounds.size(); ++bucket) {
    count += histogram.counts.at(bucket);
    text.append(start)
        .append(bounds[bucket])
        .append(fmt::format_int{count}.c_str())
        .append(1, '\n');
  }
  append_line(text, name, "_sum", labels, fmt::format("{}", histogram.total_seconds()));
  append_line(text, name, "_count", labels, fmt::format_int{count}.c_str());
}

// Growing a string of many megabytes would hold it twice.
size_t estimate_size(const Metrics& metrics) {
  constexpr size_t rest_of_line = 48;
  size_t size = 0;
  for (const Metric& metric : metrics) {
    const size_t lines = metric.kind == MetricKind::histogram ? bucket_bounds_ns.size() + 3 : 1;
    size += 2 * (metric.name.size() + rest_of_line) + metric.help.size();
    for (const Point& point : metric.points)
      size += lines * (metric.name.size() + labels_of(point).size() + rest_of_line);
  }
  return size;
}

}  // namespace

std::string render_prometheus(const Metrics& metrics) {
  std::string text;
  text.reserve(estimate_size(metrics));
  for (const Metric& metric : metrics) {
    const char* kind = metric.kind == MetricKind::counter ? "counter"
                       : metric.can_fall()                ? "gauge"
                                                          : "histogram";
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric.name, metric.help, kind);
    for (const Point& point : metric.points) {
      if (metric.kind == MetricKind::histogram) {
        append_histogram(text, metric.name, labels_of(point), point.histogram);
      } else {
        append_line(text, metric.name, "", labels_of(point), fmt::format("{}", point.value));
      }
    }
  }
  return text;
}

}  // namespace hookline
