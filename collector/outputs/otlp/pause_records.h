// Turns slow pauses into OTLP log records. A record's resource is the process that paused, and its
// time is when the pause began, so that a backend can lay it beside that service's traces.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/observation.h"
#include "outputs/metrics/identity.h"
#include "outputs/otlp/settings.h"

namespace hookline {

// Both parts are encoded.
struct LogRecord {
  std::shared_ptr<const std::string> resource;
  std::string record;
};

class PauseRecords {
 public:
  struct Taken {
    std::vector<LogRecord> records{};
    std::uint64_t missed = 0;  // slow pauses that are known only from the totals
  };

  PauseRecords(const OtlpSettings& settings, Pod pod);

  // Call it for every observation. `started_unix_ns` is the time from which its pauses count.
  Taken take(const Observation& seen, std::uint64_t started_unix_ns);

 private:
  [[nodiscard]] std::string resource_of(const Observation& seen) const;

  std::map<std::string, std::string> common_;  // the attributes that every resource starts with
  Identity identity_;
  std::map<std::pair<std::uint64_t, std::string>, std::uint64_t> taken_;  // by process and runtime
};

// An ExportLogsServiceRequest.
std::string encode_logs(std::span<const LogRecord> records, const OtlpSettings& settings);

}  // namespace hookline
