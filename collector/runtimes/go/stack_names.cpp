#include "runtimes/go/stack_names.h"

#include <deque>

#include "base/text.h"

namespace hookline::go {
namespace {

// A wrapper is shown where it is itself the code that failed.
bool shows_wrapper_above(std::string_view callee) {
  return callee == "runtime.gopanic" || callee == "runtime.sigpanic" ||
         callee == "runtime.panicwrap";
}

}  // namespace

const CodePlace& StackNames::place_at(Address address) {
  if (const auto known = places_.find(address); known != places_.end()) return known->second;
  const Image& image = file_.code().image();
  if (!table_) table_.emplace(image, version_.emplace(image));
  return places_[address] = table_->place_of(address);
}

bool StackNames::add_frames(const TakenStack& stack, Frames& frames) {
  std::deque<Address> addresses{stack.addresses.begin(), stack.addresses.end()};
  std::string callee;
  std::optional<Address> top_of_stack;
  for (bool is_first = true; !addresses.empty(); is_first = false) {
    const Address address = addresses.front();
    addresses.pop_front();
    if ((address & top_of_stack_mark) != 0) {
      top_of_stack = address - top_of_stack_mark;
      continue;
    }
    // A return address lies after its call, but that of a fault is the instruction itself.
    const bool is_fault = callee == "runtime.sigpanic";
    const CodePlace& place = place_at(is_fault ? address : address - 1);
    for (const SourcePlace& source : place.sources) {
      if (!source.is_wrapper || shows_wrapper_above(callee))
        frames.push_back(valid_utf8(spell_frame(source.function, source.file, source.line)));
      callee = source.function;
    }
    // What ran on the thread's own stack is the same for every pause.
    if (callee == "runtime.systemstack") frames.clear();
    if (callee == "runtime.goexit") return true;
    if (!place.has_frame && !is_first) {
      if (!is_fault || !top_of_stack) return false;
      addresses.push_front(*top_of_stack);
    }
    top_of_stack.reset();
  }
  return false;
}

Frames StackNames::name(const TakenStack& stack) {
  Frames frames;
  bool is_whole = false;
  try {
    is_whole = add_frames(stack, frames);
  } catch (const Error&) {
    is_whole = false;
  }
  if (!is_whole) frames.emplace_back(cut_stack_frame);
  return frames;
}

}  // namespace hookline::go
