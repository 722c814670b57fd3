#include "runtimes/ruby/functions.h"

namespace hookline::ruby {

void find_probes(Finder& finder) {
  using namespace std::string_view_literals;
  std::optional<Layout> layout;
  Anchors anchors;
  std::vector<Address> ways_to_transfer;
  finder.attempt({"switch"}, [&] { ways_to_transfer = find_ways_to_transfer(finder); });
  finder.attempt({"collection", "pause", "cause", "heap", "file", "exception", "overflow"}, [&] {
    const Image& image = finder.image();
    anchors = {image.find_bytes("during_gc != 0\0"sv), image.find_bytes("Exception '%"),
               image.find_bytes("system stack overflow during GC"),
               image.find_bytes("$LOADED_FEATURES\0"sv)};
    if (anchors.raise.empty()) anchors.raise = image.find_bytes("Exception `%");
    finder.code().expect(
        {anchors.pause, anchors.raise, anchors.overflow, anchors.load, ways_to_transfer});
    finder.set_version(layout.emplace(finder.code()).version());
  });
  if (!ways_to_transfer.empty())
    finder.attempt({"switch"}, [&] { find_fibers(finder, ways_to_transfer); });
  if (!layout) return;
  find_collections(finder, *layout, anchors);
  find_loaded_files(finder, *layout, anchors);
  find_exceptions(finder, *layout, anchors);
}

}  // namespace hookline::ruby
