/* The system calls that make and extend the lane's two regions: the file that it shares with
 * collectors, and the arena.
 *
 * Each starts as one small mapping, because address space counts against RLIMIT_AS and against what
 * mlockall may lock. When one runs low, a further mapping is added. Nothing ever moves, so other
 * threads count on meanwhile. */
#ifndef HKL_MAPPINGS_H
#define HKL_MAPPINGS_H

#include "confinement.h"
#include "region.h"
#include "state.h"

#define HKL_CACHE_LINE ((size_t)64)
#define HKL_LARGEST_PAGE (64 * HKL_KIB)
#define HKL_FIRST_BYTES (256 * HKL_KIB)
#define HKL_FIRST_FILE_BYTES (HKL_FIRST_BYTES + HKL_LARGEST_PAGE) /* with the ring */
#define HKL_MAX_ARENA_BYTES (256 * HKL_MIB)

/* These outlive a fork. So does the descriptor, and the child uses the arena's mappings again. */
static struct hkl_region hkl_file;
static struct hkl_region hkl_private;
static long hkl_descriptor = -1;
static uint64_t hkl_identity[2]; /* the file's device and inode */
static uint64_t hkl_lanes_made;

/* 0 if it cannot be read. */
HKL_COLD uint64_t hkl_limit_of(uintptr_t resource) {
  uint64_t limits[2] = {0, 0};
  hkl_kernel6(SYS_prlimit64, 0, resource, 0, HKL_ADDRESS(limits), 0, 0);
  return limits[0];
}

/* Of the program's address space, the lane takes a sixteenth at most. */
HKL_COLD bool hkl_fits_address_space(size_t more_bytes) {
  return hkl_file.size + hkl_private.size + more_bytes <= hkl_limit_of(HKL_RLIMIT_AS) / 16;
}

/* Null if the kernel refuses either call. */
HKL_COLD void* hkl_map(size_t bytes, uintptr_t flags, long file, uintptr_t advice) {
  const long memory = hkl_kernel6(SYS_mmap, 0, bytes, HKL_PROT_READ | HKL_PROT_WRITE,
                                  flags | HKL_MAP_NORESERVE, (uintptr_t)file, 0);
  if (memory < 0) return NULL;
  hkl_kernel(SYS_madvise, (uintptr_t)memory, bytes, HKL_MADV_NOHUGEPAGE);
  hkl_kernel(SYS_madvise, (uintptr_t)memory, bytes, HKL_MADV_DONTDUMP);
  if (hkl_kernel(SYS_madvise, (uintptr_t)memory, bytes, advice) == 0) return (void*)memory;
  hkl_kernel(SYS_munmap, (uintptr_t)memory, bytes, 0);
  return NULL;
}

HKL_COLD void* hkl_map_for_arena(size_t bytes) {
  return hkl_map(bytes, HKL_MAP_PRIVATE_ANONYMOUS, -1, HKL_MADV_WIPEONFORK);
}

/* The program may have closed the descriptor. But mremap makes a second mapping of a shared file
 * from a first, and that may reach further into the file. */
HKL_COLD void* hkl_map_more_of_file(size_t bytes) {
  const struct hkl_mapping* last = &hkl_file.mappings[hkl_file.count - 1];
  const uintptr_t last_page =
      HKL_ADDRESS(last->memory) + last->end - last->start - HKL_LARGEST_PAGE;
  const long overlapping =
      hkl_kernel6(SYS_mremap, last_page, 0, HKL_LARGEST_PAGE + bytes, HKL_MREMAP_MAYMOVE, 0, 0);
  if (overlapping < 0) return NULL;
  hkl_kernel(SYS_munmap, (uintptr_t)overlapping, HKL_LARGEST_PAGE, 0);
  return (char*)overlapping + HKL_LARGEST_PAGE;
}

/* By half its size, or else by as little as makes sense. */
HKL_COLD void hkl_grow(struct hkl_region* region, size_t least) {
  for (size_t wish = region->size / 2; region->count < HKL_COUNT_OF(region->mappings); wish = 0) {
    const size_t bytes =
        hkl_min(hkl_round_up(hkl_max(hkl_max(wish, least), HKL_FIRST_BYTES), HKL_LARGEST_PAGE),
                region->limit - region->size);
    void* memory = !hkl_fits_address_space(bytes) ? NULL
                   : region == &hkl_file          ? hkl_map_more_of_file(bytes)
                                                  : hkl_map_for_arena(bytes);
    if (memory != NULL) {
      /* After mlockall, the right to lock more is the program's. */
      hkl_kernel(SYS_munlock, HKL_ADDRESS(memory), bytes, 0);
      hkl_extend(region, memory, bytes);
      return;
    }
    if (wish == 0) break;
  }
  HKL_PUBLISH(region->limit, region->size);
}

HKL_COLD bool hkl_identify(long file, uint64_t* identity) {
  uint64_t status[18] = {0}; /* struct stat begins with the device and the inode */
  const bool is_known = hkl_kernel(SYS_fstat, (uintptr_t)file, HKL_ADDRESS(status), 0) == 0;
  memcpy(identity, status, sizeof hkl_identity);
  return is_known;
}

/* The program may have closed it, and used its number again. */
HKL_COLD void hkl_close_file_of_parent(void) {
  uint64_t identity[2];
  if (hkl_descriptor >= 0 && hkl_identify(hkl_descriptor, identity) &&
      identity[0] == hkl_identity[0] && identity[1] == hkl_identity[1])
    hkl_close(hkl_descriptor);
  hkl_descriptor = -1;
}

HKL_COLD long hkl_make_file(void) {
  /* Past this limit the kernel would send a fatal signal. */
  const size_t bytes = hkl_min(hkl_limit_of(HKL_RLIMIT_FSIZE) / HKL_LARGEST_PAGE * HKL_LARGEST_PAGE,
                               HOOKLINE_LANE_MAX_BYTES);
  if (bytes < HKL_FIRST_FILE_BYTES) return -1;
  hkl_file.limit = bytes;
  const long lowest = hkl_kernel(SYS_memfd_create, HKL_ADDRESS(HOOKLINE_LANE_FILE_NAME),
                                 HKL_MFD_CLOEXEC_AND_SEALING, 0);
  if (lowest < 0) return -1;
  /* The program may count on getting the lowest numbers. */
  long file = hkl_kernel(SYS_fcntl, (uintptr_t)lowest, HKL_F_DUPFD_CLOEXEC, 63);
  if (file < 0) file = hkl_kernel(SYS_fcntl, (uintptr_t)lowest, HKL_F_DUPFD_CLOEXEC, 3);
  hkl_close(lowest);
  if (file < 0 || (hkl_kernel(SYS_ftruncate, (uintptr_t)file, bytes, 0) == 0 &&
                   hkl_identify(file, hkl_identity) &&
                   hkl_kernel(SYS_fcntl, (uintptr_t)file, HKL_F_ADD_SEALS, HKL_SEALS_ON_SIZE) == 0))
    return file;
  hkl_close(file);
  return -1;
}

/* A child that was made without libc's fork has a thread whose hkl_top still leads into the arena.
 * That memory must stay wiped, so the child takes a new arena. Returns null unless this is the
 * first try in this process. */
HKL_COLD struct hkl_arena* hkl_prepare_arena(void) {
  struct hkl_arena* memory = HKL_LOAD(hkl_memory);
  if (memory != NULL && HKL_EXCHANGE(memory->was_tried, true)) return NULL;
  if (memory != NULL && memory->has_no_heirs) return memory;
  memory = (struct hkl_arena*)(hkl_fits_address_space(HKL_FIRST_BYTES + HKL_FIRST_FILE_BYTES)
                                   ? hkl_map_for_arena(HKL_FIRST_BYTES)
                                   : NULL);
  if (memory == NULL) return NULL;
  memory->was_tried = true;
  hkl_private.size = hkl_private.count = 0;
  hkl_extend(&hkl_private, memory, HKL_FIRST_BYTES);
  HKL_PUBLISH(hkl_memory, memory);
  return memory;
}

/* Makes the file, once in a process, and by one thread at a time. Returns its descriptor, which
 * stays open, or a negative number. */
HKL_COLD long hkl_open_file(enum hkl_caller caller) {
  struct hkl_arena* memory = hkl_prepare_arena();
  if (memory == NULL) return -1;
  hkl_close_file_of_parent();
  const long file = hkl_make_file();
  if (file < 0) return -1;
  struct hookline_lane_header* header = (struct hookline_lane_header*)hkl_map(
      HKL_FIRST_FILE_BYTES, HKL_MAP_SHARED, file, HKL_MADV_DONTFORK);
  if (header == NULL) {
    hkl_close(file);
    return -1;
  }
  hkl_watch_confinement(caller);
  header->version = HOOKLINE_LANE_VERSION;
  memcpy(header->runtime, hookline_runtime_name,
         hkl_strnlen(hookline_runtime_name, sizeof header->runtime - 1));
  header->chunks = 1;
  HKL_PUBLISH(header->magic, HOOKLINE_LANE_MAGIC);
  hkl_tick = &header->tick;
  hkl_file.size = hkl_file.count = 0;
  hkl_extend(&hkl_file, header, HKL_FIRST_FILE_BYTES);
  hkl_file.used = HOOKLINE_LANE_CHUNK_BYTES + HOOKLINE_LANE_RING_BYTES;
  hkl_private.used = hkl_round_up(sizeof *memory, HKL_CACHE_LINE);
  hkl_private.limit = HKL_MAX_ARENA_BYTES;
  /* It differs from the parent's, and most likely from that of another copy of the lane. */
  memory->salt =
      ((HKL_ADDRESS(&hkl_file) * HKL_GOLDEN >> 52) + ++hkl_lanes_made) << 28 & HKL_TOKEN_SALT;
  HKL_PUBLISH(memory->header, header);
  return hkl_descriptor = file;
}

#endif
