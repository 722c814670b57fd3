// An agent that prints each enter and leave of a function's body, with the function's address.
#include <hookline/instrument.h>

#include <cstdio>

namespace {

namespace code = hookline::code;

hookline_error load(hookline_agent /*agent*/, const char* /*options*/) {
  static const auto* binding = new hookline::Binding{
      code::on_execution(code::Filter{}.tag_is(HOOKLINE_TAG_ROOT))
          .enter([](const code::Event& event) { std::printf("enter %p\n", event.node); })
          .leave([](const code::Event& event) { std::printf("leave %p\n", event.node); })
          .attach()};
  return binding != nullptr ? HOOKLINE_OK : HOOKLINE_ERROR_OUT_OF_MEMORY;
}

}  // namespace

HOOKLINE_AGENT_PLUGIN(load, nullptr);
