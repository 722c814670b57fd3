#include "runtimes/cpython/functions.h"

namespace hookline::cpython {

void find_probes(Finder& finder) {
  std::optional<Layout> layout;
  Anchors anchors;
  finder.attempt({"collection", "pause", "import", "exception", "lock_wait"}, [&] {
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
}

}  // namespace hookline::cpython
