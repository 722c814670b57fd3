#include "lcov.h"

#include "../common/text.h"

namespace hookline::agents {
namespace {

void append_totals(std::string& record, const char* found_key, size_t found, const char* hit_key,
                   size_t hit) {
  append_number(record += found_key, found);
  append_number((record += '\n') += hit_key, hit);
  record += '\n';
}

// LCOV tells functions apart by name, and a comma ends one.
void append_functions(std::string& record, const Counters& functions) {
  std::map<std::string_view, size_t> namesakes;
  for (const auto& [range, function] : functions) ++namesakes[function.function];
  std::map<std::string, size_t> uses;
  std::string counts;
  size_t hit = 0;
  for (const auto& [range, function] : functions) {
    std::string name = function.function.empty() ? "?" : printable(function.function, ",");
    if (namesakes[function.function] > 1) append_number(name += ':', function.line);
    if (const size_t use = ++uses[name]; use > 1) append_number(name += '#', use);
    const uint64_t count = function.count.load(std::memory_order_relaxed);
    hit += count != 0 ? 1 : 0;
    append_number(record += "FN:", function.line);
    ((record += ',') += name) += '\n';
    append_number(counts += "FNDA:", count);
    ((counts += ',') += name) += '\n';
  }
  if (!functions.empty()) append_totals(record += counts, "FNF:", functions.size(), "FNH:", hit);
}

// A line has the count of the busiest statement that starts on it.
void append_lines(std::string& record, const Counters& statements) {
  std::map<uint32_t, uint64_t> lines;
  for (const auto& [range, statement] : statements) {
    uint64_t& count = lines[statement.line];
    count = std::max(count, statement.count.load(std::memory_order_relaxed));
  }
  size_t hit = 0;
  for (const auto& [line, count] : lines) {
    hit += count != 0 ? 1 : 0;
    append_number(record += "DA:", line);
    append_number(record += ',', count);
    record += '\n';
  }
  append_totals(record, "LF:", lines.size(), "LH:", hit);
}

}  // namespace

bool is_plain_path(const std::string& path) { return printable(path, "<>&\"") == path; }

std::string lcov_record(const std::string& path, const Counts& counts) {
  std::string record = "TN:\nSF:";
  (record += path) += '\n';
  append_functions(record, counts.functions);
  append_lines(record, counts.statements);
  record += "end_of_record\n";
  return record;
}

}  // namespace hookline::agents
