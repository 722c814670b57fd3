// The file that a process writes its coverage to, without taking another process's.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

namespace hookline::agents {

class ReportFile {
 public:
  // `%p` stands for the process ID. If the file cannot be written, it says why and gives null.
  static std::unique_ptr<ReportFile> claim(const std::string& given);

  ReportFile() = default;
  ReportFile(const ReportFile&) = delete;
  ReportFile& operator=(const ReportFile&) = delete;
  ~ReportFile();

  // Absolute. Every process but the one that holds the file has its ID in the name.
  [[nodiscard]] std::string path() const;

 private:
  std::string folder_;  // the working one at the start, for a relative path
  std::string pattern_;
  pid_t holder_ = 0;
  int lock_ = -1;
};

// The file appears whole or not at all. If it does not, this says why.
bool replace_file(const std::string& path, std::string_view bytes);

}  // namespace hookline::agents
