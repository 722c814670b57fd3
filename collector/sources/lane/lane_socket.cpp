#include "sources/lane/lane_socket.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/rights.h"
#include "base/text.h"

namespace hookline {
namespace {

static_assert(offsetof(pthread_mutex_t, __data.__lock) == offsetof(hookline_lane_lease, holder) &&
              sizeof(pthread_mutex_t) <= offsetof(hookline_lane_lease, time_all));

pthread_mutex_t* mutex_of(hookline_lane_lease* lease) {
  return reinterpret_cast<pthread_mutex_t*>(lease);
}

std::shared_ptr<hookline_lane_lease> hold_lease(const Fd& file) {
  void* page = file && ftruncate(file.get(), sizeof(hookline_lane_lease)) == 0
                   ? mmap(nullptr, sizeof(hookline_lane_lease), PROT_READ | PROT_WRITE, MAP_SHARED,
                          file.get(), 0)
                   : MAP_FAILED;
  if (page == MAP_FAILED ||
      fcntl(file.get(), F_ADD_SEALS,
            F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) != 0)
    throw Error{"cannot make shared memory: {}; --lane off runs without it", reason(errno)};
  auto* lease = static_cast<hookline_lane_lease*>(page);
  pthread_mutexattr_t kind{};
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(mutex_of(lease), &kind);
  pthread_mutex_lock(mutex_of(lease));
  return {lease, [](hookline_lane_lease* held) {
            pthread_mutex_unlock(mutex_of(held));
            munmap(held, sizeof *held);
          }};
}

// A lane knows only * and ?, so a pattern with more turns on more hooks than it names.
std::string simple_glob(std::string pattern) {
  const size_t first = pattern.find_first_of("[\\");
  if (first == std::string::npos) return pattern;
  const size_t last = pattern.rfind(']');
  return pattern.replace(
      first, last != std::string::npos && last > first ? last - first + 1 : std::string::npos, "*");
}

void ask_for(const Selection& selection, hookline_lane_lease& lease) {
  lease.all_but_hot = selection.patterns.empty() ? 1 : 0;
  std::string globs;
  for (const std::string_view name : standard_events) {
    if (selection.wants({.runtime = "", .name = std::string{name}, .hot = true}))
      globs.append("vm.").append(name).append(1, '\0');
  }
  if (selection.wants({.runtime = "", .name = "method", .hot = true}))
    globs.append("vm.switch_stack").append(1, '\0');
  for (const std::string& typed : selection.patterns) {
    const std::string pattern = simple_glob(typed);
    globs.append(pattern).append(1, '\0');
    // A gauge is provider.hook.field, and a glob's star may stand for any of those.
    if (std::ranges::count(pattern, '.') >= (is_glob(pattern) ? 1 : 2))
      globs.append(pattern.substr(0, pattern.rfind('.'))).append(1, '\0');
  }
  if (globs.size() >= sizeof lease.globs)
    throw UsageError{"without BPF, --events can be {} bytes long at most; use globs",
                     sizeof lease.globs};
  globs.copy(lease.globs, globs.size());
}

}  // namespace

LaneSocket::LaneSocket(const LaneSettings& settings, const Selection* selection)
    : socket_{settings.use == LaneUse::even_in_sandboxes ? "*"
                                                         : std::to_string(own_seccomp_filters()),
              "--lane off"},
      lease_file_{memfd_create("hookline-lease", MFD_CLOEXEC | MFD_ALLOW_SEALING)},
      lease_{hold_lease(lease_file_)} {
  lease_->time_all = settings.times_every_call ? 1 : 0;
  if (selection != nullptr) ask_for(*selection, *lease_);
}

void LaneSocket::serve(const std::function<bool(const ucred&)>& is_ours,
                       const std::function<void(const Handover&)>& adopt) {
  socket_.serve(is_ours, [&](const LocalCall& call) {
    adopt({call.pid, call.file, call.message == HOOKLINE_LANE_IN_PLUGIN});
    // With a lease, a lane of another version would ask questions that nobody reads.
    if (call.file && call.message == HOOKLINE_LANE_VERSION) call.answer("\1", lease_file_.get());
  });
}

}  // namespace hookline
