#include "cli/tracing.h"

#include <sys/resource.h>

#include "launch/user.h"
#include "plan/adapter_file.h"

namespace hookline {

SessionSettings settings_for(const TraceOptions& options, bool follow_children) {
  // The kernel allocates a map's buckets up front, so only those who ask for many labels pay.
  const bool many_labels = options.selection.names("method") || options.selection.classes;
  const std::uint32_t max_rows = options.max_rows.value_or(many_labels ? 50'000 : 10'000);
  return {{options.backend, max_rows, follow_children},
          load_adapters(options.adapter_paths),
          options.selection};
}

std::optional<OutputFile> open_json(const TraceOptions& options) {
  if (!options.json_path) return std::nullopt;
  OutputFile file{*options.json_path};
  if (const auto caller = sudo_caller()) file.give_to(caller->id, caller->group);
  return file;
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace hookline
