// What the fuzzers share. Each takes any bytes, and aborts if a promise about them is broken.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/adapter.h"
#include "base/error.h"
#include "base/file.h"
#include "binary/probe_file.h"
#include "model/snapshot.h"

namespace hookline::fuzz {

void notes(std::string_view input);
void functions(std::string_view input);
void stack_frames(std::string_view input);
void arguments(std::string_view input);
void schema(std::string_view input);
void adapter(std::string_view input);
void lane_memory(std::string_view input);
void perf_data(std::string_view input);
void event_pipe(std::string_view input);
void proc_text(std::string_view input);
void report(std::string_view input);
void settings(std::string_view input);

void require(bool holds, std::string_view promise, std::string_view evidence = "");

// Valid UTF-8 with no control but the end of a line.
void require_safe_on_terminal(std::string_view text);
void require_json(std::string_view text);

// Only an Error may refuse an input. Any other exception ends the run as a finding.
template <typename Parser>
auto unless_refused(Parser parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal says why");
    return std::nullopt;
  }
}

// For a parser that takes a descriptor or a path.
Fd file_with(std::string_view bytes);

const std::vector<Adapter>& built_in_adapters();

// The outputs that any snapshot has: its table and its JSON, which must open again.
void check_table_and_json(const Snapshot& snapshot);

}  // namespace hookline::fuzz
