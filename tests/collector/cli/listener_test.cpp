// The forms of --listen.
#include "cli/serve/listener.h"

#include "support.h"

namespace hookline {
namespace {

using testing::HasSubstr;

TEST(ListenAddress, TakesEachFormAndRefusesTheRest) {
  EXPECT_EQ(parse_listen_address("9000"), (ListenAddress{"127.0.0.1", "9000"}));
  EXPECT_EQ(parse_listen_address(":9000"), (ListenAddress{"", "9000"}));
  EXPECT_EQ(parse_listen_address("[::1]:9000"), (ListenAddress{"::1", "9000"}));
  EXPECT_EQ(parse_listen_address("[10.0.0.1]:9000"), (ListenAddress{"10.0.0.1", "9000"}));
  for (const char* text : {"", "localhost", "[]:1", "[::1]", "http://a:1", "a:-1", "a:65536"})
    EXPECT_THAT(error_of([text] { parse_listen_address(text); }), HasSubstr("not an address"));
}

}  // namespace
}  // namespace hookline
