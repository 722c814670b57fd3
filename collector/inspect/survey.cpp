#include "inspect/survey.h"

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/error.h"
#include "binary/elf_file.h"
#include "processes/proc.h"
#include "sources/uprobe/movers/site_code.h"
#include "sources/uprobe/plan/function_probes.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline {
namespace {

// A launcher and its library may both match an adapter, and only one of them needs the probes.
void mark_runtimes_without_probes(std::vector<SurveyedFile>& files,
                                  const std::vector<Adapter>& adapters) {
  std::set<std::string> found;
  for (const SurveyedFile& file : files) {
    for (const EventRule& event : events_of(file.probes, adapters)) found.insert(event.runtime);
  }
  for (const Adapter& adapter : adapters) {
    const auto file = std::find_if(files.rbegin(), files.rend(), [&](const SurveyedFile& f) {
      return adapter.expects_probes_in(f.path);
    });
    if (!found.contains(adapter.runtime) && file != files.rend() && file->problem.empty()) {
      file->problem = adapter.lacks_probes(file->path, why_no_functions(file->probes, adapter));
    }
  }
}

bool is_replaced_by_copy(const Fd& file, const ProbeFile& probes, const Mapping& code,
                         const std::vector<Mapping>& mappings) {
  const std::vector<ProbeSite>& sites =
      probes.sites.empty() ? probes.functions.sites : probes.sites;
  if (sites.empty()) return false;
  const Segments segments{ElfFile{file, code.path}};
  const auto shift = segments.shift_in(code);
  return shift && std::ranges::any_of(sites, [&](const ProbeSite& site) {
           const std::uint64_t address = segments.address_of(site.offset).value_or(0) + *shift;
           return std::ranges::none_of(mappings, [&](const Mapping& other) {
             return other.file == code.file && other.start <= address && address < other.end;
           });
         });
}

}  // namespace

SurveyedFile survey_file(const std::string& path, const std::vector<Adapter>& adapters) {
  const Fd file = open_regular(path);
  if (!file)
    throw Error{"cannot read {}: {}; name an executable or a shared library", path,
                why_not_opened(errno)};
  // A process maps a file under its real name, and that is the one that an adapter must match.
  const std::string real_path = read_link(file.path()).value_or(path);
  std::vector<SurveyedFile> files{
      {path, read_all_probes(file, base_name(real_path) == base_name(path) ? path : real_path,
                             adapters)}};
  if (files[0].probes.needs_loader && !files[0].probes.has_probes_or_code()) {
    files[0].problem =
        "a library that it loads may have probes; list that, or the running process with --pid";
  } else {
    mark_runtimes_without_probes(files, adapters);
  }
  return std::move(files[0]);
}

std::vector<SurveyedFile> survey_process(int pid, const std::vector<Adapter>& adapters) {
  require_own_proc();
  require_process(pid);
  pid = live_thread(pid).value_or(pid);
  std::vector<SurveyedFile> files;
  MappedFiles mapped{pid};
  const std::vector<Mapping> mappings = read_mappings(pid);
  for (const Mapping& mapping : code_files(mappings)) {
    SurveyedFile& surveyed =
        files.emplace_back(SurveyedFile{.path = mapping.path, .is_deleted = mapping.is_deleted});
    try {
      const Fd file = mapped.open(mapping).value_or(Fd{});
      if (file && is_elf(file)) surveyed.probes = read_all_probes(file, mapping.path, adapters);
      if (is_replaced_by_copy(file, surveyed.probes, mapping, mappings))
        surveyed.problem = describe_copied_code(mapping.path);
    } catch (const Error& error) {
      surveyed.problem = error.what();
    }
  }
  mark_runtimes_without_probes(files, adapters);
  std::erase_if(files, [](const SurveyedFile& file) {
    return !file.probes.has_probes_or_code() && file.probes.functions.replaces.empty() &&
           file.probes.bad_notes.empty() && file.problem.empty();
  });
  return files;
}

}  // namespace hookline
