#include "model/notices.h"

#include <fmt/core.h>

namespace hookline {

bool Notices::add(Notice notice) {
  OfOneCode& code = codes_[notice.code];
  const auto text = code.pids_by_text.find(notice.text);
  const bool is_new_text = text == code.pids_by_text.end();
  if (!is_new_text && text->second.contains(notice.pid)) return false;
  if (code.kept == max_of_one_code_ ||
      (is_new_text && code.pids_by_text.size() == max_texts_of_one_code)) {
    ++code.left_out;
    return false;
  }
  ++code.kept;
  code.pids_by_text[notice.text].insert(notice.pid);
  kept_.push_back(std::move(notice));
  return true;
}

std::vector<Notice> Notices::list() const {
  std::vector<Notice> notices = kept_;
  for (const auto& [name, code] : codes_) {
    if (code.left_out != 0) {
      notices.push_back(
          {0, name, fmt::format("{} more notices of this kind are left out", code.left_out)});
    }
  }
  return notices;
}

}  // namespace hookline
