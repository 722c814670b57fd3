#include "session/built_in.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "adapters/adapter_file.h"
#include "runtimes/cpython/cpython.h"
#include "runtimes/dotnet/dotnet.h"
#include "runtimes/go/go.h"
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/node/node.h"
#include "runtimes/php/php.h"
#include "runtimes/ruby/ruby.h"
#include "sources/cpu_limit/cpu_limit_source.h"
#include "sources/lane/lane_source.h"
#include "sources/memory/memory_source.h"
#include "sources/uprobe/uprobe_source.h"

namespace hookline {

std::span<const Runtime> built_in_runtimes() {
  static const std::array runtimes{hotspot_runtime(), cpython_runtime(), ruby_runtime(),
                                   php_runtime(),     go_runtime(),      node_runtime(),
                                   dotnet_runtime()};
  return runtimes;
}

const Runtime* find_runtime(std::string_view name) {
  const auto found = std::ranges::find(built_in_runtimes(), name, &Runtime::name);
  return found == built_in_runtimes().end() ? nullptr : &*found;
}

std::vector<std::unique_ptr<Source>> make_sources(const SourceContext& context) {
  std::vector<std::unique_ptr<Source>> sources;
  auto probes = context.programs != nullptr ? std::make_unique<UprobeSource>(context) : nullptr;
  auto lane = std::make_unique<LaneSource>(context, probes.get());
  if (probes) sources.push_back(std::move(probes));
  sources.push_back(std::move(lane));
  for (const Runtime& runtime : built_in_runtimes()) {
    if (runtime.name_service != nullptr)
      context.tracker.services().add_namer(runtime.name, runtime.name_service);
    if (runtime.make_source != nullptr) sources.push_back(runtime.make_source(context));
  }
  sources.push_back(make_memory_source(context));
  sources.push_back(make_cpu_limit_source(context));
  return sources;
}

std::string runtime_titles(bool only_with_source) {
  std::vector<std::string_view> titles;
  for (const Runtime& runtime : built_in_runtimes()) {
    if (!only_with_source || runtime.make_source != nullptr) titles.push_back(runtime.title);
  }
  if (titles.size() == 1) return std::string{titles.front()};
  return fmt::format("{} or {}", fmt::join(titles.begin(), titles.end() - 1, ", "), titles.back());
}

std::vector<OtelName> all_otel_names() {
  std::vector<OtelName> names;
  for (const Runtime& runtime : built_in_runtimes())
    names.insert(names.end(), runtime.otel_names.begin(), runtime.otel_names.end());
  return names;
}

std::vector<Adapter> load_adapters(const std::vector<std::string>& paths) {
  std::vector<Adapter> adapters = read_adapters(paths);
  for (const Runtime& runtime : built_in_runtimes()) {
    if (find_adapter(adapters, runtime.name) == nullptr)
      adapters.push_back(parse_adapter(runtime.adapter.bytes, std::string{runtime.adapter.name}));
    std::ranges::find(adapters, runtime.name, &Adapter::runtime)->code_reader = runtime.code_reader;
  }
  return adapters;
}

}  // namespace hookline
