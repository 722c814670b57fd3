/* Uses every macro, flag and field type. Tests compile it both as C and as C++. */
#include <hookline/vm.h>

enum colour { RED, GREEN };

HOOKLINE_HOOK(form, bare);
HOOKLINE_HOOK(form, never_fired, (int, value));
HOOKLINE_HOOK(form, only_tested);
HOOKLINE_HOOK(form, numbers, (int8_t, small), (uint16_t, port), (int, negative), (uint64_t, big),
              (bool, flag), (enum colour, colour, label));
HOOKLINE_HOOK(form, others, reversed, (float, ratio), (double, precise), (void*, address),
              (const char*, text, no_label), (hookline_symbol, symbol), (hookline_amount, bytes));
HOOKLINE_HOOK(form, twelve, hot, (hookline_str, a), (hookline_str, b), (hookline_str, c),
              (hookline_str, d), (hookline_str, e), (int, f, label), (hookline_amount, g));
HOOKLINE_HOOK(form, ask, (int, answer, result));
HOOKLINE_SPAN(form, empty);
HOOKLINE_SPAN(form, request, (hookline_str, path), (int, status, at_end, label));

#ifdef __cplusplus
#define RESULT(variable) variable
#else
#define RESULT(variable) &variable
#endif

static int evaluated;

static int count_evaluation(void) { return -++evaluated; }

int main(void) {
  int answer = 0;
  HOOKLINE_FIRE(form_bare);
  HOOKLINE_FIRE(form_numbers, -8, 65535, count_evaluation(), UINT64_MAX, true, GREEN);
  HOOKLINE_FIRE(form_others, 1.5F, -2.25, &answer, "text", hookline_symbol_of("Foo.bar"),
                hookline_amount_of(-7));
  HOOKLINE_FIRE(form_twelve, hookline_str_of("a"), hookline_str_of("b"), hookline_str_of("c"),
                hookline_str_of("d"), hookline_str_n("even", 1), -6, hookline_amount_of(7));
  HOOKLINE_FIRE(form_ask, RESULT(answer));
  if (HOOKLINE_ENABLED(form_only_tested)) count_evaluation();
  {
    HOOKLINE_SCOPE(form_empty);
    HOOKLINE_SCOPE(vm_method, hookline_symbol_of("main"));
    HOOKLINE_NAMED_SCOPE(request, form_request, hookline_str_of("/scope"));
    request.at_end.status = 200;
  }
  const hookline_token request = HOOKLINE_BEGIN(form_request, hookline_str_of("/token"));
  const hookline_token gc = HOOKLINE_BEGIN(vm_gc, hookline_str_of("young"));
  HOOKLINE_END(form_request, request, 404);
  HOOKLINE_END(vm_gc, gc);
  return evaluated;
}
