#include "sources/uprobe/stream/fields.h"

#include <cstring>

#include "adapters/label_text.h"
#include "base/text.h"

namespace hookline {
namespace {

template <typename Number>
bool take_number(std::string_view& bytes, Number& number) {
  if (bytes.size() < sizeof number) return false;
  std::memcpy(&number, bytes.data(), sizeof number);
  bytes.remove_prefix(sizeof number);
  return true;
}

// Returns false if it could not be read.
bool append_piece(std::string& text, Piece::Kind kind, std::string_view& bytes) {
  std::uint16_t tag = 0;
  if (!take_number(bytes, tag)) return false;
  std::string_view value = bytes.substr(0, tag & HL_FIELD_LENGTH);
  bytes.remove_prefix(value.size());
  if ((tag & HL_FIELD_UNREADABLE) != 0) return false;
  if (kind == Piece::Kind::text || kind == Piece::Kind::counted_text) {
    text.append(value).append((tag & HL_FIELD_CUT) != 0 ? cut_text_mark : "");
    return true;
  }
  std::uint64_t number = 0;
  if (!take_number(value, number)) return false;
  text += spell_number(kind, number).value_or("");
  return true;
}

bool is_literal(const LabelRule& rule, std::string_view text) {
  if (rule.pieces.size() != 1 || !rule.names.empty() || !rule.replace.empty()) return false;
  switch (rule.pieces.front().kind) {
    case Piece::Kind::signed_number:
    case Piece::Kind::unsigned_number:
    case Piece::Kind::boolean: return true;
    case Piece::Kind::float32:
    case Piece::Kind::float64: return !text.ends_with("inf") && !text.ends_with("nan");
    default: return false;
  }
}

}  // namespace

void decode_fields(std::string_view bytes, const std::vector<LabelRule>& rules,
                   std::vector<Field>& fields) {
  fields.resize(rules.size());
  auto field = fields.begin();
  for (const LabelRule& rule : rules) {
    auto& [name, kind, value] = *field++;
    name = rule.name;
    value.clear();
    bool is_whole = true;
    for (const Piece& piece : rule.pieces) {
      if (piece.kind == Piece::Kind::literal) {
        value += piece.literal;
      } else if (!append_piece(value, piece.kind, bytes)) {
        is_whole = false;
      }
    }
    value = is_whole ? polish(std::move(value), rule) : "";
    kind = !is_whole                 ? Field::Kind::unreadable
           : is_literal(rule, value) ? Field::Kind::literal
                                     : Field::Kind::text;
  }
}

}  // namespace hookline
