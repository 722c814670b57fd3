#include "base/output_file.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <random>

#include "base/error.h"

namespace hookline {
namespace {

constexpr mode_t new_file_mode = 0666;

std::string temporary_name() { return fmt::format(".hookline-{:08x}.tmp", std::random_device{}()); }

bool names_open_descriptor(std::string_view path) {
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/self/fd/");
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_{std::move(path)} {
  if (path_ == "-") {
    path_ = "standard output";
    if ((fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
      throw Error{"cannot write to standard output: it is closed"};
    file_ = Fd{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
    if (!file_) fail();
    return;
  }
  struct stat status {};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (!exists && (errno != ENOENT || path_.empty() || path_.ends_with('/'))) fail();
  if (exists && (!S_ISREG(status.st_mode) || names_open_descriptor(path_))) {
    file_ = Fd{open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY)};
    if (!file_) fail();
    return;
  }
  if (exists && faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) fail();
  if (exists) {
    mode_ = status.st_mode & ACCESSPERMS;
    owner_ = {status.st_uid, status.st_gid};
  }
  std::error_code unresolved;
  const auto target = std::filesystem::canonical(path_, unresolved);
  open_beside(unresolved ? path_ : target.string());
}

void OutputFile::open_beside(const std::string& target) {
  const size_t name_at = target.rfind('/') + 1;
  name_ = target.substr(name_at);
  folder_ = Fd{open((target.substr(0, name_at) + '.').c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (!folder_) fail();
  file_ = Fd{openat(folder_.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, new_file_mode)};
  if (!file_) {
    // This file system may have no nameless files. A trial shows whether it takes named ones.
    const std::string trial = temporary_name();
    if (!create_named(trial)) fail();
    unlinkat(folder_.get(), trial.c_str(), 0);
  }
  if (struct statvfs space{};
      fstatvfs(folder_.get(), &space) == 0 && space.f_blocks != 0 && space.f_bfree == 0) {
    errno = ENOSPC;
    fail();
  }
}

Fd OutputFile::create_named(const std::string& name) const {
  return Fd{
      openat(folder_.get(), name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, new_file_mode)};
}

void OutputFile::give_to(uid_t user, gid_t group) {
  if (!owner_) owner_ = {user, group};
}

// Returns false if it does not exist yet, with its folder's status.
bool OutputFile::find_target(struct stat& status) const {
  if (folder_ && fstatat(folder_.get(), name_.c_str(), &status, 0) == 0) return true;
  fstat((folder_ ? folder_ : file_).get(), &status);
  return !folder_;
}

bool OutputFile::clashes_with(const OutputFile& other) const {
  struct stat mine {};
  struct stat theirs {};
  const bool exists = find_target(mine);
  if (exists != other.find_target(theirs) || mine.st_dev != theirs.st_dev ||
      mine.st_ino != theirs.st_ino)
    return false;
  if (S_ISCHR(mine.st_mode)) return path_ == other.path_ && path_ != "/dev/null";
  return exists || name_ == other.name_;
}

void OutputFile::write(std::string_view bytes) {
  write_pieces([bytes](const Sink& sink) { sink(bytes); });
}

void OutputFile::write_pieces(const std::function<void(const Sink&)>& produce) {
  const Sink sink = [this](std::string_view bytes) {
    if (!write_all(file_.get(), bytes)) fail();
  };
  if (!folder_) return produce(sink);
  const std::string temporary = temporary_name();
  const bool nameless = static_cast<bool>(file_);
  if (!nameless) file_ = create_named(temporary);
  if (!file_) fail();
  // A file system without owners or modes refuses these, and the report is still good. Only root
  // may give a file away, but another user may still keep its group.
  constexpr auto unchanged = static_cast<uid_t>(-1);
  [[maybe_unused]] const bool is_owned =
      owner_ && (fchown(file_.get(), owner_->user, owner_->group) == 0 ||
                 fchown(file_.get(), unchanged, owner_->group) == 0);
  if (mode_ != 0) fchmod(file_.get(), mode_);

  const int folder = folder_.get();
  try {
    produce(sink);
    if (fdatasync(file_.get()) != 0 ||
        (nameless && linkat(AT_FDCWD, file_.path().c_str(), folder, temporary.c_str(),
                            AT_SYMLINK_FOLLOW) != 0) ||
        renameat(folder, temporary.c_str(), folder, name_.c_str()) != 0)
      fail();
  } catch (...) {
    unlinkat(folder, temporary.c_str(), 0);
    file_.reset();  // on a full disk, the next file needs the room
    throw;
  }
}

bool OutputFile::append(std::string_view bytes, std::string_view ending) {
  const int file = file_.get();
  if (!folder_) {
    if (write_all(file, bytes)) return true;
    if (errno != EPIPE) fail();
    return false;
  }
  const std::string whole = std::string{bytes}.append(ending);
  if (!appended_) {
    write(whole);
  } else if (lseek(file, *appended_, SEEK_SET) < 0 || !write_all(file, whole)) {
    const int cause = errno;
    if (ftruncate(file, *appended_ + std::ssize(ending_)) == 0 &&
        lseek(file, *appended_, SEEK_SET) >= 0)
      write_all(file, ending_);
    errno = cause;
    fail();
  }
  appended_ = appended_.value_or(0) + std::ssize(bytes);
  ending_ = ending;
  return true;
}

void OutputFile::fail() const {
  const char* advice = errno == ENOENT   ? "create its folder first"
                       : errno == ENOSPC ? "free some space"
                                         : "name another file";
  throw Error{"cannot write {}: {}; {}", path_, reason(errno), advice};
}

}  // namespace hookline
