/* A runtime whose pauses follow its input: each word is `stop`, `go`, `exit` or an operation's
 * name. It answers each line once it has fired the probes. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>

static void* shut_down(void* unused) {
  STAP_PROBE(world, shutdown);
  return unused;
}

static void fire(const char* word) {
  if (strcmp(word, "stop") == 0) {
    STAP_PROBE(world, stop);
  } else if (strcmp(word, "go") == 0) {
    STAP_PROBE(world, go);
  } else if (strcmp(word, "exit") == 0) {
    pthread_t thread; /* not the one that began the pause, as in a JVM whose main has returned */
    pthread_create(&thread, NULL, shut_down, NULL);
    pthread_join(thread, NULL);
  } else {
    STAP_PROBE1(world, work, strcmp(word, "unreadable") == 0 ? (const char*)8 : word);
  }
}

int main(void) {
  char line[256];
  while (fgets(line, sizeof line, stdin)) {
    char* rest = line;
    for (const char* word = NULL; (word = strtok_r(rest, " \n", &rest));) fire(word);
    puts("done");
    (void)fflush(stdout);
  }
  return 0;
}
