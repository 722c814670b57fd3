#include "binary/code/image.h"

#include <algorithm>
#include <cstring>

namespace hookline {
namespace {

constexpr size_t piece_bytes = size_t{256} << 10U;
constexpr size_t max_relocations = 1'000'000;
constexpr size_t max_matches = 256;
constexpr size_t max_memory = size_t{40} << 20U;
constexpr size_t max_work = 3'000'000;
constexpr size_t bytes_per_unit_of_work = 256;

}  // namespace

Image::Image(const Fd& file, const ElfFile& elf, Machine machine)
    : file_{file}, elf_{elf}, machine_{machine} {}

void Image::charge(size_t work) const {
  work_ += work;
  if (work_ > max_work) throw NotFound{"its code is too large or too tangled to analyse"};
}

void Image::charge_memory(size_t bytes) const {
  memory_ += bytes;
  if (memory_ > max_memory) throw NotFound{"its code is too large or too tangled to analyse"};
}

void Image::with_scratch_memory(const std::function<void()>& part) const {
  const size_t before = memory_;
  part();
  memory_ = before;
}

const GElf_Phdr* Image::segment_of(Address address) const {
  const auto found = std::ranges::find_if(elf_.segments(), [address](const GElf_Phdr& segment) {
    return segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz;
  });
  return found == elf_.segments().end() ? nullptr : &*found;
}

std::string Image::bytes(Address address, size_t size) const {
  charge(1);
  const GElf_Phdr* segment = segment_of(address);
  if (segment == nullptr) return {};
  const std::uint64_t inside = address - segment->p_vaddr;
  return read_at(file_, segment->p_offset + inside, std::min(size, segment->p_filesz - inside));
}

std::string Image::text(Address address) const {
  constexpr size_t longest = 256;
  std::string found = bytes(address, longest);
  const size_t end = found.find('\0');
  found.resize(end == std::string::npos ? 0 : end);
  return found;
}

std::optional<std::uint64_t> Image::offset_of_code(Address address) const {
  const GElf_Phdr* segment = segment_of(address);
  if (segment == nullptr || (segment->p_flags & PF_X) == 0) return std::nullopt;
  return address - segment->p_vaddr + segment->p_offset;
}

std::optional<Address> Image::address_of_code(std::uint64_t offset) const {
  for (const GElf_Phdr& segment : elf_.segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
        offset - segment.p_offset < segment.p_filesz)
      return offset - segment.p_offset + segment.p_vaddr;
  }
  return std::nullopt;
}

std::string_view Image::section_of(Address address) const {
  charge(elf_.sections().size() / bytes_per_unit_of_work);
  for (const auto& [handle, header, name] : elf_.sections()) {
    if ((header.sh_flags & SHF_ALLOC) != 0 && header.sh_type != SHT_NOBITS &&
        address - header.sh_addr < header.sh_size)
      return name;
  }
  return {};
}

bool Image::is_constant(Address address) const {
  const GElf_Phdr* segment = segment_of(address);
  if (segment == nullptr) return false;
  if ((segment->p_flags & PF_W) == 0) return true;
  const std::string_view section = section_of(address);
  return section.starts_with(".got") || section == ".data.rel.ro";
}

const std::vector<Image::Relocation>& Image::relocations() const {
  if (relocations_) return *relocations_;
  std::vector<Relocation> all;
  for (const auto& [handle, header, name] : elf_.sections()) {
    if (header.sh_type != SHT_RELA || (header.sh_flags & SHF_ALLOC) == 0) continue;
    const size_t count = header.sh_size / sizeof(Elf64_Rela);
    if (count > max_relocations - all.size())
      throw NotFound{"it has more than {} relocations, the limit", max_relocations};
    all.reserve(all.size() + count);
    constexpr size_t in_piece = piece_bytes / sizeof(Elf64_Rela);
    for (size_t first = 0; first < count; first += in_piece) {
      const std::string piece = read_at(file_, header.sh_offset + first * sizeof(Elf64_Rela),
                                        std::min(in_piece, count - first) * sizeof(Elf64_Rela));
      for (size_t at = 0; at + sizeof(Elf64_Rela) <= piece.size(); at += sizeof(Elf64_Rela)) {
        const auto entry = record_as<Elf64_Rela>(std::string_view{piece}.substr(at));
        all.push_back({entry.r_offset, static_cast<Address>(entry.r_addend),
                       static_cast<std::uint32_t>(ELF64_R_SYM(entry.r_info))});
      }
    }
  }
  // Linkers sort all but a few.
  const auto rest = std::ranges::is_sorted_until(all, {}, &Relocation::place);
  std::ranges::sort(rest, all.end(), {}, &Relocation::place);
  std::ranges::inplace_merge(all, rest, {}, &Relocation::place);
  return relocations_.emplace(std::move(all));
}

const Image::Relocation* Image::relocation_at(Address address) const {
  const auto found = std::ranges::lower_bound(relocations(), address, {}, &Relocation::place);
  return found == relocations().end() || found->place != address ? nullptr : &*found;
}

Address Image::value_of(const Relocation& relocation) const {
  if (relocation.symbol == 0) return relocation.addend;
  const std::optional<ElfSymbol> symbol = elf_.dynamic_symbol(relocation.symbol);
  return symbol && symbol->is_defined ? symbol->address + relocation.addend : 0;
}

// A packed relocation leaves the address in its place, as a file with fixed addresses does.
Address Image::pointer(Address address) const {
  const Relocation* relocation = relocation_at(address);
  return relocation != nullptr ? value_of(*relocation) : number<Address>(address);
}

std::string_view Image::import_at(Address address) const {
  const Relocation* relocation = relocation_at(address);
  const auto symbol =
      relocation == nullptr ? std::nullopt : elf_.dynamic_symbol(relocation->symbol);
  return symbol && !symbol->is_defined ? symbol->name : "";
}

std::vector<Address> Image::find_pointers_to(Address target) const {
  std::vector<Address> places;
  charge(relocations().size() / 16);
  for (const Relocation& relocation : relocations()) {
    if (value_of(relocation) == target && places.size() < max_matches)
      places.push_back(relocation.place);
  }
  visit_sections(SHF_ALLOC | SHF_WRITE, 0, [&](Address start, std::string_view piece) {
    for (size_t at = (0 - start) % sizeof target; at + sizeof target <= piece.size();
         at += sizeof target) {
      if (std::memcmp(&piece[at], &target, sizeof target) == 0 &&
          relocation_at(start + at) == nullptr && places.size() < max_matches)
        places.push_back(start + at);
    }
  });
  return places;
}

std::vector<Address> Image::find_slots_with(Address target) const {
  std::vector<Address> slots;
  for (const auto& [handle, header, name] : elf_.sections()) {
    if (!name.starts_with(".got")) continue;
    const std::string table = bytes(header.sh_addr, std::min<size_t>(header.sh_size, piece_bytes));
    charge(table.size() / bytes_per_unit_of_work);
    for (size_t at = 0; at + sizeof target <= table.size(); at += sizeof target) {
      const Relocation* relocation = relocation_at(header.sh_addr + at);
      const Address held = relocation != nullptr
                               ? value_of(*relocation)
                               : record_as<Address>(std::string_view{table}.substr(at));
      if (held == target && slots.size() < max_matches) slots.push_back(header.sh_addr + at);
    }
  }
  return slots;
}

std::vector<Address> Image::find_bytes(std::string_view wanted) const {
  std::vector<Address> places;
  visit_sections(SHF_ALLOC, wanted.size() - 1, [&](Address start, std::string_view piece) {
    for (size_t at = 0; places.size() < max_matches; ++at) {
      const void* match =
          memmem(piece.data() + at, piece.size() - at, wanted.data(), wanted.size());
      if (match == nullptr) break;
      at = static_cast<size_t>(static_cast<const char*>(match) - piece.data());
      places.push_back(start + at);
    }
  });
  return places;
}

void Image::visit_code(size_t overlap, const Visitor& visit) const {
  visit_sections(SHF_ALLOC | SHF_EXECINSTR, overlap, visit);
}

void Image::visit_sections(std::uint64_t flags, size_t overlap, const Visitor& visit) const {
  for (const auto& [handle, header, name] : elf_.sections()) {
    if (header.sh_type != SHT_PROGBITS || name.ends_with(".eh_frame") ||
        (header.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) != flags)
      continue;
    for (std::uint64_t at = 0; at < header.sh_size; at += piece_bytes) {
      const std::string piece =
          bytes(header.sh_addr + at, std::min<size_t>(piece_bytes + overlap, header.sh_size - at));
      if (piece.empty()) break;
      charge(piece.size() / bytes_per_unit_of_work);
      visit(header.sh_addr + at, piece);
    }
  }
}

}  // namespace hookline
