#include "runtimes/dotnet/dotnet.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "binary/code/finder.h"
#include "launch/audit/checkpoint_protocol.h"
#include "runtimes/dotnet/events.h"
#include "runtimes/dotnet/heap_limit.h"
#include "sources/eventpipe/eventpipe_source.h"

namespace hookline {

EmbeddedFiles embedded_dotnet_adapter();

namespace {

// libcoreclr.so exports it, and so does a program that was published as a single file.
constexpr std::string_view marker = "g_dacTable";

constexpr std::array otel_names{
    OtelName{"dotnet",
             "hookline_gc_duration_seconds",
             "dotnet.gc.collections",
             MetricKind::counter,
             "{collection}",
             "Collections, by the oldest generation that they collected.",
             {"collector", "dotnet.gc.heap.generation"}},
    OtelName{"dotnet", "hookline_gc_pause_duration_seconds", "dotnet.gc.pause.time",
             MetricKind::counter, "s", "The time for which collections stopped the program."},
    OtelName{"dotnet",
             "hookline_heap_after_gc_bytes",
             "dotnet.gc.last_collection.heap.size",
             MetricKind::up_down_counter,
             "By",
             "The size of a generation after the last collection, with its gaps.",
             {.label = "pool", .name = "dotnet.gc.heap.generation", .is_required = true}},
    OtelName{"dotnet",
             "hookline_exception_total",
             "dotnet.exceptions",
             MetricKind::counter,
             "{exception}",
             "Exceptions that were thrown while it was watched.",
             {"type", "error.type"}},
    OtelName{"dotnet", "hookline_lock_wait_duration_seconds", "dotnet.monitor.lock_contentions",
             MetricKind::counter, "{contention}", "Times that a thread had to wait for a lock."},
    OtelName{"dotnet", "hookline_compile_duration_seconds", "dotnet.jit.compiled_methods",
             MetricKind::counter, "{method}", "Methods that were compiled while it was watched."},
    OtelName{"dotnet", "hookline_compile_duration_seconds", "dotnet.jit.compilation.time",
             MetricKind::counter, "s", "The time that went on compiling methods."},
};

constexpr std::array streamed{name_of(EventKind::gc),
                              name_of(EventKind::gc_cause),
                              name_of(EventKind::gc_pause),
                              name_of(EventKind::vm_pause),
                              name_of(EventKind::class_load),
                              name_of(EventKind::compile),
                              name_of(EventKind::exception),
                              name_of(EventKind::lock_wait),
                              heap_after_gc_bytes,
                              heap_limit_bytes};

// As in "@(#)Version 8.0.1525.16413". The third number is a hundred times the patch, plus the year.
std::string read_version(const Image& image) {
  constexpr size_t max_data_bytes = size_t{1} << 20U;
  constexpr std::string_view mark = "@(#)Version ";
  const Address start = image.elf().section_address(".data").value_or(0);
  const size_t at = image.bytes(start, max_data_bytes).find(mark);
  const std::string text = at == std::string::npos ? "" : image.text(start + at + mark.size());
  const std::vector<std::string_view> parts = split(text, '.');
  const auto number = [&parts](size_t place) {
    return parse_integer<unsigned>(parts[place]).value_or(0);
  };
  return parts.size() < 4 ? "" : fmt::format("{}.{}.{}", number(0), number(1), number(2) / 100);
}

std::optional<RuntimeFile> recognise(const Fd& file, const std::string& path) {
  const ElfFile elf{file, path};
  CodeFile code{file, elf, this_machine};
  if (!code.symbols().find_export(marker)) return std::nullopt;
  return RuntimeFile{read_version(code.image()), Segments{elf}, dotnet::find_heap_limit(code)};
}

bool is_coreclr(const Mapping& file) { return base_name(file.path) == HL_DOTNET_LIBRARY; }

// A single file has the runtime and its assemblies built in, so nothing shows when it begins.
bool has_begun_with(const std::vector<Mapping>& mappings) {
  return std::ranges::none_of(mappings, is_coreclr) ||
         std::ranges::any_of(mappings, [](const Mapping& file) {
           return base_name(file.path) == HL_FIRST_DOTNET_ASSEMBLY;
         });
}

void note_version(Finder& finder) {
  finder.attempt({}, [&] { finder.set_version(read_version(finder.image())); });
}

}  // namespace

Runtime dotnet_runtime() {
  return {.name = "dotnet",
          .title = ".NET",
          .adapter = embedded_dotnet_adapter().front(),
          .otel_names = otel_names,
          .code_reader = {marker, note_version, streamed, true},
          .make_source = [](const SourceContext& context) {
            return make_eventpipe_source(context, {"dotnet", recognise, is_coreclr, has_begun_with,
                                                   dotnet::subscribe, dotnet::make_translator});
          }};
}

}  // namespace hookline
