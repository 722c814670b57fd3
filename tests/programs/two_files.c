/* Built once as a library, with -DLIBRARY, and once as the program that calls it. */
#include <stdio.h>
#include <sys/sdt.h>

void look_up(void);

#ifdef LIBRARY
void look_up(void) { STAP_PROBE(depot, look_up); }
#else
int main(void) {
  puts("ready");
  (void)fflush(stdout);
  (void)getchar();
  for (int order = 0; order < 4; ++order) {
    STAP_PROBE(depot, order);
    look_up();
    look_up();
  }
  return 0;
}
#endif
