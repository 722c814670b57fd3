// What a runtime's folder supplies so that its EventPipe can be read.
#pragma once

#include <memory>

#include "processes/segments.h"
#include "processes/tracker.h"
#include "sources/eventpipe/commands.h"
#include "sources/eventpipe/event_tally.h"
#include "sources/eventpipe/nettrace.h"

namespace hookline {

// Makes hookline's events of those of one runtime in one process. Payloads are untrusted.
class Translator {
 public:
  Translator() = default;
  Translator(const Translator&) = delete;
  Translator& operator=(const Translator&) = delete;
  virtual ~Translator() = default;

  virtual void take(const PipeEvent& event) = 0;
  // No more events of this stream will come. Another stream may follow.
  virtual void end_stream(Clock::time_point until, bool has_exited) = 0;
};

// A file that holds the runtime.
struct RuntimeFile {
  std::string version;
  Segments segments;
  std::optional<std::uint64_t> heap_limit;  // the address of that variable
};

struct PipeRuntime {
  std::string_view name;
  // Nothing if the file has no such runtime. Each file is asked once.
  std::optional<RuntimeFile> (*recognise)(const Fd& file, const std::string& path);
  // Whether a file is worth that question. The executable is asked in any case.
  bool (*may_be_its_library)(const Mapping& file);
  // Whether a process with these mappings may have had an event.
  bool (*has_begun_with)(const std::vector<Mapping>& mappings);
  Subscription (*subscribe)(const TallySettings& settings, std::string_view version);
  // `saw_start` is whether the runtime has started during the watch.
  std::unique_ptr<Translator> (*make_translator)(EventTally& tally, bool saw_start);
};

}  // namespace hookline
