/* One copy of each name, for as long as somebody holds it. Unlike the rest of the lane, this is
 * there on every platform, and with hooks disabled.
 *
 * A fork does not wait for the lock (see hookline_lane_expect_forks). So each change takes effect
 * in one store, and a child finds the table whole wherever another thread had got to. */
#ifndef HKL_INTERNING_H
#define HKL_INTERNING_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "for_registry.h"

#ifdef _WIN32
#include <intrin.h>

#define HKL_COLD static
#define HKL_APART static
#define HKL_PEEK(word) (word)
#define HKL_PUBLISH(word, value) ((word) = (value))

static volatile long hkl_names_lock;

static void hkl_lock_names(void) {
  while (_InterlockedExchange(&hkl_names_lock, 1) != 0) {
  }
}

static void hkl_unlock_names(void) { _InterlockedExchange(&hkl_names_lock, 0); }
#else
#include <pthread.h>

#include "compiler.h"

static pthread_mutex_t hkl_names_lock = PTHREAD_MUTEX_INITIALIZER;

static void hkl_lock_names(void) { pthread_mutex_lock(&hkl_names_lock); }
static void hkl_unlock_names(void) { pthread_mutex_unlock(&hkl_names_lock); }
static void hkl_unlock_names_in_child(void) { pthread_mutex_init(&hkl_names_lock, NULL); }

void hookline_lane_expect_forks(void) { pthread_atfork(NULL, NULL, hkl_unlock_names_in_child); }
#endif

/* Its text follows. */
struct hkl_name {
  struct hkl_name* next[2]; /* in each of the two tables */
  size_t hash;
  size_t holders; /* it stays for good once this has reached SIZE_MAX */
};

/* One is in use. To grow, the other is filled and then takes over. */
static struct hkl_name_table {
  struct hkl_name** buckets;
  size_t size; /* a power of two */
  size_t side; /* which of a name's links are this table's */
} hkl_name_tables[2];

static struct hkl_name_table* hkl_names; /* null while there is no name */
static size_t hkl_name_count;

HKL_APART size_t hkl_hash_text(const char* text, size_t size) {
  size_t hash = 2166136261U;
  while (size-- > 0) hash = (hash ^ (unsigned char)*text++) * 16777619U;
  return hash ^ hash >> 15;
}

/* The link that leads to that text, or else the null at the end of its bucket. */
HKL_APART struct hkl_name** hkl_link_to_name(const char* text, size_t size, size_t hash) {
  struct hkl_name** link = &hkl_names->buckets[hash & (hkl_names->size - 1)];
  for (; *link != NULL; link = &(*link)->next[hkl_names->side]) {
    const char* own = (const char*)(*link + 1);
    if ((*link)->hash == hash && strncmp(own, text, size) == 0 && own[size] == 0) break;
  }
  return link;
}

/* Without memory the chains grow longer. */
HKL_COLD void hkl_add_name_buckets(void) {
  const struct hkl_name_table none = {NULL, 0, 0};
  const struct hkl_name_table old = hkl_names != NULL ? *hkl_names : none;
  struct hkl_name_table* larger = &hkl_name_tables[1 - old.side];
  larger->side = 1 - old.side;
  larger->size = old.size != 0 ? 2 * old.size : 64;
  larger->buckets = (struct hkl_name**)calloc(larger->size, sizeof(void*));
  if (larger->buckets == NULL) return;
  for (size_t index = 0; index < old.size; ++index) {
    for (struct hkl_name* name = old.buckets[index]; name != NULL; name = name->next[old.side]) {
      struct hkl_name** bucket = &larger->buckets[name->hash & (larger->size - 1)];
      name->next[larger->side] = *bucket;
      *bucket = name;
    }
  }
  HKL_PUBLISH(hkl_names, larger);
  free(old.buckets);
}

/* With the lock. */
static struct hkl_name* hkl_find_or_add_name(const char* text, size_t size) {
  const size_t hash = hkl_hash_text(text, size);
  if (hkl_names == NULL || hkl_name_count >= hkl_names->size) hkl_add_name_buckets();
  if (hkl_names == NULL) return NULL;
  struct hkl_name** link = hkl_link_to_name(text, size, hash);
  if (*link != NULL) return *link;
  struct hkl_name* name = (struct hkl_name*)calloc(1, sizeof *name + size + 1);
  if (name == NULL) return NULL;
  name->hash = hash;
  memcpy(name + 1, text, size);
  ++hkl_name_count;
  HKL_PUBLISH(*link, name);
  return name;
}

const char* hookline_lane_intern(const char* text, size_t size) {
  size_t length = 0;
  while (text != NULL && length < size && text[length] != 0) ++length;
  hkl_lock_names();
  struct hkl_name* name = hkl_find_or_add_name(text != NULL ? text : "", length);
  if (name != NULL && name->holders != (size_t)-1) ++name->holders;
  hkl_unlock_names();
  return name != NULL ? (const char*)(name + 1) : NULL;
}

/* With the lock. An empty table is freed, since this copy may be about to be unloaded. */
static void hkl_remove_name(struct hkl_name** link) {
  HKL_PUBLISH(*link, (*link)->next[hkl_names->side]);
  if (--hkl_name_count != 0) return;
  struct hkl_name** buckets = hkl_names->buckets;
  HKL_PUBLISH(hkl_names, (struct hkl_name_table*)NULL);
  free(buckets);
}

/* Returns whether somebody still holds it. If it was this table's, and its last holder has let go,
 * `*to_free` gets its memory. */
static bool hkl_release_name(const char* text, void** to_free) {
  /* A copy that never interns has no fork handler, and so must not take its lock. */
  if (HKL_PEEK(hkl_names) == NULL) return false;
  const size_t size = strlen(text);
  bool is_held = false;
  hkl_lock_names();
  struct hkl_name** link =
      hkl_names != NULL ? hkl_link_to_name(text, size, hkl_hash_text(text, size)) : NULL;
  struct hkl_name* name = link != NULL ? *link : NULL;
  if (name != NULL && (const char*)(name + 1) == text) {
    is_held = name->holders == (size_t)-1 || --name->holders != 0;
    if (!is_held) {
      hkl_remove_name(link);
      *to_free = name;
    }
  }
  hkl_unlock_names();
  return is_held;
}

#endif
