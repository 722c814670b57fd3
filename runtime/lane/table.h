/* Makes entries with their records, and finds them again.
 *
 * There is one table for the process, and one for each thread's own tallies. A table is a tree in
 * which the bits of a hash choose the way. An entry is only ever added at an empty place, by one
 * atomic store. So no table is locked or resized, and any thread may read one at any time. */
#ifndef HKL_TABLE_H
#define HKL_TABLE_H

#include "space.h"

#define HKL_BLOCK_BYTES ((size_t)4096)

HKL_INLINE uint64_t hkl_hash_of(const void* scope, uint64_t key) {
  return (key + HKL_ADDRESS(scope) * 0x51ed27) * HKL_GOLDEN;
}

HKL_INLINE struct hkl_entry* hkl_find_in(struct hkl_entry** roots, int root_bits, const void* scope,
                                         uint64_t key) {
  uint64_t hash = hkl_hash_of(scope, key);
  struct hkl_entry* entry = HKL_LOAD(roots[hash >> (64 - root_bits)]);
  for (hash <<= root_bits; entry != NULL && (entry->key != key || entry->scope != scope);
       hash <<= 1)
    entry = HKL_LOAD(entry->children[hash >> 63]);
  return entry;
}

HKL_APART struct hkl_entry* hkl_find_shared(const void* scope, uint64_t key) {
  return hkl_find_in(hkl_memory->table, HKL_SHARED_ROOT_BITS, scope, key);
}

HKL_APART struct hkl_entry* hkl_find_own(struct hkl_thread* thread, const void* scope,
                                         uint64_t key) {
  return hkl_find_in(thread->table, HKL_THREAD_ROOT_BITS, scope, key);
}

/* If the table has one like it, as when another thread was quicker, it returns that one. */
HKL_COLD struct hkl_entry* hkl_insert(struct hkl_thread* thread, struct hkl_entry* entry) {
  const int root_bits = entry->is_shared ? HKL_SHARED_ROOT_BITS : HKL_THREAD_ROOT_BITS;
  uint64_t hash = hkl_hash_of(entry->scope, entry->key);
  struct hkl_entry** place =
      &(entry->is_shared ? &hkl_memory->table[0] : &thread->table[0])[hash >> (64 - root_bits)];
  for (hash <<= root_bits;; hash <<= 1) {
    struct hkl_entry* there = HKL_LOAD(*place);
    if (there == NULL && HKL_REPLACE(*place, there, entry)) return entry;
    if (there->key == entry->key && there->scope == entry->scope) return there;
    place = &there->children[hash >> 63];
  }
}

/* The key of an entry that its kind and detail tell from the others of its parent. It is even, and
 * those of rows are odd. */
HKL_INLINE uint64_t hkl_key_of(enum hookline_lane_kind kind, uint32_t detail) {
  return (uint64_t)detail << 8 | (uint64_t)kind << 1;
}

HKL_INLINE enum hkl_account hkl_account_of(struct hkl_thread* thread, struct hkl_writer* writer) {
  return writer == &thread->writer ? HKL_FOR_THREADS : HKL_FOR_ALL;
}

/* Zeroed memory of the arena, or null. */
HKL_COLD void* hkl_allocate(struct hkl_thread* thread, struct hkl_writer* writer, size_t bytes) {
  size_t offset = 0;
  if (bytes > HKL_BLOCK_BYTES / 2)
    return hkl_take_from_arena(hkl_account_of(thread, writer), bytes, &offset);
  if (bytes > writer->block_bytes_left) {
    char* block = hkl_take_from_arena(hkl_account_of(thread, writer), HKL_BLOCK_BYTES, &offset);
    if (block == NULL) return NULL;
    writer->block = block;
    writer->block_bytes_left = HKL_BLOCK_BYTES;
  }
  writer->block_bytes_left -= (uint32_t)bytes;
  return writer->block + writer->block_bytes_left;
}

HKL_COLD bool hkl_make_room_in_chunk(struct hkl_thread* thread, struct hkl_writer* writer,
                                     size_t bytes) {
  if (writer->chunk != NULL && bytes <= HOOKLINE_LANE_CHUNK_BYTES - writer->chunk_bytes_used)
    return true;
  size_t offset = 0;
  char* chunk = bytes <= HOOKLINE_LANE_CHUNK_BYTES - sizeof(uint64_t)
                    ? hkl_take_chunk(hkl_account_of(thread, writer), &offset)
                    : NULL;
  if (chunk == NULL) return false;
  writer->chunk = chunk;
  writer->chunk_offset = (uint32_t)offset;
  writer->chunk_bytes_used = sizeof(uint64_t);
  HKL_PUBLISH(*(uint64_t*)(void*)chunk, sizeof(uint64_t));
  return true;
}

/* The threads share a few writers for what they make for all, so that each need not begin a chunk.
 */
HKL_COLD struct hkl_writer* hkl_take_writer(struct hkl_thread* thread) {
  for (size_t index = 0; index < HKL_COUNT_OF(hkl_memory->writers); ++index) {
    if (!HKL_EXCHANGE(hkl_memory->writers[index].is_taken, true))
      return &hkl_memory->writers[index];
  }
  return &thread->writer;
}

/* Begins an entry whose scope is its parent. It is the thread's own for HKL_OWN_TALLY, and shared
 * for any other need. The caller fills both it and its record in, and then calls hkl_finish_entry.
 * Returns null if there is no room. */
HKL_COLD struct hkl_entry* hkl_begin_entry(struct hkl_thread* thread, enum hkl_need need,
                                           const struct hkl_entry* parent,
                                           enum hookline_lane_kind kind, uint32_t detail,
                                           size_t entry_bytes, size_t record_bytes) {
  if (!hkl_has_room_for(need, 0)) return NULL;
  struct hkl_writer* writer = need == HKL_OWN_TALLY ? &thread->writer : hkl_take_writer(thread);
  record_bytes = hkl_round_up(record_bytes, sizeof(uint64_t));
  struct hkl_entry* entry = (struct hkl_entry*)(hkl_make_room_in_chunk(thread, writer, record_bytes)
                                                    ? hkl_allocate(thread, writer, entry_bytes)
                                                    : NULL);
  if (entry == NULL) {
    HKL_PUBLISH(writer->is_taken, false);
    return NULL;
  }
  const struct hookline_lane_record head = {(uint16_t)kind, (uint16_t)record_bytes,
                                            (uint32_t)HKL_ADD(thread->header->records, 1),
                                            parent != NULL ? parent->offset : 0, detail};
  entry->key = hkl_key_of(kind, detail);
  entry->scope = parent;
  entry->offset = writer->chunk_offset + writer->chunk_bytes_used;
  entry->is_shared = need != HKL_OWN_TALLY;
  entry->record = writer->chunk + writer->chunk_bytes_used;
  memcpy(entry->record, &head, sizeof head);
  writer->chunk_bytes_used += (uint32_t)record_bytes;
  thread->open_writer = writer;
  return entry;
}

/* Shows the record to the collector, and returns what hkl_insert does. */
HKL_COLD struct hkl_entry* hkl_finish_entry(struct hkl_thread* thread, struct hkl_entry* entry) {
  struct hkl_writer* writer = thread->open_writer;
  HKL_PUBLISH(*(uint64_t*)(void*)writer->chunk, writer->chunk_bytes_used);
  HKL_PUBLISH(writer->is_taken, false);
  return hkl_insert(thread, entry);
}

/* The shared entry of that kind and detail, whose record starts as zeros. Null without room. */
HKL_COLD struct hkl_entry* hkl_shared_entry(struct hkl_thread* thread, enum hkl_need need,
                                            const struct hkl_entry* parent,
                                            enum hookline_lane_kind kind, uint32_t detail,
                                            size_t record_bytes) {
  struct hkl_entry* entry = hkl_find_shared(parent, hkl_key_of(kind, detail));
  if (entry != NULL) return entry;
  entry = hkl_begin_entry(thread, need, parent, kind, detail, sizeof *entry, record_bytes);
  return entry != NULL ? hkl_finish_entry(thread, entry) : NULL;
}

#endif
