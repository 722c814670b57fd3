// An agent that writes line coverage in LCOV's format, for any runtime that reports its statements.
//
//   HOOKLINE_AGENTS=hookline-coverage.so=file=coverage.info,source=src/* ./runtime
//
// A counter belongs to a place in a text, and not to a section, so it outlives an unloaded source
// and serves the next load of the same text. A factory looks it up once for each node.
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <unordered_map>

#include "../common/options.h"
#include "../common/tool.h"
#include "lcov.h"
#include "report_file.h"

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define HOOKLINE_HAS_ONE_THREAD (__libc_single_threaded != 0)
#else
#define HOOKLINE_HAS_ONE_THREAD false
#endif

namespace hookline::agents {
namespace {

constexpr size_t max_copies = 10'000;

// All that runs for a statement. A locked add would be a good part of its cost.
void count_visit(code::Event* event, void*) {
  std::atomic<uint64_t>& count = static_cast<Counter*>(event->node_data)->count;
  if (HOOKLINE_HAS_ONE_THREAD) {
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  } else {
    count.fetch_add(1, std::memory_order_relaxed);
  }
}

// The file that a source is named after, or nothing. The program may change its folder later.
std::string file_named(const char* name) {
  const int saved_errno = errno;
  std::error_code error;
  std::string path = std::filesystem::canonical(name, error);
  if (error || !std::filesystem::is_regular_file(path, error)) path.clear();
  errno = saved_errno;
  return path;
}

std::string name_of_copy(size_t number, std::string_view source_name) {
  std::string name = std::to_string(number) + '-';
  for (const char letter : source_name.substr(source_name.rfind('/') + 1, 64)) {
    const bool is_plain = (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
                          (letter >= 'A' && letter <= 'Z') || letter == '.' || letter == '-';
    name += is_plain ? letter : '_';
  }
  return name;
}

class Coverage final : public Tool {
 public:
  Coverage(std::unique_ptr<ReportFile> file, code::Filter sources)
      : file_{std::move(file)}, sources_{std::move(sources)} {}

  Error attach(hookline_agent agent) override {
    bindings_.add(
        code::on_source_loaded(sources_, [this](const code::Event& event) { add(*event.source); })
            .replay()
            .by(Agent::with_id(agent))
            .attach());
    count<&Counts::statements>(agent, HOOKLINE_TAG_STATEMENT);
    count<&Counts::functions>(agent, HOOKLINE_TAG_ROOT);
    return bindings_.error();
  }

  void restart_in_child() noexcept override {
    for (auto& [name, versions] : texts_) {
      for (auto& [text, counts] : versions.all) {
        for (auto& [range, counter] : counts.statements) counter.count = 0;
        for (auto& [range, counter] : counts.functions) counter.count = 0;
      }
    }
  }

  // genhtml reads each text from its file. One that no file holds is copied beside the report.
  void finish() override {
    const std::string path = file_->path();
    const std::string folder = path + ".sources/";
    std::string report;
    size_t copies = 0;
    for (const auto& [name, versions] : texts_) {
      const bool has_file =
          versions.is_file && is_plain_path(name) && file_named(name.c_str()) == name;
      for (const auto& [text, counts] : versions.all) {
        if (counts.statements.empty()) continue;
        if (has_file && &counts == versions.latest) {
          report += lcov_record(name, counts);
        } else if (++copies <= max_copies) {
          const std::string copy = folder + name_of_copy(copies, name);
          if (copies == 1) mkdir(folder.c_str(), 0777);
          replace_file(copy, text);
          report += lcov_record(copy, counts);
        }
      }
    }
    if (copies > max_copies) {
      complain({std::to_string(copies - max_copies),
                " sources that are not files are left out, past ", std::to_string(max_copies),
                "; choose some with source=GLOB"});
    }
    if (report.empty())
      complain({path, " is empty: the program has reported no statement in the chosen sources"});
    replace_file(path, report);
  }

 private:
  // The texts that have been loaded under one name.
  struct Versions {
    std::map<std::string, Counts, std::less<>> all;
    const Counts* latest = nullptr;
    bool is_file = false;
  };

  // A source may have the address of one that has been unloaded.
  void add(const hookline_source& source) {
    const hookline_source_info& info = *hookline_code_describe_source(&source);
    const std::string file = file_named(info.name);
    const std::scoped_lock lock{tools_mutex()};
    loaded_.erase(&source);
    Versions& versions = texts_[file.empty() ? info.name : file];
    Counts& counts = versions.all[{info.text, info.text_size}];
    versions.latest = &counts;
    versions.is_file = !file.empty();
    loaded_[&source] = &counts;
  }

  Counter* counter_of(const hookline_section* section, Counters Counts::*kind) {
    const hookline_section_details details = code::describe(section);
    const std::scoped_lock lock{tools_mutex()};
    const auto counts = loaded_.find(details.source);
    if (counts == loaded_.end()) return nullptr;
    const auto [entry, is_new] =
        (counts->second->*kind).try_emplace({details.range.start, details.range.end});
    if (is_new) entry->second.line = details.first.line;
    if (is_new && kind == &Counts::functions) entry->second.function = details.root_name;
    return &entry->second;
  }

  // The first binding finds what never runs. The second is in C: it has no leave, and no virtual
  // call.
  template <Counters Counts::*Kind>
  void count(hookline_agent agent, hookline_tags tag) {
    code::Filter sections = code::Filter{sources_}.tag_is(tag);
    bindings_.add(
        code::on_section_loaded(
            sections, [this](const code::Event& event) { counter_of(event.section, Kind); })
            .replay()
            .by(Agent::with_id(agent))
            .attach());

    hookline_code_request request{};
    request.size = sizeof request;
    request.kind = HOOKLINE_ON_EXECUTION;
    request.filter = sections.compile();
    request.enter = count_visit;
    request.make_node_data = [](code::Event* event, void* self) {
      event->node_data = static_cast<Coverage*>(self)->counter_of(event->section, Kind);
    };
    hookline_listen_options options = HOOKLINE_LISTEN_OPTIONS;
    options.agent = agent;
    hookline_binding id = 0;
    Error error = hookline_code_make_binding(&request, this, &options, &id);
    if (error == HOOKLINE_OK) error = hookline_code_attach(id);
    bindings_.add({id, error});
  }

  std::unique_ptr<ReportFile> file_;
  code::Filter sources_;
  std::map<std::string, Versions> texts_;
  std::unordered_map<const hookline_source*, Counts*> loaded_;
  Bindings bindings_;  // last, so that they go first
};

hookline_error load(hookline_agent agent, const char* options) {
  std::string path;
  code::Filter::Texts globs;
  for (const std::string& option : split_options(options)) {
    if (option == "file=" || option == "source=") return refuse({option, " needs a value"});
    if (option.starts_with("file=")) {
      path = value_of(option);
    } else if (option.starts_with("source=")) {
      globs.push_back(value_of(option));
    } else {
      return refuse({"unknown option '", option, "'; use file=PATH and source=GLOB"});
    }
  }
  if (path.empty()) return refuse({"say where the report goes, with file=PATH"});
  std::unique_ptr<ReportFile> file = ReportFile::claim(path);
  if (!file) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  code::Filter sources = code::Filter{}.internal(false);
  if (!globs.empty()) sources.source(std::move(globs));
  return start_tool(agent, std::make_unique<Coverage>(std::move(file), std::move(sources)));
}

}  // namespace
}  // namespace hookline::agents

HOOKLINE_AGENT_PLUGIN(hookline::agents::load, hookline::agents::unload_tool);
