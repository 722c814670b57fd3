// Recursive descent. All that instrumentation asks of a parser is the range of each node.
#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "sapling.h"

namespace sapling {
namespace {

constexpr int max_nesting = 200;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

class Parser {
 public:
  explicit Parser(Program& program) : program_{program}, text_{program.text} { advance(); }

  void parse() {
    Scope top{&function_named("main")};
    Node body{Kind::block, {0, static_cast<uint32_t>(text_.size())}};
    top.function->body = body;  // so that no `def` takes its name
    while (!token_.empty()) {
      token_ == "def" ? definition() : body.children.push_back(statement(top, 0));
    }
    top.define(std::move(body));
  }

 private:
  struct Scope {
    Function* function;
    std::map<std::string_view, size_t> slots{};

    size_t slot_of(std::string_view name) {
      return slots.emplace(name, slots.size()).first->second;
    }
    void define(Node body) const {
      function->body = std::move(body);
      function->slots = slots.size();
    }
  };

  void definition() {
    const uint32_t start = start_;
    expect("def");
    Scope scope{&function_named(name())};
    if (scope.function->body) throw Error{"that function is defined already", start};
    list([&] { scope.slot_of(name()); });
    scope.function->parameters = scope.slots.size();
    Node body = block(scope, 0);
    body.range.start = start;
    scope.define(std::move(body));
  }

  Node block(Scope& scope, int depth) {
    Node node = begin(Kind::block, depth);
    expect("{");
    while (!accept("}")) node.children.push_back(statement(scope, depth + 1));
    return end(std::move(node));
  }

  Node statement(Scope& scope, int depth) {
    static const std::map<std::string_view, Kind> keywords{
        {"let", Kind::assign},      {"print", Kind::print}, {"return", Kind::return_},
        {"throw", Kind::throw_},    {"if", Kind::if_},      {"while", Kind::while_},
        {"explain", Kind::explain}, {"try", Kind::try_}};
    const auto keyword = keywords.find(token_);
    Node node = begin(keyword != keywords.end() ? keyword->second : Kind::discard, depth);
    if (node.kind != Kind::discard) advance();
    if (node.kind == Kind::assign) {
      node.slot = scope.slot_of(name());
      expect("=");
    }
    node.children.push_back(node.kind == Kind::try_ ? block(scope, depth)
                                                    : expression(scope, depth));
    if (node.kind == Kind::try_) expect("catch");
    if (node.kind == Kind::if_ || node.kind == Kind::while_ || node.kind == Kind::try_) {
      node.children.push_back(block(scope, depth));
      if (node.kind == Kind::if_ && accept("else")) node.children.push_back(block(scope, depth));
    } else {
      if (node.kind == Kind::print && accept(","))
        node.children.push_back(expression(scope, depth));
      expect(";");
    }
    return end(std::move(node));
  }

  // The operations of each level bind more tightly than those of the one before.
  Node expression(Scope& scope, int depth, size_t level = 0) {
    constexpr std::array<std::string_view, 3> levels{"<>=", "+-", "*/%"};
    if (level == levels.size()) return operand(scope, depth);
    const uint32_t start = start_;
    Node left = expression(scope, depth, level + 1);
    while (!token_.empty() && token_ != "=" &&
           levels.at(level).find(token_[0]) != std::string_view::npos) {
      Node node = begin(Kind::binary, ++depth);
      node.range.start = start;
      node.operation = advance()[0];
      node.children.push_back(std::move(left));
      node.children.push_back(expression(scope, depth, level + 1));
      node.is_constant = node.children[0].is_constant && node.children[1].is_constant;
      left = end(std::move(node));
    }
    return left;
  }

  Node operand(Scope& scope, int depth) {
    Node node = begin(Kind::literal, depth);
    if (accept("(")) {
      node = expression(scope, depth + 1);
      expect(")");
      return node;
    }
    if (token_.starts_with('"') || (!token_.empty() && is_digit(token_[0]))) {
      node.literal = literal();
      node.is_constant = true;
    } else if (const std::string_view word = name(); token_ == "(") {
      node.kind = Kind::call;
      node.callee = &function_named(word);
      scope.function->is_leaf = false;
      list([&] { node.children.push_back(expression(scope, depth + 1)); });
    } else {
      node.kind = Kind::variable;
      node.slot = scope.slot_of(word);
    }
    return end(std::move(node));
  }

  Value literal() {
    if (token_[0] == '"') {
      const std::string_view quoted = advance();
      return &program_.strings.emplace_back(quoted.substr(1, quoted.size() - 2));
    }
    return token_.find('.') != std::string_view::npos ? number<double>() : number<int64_t>();
  }

  template <typename Number>
  Value number() {
    Number value{};
    const char* last = token_.data() + token_.size();
    const auto [rest, error] = std::from_chars(token_.data(), last, value);
    if (error != std::errc{} || rest != last) throw Error{"bad number", start_};
    advance();
    return value;
  }

  template <typename Item>
  void list(Item item) {
    expect("(");
    for (bool is_first = true; !accept(")"); is_first = false) {
      if (!is_first) expect(",");
      item();
    }
  }

  Function& function_named(std::string_view name) {
    Function& function = program_.functions[std::string{name}];
    function.name = hookline::intern(name);
    return function;
  }

  [[nodiscard]] Node begin(Kind kind, int depth) const {
    if (depth > max_nesting) throw Error{"the program nests too deeply", start_};
    return {kind, {start_, start_}};
  }
  [[nodiscard]] Node end(Node node) const {
    node.range.end = previous_end_;
    return node;
  }

  std::string_view name() {
    if (token_.empty() || !is_in_word(token_[0])) throw Error{"expected a name", start_};
    return advance();
  }
  bool accept(std::string_view token) { return token_ == token && !advance().empty(); }
  void expect(std::string_view token) {
    if (!accept(token)) throw Error{std::string{"expected "}.append(token), start_};
  }

  // Returns the token that it leaves. The one at the end of the text is empty.
  std::string_view advance() {
    previous_end_ = start_ + static_cast<uint32_t>(token_.size());
    std::string_view rest = text_.substr(previous_end_);
    while (!rest.empty() && std::string_view{" \t\r\n#"}.find(rest[0]) != std::string_view::npos)
      rest.remove_prefix(rest[0] == '#' ? std::min(rest.find('\n'), rest.size()) : 1);
    start_ = static_cast<uint32_t>(text_.size() - rest.size());
    size_t size = rest.starts_with("==") ? 2 : 1;
    if (rest.starts_with('"')) {
      size = rest.find('"', 1);
      if (size++ == std::string_view::npos) throw Error{"the string never ends", start_};
    } else if (!rest.empty() && is_in_word(rest[0])) {
      while (size < rest.size() && is_in_word(rest[size])) ++size;
    }
    return std::exchange(token_, rest.substr(0, size));
  }

  Program& program_;
  std::string_view text_;
  std::string_view token_;
  uint32_t start_ = 0;
  uint32_t previous_end_ = 0;
};

}  // namespace

void parse(Program& program) { Parser{program}.parse(); }

}  // namespace sapling
