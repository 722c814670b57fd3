// Memory that grows by whole mappings, and is handed out from its start to its end. An offset
// counts through the mappings as if they were one. Any thread may take from it, but only one may
// extend it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace hookline::lane {

class Region {
 public:
  struct Piece {
    char* memory;  // null if there was no room
    size_t offset;
  };

  // The first `bytes` count as taken, and the rest as free.
  void restart(size_t bytes) { used_ = bytes; }
  void forget_mappings() { count_ = 0; }

  void extend(void* memory, size_t bytes) {
    const size_t start = size();
    mappings_[count_] = {static_cast<char*>(memory), start, start + bytes};
    ++count_;
  }

  [[nodiscard]] bool can_extend() const { return count_ < mappings_.size(); }
  [[nodiscard]] size_t size() const { return count_ != 0 ? last().end : 0; }
  [[nodiscard]] size_t used() const { return used_; }
  [[nodiscard]] char* end() const { return last().memory + (last().end - last().start); }

  // Whether `bytes` can be taken in one piece, with `spare` bytes left behind it.
  [[nodiscard]] bool has_room(size_t bytes, size_t spare) const {
    const Piece piece = find_room(used_, bytes);
    return piece.memory != nullptr && piece.offset + bytes + spare <= size();
  }

  Piece take(size_t bytes) {
    for (size_t used = used_;;) {
      const Piece piece = find_room(used, bytes);
      if (piece.memory == nullptr || used_.compare_exchange_weak(used, piece.offset + bytes))
        return piece;
    }
  }

  // 0 for an address that lies outside.
  [[nodiscard]] size_t offset_of(const void* address) const {
    for (size_t index = count_; index-- > 0;) {
      const Mapping& mapping = mappings_[index];
      const size_t distance =
          reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(mapping.memory);
      if (distance < mapping.end - mapping.start) return mapping.start + distance;
    }
    return 0;
  }

 private:
  struct Mapping {
    char* memory;
    size_t start;
    size_t end;
  };

  [[nodiscard]] const Mapping& last() const { return mappings_[count_ - 1]; }

  // The rest of a mapping is passed over if it is too short.
  [[nodiscard]] Piece find_room(size_t from, size_t bytes) const {
    for (size_t index = 0; index < count_; ++index) {
      const Mapping& mapping = mappings_[index];
      const size_t offset = from > mapping.start ? from : mapping.start;
      if (offset + bytes <= mapping.end) return {mapping.memory + (offset - mapping.start), offset};
    }
    return {nullptr, 0};
  }

  std::array<Mapping, 24> mappings_{};
  std::atomic<size_t> count_{0};
  std::atomic<size_t> used_{0};
};

}  // namespace hookline::lane
