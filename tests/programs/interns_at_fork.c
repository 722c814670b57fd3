/* Forks again and again while another thread interns names, and so makes their table grow. Each
 * child must find the names that were there already. */
#include <hookline.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kept_count = 200, name_count = 600000 };

static const char* kept[kept_count];

static const char* intern_number(int number) {
  char text[16];
  return hookline_intern(text, (size_t)snprintf(text, sizeof text, "%d", number));
}

static void* intern_more(void* unused) {
  for (int number = kept_count; number < name_count; ++number) {
    hookline_retire(intern_number(-number));
    intern_number(number);
  }
  return unused;
}

static int count_lost_names(void) {
  int lost = 0;
  for (int number = 0; number < kept_count; ++number) lost += intern_number(number) != kept[number];
  return lost;
}

int main(void) {
  for (int number = 0; number < kept_count; ++number) kept[number] = intern_number(number);
  pthread_t thread;
  pthread_create(&thread, NULL, intern_more, NULL);
  do {
    if (fork() == 0) {
      alarm(30);
      _exit(count_lost_names());
    }
    int status = 1;
    wait(&status);
    if (status != 0) abort();
  } while (pthread_tryjoin_np(thread, NULL) != 0);
  return count_lost_names();
}
