#include "runtimes/cpython/functions.h"

#include <set>

#include "runtimes/cpython/stacks.h"

namespace hookline::cpython {

const Function& builtin_documented_as(CodeFile& code, std::string_view signature) {
  constexpr Address function_before_text = 16;
  std::set<const Function*> found;
  for (const Address text : code.image().find_bytes(signature)) {
    for (const Address member : code.image().find_pointers_to(text)) {
      const Function* function =
          &code.function_at(code.image().pointer(member - function_before_text));
      // Of two functions with the same code, one may only jump to the other.
      const std::vector<Call> calls = function->calls();
      if (function->instructions().size() <= 2 && calls.size() == 1 && calls[0].callee.number())
        function = &code.function_at(calls[0].callee.offset);
      found.insert(function);
    }
  }
  return code.only({found.begin(), found.end()}, signature.substr(0, signature.find('(')));
}

void find_probes(Finder& finder) {
  std::optional<Layout> layout;
  Anchors anchors;
  finder.attempt({"collection", "cause", "pause", "import", "exception", "lock_wait"}, [&] {
    const Image& image = finder.image();
    CodeFile& code = finder.code();
    anchors = {image.find_bytes("gc: collecting generation %d..."),
               image.find_bytes("import time: self"),
               image.find_bytes("PyCOND_WAIT(gil->cond) failed"),
               code.ways_to(finder.symbols().exported("PyTraceBack_Here"))};
    code.expect({anchors.collector, anchors.import, anchors.lock, anchors.traceback});
    finder.set_version(layout.emplace(code).version());
  });
  if (!layout) return;
  find_collections(finder, *layout, anchors);
  find_imports(finder, *layout, anchors);
  find_exceptions(finder, *layout, anchors);
  find_lock_waits(finder, *layout, anchors);
  find_stacks(finder, *layout);
}

}  // namespace hookline::cpython
