/* One copy of each name, for as long as somebody holds it. Unlike the rest of the lane, this is
 * there on every platform, and with hooks disabled. */
#ifndef HKL_INTERNING_H
#define HKL_INTERNING_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "for_registry.h"

#ifdef _WIN32
#include <intrin.h>

static volatile long hkl_names_lock;

static void hkl_lock_names(void) {
  while (_InterlockedExchange(&hkl_names_lock, 1) != 0) {
  }
}

static void hkl_unlock_names(void) { _InterlockedExchange(&hkl_names_lock, 0); }
#else
#include <pthread.h>

static pthread_mutex_t hkl_names_lock = PTHREAD_MUTEX_INITIALIZER;

static void hkl_lock_names(void) { pthread_mutex_lock(&hkl_names_lock); }
static void hkl_unlock_names(void) { pthread_mutex_unlock(&hkl_names_lock); }

/* Before the program registers handlers of its own, so that a fork takes this lock after the
 * program's locks, and frees it before the program's handlers run. */
#ifdef __ELF__
__attribute__((constructor(101)))
#else
__attribute__((constructor))
#endif
static void
hkl_guard_names_at_fork(void) {
  pthread_atfork(hkl_lock_names, hkl_unlock_names, hkl_unlock_names);
}
#endif

/* Its text follows. */
struct hkl_name {
  struct hkl_name* next;
  size_t hash;
  size_t holders; /* it stays for good once this has reached SIZE_MAX */
};

static struct hkl_name** hkl_names;
static size_t hkl_name_buckets; /* a power of two */
static size_t hkl_name_count;

static size_t hkl_hash_text(const char* text, size_t size) {
  size_t hash = 2166136261U;
  while (size-- > 0) hash = (hash ^ (unsigned char)*text++) * 16777619U;
  return hash ^ hash >> 15;
}

/* The link that leads to that text, or else the null at the end of its bucket. */
static struct hkl_name** hkl_link_to_name(const char* text, size_t size, size_t hash) {
  struct hkl_name** link = &hkl_names[hash & (hkl_name_buckets - 1)];
  for (; *link != NULL; link = &(*link)->next) {
    const char* own = (const char*)(*link + 1);
    if ((*link)->hash == hash && strncmp(own, text, size) == 0 && own[size] == 0) break;
  }
  return link;
}

/* Without memory the chains grow longer. */
static void hkl_add_name_buckets(void) {
  const size_t count = hkl_name_buckets != 0 ? 2 * hkl_name_buckets : 64;
  struct hkl_name** larger = (struct hkl_name**)calloc(count, sizeof(void*));
  if (larger == NULL) return;
  for (size_t index = 0; index < hkl_name_buckets; ++index) {
    for (struct hkl_name* name; (name = hkl_names[index]) != NULL;) {
      hkl_names[index] = name->next;
      name->next = larger[name->hash & (count - 1)];
      larger[name->hash & (count - 1)] = name;
    }
  }
  free(hkl_names);
  hkl_names = larger;
  hkl_name_buckets = count;
}

/* With the lock. */
static struct hkl_name* hkl_find_or_add_name(const char* text, size_t size) {
  const size_t hash = hkl_hash_text(text, size);
  if (hkl_name_count >= hkl_name_buckets) hkl_add_name_buckets();
  if (hkl_names == NULL) return NULL;
  struct hkl_name** link = hkl_link_to_name(text, size, hash);
  if (*link != NULL) return *link;
  struct hkl_name* name = *link = (struct hkl_name*)calloc(1, sizeof *name + size + 1);
  if (name == NULL) return NULL;
  name->hash = hash;
  memcpy(name + 1, text, size);
  ++hkl_name_count;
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

/* Returns whether somebody still holds it. If it was this table's, and its last holder has let go,
 * `*to_free` gets its memory. */
static bool hkl_release_name(const char* text, void** to_free) {
  const size_t size = strlen(text);
  bool is_held = false;
  hkl_lock_names();
  struct hkl_name** link =
      hkl_names != NULL ? hkl_link_to_name(text, size, hkl_hash_text(text, size)) : NULL;
  struct hkl_name* name = link != NULL ? *link : NULL;
  if (name != NULL && (const char*)(name + 1) == text) {
    is_held = name->holders == (size_t)-1 || --name->holders != 0;
    if (!is_held) {
      *link = name->next;
      *to_free = name;
      --hkl_name_count;
    }
  }
  hkl_unlock_names();
  return is_held;
}

#endif
