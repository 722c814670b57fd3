#include "rebinding.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <atomic>
#include <ctime>

#include "loaded_module.h"
#include "loader.h"
#include "system_call.h"

#pragma weak dlsym

namespace hookline::lane {
namespace {

constinit std::atomic<bool> is_pinned{false};

// It has the kernel add 0 to the word.
bool is_writable(const uintptr_t& word) {
  const uint32_t nobody = 0;
  return system_call(SYS_futex, address_of(&nobody), FUTEX_WAKE_OP_PRIVATE, 0, 0, address_of(&word),
                     FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

// As the loader leaves it.
unsigned protection_of(const Module& module, uintptr_t address, uintptr_t page_bytes) {
  for (const Elf64_Phdr& segment : module.segments()) {
    const uintptr_t start = module.base() + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO && address / page_bytes >= start / page_bytes &&
        address / page_bytes < (start + segment.p_memsz) / page_bytes)
      return PROT_READ;
  }
  const Elf64_Phdr* segment = module.segment_of(address);
  const unsigned flags = segment != nullptr ? segment->p_flags : 0;
  return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0U) |
         ((flags & PF_X) != 0 ? PROT_EXEC : 0U);
}

// Leaves a word alone that holds anything but `from`. Returns false if it cannot be written.
bool replace(const Module& module, uintptr_t& word, uintptr_t from, uintptr_t to) {
  if (__atomic_load_n(&word, __ATOMIC_RELAXED) != from) return true;
  const uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const uintptr_t page = address_of(&word) / page_bytes * page_bytes;
  const unsigned protection = protection_of(module, address_of(&word), page_bytes);
  // Another thread may be loading this module, and be about to protect the page.
  const timespec millisecond{0, 1'000'000};
  for (int left = 20; left > 0 && (protection & PROT_WRITE) == 0 && is_writable(word); --left)
    system_call(SYS_nanosleep, address_of(&millisecond), 0);
  const bool is_protected = !is_writable(word);
  if (is_protected && system_call(SYS_mprotect, page, page_bytes, protection | PROT_WRITE) != 0)
    return false;
  __atomic_compare_exchange_n(&word, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  if (is_protected) system_call(SYS_mprotect, page, page_bytes, protection);
  return true;
}

bool stays_loaded(uintptr_t code) {
  bool stays = is_pinned || came_with_program(code);
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    stays = stays || (module.segment_of(code) != nullptr && module.is_never_unloaded());
  });
  return stays;
}

// An audit library is in no module that is listed here.
bool is_in_a_module(uintptr_t address) {
  bool is_inside = false;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    is_inside = is_inside || Module{object}.segment_of(address) != nullptr;
  });
  return is_inside;
}

// Whether a pointer that does not hold the stand-in will lead there all the same. Either the loader
// has yet to fill it, or it holds the entry in the program's own PLT.
bool leads_through_loader(uintptr_t value, const Module& module, const Module& program) {
  return value == 0 || module.segment_of(value) != nullptr ||
         module.segment_of(module.base() + value) != nullptr ||
         program.segment_of(value) != nullptr;
}

// `found` is what dlsym gives for the name, or 0.
bool rebind_alone(const char* name, uintptr_t stand_in, uintptr_t& next, uintptr_t found,
                  const Module& program) {
  uintptr_t defined = 0;
  bool is_plain_function = false;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    module.for_each_definition(name, [&](const Elf64_Sym& symbol) {
      if (defined != 0) return;
      defined = module.base() + symbol.st_value;
      is_plain_function = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
    });
  });
  if (!is_plain_function || !stays_loaded(stand_in)) return false;
  next = found == 0 || is_in_a_module(found) ? defined : found;
  bool is_whole = true;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    module.for_each_definition(name, [&](Elf64_Sym& symbol) {
      if (!replace(module, symbol.st_value, defined - module.base(), stand_in - module.base()))
        is_whole = false;
    });
  });
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    module.for_each_pointer_to(name, [&](uintptr_t& pointer, uint32_t /*relocation*/) {
      replace(module, pointer, defined, stand_in);
      replace(module, pointer, next, stand_in);
      const uintptr_t value = __atomic_load_n(&pointer, __ATOMIC_RELAXED);
      if (value != stand_in && !leads_through_loader(value, module, program)) is_whole = false;
    });
  });
  return is_whole;
}

}  // namespace

// The outer walk holds the loader's lock, so no module goes, and no other copy rebinds meanwhile.
bool rebind(const char* name, uintptr_t stand_in, uintptr_t& next, Caller caller) noexcept {
  const bool may_ask_loader = caller == Caller::constructor && getauxval(AT_BASE) != 0;
  const uintptr_t found =
      may_ask_loader && &dlsym != nullptr ? address_of(dlsym(RTLD_DEFAULT, name)) : 0;
  bool result = false;
  bool is_program = true;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    if (is_program) result = rebind_alone(name, stand_in, next, found, Module{object});
    is_program = false;
  });
  return result;
}

void note_pinned() noexcept { is_pinned = true; }

}  // namespace hookline::lane
