#include "kernel/ring.h"

#include <bpf/libbpf.h>

#include <cerrno>

#include "base/error.h"

namespace hookline {

Ring::Ring(int map, Reader reader) : reader_{std::move(reader)}, ring_{nullptr, ring_buffer__free} {
  const auto hand_over = [](void* to, void* data, size_t size) {
    return (*static_cast<Reader*>(to))({static_cast<const char*>(data), size}) ? 0 : -EAGAIN;
  };
  ring_.reset(ring_buffer__new(map, hand_over, &reader_, nullptr));
  if (!ring_) throw Error{"cannot map the BPF ring buffer: {}", reason(errno)};
}

int Ring::descriptor() const { return ring_buffer__epoll_fd(ring_.get()); }

void Ring::read() { ring_buffer__consume(ring_.get()); }

}  // namespace hookline
