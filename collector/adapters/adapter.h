// An adapter says what a runtime's probes mean. A stock runtime's comes from a TOML file, and
// that of a program's own hooks from their schema.
#pragma once

#include <hookline_bpf/abi.h>

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/switch.h"
#include "model/events.h"

namespace hookline {

class Finder;
class Image;

// One stretch of a label's text.
struct Piece {
  enum class Kind {
    literal,
    text,
    counted_text,
    signed_number,
    unsigned_number,
    hex,
    boolean,
    float32,
    float64
  };

  Kind kind = Kind::literal;
  std::string literal{};
  size_t argument = 0;
  size_t length_argument = 0;

  auto operator<=>(const Piece&) const = default;
};

// Of a runtime's strings.
enum class Encoding { utf8, modified_utf8, latin1, utf16 };

struct LabelRule {
  std::string name;
  std::vector<Piece> pieces{};
  bool at_end = false;
  std::map<std::string, std::string> names{};    // for the whole text
  std::map<std::string, std::string> replace{};  // within it
  Encoding encoding = Encoding::utf8;

  auto operator<=>(const LabelRule&) const = default;
};

struct SumRule {
  std::string name;
  size_t argument = 0;
  bool at_end = false;

  auto operator<=>(const SumRule&) const = default;
};

struct Condition {
  hl_test test = HL_ALWAYS;
  size_t argument = 0;
  long value = 0;

  auto operator<=>(const Condition&) const = default;
};

// What the two events of a [pauses] table share, besides their begins and ends. The operations
// that start inside a pause decide which of the two it is.
struct PauseRule {
  std::vector<std::string> operation_probes{};
  Piece operation_name{};
  std::vector<std::string> gc_prefixes{};
  std::vector<std::string> exit_probes{};
  std::string state_symbol{};  // of a byte that is not 0 during a pause

  auto operator<=>(const PauseRule&) const = default;
};

// For calls that belong to a coroutine, whichever thread runs it (bpf/coroutines.bpf.h).
struct CoroutineRule {
  size_t number_argument = 0;
  size_t depth_argument = 0;
  std::vector<std::string> unwind_probes{};
  auto operator<=>(const CoroutineRule&) const = default;
};

// For calls that belong to the coroutine that their thread last switched to
// (bpf/switches.bpf.h). The switches may be in another file than the calls.
struct StackSwitchRule {
  std::vector<std::string> probes{};
  size_t number_argument = 0;             // of the coroutine, or 0 for the thread's own stack
  std::optional<size_t> from_argument{};  // of the one that is left; there is then no need for 0
  std::vector<std::string> start_probes{};
  auto operator<=>(const StackSwitchRule&) const = default;
};

// The label of a vm_pause in which no operation started.
inline constexpr std::string_view no_operation = "none";

// The event under which a pause of the fast lane traps for its evidence. It has no row.
inline constexpr std::string_view pause_evidence_event = "pause_evidence";

// A gauge has such a rule too. It has `probes` and a `gauge_argument`, and no sums.
struct EventRule {
  std::string runtime;
  std::string name;
  std::vector<std::string> probes{};      // provider:name; of a span, the begins
  std::vector<std::string> end_probes{};  // of a span, unless its duration is told
  // Under HL_BY_TOKEN, the argument that follows the fields. Only an async span's notes list it.
  size_t token_argument = 0;
  size_t end_token_argument = 0;
  hl_pairing pairing = HL_BY_STACK;
  bool end_repeats_labels = false;
  bool ends_on_any_thread = false;
  Condition when{};
  Condition end_when{};  // a span whose end fails it is not counted
  std::vector<LabelRule> labels{};
  std::vector<SumRule> sums{};
  bool hot = false;
  std::optional<bool> governed{};  // whether it may be suspended, if not as its kind says
  std::string lacks{};             // what a fallback misses, for a notice
  bool is_frugal = false;          // it gets only a part of the budget
  bool is_fallback = false;        // for the tables of its name that stand before it
  bool may_not_end = false;        // even if it is a standard event
  bool always_ends = false;        // nothing leaves its span without firing the end
  std::string switch_name{};
  std::string unavailable{};  // why the runtime cannot give this event
  bool from_hook = false;
  bool is_standard_call = false;  // its hook is vm::method, with the fields of <hookline/vm.h>
  bool bridged = false;           // it is a hook of the runtime's bridge
  bool streamed = false;
  bool is_streamed_by_lane = false;  // too, where there is one
  bool for_timeline = false;
  bool takes_stacks = false;
  std::string why_no_stacks{};      // if some of its sites should take them, and cannot
  std::vector<LabelRule> fields{};  // for the stream: labels, sums and the rest
  std::optional<PauseRule> pause{};
  std::optional<CoroutineRule> coroutine{};
  std::optional<StackSwitchRule> stack_switch{};
  // It holds the runtime's own time of a span: at the end of a pause, or at an event's only probe.
  std::optional<size_t> duration_argument{};
  Encoding encoding = Encoding::utf8;       // of its threads' names; each label has its own
  std::optional<size_t> gauge_argument{};   // holds the reading
  std::string gauge_of{};                   // the hook's event, if the reading is its field
  std::optional<EventKind> evidence_for{};  // of a pause_evidence_event
  std::string upper_bound{};                // why the reading is only that, if it is

  [[nodiscard]] EventKind kind() const { return kind_of(name); }
  [[nodiscard]] bool is_span() const { return !end_probes.empty() || duration_argument; }
  // The probes of every role.
  [[nodiscard]] std::vector<std::string> all_probes() const;
  [[nodiscard]] bool may_take_lane() const {
    return from_hook && (!streamed || is_streamed_by_lane);
  }
  [[nodiscard]] bool is_gauge() const { return gauge_argument.has_value(); }
  // Whether it is probed only for the sake of other events, and so is in no report.
  [[nodiscard]] bool is_auxiliary() const {
    return evidence_for.has_value() || (stack_switch && probes.empty());
  }

  // How many slots of hl_row.values it fills: label pieces in order, and then sums.
  [[nodiscard]] size_t value_count() const;

  auto operator<=>(const EventRule&) const = default;
};

// How to find the main class or script on a command line.
struct CommandSyntax {
  std::vector<std::string> launchers;        // globs for the executables that follow it
  std::vector<std::string> value_options;    // the next word is their value
  std::vector<std::string> program_options;  // their value names the program
  std::vector<std::string> code_options;     // their value is the program's text
  bool clusters = false;                     // -uc means -u -c
  std::vector<std::string> subcommands{};    // a first word that the program follows
};

// How the function probes of a built-in runtime are found.
struct CodeReader {
  std::string_view marker;  // an exported symbol or a section, of the file with its code
  void (*find_probes)(Finder&) = nullptr;
  // What the runtime's own source gives where they lack, and whether it does so by a stream of
  // events or by counters.
  std::span<const std::string_view> from_own_source{};
  bool has_event_stream = false;
  // A library that can take the place of the code that has some events' probes.
  struct Replacement {
    std::string_view marker;
    std::span<const std::string_view> events;
    std::string_view why;
  };
  std::optional<Replacement> replacement{};
  // Whether a file with the marker is to be taken for one without a runtime.
  bool (*is_left_alone)(const Image&) = nullptr;
  bool finds_stacks = false;  // find_probes also writes the recipes for --stacks

  // The probes of any other adapter are taken to be in compiled code with no interpreter above it.
  [[nodiscard]] bool is_of_built_in_runtime() const {
    return find_probes != nullptr || !from_own_source.empty();
  }
};

struct Adapter {
  std::string runtime;
  std::vector<std::string> files{};  // globs for the names of files that should have the probes
  std::string without_probes{};      // advice for when they do not
  CommandSyntax command{};
  std::map<std::string, Switch> switches{};
  std::vector<EventRule> events{};  // and gauges
  std::string bridge{};  // a probe that marks a file whose hooks stand for this runtime's events
  std::optional<bool> moves_code{};  // whether the runtime may run a copy of its own code
  CodeReader code_reader{};

  [[nodiscard]] bool expects_probes_in(std::string_view path) const;

  // What to say of such a file when it has none. `why_no_functions` is from its analysis, if any.
  [[nodiscard]] std::string lacks_probes(const std::string& path,
                                         const std::string& why_no_functions = "") const;
};

// The probes that name a function, each once and without their provider.
std::set<std::string> named_functions_of(const Adapter& adapter);

// Whether all the probes with which it can begin that event are USDT probes.
bool needs_usdt(const Adapter& adapter, std::string_view event);

const Adapter* find_adapter(const std::vector<Adapter>& adapters, std::string_view runtime);

// A program's own hooks are 0, and the adapters follow.
unsigned number_of_runtime(const std::vector<Adapter>& adapters, std::string_view runtime);
std::string runtime_numbered(const std::vector<Adapter>& adapters, unsigned number);

}  // namespace hookline
