// Writes a block of performance counters as HotSpot lays it out.
#pragma once

#include <cstring>
#include <map>
#include <string>

namespace hookline {

struct PerfBlock {
  std::map<std::string, std::int64_t> numbers{{"sun.os.hrt.frequency", 1'000'000'000}};
  std::map<std::string, std::string> texts{};

  [[nodiscard]] std::string bytes() const {
    std::string entries;
    for (const auto& [name, value] : numbers) entries += entry(name, 'J', 0, raw(value));
    for (const auto& [name, text] : texts)
      entries += entry(name, 'B', text.size() + 1, text + '\0');
    return std::string{"\xca\xfe\xc0\xc0\1\2\0\1", 8} + word(32 + entries.size()) + word(0) +
           raw(std::int64_t{0}) + word(32) + word(numbers.size() + texts.size()) + entries;
  }

 private:
  template <typename Value>
  static std::string raw(Value value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  static std::string word(size_t value) { return raw(static_cast<std::uint32_t>(value)); }
  static std::string entry(std::string name, char type, size_t length, std::string value) {
    name.resize((20 + name.size()) / 8 * 8 + 8 - 20);
    value.resize((value.size() + 7) / 8 * 8);
    return word(20 + name.size() + value.size()) + word(20) + word(length) +
           std::string{type, 0, 0, 0} + word(20 + name.size()) + name + value;
  }
};

}  // namespace hookline
