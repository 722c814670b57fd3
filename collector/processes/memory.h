// The memory of a live process.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/file.h"

namespace hookline {

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t size = 0;

  [[nodiscard]] bool contains(std::uint64_t address) const { return address - start < size; }
};

class ProcessMemory {
 public:
  explicit ProcessMemory(int thread);

  // As much as is mapped there.
  [[nodiscard]] std::string read(std::uint64_t address, size_t size) const;

  // Nothing unless all of it is mapped.
  template <typename Value>
  [[nodiscard]] std::optional<Value> read(std::uint64_t address) const {
    const std::string bytes = read(address, sizeof(Value));
    return bytes.size() == sizeof(Value) ? std::optional{record_as<Value>(bytes)} : std::nullopt;
  }

  // Memory that the process itself cannot write also takes CAP_DAC_OVERRIDE, unless the process is
  // the collector's user's.
  bool write(std::uint64_t address, std::string_view bytes) const;

  // Whether the collector has the right to write what the process can.
  [[nodiscard]] bool can_write() const;

  // What the process can write and shares with nobody, the smallest first. A file's code is left
  // out even so.
  [[nodiscard]] std::vector<AddressRange> private_data() const;

 private:
  int thread_;
  Fd memory_;
};

}  // namespace hookline
