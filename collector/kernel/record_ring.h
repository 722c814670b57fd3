// The ring on which the kernel sends the stream's records. It wakes nobody.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct ring_buffer;

namespace hookline {

class RecordRing {
 public:
  // It must not throw.
  using Reader = std::function<void(std::string_view)>;

  // Throws Error.
  RecordRing(int map, Reader reader);
  RecordRing(const RecordRing&) = delete;
  RecordRing& operator=(const RecordRing&) = delete;

  // Until the ring is empty.
  void read();

 private:
  Reader reader_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
};

}  // namespace hookline
