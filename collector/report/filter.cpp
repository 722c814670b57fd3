#include "report/filter.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/call_tree.h"

namespace hookline {
namespace {

bool is_called_method(const Row& row) { return row.name == "method" && row.count != 0; }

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
  const auto is_method = [](const Row& row) { return row.name == "method"; };
  const auto matches = [&glob](const Row& row) {
    return is_called_method(row) && glob_matches(glob, method_name(row));
  };
  // When methods could not be watched, another notice says why.
  if (find_row(snapshot, is_method) == nullptr || find_row(snapshot, matches) != nullptr) return;
  snapshot.notices.push_back(
      {0, "unknown_method",
       fmt::format("no method that was called matches '{}'; a glob must match the whole name, as "
                   "--methods without --filter shows it",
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
  for (const std::string& glob : globs) explain_unmatched(snapshot, glob);
  for (ProcessReport& process : snapshot.processes) keep_methods(process, globs);
}

}  // namespace hookline
