/* Holds the program that it is linked into before main, until one byte comes. */
#include <unistd.h>

__attribute__((constructor)) static void wait_for_a_byte(void) {
  char byte = 0;
  if (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) != 1) _exit(1);
}
