// Most processes have the same series, so each name is stored once.
#pragma once

#include <memory>
#include <set>

#include "outputs/metrics/samples.h"

namespace hookline {

using SharedName = std::shared_ptr<const SeriesName>;

struct ByName {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)

  bool operator()(const SharedName& one, const SharedName& other) const { return *one < *other; }
  bool operator()(const SharedName& one, const SeriesName& other) const { return *one < other; }
  bool operator()(const SeriesName& one, const SharedName& other) const { return one < *other; }
};

class NamePool {
 public:
  SharedName share(const SeriesName& name) {
    const auto known = names_.find(name);
    return known != names_.end() ? *known
                                 : *names_.insert(std::make_shared<SeriesName>(name)).first;
  }

  void drop_unused() {
    std::erase_if(names_, [](const SharedName& name) { return name.use_count() == 1; });
  }

 private:
  std::set<SharedName, ByName> names_;
};

}  // namespace hookline
