#include "binary/code/references.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>

namespace hookline {
namespace {

constexpr size_t max_mentions = 4096;

using Sixteen = std::uint8_t __attribute__((vector_size(16)));

// A call, a jump, the second byte of a branch, or an operand that is relative to %rip.
auto may_precede_distance(const Sixteen& byte) {
  return ((byte & 0xfe) == 0xe8) | ((byte & 0xf0) == 0x80) | ((byte & 0xc7) == 0x05);
}

// Visits the 32-bit numbers at every place but the first for which the test holds. The test gets,
// for sixteen places at once, the byte before the number, its third byte and its last.
template <typename Test, typename Visitor>
void for_each_number(std::string_view code, Test test, Visitor visit) {
  constexpr size_t window = 1 + sizeof(Sixteen) + 3;
  for (size_t at = 1; at + sizeof(std::int32_t) <= code.size(); at += sizeof(Sixteen)) {
    std::array<char, window> padded{};
    const char* bytes = &code[at - 1];
    if (code.size() - (at - 1) < window) {
      code.copy(padded.data(), window, at - 1);
      bytes = padded.data();
    }
    const auto from = [bytes](size_t first) {
      Sixteen sixteen{};
      std::memcpy(&sixteen, bytes + first, sizeof sixteen);
      return sixteen;
    };
    size_t first = at;
    for (std::uint64_t half :
         std::bit_cast<std::array<std::uint64_t, 2>>(test(from(0), from(3), from(4)))) {
      for (half &= 0x0101010101010101U; half != 0; half &= half - 1) {
        const size_t place = first + static_cast<size_t>(std::countr_zero(half)) / 8;
        std::int32_t number = 0;
        std::memcpy(&number, bytes + 1 + (place - at), sizeof number);
        if (place + sizeof number <= code.size()) visit(place, number);
      }
      first += sizeof half;
    }
  }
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
  // of byte and are small enough.
  void search_x86(Address start, std::string_view code, std::uint8_t reach_in_top_byte) {
    const auto is_likely = [reach_in_top_byte](const Sixteen& before, const Sixteen&,
                                               const Sixteen& top) {
      return may_precede_distance(before) &
             ((top < reach_in_top_byte) | (~top < reach_in_top_byte));
    };
    for_each_number(code, is_likely, [&](size_t at, std::int32_t distance) {
      consider(start + at,
               start + at + sizeof distance + static_cast<Address>(std::int64_t{distance}));
    });
  }

  // In a file with fixed addresses, an instruction may have the address itself.
  void search_x86_constants(Address start, std::string_view code) {
    std::set<std::uint16_t> distinct;
    for (const Extent& target : targets_)
      distinct.insert(static_cast<std::uint16_t>(target.start >> 16U));
    const std::vector<std::uint16_t> upper_halves{distinct.begin(), distinct.end()};
    const auto is_likely = [&upper_halves](const Sixteen&, const Sixteen& third,
                                           const Sixteen& top) {
      decltype(top == third) matches{};
      for (const std::uint16_t half : upper_halves)
        matches |= (third == static_cast<std::uint8_t>(half)) &
                   (top == static_cast<std::uint8_t>(half >> 8U));
      return matches;
    };
    for_each_number(code, is_likely, [&](size_t at, std::int32_t number) {
      consider(start + at, static_cast<std::uint32_t>(number));
    });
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
