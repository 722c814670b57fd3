// Pushes log records by OTLP/HTTP, with a thread and a connection of its own, so that a receiver
// which takes no logs cannot hold up the metrics.
//
// Unlike a counter, a record that is lost cannot be made up for. So records wait in a bounded
// queue, and each ends up counted as either delivered or dropped.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "outputs/otlp/pause_records.h"
#include "outputs/otlp/settings.h"
#include "outputs/otlp/waiting.h"

namespace hookline {

class OtlpLogExporter {
 public:
  struct Totals {
    std::uint64_t delivered = 0;
    std::uint64_t dropped = 0;
  };

  // `say` gets one printable line on a change of state. It is called on the exporter's thread, and
  // never after the destructor has returned. Throws Error.
  OtlpLogExporter(OtlpSettings settings, Warn say);
  OtlpLogExporter(const OtlpLogExporter&) = delete;
  OtlpLogExporter& operator=(const OtlpLogExporter&) = delete;

  // Returns within 700 ms of the first call of stop().
  ~OtlpLogExporter();

  // It never waits for the receiver. Records that find the queue full are dropped.
  void add(PauseRecords::Taken taken);

  // Starts the last push, and does not wait for it.
  void stop();

  [[nodiscard]] Totals totals() const;

 private:
  class Sender;
  std::shared_ptr<Sender> sender_;  // shared with the thread, which may have to be left behind
  PushThread thread_;
};

}  // namespace hookline
