// Sapling is a small language with a tree-walking interpreter, written to show a runtime's side of
// <hookline/instrument.h>. docs/embedding/tutorial.md walks through it, and tour.sap has all of
// its syntax.
//
//   parser.cpp        text to trees, with the range of each node
//   report.cpp        trees to a source, roots and sections
//   interpreter.cpp   enter and leave, clones, and a fast path that tools invalidate
//   explain.cpp       a tool: a factory, an input filter and typed values
#pragma once

#include <hookline/instrument.h>

#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <variant>

namespace sapling {

enum class Nothing : int64_t {};
using Value = std::variant<Nothing, bool, int64_t, double, const std::string*>;

// hookline::code::execute finds this, so tools get each value with its type and unboxed.
inline hookline_result result_of(const Value& value) {
  return std::visit(
      []<typename Held>(Held held) {
        if constexpr (std::is_same_v<Held, Nothing>) {
          return hookline_void_result();
        } else {
          return hookline::code::result_of(held);
        }
      },
      value);
}

// A fault of the guest's program, at an offset in its text.
struct Error : std::runtime_error {
  Error(const std::string& message, uint32_t at) : runtime_error{message}, offset{at} {}
  uint32_t offset;
};

// clang-format off
enum class Kind {
  literal, variable, binary, call,                                      // expressions
  assign, discard, print, return_, throw_, if_, while_, try_, explain,  // statements
  block
};
// clang-format on

struct Function;

// A copy is a clone. It has the same section, so a tool sees both as one place in the text.
struct Node {
  Kind kind;
  hookline_range range{};
  std::vector<Node> children{};  // in the order in which they run
  hookline_section* section = nullptr;

  Value literal{};
  size_t slot = 0;  // of a variable
  char operation = 0;
  Function* callee = nullptr;
  bool is_constant = false;

  // What the interpreter learns as it runs.
  std::optional<Value> folded{};
  uint64_t folded_in_epoch = 0;
  uint64_t calls = 0;
  std::vector<Node> inlined{};  // empty, or a clone of the callee's body
};

struct Function {
  hookline::Symbol name{""};
  std::optional<Node> body;
  size_t parameters = 0;
  size_t slots = 0;
  bool is_leaf = true;
};

struct Program {
  std::string path;
  std::string text;
  std::map<std::string, Function, std::less<>> functions{};  // the top level is "main"
  std::deque<std::string> strings{};
  std::atomic<uint64_t> epoch{0};  // it moves on whenever a tool comes to a probe or leaves one
};

void parse(Program& program);

// While it lives, tools know the program.
using Reported = std::unique_ptr<hookline_source, hookline_error (*)(hookline_source*)>;
Reported report(Program& program);

// A tag of this language's own, on binary operations.
hookline_tags operation_tag();

struct Statistics {
  uint64_t calls, statements, clones, folds, unfolds;
};
Statistics run(Program& program, hookline_source* source);

// Prints every operation and call on a line, with its operands and its result.
hookline::Binding explain(hookline_source* source, uint32_t line);
std::string to_text(hookline_result result);

}  // namespace sapling
