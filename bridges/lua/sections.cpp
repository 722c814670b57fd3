#include "sections.h"

#include <algorithm>

#include "debug_hook.h"
#include "watcher.h"

namespace hookline::lua {
namespace {

void on_invalidate(hookline_section* section, void* data) {
  auto& chunk = *static_cast<Chunk*>(data);
  hookline_section_details details{};
  details.size = sizeof details;
  hookline_code_describe_section(section, &details);
  const bool is_body = (details.tags & HOOKLINE_TAG_ROOT) != 0;
  auto& in_use = is_body ? chunk.bodies_in_use : chunk.lines_in_use;
  auto& total = is_body ? instrumented_bodies : instrumented_lines;
  if (const std::scoped_lock lock{chunk.mutex}; hookline_code_is_instrumented(section)) {
    total += in_use.insert(section).second ? 1 : 0;
  } else {
    total -= in_use.erase(section);
  }
  if (is_scripts_thread()) notice_interest();
}

// To Lua, LF CR is one line end too.
void make_line_ends_agree(std::string& text) {
  if (text.find('\r') == std::string::npos) return;
  for (size_t at = 0; at + 1 < text.size(); ++at) {
    if (text[at] == '\n' && text[at + 1] == '\r') std::swap(text[at], text[at + 1]);
    if (text[at] == '\r' && text[at + 1] == '\n') ++at;
  }
}

// Lua ends every function with a return, even straight after another. That `end` can never run.
bool last_instruction_is_dead(const Prototype& function) {
  const int last = function.code_size - 1;
  if (last < 1) return false;
  const Opcode before = Instruction{function.code[last - 1]}.opcode();
  if (before < Opcode::return_values || before > Opcode::return_one) return false;
  for (int pc = 0; pc < last; ++pc) {
    const Instruction instruction{function.code[pc]};
    if (instruction.opcode() == Opcode::jump && pc + 1 + instruction.jump() == last) return false;
  }
  return true;
}

// The lines for which Lua can call its hook, in order.
std::vector<int> lines_with_code(const Prototype& function) {
  std::vector<int> lines;
  int line = function.first_line;
  const Prototype::AbsoluteLine* absolute = function.absolute_lines;
  const int end = function.line_step_count - (last_instruction_is_dead(function) ? 1 : 0);
  for (int pc = 0; pc < end; ++pc) {
    line = function.line_steps[pc] == INT8_MIN ? absolute++->line : line + function.line_steps[pc];
    const bool only_prepares_arguments = pc == 0 && function.is_vararg != 0;
    if (!only_prepares_arguments && (lines.empty() || lines.back() != line)) lines.push_back(line);
  }
  std::sort(lines.begin(), lines.end());
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return lines;
}

// Without its indentation.
hookline_range range_of_line(const hookline_source* source, int line) {
  hookline_range range{};
  hookline_code_line_range(source, static_cast<uint32_t>(line), &range);
  const char* text = hookline_code_describe_source(source)->text;
  while (range.start < range.end && (text[range.start] == ' ' || text[range.start] == '\t'))
    ++range.start;
  return range;
}

bool was_done(hookline_error error) {
  drop_failure(error);
  return error == HOOKLINE_OK || error == HOOKLINE_ERROR_FOR_GUEST;
}

}  // namespace

bool load_source(Chunk& chunk, const std::string& name, std::string& text) {
  make_line_ends_agree(text);
  hookline_source_info info = HOOKLINE_SOURCE_INFO;
  info.name = name.c_str();
  info.mime_type = "text/x-lua";
  info.text = text.data();
  info.text_size = text.size();
  info.invalidate = on_invalidate;
  info.data = &chunk;
  return was_done(hookline_code_load_source(&info, &chunk.source));
}

void add_sections(Function& function, const Prototype& prototype) {
  hookline_source* source = function.chunk->source;
  hookline_range whole{0, static_cast<uint32_t>(hookline_code_describe_source(source)->text_size)};
  if (prototype.first_line != 0) {
    whole = {range_of_line(source, prototype.first_line).start,
             range_of_line(source, prototype.last_line).end};
  }
  hookline_root* root = nullptr;
  if (!was_done(hookline_code_add_root(source, function.name.c_str(), whole, false, &root))) return;

  const std::vector<int> lines = lines_with_code(prototype);
  if (lines.empty()) return;
  std::vector<hookline_section_info> infos{{whole, HOOKLINE_TAG_ROOT, nullptr, 0}};
  infos.reserve(lines.size() + 1);
  for (const int line : lines)
    infos.push_back({range_of_line(source, line), HOOKLINE_TAG_STATEMENT, nullptr, 1});
  std::vector<hookline_section*> made(infos.size());
  function.first_line = lines.front();
  function.lines.resize(static_cast<size_t>(lines.back() - lines.front()) + 1);
  if (!was_done(hookline_code_add_sections(root, infos.data(), infos.size(), made.data()))) return;
  function.body = made[0];
  for (size_t index = 0; index < lines.size(); ++index)
    function.lines[static_cast<size_t>(lines[index] - lines.front())] = made[index + 1];
}

void unload_source(Chunk& chunk) {
  if (chunk.source == nullptr) return;
  hookline_code_unload_source(chunk.source);
  instrumented_lines -= chunk.lines_in_use.size();
  instrumented_bodies -= chunk.bodies_in_use.size();
}

}  // namespace hookline::lua
