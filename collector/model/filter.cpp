#include "model/filter.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/blind_spots.h"
#include "model/call_tree.h"
#include "model/merge.h"
#include "model/wholeness.h"

namespace hookline {
namespace {

bool is_called_method(const Row& row) { return row.kind() == EventKind::method && row.count != 0; }

void keep_paths(CallTree& tree, const std::vector<std::string>& globs) {
  std::vector<bool> matches;
  for (const std::string& method : tree.methods)
    matches.push_back(method != CallTree::cut && any_glob_matches(globs, method));

  std::vector<bool> is_kept;
  for (CallPath& path : tree.paths) {
    is_kept.push_back(matches.at(path.method) ||
                      (path.caller != CallPath::no_caller && is_kept.at(path.caller)));
    if (!is_kept.back()) path.calls = path.self_ns = 0;
  }
  for (size_t at = tree.paths.size(); at-- > 0;) {
    if (is_kept[at] && tree.paths[at].caller != CallPath::no_caller)
      is_kept[tree.paths[at].caller] = true;
  }

  std::vector<CallPath> kept;
  std::vector<std::uint32_t> new_place(tree.paths.size());
  for (size_t at = 0; at < tree.paths.size(); ++at) {
    if (!is_kept[at]) continue;
    new_place[at] = static_cast<std::uint32_t>(kept.size());
    CallPath& path = kept.emplace_back(tree.paths[at]);
    if (path.caller != CallPath::no_caller) path.caller = new_place[path.caller];
  }
  tree.paths = std::move(kept);
}

template <typename Predicate>
const Row* find_row(const Snapshot& snapshot, Predicate fits) {
  for (const ProcessReport& process : snapshot.processes) {
    if (const auto row = std::ranges::find_if(process.rows, fits); row != process.rows.end())
      return &*row;
  }
  return nullptr;
}

void explain_unmatched(Snapshot& snapshot, const std::string& glob) {
  const auto is_method = [](const Row& row) { return row.kind() == EventKind::method; };
  const auto matches = [&glob](const Row& row) {
    return is_called_method(row) && glob_matches(glob, method_name(row));
  };
  // When methods could not be watched, another notice says why.
  if (find_row(snapshot, is_method) == nullptr || find_row(snapshot, matches) != nullptr) return;
  const auto hides_calls = [](const Row& row) {
    return row.kind() == EventKind::method && (row.observed_fraction || is_overflow(row));
  };
  const Losses lost = snapshot.lost();
  const bool may_be_unseen =
      find_row(snapshot, hides_calls) != nullptr || lost.map_full != 0 ||
      lost.unreadable_string != 0 ||
      std::ranges::any_of(find_blind_spots(snapshot), [](const BlindSpot& spot) {
        return leaves_a_gap(spot.reach) && spot.reach != Reach::no_row &&
               (spot.event.empty() || kind_of(spot.event) == EventKind::method);
      });
  snapshot.notices.push_back(
      {0, Code::unknown_method,
       may_be_unseen
           ? fmt::format("no call that was seen matches '{}', but not every call was seen by its "
                         "name, so such a method may still have been called",
                         glob)
           : fmt::format("no method that was called matches '{}'; a glob must match the whole "
                         "name, as --methods without --filter shows it",
                         glob)});
}

}  // namespace

void keep_methods(ProcessReport& report, const std::vector<std::string>& globs) {
  if (globs.empty()) return;
  std::erase_if(report.rows, [&globs](const Row& row) {
    if (!is_called_method(row)) return false;
    const std::string name = method_name(row);
    return name != overflow_method && !any_glob_matches(globs, name);
  });
  keep_paths(report.calls, globs);
}

void keep_methods(Snapshot& snapshot, const std::vector<std::string>& globs) {
  snapshot.method_filters = globs;
  for (const std::string& glob : globs) explain_unmatched(snapshot, glob);
  for (ProcessReport& process : snapshot.processes) {
    const auto called = std::ranges::find_if(process.rows, is_called_method);
    if (globs.empty() || called == process.rows.end()) continue;
    // If no method is kept, a row of 0 still says that they were watched, and for how long.
    Row none{.name = "method",
             .durations = Durations{},
             .self_ns = 0,
             .observed_fraction = called->observed_fraction};
    if (called->trapped) none.trapped = 0;
    keep_methods(process, globs);
    process.rows.push_back(std::move(none));
    consolidate(process.rows);
  }
}

}  // namespace hookline
