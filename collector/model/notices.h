// The notices of one report: each once, in order of arrival, and not without end.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/notice.h"

namespace hookline {

class Notices {
 public:
  // A text that many processes share is shown once, so it can be kept for many more of them.
  static constexpr size_t max_texts_of_one_code = 100;

  Notices() = default;
  explicit Notices(size_t max_of_one_code) : max_of_one_code_{max_of_one_code} {}

  // Returns whether it was kept.
  bool add(Notice notice);

  [[nodiscard]] bool empty() const { return kept_.empty(); }

  // With one more that counts those that were left out, if any were.
  [[nodiscard]] std::vector<Notice> list() const;

 private:
  struct OfOneCode {
    std::map<std::string, std::set<int>> pids_by_text;
    size_t kept = 0;
    size_t left_out = 0;
  };

  size_t max_of_one_code_ = 10'000;
  std::vector<Notice> kept_;
  std::map<NoticeCode, OfOneCode> codes_;
};

}  // namespace hookline
