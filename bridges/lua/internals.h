// The parts of Lua's private structures that the host reads, as they are from 5.4.4 to 5.4.8.
// Lua's API cannot tell which prototype a closure has, nor where the collector is in its cycle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <lua.hpp>
#include <string_view>

namespace hookline::lua {

static_assert(LUA_VERSION_RELEASE_NUM >= 50404 && LUA_VERSION_RELEASE_NUM <= 50408);
static_assert(sizeof(void*) == 8 && sizeof(lua_Number) <= 8);

struct String {
  void* next;
  uint8_t type, marks, extra, short_size;
  uint32_t hash;
  size_t long_size;
};

// Debug information that was stripped is null.
inline std::string_view text_of(const String* string) {
  if (string == nullptr) return {};
  return {reinterpret_cast<const char*>(string + 1),
          string->type == LUA_TSTRING ? string->short_size : string->long_size};
}

struct Value {
  static constexpr uint8_t lua_closure = 0x46, light_c_function = 0x16, c_closure = 0x66;

  const void* pointer;
  uint8_t tag;

  [[nodiscard]] std::string_view text() const {
    return (tag & 0x0fU) == LUA_TSTRING ? text_of(static_cast<const String*>(pointer)) : "";
  }
};

struct Prototype {
  struct Upvalue {
    const String* name;
    uint8_t is_in_stack, index, kind;
  };
  struct AbsoluteLine {
    int pc, line;
  };
  struct Local {
    const String* name;
    int first_pc, end_pc;
  };

  void* next;
  uint8_t type, marks, parameters, is_vararg, registers;
  int upvalue_count, constant_count, code_size, line_step_count, child_count, local_count,
      absolute_line_count;
  int first_line, last_line;
  const Value* constants;
  const uint32_t* code;
  const Prototype* const* children;
  const Upvalue* upvalues;
  const int8_t* line_steps;
  const AbsoluteLine* absolute_lines;
  const Local* locals;
  const String* chunk_name;
};

struct Closure {
  void* next;
  uint8_t type, marks, upvalue_count;
  void* gray;
  const void* code;  // a Prototype, or a lua_CFunction
};

struct Activation {
  static constexpr uint16_t calls_finalizer = 1U << 7U;

  const Value* function;
  const Value* top;
  const Activation* caller;
  const Activation* next;
  uint64_t continuation[3];
  int transfer;
  int16_t results;
  uint16_t status;

  [[nodiscard]] bool is_lua() const { return function->tag == Value::lua_closure; }

  // A Prototype or a lua_CFunction; null at the bottom of a stack.
  [[nodiscard]] const void* code() const {
    if (function->tag == Value::lua_closure || function->tag == Value::c_closure)
      return static_cast<const Closure*>(function->pointer)->code;
    return function->tag == Value::light_c_function ? function->pointer : nullptr;
  }
};

struct Heap {
  static constexpr uint8_t between_cycles = 8, generational = 1;

  void* allocator[2];
  ptrdiff_t paid_bytes, debt_bytes;
  size_t estimate;
  size_t last_atomic;  // not 0 while generational mode makes do with major collections
  uint64_t strings[2];
  Value registry, nil;
  uint32_t seed;
  uint8_t white, phase, mode;

  [[nodiscard]] ptrdiff_t bytes() const { return paid_bytes + debt_bytes; }
};

struct Coroutine {
  void* next;
  uint8_t type, marks, status, allows_hooks;
  uint16_t activation_count;
  const Value* top;
  const Heap* heap;
  const Activation* activation;
  const void* stack_and_lists[7];
  Activation bottom;
  lua_Hook hook;
  ptrdiff_t error_handler;
  uint32_t c_calls;
  int last_traced_pc, count_interval, count_left;
};

inline Coroutine& inside(lua_State* state) { return *reinterpret_cast<Coroutine*>(state); }

enum class Opcode : uint8_t {
  move = 0,
  load_constant = 3,
  get_upvalue = 9,
  set_upvalue = 10,
  get_upvalue_field = 11,
  get_indexed = 12,
  get_field = 14,
  set_upvalue_field = 15,
  set_indexed = 16,
  set_numbered = 17,
  set_field = 18,
  new_table = 19,
  jump = 56,
  return_values = 70,
  return_one = 72,
  set_list = 78,
  closure = 79,
  extra_argument = 82,
};

struct Instruction {
  uint32_t bits;

  [[nodiscard]] Opcode opcode() const { return static_cast<Opcode>(bits & 0x7fU); }
  [[nodiscard]] uint8_t a() const { return static_cast<uint8_t>(bits >> 7U); }
  [[nodiscard]] uint8_t b() const { return static_cast<uint8_t>(bits >> 16U); }
  [[nodiscard]] uint8_t c() const { return static_cast<uint8_t>(bits >> 24U); }
  [[nodiscard]] bool c_is_constant() const { return (bits & 0x8000U) != 0; }
  [[nodiscard]] int bx() const { return static_cast<int>(bits >> 15U); }
  [[nodiscard]] int jump() const { return static_cast<int>(bits >> 7U) - 0xffffff; }
};

}  // namespace hookline::lua
