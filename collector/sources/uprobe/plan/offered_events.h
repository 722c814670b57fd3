// Which events a file's probes stand for.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "binary/probe_file.h"

namespace hookline {

// A file's sites of both kinds, by their probes' names.
class SiteIndex {
 public:
  explicit SiteIndex(const ProbeFile& file);

  [[nodiscard]] bool has_any(const std::vector<std::string>& probes) const;
  [[nodiscard]] std::vector<const ProbeSite*> sites_of(
      const std::vector<std::string>& probes) const;

  // What the analysis has to say of the first of these that it did not find, or nothing.
  [[nodiscard]] std::string why_missing(const std::vector<std::string>& probes) const;

 private:
  const ProbeFile& file_;
  std::map<std::string, std::vector<const ProbeSite*>> sites_;
};

// Of an event's tables, a fallback is left out if those before it have their probes, and takes
// their place if it has its own.
std::vector<EventRule> choose_tables(const Adapter& adapter, const SiteIndex& index);

// Its own hooks with their gauges, and the chosen tables of each adapter that fits.
std::vector<EventRule> events_of(const ProbeFile& file, const std::vector<Adapter>& adapters);

// For a file that has HOOKLINE_SWITCH_STACK and no calls: the event that its switches serve.
std::optional<EventRule> calls_of_other_files(const SiteIndex& index,
                                              const std::vector<Adapter>& adapters);

// Why the file gives none of that adapter's events, if its code was analysed for them.
std::string why_no_functions(const ProbeFile& file, const Adapter& adapter);

}  // namespace hookline
