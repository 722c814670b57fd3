/* One probe with four sites, or with A_THOUSAND. It answers each line. */
#include <stdio.h>
#include <sys/sdt.h>

#ifdef A_THOUSAND
#define TEN(code) code code code code code code code code code code
#define REPEAT(code) TEN(TEN(TEN(code)))
#else
#define REPEAT(code) code code code code
#endif

int main(void) {
  char line[16];
  while (fgets(line, sizeof line, stdin)) {
    REPEAT(STAP_PROBE(app, plain);)
    puts("done");
    (void)fflush(stdout);
  }
  return 0;
}
