// A file that appears whole or not at all. It is opened early, so that a bad path is known before
// anything runs, and it has no name until it is written, so that a crash leaves nothing behind.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/sink.h"

namespace hookline {

class OutputFile {
 public:
  // `-` is standard output. A device, a FIFO or an open descriptor is written in place.
  explicit OutputFile(std::string path);

  // Hands a new file to the user who called sudo. One that is replaced keeps its owner.
  void give_to(uid_t user, gid_t group);

  // In place of the old file's mode, or the umask's.
  void set_mode(mode_t mode) { mode_ = mode; }

  void write(std::string_view bytes);
  void write_pieces(const std::function<void(const Sink&)>& produce);

  // For a file that is read while it grows: the first call makes it appear. Where it can be
  // rewritten, `ending` follows the bytes until more come, and stays if they cannot be written.
  // Returns false if it is a pipe that nobody reads any more.
  bool append(std::string_view bytes, std::string_view ending);

  // Whether one would replace the other, or run into it.
  [[nodiscard]] bool clashes_with(const OutputFile& other) const;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  struct Owner {
    uid_t user;
    gid_t group;
  };

  void open_beside(const std::string& target);
  [[nodiscard]] Fd create_named(const std::string& name) const;
  [[nodiscard]] bool find_target(struct stat& status) const;
  [[noreturn]] void fail() const;

  std::string path_;
  Fd file_;
  Fd folder_;  // open unless the file is written in place
  std::string name_;
  std::optional<off_t> appended_;
  std::string ending_;
  mode_t mode_ = 0;
  std::optional<Owner> owner_;
};

}  // namespace hookline
