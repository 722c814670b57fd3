/* Makes calls of many shapes, one for each line of its input, and prints its own account of them.
 */
#include <hookline/vm.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define METHOD(name) HOOKLINE_SCOPE(vm_method, hookline_symbol_of(name))
#define ENTER(name) HOOKLINE_BEGIN(vm_method, hookline_symbol_of(name))

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void rest(long* account) {
  const long start = now();
  nanosleep(&(struct timespec){0, 2000000}, NULL);
  *account += now() - start;
}

static long in_down, in_ping, in_pong, in_leaf, in_thrower, in_catcher;

static void leaf(void) {
  METHOD("leaf");
  rest(&in_leaf);
}

static void down(int levels) {
  METHOD("down");
  rest(&in_down);
  levels > 1 ? down(levels - 1) : leaf();
}

static void pong(int levels);

static void ping(int levels) {
  METHOD("ping");
  rest(&in_ping);
  pong(levels);
}

static void pong(int levels) {
  METHOD("pong");
  rest(&in_pong);
  levels > 1 ? ping(levels - 1) : leaf();
}

static void recurse(int levels) {
  METHOD("top");
  const long start = now();
  down(levels);
  const long middle = now();
  ping(levels);
  printf("around down: %ld\naround ping: %ld\n", middle - start, now() - middle);
  printf("down: %ld\nping: %ld\npong: %ld\nleaf: %ld\n", in_down, in_ping, in_pong, in_leaf);
}

static jmp_buf landing;

static void thrower(void) {
  ENTER("thrower");
  leaf();
  rest(&in_thrower);
  longjmp(landing, 1);
}

static void catcher(void) {
  METHOD("catcher");
  if (setjmp(landing) == 0) thrower();
  rest(&in_catcher);
}

static void jump(int times) {
  METHOD("top");
  for (int time = 0; time < times; ++time) catcher();
  leaf();
  printf("thrower: %ld\ncatcher: %ld\n", in_thrower, in_catcher);
}

static void dive(int depth) {
  hookline_token* tokens = calloc((size_t)depth, sizeof *tokens);
  for (int level = 0; level < depth; ++level) tokens[level] = ENTER("dive");
  while (depth-- > 0) HOOKLINE_END(vm_method, tokens[depth]);
  free(tokens);
}

/* Every call has a path of its own. */
static void branch(const char* name, int levels) {
  METHOD(name);
  if (levels == 1) return;
  branch("left", levels - 1);
  branch("right", levels - 1);
}

static void* work(void* times) {
  METHOD("work");
  for (long time = 0; time < (long)times; ++time) branch("root", 2);
  return NULL;
}

/* Ends in mid-call. */
static void* quit(void* unused) {
  for (int method = 0; method < 100; ++method) {
    char name[16];
    (void)snprintf(name, sizeof name, "left%d", method);
    ENTER(name);
  }
  return unused;
}

static void in_threads(void* (*function)(void*), long argument) {
  pthread_t threads[4];
  for (int at = 0; at < 4; ++at) pthread_create(&threads[at], NULL, function, (void*)argument);
  for (int at = 0; at < 4; ++at) pthread_join(threads[at], NULL);
}

/* As two coroutines do. */
static void interleave(void) {
  METHOD("top");
  const hookline_token first = ENTER("first");
  const hookline_token second = ENTER("second");
  HOOKLINE_END(vm_method, first);
  HOOKLINE_END(vm_method, second);
  leaf();
}

static void call_hostile_names(void) {
  METHOD("a;b 7");
  {
    METHOD("line\nbreak\x1b[2J");
    {
      METHOD("\xff<T>::f(int)");
      { METHOD(""); }
    }
  }
}

static void call_numbered(int first, int last, int times) {
  static char names[20000][8];
  for (int method = first; method <= last; ++method) {
    (void)snprintf(names[method], sizeof *names, "m%u", (unsigned)method % 20000);
    for (int time = 0; time < times; ++time) {
      METHOD(names[method]);
    }
  }
}

int main(void) {
  char line[64] = "";
  while (fgets(line, sizeof line - 1, stdin)) {
    const char* word = line;
    char* numbers = line + strcspn(line, " \n");
    *numbers++ = 0;
    const int a = (int)strtol(numbers, &numbers, 10);
    const int b = (int)strtol(numbers, &numbers, 10);
    const int c = (int)strtol(numbers, &numbers, 10);
    if (strcmp(word, "recurse") == 0) recurse(a);
    if (strcmp(word, "jump") == 0) jump(a);
    if (strcmp(word, "dive") == 0) dive(a);
    if (strcmp(word, "branch") == 0) branch("root", a);
    if (strcmp(word, "threads") == 0) in_threads(work, a);
    if (strcmp(word, "quit") == 0) in_threads(quit, 0);
    if (strcmp(word, "interleave") == 0) interleave();
    if (strcmp(word, "hostile") == 0) call_hostile_names();
    if (strcmp(word, "numbered") == 0) call_numbered(a, b, c);
    if (strcmp(word, "enter") == 0) ENTER("down");
    puts("done");
    (void)fflush(stdout);
  }
  return 0;
}
