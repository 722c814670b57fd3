/* Obeys `fill` and `collect` of tests/harness/planted.py, as a runtime with its own gc_pause hook.
 */
#include <hookline/vm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct object {
  struct object* next;
  unsigned long marks;
  char payload[48];
};

static struct object* kept;

static void collect(void) {
  enum { PASSES = 8 };
  const hookline_token token = HOOKLINE_BEGIN(vm_gc_pause);
  for (int pass = 0; pass < PASSES; ++pass) {
    for (volatile struct object* object = kept; object; object = object->next) ++object->marks;
  }
  HOOKLINE_END(vm_gc_pause, token);
}

static void fill(long count) {
  for (; count > 0; --count) {
    struct object* object = calloc(1, sizeof *object);
    if (!object) abort();
    object->next = kept;
    kept = object;
  }
}

int main(void) {
  for (char line[64]; fgets(line, sizeof line, stdin); (void)fflush(stdout)) {
    if (strncmp(line, "fill ", 5) == 0) fill(1000 * strtol(line + 5, NULL, 10));
    if (strncmp(line, "collect ", 8) == 0) collect();
    puts("done");
  }
  return 0;
}
