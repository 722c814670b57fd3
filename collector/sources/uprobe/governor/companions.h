// Which events of which links must be suspended and resumed together.
//
// A call can be put on the right coroutine only while the switches are seen too. Within one file
// the two are sites of one event. But a process may have its switches in one file and its calls in
// another, and a per-file link ties all of its processes together.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "sources/uprobe/links/process_links.h"

namespace hookline {

struct LinkedEvent {
  std::shared_ptr<Link> link;
  EventTicket event;

  [[nodiscard]] bool has_switches() const;
  bool operator==(const LinkedEvent&) const = default;
};

// `first` and its companions, if it has any. Those that have switches come last.
std::vector<LinkedEvent> with_companions(const LinkedEvent& first,
                                         const std::map<int, ProcessLinks>& processes);

}  // namespace hookline
