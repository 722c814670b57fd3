#include "sources/uprobe/stacks/code_map.h"

#include <fcntl.h>
#include <gmock/gmock.h>

namespace hookline {
namespace {

Clock::time_point at_second(int second) { return Clock::time_point{std::chrono::seconds{second}}; }

// One library is seen at 10 s, and another at the same address at 20 s.
CodeMap with_replaced_library(NewCode new_code) {
  CodeMap code;
  for (const int second : {10, 20}) {
    const Mapping mapping{.start = 0x1000,
                          .end = 0x2000,
                          .executable = true,
                          .file = {"0:1", static_cast<std::uint64_t>(second)},
                          .path = second == 10 ? "first" : "second"};
    code.keep_only({mapping}, at_second(second), new_code);
    const Fd empty{open("/dev/null", O_RDONLY | O_CLOEXEC)};
    code.add(mapping.file, std::make_shared<NativeFile>(empty, mapping.path), {mapping});
  }
  return code;
}

std::string frame_at_second(const CodeMap& code, int second) {
  const NativeFrame* frame = code.frame_at(0x1010, at_second(second));
  return frame == nullptr ? "unknown" : frame->name;
}

TEST(CodeMap, AnAddressHasNoNameWhileEitherOfTwoLibrariesMayHaveBeenThere) {
  const CodeMap code = with_replaced_library(NewCode::may_have_run);
  EXPECT_EQ(frame_at_second(code, 10), "first+0x10");
  EXPECT_EQ(frame_at_second(code, 15), "unknown");
  EXPECT_EQ(frame_at_second(code, 25), "second+0x10");
}

TEST(CodeMap, ALibraryThatHasNotRunYetCastsNoDoubt) {
  EXPECT_EQ(frame_at_second(with_replaced_library(NewCode::has_not_run), 15), "first+0x10");
}

}  // namespace
}  // namespace hookline
