/* What a collector sees of the runtime library that had version 1 of the lane: its note, and the
 * lane that it hands in under `run`. LANE is the path of such a lane's memory. Like that library,
 * it leaves every event to its twin site until a collector opens the lane, which none must do. With
 * OPENED in the environment, its lane is one that an old collector has opened. */
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

__asm__(
    ".pushsection hookline_sites,\"ax\",%progbits\n"
    ".balign 16\n1: nop\nret\n.balign 16\n2: nop\nret\n.balign 16\n3: nop\nret\n.balign 16\n4: "
    "nop\nret\n"
    ".popsection\n"
    ".pushsection .probes,\"aw\",%progbits\n.balign 8\n5: .quad 0\n.popsection\n"
    ".pushsection .note.hookline.lane,\"\",%note\n"
    ".balign 4\n.long 9, 64, 1\n.asciz \"hookline\"\n.balign 4\n"
    ".8byte 1b, 5b, 2b, 5b + 2, 3b, 5b + 4, 4b, 5b + 6\n"
    ".popsection");

#ifndef LANE
#define LANE "lane.bin"
#endif

enum { LANE_BYTES = 32 << 20, STATE_WORD = 10 };

static void hand_in(const char* name, int file) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  const size_t length = strnlen(name, sizeof address.sun_path - 1);
  memcpy(address.sun_path + 1, name, length);
  char version = 1;
  union {
    struct cmsghdr head;
    char bytes[CMSG_SPACE(sizeof file)];
  } control = {.head = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.head), &file, sizeof file);
  const struct msghdr message = {.msg_iov = &(struct iovec){&version, 1},
                                 .msg_iovlen = 1,
                                 .msg_control = &control,
                                 .msg_controllen = sizeof control};
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  if (connect(connection, (struct sockaddr*)&address,
              (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) != 0 ||
      sendmsg(connection, &message, 0) != 1 || read(connection, &version, 1) != 0)
    abort();
}

__attribute__((constructor)) static void open_lane(void) {
  const char* name = getenv("HOOKLINE_LANE_SOCKETS");
  const int is_opened = getenv("OPENED") != NULL;
  if (name == NULL && !is_opened) return;
  const int file = memfd_create("hookline-lane", MFD_ALLOW_SEALING);
  if (ftruncate(file, LANE_BYTES) != 0 || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) != 0) abort();
  volatile uint64_t* words = mmap(NULL, LANE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (read(open(LANE, O_RDONLY), (void*)words, 8192) <= 0) abort();
  words[STATE_WORD] = is_opened;
  if (name != NULL) hand_in(name, file);
  if (words[STATE_WORD] != (uint64_t)is_opened) abort();
}
