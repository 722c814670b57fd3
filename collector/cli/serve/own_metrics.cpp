#include "cli/serve/own_metrics.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "base/version.h"

namespace hookline {
namespace {

class Writer {
 public:
  Writer(Metrics& metrics, WallClock::time_point since) : metrics_{metrics}, since_{since} {}

  // A hook can have made a metric of this name, whose points have a process and so stay apart.
  Point& add(Metric metric, Labels labels = {}) {
    auto same = std::ranges::find(metrics_, metric.name, &Metric::name);
    if (same == metrics_.end()) same = metrics_.insert(same, std::move(metric));
    return same->points.emplace_back(Point{nullptr, std::move(labels), since_});
  }

  void number(std::string_view name, const char* help, std::uint64_t value, Labels labels = {}) {
    const MetricKind kind = name.ends_with("_total") ? MetricKind::counter : MetricKind::gauge;
    add({fmt::format("hookline_collector_{}", name), kind, help,
         name.ends_with("_bytes") ? "By" : ""},
        std::move(labels))
        .value = static_cast<double>(value);
  }

 private:
  Metrics& metrics_;
  WallClock::time_point since_;
};

void add_cost(Writer& own, const Programs* programs) {
  own.add({"hookline_collector_cpu_seconds_total", MetricKind::counter,
           "CPU time of the collector.", "s"})
      .value = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  const std::string sizes = read_start("/proc/self/statm", 256).value_or("");
  const auto pages = split(sizes, ' ');
  const auto resident = pages.size() > 1 ? parse_integer<std::uint64_t>(pages[1]).value_or(0) : 0;
  own.number("resident_memory_bytes", "Resident memory of the collector.",
             resident * static_cast<std::uint64_t>(getpagesize()));
  own.number("bpf_memory_bytes", "What the kernel charges for its BPF maps.",
             programs != nullptr ? programs->map_bytes() : 0);
  own.number("open_descriptors", "Its open file descriptors.",
             numbered_entries("/proc/self/fd").size());
}

void add_tracing(Writer& own, Session& session, const OwnCounts& counts) {
  Programs* const programs = session.programs();
  own.number("info", "The collector's version, and how it attaches.", 1,
             {{"version", std::string{version}},
              {"backend", std::string{programs != nullptr ? name_of(programs->backend()) : "none"}},
              {"attach", session.settings().kernel.per_file ? "per-file" : "per-process"}});
  own.number("followed_processes", "Processes in the scope.", session.processes().size());
  own.number(
      "traced_processes", "Processes with probes attached.",
      static_cast<std::uint64_t>(std::ranges::count_if(session.processes(), [](const auto& entry) {
        return entry.second.probes() != Probes::none;
      })));
  own.number("links", "Files that are linked, for one process or for all.",
             session.inventory().links);
  own.number("missed_changes_total",
             "Forks, execs, exits and mappings that came too fast, and were left to a rescan.",
             session.tracker().feed().events_lost());
  own.number("unseen_processes_total", "Processes that ended before their files could be scanned.",
             session.tracker().lifecycle().unseen_processes());
  own.add({"hookline_collector_attach_delay_seconds", MetricKind::histogram,
           "From an exec, fork or dlopen to the attach.", "s"})
      .histogram = counts.attach_delays.histogram;
  for (const MapUse& map :
       programs != nullptr ? programs->counters().use() : std::vector<MapUse>{}) {
    own.number("map_entries", "Entries in a BPF map.", map.entries,
               {{"map", std::string{map.name}}});
    own.number("map_capacity", "Entries that a BPF map can hold.", map.capacity,
               {{"map", std::string{map.name}}});
  }
}

// Those that are known of no process.
void add_losses(Writer& own, Session& session, const OwnCounts& counts) {
  const auto add = [&own](const char* reason, std::uint64_t count) {
    const SeriesName name = lost_events(reason);
    own.add(describe(name.metric, Measure::losses), name.labels).value = static_cast<double>(count);
  };
  add("slow_attach", counts.slow_attaches);
  if (!session.settings().kernel.per_file) return;
  add("ring_full", session.lost_by_nobody().ring_full);
  add("map_full", session.lost_by_nobody().map_full);
}

}  // namespace

void add_own_metrics(Metrics& metrics, Session& session, const Ledger& ledger,
                     const OwnCounts& counts) {
  Writer own{metrics, counts.since};
  add_cost(own, session.programs());
  add_tracing(own, session, counts);
  add_losses(own, session, counts);
  own.number("series", "Series of processes.", ledger.series());
  own.number("series_limit", "The cap on series of processes.", ledger.settings().max_series);
  if (const auto& records = counts.log_records) {
    for (const auto& [result, count] :
         {std::pair{"delivered", records->delivered}, {"dropped", records->dropped}})
      own.number("otlp_log_records_total", "Log records of slow pauses, by what became of them.",
                 count, {{"result", result}});
  }
  if (!counts.pushes) return;
  for (const auto& [result, count] :
       {std::pair{"delivered", counts.pushes->delivered}, {"failed", counts.pushes->failed}})
    own.number("otlp_exports_total", "OTLP pushes that arrived, and attempts that failed.", count,
               {{"result", result}});
}

}  // namespace hookline
