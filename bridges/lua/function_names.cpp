// Lua names a function by how it was called, so one function has many names and, after a tail
// call, none. This reads the bytecode once instead, and follows each new closure and table to the
// variable or field that first receives it.
#include "function_names.h"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace hookline::lua {
namespace {

// An index into the places. The first is for all that is not followed.
using PlaceId = uint32_t;
constexpr PlaceId unknown_place = 0;

struct Place {
  enum Kind { unknown, homeless, constant, environment, module, local, field };

  Kind kind = unknown;
  std::string_view key{};
  PlaceId owner = unknown_place;        // of a field
  PlaceId also_stored = unknown_place;  // the first field that a local was copied to
};

class Namer {
 public:
  explicit Namer(const Origin& origin) : origin_{origin} {
    places_.reserve(32);
    places_.emplace_back();
    definitions_.reserve(8);
  }

  std::vector<NamedPrototype> name_all(const Prototype& chunk) {
    std::vector<PlaceId> upvalues(static_cast<size_t>(chunk.upvalue_count));
    for (size_t index = 0; index < upvalues.size(); ++index) {
      const std::string_view name = text_of(chunk.upvalues[index].name);
      const bool is_environment = name == "_ENV" || (name.empty() && chunk.first_line == 0);
      upvalues[index] = add({is_environment ? Place::environment : Place::local, name});
    }
    definitions_.push_back({&chunk, unknown_place});
    read(chunk, upvalues);

    std::vector<NamedPrototype> named;
    named.reserve(definitions_.size());
    std::vector<bool> is_ambiguous;
    std::unordered_map<std::string, int> uses;
    for (const auto& [prototype, place] : definitions_) {
      const PlaceId exported = places_[place].also_stored;
      const PlaceId home = root_of(exported) == Place::module ? exported : place;
      const Place::Kind root = root_of(home);
      named.push_back({prototype, path_of(home, takes_self(*prototype))});
      is_ambiguous.push_back(root == Place::local
                                 ? !origin_.is_main_script
                                 : root != Place::environment && root != Place::module);
      if (definitions_.size() > 2) ++uses[named.back().name];
    }
    for (size_t index = 0; index < named.size(); ++index) {
      auto& [prototype, name] = named[index];
      if (prototype->first_line == 0) {
        name.assign("main chunk (").append(origin_.file).append(")");
      } else if (name.empty()) {
        name = position_of(*prototype);
      } else if (is_ambiguous[index] || (!uses.empty() && uses[name] > 1)) {
        name.append(" (").append(position_of(*prototype)).append(")");
      }
    }
    return named;
  }

 private:
  struct Definition {
    const Prototype* prototype;
    PlaceId place;
  };

  // What is known at one instruction of a function.
  struct Scope {
    const Prototype& function;
    const std::vector<PlaceId>& upvalues;
    std::array<PlaceId, 256> registers{};
    std::vector<int> local_ends{};  // the active locals hold the lowest registers
    int next_local = 0;

    // Precompiled code may hold any index.
    [[nodiscard]] PlaceId upvalue(size_t index) const {
      return index < upvalues.size() ? upvalues[index] : unknown_place;
    }
    [[nodiscard]] std::string_view constant(int index) const {
      return index < function.constant_count ? function.constants[index].text() : "";
    }
  };

  // `t.a.a.a` may go on for ever, and `t.a = t` is a circle.
  static constexpr int longest_path = 8;

  static bool takes_self(const Prototype& function) {
    return function.parameters > 0 && function.local_count > 0 &&
           text_of(function.locals[0].name) == "self";
  }

  [[nodiscard]] std::string position_of(const Prototype& function) const {
    return std::string{origin_.file}.append(":").append(std::to_string(function.first_line));
  }

  [[nodiscard]] Place::Kind root_of(PlaceId id) const {
    for (int step = 0; step < longest_path && places_[id].kind == Place::field; ++step)
      id = places_[id].owner;
    return places_[id].kind;
  }

  [[nodiscard]] std::string path_of(PlaceId id, bool is_method, int depth = 0) const {
    const Place& place = places_[id];
    if (place.kind == Place::local || place.kind == Place::module) return std::string{place.key};
    if (place.kind != Place::field || depth == longest_path) return {};
    std::string path = path_of(place.owner, false, depth + 1);
    if (!path.empty()) path += is_method ? ':' : '.';
    return path.append(place.key);
  }

  PlaceId add(const Place& place) {
    places_.push_back(place);
    return static_cast<PlaceId>(places_.size() - 1);
  }

  PlaceId field_of(PlaceId owner, std::string_view key) {
    return key.empty() ? unknown_place : add({Place::field, key, owner});
  }

  [[nodiscard]] std::string_view key_in(PlaceId id) const {
    return places_[id].kind == Place::constant ? places_[id].key : "";
  }

  void store(PlaceId value, PlaceId destination) {
    Place& place = places_[value];
    if (place.kind == Place::homeless) {
      place = places_[destination];
    } else if (place.kind == Place::local && place.also_stored == unknown_place &&
               places_[destination].kind == Place::field) {
      place.also_stored = destination;
    }
  }

  void store_field(const Scope& scope, Instruction at, PlaceId owner, std::string_view key) {
    if (!at.c_is_constant()) store(scope.registers[at.c()], field_of(owner, key));
  }

  void write(Scope& scope, uint8_t target, PlaceId value) {
    if (target < scope.local_ends.size()) return store(value, scope.registers[target]);
    scope.registers[target] = value;
  }

  void follow_locals(Scope& scope, int pc) {
    while (true) {
      while (!scope.local_ends.empty() && scope.local_ends.back() <= pc)
        scope.local_ends.pop_back();
      if (scope.next_local == scope.function.local_count) return;
      const Prototype::Local& local = scope.function.locals[scope.next_local];
      if (local.first_pc > pc || scope.local_ends.size() == scope.registers.size()) return;
      PlaceId& held = scope.registers[scope.local_ends.size()];
      if (places_[held].kind != Place::homeless) held = add({});
      const std::string_view name = text_of(local.name);
      places_[held] = {name == "_ENV" ? Place::environment : Place::local, name};
      scope.local_ends.push_back(local.end_pc);
      ++scope.next_local;
    }
  }

  void define(Scope& scope, Instruction at) {
    if (at.bx() >= scope.function.child_count) return;
    const Prototype& child = *scope.function.children[at.bx()];
    const PlaceId place = add({Place::homeless});
    write(scope, at.a(), place);
    definitions_.push_back({&child, place});
    if (child.child_count == 0) return;
    std::vector<PlaceId> upvalues;
    for (int index = 0; index < child.upvalue_count; ++index) {
      const Prototype::Upvalue& upvalue = child.upvalues[index];
      upvalues.push_back(upvalue.is_in_stack != 0 ? scope.registers[upvalue.index]
                                                  : scope.upvalue(upvalue.index));
    }
    read(child, upvalues);
  }

  void name_module(PlaceId returned) {
    const Place::Kind kind = places_[returned].kind;
    if (!origin_.module.empty() && (kind == Place::local || kind == Place::homeless))
      places_[returned] = {Place::module, origin_.module};
  }

  void follow(Scope& scope, Instruction at) {
    const auto& registers = scope.registers;
    switch (at.opcode()) {
      case Opcode::move: return write(scope, at.a(), registers[at.b()]);
      case Opcode::load_constant:
        return write(scope, at.a(), add({Place::constant, scope.constant(at.bx())}));
      case Opcode::get_upvalue: return write(scope, at.a(), scope.upvalue(at.b()));
      case Opcode::get_upvalue_field:
        return write(scope, at.a(), field_of(scope.upvalue(at.b()), scope.constant(at.c())));
      case Opcode::get_indexed:
        return write(scope, at.a(), field_of(registers[at.b()], key_in(registers[at.c()])));
      case Opcode::get_field:
        return write(scope, at.a(), field_of(registers[at.b()], scope.constant(at.c())));
      case Opcode::set_upvalue: return store(registers[at.a()], scope.upvalue(at.b()));
      case Opcode::set_upvalue_field:
        return store_field(scope, at, scope.upvalue(at.a()), scope.constant(at.b()));
      case Opcode::set_indexed:
        return store_field(scope, at, registers[at.a()], key_in(registers[at.b()]));
      case Opcode::set_field:
        return store_field(scope, at, registers[at.a()], scope.constant(at.b()));
      case Opcode::new_table: return write(scope, at.a(), add({Place::homeless}));
      case Opcode::closure: return define(scope, at);
      case Opcode::return_values:
        if (scope.function.first_line == 0 && at.b() == 2) name_module(registers[at.a()]);
        return;
      case Opcode::set_numbered:
      case Opcode::set_list:
      case Opcode::jump:
      case Opcode::extra_argument: return;
      default: return write(scope, at.a(), unknown_place);
    }
  }

  void read(const Prototype& function, const std::vector<PlaceId>& upvalues) {
    if (function.child_count == 0) return;
    Scope scope{function, upvalues};
    for (int pc = 0; pc < function.code_size; ++pc) {
      follow_locals(scope, pc);
      follow(scope, Instruction{function.code[pc]});
    }
  }

  const Origin& origin_;
  std::vector<Place> places_;
  std::vector<Definition> definitions_;
};

}  // namespace

std::vector<NamedPrototype> name_functions(const Prototype& chunk, const Origin& origin) {
  return Namer{origin}.name_all(chunk);
}

}  // namespace hookline::lua
