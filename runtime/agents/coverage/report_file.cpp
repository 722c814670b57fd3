#include "report_file.h"

#include <sys/stat.h>

#include <filesystem>

#include "../common/output.h"

namespace hookline::agents {
namespace {

std::nullptr_t cannot_write(const std::string& path, const char* why = std::strerror(errno)) {
  complain({"cannot write ", path, ": ", why});
  return nullptr;
}

}  // namespace

std::unique_ptr<ReportFile> ReportFile::claim(const std::string& given) {
  auto file = std::make_unique<ReportFile>();
  std::error_code error;
  if (!given.starts_with('/')) file->folder_ = std::filesystem::current_path(error) / "";
  if (error) return cannot_write(given, std::strerror(error.value()));
  file->pattern_ = given;
  file->holder_ = getpid();
  const std::string path = file->path();

  // The report is renamed into place, which would destroy a device or a link.
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return cannot_write(path, "it is not a regular file");
  if (path.find_first_of("\r\n") != std::string::npos)
    return cannot_write(path, "its name has a line end");
  if (access(path.substr(0, path.rfind('/') + 1).c_str(), W_OK) != 0) return cannot_write(path);
  file->lock_ = open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (file->lock_ < 0) return cannot_write(path);

  // A program that this one starts inherits HOOKLINE_AGENTS, and finds the file locked. Emptying it
  // keeps an old report from passing for that of a run that has crashed.
  if (lockf(file->lock_, F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN)) {
    file->holder_ = 0;
  } else if (ftruncate(file->lock_, 0) != 0) {
    return cannot_write(path);
  }
  return file;
}

ReportFile::~ReportFile() {
  if (lock_ >= 0) close(lock_);
}

std::string ReportFile::path() const {
  const std::string process = std::to_string(getpid());
  std::string name = pattern_;
  if (name.find("%p") == std::string::npos && getpid() != holder_) name += ".%p";
  for (size_t at = 0; (at = name.find("%p", at)) != std::string::npos;)
    name.replace(at, 2, process);
  return folder_ + name;
}

bool replace_file(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".part" + std::to_string(getpid());
  unlink(draft.c_str());
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  bool is_whole = descriptor >= 0 && write_all(descriptor, bytes);
  if (descriptor >= 0 && close(descriptor) != 0) is_whole = false;
  if (is_whole && rename(draft.c_str(), path.c_str()) == 0) return true;
  cannot_write(path);
  unlink(draft.c_str());
  return false;
}

}  // namespace hookline::agents
