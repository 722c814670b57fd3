#pragma once

#include <array>
#include <cstdint>

namespace hookline::lua {

// One place for each address, in front of a map that is too slow for every call.
template <typename Value>
class AddressCache {
 public:
  struct Entry {
    const void* address = nullptr;
    Value value{};
  };

  Entry& operator[](const void* address) {
    return entries_[(reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15U) >> (64U - bits)];
  }

 private:
  static constexpr unsigned bits = 11;
  std::array<Entry, 1U << bits> entries_{};
};

}  // namespace hookline::lua
