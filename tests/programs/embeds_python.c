/* Runs each argument in an interpreter of its own, one after the other. These three are declared
 * here so that the linters need no Python headers. */
void Py_Initialize(void);
int PyRun_SimpleString(const char* code);
int Py_FinalizeEx(void);

int main(int count, char** words) {
  for (int at = 1; at < count; ++at) {
    Py_Initialize();
    if (PyRun_SimpleString(words[at]) != 0 || Py_FinalizeEx() != 0) return 1;
  }
  return 0;
}
