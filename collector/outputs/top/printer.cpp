#include "outputs/top/printer.h"

#include <poll.h>

#include <cerrno>

#include "base/error.h"
#include "outputs/top/layout.h"

namespace hookline::top {

void print_frames(Mailbox& mailbox, const ViewSettings& settings, std::optional<size_t> frames) {
  View view{settings};
  std::set<std::string> told;
  for (size_t printed = 0; printed != frames; mailbox.confirm()) {
    std::array<pollfd, 2> waits{{{mailbox.descriptor(), POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
    poll(waits.data(), waits.size(), -1);
    const Orders orders = mailbox.take();
    if (orders.must_end || waits[1].revents != 0) return;
    if (!orders.frame || (orders.frame->number == 0 && !orders.frame->is_last)) continue;
    view.show(orders.frame);
    if (!write_all(STDOUT_FILENO, plain_frame(view, told))) {
      if (errno == EPIPE) return;
      throw Error{"cannot write to standard output: {}", reason(errno)};
    }
    if (orders.frame->is_last) return;
    ++printed;
  }
}

}  // namespace hookline::top
