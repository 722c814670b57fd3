// Tells hookline of a program: one source, a root for each function, and a section for each node.
#include "sapling.h"

namespace sapling {
namespace {

void require(hookline_error error) {
  if (hookline::code::check(error) != HOOKLINE_OK) throw Error{hookline_code_reason(), 0};
}

// Tags are all that a tool knows of the language.
hookline_tags tags_of(const Node& node) {
  switch (node.kind) {
    case Kind::literal:
    case Kind::variable: return HOOKLINE_TAG_EXPRESSION;
    case Kind::call: return HOOKLINE_TAG_EXPRESSION | HOOKLINE_TAG_CALL;
    case Kind::binary: return HOOKLINE_TAG_EXPRESSION | operation_tag();
    case Kind::block: return 0;
    default: return HOOKLINE_TAG_STATEMENT;
  }
}

// A function's nodes, each after its parent.
struct Outline {
  std::vector<Node*> nodes;
  std::vector<hookline_section_info> infos;

  void add(Node& node, hookline_tags tags, size_t parent_number) {
    nodes.push_back(&node);
    infos.push_back({node.range, tags, nullptr, parent_number});
    const size_t number = infos.size();
    for (Node& child : node.children) add(child, tags_of(child), number);
  }
};

void report_function(hookline_source* source, const std::string& name, Node& body) {
  hookline_root* root = nullptr;
  require(hookline_code_add_root(source, name.c_str(), body.range, false, &root));
  Outline outline;
  outline.add(body, HOOKLINE_TAG_ROOT, 0);
  std::vector<hookline_section*> sections(outline.infos.size());
  require(hookline_code_add_sections(root, outline.infos.data(), sections.size(), sections.data()));
  for (size_t index = 0; index < sections.size(); ++index)
    outline.nodes[index]->section = sections[index];
}

}  // namespace

hookline_tags operation_tag() {
  hookline_tags tag = 0;
  require(hookline_code_declare_tag("operation", &tag));
  return tag;
}

Reported report(Program& program) {
  hookline_source_info info = HOOKLINE_SOURCE_INFO;
  info.name = program.path.c_str();
  info.mime_type = "text/x-sapling";
  info.text = program.text.data();
  info.text_size = program.text.size();

  // This runs on the tool's thread, so it only leaves word. A JIT would find the code that depends
  // on the section; here everything that has been folded is looked at again.
  info.data = &program;
  info.invalidate = [](hookline_section*, void* data) { ++static_cast<Program*>(data)->epoch; };

  hookline_source* source = nullptr;
  require(hookline_code_load_source(&info, &source));
  Reported reported{source, hookline_code_unload_source};
  for (auto& [name, function] : program.functions) {
    if (function.body) report_function(source, name, *function.body);
  }
  return reported;
}

}  // namespace sapling
