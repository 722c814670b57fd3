#include "movers/guard.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/error.h"
#include "discover/process.h"

namespace hookline {
namespace {

constexpr size_t chunk_size = size_t{1} << 20U;

// The process gives up after two seconds, and others may be waiting behind it.
constexpr Nanoseconds longest_search = std::chrono::milliseconds{500};

constexpr Nanoseconds longest_move = std::chrono::seconds{5};
constexpr int settling_interval_ms = 5;

void close_all_but(int lower, int higher) {
  if (lower > 0) syscall(SYS_close_range, 0, lower - 1, 0);
  if (higher > lower + 1) syscall(SYS_close_range, lower + 1, higher - 1, 0);
  syscall(SYS_close_range, higher + 1, ~0U, 0);
}

void repair_in_memory(const SiteCode& code, const ProcessMemory& memory,
                      const std::vector<AddressRange>& ranges, Clock::time_point deadline) {
  for (const AddressRange& range : ranges) {
    for (std::uint64_t done = 0; done < range.size && Clock::now() < deadline; done += chunk_size) {
      // Chunks overlap, so that no probe is cut off from its surroundings.
      const std::string chunk = memory.read(
          range.start + done, std::min(range.size - done, chunk_size + 2 * Surroundings::reach));
      if (chunk.empty()) break;
      for (const Repair& repair : code.repairs_for(chunk))
        memory.write(range.start + done + repair.at, repair.instruction);
    }
  }
}

// The copy is in a file that the process is about to map. One on huge pages can be written only
// through a mapping. The process could shrink it meanwhile, so the mapping is used as another
// process's memory is, where a missing page is an error and no signal.
void repair_in_file(const SiteCode& code, const hl_move& move, Clock::time_point deadline) {
  const Fd readable = open_regular(fmt::format("/proc/{}/fd/{}", move.thread, move.file));
  struct stat status {};
  // A file that has a name is somebody's program or library, and no scratch copy.
  if (!readable || fstat(readable.get(), &status) != 0 || status.st_nlink != 0) return;
  const Fd file{open(readable.path().c_str(), O_RDWR | O_CLOEXEC)};
  void* const view = mmap(nullptr, move.length, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                          static_cast<off_t>(move.source));
  if (view == MAP_FAILED) return;
  repair_in_memory(code, ProcessMemory{getpid()},
                   {{reinterpret_cast<std::uintptr_t>(view), move.length}}, deadline);
  munmap(view, move.length);
}

}  // namespace

// The sibling is not killed in the middle of an answer, where it may hold a lock of malloc's.
MoveGuard::~MoveGuard() {
  if (!answers_) return;
  std::atomic_ref{(*answers_)[0].is_answering} = 0;
  const std::scoped_lock lock{answering_};
  process_.reset();
  settle();
}

void MoveGuard::learn(const MappedFileId& file, const std::shared_ptr<const SiteCode>& code) {
  const std::scoped_lock lock{mutex_};
  if (files_.insert_or_assign(file, code).second)
    std::erase_if(files_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

std::vector<Fd> MoveGuard::link(const Fd& libc, const std::vector<Uprobe>& calls, int pid) {
  if (!is_possible_) is_possible_ = start();
  if (!*is_possible_ || !ProcessMemory{pid}.can_write()) return {};
  return programs_.link_guard(libc, pid, calls);
}

bool MoveGuard::start() {
  const Fd watchdog_end = end_of_process(watchdog_.pid());
  if (!programs_.load_guard()) return false;
  hl_move_answers& answers = answers_.emplace(1, programs_.move_answers_descriptor())[0];
  const int moves = programs_.moves_descriptor();
  ring_.emplace(moves, [this, &answers](std::string_view record) {
    const auto move = record_as<hl_move>(record);
    try {
      answer(move);
    } catch (const Error&) {
      // The next scan of the process repairs what it can.
    }
    std::atomic_ref{answers.tickets[move.ticket % HL_MOVE_TICKETS]} = move.ticket;
    return true;
  });
  process_.emplace("hl-guard", Sibling::Descriptors::copied,
                   [this, moves, end = watchdog_end.get()] { serve(moves, end); });
  std::atomic_ref{answers.is_answering} = 1;
  return true;
}

// The watchdog ends when the last link has been closed.
void MoveGuard::serve(int moves, int watchdog_end) {
  close_all_but(std::min(moves, watchdog_end), std::max(moves, watchdog_end));
  static_cast<void>(chdir("/") == 0);
  std::array<pollfd, 2> waits{{{watchdog_end, POLLIN, 0}, {moves, POLLIN, 0}}};
  for (int timeout = -1; waits[0].revents == 0;) {
    poll(waits.data(), waits.size(), timeout);
    const std::scoped_lock lock{answering_};
    ring_.value().read();
    settle();
    timeout = unsettled_.empty() ? -1 : settling_interval_ms;
  }
}

void MoveGuard::settle() {
  std::erase_if(unsettled_, [this](const Unsettled& waiting) {
    const std::shared_ptr<const SiteCode> code = code_of(waiting.file);
    try {
      const std::vector<Mapping> mappings = read_mappings(waiting.thread);
      return !code || mappings.empty() ||
             code->settle_replaced_sites(waiting.thread, code->place(waiting.file, mappings)) ||
             Clock::now() > waiting.deadline;
    } catch (const Error&) {
      return true;
    }
  });
}

std::shared_ptr<const SiteCode> MoveGuard::code_of(const MappedFileId& file) {
  const std::scoped_lock lock{mutex_};
  const auto found = files_.find(file);
  return found == files_.end() ? nullptr : found->second;
}

void MoveGuard::answer(const hl_move& move) {
  const Clock::time_point deadline = Clock::now() + longest_search;
  const auto thread = static_cast<int>(move.thread);
  const std::vector<Mapping> mappings = read_mappings(thread);
  const AddressRange range{move.address, move.length};
  for (const Mapping& file : code_files(mappings)) {
    const std::shared_ptr<const SiteCode> code = code_of(file.file);
    if (!code) continue;
    const ProcessMemory memory{thread};
    if (move.call == HL_MPROTECT) {
      // Breakpoints in the file's own mapping are the real ones.
      const auto overlaps = [&](const Mapping& mapping) {
        return mapping.file == file.file && mapping.start < range.start + range.size &&
               range.start < mapping.end;
      };
      if (std::ranges::none_of(mappings, overlaps))
        repair_in_memory(*code, memory, {range}, deadline);
      continue;
    }
    if (move.file >= 0) repair_in_file(*code, move, deadline);
    if (std::ranges::none_of(code->place(file.file, mappings), [&range](const PlacedSite& site) {
          return site.is_in_file && range.contains(site.address);
        })) {
      continue;
    }
    repair_in_memory(*code, memory,
                     move.call == HL_MREMAP ? std::vector<AddressRange>{{move.source, move.length}}
                                            : memory.private_data(),
                     deadline);
    unsettled_.push_back({thread, file.file, Clock::now() + longest_move});
    const std::scoped_lock lock{mutex_};
    moves_.push_back({static_cast<int>(move.pid), file.path});
  }
}

std::vector<MoveGuard::Move> MoveGuard::take_moves() {
  const std::scoped_lock lock{mutex_};
  return std::exchange(moves_, {});
}

}  // namespace hookline
