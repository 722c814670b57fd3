#include "inspect/script/fields.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace hookline::bpftrace {
namespace {

using Kind = Piece::Kind;
using Sites = std::vector<const ProbeSite*>;

// A key is on BPF's 512-byte stack twice, as variables and as a whole. One that a span's end takes
// from its begin, or whose text is looked up for a name, needs room for that too.
constexpr size_t number_bytes = 8;
constexpr size_t name_bytes = string_bytes + 3 * number_bytes;  // with its lookup
constexpr size_t max_key_bytes = 3 * string_bytes + 2 * number_bytes;
constexpr size_t max_looked_up_key_bytes = 2 * string_bytes + 4 * number_bytes;

bool is_text(const Piece& piece) {
  return piece.kind == Kind::text || piece.kind == Kind::counted_text;
}

std::vector<Piece> placeholders_of(const LabelRule& label) {
  std::vector<Piece> pieces = label.pieces;
  std::erase_if(pieces, [](const Piece& piece) { return piece.kind == Kind::literal; });
  return pieces;
}

// Narrow types would differ between the two ends of a span, which share their maps.
std::string as_number(const std::string& expression, bool is_signed) {
  const bool is_word = expression.starts_with("arg") || expression.starts_with("$arg") ||
                       expression.starts_with("reg");
  const std::string_view cast = is_signed ? "(int64)" : "(uint64)";
  if ((is_word && !is_signed) || expression.starts_with(cast) ||
      expression.starts_with(is_signed ? "*uptr((int64 *)" : "*uptr((uint64 *)")) {
    return expression;
  }
  return is_word ? fmt::format("{}{}", cast, expression) : fmt::format("{}({})", cast, expression);
}

std::string_view remark_on(const Piece& piece) {
  switch (piece.kind) {
    case Kind::boolean: return "  // 1 is true";
    case Kind::float32: return "  // the bits of a float";
    case Kind::float64: return "  // the bits of a double";
    default: return "";
  }
}

std::string polish(std::string text, const LabelRule& label) {
  for (const auto& [from, to] : label.replace) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
      text.replace(at, from.size(), to);
  }
  const auto name = label.names.find(text);
  return name == label.names.end() ? text : name->second;
}

// What the label's one placeholder must spell for the whole label to be `text`.
std::optional<std::string_view> placeholder_text(std::string_view text, const LabelRule& label) {
  const std::string& suffix = label.pieces.back().literal;
  if (!consume(text, label.pieces.front().literal) || !text.ends_with(suffix)) return std::nullopt;
  return text.substr(0, text.size() - suffix.size());
}

class FieldReader {
 public:
  FieldReader(const EventSource& event, Names& variables, Names& maps)
      : event_{event}, variables_{variables}, maps_{maps} {
    const bool carries = !event.end_sites.empty() && !event.pairs_by_labels();
    const bool names_text = std::ranges::any_of(event.rule.labels, [](const LabelRule& label) {
      return !label.names.empty() && std::ranges::any_of(label.pieces, is_text);
    });
    room_ = carries || names_text ? max_looked_up_key_bytes : max_key_bytes;
  }

  void add_label(const LabelRule& label) {
    try {
      const std::vector<Piece> pieces = placeholders_of(label);
      for (const Piece& piece : pieces) {
        if (reads_at_begin(label)) read_piece(event_.sites, piece);
        if (reads_at_end(label)) read_piece(event_.end_sites, piece);
      }
      take_room(label, pieces);
      pieces.empty() ? add_constant(label) : add_placeholders(label, pieces);
    } catch (const Error& why) {
      note("The label {} is left out: {}.", label.name, why.what());
    }
  }

  void add_sum(const SumRule& sum) {
    try {
      const std::string value = as_number(read_argument(sites(sum.at_end), sum.argument), true);
      const std::string name = variables_.claim(sum.name);
      lines(sum.at_end).push_back(fmt::format("${} = {};", name, value));
      fields.sums.push_back({name, sum.at_end});
    } catch (const Error& why) {
      note("The sum {} is left out: {}.", sum.name, why.what());
    }
  }

  // A number that nothing uses is compiled away. A string would be read, so it stays a comment.
  void add_uncounted(const LabelRule& field) {
    try {
      for (const Piece& piece : placeholders_of(field)) {
        const std::string value = read_piece(sites(field.at_end), piece);
        lines(field.at_end)
            .push_back(fmt::format("{}${} = {};{}", is_text(piece) ? "// " : "",
                                   variables_.claim(field.name), value, remark_on(piece)));
      }
    } catch (const Error& why) {
      note("The field {} is left out: {}.", field.name, why.what());
    }
  }

  Fields fields;

 private:
  template <typename... Values>
  void note(fmt::format_string<Values...> format, Values&&... values) {
    fields.notes.push_back(fmt::format(format, std::forward<Values>(values)...));
  }

  [[nodiscard]] const Sites& sites(bool at_end) const {
    return at_end ? event_.end_sites : event_.sites;
  }
  std::vector<std::string>& lines(bool at_end) {
    return at_end ? fields.end_lines : fields.begin_lines;
  }
  static bool reads_at_begin(const LabelRule& label) { return !label.at_end; }
  [[nodiscard]] bool reads_at_end(const LabelRule& label) const {
    return label.at_end || event_.pairs_by_labels();
  }

  void add_line(const LabelRule& label, const std::string& line) {
    if (reads_at_begin(label)) fields.begin_lines.push_back(line);
    if (reads_at_end(label)) fields.end_lines.push_back(line);
  }

  static bool can_apply_names(const LabelRule& label, const std::vector<Piece>& pieces) {
    return !label.names.empty() && pieces.size() == 1 && label.replace.empty();
  }

  void take_room(const LabelRule& label, const std::vector<Piece>& pieces) {
    size_t bytes = pieces.empty() ? string_bytes : 0;
    if (can_apply_names(label, pieces)) bytes += name_bytes;
    for (const Piece& piece : pieces) bytes += is_text(piece) ? string_bytes : number_bytes;
    if (bytes > room_) throw Error{"BPF's stack has no room for a longer key"};
    room_ -= bytes;
  }

  // bpftrace prints a key as it is, so the text is made safe for a terminal here.
  std::string shown_text(const LabelRule& label, std::string_view text) {
    std::string shown = printable(text);
    if (shown.size() >= string_bytes) {
      size_t end = string_bytes - 1;
      while ((static_cast<unsigned char>(shown[end]) & 0xc0U) == 0x80) --end;
      shown.resize(end);
      note("The text \"{}\" of {} is cut to {} bytes.", text, label.name, end);
    }
    return string_literal(shown);
  }

  void add_constant(const LabelRule& label) {
    const std::string text = polish(label.pieces.empty() ? "" : label.pieces[0].literal, label);
    fields.keys.push_back(
        {variables_.claim(label.name), label.at_end, Kind::literal, shown_text(label, text)});
  }

  void add_placeholders(const LabelRule& label, const std::vector<Piece>& pieces) {
    std::string spelling;
    size_t number = 0;
    for (const Piece& piece : label.pieces) {
      spelling += piece.literal;
      if (piece.kind == Kind::literal) continue;
      const std::string name = variables_.claim(
          pieces.size() == 1 ? label.name : fmt::format("{}_{}", label.name, ++number));
      for (const bool at_end : {false, true}) {
        if (!(at_end ? reads_at_end(label) : reads_at_begin(label))) continue;
        lines(at_end).push_back(
            fmt::format("${} = {};{}", name, read_piece(sites(at_end), piece), remark_on(piece)));
      }
      if (can_apply_names(label, pieces)) add_names(label, piece, name);
      fields.keys.push_back({name, label.at_end, piece.kind});
      if (is_text(piece)) fields.texts.push_back(name);
      spelling += fmt::format("{{{}}}", name);
    }
    if (label.pieces.size() > 1) note("hookline writes {} as \"{}\".", label.name, spelling);
    for (const auto& [from, to] : label.replace)
      note("bpftrace cannot replace \"{}\" with \"{}\" in {}.", from, to, label.name);
    if (label.encoding == Encoding::modified_utf8 && std::ranges::any_of(pieces, is_text))
      note("bpftrace prints {} in modified UTF-8.", label.name);
    if (can_apply_names(label, pieces)) return;
    for (const auto& [text, name] : label.names)
      note("bpftrace cannot show the {} \"{}\" as \"{}\".", label.name, text, name);
  }

  // The name is one more key, since a number cannot become a string. It comes from a map, because
  // comparing strings in line soon overflows the stack.
  void add_names(const LabelRule& label, const Piece& piece, const std::string& variable) {
    std::vector<std::pair<std::string, std::string>> names;
    for (const auto& [whole, name] : label.names) {
      const auto text = placeholder_text(whole, label);
      if (!text) continue;
      if (!is_text(piece)) {
        if (const auto value = parse_literal(*text))
          names.emplace_back(std::to_string(*value), name);
      } else if (text->size() < string_bytes - 1) {
        names.emplace_back(string_literal(*text), name);
      } else {
        note("The {} \"{}\" is too long to be shown as \"{}\".", label.name, whole, name);
      }
    }
    if (names.empty()) return;

    const std::string map = fields.name_maps.emplace_back(
        '@' + maps_.claim(fmt::format("_{}_{}_names", event_.rule.name, variable)));
    for (const auto& [key, name] : names)
      fields.setup_lines.push_back(fmt::format("{}[{}] = {};", map, key, shown_text(label, name)));
    const std::string target = variables_.claim(variable + "_name");
    add_line(label, fmt::format("${} = {}[${}];", target, map, variable));
    fields.keys.push_back({target, label.at_end, Kind::text});
  }

  const EventSource& event_;
  Names& variables_;
  Names& maps_;
  size_t room_ = 0;
};

}  // namespace

std::string read_piece(const Sites& sites, const Piece& piece) {
  const std::string value = read_argument(sites, piece.argument);
  if (!is_text(piece)) return as_number(value, piece.kind == Kind::signed_number);
  // bpftrace does not know whose memory a variable points to.
  const std::string address =
      value.starts_with('$') ? fmt::format("uptr({})", value) : as_number(value, false);
  if (piece.kind == Kind::text) return fmt::format("str({})", address);
  return fmt::format("str({}, {})", address,
                     as_number(read_argument(sites, piece.length_argument), false));
}

Fields read_fields(const EventSource& event, Names& variables, Names& maps) {
  FieldReader reader{event, variables, maps};
  for (const LabelRule& label : event.rule.labels) reader.add_label(label);
  for (const SumRule& sum : event.rule.sums) reader.add_sum(sum);
  for (const LabelRule& field : event.uncounted_fields) reader.add_uncounted(field);
  return std::move(reader.fields);
}

}  // namespace hookline::bpftrace
