#include "runtimes/go/stack_names.h"

#include <hookline_bpf/abi.h>

#include <deque>

#include "base/text.h"

namespace hookline::go {
namespace {

// A wrapper is shown where it is itself the code that failed.
bool shows_wrapper_above(std::string_view callee) {
  return callee == "runtime.gopanic" || callee == "runtime.sigpanic" ||
         callee == "runtime.panicwrap";
}

// A file's table is untrusted, and can have hundreds of long names at each address.
constexpr size_t max_bytes_of_stack = 128 << 10;
constexpr size_t max_bytes_of_places = 4 << 20;
constexpr size_t overhead_of_frame = 32;

}  // namespace

const CodePlace& StackNames::place_at(Address address) {
  if (const auto known = places_.find(address); known != places_.end()) return known->second;
  const Image& image = file_.code().image();
  if (!table_) table_.emplace(image, version_.emplace(image));
  if (bytes_of_places_ > max_bytes_of_places) {
    places_.clear();
    bytes_of_places_ = 0;
  }
  CodePlace place = table_->place_of(address);
  for (SourcePlace& source : place.sources) {
    source.function = shorten(valid_utf8(source.function), HL_MAX_TEXT);
    source.file = shorten(valid_utf8(source.file), HL_MAX_TEXT);
    bytes_of_places_ += sizeof source + source.function.size() + source.file.size();
  }
  return places_[address] = std::move(place);
}

bool StackNames::add_frames(const TakenStack& stack, Frames& frames) {
  std::deque<Address> addresses{stack.addresses.begin(), stack.addresses.end()};
  std::string callee;
  size_t bytes = 0;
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
      if (!source.is_wrapper || shows_wrapper_above(callee)) {
        std::string frame = spell_frame(source.function, source.file, source.line);
        bytes += frame.size() + overhead_of_frame;
        if (bytes > max_bytes_of_stack) return false;
        frames.push_back(std::move(frame));
      }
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
