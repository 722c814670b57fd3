// What --stacks reads from a process or its files: a table of lines, the rules of a frame, a
// symbol, and the text of a frame.
#include <hookline_bpf/python_abi.h>

#include "base/text.h"
#include "binary/code/frame_rules.h"
#include "binary/code/readable_symbol.h"
#include "fuzzing.h"
#include "outputs/text/stack_table.h"
#include "sources/uprobe/stacks/frame_text.h"

namespace hookline::fuzz {
namespace {

void search_lines(std::string_view table, std::uint8_t minor, std::uint64_t offset) {
  hl_line_search search{};
  search.offset = offset;
  search.minor = minor;
  for (const char byte : table) {
    if (hl_take_line_byte(&search, static_cast<__u8>(byte)) == 0) continue;
    return require(search.covered_bytes > offset,
                   "a line is that of code that has the instruction");
  }
}

}  // namespace

// The first byte is the offset of an instruction.
void stack_frames(std::string_view input) {
  if (input.empty()) return;
  const auto offset = static_cast<std::uint8_t>(input.front());
  input.remove_prefix(1);
  for (const int minor : {9, 10, 11}) search_lines(input, static_cast<std::uint8_t>(minor), offset);
  for (const Machine machine : {Machine::x86_64, Machine::arm64}) {
    const FrameProgram program{input.substr(0, 5), input.substr(std::min<size_t>(5, input.size()))};
    if (const auto rule = run_frame_program(program, machine, offset))
      require(!rule->has_frame_record(machine) || rule->frame_pointer, "a record has a place");
  }

  Frames frames{readable_symbol(input)};
  require(count_characters(frames.front()) <= HL_MAX_TEXT, "a symbol's name is short");
  for (const __u32 width : {0U, 1U, 2U, 4U, 7U}) {
    hl_frame_text text{{}, static_cast<__u32>(input.size()), width};
    input.copy(text.bytes, sizeof text.bytes);
    frames.push_back(spell_frame_text(text));
  }
  for (const std::string& frame : frames) require(valid_utf8(frame) == frame, "a frame is UTF-8");
  ProcessReport process;
  process.rows.push_back({.name = "exception", .count = 1, .stacks = {{1, frames}}});
  require_safe_on_terminal(render_stacks(process));
}

}  // namespace hookline::fuzz
