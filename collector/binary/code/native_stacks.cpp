#include "binary/code/native_stacks.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "binary/code/frame_rules.h"
#include "binary/code/readable_symbol.h"

namespace hookline {
namespace {

// On a frame whose caller was found by the file's rules, and not by its frame pointer.
constexpr std::uint64_t caller_is_certain = std::uint64_t{1} << 63U;
// arm64 may sign a return address in the bits above these.
constexpr std::uint64_t address_bits = (std::uint64_t{1} << 48U) - 1;

// The registers of one frame, while a recipe climbs the stack.
struct Climb {
  Term return_address;
  Term stack_pointer;
  Term frame_pointer;
};

void leave_frame(Recipe& recipe, const Climb& climb, const FrameRule& rule) {
  const bool is_from_stack = rule.base == FrameRule::Base::stack_pointer;
  const Term top = recipe.variable((is_from_stack ? climb.stack_pointer : climb.frame_pointer) +
                                   static_cast<std::uint64_t>(rule.top));
  const auto restore = [&](const Term& value, std::optional<std::int64_t> place) {
    const auto offset = static_cast<std::uint64_t>(place.value_or(0));
    // The rules may still name a place that the function has popped already.
    const bool is_popped = is_from_stack && 0 - offset > static_cast<std::uint64_t>(rule.top);
    if (place && !is_popped) recipe.assign(value, recipe.read(top + offset));
  };
  restore(climb.return_address, rule.return_address);
  restore(climb.frame_pointer, rule.frame_pointer);
  recipe.assign(climb.stack_pointer, top);
}

// A hook's site is called by a function that the hook's header made. If that has no frame pointer,
// the stack would end before it had shown any of the program's own code.
void leave_hook_function(Recipe& recipe, CodeFile& code, const Climb& climb, Address site) {
  constexpr size_t most_calls = 8;
  std::map<Address, FrameRule> rules;  // by the address that the site returns to
  try {
    for (const Function* function : code.users_of({&site, 1})) {
      for (const Call& call : function->calls()) {
        if (call.is_tail_call || call.callee.number() != site) continue;
        const auto rule = find_frame_rule(code.image(), call.address);
        if (rule && rule->base != FrameRule::Base::other && rules.size() < most_calls)
          rules.emplace(function->at(call.address)->next(), *rule);
      }
    }
  } catch (const NotFound&) {
    return;  // the frame pointers may still do
  }
  const Term caller = recipe.variable(climb.return_address);
  for (const auto& entry : rules) {
    recipe.when(caller == recipe.in_file(entry.first),
                [&] { leave_frame(recipe, climb, entry.second); });
  }
}

// Each record lies a little above the one before. The tests keep most other data out of the stacks.
void follow_frame_records(Recipe& recipe, const Climb& climb) {
  constexpr std::uint64_t largest_frame = 16 << 20;
  const Term& record = climb.frame_pointer;
  recipe.repeat_while(
      [&] { return record != 0; },
      [&] {
        recipe.fail_if(recipe.mask(record, 7) != 0);
        recipe.fail_if(recipe.subtract(record, climb.stack_pointer) >= largest_frame);
        recipe.give_address(recipe.mask(recipe.read(record + 8), address_bits));
        recipe.assign(climb.stack_pointer, record + 16);
        recipe.assign(record, recipe.read(record));
      });
  recipe.finish();
}

// The hook's header makes these functions. They are named as hookline_fire_of_vm_exception in C,
// and as members of the hook in C++.
bool is_made_for_hook(std::string_view name) {
  return name.find("hookline_fire") != std::string_view::npos ||
         name.find("hookline_end") != std::string_view::npos;
}

}  // namespace

void write_native_stack(Recipe& recipe, CodeFile& code, Address probe, bool is_hook) {
  const Machine machine = code.image().machine();
  const bool is_x86 = machine == Machine::x86_64;
  const FrameRule at_entry = is_x86 ? FrameRule{FrameRule::Base::stack_pointer, 8, {}, -8}
                                    : FrameRule{FrameRule::Base::stack_pointer};
  const std::optional<FrameRule> rule = is_hook ? at_entry : find_frame_rule(code.image(), probe);
  // Like a return address, a frame lies just after its instruction.
  if (!is_hook) recipe.give_address(recipe.in_file(probe + 1) + caller_is_certain);
  if (!rule || rule->base == FrameRule::Base::other) return recipe.fail();

  const auto from_register = [&](RegisterNumber number) {
    return recipe.get(Value::at_start(number));
  };
  const Climb climb{is_x86 ? recipe.variable(0) : from_register(arm64_link_register),
                    from_register(convention_of(machine).stack),
                    from_register(frame_pointer_of(machine))};
  leave_frame(recipe, climb, *rule);
  if (is_hook) leave_hook_function(recipe, code, climb, probe);
  recipe.give_address(recipe.mask(climb.return_address, address_bits));
  follow_frame_records(recipe, climb);
}

NativeFile::NativeFile(const Fd& file, std::string_view path)
    : file_{file}, name_{valid_utf8(base_name(path))} {}

const NativeFrame& NativeFile::frame_at(std::uint64_t offset) {
  auto known = frames_.find(offset);
  if (known == frames_.end()) known = frames_.emplace(offset, describe(offset)).first;
  return known->second;
}

NativeFrame NativeFile::describe(std::uint64_t offset) {
  NativeFrame frame{fmt::format("{}+{:#x}", name_, offset)};
  try {
    const CodeFile& code = file_.code();
    // The call may be the last instruction of its function.
    const std::optional<Address> call = code.image().address_of_code(offset - 1);
    if (!call) return frame;
    frame.name = fmt::format("{}+{:#x}", name_, *call + 1);
    const std::optional<FrameRule> rule = find_frame_rule(code.image(), *call);
    frame.has_frame_record = rule && rule->has_frame_record(code.image().machine());
    if (!functions_) functions_ = code.symbols().functions();
    const auto after = std::ranges::upper_bound(*functions_, *call, {}, &ElfSymbol::address);
    if (after != functions_->begin() && *call - std::prev(after)->address < std::prev(after)->size)
      frame.name = readable_symbol(std::prev(after)->name);
  } catch (const Error&) {
    return frame;  // with what is known so far
  }
  return frame;
}

Frames name_native_stack(const TakenStack& stack,
                         const std::function<const NativeFrame*(std::uint64_t)>& frame_at) {
  Frames frames;
  bool is_whole = !stack.is_cut;
  for (const std::uint64_t address : stack.addresses) {
    const NativeFrame* frame = frame_at(address & ~caller_is_certain);
    if (frame != nullptr && !(frames.empty() && is_made_for_hook(frame->name)))
      frames.push_back(frame->name);
    // What lies beyond is the C library's start-up code.
    if (frame != nullptr && frame->name == "main") return frames;
    if (frame == nullptr || (!frame->has_frame_record && (address & caller_is_certain) == 0)) {
      is_whole = false;
      break;
    }
  }
  if (!is_whole) frames.emplace_back(cut_stack_frame);
  return frames;
}

}  // namespace hookline
