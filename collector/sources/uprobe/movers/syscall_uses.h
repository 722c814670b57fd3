// Finds the places where a file maps memory through libc's function `syscall`.
//
// The function itself is not probed, because every futex call of a Rust or C++ program would trap.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf_file.h"
#include "kernel/links.h"
#include "processes/segments.h"

namespace hookline {

inline std::string bytes_of_word(std::uint32_t word) {
  return {reinterpret_cast<const char*>(&word), sizeof word};
}

class SyscallUses {
 public:
  // From the load of a call's number to the end of the call.
  static constexpr size_t longest = 96;

  SyscallUses(const Fd& file, const ElfFile& elf);

  // For a piece of code that lies at that offset in the file. Each probe is on a call of `syscall`
  // that closely follows a load of that number, and its cookie is HL_AT_CALL_OF_SYSCALL.
  [[nodiscard]] std::vector<Uprobe> find_in(std::string_view code, std::uint64_t offset,
                                            std::uint32_t number);

 private:
  // `code` lies at that address.
  [[nodiscard]] bool starts_with_call(std::string_view code, std::uint64_t address) const;
  [[nodiscard]] bool starts_with_stub(std::string_view code, std::uint64_t address) const;

  [[nodiscard]] bool leads_to_function(std::uint64_t address) const;

  const Fd& file_;
  Segments segments_;
  std::set<std::uint64_t> slots_;          // where the loader puts the function's address
  std::optional<std::uint64_t> function_;  // its address, if the file defines it
  size_t loads_left_ = 16384;              // bounds the work for one file
};

}  // namespace hookline
