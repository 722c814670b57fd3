#include "govern/meter.h"

#include <bpf/libbpf.h>

#include <cerrno>

#include "base/error.h"

namespace hookline {

Meter::Meter(Programs& programs) : ring_{nullptr, ring_buffer__free} {
  const auto keep_reading = [](void* list, void* data, size_t) {
    constexpr size_t more_than_the_ring_holds = 4096;
    auto& readings = *static_cast<std::vector<hl_reading>*>(list);
    readings.push_back(*static_cast<const hl_reading*>(data));
    return readings.size() < more_than_the_ring_holds ? 0 : -EAGAIN;
  };
  ring_.reset(ring_buffer__new(programs.start_metering(), keep_reading, &readings_, nullptr));
  if (!ring_) throw Error{"cannot map the BPF ring buffer: {}", reason(errno)};
}

int Meter::descriptor() const { return ring_buffer__epoll_fd(ring_.get()); }

std::vector<hl_reading> Meter::take_readings() {
  ring_buffer__consume(ring_.get());
  return std::exchange(readings_, {});
}

}  // namespace hookline
