#include "outputs/top/display.h"

#include <sys/eventfd.h>

#include <cerrno>

#include "base/error.h"

namespace hookline::top {
namespace {

constexpr std::chrono::seconds patience{1};

Fd open_event() {
  Fd event{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  if (!event) throw Error{"cannot open an eventfd: {}", reason(errno)};
  return event;
}

}  // namespace

Mailbox::Mailbox() : news_{open_event()}, end_{open_event()} {}

Orders Mailbox::take() {
  const std::scoped_lock lock{mutex_};
  eventfd_t ignored = 0;
  eventfd_read(news_.get(), &ignored);
  taken_ = sent_;
  return std::exchange(orders_,
                       {.holds_terminal = orders_.holds_terminal, .must_end = orders_.must_end});
}

void Mailbox::confirm() {
  const std::scoped_lock lock{mutex_};
  confirmed_ = taken_;
  changed_.notify_all();
}

Display::Display(std::function<void(Mailbox&)> show, std::function<void()> abandon)
    : abandon_{std::move(abandon)}, thread_{[mailbox = mailbox_, show = std::move(show)] {
        std::exception_ptr failure;
        try {
          show(*mailbox);
        } catch (...) {
          failure = std::current_exception();
        }
        const std::scoped_lock lock{mailbox->mutex_};
        mailbox->failure_ = failure;
        mailbox->has_ended_ = true;
        mailbox->changed_.notify_all();
        eventfd_write(mailbox->end_.get(), 1);
      }} {}

Display::~Display() {
  if (thread_.joinable()) end_thread();
}

void Display::send(const std::function<void(Orders&)>& change) {
  const std::scoped_lock lock{mailbox_->mutex_};
  change(mailbox_->orders_);
  ++mailbox_->sent_;
  eventfd_write(mailbox_->news_.get(), 1);
}

void Display::post(Frame frame) {
  auto shared = std::make_shared<const Frame>(std::move(frame));
  send([&shared](Orders& orders) { orders.frame.swap(shared); });
}

void Display::hold_terminal(bool holds) {
  send([holds](Orders& orders) { orders.holds_terminal = orders.must_repaint = holds; });
}

void Display::repaint() {
  send([](Orders& orders) { orders.must_repaint = true; });
}

bool Display::has_ended() const {
  const std::scoped_lock lock{mailbox_->mutex_};
  return mailbox_->has_ended_;
}

bool Display::settle() {
  std::unique_lock lock{mailbox_->mutex_};
  const bool is_done = mailbox_->changed_.wait_for(lock, patience, [this] {
    return mailbox_->has_ended_ ||
           (!mailbox_->orders_.must_end && mailbox_->confirmed_ == mailbox_->sent_);
  });
  if (!is_done) abandon_();
  return is_done;
}

bool Display::end_thread() {
  send([](Orders& orders) { orders.must_end = true; });
  const bool is_done = settle();
  is_done ? thread_.join() : thread_.detach();
  return is_done;
}

bool Display::close() {
  if (!end_thread()) return false;
  if (mailbox_->failure_) std::rethrow_exception(mailbox_->failure_);
  return true;
}

}  // namespace hookline::top
