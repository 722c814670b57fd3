#include "launcher.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "../modules.h"
#include "consent.h"
#include "rebinding.h"
#include "rows.h"

#pragma weak dlopen
#pragma weak dladdr

namespace hookline::lane {

constinit std::array<const Lease*, max_collectors> leases{};

namespace {

constexpr int patience_ms = 5'000;
constexpr int slice_ms = 250;

struct Address {
  sockaddr_un name;
  socklen_t size;
};

constinit std::array<Address, max_collectors> addresses{};  // of the leases
constinit std::atomic<bool> has_looked{false};
constinit thread_local Stamp child_consent __attribute__((tls_model("initial-exec"))) = no_stamp;

int64_t milliseconds_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1'000 + time.tv_nsec / 1'000'000;
}

// Returns -1 when it cannot tell.
long count_seccomp_filters() {
  constexpr std::string_view key = "Seccomp_filters:";
  FILE* status = std::fopen("/proc/thread-self/status", "re");
  if (status == nullptr) return -1;
  long filters = 0;
  std::array<char, 256> line{};
  while (std::fgets(line.data(), line.size(), status) != nullptr) {
    if (std::string_view{line.data()}.starts_with(key))
      filters = std::strtol(&line[key.size()], nullptr, 10);
  }
  static_cast<void>(std::fclose(status));
  return filters;
}

// One byte, and one descriptor.
struct Parcel {
  Parcel() {
    message.msg_iov = &body;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = CMSG_LEN(sizeof(int));
  }
  cmsghdr& head() { return *reinterpret_cast<cmsghdr*>(control.data()); }

  char byte = HOOKLINE_LANE_VERSION;
  iovec body{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

// By SIGSTOP, Ctrl-Z or a debugger.
bool is_peer_stopped(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  std::array<char, 64> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), "/proc/%d/stat", peer.pid));
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const ssize_t length = read(file, text.data(), text.size());
  close(file);
  const std::string_view status{text.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
  const std::string_view rest = status.substr(std::min(status.rfind(')'), status.size()));
  return rest.starts_with(") T") || rest.starts_with(") t");
}

bool is_answered_in_time(int connection) {
  const int64_t deadline = milliseconds_now() + patience_ms;
  for (int slices_stopped = 0; slices_stopped < 2 && milliseconds_now() < deadline;) {
    const int64_t slice_end = milliseconds_now() + slice_ms;
    for (int64_t left = slice_ms; left > 0; left = slice_end - milliseconds_now()) {
      pollfd readable{connection, POLLIN, 0};
      const int ready = poll(&readable, 1, static_cast<int>(left));
      if (ready == 0) break;
      if (ready > 0 || errno != EINTR) return true;
    }
    slices_stopped = is_peer_stopped(connection) ? slices_stopped + 1 : 0;
  }
  return false;
}

// Returns the connection, or -1.
int dial(const Address& address) {
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connection < 0 ||
      ::connect(connection, reinterpret_cast<const sockaddr*>(&address.name), address.size) == 0)
    return connection;
  close(connection);
  return -1;
}

// Every later process is then refused at once, until the collector runs again and empties the
// queue.
void fill_queue(const Address& address) {
  for (int left = 8'192; left > 0; --left) {
    const int connection = dial(address);
    if (connection < 0) return;
    close(connection);
  }
}

int exchange(int connection, const Address& address, int file) {
  Parcel out;
  out.head() = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(&out.head()), &file, sizeof file);
  if (file < 0) out.message.msg_controllen = 0;
  if (sendmsg(connection, &out.message, MSG_NOSIGNAL) != 1) return -1;
  if (!is_answered_in_time(connection)) fill_queue(address);
  Parcel in;
  int lease = -1;
  if (recvmsg(connection, &in.message, MSG_CMSG_CLOEXEC) == 1 && in.head().cmsg_type == SCM_RIGHTS)
    std::memcpy(&lease, CMSG_DATA(&in.head()), sizeof lease);
  return lease;
}

// Returns the descriptor of the collector's lease, or -1.
int hand_over(const Address& address, int file) {
  const int connection = dial(address);
  if (connection < 0) return -1;
  const int lease = exchange(connection, address, file);
  close(connection);
  return lease;
}

// The child inherits this thread's seccomp filters, and must make system calls to open its lane.
void before_fork() {
  child_consent = no_stamp;
  Header* header = open_header();
  if (header == nullptr || !is_under_run()) return;
  const Stamp stamp = confinement_stamp();
  const Answer answer = ask_collector(*header, may_child_open);
  if (answer == Answer::yes) child_consent = stamp;
  if (answer == Answer::none) add_shared(header->forks_unanswered);
}

void in_child() {
  const int saved_errno = errno;
  const bool child_may_call = is_still_valid(child_consent);
  forget_threads_of_parent();
  const int file = child_may_call ? open_file(Caller::hook) : -1;
  for (size_t index = 0; child_may_call && index < leases.size(); ++index) {
    if (const int lease = is_held(leases[index]) ? hand_over(addresses[index], file) : -1;
        lease >= 0)
      close(lease);
  }
  errno = saved_errno;
}

// A plugin that came and went many times would leave a lane behind each time.
void stay_loaded() {
  Dl_info self{};
  if (&dladdr != nullptr && &dlopen != nullptr && dladdr(&leases, &self) != 0 &&
      dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr)
    note_pinned();
}

void call_launchers(std::string_view names) {
  const long filters = count_seccomp_filters();
  int file = -1;
  for (size_t count = 0; !names.empty() && count < leases.size();) {
    const std::string_view name = names.substr(0, names.find(','));
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    if (!name.starts_with('*') && std::strtol(name.data(), nullptr, 10) != filters) continue;
    Address& address = addresses[count] = {{AF_UNIX, {}}, offsetof(sockaddr_un, sun_path) + 1};
    address.size += static_cast<socklen_t>(
        name.copy(&address.name.sun_path[1], sizeof address.name.sun_path - 1));
    if (file < 0) {
      stay_loaded();
      file = open_file(Caller::constructor);
    }
    const int lease = hand_over(address, file);
    if (lease < 0) continue;
    void* page = mmap(nullptr, sizeof(Lease), PROT_READ, MAP_SHARED, lease, 0);
    close(lease);
    if (page != MAP_FAILED) leases[count++] = static_cast<const Lease*>(page);
  }
  if (leases[0] != nullptr) pthread_atfork(before_fork, nullptr, in_child);
}

bool wants(const Lease& lease, std::string_view schema) {
  if (lease.all_but_hot != 0 && (schema[0] & HOOKLINE_HOOK_HOT) == 0) return true;
  const char* provider = &schema[2];
  std::array<char, 520> name{};
  static_cast<void>(std::snprintf(name.data(), name.size(), "%s.%s", provider,
                                  provider + std::strlen(provider) + 1));
  for (const char* glob = lease.globs; *glob != 0; glob += std::strlen(glob) + 1) {
    if (fnmatch(glob, name.data(), 0) == 0) return true;
  }
  return false;
}

// Such a collector reads no ELF file, so it learns of every hook here.
void turn_on_hooks(const hookline_module& module) {
  Header* header = open_header();
  Thread* thread = header != nullptr ? claim_thread(*header) : nullptr;
  if (thread == nullptr) return;
  const Update update{*thread};
  impl::for_each_record(module, [thread](const hookline_record& record) {
    const std::string_view schema = impl::schema_of(record);
    if (RecordHead* head =
            thread->append(Kind::hook, sizeof(HookRecord) + schema.size(), nullptr)) {
      schema.copy(reinterpret_cast<char*>(head + 1), schema.size());
      thread->publish();
    }
    if (any_lease([schema](const Lease& lease) { return wants(lease, schema); }))
      impl::set_gate_bit(*impl::follow<hookline_gate>(record.gate), HOOKLINE_GATE_LEASED, true);
    return true;
  });
}

}  // namespace

void meet_launchers(const hookline_module& module) noexcept {
  const int saved_errno = errno;
  if (!has_looked.exchange(true)) {
    if (const char* names = secure_getenv(sockets_variable)) call_launchers(names);
  }
  if (any_lease(turns_hooks_on)) turn_on_hooks(module);
  errno = saved_errno;
}

}  // namespace hookline::lane
