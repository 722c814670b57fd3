// hookline list: the probes of a file or a process.
#include "base/error.h"
#include "cli/commands.h"
#include "inspect/listing.h"
#include "inspect/survey.h"
#include "session/built_in.h"

namespace hookline {

int list_command(const ListOptions& options) {
  if (options.file.has_value() == options.pid.has_value())
    throw UsageError{"list needs either a FILE or --pid PID"};
  const std::vector<Adapter> adapters = load_adapters(options.adapter_paths);
  const auto files = options.pid ? survey_process(*options.pid, adapters)
                                 : std::vector{survey_file(options.file.value_or(""), adapters)};

  std::vector<Listing> listings;
  bool damaged = false;
  for (const SurveyedFile& file : files) {
    Listing& listing = listings.emplace_back(make_listing(file.path, file.probes, adapters));
    if (!file.problem.empty()) listing.notices.push_back(file.problem);
    damaged = damaged || !file.probes.bad_notes.empty();
  }
  if (options.json) {
    print(render_listings_json(listings));
  } else {
    print(listings.empty() ? "No file of this process has probes.\n" : render_listings(listings));
  }
  // What could be read has been shown, but the answer is not whole.
  if (damaged && options.file) {
    throw Error{"{}: {}; build it again", *options.file, files[0].probes.bad_notes[0]};
  }
  return 0;
}

}  // namespace hookline
