// An array in a mapping of its own, such as that of a BPF map.
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <span>

#include "base/error.h"

namespace hookline {

template <typename Item>
class MappedArray {
 public:
  // Without a file it is all zeros, and takes memory only where it is touched. Throws Error.
  explicit MappedArray(size_t count, int file = -1) {
    void* const start =
        mmap(nullptr, count * sizeof(Item), PROT_READ | PROT_WRITE,
             file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, file, 0);
    if (start == MAP_FAILED) throw Error{"cannot map memory: {}", reason(errno)};
    items_ = {static_cast<Item*>(start), count};
  }
  MappedArray(const MappedArray&) = delete;
  MappedArray& operator=(const MappedArray&) = delete;
  ~MappedArray() { munmap(items_.data(), items_.size_bytes()); }

  [[nodiscard]] Item& operator[](size_t index) const { return items_[index]; }
  [[nodiscard]] size_t size() const { return items_.size(); }

 private:
  std::span<Item> items_;
};

}  // namespace hookline
