// Exceptions leave a scope, which ends, and a span whose end is never reached.
#include <hookline/hook.h>

#include <stdexcept>

namespace {
HOOKLINE_SPAN(app, scoped);
HOOKLINE_SPAN(app, paired);

void work(bool fails) {
  HOOKLINE_SCOPE(scoped);
  const auto token = HOOKLINE_BEGIN(paired);
  if (fails) throw std::runtime_error{"failed"};
  HOOKLINE_END(paired, token);
}
}  // namespace

int main() {
  int failures = 0;
  for (int round = 0; round < 40; ++round) {
    try {
      work(round % 4 == 0);
    } catch (const std::runtime_error&) {
      ++failures;
    }
  }
  return failures == 10 ? 0 : 1;
}
