// Shows frames on a thread of its own. A terminal or a pipe can block a write for ever, and the
// thread that governs the probes must never wait for that.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "base/file.h"
#include "outputs/top/board.h"

namespace hookline::top {

// What the display's thread is to do. A frame that it has not taken is replaced by the next.
struct Orders {
  std::shared_ptr<const Frame> frame{};
  bool holds_terminal = false;
  bool must_repaint = false;
  bool must_end = false;
};

class Mailbox {
 public:
  // Throws Error.
  Mailbox();

  // Readable when there are new orders.
  [[nodiscard]] int descriptor() const { return news_.get(); }
  Orders take();

  // Tells that the orders that were taken last have been carried out.
  void confirm();

 private:
  friend class Display;

  Fd news_;
  Fd end_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Orders orders_;
  std::uint64_t sent_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t confirmed_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;
};

class Display {
 public:
  // `show` runs on the thread, and may outlive this. `abandon` puts right what it can when that
  // thread is stuck.
  Display(std::function<void(Mailbox&)> show, std::function<void()> abandon);
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display();

  // None of these waits.
  void post(Frame frame);
  void hold_terminal(bool holds);
  void repaint();
  [[nodiscard]] bool has_ended() const;

  // Readable once it has ended.
  [[nodiscard]] int descriptor() const { return mailbox_->end_.get(); }

  // These wait a second at most, and return whether the thread has done as it was told. `close`
  // throws what the thread threw.
  bool settle();
  bool close();

 private:
  void send(const std::function<void(Orders&)>& change);
  bool end_thread();

  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::function<void()> abandon_;
  std::thread thread_;
};

}  // namespace hookline::top
