// Works out when every reader has had a value, without telling one reader from another.
//
// Prometheus takes an increase from the samples that it has. It never counts the value that a
// series begins with, nor what a series gains between its last scrape and its removal. So every
// scraper must see a new series at zero, and an ended one at its last value.
//
// Scrapers cannot be told apart: two may share an address, and one may take over from another and
// write to the same storage. But each comes back within its interval. A *round* therefore starts at
// any read and lasts for the longest interval. When it is over, every reader has had what was there
// at its start. All scrapers get a new series as zero until a round is over, and an ended series
// stays until a later round has shown its true value.
#pragma once

#include <deque>
#include <optional>

#include "base/time.h"

namespace hookline {

struct Reader {
  enum Kind {
    scraper,  // Prometheus, or another that states its timeout. It gets a new series at zero first
    pusher,   // OTLP
    other     // such as curl
  };

  Kind kind = other;
  Nanoseconds interval{};  // the longest that it is expected to leave between two reads

  // A scraper does not state its interval, so that is bounded from its timeout.
  static Reader scraper_with(std::chrono::duration<double> timeout);
};

// All the readers of one kind.
class Readers {
 public:
  // Readers that stay away for this long, or for two of their intervals, are not waited for.
  Readers(Reader::Kind kind, Nanoseconds patience) : kind_{kind}, patience_{patience} {}

  // One of them is about to read.
  void expect(Nanoseconds interval, Clock::time_point now);

  // One of them has received the values of that time.
  void note_read(Clock::time_point time);

  void finish_rounds(Clock::time_point now);

  [[nodiscard]] bool are_present(Clock::time_point now) const;

  // Whether a series that was born then is still shown to them as zero.
  [[nodiscard]] bool get_zero(Clock::time_point born) const;

  // Whether one of them may lack the last value of a series with that life.
  [[nodiscard]] bool await(Clock::time_point born, Clock::time_point ended,
                           Clock::time_point now) const;

 private:
  struct Round {
    Clock::time_point start;
    Clock::time_point true_until;  // series that were born by then had their true values in it
  };

  Reader::Kind kind_;
  Nanoseconds patience_;
  Nanoseconds interval_{};
  Nanoseconds round_{};
  std::optional<Clock::time_point> last_read_;
  std::deque<Round> running_;
  Round finished_{};  // the latest
};

}  // namespace hookline
