// The segments and dynamic tables of the program or a library, read from memory.
#pragma once

#include <link.h>

#include <cstring>
#include <span>
#include <string_view>

#include "../modules.h"

namespace hookline::lane {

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
  [[nodiscard]] std::span<const Elf64_Phdr> segments() const { return segments_; }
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

  // Visits each word that the loader fills from that symbol, with the type of its relocation.
  template <typename Visitor>
  void for_each_pointer_to(const char* name, Visitor visit) const {
    if (symbols_ == nullptr || names_ == nullptr) return;
    const auto search = [&](int start, int bytes, size_t skipped) {
      const Elf64_Rela* all = table<Elf64_Rela>(start);
      const size_t count = all != nullptr ? value(bytes) / sizeof *all : 0;
      for (size_t index = skipped; index < count; ++index) {
        const size_t symbol = ELF64_R_SYM(all[index].r_info);
        if (is_named(symbols_[symbol], name) && all[index].r_offset % sizeof(uintptr_t) == 0)
          visit(*reinterpret_cast<uintptr_t*>(base_ + all[index].r_offset),
                static_cast<uint32_t>(ELF64_R_TYPE(all[index].r_info)));
      }
    };
    search(DT_RELA, DT_RELASZ, value(DT_RELACOUNT));  // the first ones name no symbol
    search(DT_JMPREL, DT_PLTRELSZ, 0);
  }

  [[nodiscard]] bool defines(const char* name) const {
    bool is_found = false;
    for_each_definition(name, [&is_found](const Elf64_Sym&) { is_found = true; });
    return is_found;
  }

  [[nodiscard]] bool imports(const char* name) const {
    bool is_found = false;
    for_each_pointer_to(name, [&is_found](const uintptr_t&, uint32_t) { is_found = true; });
    return is_found;
  }

  [[nodiscard]] std::string_view symbol_names() const { return {names_, value(DT_STRSZ)}; }

  [[nodiscard]] std::string_view bytes_of(const Elf64_Phdr& segment) const {
    return {reinterpret_cast<const char*>(base_ + segment.p_vaddr), segment.p_filesz};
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

  uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
  const Elf64_Dyn* dynamic_ = nullptr;
  Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
};

}  // namespace hookline::lane
