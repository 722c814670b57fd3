// The kernel resources that the probes of all processes share. The members' order is that in which
// they can be destroyed, from the last.
#pragma once

#include <memory>
#include <set>

#include "sources/source.h"
#include "sources/uprobe/links/linker.h"
#include "sources/uprobe/movers/guard.h"

namespace hookline {

struct ProbeKit {
  const SourceContext& context;
  const SessionSettings& settings = context.settings;
  Programs& programs = *context.programs;
  Watchdog watchdog{programs, settings.budget};
  std::unique_ptr<MoveGuard> guard = std::make_unique<MoveGuard>(programs, watchdog);
  Closer closer{&watchdog};
  // Null without --stacks. The stream shares it, and may outlive the rest.
  std::shared_ptr<StackBook> stacks =
      settings.selection.stacks ? std::make_shared<StackBook>(programs.skeleton()) : nullptr;
  Catalog catalog{programs,           closer,        settings.adapters,
                  settings.selection, settings.lane, settings.launchers,
                  stacks.get()};
  Linker linker{programs, closer, watchdog, settings.kernel.per_file, settings.budget.has_value()};
  std::set<int> with_loops{};  // the processes whose stalls are probed
};

}  // namespace hookline
