#include "unseen_requests.h"

#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "for_bridges.h"
#include "loaded_module.h"
#include "loader.h"
#include "machine_code.h"
#include "system_call.h"

#pragma weak prctl

namespace hookline::lane {

__attribute__((used)) char prctl_name[] = "prctl";
__attribute__((used)) char syscall_name[] = "syscall";

namespace {

#ifdef __x86_64__
constexpr uint32_t relocation_for_calls = R_X86_64_JUMP_SLOT;
constexpr uint32_t relocation_for_code = R_X86_64_GLOB_DAT;
#else
constexpr uint32_t relocation_for_calls = R_AARCH64_JUMP_SLOT;
constexpr uint32_t relocation_for_code = R_AARCH64_GLOB_DAT;
#endif

// The constants of a larger library are not searched for names, unless it has hooks. Some have
// gigabytes of them.
constexpr size_t most_bytes_of_constants = size_t{2} << 20U;

// The linker leaves prctl out of a static program that never calls it, and then this pointer is
// null. The mark tells it from a pointer of the program's, in every copy of this library.
constexpr uintptr_t mark_of_own_pointer = 0x9d1c'a7e5'0b5e'55ed;
constinit const volatile struct {
  uintptr_t mark;
  int (*function)(int, ...);
} linked_prctl{mark_of_own_pointer, &prctl};

// The first two arguments of a call.
struct Arguments {
  uint16_t first;
  uint16_t second;
};

// Volatile, or this very code would look like a request.
constinit const volatile uint16_t prctl_number = SYS_prctl;
constinit const volatile uint16_t seccomp_number = SYS_seccomp;

constexpr std::array<Arguments, 3> requests_to_prctl{{{PR_SET_SECCOMP, SECCOMP_MODE_STRICT},
                                                      {PR_SET_SECCOMP, SECCOMP_MODE_FILTER},
                                                      {PR_SET_TSC, PR_TSC_SIGSEGV}}};
constexpr std::array<Arguments, 4> requests_to_syscall{{{SYS_prctl, PR_SET_SECCOMP},
                                                        {SYS_prctl, PR_SET_TSC},
                                                        {SYS_seccomp, SECCOMP_SET_MODE_STRICT},
                                                        {SYS_seccomp, SECCOMP_SET_MODE_FILTER}}};

// The program may have unmapped or protected a part of itself. Asking the kernel for the pages is
// also quicker than faulting them in. Before Linux 5.14 it does not know the advice.
bool can_read(std::string_view bytes) {
  constexpr int populate_read = 22;
  const uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const uintptr_t start = address_of(bytes.data()) / page_bytes * page_bytes;
  const uintptr_t end = address_of(bytes.data()) + bytes.size();
  return system_call(SYS_madvise, start, end - start, populate_read) == 0 ||
         system_call(SYS_madvise, start, 0, populate_read) != 0;
}

bool is_code(const Elf64_Phdr& segment) {
  return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
}

// A segment that cannot be read might have anything in it.
template <typename Test>
bool may_segment_have(const Module& module, const Elf64_Phdr& segment, Test test) {
  const std::string_view bytes = module.bytes_of(segment);
  return (segment.p_flags & PF_R) == 0 || !can_read(bytes) || test(bytes);
}

template <typename Test>
bool may_code_have(const Module& module, Test test) {
  return std::ranges::any_of(module.segments(), [&](const Elf64_Phdr& segment) {
    return is_code(segment) && may_segment_have(module, segment, test);
  });
}

template <typename Test>
bool has_constant_where(std::string_view code, uint16_t number, Place place, Test test) {
  for (size_t at = 0; (at = find_constant(code, number, place, at)) != nowhere;) {
    if (test(at)) return true;
  }
  return false;
}

bool has_request_in_assembly(std::string_view code) {
  const auto reaches_kernel = [code](size_t at) { return leads_to_system_call(code, at); };
  const auto confines = [&](size_t at) {
    return reaches_kernel(at) && std::ranges::any_of(requests_to_prctl, [&](Arguments request) {
             return has_constant_near(code, at, request.first, Place::anywhere);
           });
  };
  return has_constant_where(code, seccomp_number, Place::system_call, reaches_kernel) ||
         has_constant_where(code, prctl_number, Place::system_call, confines);
}

bool may_pass_any(const Module& module, std::span<const Arguments> requests) {
  return may_code_have(module, [requests](std::string_view code) {
    return std::ranges::any_of(requests, [code](Arguments request) {
      return has_constant_where(code, request.first, Place::first_argument, [&](size_t at) {
        return has_constant_near(code, at, request.second, Place::second_argument);
      });
    });
  });
}

bool is_own_pointer(const Module& module, const uintptr_t& pointer) {
  const uintptr_t before = address_of(&pointer) - sizeof pointer;
  return module.segment_of(before) != nullptr &&
         *reinterpret_cast<const uintptr_t*>(before) == mark_of_own_pointer;
}

// Whether the loader gives the module the function's address for more than calling it.
bool takes_address(const Module& module, const char* name) {
  bool takes = false;
  module.for_each_pointer_to(name, [&](const uintptr_t& pointer, uint32_t relocation) {
    if (takes || relocation == relocation_for_calls || is_own_pointer(module, pointer)) return;
    takes = relocation != relocation_for_code || may_code_have(module, [&](std::string_view code) {
              return may_copy_pointer(code, pointer);
            });
  });
  return takes;
}

// The table of symbols has the name too, if the module imports the function.
bool has_name_as_constant(const Module& module, const char* name, size_t most_bytes) {
  const std::string_view wanted{name, std::strlen(name) + 1};
  const std::string_view symbols = module.symbol_names();
  const auto has_name = [&](std::string_view bytes) {
    while (const void* found = memmem(bytes.data(), bytes.size(), wanted.data(), wanted.size())) {
      if (address_of(found) - address_of(symbols.data()) >= symbols.size()) return true;
      bytes.remove_prefix(address_of(found) - address_of(bytes.data()) + 1);
    }
    return false;
  };
  return std::ranges::any_of(module.segments(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 &&
           segment.p_filesz <= most_bytes && may_segment_have(module, segment, has_name);
  });
}

// A module that defines the function is libc or wraps it, and calls reach it through the stand-in.
bool may_have_saved_address(const Module& module, size_t most_bytes) {
  const bool looks_up = module.imports("dlsym") || module.imports("dlvsym");
  // Volatile, or GCC takes the weak default for the final value.
  const bool has_bridge = *static_cast<const volatile char*>(hookline_runtime_name) != 0;
  if (looks_up && !has_bridge && (module.imports("ffi_call") || module.defines("ffi_call")))
    return true;
  const auto names = [&](const char* name) {
    return looks_up && has_name_as_constant(module, name, most_bytes);
  };
  if (!module.defines(prctl_name) &&
      (takes_address(module, prctl_name) ||
       (names(prctl_name) && may_pass_any(module, requests_to_prctl))))
    return true;
  return !module.defines(syscall_name) &&
         (takes_address(module, syscall_name) || names(syscall_name)) &&
         may_pass_any(module, requests_to_syscall);
}

}  // namespace

// syscall is in nearly every static program, so there its first argument tells.
bool may_static_program_request(const impl::LoadedObject& program) noexcept {
  return linked_prctl.function != nullptr ||
         may_code_have(Module{program}, [](std::string_view code) {
           return find_constant(code, prctl_number, Place::first_argument) != nowhere ||
                  find_constant(code, seccomp_number, Place::first_argument) != nowhere ||
                  has_request_in_assembly(code);
         });
}

bool may_any_module_request_unseen(Caller caller) noexcept {
  const bool has_program_run =
      caller == Caller::hook || !came_with_program(address_of(&linked_prctl));
  bool may = false;
  bool is_first = true;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    const bool is_program = std::exchange(is_first, false);
    const bool is_searched_in_full = is_program || object.module() != nullptr;
    may =
        may || (is_searched_in_full && may_code_have(module, has_request_in_assembly)) ||
        ((has_program_run || !is_program) &&
         may_have_saved_address(module, is_searched_in_full ? SIZE_MAX : most_bytes_of_constants));
  });
  return may;
}

bool requests_without_libc(const impl::LoadedObject& object) noexcept {
  const Module module{object};
  return std::ranges::any_of(module.segments(), [&module](const Elf64_Phdr& segment) {
    return is_code(segment) &&
           ((segment.p_flags & PF_R) == 0 || has_request_in_assembly(module.bytes_of(segment)));
  });
}

}  // namespace hookline::lane
