#include "outputs/otlp/pause_records.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "outputs/otlp/common.h"

namespace hookline {
namespace {

enum class RecordField : otlp::Tag {
  time = 1,
  severity_number = 2,
  severity_text = 3,
  body = 5,
  attributes = 6,
  observed_time = 11,
  event_name = 12
};

constexpr int info_severity = 9;
constexpr int warn_severity = 13;
constexpr std::uint64_t pause_to_warn_of_ns = 1'000'000'000;
constexpr size_t max_record_text_width = 200;
constexpr size_t max_record_stack_bytes = 4096;

// The names of the process labels in OpenTelemetry's conventions for resources.
constexpr auto resource_names = std::to_array<std::pair<std::string_view, const char*>>(
    {{"service", "service.name"},
     {"command", "hookline.command"},
     {"runtime", "process.runtime.name"},
     {"container_id", "container.id"},
     {"pod_uid", "k8s.pod.uid"},
     {"k8s_pod", "k8s.pod.name"},
     {"k8s_namespace", "k8s.namespace.name"}});

std::string record_text(std::string_view text) {
  return shorten(printable(text), max_record_text_width);
}

std::string stack_trace_of(const Frames& frames) {
  std::string text;
  for (const std::string& frame : frames) {
    if (!text.empty()) text += '\n';
    if (text.size() > max_record_stack_bytes) return text.append(cut_stack_frame);
    text += record_text(frame);
  }
  return text;
}

std::string record_body(const SlowPause& pause) {
  return fmt::format("A {} of {}{}: the time went on {}.", name_of(pause.event),
                     format_seconds(in_seconds(pause.duration_ns)),
                     pause.cause.empty() ? "" : " (" + record_text(pause.cause) + ')',
                     words_of(pause.verdict).meaning);
}

// The attributes have the names that a JSON report gives a slow pause's members.
std::string encode_record(const SlowPause& pause, std::uint64_t started_unix_ns) {
  std::string bytes;
  otlp::Writer<RecordField> writer{bytes};
  const bool warns = pause.duration_ns >= pause_to_warn_of_ns;
  writer.add_fixed64(RecordField::time, started_unix_ns + pause.at_ns);
  writer.add_fixed64(RecordField::observed_time, otlp::since_epoch_ns(WallClock::now()));
  writer.add_enum(RecordField::severity_number, warns ? warn_severity : info_severity);
  writer.add_string(RecordField::severity_text, warns ? "WARN" : "INFO");
  writer.add_string(RecordField::event_name, "hookline.slow_pause");
  writer.add_message(RecordField::body, otlp::encode_value(record_body(pause)));

  const auto add = [&writer](const char* name, const otlp::Value& value) {
    otlp::write_attribute(writer, std::string{"hookline.pause."} + name, value);
  };
  add("event", std::string{name_of(pause.event)});
  add("seconds", in_seconds(pause.duration_ns));
  add("verdict", std::string{words_of(pause.verdict).name});
  if (!pause.cause.empty()) add("cause", record_text(pause.cause));
  if (pause.to_safepoint_ns) add("to_safepoint_seconds", in_seconds(*pause.to_safepoint_ns));
  if (pause.cpu_ns) add("cpu_seconds", in_seconds(*pause.cpu_ns));
  if (pause.run_queue_ns) add("run_queue_seconds", in_seconds(*pause.run_queue_ns));
  if (pause.major_faults) add("major_faults", static_cast<std::int64_t>(*pause.major_faults));
  if (pause.throttled) add("throttled", *pause.throttled);
  if (!pause.stack.empty())
    otlp::write_attribute(writer, "code.stacktrace", stack_trace_of(pause.stack));
  return bytes;
}

}  // namespace

PauseRecords::PauseRecords(const OtlpSettings& settings, Pod pod)
    : common_{settings.resource}, identity_{{}, std::move(pod)} {
  // These are true only of the collector.
  for (const char* name : {"service.instance.id", "service.version", "process.pid"})
    common_.erase(name);
  if (!settings.has_own_service_name) common_.erase("service.name");
}

std::string PauseRecords::resource_of(const Observation& seen) const {
  std::map<std::string, std::string> attributes = common_;
  for (const auto& [label, value] : identity_.labels_of(seen)) {
    for (const auto& [ours, theirs] : resource_names) {
      if (label == ours) attributes[theirs] = value;
    }
  }
  if (seen.report.runtime_version)
    attributes["process.runtime.version"] = record_text(*seen.report.runtime_version);
  // This is what an SDK in the process would call it.
  const std::string& command = seen.report.command;
  attributes.try_emplace("service.name",
                         "unknown_service:" + record_text(command.substr(0, command.find(' '))));
  std::string bytes = otlp::encode_resource(attributes);
  otlp::Writer<otlp::Resource> writer{bytes};
  otlp::write_attribute(writer, "process.pid", std::int64_t{seen.report.pid});
  return bytes;
}

PauseRecords::Taken PauseRecords::take(const Observation& seen, std::uint64_t started_unix_ns) {
  const std::uint64_t total = seen.report.slow_pauses.total().count;
  if (total == 0) return {};
  const std::pair key{seen.process, seen.report.runtime};
  const std::uint64_t known = std::exchange(taken_[key], total) + seen.new_slow_pauses.size();
  if (seen.phase == Phase::ended) taken_.erase(key);

  Taken taken{.missed = total - std::min(total, known)};
  if (seen.new_slow_pauses.empty()) return taken;
  const auto resource = std::make_shared<const std::string>(resource_of(seen));
  for (const SlowPause& pause : seen.new_slow_pauses)
    taken.records.push_back({resource, encode_record(pause, started_unix_ns)});
  return taken;
}

std::string encode_logs(std::span<const LogRecord> records, const OtlpSettings& settings) {
  std::map<std::string_view, std::string> by_resource;
  for (const auto& [resource, record] : records) {
    std::string& items = by_resource[*resource];
    if (items.empty()) items = otlp::encode_scope(settings.version);
    otlp::Writer<otlp::ScopeItems>{items}.add_message(otlp::ScopeItems::items, record);
  }
  std::string request;
  for (const auto& [resource, items] : by_resource)
    otlp::append_resource(request, std::string{resource}, items);
  return request;
}

}  // namespace hookline
