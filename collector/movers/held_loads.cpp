#include "movers/held_loads.h"

#include <sys/eventfd.h>

#include "base/error.h"
#include "movers/signs.h"

namespace hookline {

Fd open_file_of(const hl_move& move) {
  return open_regular(fmt::format("/proc/{}/fd/{}", move.thread, move.file));
}

HeldLoads::HeldLoads() : news_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
  if (!news_) throw Error{"cannot open an eventfd: {}", reason(errno)};
}

bool HeldLoads::hold(const hl_move& load) {
  const Fd library = open_file_of(load);
  if (!library || !may_move_programs_code(library, ElfFile{library, "a library"})) return false;
  const std::scoped_lock lock{mutex_};
  loads_.push_back(load);
  eventfd_write(news_.get(), 1);
  return true;
}

std::vector<hl_move> HeldLoads::take() {
  const std::scoped_lock lock{mutex_};
  eventfd_t ignored = 0;
  if (!loads_.empty()) eventfd_read(news_.get(), &ignored);
  return std::exchange(loads_, {});
}

}  // namespace hookline
