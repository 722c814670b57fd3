#include "outputs/json/list_screening.h"

#include <algorithm>

#include "base/error.h"
#include "model/snapshot.h"

namespace hookline {
namespace {

struct ListPlace {
  enum Name : std::uint8_t {
    file,
    root,
    processes,
    process,
    rows,
    row,
    timeline,
    calls,
    paths,
    path
  };

  Name parent;
  std::string_view key;  // none for an item of a list
  size_t max_items = SIZE_MAX;
};

// The first are in the order of their names.
constexpr std::array<ListPlace, 15> list_places{{
    {ListPlace::path, "-"},
    {ListPlace::file, ""},
    {ListPlace::root, "processes"},
    {ListPlace::processes, ""},
    {ListPlace::process, "events"},
    {ListPlace::rows, ""},
    {ListPlace::process, "timeline"},
    {ListPlace::process, "calls"},
    {ListPlace::calls, "paths"},
    {ListPlace::paths, ""},
    {ListPlace::row, "labels", max_fields_of_row},
    {ListPlace::row, "sums", max_fields_of_row},
    {ListPlace::timeline, "slices", Timeline::max_slices},
    {ListPlace::timeline, "pauses", Timeline::max_pauses},
    {ListPlace::timeline, "gaps", Timeline::max_gaps},
}};

constexpr size_t longest_key = 10;

}  // namespace

void ListScreening::open() {
  const auto is_here = [this](const ListPlace& place) {
    return place.parent == levels_[depth_].place && (place.key.empty() || place.key == text_);
  };
  const auto* place = foreign_depth_ != 0
                          ? list_places.end()
                          : std::find_if(list_places.begin() + 1, list_places.end(), is_here);
  if (place == list_places.end()) {
    ++foreign_depth_;
    return;
  }
  const auto name = static_cast<std::uint8_t>(place - list_places.begin());
  levels_.at(++depth_) = {name, 0};
  if (name == ListPlace::paths) path_depths_.clear();
  is_in_caller_ = name == ListPlace::path;
  caller_ = 0;
}

void ListScreening::close() {
  if (foreign_depth_ != 0) {
    --foreign_depth_;
  } else if (depth_ != 0) {
    const Level closed = levels_[depth_--];
    // The reader refuses a shorter one, so those cannot fill the memory here.
    if (closed.place == ListPlace::path && closed.commas >= 3) end_path();
  }
  is_in_caller_ = false;
}

void ListScreening::comma() {
  is_in_caller_ = false;
  if (foreign_depth_ != 0) return;
  Level& level = levels_[depth_];
  if (const size_t most = list_places[level.place].max_items; ++level.commas >= most)
    refuse(fmt::format("more than {} items", most));
}

void ListScreening::take_text(std::string_view part) {
  if (foreign_depth_ == 0) text_ += part.substr(0, longest_key - text_.size());
}

// A caller that is not plain digits, such as null, is taken for none.
void ListScreening::take_digit(char byte) {
  if (byte <= ' ') return;
  const bool is_plain = byte >= '0' && byte <= '9' && caller_ < CallPath::no_caller;
  caller_ = is_plain ? caller_ * 10 + static_cast<unsigned>(byte - '0') : CallPath::no_caller;
}

void ListScreening::end_path() {
  const size_t depth = caller_ < path_depths_.size() ? path_depths_[caller_] + 1U : 1U;
  if (depth > max_saved_path_depth)
    refuse(fmt::format("a path more than {} deep", max_saved_path_depth));
  path_depths_.push_back(static_cast<std::uint16_t>(depth));
}

void ListScreening::refuse(std::string_view fault) const {
  std::string where;
  for (size_t depth = 2; depth <= depth_; ++depth) {
    const std::string_view key = list_places[levels_[depth].place].key;
    where += key.empty() ? fmt::format("[{}]", levels_[depth - 1].commas)
                         : fmt::format("{}{}", where.empty() ? "" : ".", key);
  }
  throw Error{"it is damaged: {} has {}, the limit; mend it, or record it anew", where, fault};
}

}  // namespace hookline
