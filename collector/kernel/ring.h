// The collector's end of a BPF ring buffer.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct ring_buffer;

namespace hookline {

class Ring {
 public:
  // Takes one record, and returns whether to go on. It must not throw.
  using Reader = std::function<bool(std::string_view)>;

  // Throws Error.
  Ring(int map, Reader reader);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  // Readable when the kernel has sent a record, and has asked to wake the reader.
  [[nodiscard]] int descriptor() const;

  // Until the ring is empty, or the reader has had enough.
  void read();

 private:
  Reader reader_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
};

}  // namespace hookline
