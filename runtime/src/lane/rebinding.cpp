#include "rebinding.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <ctime>
#include <span>

#include "../modules.h"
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

// The dynamic tables of a loaded module.
class Module {
 public:
  explicit Module(const impl::LoadedObject& object)
      : base_{object.info.dlpi_addr}, segments_{object.info.dlpi_phdr, object.info.dlpi_phnum} {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_DYNAMIC)
        dynamic_ = reinterpret_cast<const Elf64_Dyn*>(base_ + segment.p_vaddr);
    }
    symbols_ = table<Elf64_Sym>(DT_SYMTAB);
    names_ = table<const char>(DT_STRTAB);
  }

  [[nodiscard]] uintptr_t base() const { return base_; }
  [[nodiscard]] bool is_never_unloaded() const { return (value(DT_FLAGS_1) & DF_1_NODELETE) != 0; }

  [[nodiscard]] const Elf64_Phdr* segment_of(uintptr_t address) const {
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type == PT_LOAD && address - base_ - segment.p_vaddr < segment.p_memsz)
        return &segment;
    }
    return nullptr;
  }

  template <typename Visitor>
  void for_each_definition(const char* name, Visitor visit) const {
    for (Elf64_Sym& symbol : candidates_for(name)) {
      if (symbol.st_shndx != SHN_UNDEF && is_named(symbol, name)) visit(symbol);
    }
  }

  // Visits each word that the loader fills from that symbol.
  template <typename Visitor>
  void for_each_pointer_to(const char* name, Visitor visit) const {
    if (symbols_ == nullptr || names_ == nullptr) return;
    const auto search = [&](int start, int bytes, size_t skipped) {
      const Elf64_Rela* all = table<Elf64_Rela>(start);
      const size_t count = all != nullptr ? value(bytes) / sizeof *all : 0;
      for (size_t index = skipped; index < count; ++index) {
        const size_t symbol = ELF64_R_SYM(all[index].r_info);
        if (is_named(symbols_[symbol], name) && all[index].r_offset % sizeof(uintptr_t) == 0)
          visit(*reinterpret_cast<uintptr_t*>(base_ + all[index].r_offset));
      }
    };
    search(DT_RELA, DT_RELASZ, value(DT_RELACOUNT));  // the first ones name no symbol
    search(DT_JMPREL, DT_PLTRELSZ, 0);
  }

  // Leaves a word alone that holds anything but `from`. Returns false if it cannot be written.
  bool replace(uintptr_t& word, uintptr_t from, uintptr_t to) const {
    if (__atomic_load_n(&word, __ATOMIC_RELAXED) != from) return true;
    const uintptr_t page_bytes = getauxval(AT_PAGESZ);
    const uintptr_t page = address_of(&word) / page_bytes * page_bytes;
    const unsigned protection = protection_of(address_of(&word), page_bytes);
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

 private:
  [[nodiscard]] uintptr_t value(Elf64_Sxword tag) const {
    for (const Elf64_Dyn* entry = dynamic_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  // Some loaders have added the base already.
  template <typename Entry>
  [[nodiscard]] Entry* table(Elf64_Sxword tag) const {
    const uintptr_t place = value(tag);
    return reinterpret_cast<Entry*>(place == 0 || segment_of(place) != nullptr ? place
                                                                               : base_ + place);
  }

  [[nodiscard]] bool is_named(const Elf64_Sym& symbol, const char* name) const {
    const char* own = names_ + symbol.st_name;
    return *own == *name && std::strcmp(own, name) == 0;
  }

  // The symbols of one bucket in a GNU hash table, or else all of them.
  [[nodiscard]] std::span<Elf64_Sym> candidates_for(const char* name) const {
    const auto* words = table<const uint32_t>(DT_GNU_HASH);
    if (words == nullptr || words[0] == 0) {
      const auto* older = table<const uint32_t>(DT_HASH);
      return {symbols_, older != nullptr ? older[1] : 0};
    }
    uint32_t hash = 5381;
    for (; *name != 0; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
    const uint32_t bucket_count = words[0];
    const uint32_t first_hashed = words[1];
    const uint32_t* buckets = words + 4 + size_t{2} * words[2];  // behind the Bloom filter
    const uint32_t first = buckets[hash % bucket_count];
    if (first == 0) return {};
    const uint32_t* chain = buckets + bucket_count + (first - first_hashed);
    size_t count = 1;
    while ((chain[count - 1] & 1U) == 0) ++count;
    return {symbols_ + first, count};
  }

  // As the loader leaves it.
  [[nodiscard]] unsigned protection_of(uintptr_t address, uintptr_t page_bytes) const {
    for (const Elf64_Phdr& segment : segments_) {
      const uintptr_t start = base_ + segment.p_vaddr;
      if (segment.p_type == PT_GNU_RELRO && address / page_bytes >= start / page_bytes &&
          address / page_bytes < (start + segment.p_memsz) / page_bytes)
        return PROT_READ;
    }
    const Elf64_Phdr* segment = segment_of(address);
    const unsigned flags = segment != nullptr ? segment->p_flags : 0;
    return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0U) |
           ((flags & PF_X) != 0 ? PROT_EXEC : 0U);
  }

  uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
  const Elf64_Dyn* dynamic_ = nullptr;
  Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
};

// The program comes first, and whatever precedes the loader was loaded with the program.
bool stays_loaded(uintptr_t code) {
  const uintptr_t loader = getauxval(AT_BASE);
  bool came_with_program = true;
  bool stays = is_pinned;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    if (module.segment_of(code) != nullptr)
      stays = stays || came_with_program || module.is_never_unloaded();
    if (loader == 0 || module.base() == loader) came_with_program = false;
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
Rebound rebind_alone(const char* name, uintptr_t stand_in, uintptr_t& next, uintptr_t found,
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
  if (defined == 0) return Rebound::not_dynamic;
  if (!is_plain_function || !stays_loaded(stand_in)) return Rebound::not_everywhere;
  next = found == 0 || is_in_a_module(found) ? defined : found;
  bool is_whole = true;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    module.for_each_definition(name, [&](Elf64_Sym& symbol) {
      if (!module.replace(symbol.st_value, defined - module.base(), stand_in - module.base()))
        is_whole = false;
    });
  });
  impl::for_each_object([&](const impl::LoadedObject& object) {
    const Module module{object};
    module.for_each_pointer_to(name, [&](uintptr_t& pointer) {
      module.replace(pointer, defined, stand_in);
      module.replace(pointer, next, stand_in);
      const uintptr_t value = __atomic_load_n(&pointer, __ATOMIC_RELAXED);
      if (value != stand_in && !leads_through_loader(value, module, program)) is_whole = false;
    });
  });
  return is_whole ? Rebound::everywhere : Rebound::not_everywhere;
}

}  // namespace

// The outer walk holds the loader's lock, so no module goes, and no other copy rebinds meanwhile.
Rebound rebind(const char* name, uintptr_t stand_in, uintptr_t& next, Caller caller) noexcept {
  const bool may_ask_loader = caller == Caller::constructor && getauxval(AT_BASE) != 0;
  const uintptr_t found =
      may_ask_loader && &dlsym != nullptr ? address_of(dlsym(RTLD_DEFAULT, name)) : 0;
  Rebound result = Rebound::not_dynamic;
  bool is_program = true;
  impl::for_each_object([&](const impl::LoadedObject& object) {
    if (is_program) result = rebind_alone(name, stand_in, next, found, Module{object});
    is_program = false;
  });
  return result;
}

void note_pinned() noexcept { is_pinned = true; }

}  // namespace hookline::lane
