#include "kernel/debugger.h"

#include "kernel/proc_start.h"

namespace hookline {

bool has_debugger(int pid) {
  const int tracer = ProcStart{pid, "status"}.number_after("\nTracerPid:\t");
  // strace follows system calls, and never changes code.
  return tracer != 0 && ProcStart{tracer, "comm"}.text() != "strace\n";
}

}  // namespace hookline
