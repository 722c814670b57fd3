/* What a 32-bit loader finds in place of the audit library (audit/variable.h).
 *
 * To decline in la_version is silent, but it is not enough: the loader has by then limited static
 * TLS, and the program's own children would inherit LD_AUDIT. So this executes the program again
 * without the variable, before any of it has run. */
#include "launch/audit/restart.h"

__attribute__((constructor)) static void on_load(int count, char** words, char** environment) {
  (void)count;
  start_words = words;
  start_environment = environment;
  execute_without_library();
}

__attribute__((visibility("default"))) unsigned la_version(unsigned version) {
  (void)version;
  return 0;
}
