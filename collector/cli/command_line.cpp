#include "cli/command_line.h"

#include "base/error.h"
#include "cli/options.h"

namespace hookline {
namespace {

using usage::Command;
using usage::Offer;
using usage::Operands;

Operands operands_into(std::vector<std::string>& list, size_t most, Offer offer) {
  return {most, offer, {}, [&list](const std::string& word) { list.push_back(word); }};
}

template <typename Text>
Operands operand_into(Text& place, Offer offer, std::vector<std::string> words = {}) {
  return {1, offer, std::move(words), [&place](const std::string& word) { place = word; }};
}

Command describe_run(RunOptions& options) {
  TraceOptions& trace = options.trace;
  return {
      "run",
      "Start a command, and report on it when it ends",
      {"[options] -- CMD [ARG...]"},
      "Starts a command, follows it and its descendants, and reports when it ends. The "
      "command keeps its streams, terminal and signals, and the table goes to standard "
      "error. The exit status is the command's own, unless that is 0 and --fail-if holds or cannot "
      "be judged.",
      operands_into(options.command, SIZE_MAX, Offer::program),
      {event_group(trace, Tracer::run), output_group(trace.outputs, &trace.selection),
       stream_group(trace.stream), launch_group(options), probe_group(trace, Tracer::run)},
      {{"Collections, pauses and class loads of a JVM", "sudo hookline run -- java -jar app.jar"},
       {"A page with a flame graph of Python's calls",
        "hookline run --methods --html app.html -- python3 app.py"},
       {"A timeline of every process of a build",
        "sudo hookline run --trace build.json -- mvn package"},
       {"Fail a CI job on long pauses",
        "sudo hookline run --fail-if 'gc_pause.p99 > 50ms' -- java Bench"}},
      [&options] {
        if (options.command.empty())
          throw UsageError{"run needs a command, as in: hookline run -- java Main"};
        return run_command(options);
      }};
}

Command describe_attach(AttachOptions& options) {
  TraceOptions& trace = options.trace;
  return {"attach",
          "Report on processes that are already running",
          {"--pid PID [--children] [options]", "--cgroup PATH [options]", "--exe PATH [options]"},
          "Watches running processes, and reports when the time is up, on Ctrl-C, or when they "
          "end. The probes go when hookline does, however it ends.",
          {},
          {scope_group(options.scope), duration_group(options), event_group(trace, Tracer::attach),
           output_group(trace.outputs, &trace.selection), stream_group(trace.stream),
           probe_group(trace, Tracer::attach)},
          {{"Ten seconds of one process", "sudo hookline attach --pid 4711 --duration 10s"},
           {"A server and all its workers",
            "sudo hookline attach --pid 4711 --children --duration 10s"},
           {"Long pauses as they come, until Ctrl-C",
            "sudo hookline attach --pid 4711 --follow --slower-than 10ms"},
           {"A minute of every Ruby, saved for later",
            "sudo hookline attach --exe /usr/bin/ruby --duration 1m --json a.json"}},
          [&options] { return attach_command(options); }};
}

Command describe_serve(ServeOptions& options) {
  return {"serve",
          "Feed Prometheus and OpenTelemetry, as a sidecar or a node agent",
          {"[--pid PID | --cgroup PATH | --exe PATH] [options]"},
          "Finds every runtime in a scope, and feeds Prometheus and OpenTelemetry. Without a "
          "scope it watches every process in its PID namespace. Each option is also a variable, "
          "such as HOOKLINE_GROUP_BY, and a key of the settings file, such as group_by.",
          {},
          {scope_group(options.scope), metric_group(options),
           event_group(options.trace, Tracer::serve), probe_group(options.trace, Tracer::serve)},
          {{"Every runtime on this host, on 127.0.0.1:9464", "sudo hookline serve"},
           {"One series for all of a service's workers",
            "sudo hookline serve --exe /usr/sbin/php-fpm8.2 --group-by command"},
           {"Push to an OpenTelemetry collector",
            "sudo hookline serve --names otel --otlp-endpoint http://localhost:4318"}},
          [&options] { return serve_command(options); }};
}

Command describe_top(TopOptions& options) {
  return {"top",
          "Show a live table of processes by their stopped time",
          {"[--pid PID | --cgroup PATH | --exe PATH] [options]"},
          "Shows a live table of processes by their share of stopped time. Without a scope it "
          "watches every process in its PID namespace. Without a terminal it prints plain frames.",
          {},
          {scope_group(options.scope), view_group(options), event_group(options.trace, Tracer::top),
           probe_group(options.trace, Tracer::top)},
          {{"Every runtime on this host", "sudo hookline top"},
           {"One process, with its methods", "sudo hookline top --pid 4711 --methods"},
           {"A minute of JVMs, for a log",
            "sudo hookline top --match java --interval 10s --frames 6 > top.log"}},
          [&options] { return top_command(options); }};
}

Command describe_report(ReportOptions& options) {
  return {"report",
          "Show a saved report again, or compare two",
          {"REPORT [options]", "BEFORE AFTER [options]"},
          "Shows a report that --json wrote, as a table or in another format. Given two, it "
          "compares them. It needs no privileges.",
          operands_into(options.paths, 2, Offer::files),
          {output_group(options.outputs, nullptr)},
          {{"A saved report as a page", "hookline report app.json --html app.html"},
           {"Before and after a change of GC flags", "hookline report before.json after.json"},
           {"A gate for CI", "hookline report app.json --fail-if 'gc_pause.p99 > 50ms'"}},
          [&options] {
            if (options.paths.empty())
              throw UsageError{"report needs a file that --json wrote; see hookline report --help"};
            return report_command(options);
          }};
}

Command describe_list(ListOptions& options) {
  return {"list",
          "Show the probes of a file or a process",
          {"FILE [options]", "--pid PID [options]"},
          "Shows the probes of an executable, a shared library or a process, with their fields "
          "and the adapter that matches.",
          operand_into(options.file, Offer::files),
          {list_group(options)},
          {{"What this Python offers", "hookline list /usr/bin/python3"},
           {"Every file of a process, for a script", "sudo hookline list --pid 4711 --json"}},
          [&options] { return list_command(options); }};
}

Command describe_script(ScriptOptions& options) {
  return {"script",
          "Print a bpftrace program for a file or a process",
          {"FILE [options]", "--pid PID [options]"},
          "Prints a bpftrace program that counts and times the events of an executable, a shared "
          "library or a process, with every argument looked up.",
          operand_into(options.file, Offer::files),
          {script_group(options)},
          {{"A program to edit, for one's own hooks", "hookline script ./shop > shop.bt"},
           {"Only the collections of a running process",
            "sudo hookline script --pid 4711 --events gc,gc_pause > gc.bt"}},
          [&options] { return script_command(options); }};
}

Command describe_doctor(DoctorOptions& options) {
  return {"doctor",
          "Show what works here, and how to fix what does not",
          {"[options]"},
          "Tries what the other commands need on this kernel and with these rights, and names the "
          "fix for what fails. It exits 1 if anything does.",
          {},
          {doctor_group(options)},
          {{"Check this machine", "sudo hookline doctor"},
           {"Find out why a process shows no events", "sudo hookline doctor --pid 4711"}},
          [&options] { return doctor_command(options); }};
}

Command describe_completion(CommandLine& line) {
  return {"completion",
          "Print the completion script for bash or zsh",
          {"bash|zsh"},
          "Prints the script with which a shell completes commands, options, files, process IDs "
          "and event names. An installed hookline has both in place already.",
          operand_into(line.shell, Offer::words, {"bash", "zsh"}),
          {},
          {{"For bash; load it from ~/.bashrc with source",
            "hookline completion bash > ~/.hookline.bash"},
           {"For zsh, into a folder of $fpath", "hookline completion zsh > ~/.zfunc/_hookline"}},
          [&line] { return completion_command(line.grammar, line.shell); }};
}

Command describe_help(CommandLine& line) {
  std::vector<std::string> topics = line.grammar.command_names();
  topics.emplace_back("help");
  return {"help",
          "Show the options and examples of a command",
          {"[COMMAND]", "--manual"},
          "Shows the commands, or the options and examples of one, as --help does.",
          operand_into(line.help.command, Offer::words, std::move(topics)),
          {help_group(line.help)},
          {{"The options of attach", "hookline help attach"},
           {"The manual, where it is not installed", "hookline help --manual | man -l -"}},
          [&line] { return help_command(line.grammar, line.help); }};
}

}  // namespace

CommandLine::CommandLine()
    : grammar{"count and time what language runtimes do",
              "hookline counts and times the garbage collections, class loads, exceptions and "
              "method calls of HotSpot, CPython, Ruby, PHP, Go, Node.js, .NET and any program "
              "with its hooks. "
              "Tracing needs root, or CAP_BPF and CAP_PERFMON; without them, run still sees "
              "Python and programs that link hookline's runtime, and every command reads your own "
              "JVMs and .NET processes.",
              {describe_run(run), describe_attach(attach), describe_serve(serve), describe_top(top),
               describe_report(report), describe_list(list), describe_script(script),
               describe_doctor(doctor), describe_completion(*this)},
              {{"Watch a program from start to end", "sudo hookline run -- java -jar app.jar"},
               {"Watch a running process, and write a page",
                "sudo hookline attach --pid 4711 --duration 30s --html app.html"},
               {"Find the process that is stopped the most", "sudo hookline top"}},
              {{"NO_COLOR", "If it is set and not empty, nothing is coloured."},
               {"TERM", "If it is dumb or not set, a terminal is treated as a pipe is."},
               {"HOOKLINE_CACHE_DIR",
                "Where run keeps the library that it adds to a command (default: "
                "/var/cache/hookline for root, and ~/.cache/hookline for others)."},
               {"HOOKLINE_PYTHON", "With off, run leaves its Python bridge out."},
               {"HOOKLINE_DEBUG", "With 1, libbpf's messages and the verifier's log are shown."},
               {"HOOKLINE_*, OTEL_*", "The settings of serve, and of its push by OTLP."}},
              {{"0", "Success. run exits with its command's status, or 128 plus its signal."},
               {"1", "A failure, or a condition of --fail-if holds or cannot be judged."},
               {"2", "A usage error."},
               {"125", "For run, any failure or usage error of hookline's own."},
               {"126, 127", "For run, the command cannot be run, or is not found."}}} {
  grammar.commands.push_back(describe_help(*this));
}

}  // namespace hookline
