// The one description of hookline's command line.
#pragma once

#include "cli/commands.h"
#include "cli/usage/grammar.h"

namespace hookline {

// The grammar's options store into the members beside it, and its commands run with them.
struct CommandLine {
  CommandLine();
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  RunOptions run;
  AttachOptions attach;
  ServeOptions serve;
  TopOptions top;
  ReportOptions report;
  ListOptions list;
  ScriptOptions script;
  DoctorOptions doctor;
  HelpOptions help;
  std::string shell;
  usage::Grammar grammar;
};

}  // namespace hookline
