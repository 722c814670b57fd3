#include "cli/stream_outputs.h"

#include "base/error.h"

namespace hookline {
namespace {

StreamOutputs::Writer writer_of(OutputFile& file) {
  return std::bind_front(&OutputFile::append, &file);
}

}  // namespace

StreamOutputs open_stream_outputs(const TraceOptions& options, ReportFiles& files,
                                  int standard_stream) {
  const StreamOptions& stream = options.stream;
  StreamOutputs outputs{.format = stream.follow.value_or(FollowFormat::text),
                        .method_filters = options.selection.filters};
  if (stream.slower_than) outputs.shortest_span = parse_duration(*stream.slower_than);
  if (stream.trace_path) outputs.trace = writer_of(files.open("--trace", *stream.trace_path));
  if (stream.follow_path || (stream.follow && standard_stream == STDOUT_FILENO)) {
    const std::string path = stream.follow_path.value_or("-");
    if (path == "-" && options.outputs.json_path == "-") {
      throw UsageError{
          "--follow and --json would both write to standard output; for JSON lines, write "
          "--follow=json"};
    }
    outputs.follow = writer_of(files.open("--follow", path));
  } else if (stream.follow) {
    // A closed standard error is the user's way of not wanting it.
    outputs.follow = [standard_stream](std::string_view bytes, std::string_view) {
      return write_all(standard_stream, bytes);
    };
  }
  return outputs;
}

}  // namespace hookline
