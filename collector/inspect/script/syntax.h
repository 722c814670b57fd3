// How things are spelled in bpftrace 0.17. All text from a target or an adapter enters a program
// through one of these, so none of it can become code or steer a terminal.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "binary/probe_file.h"

namespace hookline::bpftrace {

inline constexpr size_t string_bytes = 64;  // with the NUL

// Hands out identifiers, each once. After `$` or `@` a keyword is a name like any other.
class Names {
 public:
  std::string claim(std::string_view wanted);

 private:
  std::set<std::string> taken_;
};

// Whole lines, wrapped.
std::string comment(std::string_view text, std::string_view indent = "");

// Stands for exactly these bytes. It holds no `$`, so it is never taken for a variable.
std::string string_literal(std::string_view bytes);

// bpftrace 0.17 reuses the memory of a string variable once it was the only key of a map. This
// gives the map a copy wherever a later line still needs the variable.
std::vector<std::string> keep_alive(std::vector<std::string> lines, const std::string& variable);

// Whether an attach point can hold this path, provider or name, and mean only that.
bool can_name(std::string_view part);

// Without a path, bpftrace looks in the process of `-p`. Every part must pass can_name.
std::string attach_point(std::string_view path, const ProbeSite& site);

// An expression for the argument at all of these sites. Throws an Error that says why there is
// none.
std::string read_argument(const std::vector<const ProbeSite*>& sites, size_t number);

// An expression that reads the registers itself.
std::string read_location(const hl_argument& location);

}  // namespace hookline::bpftrace
