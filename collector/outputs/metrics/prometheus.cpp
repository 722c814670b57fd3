#include "outputs/metrics/prometheus.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <utility>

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

class Exposition {
 public:
  explicit Exposition(const Sink& sink) : sink_{sink} {}

  void write(const Metrics& metrics) {
    for (const Metric& metric : metrics) add_metric(metric);
    sink_(text_);
  }

 private:
  void add_metric(const Metric& metric) {
    constexpr size_t piece_bytes = 32 << 10;
    const char* kind = metric.kind == MetricKind::counter ? "counter"
                       : metric.can_fall()                ? "gauge"
                                                          : "histogram";
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric.name, metric.help, kind);
    for (const Point& point : metric.points) {
      set_labels(point);
      if (metric.kind == MetricKind::histogram) {
        add_histogram(metric.name, point.histogram);
      } else {
        add_line(metric.name, "", point.value);
      }
      if (text_.size() < piece_bytes) continue;
      sink_(text_);
      text_.clear();
    }
  }

  // The points of one process follow one another.
  void set_labels(const Point& point) {
    if (std::exchange(process_, point.process.get()) != point.process.get()) {
      labels_.clear();
      if (process_ != nullptr) append_labels(labels_, *process_);
      process_bytes_ = labels_.size();
    }
    labels_.resize(process_bytes_);
    append_labels(labels_, point.labels);
  }

  template <typename Number>
  void add_line(std::string_view name, std::string_view ending, Number value) {
    text_.append(name).append(ending);
    if (!labels_.empty()) text_.append(1, '{').append(labels_).back() = '}';
    text_ += fmt::format(FMT_COMPILE(" {}\n"), value);
  }

  void add_histogram(const std::string& name, const Histogram& histogram) {
    static const std::vector<std::string> bounds = [] {
      std::vector<std::string> all;
      all.reserve(Histogram::buckets);
      for (const std::uint64_t bound : bucket_bounds_ns)
        all.push_back(fmt::format("le=\"{}\"}} ", in_seconds(bound)));
      all.emplace_back("le=\"+Inf\"} ");
      return all;
    }();
    const std::string start = fmt::format(FMT_COMPILE("{}_bucket{{{}"), name, labels_);
    std::uint64_t count = 0;
    for (size_t bucket = 0; bucket < bounds.size(); ++bucket) {
      count += histogram.in_bucket(bucket);
      const fmt::format_int number{count};
      text_.append(start).append(bounds[bucket]).append(number.data(), number.size()) += '\n';
    }
    add_line(name, "_sum", histogram.total_seconds());
    add_line(name, "_count", count);
  }

  const Sink& sink_;
  std::string text_;    // that the sink has not had yet
  std::string labels_;  // of the current point, with those of its process first
  const Labels* process_ = nullptr;
  size_t process_bytes_ = 0;
};

}  // namespace

void write_prometheus(const Metrics& metrics, const Sink& sink) { Exposition{sink}.write(metrics); }

}  // namespace hookline
