#include "sources/eventpipe/throttle_watch.h"

#include "processes/cgroups.h"
#include "support.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

TEST(ThrottleWatch, BlamesALimitOnlyIfThePauseCannotHaveEscapedIt) {
  const auto is_blamed = [](Nanoseconds pause, std::int64_t throttled_periods,
                            Nanoseconds throttled) {
    return was_throttled_throughout(
        {}, {{5, throttled_periods, throttled}, Clock::time_point{500ms}}, pause, 20ms);
  };
  EXPECT_TRUE(is_blamed(450ms, 4, 320ms));
  EXPECT_FALSE(is_blamed(450ms, 1, 320ms));
  EXPECT_FALSE(is_blamed(450ms, 5, 10ms));
  EXPECT_FALSE(is_blamed(22ms, 5, 400ms));  // it may have fitted into one period's quota
}

TEST(CgroupPath, IsFoundInEitherVersion) {
  constexpr std::string_view text = "5:cpuset:/a\n4:cpu,cpuacct:/b:c\n0::/d\n";
  EXPECT_EQ(find_cgroup_path(text, "cpu"), "/b:c");
  EXPECT_EQ(find_cgroup_path(text, ""), "/d");
  EXPECT_EQ(find_cgroup_path(text, "memory"), std::nullopt);
}

}  // namespace
}  // namespace hookline
