#include "outputs/json/screening.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "outputs/text/cells.h"

namespace hookline {
namespace {

using namespace std::string_view_literals;

// Null if it may be a report.
const char* other_kind_of_file(std::string_view start) {
  const auto holds = [&start](std::string_view words) { return start.find(words) != start.npos; };
  if (start.starts_with("\x1f\x8b")) return "a pprof profile or another gzip file";
  const bool starts_as_packet = start.starts_with('\n');
  consume(start, "\xef\xbb\xbf");
  start = trim(start);
  if (holds("\"traceEvents\":") || (start.starts_with('[') && holds("\"ph\":"))) return "a trace";
  if (start.empty() || start.starts_with('{')) return nullptr;
  if (start.starts_with('<')) return "a page";
  if (std::ranges::any_of(start, [](char byte) { return static_cast<unsigned char>(byte) < '\t'; }))
    return starts_as_packet ? "a trace or another binary file" : "a binary file";
  if (holds("): watched for ")) return "the table";
  return start.starts_with('[') ? "a JSON list" : "text that does not begin with {";
}

void check_kind_of_file(std::string_view start) {
  for (const auto mark : {"\xff\xfe"sv, "\xfe\xff"sv, "{\0"sv, "\0{"sv}) {
    if (start.starts_with(mark)) {
      throw Error{
          "it is UTF-16, which PowerShell's > writes; save it as UTF-8, or convert it with iconv "
          "-f UTF-16 -t UTF-8"};
    }
  }
  if (const char* kind = other_kind_of_file(start.substr(0, 256)))
    throw Error{"it is {}, not a report; give the file that --json wrote", kind};
}

[[noreturn]] void refuse_as_too_large(const std::string& amount) {
  throw Error{
      "it holds more than {}, the limit for a report; record less, with --events, --filter or "
      "--max-rows",
      amount};
}

}  // namespace

void ReportScreening::check_size(size_t bytes) {
  if (bytes > max_bytes) refuse_as_too_large(fmt::format("{} MiB", max_bytes >> 20U));
}

void ReportScreening::take(std::string_view piece) {
  if (bytes_ == 0) check_kind_of_file(piece);
  check_size(bytes_ += piece.size());
  while (!piece.empty())
    piece.remove_prefix(is_in_text_ ? take_text(piece) : take_structure(piece));
}

size_t ReportScreening::take_text(std::string_view piece) {
  size_t at = is_escaped_ ? 1 : 0;
  while (at < piece.size() && piece[at] != '"') {
    if (piece[at++] == '\\') ++at;
  }
  is_escaped_ = at > piece.size();
  is_in_text_ = at >= piece.size();
  text_bytes_ += std::min(at, piece.size());
  lists_.take_text(piece.substr(0, at));
  if (text_bytes_ > max_text_bytes) {
    throw Error{"it has a text of more than {} KiB, which no report has; it may be damaged",
                max_text_bytes >> 10U};
  }
  return std::min(at + 1, piece.size());
}

size_t ReportScreening::take_structure(std::string_view piece) {
  size_t at = 0;
  size_t commas = 0;
  for (; at < piece.size() && piece[at] != '"'; ++at) {
    const char byte = piece[at];
    if (byte == ',') {
      ++commas;
      lists_.comma();
    } else if (byte == '{' || byte == '[') {
      lists_.open();
      objects_ += byte == '{' ? 1 : 0;
      if (++nesting_ > max_nesting) {
        throw Error{
            "it is nested more than {} deep, which no report is; give the file that --json wrote",
            max_nesting};
      }
    } else if ((byte == '}' || byte == ']') && nesting_ != 0) {
      --nesting_;
      lists_.close();
    } else {
      lists_.take_literal(byte);
    }
  }
  values_ += commas;
  if (values_ > max_values) refuse_as_too_large(with_commas(max_values) + " values");
  if (objects_ > max_objects) refuse_as_too_large(with_commas(max_objects) + " objects");
  is_in_text_ = at < piece.size();
  text_bytes_ = 0;
  if (is_in_text_) lists_.begin_text();
  return std::min(at + 1, piece.size());
}

}  // namespace hookline
