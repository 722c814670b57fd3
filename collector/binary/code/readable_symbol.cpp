#include "binary/code/readable_symbol.h"

#include <hookline_bpf/abi.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <stdexcept>

#include "base/text.h"

namespace hookline {

// The demangler behind abi::__cxa_demangle, in GCC's libsupc++. It hands over the name piece by
// piece and allocates nothing, so it can be left at any piece. It returns 0 if it succeeds.
extern "C" int demangle_in_pieces(const char* symbol, void (*take)(const char*, size_t, void*),
                                  void* context) __asm__("__gcclibcxx_demangle_callback");

namespace {

std::string_view without_compilers_suffixes(std::string_view symbol) {
  constexpr auto numbered = std::to_array<std::string_view>(
      {".cold", ".part", ".isra", ".constprop", ".lto_priv", ".llvm", ".__uniq"});
  while (true) {
    const size_t dot = symbol.find_last_not_of("0123456789");
    const bool has_number =
        dot != std::string_view::npos && dot + 1 < symbol.size() && symbol[dot] == '.';
    const std::string_view stem = has_number ? symbol.substr(0, dot) : symbol;
    const size_t start = stem.rfind('.');
    if (start == 0 || start == std::string_view::npos) return symbol;
    const std::string_view suffix = stem.substr(start);
    if (has_number ? std::ranges::count(numbered, suffix) == 0 : suffix != ".cold") return symbol;
    symbol = stem.substr(0, start);
  }
}

// The demangler searches the pattern of a parameter pack before it gives any of it. It follows the
// back references, which are S_, S0_ and so on. A way through the pattern takes at most one of the
// references to each part, which bounds the number of ways.
bool may_search_too_long(std::string_view symbol) {
  constexpr std::uint64_t most_steps = std::uint64_t{1} << 28U;
  constexpr auto marks_of_packs = std::to_array<std::string_view>({"Dp", "sp", "sZ"});
  if (std::ranges::none_of(marks_of_packs, [symbol](std::string_view mark) {
        return symbol.find(mark) != std::string_view::npos;
      }))
    return false;
  std::map<std::string_view, std::uint64_t> references;
  for (size_t at = 0; (at = symbol.find('S', at)) != std::string_view::npos; ++at) {
    const size_t end = symbol.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", at);
    if (end != std::string_view::npos && symbol[end] == '_')
      ++references[symbol.substr(at, end - at)];
  }
  std::uint64_t steps = symbol.size();
  for (const auto& [part, count] : references) {
    steps *= count + 1;
    if (steps > most_steps) return true;
  }
  return false;
}

// Each back reference can double the name, so a short symbol can stand for gigabytes.
void append_piece(const char* piece, size_t size, void* context) {
  constexpr size_t longest = 64 << 10;
  std::string& name = *static_cast<std::string*>(context);
  if (name.size() + size > longest) throw std::length_error{"a demangled name is too long"};
  name.append(piece, size);
}

std::optional<std::string> demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z") || may_search_too_long(symbol)) return std::nullopt;
  try {
    std::string name;
    if (demangle_in_pieces(symbol.c_str(), append_piece, &name) != 0) return std::nullopt;
    return name;
  } catch (const std::length_error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string readable_symbol(std::string_view symbol) {
  constexpr size_t longest = 1024;
  const std::string name{without_compilers_suffixes(symbol).substr(0, longest)};
  return shorten(valid_utf8(demangled(name).value_or(name)), HL_MAX_TEXT);
}

}  // namespace hookline
