// A cache by address that grows to a limit, and then starts again. `Entry` has an `address`, which
// is null in a free place, and a `release()`.
#pragma once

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

  // Takes the entry over, in place of any with its address.
  void put(Entry entry) {
    if (2 * count_ >= places_.size() && !grow()) return entry.release();
    std::swap(place_of(entry.address), entry);
    entry.address != nullptr ? entry.release() : static_cast<void>(++count_);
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

  bool grow() {
    if (places_.size() == max_places) clear();
    const size_t size = places_.empty() ? min_places : 2 * places_.size();
    auto* places = static_cast<Entry*>(std::calloc(size, sizeof(Entry)));
    if (places == nullptr) return false;
    const std::span<Entry> old = std::exchange(places_, {places, size});
    for (const Entry& entry : old) {
      if (entry.address != nullptr) place_of(entry.address) = entry;
    }
    std::free(old.data());
    return true;
  }

  std::span<Entry> places_;
  size_t count_ = 0;
};

}  // namespace hookline::python
