// What has been counted in one text, and its record in LCOV's format.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>

namespace hookline::agents {

struct Counter {
  std::atomic<uint64_t> count{0};
  uint32_t line = 0;
  std::string function;  // of a root
};

// By the start and end of the section, so that every load of the text adds to the same ones.
using Counters = std::map<std::pair<uint32_t, uint32_t>, Counter>;

struct Counts {
  Counters statements;
  Counters functions;
};

// Whether a path can stand in a record, and in the pages that genhtml makes of it.
bool is_plain_path(const std::string& path);

std::string lcov_record(const std::string& path, const Counts& counts);

}  // namespace hookline::agents
