#include "launch/child.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/text.h"
#include "launch/audit/passing.h"

namespace hookline {
namespace {

constexpr const char* usual_folders = "/bin:/usr/bin";

struct Failure {
  enum Step : int { changing_user, executing } step;
  int error_number;
};

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool become(const User& user) {
  if (user.id == geteuid() && user.group == getegid()) return true;
  return setgroups(user.groups.size(), user.groups.data()) == 0 &&
         setresgid(user.group, user.group, user.group) == 0 &&
         setresuid(user.id, user.id, user.id) == 0;
}

// Any child takes a page fault, which is added to its parent's account when the parent waits for
// it. A parent that ignores SIGCHLD keeps no such account.
bool has_reaped_children(int pid) {
  constexpr size_t max_bytes = 4096;
  constexpr size_t faults_of_children = 8;  // counted from the field after the name
  constexpr size_t ignored_signals = 30;
  const std::string stat = read_start(fmt::format("/proc/{}/stat", pid), max_bytes).value_or("");
  const auto fields = split(trim(std::string_view{stat}.substr(stat.rfind(')') + 1)), ' ');
  if (fields.size() <= ignored_signals) return true;
  const auto ignored = parse_integer<std::uint64_t>(fields[ignored_signals]);
  return fields[faults_of_children] != "0" || !ignored || (*ignored >> (SIGCHLD - 1) & 1U) != 0;
}

[[noreturn]] void report_and_exit(int channel, Failure::Step step) {
  const Failure failure{step, errno};
  send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
  _exit(127);
}

}  // namespace

CannotRun::CannotRun(const std::string& program, int error_number)
    : Error{"cannot run {}: {}; {}", program, reason(error_number),
            error_number == ENOENT
                ? "check its name, its interpreter and PATH"
                : "check that it is an executable file for the user who runs it"},
      exit_status_{error_number == ENOENT ? 127 : 126} {}

std::optional<std::string> find_program(const std::string& name, const Environment& environment) {
  if (name.find('/') != std::string::npos) return name;
  const std::string folders = environment.get("PATH");
  for (const std::string_view folder :
       split(folders.empty() ? std::string_view{usual_folders} : folders, ':')) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (access(path.c_str(), X_OK) == 0 && open_regular(path)) return path;
  }
  return std::nullopt;
}

Child::Child(std::vector<std::string> words, const Environment& environment,
             const std::optional<User>& user, const sigset_t& signal_mask)
    : program_{words.at(0)} {
  std::vector<std::string> entries = environment.entries();
  const std::vector<char*> word_pointers = pointers_to(words);
  const std::vector<char*> entry_pointers = pointers_to(entries);
  std::vector<char*> room(hl_room_for_copy(entry_pointers.data()));
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error{"cannot open a socket pair: {}", reason(errno)};
  }
  channel_ = Fd{ends[0]};
  const Fd childs_end{ends[1]};

  // An ignored SIGCHLD would lose the exit status. The command still inherits what we did.
  const auto on_child = std::signal(SIGCHLD, SIG_DFL);
  pid_ = fork();
  if (pid_ < 0) throw Error{"cannot start {}: {}", program_, reason(errno)};
  if (pid_ > 0) return;

  channel_.reset();
  char go = 0;
  while (read(childs_end.get(), &go, 1) < 0 && errno == EINTR) {
  }
  if (user && !become(*user)) report_and_exit(childs_end.get(), Failure::changing_user);
  prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);  // those are for the collector alone
  static_cast<void>(std::signal(SIGCHLD, on_child));
  pthread_sigmask(SIG_SETMASK, &signal_mask, nullptr);
  char* const* chosen = entry_pointers.data();
  if (hl_must_withhold(hl_on_path(word_pointers[0], environ), word_pointers.data(), chosen))
    chosen = hl_without_library(chosen, room.data());
  execvpe(word_pointers[0], word_pointers.data(), chosen);
  report_and_exit(childs_end.get(), Failure::executing);
}

Child::~Child() {
  if (!channel_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::release() {
  const char go = 1;
  send(channel_.get(), &go, 1, MSG_NOSIGNAL);
  Failure failure{};
  if (recv(channel_.get(), &failure, sizeof failure, 0) == sizeof failure) {
    if (failure.step == Failure::executing) throw CannotRun{program_, failure.error_number};
    throw Error{
        "cannot change user: {} (needs CAP_SETUID and CAP_SETGID; use sudo, or drop --user)",
        reason(failure.error_number)};
  }
  channel_.reset();
}

std::optional<int> Child::status() {
  siginfo_t ended{};
  if (waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT) != 0 ||
      ended.si_pid == 0)
    return std::nullopt;
  had_children_ = has_reaped_children(pid_);
  int status = 0;
  waitpid(pid_, &status, 0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace hookline
