// The files that a report is written to. They are opened before anything is traced.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "cli/commands.h"
#include "model/snapshot.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

class ReportFiles {
 public:
  // Throws Error.
  explicit ReportFiles(const OutputOptions& options);

  [[nodiscard]] bool takes_standard_output() const { return takes_standard_output_; }

  // One more, which the caller writes. It lasts as long as this does.
  OutputFile& open(const char* flag, const std::string& path);

  // Tries each file, and then throws an Error for those that failed.
  void write(const Snapshot& snapshot);
  void write(const Comparison& comparison);

 private:
  struct Format {
    void (*report)(const Snapshot&, const Sink&);
    void (*comparison)(const Comparison&, const Sink&) = nullptr;
  };

  struct Output {
    const char* flag;
    OutputFile file;
    Format format;
  };

  void add(const char* flag, const std::optional<std::string>& path, Format format);
  void write_each(const std::function<void(const Output&, const Sink&)>& produce);

  std::list<Output> outputs_;

  bool takes_standard_output_ = false;
};

}  // namespace hookline
