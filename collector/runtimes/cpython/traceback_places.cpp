#include "runtimes/cpython/traceback_places.h"

#include <algorithm>

#include "binary/code/frames.h"
#include "binary/code/getters.h"

namespace hookline::cpython {
namespace {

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

// A copy takes the exception, clears its place, and reads its traceback, with no branch between.
// All other code that does these three first tests whether there is an exception.
void find_copies_in(const Function& function, ExceptionFields fields,
                    std::vector<TakenException>& copies) {
  std::optional<Value> taken;
  function.visit([&](const Visit& visit) {
    const Instruction& instruction = visit.instruction;
    if (instruction.flow != Instruction::Flow::goes_on ||
        function.is_jumped_to(instruction.address))
      taken.reset();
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

std::vector<TakenException> find_copies(CodeFile& code, const Function& here,
                                        ExceptionFields fields) {
  const auto clears_exception = [&](const Instruction& instruction) {
    return std::ranges::any_of(instruction.effects(), [&](const Effect& effect) {
      return effect.into.kind == Operand::Kind::memory && effect.into.number == fields.pending;
    });
  };
  std::vector<TakenException> copies;
  for (const Function* user :
       code.users_or_pieces(find_makers_of_traceback(code, here), clears_exception)) {
    if (user != &here) find_copies_in(*user, fields, copies);
  }
  return copies;
}

bool has_any_in_loop(const CodeFile& code, std::span<const Address> places) {
  const auto entry = code.symbols().find_export("_PyEval_EvalFrameDefault");
  const auto loop = entry ? find_fragment(code.image(), *entry) : std::nullopt;
  return loop &&
         std::ranges::any_of(places, [&](Address place) { return loop->extent.contains(place); });
}

// The loop may be in several parts or functions. Besides it, only C code's way to add a frame calls
// PyTraceBack_Here.
void require_use_by_loop(CodeFile& code, std::span<const Address> uses) {
  const auto entry = code.symbols().find_export("_PyTraceback_Add");
  const Function* from_c = entry ? &code.function_at(*entry) : nullptr;
  if (std::ranges::all_of(
          uses, [from_c](Address use) { return from_c != nullptr && from_c->contains(use); }))
    throw NotFound{"the compiler has inlined PyTraceBack_Here"};
}

}  // namespace

Spot find_start_of_traceback(CodeFile& code, const Anchors& anchors) {
  require_use_by_loop(code, code.places_with(anchors.traceback));
  return Spot::at_entry(code.exported_function("PyTraceBack_Here"));
}

std::vector<TakenException> find_taken_exceptions(CodeFile& code, const Anchors& anchors,
                                                  ExceptionFields fields) {
  const Function& here = code.exported_function("PyTraceBack_Here");
  std::vector<Address> uses = code.places_with(anchors.traceback);
  std::vector<TakenException> found;
  if (!has_any_in_loop(code, uses)) found = find_copies(code, here, fields);
  for (const TakenException& copy : found) uses.push_back(copy.spot.address());
  require_use_by_loop(code, uses);
  found.push_back(find_in_function(here, fields.pending));
  return found;
}

}  // namespace hookline::cpython
