#include "runtimes/hotspot/safepoint_state.h"

#include <map>

#include "base/error.h"
#include "processes/proc.h"
#include "processes/variables.h"

namespace hookline::hotspot {
namespace {

constexpr size_t most_libraries_remembered = 256;

// Searching the symbols takes milliseconds, and many JVMs share one file. Throws Error.
std::uint64_t find_state(const Fd& file, const Mapping& code) {
  static std::map<std::pair<FileVersion, std::uint64_t>, std::optional<std::uint64_t>> distances;
  if (distances.size() == most_libraries_remembered) distances.clear();
  const auto [distance, is_new] = distances.try_emplace({version_of(file), code.offset});
  if (is_new) {
    if (const std::uint64_t address =
            find_variable(file, code, "_ZN20SafepointSynchronize6_stateE"))
      distance->second = address - code.start;
  }
  return distance->second ? code.start + *distance->second : 0;
}

}  // namespace

SafepointState::SafepointState(int thread, const Mapping& library) : memory_{thread} {
  if (memory_.read(library.start, 1).empty()) return;
  try {
    if (const Fd file = MappedFiles{thread}.open(library).value_or(Fd{}))
      address_ = find_state(file, library);
  } catch (const Error&) {
    address_ = 0;
  }
}

std::optional<bool> SafepointState::is_stopped() const {
  const std::optional<char> state = address_ == 0 ? std::nullopt : memory_.read<char>(address_);
  return state ? std::optional{*state != '\0'} : std::nullopt;
}

}  // namespace hookline::hotspot
