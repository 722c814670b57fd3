/* At a line of input, maps a library as a loader would that is held up after reserving its place.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int count, char** arguments) {
  const int file = count == 2 ? open(arguments[1], O_RDONLY | O_CLOEXEC) : -1;
  const off_t size = lseek(file, 0, SEEK_END);
  if (size < 0 || getchar() == EOF) return 1;
  void* place = mmap(NULL, (size_t)size, PROT_NONE, MAP_PRIVATE, file, 0);
  usleep(30000);
  if (mmap(place, (size_t)size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, 0) != place)
    return 1;
  while (getchar() != EOF) {
  }
  return 0;
}
