#include "sources/eventpipe/eventpipe_source.h"

#include <poll.h>

#include <algorithm>
#include <thread>

#include "sources/eventpipe/piped_process.h"

namespace hookline {
namespace {

TallySettings tally_settings_for(const SessionSettings& settings, std::string_view runtime) {
  TallySettings tally{.names_classes = settings.selection.classes,
                      .max_rows = settings.kernel.max_rows,
                      .has_fixed_buckets = settings.kernel.has_fixed_buckets};
  for (const EventRule& event : find_adapter(settings.adapters, runtime)->events) {
    if (!event.unavailable.empty() || !settings.selection.wants(event)) continue;
    if (event.is_gauge()) {
      tally.gauges.insert(event.name);
    } else if (event.kind() != EventKind::other) {
      tally.wanted.emplace(event.kind(), event.is_span());
    }
  }
  return tally;
}

struct LoadedRuntime {
  std::string version;
  std::optional<std::uint64_t> heap_limit;  // where the process has that variable
};

LoadedRuntime load_of(const RuntimeFile& file, const Mapping& mapping) {
  const std::optional<std::uint64_t> shift = file.segments.shift_in(mapping);
  return {file.version,
          file.heap_limit && shift ? std::optional{*file.heap_limit + *shift} : std::nullopt};
}

class EventPipeSource : public Source {
 public:
  EventPipeSource(const SourceContext& context, PipeRuntime runtime)
      : kit_{context, runtime, tally_settings_for(context.settings, runtime.name)} {}

  void on_scan(Process& process, Scan& scan) override {
    // A child has its parent's mappings until its exec, and no runtime that runs.
    if (process.program().start == Program::Start::forked) return;
    auto known = running_.find(process.serial());
    if (known == running_.end()) {
      const std::optional<LoadedRuntime> runtime = find_runtime(scan, process.serial());
      if (!runtime) return;
      has_met_runtime_ = true;
      if (kit_.tally.wanted.empty() && kit_.tally.gauges.empty()) return;
      PipeFigures& figures =
          figures_.try_emplace(process.serial(), kit_, --last_subject_).first->second;
      figures.version = runtime->version;
      const bool saw_start = process.program().start == Program::Start::executed;
      known =
          running_
              .try_emplace(process.serial(), kit_, process, figures, saw_start, runtime->heap_limit)
              .first;
    }
    known->second.on_scan(scan);
  }

  // A scan can see the new program before the event of its exec comes, and its stream then goes on.
  void on_event(Process& process, const ProcessEvent& event) override {
    if (event.kind != ProcessEvent::Kind::executed) return;
    other_programs_.erase(process.serial());
    const auto known = running_.find(process.serial());
    if (known != running_.end() && known->second.found_at() < event.time) close(process, true);
  }

  void on_end(Process& process, Clock::time_point until) override {
    close(process, until < kit_.counted.until);
    other_programs_.erase(process.serial());
    if (figures_.contains(process.serial())) ended_.push_back(process.serial());
  }

  void settle() override {
    wait_while(&PipedProcess::is_about_to_stream);
    for (auto& [serial, process] : running_) process.tell_if_unanswered();
  }

  void start(Clock::time_point time) override {
    kit_.counted.from = time;
    for (auto& [serial, process] : running_) process.poll_cgroups();
  }

  [[nodiscard]] std::vector<int> descriptors() const override {
    std::vector<int> all;
    for (const auto& [serial, process] : running_) {
      if (const std::optional<int> descriptor = process.descriptor()) all.push_back(*descriptor);
    }
    return all;
  }

  [[nodiscard]] Clock::time_point next_deadline() const override {
    Clock::time_point deadline = Clock::time_point::max();
    for (const auto& [serial, process] : running_)
      deadline = std::min({deadline, process.next_deadline(), process.next_cgroup_poll()});
    return deadline;
  }

  void catch_up() override {
    if (running_.empty()) return;
    for (auto& [serial, process] : running_) process.poll_cgroups();
    std::vector<pollfd> sockets;
    for (const auto& [serial, process] : running_)
      sockets.push_back({process.descriptor().value_or(-1), POLLIN, 0});
    poll(sockets.data(), sockets.size(), 0);
    const Clock::time_point now = Clock::now();
    auto socket = sockets.begin();
    for (auto& [serial, process] : running_)
      socket++->revents != 0 ? static_cast<void>(process.advance()) : process.advance_if_due(now);
  }

  // The runtime holds its latest events until it is asked to stop.
  void stop_counting() override {
    kit_.counted.until = Clock::now();
    for (auto& [serial, process] : running_) process.ask_to_stop();
    wait_while(&PipedProcess::is_streaming);
  }

  void read(EntryReading& reading) override {
    const auto figures = figures_.find(reading.entry.process);
    if (reading.entry.runtime != kit_.runtime.name || figures == figures_.end() ||
        !figures->second.has_streamed)
      return;
    Observation& seen = reading.seen;
    figures->second.tally.add_to(seen.report);
    figures->second.slow_pauses.hand_to(seen);
    if (!figures->second.version.empty()) seen.report.runtime_version = figures->second.version;
    const Selection& selection = kit_.context.settings.selection;
    if (kit_.context.hooks.stream != nullptr && selection.timeline != TimelineUse::never)
      seen.timeline_subject = figures->second.subject;
    for (const EventRule& event : adapter().events) {
      if (!event.unavailable.empty() && selection.names(event.name))
        seen.notices.push_back(
            {seen.report.pid, unavailable_code(event.kind()),
             fmt::format("{} is not counted: {}", event.name, event.unavailable)});
    }
  }

  void forget_ended() override {
    for (const std::uint64_t serial : std::exchange(ended_, {})) figures_.erase(serial);
  }

  void add_to(Inventory& inventory) const override {
    if (!has_met_runtime_) return;
    for (const EventRule& event : adapter().events) inventory.offered_events.insert(event.name);
  }

 private:
  [[nodiscard]] const Adapter& adapter() const {
    return *find_adapter(kit_.context.settings.adapters, kit_.runtime.name);
  }

  // The executable has the lowest address, unless it is started by its loader.
  std::optional<LoadedRuntime> find_runtime(Scan& scan, std::uint64_t serial) {
    constexpr size_t max_files_known = 4096;
    if (files_.size() > max_files_known) files_.clear();
    for (const Mapping& mapping : scan.files) {
      const bool is_new_program =
          &mapping == scan.files.data() && other_programs_[serial] != mapping.file;
      if (!is_new_program && !kit_.runtime.may_be_its_library(mapping)) continue;
      try {
        const Fd file = scan.opener.open(mapping).value_or(Fd{});
        if (!file) continue;
        const auto [known, is_new] = files_.try_emplace(version_of(file));
        if (is_new) known->second = kit_.runtime.recognise(file, mapping.path);
        if (known->second) return load_of(*known->second, mapping);
        if (is_new_program) other_programs_[serial] = mapping.file;
      } catch (const Error&) {
        // Its socket may still be of use.
        if (kit_.runtime.may_be_its_library(mapping)) return LoadedRuntime{};
      }
    }
    return std::nullopt;
  }

  void close(const Process& process, bool has_exited) {
    if (auto known = running_.extract(process.serial())) known.mapped().close(has_exited);
  }

  void wait_while(bool (PipedProcess::*is_awaited)() const) {
    const Clock::time_point until = Clock::now() + std::chrono::seconds{1};
    for (bool goes_on = true; goes_on && Clock::now() < until;) {
      goes_on = false;
      size_t bytes = 0;
      for (auto& [serial, process] : running_) {
        if ((process.*is_awaited)()) bytes += process.advance();
        goes_on = goes_on || (process.*is_awaited)();
      }
      if (goes_on && bytes == 0) std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
  }

  PipeKit kit_;
  std::map<FileVersion, std::optional<RuntimeFile>> files_;
  std::map<std::uint64_t, PipeFigures> figures_;  // these four have the process's serial number
  std::map<std::uint64_t, PipedProcess> running_;
  std::map<std::uint64_t, MappedFileId> other_programs_;  // that a rescan need not open again
  std::vector<std::uint64_t> ended_;
  std::uint32_t last_subject_ = 0;  // these count down, and so keep clear of the kernel's
  bool has_met_runtime_ = false;
};

}  // namespace

std::unique_ptr<Source> make_eventpipe_source(const SourceContext& context, PipeRuntime runtime) {
  return std::make_unique<EventPipeSource>(context, runtime);
}

}  // namespace hookline
