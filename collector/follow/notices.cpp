#include "follow/notices.h"

#include <fmt/core.h>

namespace hookline {

void Notices::add(int pid, std::string code, std::string text) {
  Notice notice{pid, std::move(code), std::move(text)};
  if (seen_.contains(notice) || ++counts_[notice.code] > max_of_one_code) return;
  seen_.insert(notice);
  kept_.push_back(std::move(notice));
}

std::vector<Notice> Notices::list() const {
  std::vector<Notice> notices = kept_;
  for (const auto& [code, count] : counts_) {
    if (count > max_of_one_code) {
      notices.push_back(
          {0, code,
           fmt::format("{} more notices of this kind are left out", count - max_of_one_code)});
    }
  }
  return notices;
}

}  // namespace hookline
