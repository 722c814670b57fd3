#include "runtimes/hotspot/perf_reader.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "processes/proc.h"
#include "runtimes/hotspot/perf_counters.h"
#include "runtimes/hotspot/safepoint_state.h"
#include "runtimes/hotspot/vm_structs.h"

namespace hookline::hotspot {
namespace {

constexpr const char* none_found =
    "none were found; it may have ended too soon, run with -XX:-UsePerfData, or be another JVM "
    "than HotSpot";
constexpr size_t max_status_bytes = 1 << 16;

class PerfReader : public CounterReader {
 public:
  explicit PerfReader(Mapping library) : library_{std::move(library)} {}

  std::optional<std::string> open(int thread, bool thorough) override {
    const std::string status =
        read_start(fmt::format("/proc/{}/status", thread), max_status_bytes).value_or("");
    // A JVM has several threads. Its child has one until its exec, and the same mappings.
    if (parse_integer<int>(status_field(status, "Threads")).value_or(0) < 2) return why_not_;
    const std::string_view pids = status_field(status, "NStgid");
    const std::string_view own_pid =
        pids.empty() ? status_field(status, "Tgid") : pids.substr(pids.rfind('\t') + 1);
    thread_ = thread;
    try {
      if (open_file(thread, own_pid)) return std::nullopt;
      if (!thorough || !open_memory(thread)) return why_not_;
      // The JVM may have made its file just now.
      open_file(thread, own_pid);
      return std::nullopt;
    } catch (const Error& error) {
      return why_not_ = error.what();
    }
  }

  bool read(CounterValues& values) override {
    if (!counters_) size_ = perf_bytes_in_use(copy(perf_header_bytes)).value_or(0);
    const std::string block = copy(size_);
    if (block.size() != size_ && file_) throw Error{"their file has been cut short"};
    if (block.size() != size_ || size_ == 0) return false;
    if (!counters_ && !has_started(block)) return false;
    if (!counters_) counters_.emplace(block);
    counters_->read(block, values);
    settle_pause(values);
    return true;
  }

  [[nodiscard]] const CounterFacts& facts() const override { return counters_.value().facts(); }

  [[nodiscard]] std::string_view why_end_is_lost() const override {
    return file_ ? ""
                 : "its counters were in its memory alone, which ended between two polls; start it "
                   "without -XX:+PerfDisableSharedMem, and with a /tmp that it can write";
  }

 private:
  // A JVM that monitors others maps their files too. The name is its PID in its own namespace.
  bool open_file(int thread, std::string_view own_pid) {
    for (const Mapping& mapping : read_mappings(thread, Sharing::shared)) {
      if (!mapping.writable || mapping.path.find("/hsperfdata_") == std::string::npos ||
          base_name(mapping.path) != own_pid)
        continue;
      try {
        file_ = MappedFiles{thread}.open(mapping).value_or(Fd{});
      } catch (const Error&) {
        // A cleaner of /tmp may have deleted it. The counters are then read from memory.
        return false;
      }
    }
    return static_cast<bool>(file_);
  }

  // Throws Error.
  bool open_memory(int thread) {
    ProcessMemory memory{thread};
    if (memory.read(library_.start, 1).empty()) {
      if (!live_thread(thread)) return false;
      throw Error{
          "it has no file of them, and hookline may not read its memory; start it without "
          "-XX:+PerfDisableSharedMem, or with hookline run, or use sudo"};
    }
    if (start_field_ == 0) {
      if (const Fd library = MappedFiles{thread}.open(library_).value_or(Fd{}))
        start_field_ = find_static_field(memory, library, library_, "PerfMemory", "_start");
    }
    start_ = start_field_ == 0 ? 0 : memory.read<std::uint64_t>(start_field_).value_or(0);
    if (start_ != 0) memory_.emplace(std::move(memory));
    return start_ != 0;
  }

  [[nodiscard]] std::string copy(size_t size) const {
    return file_ ? read_at(file_, 0, size) : memory_.value().read(start_, size);
  }

  // The JVM is asked once after each change of the counters, unless they show a pause themselves.
  void settle_pause(CounterValues& values) {
    const std::uint64_t safepoints = counters_.value().safepoints();
    values.may_be_in_pause = false;
    if (!values.is_in_pause && safepoints != safepoints_ended_) {
      if (!state_) state_.emplace(thread_, library_);
      const std::optional<bool> is_stopped = state_->is_stopped();
      // Once it has gone, a JVM is taken to be as it last said.
      values.is_in_pause = is_stopped.value_or(safepoints == safepoints_when_stopped_);
      values.may_be_in_pause = !is_stopped && !values.is_in_pause;
      if (is_stopped == true) safepoints_when_stopped_ = safepoints;
      if (is_stopped == false) safepoints_ended_ = safepoints;
    }
    // A JVM deletes its file as it exits, unless it is killed.
    struct stat status {};
    values.may_be_exiting = values.is_in_pause &&
                            (!file_ || (fstat(file_.get(), &status) == 0 && status.st_nlink == 0));
  }

  Mapping library_;
  int thread_ = 0;
  std::string why_not_ = none_found;
  Fd file_;
  std::optional<ProcessMemory> memory_;
  std::uint64_t start_field_ = 0;  // the address of PerfMemory::_start
  std::uint64_t start_ = 0;
  size_t size_ = 0;
  std::optional<PerfCounters> counters_;
  std::optional<SafepointState> state_;
  std::uint64_t safepoints_ended_ = 0;
  std::optional<std::uint64_t> safepoints_when_stopped_;
};

}  // namespace

const CounterRuntime perf_counters{
    "hotspot", [](const Mapping& file) { return file.path.ends_with("/libjvm.so"); },
    [](const Mapping& file) -> std::unique_ptr<CounterReader> {
      return std::make_unique<PerfReader>(file);
    }};

}  // namespace hookline::hotspot
