#include "outputs/top/view.h"

#include <algorithm>
#include <utility>

namespace hookline::top {
namespace {

constexpr long all_lines = 1L << 40;

constexpr int control(char letter) { return letter - '@'; }

size_t stepped(size_t from, int step, size_t count) {
  return (from + (step < 0 ? count - 1 : 1)) % count;
}

}  // namespace

View::View(ViewSettings settings) : settings_{std::move(settings)} {}

void View::show(std::shared_ptr<const Frame> frame) {
  if (is_paused_) {
    waiting_ = std::move(frame);
    return;
  }
  const bool is_same_watch = frame->watch == frame_->watch;
  frame_ = std::move(frame);
  if (chosen_) {
    const auto found = std::ranges::find_if(frame_->processes, [&](const auto& process) {
      return process->report->runtime == chosen_->report->runtime &&
             (is_same_watch ? process->serial == chosen_->serial
                            : process->report->pid == chosen_->report->pid);
    });
    if (found != frame_->processes.end()) {
      chosen_ = *found;
    } else if (!chosen_->has_ended || chosen_->serial != 0) {
      Process gone = *chosen_;
      gone.serial = 0;
      gone.has_ended = true;
      chosen_ = std::make_shared<const Process>(std::move(gone));
    }
  }
  relist();
}

void View::relist() {
  listing_ = list_processes(*frame_, query());
  const auto found = std::ranges::find(listing_, chosen_, &Listed::process);
  if (found != listing_.end()) {
    cursor_ = static_cast<size_t>(found - listing_.begin());
  } else if (listing_.empty()) {
    cursor_ = 0;
  } else {
    cursor_ = std::min(cursor_, listing_.size() - 1);
    if (chosen_ && !has_opened()) chosen_ = listing_[cursor_].process;
  }
}

bool View::has_opened() const {
  return std::ranges::count(pages_, Page::process, &OpenPage::page) != 0;
}

bool View::press(int key) {
  if (is_typing_ && key < Key::up) {
    type(key);
    return true;
  }
  // On a process's page, a heading may cover the first line.
  const auto height = static_cast<long>(pages_.back().scroll.height);
  const long page_lines = page() == Page::process && height > 1 ? height - 1 : height;
  switch (key) {
    case 'q':
    case 'Q': return false;
    case Key::up:
    case 'k': move(-1); break;
    case Key::down:
    case 'j': move(1); break;
    case Key::page_up:
    case control('B'): move(-page_lines); break;
    case Key::page_down:
    case control('F'): move(page_lines); break;
    case Key::home:
    case 'g': move(-all_lines); break;
    case Key::end:
    case 'G': move(all_lines); break;
    case Key::left:
    case '<': step_sort(-1); break;
    case Key::right:
    case '>':
    case 's': step_sort(1); break;
    case 'r':
      if (page() == Page::process) row_query_.is_reversed = !row_query_.is_reversed;
      if (page() == Page::processes) settings_.query.is_reversed = !query().is_reversed;
      relist();
      break;
    case 'w': {
      const std::vector<double>& windows = settings_.windows;
      const auto longer = std::ranges::upper_bound(windows, query().window);
      settings_.query.window = longer == windows.end() ? windows.front() : *longer;
      relist();
      break;
    }
    case '/': is_typing_ = can_sort(); break;
    case Key::enter:
      if (page() != Page::processes || listing_.empty()) break;
      chosen_ = listing_[cursor_].process;
      row_query_.match.clear();
      pages_.push_back({Page::process});
      break;
    case Key::escape:
    case Key::backspace: go_back(); break;
    case 'p':
    case ' ':
      is_paused_ = !is_paused_;
      if (waiting_) show(std::exchange(waiting_, nullptr));
      break;
    case 'n': toggle_page(Page::notices); break;
    case '?':
    case 'h': toggle_page(Page::help); break;
    default: break;
  }
  return true;
}

const std::string& View::match() const {
  static const std::string none;
  if (!can_sort()) return none;
  return page() == Page::process ? row_query_.match : query().match;
}

void View::set_match(std::string text) {
  (page() == Page::process ? row_query_.match : settings_.query.match) = std::move(text);
  pages_.back().scroll.first = 0;
  relist();
}

void View::type(int key) {
  std::string text = match();
  if (key == Key::enter || key == Key::escape) is_typing_ = false;
  if (key == Key::escape || key == control('U')) {
    text.clear();
  } else if (key == Key::backspace) {
    const auto continues = [](char byte) {
      return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80;
    };
    while (!text.empty() && continues(text.back())) text.pop_back();
    if (!text.empty()) text.pop_back();
  } else if (key >= ' ' && text.size() < max_match_bytes) {
    text += static_cast<char>(key);
  }
  if (text != match()) set_match(std::move(text));
}

void View::move(long lines) {
  const auto moved = [lines](size_t from) {
    return static_cast<size_t>(std::clamp(static_cast<long>(from) + lines, 0L, all_lines));
  };
  if (page() != Page::processes) {
    pages_.back().scroll.first = moved(pages_.back().scroll.first);
  } else if (!listing_.empty()) {
    cursor_ = std::min(moved(cursor_), listing_.size() - 1);
    chosen_ = listing_[cursor_].process;
  }
}

void View::step_sort(int step) {
  if (page() == Page::process) {
    constexpr size_t count = static_cast<size_t>(RowColumn::max) + 1;
    row_query_.sort =
        static_cast<RowColumn>(stepped(static_cast<size_t>(row_query_.sort), step, count));
    row_query_.is_reversed = false;
  } else if (page() == Page::processes) {
    Column& sort = settings_.query.sort;
    const auto has_it = [&sort](const auto& process) { return has_column(*process, sort); };
    do {
      sort = static_cast<Column>(stepped(static_cast<size_t>(sort), step, column_rules.size()));
    } while (is_optional(sort) && std::ranges::none_of(frame_->processes, has_it));
    settings_.query.is_reversed = false;
    relist();
  }
}

void View::toggle_page(Page wanted) {
  const bool was_open = page() == wanted;
  if (!can_sort()) pages_.pop_back();
  if (!was_open) pages_.push_back({wanted});
}

void View::go_back() {
  if (!match().empty()) {
    set_match("");
  } else if (pages_.size() > 1) {
    pages_.pop_back();
    relist();
  } else {
    chosen_.reset();
    cursor_ = 0;
  }
}

Scroll View::fit_scroll(size_t length, size_t height) {
  Scroll& scroll = pages_.back().scroll;
  scroll.height = std::max<size_t>(height, 1);
  if (page() == Page::processes) {
    scroll.first = std::min(scroll.first, cursor_);
    if (cursor_ >= scroll.first + scroll.height) scroll.first = cursor_ + 1 - scroll.height;
  }
  scroll.first = std::min(scroll.first, length - std::min(length, scroll.height));
  return scroll;
}

}  // namespace hookline::top
