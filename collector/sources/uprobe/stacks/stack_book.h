// Turns the number of a stack into its frames. It keeps all that this takes until the session ends:
// the namer of each runtime's file, and where the code of each native process was.
//
// The stream's thread asks too, so every member takes a lock.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "kernel/counters.h"
#include "kernel/stack_tables.h"
#include "sources/uprobe/stacks/code_map.h"

namespace hookline {

class StackBook {
 public:
  // Throws Error.
  explicit StackBook(const collector_bpf& programs) : tables_{programs} {}

  // Returns its number, for hl_site::namer.
  std::uint32_t add_namer(StackNamer namer);

  // What the session learns of a process. A fork has its parent's code.
  void on_fork(int pid, int parent);
  void on_file(int pid, const Fd& file, const Mapping& mapping, const std::vector<Mapping>& all);
  // After an exec there are no mappings.
  void on_mappings(int pid, const std::vector<Mapping>& all, Clock::time_point now);
  // The native stacks of that subject are of that process.
  void on_subject(int pid, SubjectId subject);
  void on_gone(int pid);

  // Never empty.
  Frames frames_of(std::uint32_t stack);

 private:
  CodeMap& code_of(int pid);
  [[nodiscard]] TakenStack read_frames(const hl_stack& stack) const;
  [[nodiscard]] Frames name(const hl_stack& stack) const;

  std::mutex mutex_;
  StackTables tables_;
  std::vector<StackNamer> namers_;
  std::map<int, std::shared_ptr<CodeMap>> of_processes_;
  std::map<SubjectId, std::shared_ptr<CodeMap>> of_subjects_;
  std::map<FileVersion, std::weak_ptr<NativeFile>> files_;
};

}  // namespace hookline
