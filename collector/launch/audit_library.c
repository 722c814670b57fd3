/* The LD_AUDIT library that makes `hookline run` exact from the first event.
 *
 * The loader calls it once new code is mapped and before that code runs. It then tells the
 * collector and waits until the probes are attached. It also stands in for fork, so that a child
 * waits likewise. Nothing here may harm the process, so:
 *
 * - it uses no libc, and leaves no descriptor, thread or errno behind;
 * - it goes on alone, for good, once the collector is gone or too slow;
 * - it makes no system call after the process has sandboxed itself, because a seccomp filter may
 *   kill on any of them. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/prctl.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "launch/checkpoint_protocol.h"

#define EXPORT __attribute__((visibility("default")))

enum { MAX_COLLECTORS = 4, FIRST_VERSION_WITH_CHEAP_BINDING = 2 };

struct collector {
  struct sockaddr_un address;
  unsigned address_size; /* 0 once it is gone */
  long seccomp_filters;
};

static struct collector collectors[MAX_COLLECTORS];
static unsigned loader_version;
static bool started;
static bool has_new_code;
static bool sandboxed;
static unsigned answers;

static int (*real_fork)(void);
static int (*real_prctl)(int, long, long, long, long);
static long (*real_syscall)(long, long, long, long, long, long, long);

static long system_call(long number, long a, long b, long c, long d, long e) {
#ifdef __x86_64__
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = a;
  register long x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c;
  register long x3 __asm__("x3") = d;
  register long x4 __asm__("x4") = e;
  register long x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
#endif
}

static const char* after_prefix(const char* text, const char* prefix) {
  while (*prefix != 0) {
    if (*text++ != *prefix++) return NULL;
  }
  return text;
}

static bool equals(const char* text, const char* other) {
  const char* rest = after_prefix(text, other);
  return rest != NULL && *rest == 0;
}

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static void read_collectors(const char* names) {
  for (struct collector* collector = collectors;
       collector < collectors + MAX_COLLECTORS && *names != 0; ++collector) {
    for (const char* digit = names; is_digit(*digit) && digit < names + 9; ++digit) {
      collector->seccomp_filters = collector->seccomp_filters * 10 + (*digit - '0');
    }
    unsigned size = 1;
    for (; *names != 0 && *names != ',' && size < sizeof collector->address.sun_path; ++names) {
      collector->address.sun_path[size++] = *names;
    }
    if (*names == ',') ++names;
    collector->address.sun_family = AF_UNIX;
    collector->address_size = (unsigned)offsetof(struct sockaddr_un, sun_path) + size;
  }
}

__attribute__((constructor)) static void read_environment(int count, char** words,
                                                          char** environment) {
  (void)count, (void)words;
  for (; environment != NULL && *environment != NULL; ++environment) {
    const char* names = after_prefix(*environment, HL_SOCKETS_VARIABLE "=");
    if (names == NULL) continue;
    read_collectors(names);
    return;
  }
}

/* Uses only the calls that the loader itself has just made. Returns -1 when it cannot tell. */
static long count_seccomp_filters(void) {
  static const char key[] = "\nSeccomp_filters:\t";
  const long file =
      system_call(SYS_openat, AT_FDCWD, (long)"/proc/self/status", O_RDONLY | O_CLOEXEC, 0, 0);
  if (file < 0) return -1;
  char block[256];
  size_t matched = 0;
  long filters = 0;
  long size = 0;
  while ((size = system_call(SYS_read, file, (long)block, sizeof block, 0, 0)) > 0) {
    for (const char* letter = block; letter < block + size && matched < sizeof key; ++letter) {
      if (matched < sizeof key - 1) {
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the kernel filled it
         */
        matched = *letter == key[matched] ? matched + 1 : (size_t)(*letter == key[0]);
      } else if (is_digit(*letter)) {
        filters = filters * 10 + (*letter - '0');
      } else {
        ++matched;
      }
    }
  }
  system_call(SYS_close, file, 0, 0, 0, 0);
  return size < 0 ? -1 : filters;
}

/* Returns the answer, or a negative number. */
static int exchange(long connection, const struct collector* collector, unsigned char message) {
  long result = system_call(SYS_connect, connection, (long)&collector->address,
                            collector->address_size, 0, 0);
  if (result == 0) result = system_call(SYS_sendto, connection, (long)&message, 1, MSG_NOSIGNAL, 0);
  if (result != 1) return -1;

  struct pollfd readable = {(int)connection, POLLIN, 0};
  struct timespec patience = {HL_PATIENCE_SECONDS, 0}; /* the kernel counts it down */
  do {
    result = system_call(SYS_ppoll, (long)&readable, 1, (long)&patience, 0, 0);
  } while (result == -EINTR);
  return system_call(SYS_read, connection, (long)&message, 1, 0, 0) == 1 ? message : -1;
}

static void wait_for_collectors(enum hl_checkpoint checkpoint) {
  unsigned heard = 0;
  for (struct collector* collector = collectors; collector < collectors + MAX_COLLECTORS;
       ++collector) {
    if (sandboxed || collector->address_size == 0) continue;
    if (count_seccomp_filters() != collector->seccomp_filters) continue;
    const long connection =
        system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, 0, 0);
    if (connection < 0) continue;
    const int answer = exchange(connection, collector, (unsigned char)checkpoint);
    system_call(SYS_close, connection, 0, 0, 0, 0);
    if (answer < 0) collector->address_size = 0;
    if (answer > 0) heard |= (unsigned)answer;
  }
  answers = heard;
}

static int fork_and_wait(void) {
  const int child = real_fork();
  if (child == 0 && (answers & HL_TRACED) != 0) wait_for_collectors(HL_FRESH_START);
  return child;
}

static int watch_prctl(int option, long a, long b, long c, long d) {
  if (option == PR_SET_SECCOMP) sandboxed = true;
  return real_prctl(option, a, b, c, d);
}

static long watch_syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_seccomp || (number == SYS_prctl && a == PR_SET_SECCOMP)) sandboxed = true;
  return real_syscall(number, a, b, c, d, e, f);
}

EXPORT unsigned la_version(unsigned version) {
  loader_version = version < LAV_CURRENT ? version : LAV_CURRENT;
  return loader_version;
}

EXPORT unsigned la_objopen(struct link_map* map, Lmid_t lmid, uintptr_t* cookie) {
  (void)cookie;
  has_new_code = true;
  if (loader_version < FIRST_VERSION_WITH_CHEAP_BINDING || lmid != LM_ID_BASE) return 0;
  const char* file_name = map->l_name;
  for (const char* letter = file_name; *letter != 0; ++letter) {
    if (*letter == '/') file_name = letter + 1;
  }
  return LA_FLG_BINDFROM | (equals(file_name, "libc.so.6") ? LA_FLG_BINDTO : 0);
}

EXPORT void la_activity(uintptr_t* cookie, unsigned flag) {
  (void)cookie;
  if (flag != LA_ACT_CONSISTENT || !has_new_code) return;
  has_new_code = false;
  wait_for_collectors(started ? HL_LOADED : HL_FRESH_START);
  started = true;
}

EXPORT uintptr_t la_symbind64(Elf64_Sym* sym, unsigned ndx, uintptr_t* refcook, uintptr_t* defcook,
                              unsigned* flags, const char* symname) {
  (void)ndx, (void)refcook, (void)defcook;
  /* A program that looks a symbol up is about to call into the library that it has loaded. */
  if ((*flags & LA_SYMB_DLSYM) != 0) {
    if ((answers & HL_ASK_AGAIN) != 0) wait_for_collectors(HL_LOADED);
    return sym->st_value;
  }
  if (equals(symname, "fork")) {
    real_fork = (int (*)(void))sym->st_value;
    return (uintptr_t)fork_and_wait;
  }
  if (equals(symname, "prctl")) {
    real_prctl = (int (*)(int, long, long, long, long))sym->st_value;
    return (uintptr_t)watch_prctl;
  }
  if (equals(symname, "syscall")) {
    real_syscall = (long (*)(long, long, long, long, long, long, long))sym->st_value;
    return (uintptr_t)watch_syscall;
  }
  return sym->st_value;
}
