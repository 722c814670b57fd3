#include "outputs/text/gauge_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/columns.h"
#include "base/runs.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

constexpr size_t max_gauges_shown = 15;  // of one name

// The gauges are of one name. Parts stand indented under their whole, or under the bare name.
void add_gauges(std::vector<Cells>& lines, std::span<const Gauge> gauges,
                const ProcessGroup* group) {
  const std::string name = describe_name(gauges.front().name);
  const bool is_alone = gauges.size() == 1;
  if (!is_alone && !gauges.front().labels.empty()) lines.push_back({name});
  const size_t shown = gauges.size() <= max_gauges_shown + 1 ? gauges.size() : max_gauges_shown;
  for (const Gauge& gauge : gauges.first(shown)) {
    Cells& cells = lines.emplace_back();
    cells.push_back(gauge.labels.empty() ? name
                                         : (is_alone ? name : "") + "  " + describe_labels(gauge));
    for (const auto& [title, figure] : gauge_figures)
      cells.push_back(format_level(gauge.name, gauge.*figure));
    std::vector<std::string_view> remarks;
    if (gauge.is_upper_bound) remarks.emplace_back("at most");
    if (group != nullptr && group->is_partial(gauge)) remarks.emplace_back("not in every process");
    if (!remarks.empty()) cells.push_back(fmt::to_string(fmt::join(remarks, ", ")));
  }
  if (shown < gauges.size())
    lines.push_back({fmt::format("  ({} more; see --json)", with_commas(gauges.size() - shown))});
}

std::string render_gauges_under(Cells titles, std::span<const Gauge> gauges,
                                const ProcessGroup* group) {
  if (gauges.empty()) return "";
  std::vector<Cells> lines{std::move(titles)};
  for (const auto same : runs_by(gauges, &Gauge::name)) add_gauges(lines, same, group);
  return align_columns(lines, "lrrrl", "  ");
}

}  // namespace

std::string render_gauges(const ProcessReport& process) {
  return render_gauges_under({"GAUGE", "LAST", "MIN", "MAX"}, process.gauges, nullptr);
}

std::string render_gauges(const ProcessGroup& group) {
  return render_gauges_under({"GAUGE OF ONE PROCESS", "HIGHEST LAST", "MIN", "MAX"}, group.gauges,
                             &group);
}

}  // namespace hookline
