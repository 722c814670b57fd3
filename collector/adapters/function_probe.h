// An adapter may name a function in place of a probe: "parse(u64, i32)" for its start, and
// "parse() returns i32" for its ends.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

// No USDT probe can have this provider, nor that of a built-in runtime's function probes.
inline constexpr std::string_view named_functions_provider = "named-function";

inline std::string code_provider_of(std::string_view runtime) {
  return std::string{runtime} + "-code";
}

// Of either kind, by its name with the provider.
inline bool is_function_probe(std::string_view probe) {
  const std::string_view provider = probe.substr(0, probe.find(':'));
  return provider == named_functions_provider || provider.ends_with(code_provider_of(""));
}

struct IntegerType {
  std::uint8_t size = 8;
  bool is_signed = false;
};

struct FunctionProbe {
  std::string symbol;
  bool is_return = false;
  std::vector<IntegerType> types{};  // of the first parameters, or of the result
};

// Nothing for the name of a USDT probe. Throws Error.
std::optional<FunctionProbe> parse_function_probe(std::string_view text);

}  // namespace hookline
