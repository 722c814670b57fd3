/* A seccomp filter may kill on any system call, so a process asks only when it is known to have no
 * filter beyond the collector's own. In the loader, /proc says so. After a fork even reading that
 * could be fatal, and the collector's BPF program says so instead, on the board.
 *
 * A collector that is stopped must not delay every exec. A process that has waited in vain fills
 * the queue of the collector's socket with empty connections. From then on, connect fails at once
 * in every process, until the collector runs again and empties the queue. */
#include "launch/audit/waiting.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "launch/audit/system.h"

enum { WAIT_SLICE_NS = 250000000, SLICES_IN_A_SECOND = 4, MAX_QUEUE = 2 * SOMAXCONN };

struct collector {
  struct sockaddr_un address;
  unsigned address_size; /* 0 once it is gone */
  long seccomp_filters;
  struct hl_answer answer;
  volatile struct hl_board* board;
};

bool is_confined;

static struct collector collectors[HL_MAX_COLLECTORS];
static size_t collector_count;

void find_collectors(char** environment) {
  const char* names = value_of(environment, HL_SOCKETS_VARIABLE "=");
  while (names != NULL && collector_count < HL_MAX_COLLECTORS && *names != 0) {
    struct collector* collector = &collectors[collector_count++];
    collector->seccomp_filters = (long)number_at(names);
    unsigned size = 1;
    for (; *names != 0 && *names != ',' && size < sizeof collector->address.sun_path; ++names) {
      collector->address.sun_path[size++] = *names;
    }
    if (*names == ',') ++names;
    collector->address.sun_family = AF_UNIX;
    collector->address_size = (unsigned)offsetof(struct sockaddr_un, sun_path) + size;
  }
}

/* Returns -1 when it cannot tell. */
static long count_seccomp_filters(void) {
  static const char key[] = "\nSeccomp_filters:\t";
  char block[1024];
  const long file = open_to_read("/proc/self/status");
  if (file < 0) return -1;
  size_t matched = 0;
  long filters = 0;
  long size = 0;
  while ((size = system_call(SYS_read, file, (long)block, sizeof block, 0, 0)) > 0) {
    for (const char* letter = block; letter < block + size && matched < sizeof key; ++letter) {
      if (matched < sizeof key - 1) {
        /* NOLINTNEXTLINE(*UndefinedBinary*): the system call has filled it */
        matched = *letter == key[matched] ? matched + 1 : (size_t)(*letter == key[0]);
      } else if (is_digit(*letter)) {
        filters = filters * 10 + (*letter - '0');
      } else {
        ++matched;
      }
    }
  }
  close_file(file);
  return size < 0 ? -1 : filters;
}

static bool receive_answer(long connection, struct collector* collector) {
  union {
    struct cmsghdr header;
    int words[CMSG_SPACE(sizeof(int)) / sizeof(int)];
  } control = {.words = {0}};
  struct iovec body = {&collector->answer, sizeof collector->answer};
  struct msghdr message = {.msg_iov = &body,
                           .msg_iovlen = 1,
                           .msg_control = &control,
                           .msg_controllen = CMSG_LEN(sizeof(int))};
  const long size = system_call(SYS_recvmsg, connection, (long)&message, MSG_CMSG_CLOEXEC, 0, 0);
  if (size > 0 && control.header.cmsg_type == SCM_RIGHTS) {
    const int descriptor = control.words[sizeof control.header / sizeof(int)];
    const long address = system_call(SYS_mmap, 0, sizeof(struct hl_board), PROT_READ | PROT_WRITE,
                                     MAP_SHARED, descriptor);
    if (address > 0) collector->board = (volatile struct hl_board*)address;
    close_file(descriptor);
  }
  return size == sizeof collector->answer;
}

/* Returns the connection, or a negative error number. */
static long call(const struct collector* collector) {
  const long connection =
      system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, 0, 0);
  if (connection < 0) return connection;
  const long result = system_call(SYS_connect, connection, (long)&collector->address,
                                  collector->address_size, 0, 0);
  if (result != 0) close_file(connection);
  return result != 0 ? result : connection;
}

static void fill_queue(const struct collector* collector) {
  long connection = 0;
  for (int count = 0; count < MAX_QUEUE && (connection = call(collector)) >= 0; ++count)
    close_file(connection);
}

/* False also where /proc does not show the collector. */
static bool is_stopped(long connection) {
  struct ucred peer = {0};
  socklen_t size = sizeof peer;
  system_call(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, (long)&peer, (long)&size);
  char text[64];
  *append(append_number(append(text, "/proc/"), (size_t)peer.pid), "/stat") = 0;
  const long file = open_to_read(text);
  if (file < 0) return false;
  long at = system_call(SYS_read, file, (long)text, sizeof text, 0, 0) - 3;
  close_file(file);
  while (at >= 0 && text[at] != ')') --at; /* the state follows the name */
  return at >= 0 && (text[at + 2] == 'T' || text[at + 2] == 't');
}

/* A busy collector is worth the whole wait, and a stopped one is not. It must be found stopped
 * twice, because after Ctrl-Z and `fg` this process may run again a moment before it does. */
static bool await_answer(long connection) {
  int times_stopped = 0;
  for (int slice = 0; slice < HL_PATIENCE_SECONDS * SLICES_IN_A_SECOND && times_stopped < 2;
       ++slice) {
    struct pollfd readable = {(int)connection, POLLIN, 0};
    struct timespec left = {0, WAIT_SLICE_NS}; /* the kernel counts it down */
    long result = 0;
    do {
      result = system_call(SYS_ppoll, (long)&readable, 1, (long)&left, 0, 0);
    } while (result == -EINTR);
    if (result != 0) return true;
    times_stopped = is_stopped(connection) ? times_stopped + 1 : 0;
  }
  return false;
}

static bool ask(struct collector* collector, enum hl_checkpoint checkpoint) {
  const long connection = call(collector);
  if (connection == -ECONNREFUSED) collector->address_size = 0;
  if (connection < 0) return false;
  const unsigned char message = (unsigned char)checkpoint;
  const bool is_silent =
      system_call(SYS_sendto, connection, (long)&message, 1, MSG_NOSIGNAL, 0) == 1 &&
      !await_answer(connection);
  /* From here on the collector cannot answer, and so it knows that the process has gone on. */
  if (is_silent) system_call(SYS_shutdown, connection, SHUT_RD, 0, 0, 0);
  const bool answered = receive_answer(connection, collector);
  close_file(connection);
  if (is_silent && !answered) fill_queue(collector);
  return answered;
}

void wait_for_collectors(enum hl_checkpoint checkpoint) {
  for (struct collector* collector = collectors; collector < collectors + collector_count;
       ++collector) {
    collector->answer.ask_again = false;
    const long filters = collector->address_size != 0 ? count_seccomp_filters() : -1;
    const bool is_innermost = collector == collectors + collector_count - 1;
    if (is_innermost && filters > collector->seccomp_filters) is_confined = true;
    const bool may_ask = filters == collector->seccomp_filters;
    if ((may_ask && ask(collector, checkpoint)) || collector->board == NULL) continue;
    const __u32 place = __atomic_fetch_add(&collector->board->unheld_loads, 1, __ATOMIC_RELAXED);
    collector->board->unheld_pids[place % HL_BOARD_PIDS] = collector->answer.pid;
  }
}

bool should_ask_again(void) {
  for (size_t index = 0; !is_confined && index < collector_count; ++index) {
    if (collectors[index].answer.ask_again) return true;
  }
  return false;
}

int fork_and_wait(int (*real_fork)(void)) {
  __u64 free_before[HL_MAX_COLLECTORS] = {0};
  __u64 sandboxed_before[HL_MAX_COLLECTORS] = {0};
  for (size_t index = 0; index < collector_count; ++index) {
    if (collectors[index].board == NULL) continue;
    free_before[index] = collectors[index].board->free_forks;
    sandboxed_before[index] = collectors[index].board->sandboxed_forks;
  }
  const int child = real_fork();
  for (size_t index = 0; child == 0 && index < collector_count; ++index) {
    struct collector* collector = &collectors[index];
    /* This fork raised one of the two, or neither if the collector is dead. */
    if (collector->board != NULL && collector->address_size != 0 && collector->answer.traced &&
        collector->board->free_forks != free_before[index] &&
        collector->board->sandboxed_forks == sandboxed_before[index]) {
      ask(collector, HL_IN_CHILD);
    }
  }
  return child;
}
