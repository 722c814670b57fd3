// Walks the trees. `evaluate` is the one place that enters and leaves sections.
#include <hookline/vm.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "sapling.h"

namespace sapling {
namespace {

constexpr int max_depth = 1500;  // of nodes; 8 MiB of stack holds that in any build
constexpr uint64_t calls_before_inlining = 10;

struct Frame {
  std::vector<Value> slots;
  std::optional<Value> returned{};
};

template <typename Type>
Type as(const Value& value, const Node& node, const char* fault) {
  if (const Type* held = std::get_if<Type>(&value)) return *held;
  throw Error{fault, node.range.start};
}

template <typename Number>
Value operate(const Node& node, Number left, Number right) {
  switch (node.operation) {
    case '<': return left < right;
    case '>': return left > right;
    case '=': return left == right;
    default: break;
  }
  if constexpr (std::is_integral_v<Number>) {
    Number result = 0;
    const bool fails = node.operation == '+'   ? __builtin_add_overflow(left, right, &result)
                       : node.operation == '-' ? __builtin_sub_overflow(left, right, &result)
                       : node.operation == '*' ? __builtin_mul_overflow(left, right, &result)
                                               : right == 0 || (left == INT64_MIN && right == -1);
    if (fails) throw Error{right == 0 ? "division by zero" : "overflow", node.range.start};
    return node.operation == '/' ? left / right : node.operation == '%' ? left % right : result;
  } else {
    return node.operation == '+'   ? left + right
           : node.operation == '-' ? left - right
           : node.operation == '*' ? left * right
           : node.operation == '/' ? left / right
                                   : std::fmod(left, right);
  }
}

double as_real(const Value& value, const Node& node) {
  const auto* whole = std::get_if<int64_t>(&value);
  return whole != nullptr ? static_cast<double>(*whole) : as<double>(value, node, "not a number");
}

bool is_watched_below(const Node& node) {
  return std::any_of(node.children.begin(), node.children.end(), [](const Node& child) {
    return hookline_code_is_instrumented(child.section) || is_watched_below(child);
  });
}

class Interpreter {
 public:
  Interpreter(Program& program, hookline_source* source) : program_{program}, source_{source} {}

  Value invoke(const Function& function, Node& body, std::vector<Value> arguments, int depth) {
    HOOKLINE_SCOPE(hookline::vm::method, function.name);
    ++statistics.calls;
    arguments.resize(function.slots);
    Frame frame{std::move(arguments)};
    return evaluate(body, {frame, nullptr, depth});
  }

  Statistics statistics{};

 private:
  // Where a node runs. The visit is its parent's, which gets the node's value as an input.
  struct Context {
    Frame& frame;
    const hookline_visit* visit;
    int depth;
  };

  // With no tool on the section, this adds a load and a branch. An Error leaves as itself.
  Value evaluate(Node& node, Context outer) {
    if (outer.depth > max_depth) throw Error{"the stack is full", node.range.start};
    return hookline::code::execute<Error>(
        node.section, &node, &outer.frame, outer.visit, [&](const hookline_visit& visit) {
          const Context inner{outer.frame, &visit, outer.depth + 1};
          return node.kind == Kind::block  ? block(node, inner)
                 : node.kind <= Kind::call ? expression(node, inner)
                                           : statement(node, inner);
        });
  }

  Value block(Node& node, Context context) {
    for (Node& child : node.children) {
      if (!context.frame.returned) evaluate(child, context);
    }
    return context.frame.returned.value_or(Value{});
  }

  // A simple statement has the value of its expression, for a tracepoint to show.
  Value statement(Node& node, Context context) {
    const auto child = [&](size_t index) { return evaluate(node.children[index], context); };
    const auto holds = [&] { return as<bool>(child(0), node, "not a comparison"); };
    ++statistics.statements;
    switch (node.kind) {
      case Kind::assign: return context.frame.slots[node.slot] = child(0);
      case Kind::return_: return context.frame.returned.emplace(child(0));
      case Kind::throw_: throw Error{to_text(result_of(child(0))), node.range.start};
      case Kind::print: {
        std::string line = to_text(result_of(child(0)));
        if (node.children.size() > 1) (line += ' ') += to_text(result_of(child(1)));
        std::cout << line << '\n';
        return {};
      }
      case Kind::if_:
        if (const size_t branch = holds() ? 1 : 2; branch < node.children.size()) child(branch);
        return {};
      case Kind::while_:
        while (!context.frame.returned && holds()) child(1);
        return {};
      case Kind::try_: try { child(0);
        } catch (const Error&) {
          child(1);
        }
        return {};
      case Kind::explain: {
        const auto line = static_cast<uint32_t>(as<int64_t>(child(0), node, "not a line"));
        explanation_ = line != 0 ? explain(source_, line) : hookline::Binding{};
        return {};
      }
      default: return child(0);
    }
  }

  Value expression(Node& node, Context context) {
    if (node.kind == Kind::literal) return node.literal;
    if (node.kind == Kind::variable) return context.frame.slots[node.slot];
    if (node.kind == Kind::call) return call(node, context);
    return node.is_constant ? fold(node, context) : binary(node, context);
  }

  Value binary(Node& node, Context context) {
    const Value left = evaluate(node.children[0], context);
    const Value right = evaluate(node.children[1], context);
    if (std::holds_alternative<int64_t>(left) && std::holds_alternative<int64_t>(right))
      return operate(node, std::get<int64_t>(left), std::get<int64_t>(right));
    return operate(node, as_real(left, node), as_real(right, node));
  }

  // The fast path skips the children, and their probes with them. So it is taken only while no tool
  // is on any of those. The epoch is read first: a tool that comes after the check then moves it.
  Value fold(Node& node, Context context) {
    const uint64_t epoch = program_.epoch;
    if (node.folded && node.folded_in_epoch == epoch) return *node.folded;
    if (std::exchange(node.folded, std::nullopt)) ++statistics.unfolds;
    const Value value = binary(node, context);
    if (!is_watched_below(node)) {
      node.folded = value;
      node.folded_in_epoch = epoch;
      ++statistics.folds;
    }
    return value;
  }

  // A hot call of a leaf gets a clone of the body. Tools need not be told: the clone has the same
  // sections. It lives as long as the source does; one that was freed earlier would need
  // hookline_code_forget_node.
  Value call(Node& node, Context context) {
    Function& callee = *node.callee;
    if (!callee.body) throw Error{"there is no such function", node.range.start};
    if (node.children.size() != callee.parameters)
      throw Error{"wrong number of arguments", node.range.start};
    std::vector<Value> arguments;
    arguments.reserve(callee.slots);
    for (Node& argument : node.children) arguments.push_back(evaluate(argument, context));
    if (++node.calls == calls_before_inlining && callee.is_leaf) {
      node.inlined.push_back(*callee.body);
      ++statistics.clones;
    }
    Node& body = node.inlined.empty() ? *callee.body : node.inlined[0];
    return invoke(callee, body, std::move(arguments), context.depth);
  }

  Program& program_;
  hookline_source* source_;
  hookline::Binding explanation_;
};

}  // namespace

Statistics run(Program& program, hookline_source* source) {
  hookline::code::check(hookline_code_source_runs(source));
  Interpreter interpreter{program, source};
  Function& main = program.functions.at("main");
  interpreter.invoke(main, *main.body, {}, 0);
  return interpreter.statistics;
}

}  // namespace sapling
