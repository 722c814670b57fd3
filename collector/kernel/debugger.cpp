#include "kernel/debugger.h"

#include <charconv>

#include "kernel/proc_start.h"

namespace hookline {

bool has_debugger(int pid) {
  constexpr std::string_view key = "\nTracerPid:\t";
  const ProcStart status{pid, "status"};
  const size_t at = status.text().find(key);
  int tracer = 0;
  if (at != std::string_view::npos)
    std::from_chars(status.text().data() + at + key.size(), status.text().end(), tracer);
  // strace follows system calls, and never changes code.
  return tracer != 0 && ProcStart{tracer, "comm"}.text() != "strace\n";
}

}  // namespace hookline
