#include "runtimes/cpython/traceback_places.h"

#include <algorithm>

#include "binary/code/frames.h"
#include "binary/code/getters.h"

namespace hookline::cpython {
namespace {

constexpr std::string_view loop_name = "_PyEval_EvalFrameDefault";
constexpr std::uint64_t bytes_of_triple = 24;  // up to 3.11: a type, a value and a traceback

// Other code adds tracebacks too, so a call from elsewhere proves nothing.
bool is_in_loop(CodeFile& code, std::span<const Address> places) {
  return std::ranges::count(code.entries_for(places), code.symbols().exported(loop_name)) != 0;
}

// In a loop that is made of tail calls, the code for errors is a function of its own.
bool is_reached_by_loop(CodeFile& code, std::span<const Address> places) {
  return is_in_loop(code, places) || is_in_loop(code, code.places_with(code.entries_for(places)));
}

[[noreturn]] void refuse_as_inlined() {
  throw NotFound{"the compiler has inlined PyTraceBack_Here"};
}

bool is_straight(const Function& function, const Instruction& instruction) {
  return instruction.flow == Instruction::Flow::goes_on &&
         !function.is_jumped_to(instruction.address);
}

InstructionTest writes_field(const Image& image, std::uint64_t offset, std::uint64_t size) {
  return [=, stack = convention_of(image.machine()).stack](const Instruction& instruction) {
    return std::ranges::any_of(instruction.effects(), [&](const Effect& effect) {
      return effect.into.kind == Operand::Kind::memory && effect.into.base != stack &&
             effect.into.number - offset < size;
    });
  };
}

// Up to 3.11, a copy gets the thread's state, clears the exception there, and reads the frame's
// last instruction, with no branch between.
void find_fetches_in(const Function& function, const Value& pending, Value::Read last_instruction,
                     std::vector<Spot>& copies) {
  const std::optional<Value> current_thread = pending.plus(0 - pending.offset).source();
  std::optional<Address> start;
  bool is_cleared = false;
  function.visit([&](const Visit& visit) {
    if (!is_straight(function, visit.instruction)) start.reset();
    for (const Access& access : visit.accesses) {
      if (access.stored) {
        is_cleared |=
            access.stored == Value::of_number(0) &&
            access.address.distance_from(pending).value_or(bytes_of_triple) < bytes_of_triple;
      } else if (access.address == current_thread) {
        start = visit.instruction.address;
        is_cleared = false;
      } else if (start && is_cleared &&
                 Value::Read{access.address.offset, access.size} == last_instruction) {
        copies.push_back(Spot::at(function, std::exchange(start, {}).value()));
      }
    }
  });
}

TakenException taken_from(const Function& function, Address address, const Value& exception) {
  const Spot spot = Spot::from(function, address, {exception});
  return {spot, spot.translate(exception)};
}

TakenException find_in_function(const Function& function, std::uint64_t offset) {
  const Image& image = function.image();
  const Convention& convention = convention_of(image.machine());
  std::optional<std::pair<Address, Value>> found;
  function.visit([&](const Visit& visit) {
    if (found || visit.instruction.address < function.entry()) return;
    if (visit.instruction.flow == Instruction::Flow::call) {
      const auto callee = callee_of(image, visit.instruction, visit.state).number();
      const std::vector<Value> results =
          callee ? summarise(image, *callee).returned : std::vector<Value>{};
      if (results.size() == 1 && results[0].source().value_or(Value{}).offset == offset)
        found.emplace(visit.instruction.next(), Value::at_start(convention.result));
    }
    for (const Effect& effect : visit.instruction.effects()) {
      const Value address = visit.state.evaluate(effect.left).source().value_or(Value{});
      if (effect.left.kind == Operand::Kind::memory && effect.into.base != no_register &&
          address.offset == offset && address.origin != Value::Origin::zero &&
          !address.distance_from(Value::at_start(convention.stack)))
        found.emplace(visit.instruction.next(), Value::at_start(effect.into.base));
    }
  });
  if (!found || function.is_jumped_to(found->first))
    throw NotFound{"the place where PyTraceBack_Here takes the exception was not found"};
  return taken_from(function, found->first, found->second);
}

// From 3.12, a copy takes the exception, clears its place, and reads its traceback, with no branch
// between. All other code that does these three first tests whether there is an exception.
void find_takes_in(const Function& function, ExceptionFields fields,
                   std::vector<TakenException>& copies) {
  std::optional<Value> taken;
  function.visit([&](const Visit& visit) {
    const Instruction& instruction = visit.instruction;
    if (!is_straight(function, instruction)) taken.reset();
    for (const Access& access : visit.accesses) {
      if (access.stored == Value::of_number(0) && access.address.offset == fields.pending &&
          access.address.origin != Value::Origin::unknown)
        taken = access.address.read();
      if (!taken || access.stored || access.address.distance_from(*taken) != fields.traceback)
        continue;
      const Value traceback = address_used_by(function, instruction.address);
      copies.push_back(
          taken_from(function, instruction.address, traceback.plus(0 - fields.traceback)));
      taken.reset();
    }
  });
}

// What a copy must mention: the type of a traceback, or a function that makes one.
std::vector<Address> find_makers_of_traceback(CodeFile& code, const Function& here) {
  std::vector<Address> makers = code.ways_to(code.symbols().exported("PyTraceBack_Type"));
  const std::vector<Mention> mentions = code.mentions_of(makers);
  for (const Call& call : here.calls()) {
    const auto callee = call.callee.number();
    const auto fragment = callee ? find_fragment(code.image(), *callee) : std::nullopt;
    if (fragment && std::ranges::any_of(mentions, [&](const Mention& mention) {
          return fragment->extent.contains(mention.place);
        }))
      makers.push_back(fragment->extent.start);
  }
  return makers;
}

}  // namespace

std::vector<Spot> find_pending_exceptions(CodeFile& code, const Layout& layout,
                                          const Anchors& anchors, const Value& pending) {
  std::vector<Spot> found;
  if (!is_in_loop(code, code.places_with(anchors.traceback))) {
    const Address loop = code.symbols().exported(loop_name);
    for (const Function* piece : code.owners_or_pieces(
             {&loop, 1}, writes_field(code.image(), pending.offset, bytes_of_triple)))
      find_fetches_in(*piece, pending, layout.last_instruction(), found);
    if (found.empty()) refuse_as_inlined();
  }
  found.push_back(Spot::at_entry(code.exported_function("PyTraceBack_Here")));
  return found;
}

std::vector<TakenException> find_taken_exceptions(CodeFile& code, const Anchors& anchors,
                                                  ExceptionFields fields) {
  const Function& here = code.exported_function("PyTraceBack_Here");
  std::vector<TakenException> found;
  if (!is_reached_by_loop(code, code.places_with(anchors.traceback))) {
    const std::vector<Address> uses = code.places_with(find_makers_of_traceback(code, here));
    for (const Function* user :
         code.owners_or_pieces(uses, writes_field(code.image(), fields.pending, 1))) {
      if (user != &here) find_takes_in(*user, fields, found);
    }
    std::vector<Address> places;
    places.reserve(found.size());
    for (const TakenException& copy : found) places.push_back(copy.spot.address());
    if (!is_reached_by_loop(code, places)) refuse_as_inlined();
  }
  found.push_back(find_in_function(here, fields.pending));
  return found;
}

}  // namespace hookline::cpython
