/* Fires a sys/sdt.h probe as often as each line says, and answers with the total and whether the
 * probe is on. A label marks the probe's nop for a debugger. */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier) */

#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>

__attribute__((section(".probes"), used)) volatile unsigned short app_plain_semaphore;

__attribute__((noinline)) static void fire(void) {
  __asm__ volatile(".globl probe_site\nprobe_site:");
  STAP_PROBE(app, plain);
}

int main(void) {
  long fired = 0;
  char line[32];
  while (fgets(line, sizeof line, stdin) != NULL) {
    for (long times = strtol(line, NULL, 10); times > 0; --times, ++fired) fire();
    printf("%ld %s\n", fired, app_plain_semaphore != 0 ? "on" : "off");
    (void)fflush(stdout);
  }
  return 0;
}
