#include "outputs/top/layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/shared_notice.h"
#include "outputs/text/cells.h"
#include "outputs/top/process_page.h"
#include "outputs/top/process_table.h"
#include "outputs/top/remarks.h"

namespace hookline::top {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", with_commas(count), count == 1 ? one : many);
}

// No window is longer than the watch so far.
std::string describe_window(const View& view) {
  const double window = view.query().window;
  const double seconds = view.frame().seconds;
  if (view.frame().number == 0) return "measuring";
  if (window == whole_watch) return "whole watch";
  return name_of_window(seconds < window - view.settings().interval / 2 ? seconds : window);
}

std::string count_processes(const View& view) {
  const Frame& frame = view.frame();
  const auto running =
      std::ranges::count_if(frame.processes, [](auto& p) { return !p->has_ended; });
  std::string text = with_commas(running) + " running";
  if (frame.ended != 0) text += fmt::format(", {} ended so far", with_commas(frame.ended));
  return text;
}

std::vector<Span> health_of(const Frame& frame) {
  const std::uint64_t lost = frame.lost.total();
  const Wholeness wholeness = frame.wholeness();
  std::vector<Span> spans{
      lost == 0 ? Span{wholeness.verdict(), wholeness.is_whole() ? Style::plain : Style::warning}
                : Span{fmt::format("Lost {}.", counted(lost, "event", "events")), Style::alarm}};
  std::vector<Notice> all = frame.notices;
  for (const auto& process : frame.processes)
    all.insert(all.end(), process->notices.begin(), process->notices.end());
  const size_t notices = share_notices(all).size();
  const bool is_grave = std::ranges::any_of(
      all, [](const Notice& notice) { return notice.code != Code::late_attach; });
  if (notices != 0) {
    spans.push_back({fmt::format(" {}.", counted(notices, "notice", "notices")),
                     is_grave ? Style::warning : Style::plain});
  }
  return spans;
}

// The right side is dropped when both do not fit.
Line with_right_side(Line line, const Span& right, size_t width) {
  size_t used = width_of(right.text);
  for (const Span& span : line.spans) used += width_of(span.text);
  if (used < width) line.spans.insert(line.spans.end(), {{std::string(width - used, ' ')}, right});
  return line;
}

Line title_of(const View& view, size_t width) {
  const Charset charset = view.settings().charset;
  Line line;
  if (view.is_paused()) line.spans = {{" PAUSED ", Style::sorted}, {" "}};
  if (view.page() == Page::process) {
    const Process& process = *view.opened();
    const std::string state =
        fmt::format(" {} {}", process.has_ended ? "ended after a watch of" : "watched for",
                    format_period(process.report->seconds));
    const std::string name = name_of(process, charset);
    const size_t room = width - std::min(width / 2, state.size() + width_of(line.text()) + 2);
    line.spans.push_back({fit(name, std::min(width_of(name), room), true, charset), Style::strong});
    line.spans.push_back({state});
  } else {
    line.spans.push_back({"hookline top", Style::strong});
    line.spans.push_back({view.page() == Page::help      ? "  help"
                          : view.page() == Page::notices ? "  losses and notices"
                                                         : "  " + count_processes(view)});
    if (view.page() == Page::processes)
      line.spans.insert(line.spans.end(),
                        {{"  figures: "}, {describe_window(view), Style::strong}});
  }
  return with_right_side(std::move(line), {view.frame().time_of_day}, width);
}

std::string describe_filter(const View& view) {
  std::string text = fmt::format("Filter: {}", legible(view.match(), view.settings().charset));
  if (view.is_typing()) text += '_';
  if (view.page() == Page::processes)
    text += fmt::format(" ({} of {})", view.listing().size(), view.frame().processes.size());
  return text;
}

Line status_of(const View& view, size_t width) {
  Line line{health_of(view.frame())};
  if (line.spans.size() > 1 || !view.frame().wholeness().is_whole())
    line.spans.push_back({" Press n to read.", Style::faint});
  return with_right_side(
      std::move(line),
      {"a bar of history is " + format_period(view.settings().interval), Style::faint}, width);
}

// What the selected row had no room to say.
Line selection_of(const View& view) {
  if (view.listing().empty()) return {};
  const Process& process = *view.listing()[view.cursor()].process;
  const Charset charset = view.settings().charset;
  const std::vector<Span> remarks = remarks_on(process, charset);
  if (remarks.empty() || remarks[0].style == Style::plain)
    return {{{name_of(process, charset), Style::faint}}};
  return {{{fmt::format("pid {}: {}", process.report->pid, remarks[0].text), remarks[0].style}}};
}

Pairs keys_of(const View& view) {
  const Pairs::value_type freeze{"p", view.is_paused() ? "resume" : "pause"};
  if (view.is_typing()) return {{"Enter", "keep"}, {"Esc", "clear"}};
  if (!view.match().empty() && view.page() == Page::processes)
    return {{"Esc", "clear"}, {"Enter", "open"}, {"q", "quit"}, {"?", "help"}};
  if (!view.match().empty()) return {{"Esc", "clear"}, {"q", "quit"}, {"?", "help"}};
  if (view.page() == Page::processes) {
    return {{"q", "quit"},   {"?", "help"},   {"Enter", "open"},
            {"/", "filter"}, {"< >", "sort"}, {"r", "reverse"},
            {"w", "window"}, freeze,          {"n", "notices"}};
  }
  if (view.page() == Page::process) {
    return {{"Esc", "back"}, {"q", "quit"},    {"?", "help"}, {"/", "filter"},
            {"< >", "sort"}, {"r", "reverse"}, freeze};
  }
  return {{"Esc", "back"}, {"q", "quit"}};
}

Line footer_of(const View& view, const std::string& position, bool has_keyboard, size_t width) {
  Line line;
  if (view.is_typing() || !view.match().empty())
    line.spans = {{describe_filter(view), Style::warning}, {"  "}};
  const size_t room = width - std::min(width, position.empty() ? 0 : position.size() + 1);
  for (const auto& [key, action] : has_keyboard ? keys_of(view) : Pairs{{"Ctrl-C", "quit"}}) {
    if (width_of(line.text()) + key.size() + action.size() + 3 > room) break;
    if (!line.spans.empty() && line.spans.back().text != "  ") line.spans.push_back({"  "});
    line.spans.insert(line.spans.end(), {{key, Style::strong}, {" " + action}});
  }
  return with_right_side(std::move(line), {position, Style::strong}, width);
}

std::string why_empty(const View& view) {
  const Charset charset = view.settings().charset;
  if (view.frame().time_of_day.empty()) return "Attaching...";
  if (!view.frame().processes.empty())
    return fmt::format("No process matches '{}'.", legible(view.query().match, charset));
  if (view.frame().is_last) return "Every process that --pid names has ended.";
  return fmt::format(
      "No process {} has hookline's hooks, or is {}. One that "
      "starts will appear here, and hookline doctor --pid PID says why one is missing.",
      legible(view.settings().scope, charset), view.settings().runtimes);
}

Lines help_page(const View& view, size_t width) {
  const std::vector<std::pair<std::string, Pairs>> sections{
      {"",
       {{"Up Down j k", "move; also PgUp, PgDn, Home and End"},
        {"Enter", "open the process: its events, methods and notices"},
        {"Esc", "clear the filter, or go back, or return to the first row"},
        {"< > r", "sort by the column to the left or right; reverse"},
        {"/", "filter as you type: PID, a name, a verdict or a note"},
        {"w", "change the window that the figures are taken over"},
        {"p Space", "pause the screen; counting goes on"},
        {"n ? q", "all losses and notices; this help; quit"}}},
      {"Columns, over the window",
       {{"STOP%", "the share of wall time stopped, for GC or for anything else"},
        {"PAUSES", "how many began; P50, P99 and MAX are of those that ended"},
        {"VERDICT HEAP", "why the latest slow pause was slow; the heap's last reading"},
        {"LOADS EVENTS", "classes or modules loaded, and all events, per second"},
        {"HISTORY", fmt::format("STOP% of each {}, the latest on the right, from:",
                                format_period(view.settings().interval))},
        {"", sparkline_legend(view.settings().charset)},
        {"- > ~", "not watched, or nothing to measure; at least; estimated"}}},
      {"Notes",
       {{"in-gc stopped", "a pause, for GC or not, has gone on for more than an interval"},
        {"lost", "events were lost, so figures may be too low"},
        {"blind", "it has no probes, or they could not be attached"},
        {"sampled", "a costly event is seen only part of the time (--max-overhead)"},
        {"overflow", "some events lost their labels (--max-rows)"},
        {"notice late", "there is a notice; it ran for a moment before it was attached"},
        {"ended", "its last figures stay for a while, below the others"}}}};
  constexpr size_t term_width = 16;
  Lines lines;
  for (const auto& [title, entries] : sections) {
    if (!title.empty()) lines.push_back({{{title, Style::chart}}});
    for (const auto& [term, meaning] : entries) {
      std::string left = fmt::format("  {:{}}", term, term_width - 2);
      for (Line& line : paragraph(meaning, Style::plain, width - std::min(width, term_width))) {
        line.spans.insert(line.spans.begin(),
                          {std::exchange(left, std::string(term_width, ' ')), Style::strong});
        lines.push_back(std::move(line));
      }
    }
  }
  return lines;
}

Lines notices_page(const View& view, size_t width) {
  Lines lines;
  for (const auto& [about, words] : remarks_on(view.frame(), view.settings().charset)) {
    if (!lines.empty()) lines.emplace_back();
    std::ranges::move(paragraph(about, Style::strong, width), std::back_inserter(lines));
    std::ranges::move(paragraph(words.text, words.style, width), std::back_inserter(lines));
  }
  if (lines.empty())
    return paragraph(fmt::format("{} There are no notices.", view.frame().wholeness().verdict()),
                     {}, width);
  return lines;
}

// Of the table that this line is in, so that it can stay on the screen.
const Line* heading_above(const Lines& page, size_t line) {
  for (size_t at = std::min(line + 1, page.size()); at-- > 0 && !page[at].spans.empty();) {
    if (page[at].spans.back().style == Style::heading) return &page[at];
  }
  return nullptr;
}

std::string position_of(Scroll scroll, size_t length) {
  if (length <= scroll.height) return "";
  return fmt::format("{}-{} of {}", scroll.first + 1, scroll.first + scroll.height, length);
}

}  // namespace

Lines draw_screen(View& view, Size size, bool has_keyboard) {
  const auto [width, height] = size;
  const bool is_table = view.page() == Page::processes;
  // A low window gives up the rest before its rows.
  const bool has_footer = height >= 3;
  const bool has_status = is_table && height >= 8;
  Lines lines;
  if (height >= 4) lines.push_back(title_of(view, width));
  if (has_status) lines.push_back(status_of(view, width));
  const size_t body_end = height - (has_footer ? 1 : 0) - (has_status ? 1 : 0);
  const size_t room = body_end - lines.size();

  std::string position;
  if (is_table) {
    const Scroll scroll = view.fit_scroll(view.listing().size(), room - (room > 1 ? 1 : 0));
    position = position_of(scroll, view.listing().size());
    Lines table = process_table(view, scroll, width);
    if (view.listing().empty())
      std::ranges::move(paragraph(why_empty(view), {}, width), std::back_inserter(table));
    lines.insert(lines.end(), table.begin() + (room > 1 ? 0 : 1), table.end());
  } else {
    const Lines page = view.page() == Page::process ? process_page(view, width)
                       : view.page() == Page::help  ? help_page(view, width)
                                                    : notices_page(view, width);
    const Scroll scroll = view.fit_scroll(page.size(), room);
    position = position_of(scroll, page.size());
    lines.insert(lines.end(), page.begin() + static_cast<long>(scroll.first), page.end());
    if (const Line* heading = heading_above(page, scroll.first); heading != nullptr && room > 2)
      lines[body_end - room] = *heading;
  }
  lines.resize(body_end);
  if (has_status) {
    lines.push_back(
        with_right_side(clip(selection_of(view), width - std::min(width, position.size() + 2),
                             view.settings().charset),
                        {position, Style::strong}, width));
    position.clear();
  }
  if (has_footer) lines.push_back(footer_of(view, position, has_keyboard, width));
  for (Line& line : lines) line = clip(std::move(line), width, view.settings().charset);
  return lines;
}

std::string plain_frame(const View& view, std::set<std::string>& told) {
  const Frame& frame = view.frame();
  std::string text =
      fmt::format("{}  {}  figures: {}  {}\n", frame.time_of_day, count_processes(view),
                  describe_window(view), Line{health_of(frame)}.text());
  if (view.listing().empty()) {
    text += why_empty(view) + '\n';
  } else {
    for (const Line& line : plain_process_table(view)) text += line.text() + '\n';
  }
  std::set<std::string> current;
  for (const auto& [about, words] : remarks_on(frame, view.settings().charset)) {
    std::string line = about + (about.empty() ? "" : ": ") + words.text + '\n';
    if (!told.contains(line)) text += line;
    current.insert(std::move(line));
  }
  told = std::move(current);
  return text + '\n';
}

}  // namespace hookline::top
