// Turns an event's labels and sums into the bpftrace variables that hold them.
#pragma once

#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "binary/probe_file.h"
#include "inspect/script/blocks.h"
#include "inspect/script/syntax.h"

namespace hookline::bpftrace {

struct EventSource {
  EventRule rule;
  ProbedFile file{};
  std::vector<const ProbeSite*> sites{};      // of a span, the begins
  std::vector<const ProbeSite*> end_sites{};  // empty unless it is a span
  std::vector<LabelRule> uncounted_fields{};  // named, for whoever edits the program
  std::vector<std::string> notes{};
  std::vector<const ProbeSite*> operation_sites{};  // of a pause
  std::vector<const ProbeSite*> switch_sites{};     // of calls that pair within a coroutine

  // The end reads the labels again, and finds its begin by them.
  [[nodiscard]] bool pairs_by_labels() const {
    return rule.end_repeats_labels && rule.pairing != HL_OUTERMOST;
  }
};

struct Variable {
  std::string name;  // without the $
  bool at_end = false;
  Piece::Kind kind = Piece::Kind::signed_number;
  std::string literal{};  // a label of fixed text has this in place of a variable
};

struct Fields {
  std::vector<Variable> keys;
  std::vector<Variable> sums;
  std::vector<std::string> begin_lines;  // they set the variables
  std::vector<std::string> end_lines;
  std::vector<std::string> name_maps;
  std::vector<std::string> setup_lines;  // they fill those maps
  std::vector<std::string> notes;        // whatever is left out, or differs from hookline's report
  std::vector<std::string> texts;        // the variables that hold a target's strings
};

// An expression for its value at all of these sites. Throws an Error that says why there is none.
std::string read_piece(const std::vector<const ProbeSite*>& sites, const Piece& piece);

Fields read_fields(const EventSource& event, Names& variables, Names& maps);

}  // namespace hookline::bpftrace
