// The events of an adapter that none of a process's files gives. An adapter may have some probes in
// a program and others in its libraries, so no single file's plan can tell.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/notice.h"

namespace hookline {

struct EventRule;

class MissingProbes {
 public:
  // What one file says of an event.
  void add_given(const EventRule& event);
  void add_missing(const EventRule& event, std::string text);

  // Takes in what another file of the process says.
  void add(const MissingProbes& other);

  // One `missing_probe` for each event that no file gives.
  [[nodiscard]] std::vector<Notice> notices(int pid) const;

 private:
  std::set<std::string> given_;
  std::map<std::string, std::string> missing_;  // the notices' texts
};

}  // namespace hookline
