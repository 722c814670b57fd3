/* Hands the lane's file to a collector's socket, and gets that collector's lease in return. */
#ifndef HKL_HANDOVER_H
#define HKL_HANDOVER_H

#include "base.h"

/* In place of the lane's descriptor, from a copy that could be unloaded. No error has this number.
 */
#define HKL_NONE_IN_PLUGIN (-4096L)

/* A sockaddr_un, and its length. */
struct hkl_socket {
  uint16_t family;
  char path[108];
  size_t size;
};

HKL_COLD long hkl_open_to_read(const char* path) {
  const long working_directory = -100;
  return hkl_kernel(SYS_openat, (uintptr_t)working_directory, HKL_ADDRESS(path), HKL_CLOEXEC);
}

/* By SIGSTOP, Ctrl-Z or a debugger. */
HKL_COLD bool hkl_is_peer_stopped(long connection) {
  enum { peer_credentials = 17 };
  uint32_t peer[3] = {0, 0, 0}; /* its PID comes first */
  uint32_t size = sizeof peer;
  if (hkl_kernel6(SYS_getsockopt, (uintptr_t)connection, HKL_SOL_SOCKET, peer_credentials,
                  HKL_ADDRESS(peer), HKL_ADDRESS(&size), 0) != 0)
    return false;
  char text[64] = "/proc/";
  char* at = text + strlen(text);
  for (uint32_t unit = 1000000000; unit != 0; unit /= 10) {
    if (unit <= peer[0]) *at++ = (char)('0' + peer[0] / unit % 10);
  }
  memcpy(at, "/stat", sizeof "/stat");
  const long file = hkl_open_to_read(text);
  if (file < 0) return false;
  memset(text, 0, sizeof text);
  hkl_kernel(SYS_read, (uintptr_t)file, HKL_ADDRESS(text), sizeof text - 3);
  hkl_close(file);
  at = strrchr(text, ')');
  return at != NULL && (at[2] == 'T' || at[2] == 't');
}

/* It waits for five seconds, or for half a second if the collector is stopped. */
HKL_COLD bool hkl_is_answered_in_time(long connection) {
  enum { readable = 1 };
  for (int slices = 0, stopped = 0; slices < 20 && stopped < 2; ++slices) {
    struct hkl_timespec left = {0, 250000000}; /* the kernel counts it down */
    long ready = -EINTR;
    while (ready == -EINTR) {
      int32_t wanted[2] = {(int32_t)connection, readable}; /* a struct pollfd */
      ready = hkl_kernel(SYS_ppoll, HKL_ADDRESS(wanted), 1, HKL_ADDRESS(&left));
    }
    if (ready != 0) return true;
    stopped = hkl_is_peer_stopped(connection) ? stopped + 1 : 0;
  }
  return false;
}

/* Returns the connection, or a negative number. */
HKL_COLD long hkl_dial(const struct hkl_socket* address) {
  const long connection =
      hkl_kernel(SYS_socket, HKL_AF_UNIX, HKL_SOCK_SEQPACKET | HKL_CLOEXEC | HKL_NONBLOCK, 0);
  if (connection < 0 ||
      hkl_kernel(SYS_connect, (uintptr_t)connection, HKL_ADDRESS(address), address->size) == 0)
    return connection;
  hkl_close(connection);
  return -1;
}

/* Every later process is then refused at once, until the collector runs again and empties the
 * queue.
 */
HKL_COLD void hkl_fill_queue(const struct hkl_socket* address) {
  for (int left = 8192; left > 0; --left) {
    const long connection = hkl_dial(address);
    if (connection < 0) return;
    hkl_close(connection);
  }
}

/* Sends or receives one byte, with a descriptor unless that is negative. Returns false if no byte
 * went, and otherwise leaves the descriptor that came in `*file`. */
HKL_COLD bool hkl_pass_parcel(long call, long connection, uintptr_t flags, long* file) {
  char byte = *file == HKL_NONE_IN_PLUGIN ? HOOKLINE_LANE_IN_PLUGIN : HOOKLINE_LANE_VERSION;
  uintptr_t body[2] = {HKL_ADDRESS(&byte), 1}; /* a struct iovec */
  struct {
    size_t size;
    int32_t level;
    int32_t type;
    int32_t file;
  } control = {20, HKL_SOL_SOCKET, HKL_SCM_RIGHTS, (int32_t)*file};
  const bool has_control = *file >= 0 || call == SYS_recvmsg;
  /* A struct msghdr. */
  uintptr_t message[7] = {
      0, 0, HKL_ADDRESS(body), 1, HKL_ADDRESS(&control), has_control ? control.size : 0, 0};
  const bool went = hkl_kernel(call, (uintptr_t)connection, HKL_ADDRESS(message), flags) == 1;
  *file = went && control.type == HKL_SCM_RIGHTS ? control.file : -1;
  return went;
}

/* Returns the descriptor of the collector's lease, or a negative number. */
HKL_COLD long hkl_hand_over(const struct hkl_socket* address, long file) {
  enum { no_signal = 0x4000, close_on_exec = 0x40000000 };
  const long connection = hkl_dial(address);
  long lease = -1;
  if (connection < 0) return lease;
  if (hkl_pass_parcel(SYS_sendmsg, connection, no_signal, &file)) {
    if (!hkl_is_answered_in_time(connection)) hkl_fill_queue(address);
    hkl_pass_parcel(SYS_recvmsg, connection, close_on_exec, &lease);
  }
  hkl_close(connection);
  return lease;
}

#endif
