#include "binary/code/references.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace hookline {
namespace {

constexpr size_t max_mentions = 4096;

// A call, a jump, the second byte of a branch, or an operand that is relative to %rip.
template <typename Bytes>
auto may_precede_distance(Bytes byte) {
  return ((byte & 0xfe) == 0xe8) | ((byte & 0xf0) == 0x80) | ((byte & 0xc7) == 0x05);
}

// No distance within the file has a top byte as high as this, or as low as its complement.
std::uint8_t reach_in_top_byte(const Image& image) {
  Address end = 0;
  for (const GElf_Phdr& segment : image.elf().segments())
    end = std::max(end, segment.p_vaddr + segment.p_memsz);
  return static_cast<std::uint8_t>(std::min<Address>(end >> 24U, INT8_MAX) + 1);
}

class MentionFinder {
 public:
  explicit MentionFinder(std::span<const Extent> targets) : targets_{targets} {
    for (const Extent& target : targets) {
      for (Address at = 0; at < std::min<Address>(target.end - target.start, filter_.size()); ++at)
        filter_[static_cast<std::uint16_t>(target.start + at)] = true;
    }
  }

  // Any four bytes may be a distance from the end of their instruction. Few follow the right kind
  // of byte and are small enough, and that is tested for sixteen places at once.
  void search_x86(Address start, std::string_view code, std::uint8_t reach_in_top_byte) {
    using Bytes = std::uint8_t __attribute__((vector_size(16)));
    const auto take = [&](size_t at) {
      const auto distance = record_as<std::int32_t>(code.substr(at));
      consider(start + at,
               start + at + sizeof distance + static_cast<Address>(std::int64_t{distance}));
    };
    size_t at = 1;
    for (; at + sizeof(Bytes) + 3 <= code.size(); at += sizeof(Bytes)) {
      Bytes before{};
      Bytes top{};
      std::memcpy(&before, &code[at - 1], sizeof before);
      std::memcpy(&top, &code[at + 3], sizeof top);
      const auto is_likely =
          may_precede_distance(before) & ((top < reach_in_top_byte) | (~top < reach_in_top_byte));
      size_t first = at;
      for (std::uint64_t half : std::bit_cast<std::array<std::uint64_t, 2>>(is_likely)) {
        for (half &= 0x0101010101010101U; half != 0; half &= half - 1)
          take(first + static_cast<size_t>(std::countr_zero(half)) / 8);
        first += sizeof half;
      }
    }
    for (; at + sizeof(std::int32_t) <= code.size(); ++at) {
      if (may_precede_distance(static_cast<std::uint8_t>(code[at - 1])) != 0) take(at);
    }
  }

  // In a file with fixed addresses, an instruction may have the address itself.
  void search_x86_constants(Address start, std::string_view code) {
    for (const Extent& target : targets_) {
      const auto number = static_cast<std::uint32_t>(target.start);
      for (size_t at = 1; at < code.size() && target.end == target.start + 1; ++at) {
        const void* match = memmem(&code[at], code.size() - at, &number, sizeof number);
        if (match == nullptr) break;
        at = static_cast<size_t>(static_cast<const char*>(match) - code.data());
        consider(start + at, number);
      }
    }
  }

  // An address is made of a page, which adrp puts in a register, and a later offset.
  void search_arm64(Address start, std::string_view code) {
    for (size_t at = 0; at + sizeof(std::uint32_t) <= code.size(); at += sizeof(std::uint32_t)) {
      std::uint32_t word = 0;
      std::memcpy(&word, &code[at], sizeof word);
      const auto field = [word](unsigned first, unsigned count) -> Address {
        return (word >> first) & ((1U << count) - 1);
      };
      const auto with_sign = [](Address number, unsigned bits) {
        return number - ((number >> (bits - 1)) << bits);
      };
      const Address place = start + at;
      const Address far_distance = with_sign(field(5, 19) << 2U | field(29, 2), 21);
      if ((word & 0x9f000000U) == 0x90000000U) {  // adrp
        pages_.at(field(0, 5)) = (place & ~Address{0xfff}) + (far_distance << 12U);
      } else if ((word & 0x9f000000U) == 0x10000000U) {  // adr
        consider(place, place + far_distance);
      } else if ((word & 0x7c000000U) == 0x14000000U) {  // b, bl
        consider(place, place + 4 * with_sign(field(0, 26), 26));
      } else if ((word & 0xff000000U) == 0x54000000U || (word & 0x7e000000U) == 0x34000000U) {
        consider(place, place + 4 * with_sign(field(5, 19), 19));  // b.cond, cbz
      } else if ((word & 0xffc00000U) == 0x91000000U) {            // add
        consider(place, pages_.at(field(5, 5)) + field(10, 12));
      } else if ((word & 0xffc00000U) == 0xf9400000U) {  // ldr
        consider(place, pages_.at(field(5, 5)) + 8 * field(10, 12));
      }
    }
  }

  std::vector<Mention> found;

 private:
  [[nodiscard]] bool may_be_target(Address address) const {
    return filter_[static_cast<std::uint16_t>(address)];
  }

  void consider(Address place, Address target) {
    if (may_be_target(target) && found.size() < max_mentions &&
        std::ranges::any_of(targets_, [&](const Extent& each) { return each.contains(target); }))
      found.push_back({place, target});
  }

  std::span<const Extent> targets_;
  std::array<bool, size_t{UINT16_MAX} + 1> filter_{};  // by the lowest bits of an address
  std::array<Address, 32> pages_{};                    // by register
};

}  // namespace

std::vector<Mention> find_mentions(const Image& image, std::span<const Extent> targets) {
  if (targets.empty()) return {};
  const auto finder = std::make_unique<MentionFinder>(targets);
  constexpr size_t bytes_for_unit_of_work = 2048;
  const std::uint8_t reach = reach_in_top_byte(image);
  const bool is_x86 = image.machine() == Machine::x86_64;
  image.visit_code(is_x86 ? sizeof(std::int32_t) : 0, [&](Address start, std::string_view code) {
    if (!is_x86) return finder->search_arm64(start, code);
    finder->search_x86(start, code, reach);
    if (!image.has_fixed_addresses()) return;
    image.charge(targets.size() * code.size() / bytes_for_unit_of_work);
    finder->search_x86_constants(start, code);
  });
  return std::move(finder->found);
}

}  // namespace hookline
