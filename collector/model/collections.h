// What the labels of `gc` and `gc_cause` mean, in the words of each runtime.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "model/snapshot.h"

namespace hookline {

// The program asked for the collection.
constexpr bool is_explicit_cause(std::string_view cause) {
  constexpr auto calls = std::to_array<std::string_view>(
      {"System.gc()", "gc.collect()", "GC.start", "gc_collect_cycles()", "runtime.GC()", "gc()"});
  return std::ranges::find(calls, cause) != calls.end() || cause.starts_with("Induced");
}

// The row counts such collections. Its stacks do not tell, since an adapter's rows all have them.
inline bool is_explicit_collection(const Row& row) {
  return row.kind() == EventKind::gc_cause &&
         std::ranges::any_of(row.labels, [](const auto& label) {
           return label.first == "cause" && is_explicit_cause(label.second);
         });
}

// Such a collection leaves the garbage among old objects where it is. It takes a collector or a
// cause.
constexpr bool is_young_collection(std::string_view label) {
  constexpr auto young = std::to_array<std::string_view>(
      {"Copy", "ParNew", "PS Scavenge", "G1 Young Generation", "ZGC Minor Cycles", "scavenge",
       "minor mark-sweep", "minor", "generation 0", "generation 1"});
  return std::ranges::find(young, label) != young.end();
}

}  // namespace hookline
