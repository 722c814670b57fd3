// Collections that the program asked for.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "model/collections.h"
#include "outputs/findings/parts.h"

namespace hookline {
namespace {

std::string_view advice_on_explicit(std::string_view runtime, bool has_caller) {
  if (has_caller) return "Remove that call, or move it off the busy path.";
  if (runtime == "hotspot")
    return "Remove the call, or start the JVM with -XX:+ExplicitGCInvokesConcurrent or "
           "-XX:+DisableExplicitGC.";
  if (runtime == "cpython" || runtime == "go" || runtime == "php")
    return "Watch it again with --stacks, which names the caller.";
  return runtime == "dotnet" ? "Search the program and its libraries for GC.Collect."
                             : "Search the program and its libraries for that call.";
}

}  // namespace

void find_explicit_collections(const ProcessReport& process, std::vector<Finding>& findings) {
  std::string cause;
  Row all;
  for (const Row& row : process.rows) {
    if (!is_explicit_collection(row)) continue;
    if (cause.empty())
      cause = std::ranges::find(row.labels, "cause", &Labels::value_type::first)->second;
    all.add(row);
  }
  if (all.count == 0) return;

  std::string text =
      fmt::format("The program caused {} collection{} itself: {}.", with_commas(all.count),
                  all.count == 1 ? "" : "s", quote_in_finding(cause));
  const std::vector<SlowPause>& pauses = process.slow_pauses.longest;
  if (const auto pause = std::ranges::find(pauses, cause, &SlowPause::cause); pause != pauses.end())
    text += fmt::format(" That stopped it for up to {}.",
                        format_seconds(in_seconds(pause->duration_ns)));
  consolidate(all.stacks);
  const bool has_caller = !all.stacks.empty() && !all.stacks.front().frames.empty();
  if (has_caller) {
    // Go's stacks begin inside its runtime.
    const Frames& frames = all.stacks.front().frames;
    const auto caller = std::ranges::find_if(
        frames, [](const std::string& frame) { return !frame.starts_with("runtime."); });
    text += fmt::format(" {} came from {}.", with_commas(all.stacks.front().count),
                        quote_in_finding(caller == frames.end() ? frames.front() : *caller));
  }
  findings.push_back({.code = "explicit_gc",
                      .text = std::move(text),
                      .advice = std::string{advice_on_explicit(process.runtime, has_caller)},
                      .gravity = static_cast<double>(all.count),
                      .row = row_caused_by(process, cause)});
}

}  // namespace hookline
