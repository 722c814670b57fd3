/* A library with a copy of the lane, whose hooks count in the program's copy. As a program, it has
 * the library call two names at one address. */
#include <hookline.h>

void call_two_names(void);

#ifdef AS_PROGRAM
int main(void) {
  HOOKLINE_SCOPE(vm_method, hookline_symbol_of("main"));
  call_two_names();
  return 0;
}
#else
void call_two_names(void) {
  static char text[] = "name 0";
  for (; text[5] < '2'; ++text[5]) {
    for (int call = 0; call < 1000; ++call) {
      HOOKLINE_SCOPE(vm_method, hookline_symbol_of(text));
    }
    hookline_retire(text);
  }
}
#endif
