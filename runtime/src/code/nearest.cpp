#include "nearest.h"

#include <algorithm>
#include <tuple>

namespace hookline::impl::code {
namespace {

int64_t length_of(hookline_range range) { return int64_t{range.end} - range.start; }

// Lower is nearer: the smallest that contains the offset, or else the next, or else the previous.
// Of those that begin or end together, the longest.
std::tuple<int, int64_t, int64_t> distance(hookline_range range, uint32_t offset) {
  if (range.start > offset) return {1, range.start, -length_of(range)};
  if (offset <= last_of(range)) return {0, length_of(range), -int64_t{range.start}};
  return {2, -int64_t{range.end}, -length_of(range)};
}

template <typename Predicate, typename Rank>
Section* best_of(const std::vector<Section*>& sections, Predicate qualifies, Rank rank) {
  Section* best = nullptr;
  for (Section* section : sections) {
    if (qualifies(*section) && (best == nullptr || rank(section->range) < rank(best->range)))
      best = section;
  }
  return best;
}

// The place just after a root is still in it, unless that is on the next line or in another root.
const Root* innermost_root(const Source& source, uint32_t offset) {
  const Root* best = nullptr;
  const auto rank = [offset](const Root& root) {
    return std::pair{offset == root.range.end, length_of(root.range)};
  };
  for (const Root& root : source.roots) {
    if (root.first == nullptr || offset < root.range.start || offset > root.range.end) continue;
    if (offset == root.range.end &&
        source.text.line_of(last_of(root.range)) != source.text.line_of(offset))
      continue;
    if (best == nullptr || rank(root) <= rank(*best)) best = &root;
  }
  return best;
}

// Of equals, a child is smaller than its parent.
const Section* context_in(const Root& root, uint32_t offset) {
  const Section* best = root.first;
  for (const Section* section = best; section != nullptr; section = section->next_in_root) {
    const auto own = distance(section->range, offset);
    const auto least = distance(best->range, offset);
    if (own < least || (own == least && std::get<0>(own) == 0)) best = section;
  }
  return best;
}

// How far above the context the smallest tree is that holds both it and the section.
class Kinship {
 public:
  explicit Kinship(const Section* context) {
    for (; context != nullptr; context = context->parent) levels_.emplace(context, levels_.size());
    levels_.emplace(nullptr, levels_.size());
  }

  size_t level_of(const Section* section) {
    const Section* known = section;
    while (!levels_.contains(known)) known = known->parent;
    const size_t level = levels_.at(known);
    for (; section != known; section = section->parent) levels_.emplace(section, level);
    return level;
  }

 private:
  std::unordered_map<const Section*, size_t> levels_;
};

}  // namespace

bool may_hold_nearest(const Root& root, hookline_position position) {
  const Text& text = root.source->text;
  const std::optional<uint32_t> offset = text.offset_of(position);
  return offset && std::max(root.range.end, root.extent.end) >= *offset &&
         text.line_of(std::min(root.range.start, root.extent.start)) <= position.line;
}

Section* find_nearest(const Source& source, const std::vector<Section*>& wanted,
                      hookline_position position) {
  const std::optional<uint32_t> offset = source.text.offset_of(position);
  if (!offset) return nullptr;
  const auto starts_there = [&](const Section& section) {
    return position.column == 0 ? source.text.line_of(section.range.start) == position.line
                                : section.range.start == *offset;
  };
  if (Section* exact = best_of(wanted, starts_there, [](hookline_range range) {
        return std::pair{range.start, -length_of(range)};
      }))
    return exact;

  const Root* root = innermost_root(source, *offset);
  if (root == nullptr) return nullptr;
  Kinship kinship{context_in(*root, *offset)};
  size_t nearest_level = SIZE_MAX;
  for (const Section* section : wanted) {
    if (section->root == root) nearest_level = std::min(nearest_level, kinship.level_of(section));
  }
  return best_of(
      wanted,
      [&](const Section& section) {
        return section.root == root && kinship.level_of(&section) == nearest_level;
      },
      [&](hookline_range range) { return distance(range, *offset); });
}

}  // namespace hookline::impl::code
