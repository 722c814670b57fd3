// How each event of a file would be read, for `list` and `doctor`.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "binary/probe_file.h"

namespace hookline {

struct Way {
  enum class Source : std::uint8_t { hook, usdt, function, events, counter, none };

  std::string runtime;
  std::string event;  // or gauge
  Source source = Source::none;
  std::vector<std::string> places{};  // of its probes
  std::set<std::uint64_t> offsets{};  // of its probes, in the file
  std::string why_not{};              // why there are no probes, or not all
  bool hot = false;

  [[nodiscard]] std::string_view source_name() const;  // for JSON
  [[nodiscard]] std::string_view source_title() const;
};

// In the order of the adapters' tables.
std::vector<Way> ways_of(const ProbeFile& file, const std::vector<Adapter>& adapters);

}  // namespace hookline
