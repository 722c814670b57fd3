/* Memory that grows by whole mappings, and is handed out from its start to its end. An offset
 * counts through the mappings as if they were one. Any thread may take from it, but only one may
 * extend it.
 */
#ifndef HKL_REGION_H
#define HKL_REGION_H

#include "base.h"

struct hkl_mapping {
  char* memory;
  size_t start;
  size_t end;
};

struct hkl_region {
  size_t size;
  size_t used;
  size_t limit; /* it is lowered when the kernel refuses more */
  size_t count;
  struct hkl_mapping mappings[32];
};

HKL_COLD void hkl_extend(struct hkl_region* region, void* memory, size_t bytes) {
  const struct hkl_mapping mapping = {(char*)memory, region->size, region->size + bytes};
  region->mappings[region->count] = mapping;
  HKL_PUBLISH(region->count, region->count + 1);
  HKL_PUBLISH(region->size, mapping.end);
}

/* The first place from `*offset` on that has that many bytes in one piece, or null. The rest of a
 * mapping is passed over if it is too short. */
HKL_APART char* hkl_find_room(const struct hkl_region* region, size_t* offset, size_t bytes) {
  const size_t count = HKL_LOAD(region->count);
  for (const struct hkl_mapping* at = region->mappings; at != region->mappings + count; ++at) {
    *offset = hkl_max(*offset, at->start);
    if (*offset + bytes <= at->end) return at->memory + (*offset - at->start);
  }
  return NULL;
}

/* Whether `bytes` cannot be taken in one piece with `spare` bytes left behind it. */
HKL_COLD bool hkl_lacks(const struct hkl_region* region, size_t bytes, size_t spare) {
  size_t offset = HKL_LOAD(region->used);
  return hkl_find_room(region, &offset, bytes) == NULL ||
         offset + bytes + spare > HKL_LOAD(region->size);
}

HKL_COLD char* hkl_take_piece(struct hkl_region* region, size_t bytes, size_t* offset) {
  for (size_t used = HKL_LOAD(region->used);;) {
    *offset = used;
    char* memory = hkl_find_room(region, offset, bytes);
    if (memory == NULL || HKL_REPLACE(region->used, used, *offset + bytes)) return memory;
  }
}

#endif
