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

#include "../modules.h"
#include "rows.h"

#pragma weak dlopen
#pragma weak dladdr

namespace hookline::lane {

constinit std::array<const Lease*, max_collectors> leases{};

namespace {

constexpr int patience_ms = 5'000;
constexpr int patience_for_fork_ms = 1'000;

struct Address {
  sockaddr_un name;
  socklen_t size;
};

constinit std::array<Address, max_collectors> addresses{};  // of the leases
constinit std::atomic<bool> has_looked{false};
constinit std::atomic<uint64_t> unanswered_fork{0};
constinit thread_local bool child_may_call __attribute__((tls_model("initial-exec"))) = false;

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

int exchange(int connection, const Address& address, int file) {
  Parcel out;
  out.head() = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(&out.head()), &file, sizeof file);
  if (file < 0) out.message.msg_controllen = 0;
  if (::connect(connection, reinterpret_cast<const sockaddr*>(&address.name), address.size) != 0 ||
      sendmsg(connection, &out.message, MSG_NOSIGNAL) != 1)
    return -1;
  pollfd readable{connection, POLLIN, 0};
  const int64_t deadline = milliseconds_now() + patience_ms;
  while (poll(&readable, 1, static_cast<int>(std::max<int64_t>(0, deadline - milliseconds_now()))) <
             0 &&
         errno == EINTR) {
  }
  Parcel in;
  int lease = -1;
  if (recvmsg(connection, &in.message, MSG_CMSG_CLOEXEC) == 1 && in.head().cmsg_type == SCM_RIGHTS)
    std::memcpy(&lease, CMSG_DATA(&in.head()), sizeof lease);
  return lease;
}

// Returns the descriptor of the collector's lease, or -1.
int hand_over(const Address& address, int file) {
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connection < 0) return -1;
  const int lease = exchange(connection, address, file);
  close(connection);
  return lease;
}

// A filter that came after the start might kill the child for any system call, even one that asks
// about filters. So the collector is asked through the lane, with none.
void before_fork() {
  child_may_call = false;
  Header* header = open_header();
  if (header == nullptr) return;
  // A collector that has been stopped is waited for once.
  const bool is_silent = load(header->fork_answer) / 2 < unanswered_fork;
  const uint64_t asked = __atomic_add_fetch(&header->forks_asked, 1, __ATOMIC_SEQ_CST);
  hookline_lane_made();
  const int64_t deadline = milliseconds_now() + patience_for_fork_ms;
  while (!is_silent && any_lease([](const Lease&) { return true; }) &&
         milliseconds_now() < deadline) {
    if (const uint64_t answer = load(header->fork_answer); answer / 2 >= asked) {
      child_may_call = answer % 2 != 0;
      return;
    }
  }
  unanswered_fork = asked;
  add_shared(header->forks_unanswered);
}

void in_child() {
  const int saved_errno = errno;
  unanswered_fork = 0;
  const int file = child_may_call ? open_file() : -1;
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
  if (&dladdr != nullptr && &dlopen != nullptr && dladdr(&leases, &self) != 0)
    dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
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
    if (file < 0) file = open_file();
    const int lease = hand_over(address, file);
    if (lease < 0) continue;
    void* page = mmap(nullptr, sizeof(Lease), PROT_READ, MAP_SHARED, lease, 0);
    close(lease);
    if (page != MAP_FAILED) leases[count++] = static_cast<const Lease*>(page);
  }
  if (leases[0] != nullptr) pthread_atfork(before_fork, nullptr, in_child);
  if (file >= 0) stay_loaded();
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
    if ((schema[0] & HOOKLINE_HOOK_HAS_LANE) != 0 &&
        any_lease([schema](const Lease& lease) { return wants(lease, schema); }))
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
