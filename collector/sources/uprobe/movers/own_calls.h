// Finds the places where a file maps memory by a system call of its own: inline assembly, libc's
// `syscall` (syscall_uses.h), or the C library inside a static executable that has no symbols.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "binary/elf_file.h"
#include "kernel/links.h"

namespace hookline {

std::vector<Uprobe> find_own_mapping_calls(const Fd& file, const ElfFile& elf);

// The system call instructions in a piece of code that lies at that offset in its file. Each probe
// is on the instruction that loads the call's number, and its cookie is the call's hl_mapping_call
// with HL_AT_SYSTEM_CALL. That instruction must come directly before the system call, because only
// then are all the arguments in their registers.
std::vector<Uprobe> find_mapping_calls_in(std::string_view code, std::uint64_t offset);

}  // namespace hookline
