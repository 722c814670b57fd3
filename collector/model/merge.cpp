#include "model/merge.h"

#include <algorithm>
#include <iterator>
#include <tuple>

namespace hookline {
namespace {

bool comes_before(const Row& a, const Row& b) {
  const auto weight = [](const Row& row) {
    return std::pair{row.self_ns.value_or(row.durations ? row.durations->total_ns : 0), row.count};
  };
  if (a.name != b.name) return std::pair{a.kind(), a.name} < std::pair{b.kind(), b.name};
  return weight(a) != weight(b) ? weight(a) > weight(b) : a.labels < b.labels;
}

void append(CallTree& into, CallTree more) {
  if (into.paths.empty()) {
    into = std::move(more);
    return;
  }
  const auto methods = static_cast<std::uint32_t>(into.methods.size());
  const auto paths = static_cast<std::uint32_t>(into.paths.size());
  std::ranges::move(more.methods, std::back_inserter(into.methods));
  for (CallPath path : more.paths) {
    path.method += methods;
    if (path.caller != CallPath::no_caller) path.caller += paths;
    into.paths.push_back(path);
  }
}

}  // namespace

void consolidate(std::vector<Row>& rows) {
  std::ranges::sort(rows, {},
                    [](const Row& row) { return std::tie(row.name, row.labels, row.count); });
  std::vector<Row> kept;
  for (Row& row : rows) {
    Row* const last = !kept.empty() && kept.back().name == row.name ? &kept.back() : nullptr;
    const bool is_blank = last != nullptr && last->labels.empty() && last->count == 0;
    if (is_blank && (row.count != 0 || !row.labels.empty())) {
      row.observed_fraction =
          row.observed_fraction ? row.observed_fraction : last->observed_fraction;
      *last = std::move(row);
    } else if (last != nullptr && last->labels == row.labels) {
      last->add(row);
    } else {
      kept.push_back(std::move(row));
    }
  }
  rows = std::move(kept);
  for (Row& row : rows) {
    consolidate(row.stacks);
    consolidate(row.holders);
  }
  std::ranges::sort(rows, comes_before);
}

void merge(ProcessReport& into, ProcessReport more) {
  std::ranges::move(more.rows, std::back_inserter(into.rows));
  consolidate(into.rows);
  into.lost.add(more.lost);
  append(into.calls, std::move(more.calls));
}

}  // namespace hookline
