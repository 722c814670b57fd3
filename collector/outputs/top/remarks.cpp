#include "outputs/top/remarks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "model/process_group.h"
#include "model/shared_notice.h"
#include "outputs/text/cells.h"

namespace hookline::top {
namespace {

std::vector<Span> describe(const Losses& lost, const std::vector<Notice>& notices,
                           Charset charset) {
  const std::array<std::pair<std::uint64_t, std::string_view>, loss_reasons.size()> reasons{{
      {lost.ring_full, "ring_full: not counted, since the collector was behind"},
      {lost.map_full, "map_full: a table had no room; raise --max-rows"},
      {lost.unreadable_string, "unreadable_string: not counted, since an argument was bad"},
      {lost.unpaired, "unpaired: spans that lack their begin or their end, and so a duration"},
      {lost.unwatched.value_or(0), "unwatched: the runtime counted them, but no probe saw them"},
  }};
  std::vector<Span> remarks;
  for (const auto& [count, words] : reasons) {
    if (count != 0)
      remarks.push_back({fmt::format("lost {} {}", with_commas(count), words), Style::alarm});
  }
  for (const Notice& notice : notices) {
    remarks.push_back({legible(fmt::format("[{}] {}", notice.code.name(), notice.text), charset),
                       notice.code == Code::late_attach ? Style::plain : Style::warning});
  }
  return remarks;
}

}  // namespace

std::vector<Span> remarks_on(const Process& process, Charset charset) {
  std::vector<Span> remarks = describe(process.report->lost, process.notices, charset);
  for (std::string& sentence : process.wholeness.explanations())
    remarks.push_back({std::move(sentence), Style::warning});
  std::stable_partition(remarks.begin(), remarks.end(),
                        [](const Span& r) { return r.style != Style::plain; });
  return remarks;
}

std::vector<Remark> remarks_on(const Frame& frame, Charset charset) {
  std::vector<Remark> remarks;
  const auto add = [&remarks](const std::string& about, std::vector<Span> more) {
    for (Span& words : more) remarks.push_back({about, std::move(words)});
  };
  add("", describe({}, frame.notices, charset));
  Losses elsewhere = frame.lost;
  std::map<std::string, std::pair<size_t, std::vector<int>>> sharers;  // by the remark's text
  for (const auto& process : frame.processes) {
    for (Span& words : remarks_on(*process, charset)) {
      auto& [place, pids] =
          sharers.try_emplace(words.text, remarks.size(), std::vector<int>{}).first->second;
      if (pids.empty()) remarks.push_back({name_of(*process, charset), std::move(words)});
      pids.push_back(process->report->pid);
    }
    elsewhere.subtract(process->report->lost);
  }
  for (const auto& [text, sharing] : sharers) {
    const auto& [place, pids] = sharing;
    if (pids.size() > 1) remarks[place].about = describe_pids(pids);
  }
  add("Processes that have no row", describe(elsewhere, {}, charset));
  std::stable_partition(remarks.begin(), remarks.end(),
                        [](const Remark& r) { return r.words.style != Style::plain; });
  return remarks;
}

std::string name_of(const Process& process, Charset charset) {
  const ProcessReport& report = *process.report;
  return legible(
      fmt::format("{} (pid {}{}{})", command_with_service(report.command, report.service),
                  report.pid, report.runtime.empty() ? "" : ", ", report.runtime),
      charset);
}

}  // namespace hookline::top
