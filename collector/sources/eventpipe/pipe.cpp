#include "sources/eventpipe/pipe.h"

#include <sys/socket.h>

#include <array>

#include "base/rights.h"
#include "sources/eventpipe/diagnostics_socket.h"
#include "sources/eventpipe/headroom.h"

namespace hookline {
namespace {

// A command is far smaller than a socket's buffer. If the other end is gone, reading will show
// that.
void send_command(const Fd& connection, const std::string& command) {
  send(connection.get(), command.data(), command.size(), MSG_NOSIGNAL);
}

}  // namespace

Pipe::Pipe(int pid, const Subscription& subscription, bool needs_time_limit,
           NettraceReader::Taker take)
    : pid_{pid},
      subscription_{subscription},
      needs_time_limit_{needs_time_limit},
      reader_{subscription.provider, [this, take = std::move(take)](PipeEvent event) {
                event.time += clock_offset_;
                take(event);
              }} {}

size_t Pipe::advance(int thread) {
  if (stage_ == Stage::searching) {
    path_ = find_diagnostics_socket(thread).value_or("");
    lack_ = path_.empty() ? std::nullopt : lack_for_a_stream(thread);
    if (path_.empty() || lack_ || !(connection_ = connect_inside(pid_, thread, path_))) return 0;
    stage_ = Stage::connected;
  }
  if (stage_ == Stage::connected) {
    try {
      // Reading shows whether the other end has hung up, or talks before it is asked.
      if (!limit_sending(connection_, pid_, thread, path_)) return receive();
    } catch (const NoTimeLimit& why) {
      if (needs_time_limit_)
        throw Error{
            "a stalled hookline could hang it at its exit, since no time limit can be set on "
            "its stream ({}); --event-pipe on takes that risk",
            why.what()};
    }
    clock_offset_ = Nanoseconds{monotonic_offset_ns() - monotonic_offset_ns(std::to_string(pid_))};
    send_command(connection_, start_command(subscription_));
    stage_ = Stage::asked;
  }
  return stage_ == Stage::closed ? 0 : receive();
}

size_t Pipe::receive() {
  // Other processes must have their turn, however fast this one writes.
  constexpr size_t most_bytes_at_once = size_t{1} << 20U;
  std::array<char, size_t{64} << 10U> buffer;  // NOLINT(*-member-init): recv fills what is used
  size_t total = 0;
  while (total < most_bytes_at_once) {
    const ssize_t size = recv(connection_.get(), buffer.data(), buffer.size(), 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (size > 0) take_bytes({buffer.data(), static_cast<size_t>(size)});
    if (size <= 0 || reader_.is_whole()) {
      stage_ = Stage::closed;
      connection_.reset();
      reader_.release_all();
      break;
    }
    total += static_cast<size_t>(size);
  }
  return total;
}

void Pipe::take_bytes(std::string_view bytes) {
  if (stage_ == Stage::streaming) return reader_.add(bytes);
  if (stage_ != Stage::asked) throw Error{"its socket talks unasked, which .NET's does not"};
  answer_ += bytes;
  if (!(number_ = take_answer(answer_))) return;
  stage_ = Stage::streaming;
  reader_.add(std::exchange(answer_, {}));
}

void Pipe::ask_to_stop(int thread) {
  try {
    if (stage_ == Stage::streaming && !lack_for_a_call(thread) &&
        (stopper_ = connect_inside(pid_, thread, path_)))
      send_command(stopper_, stop_command(number_.value()));
  } catch (const Error&) {
    return;  // the stream then has no proper end, and that gets a notice
  }
}

}  // namespace hookline
