#include "sources/counters/counter_source.h"

#include <algorithm>
#include <utility>

#include "sources/counters/counter_report.h"
#include "sources/counters/polled_process.h"

namespace hookline {
namespace {

class CounterSource : public Source {
 public:
  CounterSource(const SourceContext& context, CounterRuntime runtime)
      : context_{context}, runtime_{runtime} {}

  void on_scan(Process& process, Scan& scan) override {
    const auto file = std::ranges::find_if(scan.files, runtime_.is_its_file);
    const auto known = running_.find(process.serial());
    if (file != scan.files.end()) {
      PolledProcess& polled =
          running_.try_emplace(process.serial(), context_.tracker, process, runtime_).first->second;
      polled.on_scan(*file, scan);
      has_met_runtime_ = true;
      next_search_ = std::min(next_search_, polled.next_search());
    } else if (known != running_.end() && !scan.mappings.empty()) {
      known->second.close();
    }
  }

  void on_end(Process& process, Clock::time_point /*until*/) override {
    const auto known = running_.find(process.serial());
    if (known == running_.end()) return;
    known->second.close();
    ended_.emplace(process.serial(), known->second.figures());
    running_.erase(known);
  }

  void start(Clock::time_point /*time*/) override {
    for (auto& [serial, process] : running_) process.restart();
  }

  [[nodiscard]] Clock::time_point next_deadline() const override {
    return running_.empty() ? Clock::time_point::max() : std::min(next_poll_, next_search_);
  }

  void catch_up() override {
    if (running_.empty()) return;
    if (Clock::now() >= next_search_) {
      next_search_ = Clock::time_point::max();
      for (auto& [serial, process] : running_) {
        process.search_if_due();
        next_search_ = std::min(next_search_, process.next_search());
      }
    }
    if (Clock::now() >= next_poll_) poll_all();
  }

  void begin_batch(std::span<const Entry> /*entries*/, Batch batch) override {
    if (batch == Batch::running) poll_all();
  }

  void read(EntryReading& reading) override {
    if (const PolledFigures* figures = figures_of(reading.entry))
      add_polled_figures(reading, *figures, context_.settings.selection);
  }

  void explain(EntryReading& reading) override {
    if (const PolledFigures* figures = figures_of(reading.entry))
      explain_polled_figures(reading, *figures, context_.settings);
  }

  void forget_ended() override { ended_.clear(); }

  // An event that the counters lack gets a notice that says so.
  void add_to(Inventory& inventory) const override {
    const Adapter* adapter = find_adapter(context_.settings.adapters, runtime_.name);
    if (!has_met_runtime_ || adapter == nullptr) return;
    for (const EventRule& event : adapter->events) inventory.offered_events.insert(event.name);
    for (const std::string_view gauge : standard_gauges) inventory.offered_events.emplace(gauge);
  }

 private:
  [[nodiscard]] const PolledFigures* figures_of(const Entry& entry) const {
    if (entry.runtime != runtime_.name) return nullptr;
    if (const auto ended = ended_.find(entry.process); ended != ended_.end()) return &ended->second;
    const auto running = running_.find(entry.process);
    return running == running_.end() ? nullptr : &running->second.figures();
  }

  // All are polled together, so that the collector wakes once for them. The heap after a collection
  // is best read as soon as its pause ends, so a pause brings the next poll forward.
  void poll_all() {
    const Nanoseconds work_before = thread_cpu_time();
    bool has_pause = false;
    for (auto& [serial, process] : running_) {
      if (process.poll() && process.figures().latest.is_in_pause) has_pause = true;
    }
    // One poll may do work that the next need not, such as a search of symbols.
    const Nanoseconds work = thread_cpu_time() - work_before;
    const Nanoseconds usual_work = std::min(work, std::exchange(last_work_, work));
    const PollPace& pace = context_.settings.polls;
    next_poll_ = Clock::now() + std::max(has_pause ? pace.interval / 10 : pace.interval,
                                         pace.rest_for_work * usual_work);
  }

  const SourceContext& context_;
  CounterRuntime runtime_;
  std::map<std::uint64_t, PolledProcess> running_;  // these two are by the process's serial number
  std::map<std::uint64_t, PolledFigures> ended_;
  bool has_met_runtime_ = false;
  Nanoseconds last_work_{};
  Clock::time_point next_poll_;
  Clock::time_point next_search_ = Clock::time_point::max();
};

}  // namespace

std::unique_ptr<Source> make_counter_source(const SourceContext& context, CounterRuntime runtime) {
  return std::make_unique<CounterSource>(context, runtime);
}

}  // namespace hookline
