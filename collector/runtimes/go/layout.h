// What differs between versions of Go, and how its functions are called.
#pragma once

#include <string>
#include <string_view>

#include "binary/code/spot.h"

namespace hookline::go {

inline constexpr std::string_view build_info_section = ".go.buildinfo";

// The members of a goroutine that every version has in the same place.
inline constexpr std::uint64_t stack_top_in_goroutine = 8;
inline constexpr std::uint64_t saved_stack_pointer_in_goroutine = 56;

class Version {
 public:
  // Throws NotFound for a file that is older than 1.19, or does not say.
  explicit Version(const Image& image);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool is_at_least(int minor) const { return minor_ >= minor; }
  [[nodiscard]] bool is_known() const;
  // Throws NotFound for a version whose layouts may have changed.
  void require_known() const;
  [[nodiscard]] std::uint64_t number_in_goroutine() const;

 private:
  std::string text_;
  int minor_ = 0;
};

// runc and gosu live for a moment, for each container that starts and each command that is run in
// one. They would cost a node more than its programs do, and show nothing but losses.
bool is_container_tool(const Image& image);

// Go passes arguments in registers of its own choice. The first one also takes the result.
Value argument(Machine machine, size_t number);
Value current_goroutine(Machine machine);
Value stack_pointer(Machine machine);

// The last branch of the check for room on the stack, or null if the function has none. A function
// that lacks room starts again from its entry, so a probe there would count some calls twice.
const Instruction* stack_check(const Function& function);
// Where each call passes once, with its arguments and its stack as they were given.
Spot past_stack_check(const Function& function);
// At that instruction if it can be probed, and otherwise as soon after it as can be.
Spot at_or_after(const Function& function, Address address);
std::vector<Address> returns_of(const Function& function);

}  // namespace hookline::go
