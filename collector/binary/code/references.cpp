#include "binary/code/references.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace hookline {
namespace {

constexpr size_t max_mentions = 4096;

class MentionFinder {
 public:
  explicit MentionFinder(std::span<const Extent> targets) : targets_{targets} {
    for (const Extent& target : targets) {
      for (Address at = 0; at < std::min<Address>(target.end - target.start, filter_.size()); ++at)
        filter_[static_cast<std::uint16_t>(target.start + at)] = true;
    }
  }

  // Any four bytes may be a distance from the end of their instruction, or an address.
  void search_x86(Address start, std::string_view code, bool has_fixed_addresses) {
    for (size_t at = 1; at + sizeof(std::int32_t) <= code.size(); ++at) {
      std::int32_t number = 0;
      std::memcpy(&number, &code[at], sizeof number);
      const auto absolute = static_cast<Address>(std::int64_t{number});
      const Address relative = start + at + sizeof number + absolute;
      if (may_be_target(relative) && may_precede_distance(code[at - 1])) [[unlikely]]
        consider(start + at, relative);
      if (has_fixed_addresses && may_be_target(absolute)) [[unlikely]]
        consider(start + at, absolute);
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
  // A call, a jump, the second byte of a branch, or an operand that is relative to %rip.
  static bool may_precede_distance(char byte) {
    const auto code = static_cast<unsigned char>(byte);
    return code == 0xe8 || code == 0xe9 || (code & 0xf0U) == 0x80 || (code & 0xc7U) == 0x05;
  }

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
  const bool is_x86 = image.machine() == Machine::x86_64;
  image.visit_code(is_x86 ? sizeof(std::int32_t) : 0, [&](Address start, std::string_view code) {
    is_x86 ? finder->search_x86(start, code, image.has_fixed_addresses())
           : finder->search_arm64(start, code);
  });
  return std::move(finder->found);
}

}  // namespace hookline
