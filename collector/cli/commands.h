// The subcommands, and what the command line tells them. Each returns its exit status, or throws.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "adapters/selection.h"
#include "kernel/links.h"
#include "outputs/stream/lines.h"
#include "outputs/text/table.h"
#include "sources/settings.h"

namespace hookline {

namespace usage {
struct Grammar;
}

enum class Strategy { automatic, per_process, per_file };

struct ScopeOptions {
  std::vector<int> pids;
  bool children = false;
  std::optional<std::string> cgroup;
  std::optional<std::string> executable;
};

struct StreamOptions {
  std::optional<FollowFormat> follow;
  std::optional<std::string> follow_path;
  std::optional<std::string> trace_path;
  std::optional<std::string> slower_than;

  [[nodiscard]] bool is_wanted() const { return follow || follow_path || trace_path; }
};

struct OutputOptions {
  std::optional<std::string> json_path;
  std::optional<std::string> html_path;
  std::optional<std::string> folded_path;
  std::optional<std::string> pprof_path;
  std::vector<std::string> fail_if;
  MethodOrder method_order = MethodOrder::self;
};

struct TraceOptions {
  Selection selection;
  std::vector<std::string> adapter_paths;
  OutputOptions outputs;
  StreamOptions stream;
  std::optional<std::string> max_overhead;
  LaneSettings lane;
  EventPipeUse event_pipe = EventPipeUse::where_safe;
  std::optional<Backend> backend;
  Strategy strategy = Strategy::automatic;
  std::optional<std::uint32_t> max_rows;
};

struct RunOptions {
  TraceOptions trace;
  std::vector<std::string> command;
  std::optional<std::string> user;
  bool no_hold = false;
  std::vector<std::string> launchers;
};

struct AttachOptions {
  TraceOptions trace;
  ScopeOptions scope;
  std::optional<std::string> duration;
};

struct ServeOptions {
  TraceOptions trace;
  ScopeOptions scope;
  std::optional<std::string> config;
  std::string listen = "127.0.0.1:9464";
  std::vector<std::string> group_by;
  std::optional<std::string> linger;
  std::optional<size_t> max_series;
  std::optional<size_t> max_process_series;
  std::string names = "hookline";
  std::optional<std::string> otlp_endpoint;
  std::optional<std::string> k8s_pod;
  std::optional<std::string> k8s_namespace;
  std::map<std::string, std::string> environment;
};

struct TopOptions {
  TraceOptions trace;
  ScopeOptions scope;
  std::optional<std::string> interval;
  std::optional<std::string> window;
  std::optional<size_t> frames;
  std::optional<std::string> sort;
  std::string match;
};

struct ReportOptions {
  std::vector<std::string> paths;  // one, or two to compare
  OutputOptions outputs;
};

struct ListOptions {
  std::optional<std::string> file;
  std::optional<int> pid;
  std::vector<std::string> adapter_paths;
  bool json = false;
};

struct ScriptOptions {
  std::optional<std::string> file;
  std::optional<int> pid;
  Selection selection;
  std::vector<std::string> adapter_paths;
};

struct DoctorOptions {
  std::optional<int> pid;
  std::vector<std::string> adapter_paths;
};

struct HelpOptions {
  std::optional<std::string> command;
  bool manual = false;
};

int run_command(const RunOptions& options);
int attach_command(const AttachOptions& options);
int serve_command(const ServeOptions& options);
int top_command(const TopOptions& options);
int report_command(const ReportOptions& options);
int list_command(const ListOptions& options);
int script_command(const ScriptOptions& options);
int doctor_command(const DoctorOptions& options);
int help_command(const usage::Grammar& grammar, const HelpOptions& options);
int completion_command(const usage::Grammar& grammar, const std::string& shell);

// For the completion scripts. `words` are a command line that is not finished.
int event_names_command(const std::vector<std::string>& words);

// Writes "hookline: " and the message to standard error. A message may quote a target's text.
void say(const std::string& message);

// The same for an error, whose prefix is red on a terminal.
void complain(const std::string& message);

// Throws Error if it cannot be written.
void print(const std::string& text);

}  // namespace hookline
