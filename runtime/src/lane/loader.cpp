#include "loader.h"

#include <pthread.h>
#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <utility>

#include "loaded_module.h"
#include "system_call.h"

namespace hookline::lane {
namespace {

constinit std::atomic<bool> has_met_loader{false};
constinit dl_phdr_info program_without_loader{};
constinit std::atomic<pthread_mutex_t*> loaders_mutex{nullptr};
constinit std::atomic<bool> may_hold_mutex{false};

#ifdef __GLIBC__
bool is_locked(const pthread_mutex_t& mutex) {
  return __atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) != 0;
}

// For a visitor of a walk. The loader's other locks may be held as well, by any thread, so the
// count has to follow a further walk exactly.
bool is_taken_by_walks(const pthread_mutex_t& mutex) {
  if (mutex.__data.__kind != PTHREAD_MUTEX_RECURSIVE || !is_locked(mutex)) return false;
  const auto count = [&mutex] { return __atomic_load_n(&mutex.__data.__count, __ATOMIC_RELAXED); };
  const unsigned before = count();
  bool follows = true;
  impl::for_each_object(
      [&](const impl::LoadedObject&) { follows = follows && count() == before + 1; });
  return follows && count() == before;
}

void find_mutex_in(const Module& loader) {
  loader.for_each_definition("_rtld_global", [&loader](const Elf64_Sym& state) {
    for (size_t offset = 0; offset + sizeof(pthread_mutex_t) <= state.st_size;
         offset += alignof(pthread_mutex_t)) {
      auto* mutex = reinterpret_cast<pthread_mutex_t*>(loader.base() + state.st_value + offset);
      if (loaders_mutex == nullptr && is_taken_by_walks(*mutex)) loaders_mutex = mutex;
    }
  });
}

// Another thread may fork while a hook has the lock, and not every glibc frees it in the child.
void free_mutex_in_child() {
  if (may_hold_mutex.exchange(false))
    *loaders_mutex.load() = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}
#else
bool is_locked(const pthread_mutex_t& /*mutex*/) { return true; }
void find_mutex_in(const Module& /*loader*/) {}
void free_mutex_in_child() {}
#endif

bool has_interpreter(const dl_phdr_info& program) {
  return std::ranges::any_of(std::span{program.dlpi_phdr, program.dlpi_phnum},
                             [](const Elf64_Phdr& segment) { return segment.p_type == PT_INTERP; });
}

// The kernel resets the handler of a signal that an instruction raises while it is blocked.
constexpr uint64_t signals_that_can_wait() {
  uint64_t mask = ~uint64_t{0};
  for (const int raised : {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGSYS})
    mask &= ~(uint64_t{1} << (raised - 1));
  return mask;
}

void change_signal_mask(int how, uint64_t mask, uint64_t* earlier) {
  system_call(SYS_rt_sigprocmask, static_cast<uintptr_t>(how), address_of(&mask),
              address_of(earlier), sizeof mask);
}

}  // namespace

void meet_loader() noexcept {
  if (has_met_loader.exchange(true)) return;
  const uintptr_t loader = getauxval(AT_BASE);  // 0 also if the loader was run as the command
  bool is_program = true;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const dl_phdr_info& info = object.info;
    if (std::exchange(is_program, false) && loader == 0 && !has_interpreter(info)) {
      program_without_loader.dlpi_addr = info.dlpi_addr;
      program_without_loader.dlpi_phdr = info.dlpi_phdr;
      program_without_loader.dlpi_phnum = info.dlpi_phnum;
    }
    if (static_program() == nullptr && (loader == 0 || info.dlpi_addr == loader))
      find_mutex_in(Module{object});
  });
  if (LoaderLock::is_known()) pthread_atfork(nullptr, nullptr, free_mutex_in_child);
}

const dl_phdr_info* static_program() noexcept {
  return program_without_loader.dlpi_phdr != nullptr ? &program_without_loader : nullptr;
}

// The program comes first, and whatever precedes the loader was loaded with the program.
bool came_with_program(uintptr_t address) noexcept {
  const uintptr_t loader = getauxval(AT_BASE);
  bool is_early = true;
  bool came = false;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    came = came || (is_early && module.segment_of(address) != nullptr);
    if (loader == 0 || module.base() == loader) is_early = false;
  });
  return came;
}

bool LoaderLock::is_known() noexcept { return loaders_mutex != nullptr; }

// A recursive mutex would also yield to a thread that was interrupted while it had it, in the
// middle of a change to the list. So only one that is quite free is tried.
LoaderLock::LoaderLock() noexcept {
  if (!is_known()) return;
  constexpr unsigned rounds_of_a_millisecond = 1'000'000;
  pthread_mutex_t& mutex = *loaders_mutex;
  change_signal_mask(SIG_BLOCK, signals_that_can_wait(), &programs_signal_mask_);
  may_hold_mutex = true;
  for (unsigned round = 0; round < rounds_of_a_millisecond && !is_held_; ++round)
    is_held_ = !is_locked(mutex) && pthread_mutex_trylock(&mutex) == 0;
}

LoaderLock::~LoaderLock() {
  if (!is_known()) return;
  if (is_held_) pthread_mutex_unlock(loaders_mutex);
  may_hold_mutex = false;
  change_signal_mask(SIG_SETMASK, programs_signal_mask_, nullptr);
}

}  // namespace hookline::lane
