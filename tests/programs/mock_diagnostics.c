/* Passes for a .NET program that was published as a single file, and sends what a test gives it.
 * Like the runtime, it sends with calls that block. Build it with -rdynamic.
 *
 *   mock_diagnostics FOLDER START ENDING
 *
 * It answers a command to start with the file START, and one to stop with ENDING. If that is empty,
 * the stream stays open. For each line "FILE TIMES" it sends that file, and prints how often it
 * could.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int g_dacTable; /* NOLINT(readability-identifier-naming): the runtime's name */

static int stream = -1;
static char bytes[1 << 21];

static void end_stream(void) {
  if (stream >= 0) close(stream);
  stream = -1;
}

static size_t load(const char* path) {
  const int file = open(path, O_RDONLY);
  const ssize_t size = read(file, bytes, sizeof bytes);
  if (size < 0) abort();
  close(file);
  return (size_t)size;
}

static int send_loaded(size_t size) {
  for (size_t done = 0; done < size && stream >= 0;) {
    const ssize_t sent = send(stream, bytes + done, size - done, MSG_NOSIGNAL);
    if (sent < 0) end_stream();
    done += (size_t)sent;
  }
  return stream >= 0;
}

static void finish(const char* ending) {
  const size_t size = load(ending);
  if (size != 0 && send_loaded(size)) end_stream();
}

static void take_call(int listener, const char* start, const char* ending) {
  enum { COMMAND_IN_MESSAGE = 17, STOP = 1 };
  const int caller = accept(listener, NULL, NULL);
  char message[512];
  const ssize_t size = read(caller, message, sizeof message);
  if (size > COMMAND_IN_MESSAGE && message[COMMAND_IN_MESSAGE] != STOP) {
    end_stream();
    stream = caller;
    send_loaded(load(start));
    return;
  }
  if (size > 0) finish(ending);
  close(caller);
}

int main(int count, char** words) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (count != 4 ||
      snprintf(address.sun_path, sizeof address.sun_path, "%s/dotnet-diagnostic-%d-0-socket",
               words[1], getpid()) < 0 ||
      bind(listener, (struct sockaddr*)&address, sizeof address) != 0 || listen(listener, 8) != 0)
    return 64;
  dprintf(STDOUT_FILENO, "ready\n");
  struct pollfd inputs[] = {{listener, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
  while (poll(inputs, 2, -1) > 0) {
    if (inputs[0].revents != 0) take_call(listener, words[2], words[3]);
    if (inputs[1].revents == 0) continue;
    char line[512];
    if (fgets(line, sizeof line, stdin) == NULL) break;
    char* times = line;
    const size_t size = load(strsep(&times, " "));
    const long wanted = strtol(times, NULL, 10);
    long done = 0;
    while (done < wanted && send_loaded(size)) ++done;
    dprintf(STDOUT_FILENO, "%ld\n", done);
  }
  finish(words[3]);
}
