#include "runtimes/go/layout.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace hookline::go {
namespace {

using Flow = Instruction::Flow;

constexpr int oldest_minor = 19;
constexpr int newest_minor = 26;

// From 1.18 the text follows a header, after one byte for its length.
std::string read_version(const Image& image) {
  constexpr size_t header_bytes = 32;
  constexpr size_t flags_in_header = 15;
  constexpr char has_text_inline = 2;
  const std::string info =
      image.bytes(image.elf().section_address(build_info_section).value_or(0), header_bytes + 128);
  if (info.size() <= header_bytes || !info.starts_with("\xff Go buildinf:"))
    throw NotFound{"its Go build info is damaged; build it again"};
  if ((info[flags_in_header] & has_text_inline) == 0) return "";
  return info.substr(header_bytes + 1, static_cast<unsigned char>(info[header_bytes]));
}

// Whether the code there makes one call, and then jumps to the function's entry.
bool starts_again(const Function& function, Address address) {
  int calls = 0;
  for (const Instruction* each = function.at(address); each != nullptr;
       each = function.at(each->next())) {
    if (each->flow == Flow::call) {
      ++calls;
    } else if (each->flow != Flow::goes_on) {
      return calls == 1 && each->flow == Flow::jump && each->destination() == function.entry();
    }
  }
  return false;
}

}  // namespace

// It reads "go1.22.3", "go1.23rc1", "go1.21.9 X:boringcrypto" or "devel go1.24-1a2b3c".
Version::Version(const Image& image) {
  const std::string whole = read_version(image);
  const size_t start = std::min(whole.find("go1."), whole.size());
  std::string_view rest = std::string_view{whole}.substr(start);
  consume(rest, "go");
  text_ = rest.substr(0, rest.find_first_of(" -"));
  consume(rest, "1.");
  minor_ = parse_integer<int>(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(0);
  if (minor_ < oldest_minor) {
    throw NotFound{"it was built by {}; build it with Go 1.{} or later",
                   text_.empty() ? "an old or unknown Go" : "Go " + text_, oldest_minor};
  }
}

bool Version::is_known() const { return minor_ <= newest_minor; }

void Version::require_known() const {
  if (!is_known())
    throw NotFound{"it was built by Go {}, and hookline knows that layout from 1.{} to 1.{}", text_,
                   oldest_minor, newest_minor};
}

std::uint64_t Version::number_in_goroutine() const {
  require_known();
  return minor_ == 23 || minor_ == 24 ? 160 : 152;
}

// The path of the main package follows the version.
bool is_container_tool(const Image& image) {
  constexpr size_t most_bytes = 256;
  const std::string info =
      image.bytes(image.elf().section_address(build_info_section).value_or(0), most_bytes);
  return info.find("path\tgithub.com/opencontainers/runc\n") != std::string::npos ||
         info.find("path\tgithub.com/tianon/gosu\n") != std::string::npos;
}

Value argument(Machine machine, size_t number) {
  enum : RegisterNumber { rbx = 5, rax = 10, rcx, rdi = 14 };
  constexpr std::array<RegisterNumber, 4> on_x86{rax, rbx, rcx, rdi};
  return Value::at_start(machine == Machine::x86_64 ? on_x86.at(number)
                                                    : static_cast<RegisterNumber>(number));
}

Value current_goroutine(Machine machine) {
  constexpr RegisterNumber r14 = 1;
  constexpr RegisterNumber x28 = 28;
  return Value::at_start(machine == Machine::x86_64 ? r14 : x28);
}

Value stack_pointer(Machine machine) { return Value::at_start(convention_of(machine).stack); }

// A very large frame takes two branches.
const Instruction* stack_check(const Function& function) {
  const Instruction* last = nullptr;
  for (const Instruction& instruction : function.instructions()) {
    if (instruction.flow == Flow::goes_on) continue;
    const std::optional<Address> target = instruction.destination();
    if (instruction.flow != Flow::branch || !target || !starts_again(function, *target)) break;
    last = &instruction;
  }
  return last;
}

Spot past_stack_check(const Function& function) {
  const Instruction* check = stack_check(function);
  const Address first = check != nullptr ? check->next() : function.entry();
  if (function.is_jumped_to(first)) throw NotFound{"a loop leads back to its start"};
  return at_or_after(function, first);
}

// A cheaper instruction further on might not be reached, since a nil pointer can panic before it.
Spot at_or_after(const Function& function, Address address) {
  const Instruction* instruction = function.at(address);
  while (instruction != nullptr && instruction->is_padding &&
         !function.is_jumped_to(instruction->next()))
    instruction = function.at(address = instruction->next());
  if (instruction != nullptr && instruction->can_be_probed) return Spot::at(function, address);
  const Machine machine = function.image().machine();
  return Spot::from(function, address, {current_goroutine(machine), stack_pointer(machine)});
}

std::vector<Address> returns_of(const Function& function) {
  std::vector<Address> found;
  for (const Instruction& instruction : function.instructions()) {
    if (instruction.flow == Flow::returns) found.push_back(instruction.address);
  }
  return found;
}

}  // namespace hookline::go
