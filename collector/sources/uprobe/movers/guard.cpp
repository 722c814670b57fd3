#include "sources/uprobe/movers/guard.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/bytes.h"
#include "base/error.h"
#include "processes/proc.h"
#include "sources/uprobe/movers/barings.h"

namespace hookline {
namespace {

constexpr size_t chunk_size = size_t{1} << 20U;

// The process gives up after two seconds, and others may be waiting behind it.
constexpr Nanoseconds longest_search = std::chrono::milliseconds{500};

constexpr Nanoseconds longest_move = std::chrono::seconds{5};
constexpr int settling_interval_ms = 5;

void close_all_but(std::array<int, 3> kept) {
  std::ranges::sort(kept);
  int first = 0;
  for (const int descriptor : kept) {
    if (descriptor > first) syscall(SYS_close_range, first, descriptor - 1, 0);
    first = descriptor + 1;
  }
  syscall(SYS_close_range, first, ~0U, 0);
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
  const Fd readable = open_file_of(move);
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

void MoveGuard::learn(std::uint64_t inode, const std::shared_ptr<const SiteCode>& code) {
  const std::scoped_lock lock{mutex_};
  if (code && files_.emplace(inode, code).second)
    std::erase_if(files_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

std::vector<Fd> MoveGuard::link(const Fd& file, const std::vector<Uprobe>& calls, int pid) {
  if (!is_possible_) is_possible_ = start();
  if (!*is_possible_ || !ProcessMemory{pid}.can_write()) return {};
  return programs_.link_guard(file, pid, calls);
}

bool MoveGuard::start() {
  const Fd watchdog_end = end_of_process(watchdog_.pid());
  if (!programs_.load_guard()) return false;
  hl_move_answers& answers = answers_.emplace(1, programs_.move_answers_descriptor())[0];
  const int moves = programs_.moves_descriptor();
  ring_.emplace(moves, [this](std::string_view record) {
    const auto move = record_as<hl_move>(record);
    try {
      if (move.call != HL_LOAD) {
        answer(move);
      } else if (loads_.hold(move)) {
        return true;
      }
    } catch (const Error&) {
      // The next scan of the process repairs what it can.
    }
    let_go(move);
    return true;
  });
  process_.emplace("hl-guard", Sibling::Descriptors::copied,
                   [this, moves, end = watchdog_end.get()] { serve(moves, end); });
  std::atomic_ref{answers.is_answering} = 1;
  return true;
}

// The watchdog ends when the last link has been closed.
void MoveGuard::serve(int moves, int watchdog_end) {
  close_all_but({moves, watchdog_end, loads_.descriptor()});
  static_cast<void>(chdir("/") == 0);
  std::array<pollfd, 2> waits{{{watchdog_end, POLLIN, 0}, {moves, POLLIN, 0}}};
  for (int timeout = -1; waits[0].revents == 0;) {
    poll(waits.data(), waits.size(), timeout);
    const std::scoped_lock lock{answering_};
    ring_.value().read();
    while (const auto load = loads_.take_hopeless()) {
      bare(*load);
      let_go(*load);
    }
    settle();
    timeout = unsettled_.empty() && loads_.empty() ? -1 : settling_interval_ms;
  }
}

void MoveGuard::settle() {
  std::erase_if(unsettled_, [](const Unsettled& waiting) {
    const SiteCode* const code = waiting.code.get();
    try {
      const std::vector<Mapping> mappings = read_mappings(waiting.thread);
      return mappings.empty() ||
             code->settle_replaced_sites(waiting.thread, code->place(waiting.file, mappings)) ||
             Clock::now() > waiting.deadline;
    } catch (const Error&) {
      return true;
    }
  });
}

void MoveGuard::let_go(const hl_move& move) {
  hl_move_answers& answers = answers_.value()[0];
  std::atomic_ref{answers.tickets[move.ticket % HL_MOVE_TICKETS]} = move.ticket;
  ++std::atomic_ref{answers.count};
}

void MoveGuard::bare(const hl_move& move) {
  const auto thread = static_cast<int>(move.thread);
  try {
    const std::vector<Mapping> mappings = read_mappings(thread);
    count_baring(thread, mappings);
    for (const Mapping& file : code_files(mappings)) {
      for (const auto& code : candidates_for(file)) {
        code->take_out_breakpoints(thread, code->place(file.file, mappings));
        code->take_out_breakpoints(thread, code->place_guards(file.file, mappings));
        // A probe that the kernel has made into a call stays, and so does its semaphore.
        unsettled_.push_back({thread, file.file, code, Clock::now() + longest_move});
      }
    }
  } catch (const Error&) {
    // The main thread closes its links all the same.
  }
  const std::scoped_lock lock{mutex_};
  bared_.push_back(static_cast<int>(move.pid));
}

// Files on two devices can have one inode number. That does no harm, since only bytes that match
// are ever repaired.
std::vector<std::shared_ptr<const SiteCode>> MoveGuard::candidates_for(const Mapping& file) {
  const std::scoped_lock lock{mutex_};
  std::vector<std::shared_ptr<const SiteCode>> found;
  for (const auto& [inode, code] : files_) {
    if (inode == file.file.inode) found.push_back(code);
  }
  return found;
}

void MoveGuard::answer(const hl_move& move) {
  const std::vector<Mapping> mappings = read_mappings(static_cast<int>(move.thread));
  bool loses_guard = false;
  for (const Mapping& file : code_files(mappings)) {
    for (const auto& code : candidates_for(file)) loses_guard |= answer(move, file, code, mappings);
  }
  if (loses_guard) bare(move);
}

// Returns whether the call replaces any of the guard's own probes.
bool MoveGuard::answer(const hl_move& move, const Mapping& file,
                       const std::shared_ptr<const SiteCode>& code,
                       const std::vector<Mapping>& mappings) {
  const Clock::time_point deadline = Clock::now() + longest_search;
  const auto thread = static_cast<int>(move.thread);
  const ProcessMemory memory{thread};
  const AddressRange range{move.address, move.length};
  const bool touches_file = std::ranges::any_of(mappings, [&](const Mapping& mapping) {
    return mapping.file == file.file && mapping.start < range.start + range.size &&
           range.start < mapping.end;
  });
  if (move.call == HL_MPROTECT) {
    // Breakpoints in the file's own mapping are the real ones.
    if (!touches_file) repair_in_memory(*code, memory, {range}, deadline);
    return false;
  }
  if (move.file >= 0) repair_in_file(*code, move, deadline);
  if (!touches_file) return false;
  repair_in_memory(*code, memory,
                   move.call == HL_MREMAP ? std::vector<AddressRange>{{move.source, move.length}}
                                          : memory.private_data(),
                   deadline);
  const auto is_replaced = [&range](const PlacedSite& site) {
    return site.is_in_file && range.contains(site.address);
  };
  if (std::ranges::any_of(code->place(file.file, mappings), is_replaced)) {
    unsettled_.push_back({thread, file.file, code, Clock::now() + longest_move});
    const std::scoped_lock lock{mutex_};
    moves_.push_back({static_cast<int>(move.pid), file.path});
  }
  return std::ranges::any_of(code->place_guards(file.file, mappings), is_replaced);
}

std::vector<MoveGuard::Move> MoveGuard::take_moves() {
  const std::scoped_lock lock{mutex_};
  return std::exchange(moves_, {});
}

std::vector<int> MoveGuard::take_bared() {
  const std::scoped_lock lock{mutex_};
  return std::exchange(bared_, {});
}

void MoveGuard::visit_loads(const std::function<bool(int pid, const Fd& library)>& visit) {
  while (const auto load = loads_.next_to_visit()) {
    const Fd library = open_file_of(*load);
    if (library && visit(static_cast<int>(load->pid), library) && loads_.take(*load)) let_go(*load);
  }
}

}  // namespace hookline
