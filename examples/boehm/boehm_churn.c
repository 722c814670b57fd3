/* Four threads make garbage for the Boehm collector.
 *
 *   hookline run -- boehm_churn
 *   GC_ENABLE_INCREMENTAL=1 GC_PAUSE_TIME_TARGET=5 hookline run -- boehm_churn */
#define GC_THREADS /* pthread_create then tells the collector of each thread */
#include <stdio.h>
#include <stdlib.h>

#include "boehm_hooks.h"

enum { THREADS = 4, KEPT_DEPTH = 16, GARBAGE_DEPTH = 10, TREES = 400 };

struct tree {
  struct tree* left;
  struct tree* right;
};

static struct tree* grow(int depth) {
  struct tree* tree = GC_NEW(struct tree);
  if (tree == NULL) abort();
  if (depth > 1) *tree = (struct tree){grow(depth - 1), grow(depth - 1)};
  return tree;
}

static void* churn(void* unused) {
  struct tree* kept = grow(KEPT_DEPTH);
  for (int tree = 0; tree < TREES; ++tree) grow(GARBAGE_DEPTH);
  GC_reachable_here(kept);
  return unused;
}

int main(void) {
  GC_set_on_collection_event(report_collection_event);
  GC_INIT();
  pthread_t threads[THREADS];
  for (int thread = 0; thread < THREADS; ++thread) {
    if (pthread_create(&threads[thread], NULL, churn, NULL) != 0) abort();
  }
  for (int thread = 0; thread < THREADS; ++thread) pthread_join(threads[thread], NULL);
  printf("collections: %lu\n", (unsigned long)GC_get_gc_no());
  return 0;
}
