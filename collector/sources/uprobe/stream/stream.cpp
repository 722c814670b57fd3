#include "sources/uprobe/stream/stream.h"

#include <fmt/format.h>

#include <cstring>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "sources/uprobe/stream/fields.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr Nanoseconds poll_interval = 20ms;
constexpr Nanoseconds time_to_introduce = 1s;
constexpr std::string_view empty_text_field{"\0\0", 2};
constexpr size_t batch_bytes = 64 << 10;

void name_if_coroutine(int thread, std::string& name) {
  if ((thread & HL_COROUTINE_MARK) != 0)
    name = fmt::format("coroutine {}", thread % HL_COROUTINE_MARK);
}

}  // namespace

Stream::~Stream() { finish(); }

void Stream::post(std::function<void()> message) {
  const std::lock_guard lock{mutex_};
  messages_.push_back(std::move(message));
  has_messages_ = true;
  changed_.notify_one();
}

void Stream::describe(EventId id, const EventRule& event) {
  post([this, id, event] { events_.insert_or_assign(id, event); });
}

void Stream::introduce(SubjectId subject, Origin origin) {
  post([this, subject, origin = std::move(origin)] { origins_[subject] = origin; });
}

void Stream::name_stacks_with(NamerOfStacks namer) {
  post([this, namer = std::move(namer)] { name_stack_ = namer; });
}

bool Stream::add_event(SubjectId subject, DirectEvent event) {
  constexpr size_t max_waiting = 65536;
  if (direct_events_ >= max_waiting) return false;
  ++direct_events_;
  post([this, subject, event = std::move(event)] {
    take_event(subject, event);
    --direct_events_;
  });
  return true;
}

// A subject's last gap, which no later event has closed, belongs after what is in the ring.
void Stream::add_gap(const hl_gap& gap) {
  post([this, gap] { last_gaps_.push_back(gap); });
}

void Stream::add_suspension(SubjectId subject, const std::string& event, Clock::time_point from,
                            Clock::time_point until) {
  if (until <= from) return;
  post([=, this] {
    take_lapse(subject,
               {since_start(nanoseconds_at(from)), since_start(nanoseconds_at(until)), 0, event});
  });
}

void Stream::take_messages() {
  if (!has_messages_) return;
  std::unique_lock lock{mutex_};
  const auto all = std::exchange(messages_, {});
  has_messages_ = false;
  lock.unlock();
  for (const auto& news : all) news();
}

void Stream::start(int ring, Clock::time_point started, std::uint64_t started_unix_ns) {
  started_ns_ = nanoseconds_at(started);
  if (outputs_.follow) lines_.emplace(outputs_.format, started_unix_ns);
  if (outputs_.trace) trace_.emplace(started_unix_ns);
  ring_.emplace(ring, [this](std::string_view record) {
    take_record(record);
    return true;
  });
  thread_ = std::thread{&Stream::run, this};
}

void Stream::run() {
  for (bool is_last = false; !is_last;) {
    std::unique_lock lock{mutex_};
    is_last = changed_.wait_for(lock, poll_interval, [this] { return is_ending_; });
    lock.unlock();
    take_messages();
    const std::vector<hl_gap> gaps = std::exchange(last_gaps_, {});
    ring_->read();
    for (const hl_gap& gap : gaps) take_gap(gap);
    flush(is_last);
  }
}

void Stream::finish() {
  if (!thread_.joinable()) return;
  const Clock::time_point now = Clock::now();
  std::unique_lock lock{mutex_};
  is_ending_ = true;
  lock.unlock();
  changed_.notify_one();
  thread_.join();
  length_ns_ = std::max(length_ns_, since_start(nanoseconds_at(now)));
  ring_.reset();
}

std::uint64_t Stream::since_start(std::uint64_t time_ns) const {
  return time_ns - std::min(time_ns, started_ns_);
}

// Under per-file links a process's first event can come before the session has heard of it.
const Origin& Stream::origin_of(SubjectId subject) {
  if (const auto known = origins_.find(subject); known != origins_.end()) return known->second;
  const Clock::time_point deadline = Clock::now() + time_to_introduce;
  while (!origins_.contains(subject)) {
    std::unique_lock lock{mutex_};
    changed_.wait_until(lock, deadline, [this] { return has_messages_ || is_ending_; });
    lock.unlock();
    if (!has_messages_) break;
    take_messages();
  }
  return origins_[subject];
}

void Stream::take_record(std::string_view record) {
  take_messages();
  if (record.size() == sizeof(hl_gap)) return take_gap(record_as<hl_gap>(record));
  take_event(record_as<hl_record_head>(record), record.substr(sizeof(hl_record_head)));
  if ((lines_ && lines_->pending().size() >= batch_bytes) ||
      (trace_ && trace_->pending().size() >= batch_bytes))
    flush(false);
}

void Stream::take_event(const hl_record_head& head, std::string_view field_bytes) {
  const Origin& origin = origin_of(head.subject);
  const EventRule& rule = events_[head.event];
  if (rule.bridged && origin.own_events.contains(rule.name)) return;
  const std::uint64_t at_ns = since_start(head.start_ns);
  const std::uint64_t duration_ns = head.end_ns - head.start_ns;
  length_ns_ = std::max(length_ns_, at_ns + duration_ns);
  if (rule.for_timeline) timelines_[head.subject].add(rule.kind(), at_ns, duration_ns);
  // The kernel sends a timeline's spans however short they are.
  if ((!lines_ && !trace_) || (rule.is_span() && Nanoseconds{duration_ns} < outputs_.shortest_span))
    return;

  event_.name = rule.name;
  event_.thread = static_cast<int>(head.thread);
  thread_name_.assign(head.thread_name, strnlen(head.thread_name, sizeof head.thread_name));
  if (rule.encoding == Encoding::modified_utf8) thread_name_ = from_modified_utf8(thread_name_);
  name_if_coroutine(event_.thread, thread_name_);
  event_.thread_name = thread_name_;
  event_.at_ns = at_ns;
  event_.is_async = rule.ends_on_any_thread;
  event_.duration_ns = rule.is_span() ? std::optional{duration_ns} : std::nullopt;
  // A pause with no operation comes with no fields.
  decode_fields(rule.pause && field_bytes.empty() ? empty_text_field : field_bytes, rule.fields,
                event_.fields);
  if (is_filtered_out(event_)) return;
  event_.stack = {};
  if (lines_ && head.stack != 0) {
    frames_ = name_stack_(head.stack);
    event_.stack = *frames_;
  }
  if (lines_) lines_->add(origin, event_);
  if (trace_) trace_->add(origin, event_);
}

void Stream::take_event(SubjectId subject, const DirectEvent& event) {
  std::string thread_name = event.thread_name;
  name_if_coroutine(event.thread, thread_name);
  StreamEvent shown{name_of(event.kind), event.thread, thread_name,
                    since_start(nanoseconds_at(event.from))};
  if (event.duration) shown.duration_ns = event.duration->count();
  const std::uint64_t duration_ns = shown.duration_ns.value_or(0);
  length_ns_ = std::max(length_ns_, shown.at_ns + duration_ns);
  if (event.for_timeline) timelines_[subject].add(event.kind, shown.at_ns, duration_ns);
  if (event.duration && *event.duration < outputs_.shortest_span) return;
  for (const auto& [name, value] : event.fields)
    shown.fields.push_back({name, Field::Kind::text, value});
  if (is_filtered_out(shown)) return;
  if (lines_) lines_->add(origins_[subject], shown);
  if (trace_) trace_->add(origins_[subject], shown);
}

bool Stream::is_filtered_out(const StreamEvent& event) const {
  const std::string* method = event.method();
  return method != nullptr && !outputs_.method_filters.empty() &&
         !any_glob_matches(outputs_.method_filters, *method);
}

void Stream::take_gap(const hl_gap& gap) {
  if (gap.events == 0) return;  // another thread has told of it
  const auto subject = static_cast<SubjectId>(gap.subject);
  const std::uint64_t from_ns = since_start(gap.from_ns);
  const std::uint64_t until_ns = std::max(from_ns, since_start(gap.until_ns));
  origin_of(subject);  // a gap can be the first that is heard of a process
  timelines_[subject].add_gap({from_ns, until_ns, gap.events});
  take_lapse(subject, {from_ns, until_ns, gap.events});
}

void Stream::take_lapse(SubjectId subject, const Lapse& lapse) {
  if (lines_) lines_->add(origins_[subject], lapse);
  if (trace_) trace_->add(origins_[subject], lapse);
}

// Returns whether the output takes more.
bool Stream::write(const StreamOutputs::Writer& writer, std::string& pending,
                   std::string_view ending, bool is_last) {
  // Even with no event a file must appear, or an earlier one would pass for it.
  if (pending.empty() && !is_last) return true;
  try {
    const bool is_read = writer(pending, ending);
    if (!is_read) has_lost_its_reader_ = true;
    pending.clear();
    return is_read;
  } catch (const Error& failure) {
    failures_.emplace_back(failure.what());
    return false;
  }
}

void Stream::flush(bool is_last) {
  if (trace_ && is_last) trace_->pending() += TraceWriter::ending;
  if (trace_ &&
      !write(outputs_.trace, trace_->pending(), is_last ? "" : TraceWriter::ending, is_last))
    trace_.reset();
  if (lines_ && !write(outputs_.follow, lines_->pending(), "", is_last)) lines_.reset();
}

Timeline Stream::take_timeline(SubjectId subject) {
  return std::move(timelines_[subject]).finish(length_ns_);
}

void Stream::check() const {
  if (!failures_.empty()) throw Error{"{}", fmt::to_string(fmt::join(failures_, "; and "))};
}

}  // namespace hookline
