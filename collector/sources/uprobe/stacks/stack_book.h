// Turns the number of a stack into its frames, and keeps those until the session ends.
//
// That takes the namer of a runtime's file, or the places where a native process had its code. Both
// keep files open, so they go as soon as no more stacks can come. Any stack that has not been asked
// for by then is named first.
//
// The stream's thread asks too, so every member takes a lock.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "kernel/counters.h"
#include "kernel/stack_tables.h"
#include "sources/uprobe/stacks/code_map.h"

namespace hookline {

class StackBook {
 public:
  // Throws Error.
  explicit StackBook(const collector_bpf& programs) : tables_{programs} {}

  // The number is that in hl_site::namer. One that was closed may be opened again.
  void open_namer(std::uint32_t number, StackNamer namer);
  void close_namers(std::span<const std::uint32_t> numbers);

  // What the session learns of a process. A fork has its parent's code.
  void on_fork(int pid, int parent);
  void on_file(int pid, const Fd& file, const Mapping& mapping, const std::vector<Mapping>& all);
  // After an exec there are no mappings.
  void on_mappings(int pid, const std::vector<Mapping>& all, Clock::time_point now,
                   NewCode new_code);
  // The native stacks of that subject are of that process.
  void on_subject(int pid, SubjectId subject);
  void on_gone(int pid);
  void on_subjects_ended(std::span<const SubjectId> subjects);

  // Never empty.
  std::shared_ptr<const Frames> frames_of(std::uint32_t stack);

 private:
  struct NamedStack {
    std::shared_ptr<const Frames> frames;
    SubjectId native_subject = 0;
    std::uint64_t revision = 0;  // of that subject's code when it was named; 0 if none was known
  };

  CodeMap& code_of(int pid);
  [[nodiscard]] const CodeMap* code_of_subject(SubjectId subject) const;
  [[nodiscard]] TakenStack read_frames(const hl_stack& stack) const;
  [[nodiscard]] NamedStack name(const hl_stack& stack) const;
  // Null if the kernel has no such stack.
  const NamedStack* find_or_name(std::uint32_t stack);
  void name_all();

  std::mutex mutex_;
  StackTables tables_;
  std::unordered_map<std::uint32_t, NamedStack> named_;
  std::map<std::uint32_t, StackNamer> namers_;
  std::map<int, std::shared_ptr<CodeMap>> of_processes_;
  std::map<SubjectId, std::shared_ptr<CodeMap>> of_subjects_;
  std::map<FileVersion, std::weak_ptr<NativeFile>> files_;
};

}  // namespace hookline
