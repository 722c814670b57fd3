// How things are spelled in bpftrace 0.17. All text from a target or an adapter enters a program
// through one of these, so none of it can become code or steer a terminal.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "binary/probe_file.h"

namespace hookline::bpftrace {

inline constexpr size_t string_bytes = 64;  // with the NUL

using Lines = std::vector<std::string>;

void append(Lines& lines, const Lines& more);

// The body in braces after `head`.
Lines braced(const std::string& head, const Lines& body);

// The body alone if the condition is empty.
Lines guarded(const std::string& condition, const Lines& body);

// `variable` has its $.
bool mentions(const Lines& lines, const std::string& variable);

// Hands out identifiers, each once. After `$` or `@` a keyword is a name like any other.
class Names {
 public:
  std::string claim(std::string_view wanted);

  // All who ask with one `purpose` get the same name.
  std::string share(const std::string& purpose, std::string_view wanted);

 private:
  std::set<std::string> taken_;
  std::map<std::string, std::string> shared_;
};

// Whole lines, wrapped.
std::string comment(std::string_view text, std::string_view indent = "");

// Stands for exactly these bytes. It holds no `$`, so it is never taken for a variable.
std::string string_literal(std::string_view bytes);

// A number that is never taken for a negative one.
std::string number_literal(std::uint64_t number);

// The sum wraps around, and has no parentheses.
std::string plus(const std::string& expression, std::uint64_t amount);

// bpftrace 0.17 reuses the memory of a string variable once it was the only key of a map. This
// gives the map a copy wherever a later line still needs the variable.
std::vector<std::string> keep_alive(std::vector<std::string> lines, const std::string& variable);

// Whether an attach point can hold this path, provider or name, and mean only that.
bool can_name(std::string_view part);

// Without a path, bpftrace looks in the process of `-p`. Every part must pass can_name.
std::string attach_point(std::string_view path, const ProbeSite& site);

bool can_name_symbol(std::string_view name);

// `target` is a symbol that passes can_name_symbol, or a number. The path must pass can_name.
std::string uprobe_point(std::string_view path, std::string_view target);

inline bool is_function_site(const ProbeSite& site) { return !site.place.empty(); }

// Where a function probe's block keeps an argument, with its $.
std::string argument_variable(size_t number);

// Throws an Error that says why it cannot be read.
const hl_argument& location_of(const ProbeSite& site, size_t number);

// An expression for the argument at all of these sites, which is its variable if any is of a
// function probe. Throws an Error that says why there is none.
std::string read_argument(const std::vector<const ProbeSite*>& sites, size_t number);

// Gives an expression for a word of the kernel's pt_regs.
using RegisterReader = std::function<std::string(size_t word)>;

std::string read_register(size_t word);
std::string read_instruction_pointer();

// An expression that reads the registers itself.
std::string read_location(const hl_argument& location,
                          const RegisterReader& registers = read_register);

}  // namespace hookline::bpftrace
