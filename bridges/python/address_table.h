// A cache by address that grows to a limit, and then starts again. `Entry` has an `address`, which
// is null in a free place; a `release()`; and an `is_stale()`, for one that need not be kept.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <utility>

namespace hookline::python {

// It has no destructor, because Python may run after the process's own have.
template <typename Entry>
class AddressTable {
 public:
  // Null if there is none.
  [[nodiscard]] const Entry* find(const void* address) const {
    if (places_.empty()) return nullptr;
    const Entry& entry = place_of(address);
    return entry.address != nullptr ? &entry : nullptr;
  }

  // Takes the entry over, in place of any with its address. Without memory it releases the entry,
  // and returns false.
  bool put(Entry entry) {
    const bool has_room = 2 * count_ < places_.size() || make_room();
    if (has_room) std::swap(place_of(entry.address), entry);
    entry.address != nullptr ? entry.release() : static_cast<void>(++count_);
    return has_room;
  }

  void clear() {
    const std::span<Entry> old = std::exchange(*this, {}).places_;
    for (Entry& entry : old) {
      if (entry.address != nullptr) entry.release();
    }
    std::free(old.data());
  }

 private:
  static constexpr size_t min_places = size_t{1} << 10U;
  static constexpr size_t max_places = size_t{1} << 17U;

  [[nodiscard]] Entry& place_of(const void* address) const {
    constexpr std::uint64_t spreader = 0x9e3779b97f4a7c15;
    const size_t mask = places_.size() - 1;
    size_t at = ((reinterpret_cast<std::uintptr_t>(address) * spreader) >> 32U) & mask;
    while (places_[at].address != address && places_[at].address != nullptr) at = (at + 1) & mask;
    return places_[at];
  }

  // Drops the stale entries, and grows only if the others would fill over a quarter of the places.
  bool make_room() {
    const auto is_live = [](const Entry& entry) {
      return entry.address != nullptr && !entry.is_stale();
    };
    const bool must_grow =
        4 * static_cast<size_t>(std::ranges::count_if(places_, is_live)) > places_.size();
    if (must_grow && places_.size() == max_places) clear();
    const size_t size = std::max(min_places, places_.size() * (must_grow ? 2 : 1));
    auto* places = static_cast<Entry*>(std::calloc(size, sizeof(Entry)));
    if (places == nullptr) return false;
    const std::span<Entry> old = std::exchange(places_, {places, size});
    for (const Entry& entry : old) {
      if (is_live(entry)) {
        place_of(entry.address) = entry;
      } else if (entry.address != nullptr) {
        entry.release();
        --count_;
      }
    }
    std::free(old.data());
    return true;
  }

  std::span<Entry> places_;
  size_t count_ = 0;
};

}  // namespace hookline::python
