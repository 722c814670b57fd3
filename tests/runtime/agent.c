/* An agent that answers each greeting with the number in its options. It adds its listener before
 * it checks them, so that a refusal has something to clean up. */
#include <hookline/c_api.h>
#include <stdlib.h>

#include "hooks.h"

static void answer(const hookline_event* event, void* number) {
  const hookline_value value = {.integer =
                                    (intptr_t)number + HOOKLINE_READ(test_greeting, event).mood};
  hookline_set_field(event, "reply", &value);
}

static hookline_error load(hookline_agent agent, const char* text) {
  hookline_listen_options options = HOOKLINE_LISTEN_OPTIONS;
  options.agent = agent;
  const hookline_error error = hookline_bind(HOOKLINE_FIND(test_greeting), answer,
                                             (void*)strtol(text, NULL, 10), &options, NULL);
  return *text == 0 ? HOOKLINE_ERROR_ILLEGAL_ARGUMENT : error;
}

HOOKLINE_AGENT_PLUGIN(load, NULL);
