// The collector's own cost and health, as metrics.
#pragma once

#include <optional>

#include "outputs/metrics/ledger.h"
#include "outputs/otlp/exporter.h"
#include "outputs/otlp/log_exporter.h"
#include "session/session.h"

namespace hookline {

struct OwnCounts {
  WallClock::time_point since = WallClock::now();
  Reading attach_delays{};
  std::uint64_t slow_attaches = 0;

  std::optional<OtlpExporter::Totals> pushes{};
  std::optional<OtlpLogExporter::Totals> log_records{};
};

void add_own_metrics(Metrics& metrics, Session& session, const Ledger& ledger,
                     const OwnCounts& counts);

}  // namespace hookline
