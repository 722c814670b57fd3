#include "outputs/stream/trace.h"

#include <fmt/compile.h>

#include <algorithm>
#include <utility>

#include "base/version.h"
#include "outputs/stream/json_text.h"

namespace hookline {
namespace {

// A thread that is forgotten is only named again.
constexpr size_t max_tracks = 4096;
constexpr size_t max_outermost = 256;

void append_microseconds(std::string& json, std::string_view name, std::uint64_t nanoseconds) {
  fmt::format_to(std::back_inserter(json), FMT_COMPILE(",\"{}\":{}.{:03}"), name,
                 nanoseconds / 1000, nanoseconds % 1000);
}

}  // namespace

// It has no displayTimeUnit, which Perfetto ignores, and once took for the unit of the times.
TraceWriter::TraceWriter(std::uint64_t started_unix_ns)
    : text_{fmt::format(R"({{"otherData":{{"version":"hookline {}","started_unix_ns":"{}"}},)"
                        R"("traceEvents":[)",
                        version, started_unix_ns)} {}

bool TraceWriter::Track::nest(Extent span) {
  auto enclosed = outermost.end();
  while (enclosed != outermost.begin() && std::prev(enclosed)->from_ns >= span.from_ns) --enclosed;
  if (enclosed != outermost.begin() && std::prev(enclosed)->until_ns > span.from_ns) return false;
  outermost.erase(enclosed, outermost.end());
  if (outermost.size() == max_outermost) {
    forgotten_until_ns = outermost.front().until_ns;
    outermost.pop_front();
  }
  outermost.push_back(span);
  return true;
}

void TraceWriter::open_event(char phase, std::string_view name, std::string_view category, int pid,
                             int thread, std::uint64_t at_ns) {
  text_ += std::exchange(is_empty_, false) ? "\n{\"name\":" : ",\n{\"name\":";
  append_json_string(text_, name, JsonDialect::perfetto);
  text_ += R"(,"cat":)";
  append_json_string(text_, category, JsonDialect::perfetto);
  fmt::format_to(std::back_inserter(text_), FMT_COMPILE(R"(,"ph":"{}","pid":{},"tid":{})"), phase,
                 pid, thread);
  append_microseconds(text_, "ts", at_ns);
}

void TraceWriter::close_event(const std::vector<Field>& fields) {
  text_ += R"(,"args":)";
  append_json_object(text_, fields, JsonDialect::perfetto);
  text_ += '}';
}

void TraceWriter::add_name(std::string_view kind, int pid, int thread, std::string_view name) {
  open_event('M', kind, "__metadata", pid, thread, 0);
  close_event({{"name", Field::Kind::text, std::string{name}}});
}

void TraceWriter::name_process(const Origin& origin) {
  std::string& command = commands_[origin.pid];
  if (command == origin.command) return;
  command = origin.command;
  add_name("process_name", origin.pid, origin.pid, command);
}

TraceWriter::Track& TraceWriter::track_of(const Origin& origin, const StreamEvent& event) {
  if (tracks_.size() == max_tracks && !tracks_.contains(event.thread)) {
    tracks_.clear();
    tracks_forgotten_at_ns_ = latest_end_ns_;
  }
  Track& track = tracks_[event.thread];
  if (track.pid != origin.pid || track.name != event.thread_name) {
    track.pid = origin.pid;
    track.name = event.thread_name;
    add_name("thread_name", origin.pid, event.thread, event.thread_name);
  }
  return track;
}

// As an asynchronous span, which gets a track of its own under the process.
void TraceWriter::add_beside(std::string_view name, std::string_view category, int pid, int thread,
                             Extent extent, const std::vector<Field>& fields) {
  const std::string id = fmt::format(R"(,"id2":{{"local":"{:#x}"}})", ++last_id_);
  open_event('b', name, category, pid, thread, extent.from_ns);
  text_ += id;
  close_event(fields);
  open_event('e', name, category, pid, thread, extent.until_ns);
  text_.append(id).append(1, '}');
}

void TraceWriter::add(const Origin& origin, const StreamEvent& event) {
  name_process(origin);
  Track& track = track_of(origin, event);
  const std::string* method = event.method();
  const std::string_view name = method != nullptr ? *method : event.name;
  const Extent extent{event.at_ns, event.at_ns + event.duration_ns.value_or(0)};
  latest_end_ns_ = std::max(latest_end_ns_, extent.until_ns);
  // A viewer drops a span that crosses another on its thread's track. A thread's own spans enclose
  // those that are forgotten, but an async one may have begun in the middle of any.
  const bool may_cross = event.is_async && extent.from_ns < std::max(track.forgotten_until_ns,
                                                                     tracks_forgotten_at_ns_);
  if (event.duration_ns && (may_cross || !track.nest(extent)))
    return add_beside(name, event.name, origin.pid, event.thread, extent, event.fields);
  open_event(event.duration_ns ? 'X' : 'i', name, event.name, origin.pid, event.thread,
             event.at_ns);
  if (event.duration_ns) {
    append_microseconds(text_, "dur", *event.duration_ns);
  } else {
    text_ += R"(,"s":"t")";
  }
  close_event(event.fields);
}

void TraceWriter::add(const Origin& origin, const Lapse& lapse) {
  name_process(origin);
  add_beside(lapse.lost != 0 ? "gap: events lost" : "gap: not observed", "gap", origin.pid,
             origin.pid, {lapse.from_ns, lapse.until_ns},
             {{"cause", Field::Kind::text, lapse.cause()},
              lapse.lost != 0 ? Field{"ring_full", Field::Kind::literal, std::to_string(lapse.lost)}
                              : Field{"not_observed", Field::Kind::text, lapse.suspended_event}});
}

}  // namespace hookline
