// Reads the kernel's records on a thread of its own, and hands them to --follow, --trace and the
// timelines. A slow output thus fills the ring, which is counted, and never holds up the session,
// for which a target may be waiting.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "adapters/adapter.h"
#include "base/time.h"
#include "kernel/counters.h"
#include "kernel/ring.h"
#include "model/gauge.h"
#include "model/stacks.h"
#include "outputs/stream/lines.h"
#include "outputs/stream/timeline_builder.h"
#include "outputs/stream/trace.h"

namespace hookline {

struct StreamOutputs {
  // Takes bytes, and what must follow them if no more come. Returns false once nobody reads, and
  // throws Error for any other failure.
  using Writer = std::function<bool(std::string_view bytes, std::string_view ending)>;

  Writer follow{};
  FollowFormat format = FollowFormat::text;
  Writer trace{};
  Nanoseconds shortest_span{};
  std::vector<std::string> method_filters{};
};

// An event that has not come through the kernel.
struct DirectEvent {
  EventKind kind;
  Labels fields;
  int thread;
  Clock::time_point from;
  std::optional<Nanoseconds> duration;
  bool for_timeline;
  std::string thread_name{};
};

class Stream {
 public:
  explicit Stream(StreamOutputs outputs) : outputs_{std::move(outputs)} {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // What the session has to tell. None of these waits for an output.
  void describe(EventId id, const EventRule& event);
  void introduce(SubjectId subject, Origin origin);
  // The stream's own thread calls it, with the number of a stack.
  using NamerOfStacks = std::function<std::shared_ptr<const Frames>(std::uint32_t)>;
  void name_stacks_with(NamerOfStacks namer);
  // Returns false if it is dropped, because too many are waiting.
  bool add_event(SubjectId subject, DirectEvent event);
  void add_gap(const hl_gap& gap);
  void add_suspension(SubjectId subject, const std::string& event, Clock::time_point from,
                      Clock::time_point until);

  // The outputs are first written after this. Throws Error.
  void start(int ring, Clock::time_point started, std::uint64_t started_unix_ns);

  [[nodiscard]] bool has_lost_its_reader() const { return has_lost_its_reader_; }

  // Once the counting is over. The calls below it are for after that.
  void finish();
  Timeline take_timeline(SubjectId subject);

  // Throws an Error for the outputs that failed.
  void check() const;

 private:
  void post(std::function<void()> message);
  void take_messages();
  void run();

  void take_record(std::string_view record);
  void take_event(const hl_record_head& head, std::string_view field_bytes);
  void take_event(SubjectId subject, const DirectEvent& event);
  [[nodiscard]] bool is_filtered_out(const StreamEvent& event) const;
  void take_gap(const hl_gap& gap);
  void take_lapse(SubjectId subject, const Lapse& lapse);
  const Origin& origin_of(SubjectId subject);
  [[nodiscard]] std::uint64_t since_start(std::uint64_t time_ns) const;
  void flush(bool is_last);
  bool write(const StreamOutputs::Writer& writer, std::string& pending, std::string_view ending,
             bool is_last);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::function<void()>> messages_;
  bool is_ending_ = false;
  std::atomic<size_t> direct_events_ = 0;  // among the messages
  std::atomic<bool> has_messages_ = false;
  std::atomic<bool> has_lost_its_reader_ = false;
  std::thread thread_;

  // These belong to the thread while it runs.
  StreamOutputs outputs_;
  std::optional<Ring> ring_;
  std::optional<LineWriter> lines_;
  std::optional<TraceWriter> trace_;
  std::unordered_map<EventId, EventRule> events_;
  std::unordered_map<SubjectId, Origin> origins_;
  std::unordered_map<SubjectId, TimelineBuilder> timelines_;
  NamerOfStacks name_stack_;
  std::shared_ptr<const Frames> frames_;  // of event_
  std::vector<hl_gap> last_gaps_;
  std::vector<std::string> failures_;
  StreamEvent event_;
  std::string thread_name_;  // of event_
  std::uint64_t started_ns_ = 0;
  std::uint64_t length_ns_ = 0;
};

}  // namespace hookline
