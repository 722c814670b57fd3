#include "kernel/record_ring.h"

#include <bpf/libbpf.h>

#include <cerrno>

#include "base/error.h"

namespace hookline {

RecordRing::RecordRing(int map, Reader reader)
    : reader_{std::move(reader)}, ring_{nullptr, ring_buffer__free} {
  const auto hand_over = [](void* to, void* data, size_t size) {
    (*static_cast<Reader*>(to))({static_cast<const char*>(data), size});
    return 0;
  };
  ring_.reset(ring_buffer__new(map, hand_over, &reader_, nullptr));
  if (!ring_) throw Error{"cannot map the BPF ring buffer: {}", reason(errno)};
}

void RecordRing::read() { ring_buffer__consume(ring_.get()); }

}  // namespace hookline
