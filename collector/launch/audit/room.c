#include "launch/audit/room.h"

#include "launch/audit/system.h"

struct room {
  struct room* next;
  const void* thread;
  size_t capacity;
  char* pointers[];
};

static struct room* rooms;

/* libc gives the address of a thread that has ended to a later one, so the list stays short. */
static const void* this_thread(void) {
  const void* thread = NULL;
#ifdef __x86_64__
  __asm__("mov %%fs:0, %0" : "=r"(thread));
#else
  __asm__("mrs %0, tpidr_el0" : "=r"(thread));
#endif
  return thread;
}

char** room_of_this_thread(size_t pointers) {
  struct room* room = __atomic_load_n(&rooms, __ATOMIC_ACQUIRE);
  while (room != NULL && (room->thread != this_thread() || room->capacity < pointers))
    room = room->next;
  if (room != NULL) return room->pointers;
  const size_t capacity = 2 * pointers;
  room = allocate(sizeof *room + capacity * sizeof(char*));
  if (room == NULL) return NULL;
  room->thread = this_thread();
  room->capacity = capacity;
  while (!__atomic_compare_exchange_n(&rooms, &room->next, room, true, __ATOMIC_RELEASE,
                                      __ATOMIC_RELAXED)) {
  }
  return room->pointers;
}
