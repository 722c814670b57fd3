/* Looks like a Python to the audit library, and prints the PYTHONPATH that it is told. */
#include <stdio.h>
#include <stdlib.h>

void Py_Initialize(void) {
  const char* path = getenv("PYTHONPATH");
  puts(path != NULL ? path : "");
}

int main(void) {
  Py_Initialize();
  return 0;
}
