#include "binary/code/decoder.h"

#include <fmt/core.h>

#include <map>

#include "base/library.h"
#include "binary/code/lowering.h"

namespace hookline {
namespace {

struct CapstoneFunctions {
  // Its structures change with each major version.
  Library library{{"probe functions", "Capstone", "libcapstone4", "4.0"},
                  {fmt::format("libcapstone.so.{}", CS_API_MAJOR).c_str()}};
  HOOKLINE_LIBRARY_FUNCTION(library, cs_, open);
  HOOKLINE_LIBRARY_FUNCTION(library, cs_, close);
  HOOKLINE_LIBRARY_FUNCTION(library, cs_, option);
  HOOKLINE_LIBRARY_FUNCTION(library, cs_, malloc);
  HOOKLINE_LIBRARY_FUNCTION(library, cs_, free);
  HOOKLINE_LIBRARY_FUNCTION(library, cs_, disasm_iter);
  HOOKLINE_LIBRARY_FUNCTION(library, cs_, regs_access);
};

class Disassembler {
 public:
  explicit Disassembler(Machine machine) : machine_{machine} {
    const bool is_x86 = machine == Machine::x86_64;
    if (capstone_.open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x86 ? CS_MODE_64 : CS_MODE_ARM,
                       &handle_) != CS_ERR_OK ||
        capstone_.option(handle_, CS_OPT_DETAIL, CS_OPT_ON) != CS_ERR_OK)
      throw Error{"cannot probe functions: Capstone was built without this processor"};
    decoded_ = capstone_.malloc(handle_);
  }
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler() {
    capstone_.free(decoded_, 1);
    capstone_.close(&handle_);
  }

  std::optional<Instruction> decode(std::string_view code, Address address) {
    Instruction instruction{address};
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(code.data());
    size_t size = code.size();
    const bool is_known = capstone_.disasm_iter(handle_, &bytes, &size, &address, decoded_);
    if (machine_ == Machine::arm64) {
      instruction.size = sizeof(std::uint32_t);
      if (code.size() < instruction.size || instruction.address % instruction.size != 0)
        return std::nullopt;
      lower_arm64(is_known ? decoded_ : nullptr, record_as<std::uint32_t>(code), instruction);
      return instruction;
    }
    cs_regs read{};
    cs_regs written{};
    std::uint8_t read_count = 0;
    std::uint8_t written_count = 0;
    if (!is_known || capstone_.regs_access(handle_, decoded_, read, &read_count, written,
                                           &written_count) != CS_ERR_OK)
      return std::nullopt;
    instruction.size = static_cast<std::uint8_t>(decoded_->size);
    lower_x86(*decoded_, {written, written_count}, instruction);
    return instruction;
  }

 private:
  CapstoneFunctions capstone_;
  Machine machine_;
  csh handle_ = 0;
  cs_insn* decoded_ = nullptr;
};

constexpr std::uint64_t bits_of(std::initializer_list<RegisterNumber> registers) {
  std::uint64_t bits = 0;
  for (const RegisterNumber number : registers) bits |= std::uint64_t{1} << number;
  return bits;
}

}  // namespace

const Convention& convention_of(Machine machine) {
  enum : RegisterNumber { r11 = 6, r10, r9, r8, rax, rcx, rdx, rsi, rdi, rsp = 19 };
  static constexpr std::array<RegisterNumber, 6> x86_arguments{rdi, rsi, rdx, rcx, r8, r9};
  static constexpr Convention x86{x86_arguments, rax, rsp,
                                  bits_of({rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11})};
  static constexpr std::array<RegisterNumber, 8> arm64_arguments{0, 1, 2, 3, 4, 5, 6, 7};
  static constexpr Convention arm64{arm64_arguments, 0, 31, (bits_of({19}) - 1) | bits_of({30})};
  return machine == Machine::x86_64 ? x86 : arm64;
}

std::optional<Instruction> decode(Machine machine, std::string_view code, Address address) {
  thread_local std::map<Machine, Disassembler> disassemblers;
  return disassemblers.try_emplace(machine, machine).first->second.decode(code, address);
}

}  // namespace hookline
