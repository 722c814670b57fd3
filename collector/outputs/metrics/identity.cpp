#include "outputs/metrics/identity.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "outputs/metrics/samples.h"

namespace hookline {

Labels Identity::labels_of(const Observation& seen) const {
  constexpr size_t max_command_width = 200;
  const ProcessReport& report = seen.report;
  const auto known = [](const std::string& text) {
    return text.empty() ? "unknown" : shorten(label_text(text), max_command_width);
  };
  const bool in_our_pod = pod.uid.empty() || seen.pod_uid.value_or(pod.uid) == pod.uid;
  Labels labels{{"pid", std::to_string(report.pid)},
                {"command", known(report.command)},
                {"service", shorten(label_text(report.service.value_or("")), max_command_width)},
                {"runtime", known(report.runtime)},
                {"container_id", report.container_id.value_or("")},
                {"pod_uid", label_text(seen.pod_uid.value_or(pod.uid))},
                {"k8s_pod", in_our_pod ? label_text(pod.name) : ""},
                {"k8s_namespace", in_our_pod ? label_text(pod.name_space) : ""}};
  std::erase_if(labels, [this](const auto& label) {
    return label.second.empty() || dropped.contains(label.first);
  });
  return labels;
}

std::set<std::string> labels_dropped_by(const std::vector<std::string>& group_by) {
  if (group_by.empty()) return {};
  // The rest add no series: a sidecar has one pod, and a metric means something else in each
  // runtime.
  std::set<std::string> dropped{"pid", "command", "service", "container_id", "pod_uid"};
  for (const std::string& word : group_by) {
    const std::string label{trim(word)};
    if (std::ranges::count(process_labels, label) == 0)
      throw UsageError{"cannot group by '{}'; name the labels to keep, from {}", label,
                       fmt::join(process_labels, ", ")};
    dropped.erase(label);
  }
  return dropped;
}

}  // namespace hookline
