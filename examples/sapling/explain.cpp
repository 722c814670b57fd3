// The tool behind `explain LINE;`. It never sees a Node: sections and results are enough.
#include <iostream>
#include <sstream>

#include "sapling.h"

namespace sapling {
namespace {

namespace code = hookline::code;

// One node's listener. A clone gets one of its own, and so its own number.
class Explainer final : public code::NodeListener {
 public:
  Explainer(std::string_view text, int number) : text_{text}, number_{number} {}

  void enter(const code::Event&) override { operands_.emplace_back(); }

  void input(const code::Event& event) override {
    (operands_.back() += event.input_index == 0 ? "" : ", ") += to_text(event.result);
  }

  void leave(const code::Event& event) override {
    std::cout << "node " << number_ << ": " << text_ << " of (" << operands_.back() << ") is "
              << to_text(event.result) << '\n';
    operands_.pop_back();
  }

 private:
  std::string_view text_;
  int number_;
  std::vector<std::string> operands_;  // for each open visit, since a node may recurse
};

}  // namespace

hookline::Binding explain(hookline_source* source, uint32_t line) {
  const auto make_explainer = [nodes = 0](const code::Event& event) mutable {
    const hookline_range range = code::describe(event.section).range;
    const char* text = hookline_code_describe_source(event.source)->text;
    return std::make_unique<Explainer>(std::string_view{text + range.start, text + range.end},
                                       ++nodes);
  };
  return code::on_execution(code::Filter{}
                                .this_source(source)
                                .lines(HOOKLINE_STARTS_IN, {{line, line}})
                                .tag_is(operation_tag() | HOOKLINE_TAG_CALL))
      .inputs(code::Filter{}.tag_is(HOOKLINE_TAG_EXPRESSION))
      .for_each_node(make_explainer)
      .of_the_language()
      .attach();
}

std::string to_text(hookline_result result) {
  switch (result.kind) {
    case HOOKLINE_RESULT_BOOL: return result.value.as_bool ? "true" : "false";
    case HOOKLINE_RESULT_LONG: return std::to_string(result.value.as_long);
    case HOOKLINE_RESULT_DOUBLE: return (std::ostringstream{} << result.value.as_double).str();
    case HOOKLINE_RESULT_OBJECT: return *static_cast<const std::string*>(result.value.as_object);
    case HOOKLINE_RESULT_EXCEPTION: {
      const auto* error = static_cast<const Error*>(result.value.as_exception);
      return std::string{"an error: "} + (error != nullptr ? error->what() : "of the host");
    }
    default: return "nothing";
  }
}

}  // namespace sapling
