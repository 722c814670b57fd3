// Fires from a static constructor and a static destructor, with and without exceptions and RTTI.
#include <hookline/registry.h>

#include <cstdio>

HOOKLINE_HOOK(life, stage, (const char*, name));

namespace {

struct Witness {
  const char* name;
  explicit Witness(const char* given) : name{given} { HOOKLINE_FIRE(stage, name); }
  ~Witness() { HOOKLINE_FIRE(stage, name); }
};

const Witness outside{"outside"};
const auto binding = hookline::listen<stage>([](const stage& event) { std::puts(event.name); });
const Witness inside{"inside"};

}  // namespace

int main() { HOOKLINE_FIRE(stage, "main"); }
