#include "sources/uprobe/governor/meter.h"

#include "base/bytes.h"

namespace hookline {

Meter::Meter(Programs& programs)
    : ring_{programs.start_metering(), [this](std::string_view record) {
              constexpr size_t more_than_the_ring_holds = 4096;
              readings_.push_back(record_as<hl_reading>(record));
              return readings_.size() < more_than_the_ring_holds;
            }} {}

int Meter::descriptor() const { return ring_.descriptor(); }

std::vector<hl_reading> Meter::take_readings() {
  ring_.read();
  return std::exchange(readings_, {});
}

}  // namespace hookline
