#include "outputs/json/json_shape.h"

#include <algorithm>
#include <istream>
#include <limits>
#include <nlohmann/json.hpp>

namespace hookline {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);

// What a caller keeps of an object or a value takes many times the bytes that spell it, so the size
// of the file does not bound the memory well enough. What is skipped does not count.
constexpr size_t max_objects = 2'000'000;
constexpr size_t max_values = 30'000'000;

// The parser keeps every byte since the start of the latest string or number. An error message
// copies those several times, with eight bytes for a newline, so 256 MiB of blank lines would take
// gigabytes. This gives the parser its text, but only so far beyond the latest string or number.
class BoundedInput : public std::streambuf {
 public:
  explicit BoundedInput(std::string_view text) : end_{text.data() + text.size()} {
    char* start = const_cast<char*>(text.data());  // it is never written to
    setg(start, start, start);
    allow_more();
  }

  void allow_more() { setg(eback(), gptr(), gptr() + std::min(end_ - gptr(), max_stretch)); }

 private:
  static constexpr std::ptrdiff_t max_stretch = 1 << 20;

  int_type underflow() override {
    if (gptr() == end_) return traits_type::eof();
    throw Error{
        "it has more than {} MiB in one string or between two values, which no report has; give "
        "the file that --json wrote",
        max_stretch >> 20};
  }

  const char* end_;
};

void count_within(size_t& count, size_t limit, const char* what) {
  if (++count <= limit) return;
  throw Error{
      "it holds more than {} million {}, the limit for a report; record less, with --events, "
      "--filter or --max-rows",
      limit / 1'000'000, what};
}

const char* name_of_kind(JsonShape::Kind kind) {
  switch (kind) {
    case JsonShape::Kind::text: return "a text";
    case JsonShape::Kind::number: return "a number";
    case JsonShape::Kind::boolean: return "true or false";
    case JsonShape::Kind::list:
    case JsonShape::Kind::tuple: return "a list";
    default: return "an object";
  }
}

// The public functions but `place` are the parser's SAX interface. Neither it nor the parser
// recurses, so nesting needs no limit.
class ShapeWalker {
 public:
  ShapeWalker(std::string_view text, BoundedInput& input, const JsonShape& root)
      : text_{text}, input_{input}, root_{root} {}

  bool null() {
    if (const JsonShape* shape = next_shape(); shape != nullptr && shape->is_required)
      refuse(*shape);
    return true;
  }
  bool boolean(bool value) {
    if (const JsonShape* shape = next_shape()) {
      if (shape->kind != Kind::boolean) refuse(*shape);
      shape->take_number(value ? 1 : 0);
    }
    return true;
  }
  bool number_integer(std::int64_t value) { return number(value); }
  bool number_unsigned(std::uint64_t value) { return number(value); }
  bool number_float(double value, const std::string&) { return number(value); }
  bool string(std::string& value) {
    input_.allow_more();
    if (const JsonShape* shape = next_shape()) {
      if (shape->kind != Kind::text) refuse(*shape);
      count_within(values_, max_values, "values");
      shape->take_text(value);
    }
    return true;
  }
  static bool binary(nlohmann::json::binary_t&) { return true; }
  bool start_object(size_t) { return open(Kind::object, Kind::dictionary); }
  bool start_array(size_t) { return open(Kind::list, Kind::tuple); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    input_.allow_more();
    if (skipped_depth_ != 0) return true;
    Level& level = levels_.back();
    const std::vector<JsonShape>& parts = level.shape->parts;
    if (level.shape->kind == Kind::dictionary) {
      level.shape->take_text(name);
      level.member = parts.data();
      return true;
    }
    const auto member = std::ranges::find(parts, name, &JsonShape::name);
    level.member = member == parts.end() ? nullptr : &*member;
    if (level.member == nullptr) return true;
    const std::uint64_t bit = std::uint64_t{1} << (member - parts.begin());
    if ((level.seen & bit) != 0) throw WrongJsonValue{"occurs twice"};
    level.seen |= bit;
    return true;
  }

  [[nodiscard]] bool parse_error(size_t bytes_read, const std::string&,
                                 const nlohmann::json::exception&) const {
    if (bytes_read > text_.size()) throw JsonCutShort{"it ends after {} bytes", text_.size()};
    const std::string_view read = text_.substr(0, bytes_read - 1);
    throw WrongJsonSyntax{"line {}, column {}", std::ranges::count(read, '\n') + 1,
                          bytes_read - (read.rfind('\n') + 1)};
  }

  [[nodiscard]] std::string place() const {
    std::string text;
    for (const Level& level : levels_) {
      if (level.member == nullptr) {
        text += fmt::format("[{}]", level.items - 1);
      } else if (!level.member->name.empty()) {
        text.append(text.empty() ? "" : ".").append(level.member->name);
      } else {
        text += ".*";
      }
    }
    return text.empty() ? "it" : text;
  }

 private:
  using Kind = JsonShape::Kind;

  struct Level {
    const JsonShape* shape;
    const JsonShape* member = nullptr;
    std::uint64_t seen = 0;  // a bit for each part
    size_t items = 0;
  };

  [[noreturn]] static void refuse(const JsonShape& shape) {
    throw WrongJsonValue{"is not {}", name_of_kind(shape.kind)};
  }

  // Of the value that begins now. Null if it is to be skipped.
  const JsonShape* next_shape() {
    if (skipped_depth_ != 0) return nullptr;
    if (levels_.empty()) return &root_;
    Level& level = levels_.back();
    const std::vector<JsonShape>& parts = level.shape->parts;
    const size_t item = level.items++;
    if (level.shape->kind == Kind::list) return parts.data();
    if (level.shape->kind == Kind::tuple) return item < parts.size() ? &parts[item] : nullptr;
    if (level.member == nullptr || level.member->kind != Kind::anything) return level.member;
    level.member->begin();
    return nullptr;
  }

  bool number(long double value) {
    input_.allow_more();
    if (const JsonShape* shape = next_shape()) {
      if (shape->kind != Kind::number) refuse(*shape);
      count_within(values_, max_values, "values");
      shape->take_number(value);
    }
    return true;
  }

  bool open(Kind one, Kind other) {
    const JsonShape* shape = next_shape();
    if (shape == nullptr) {
      ++skipped_depth_;
      return true;
    }
    if (shape->kind != one && shape->kind != other) refuse(*shape);
    if (one == Kind::object) count_within(objects_, max_objects, "objects");
    if (shape->begin) shape->begin();
    levels_.push_back({shape});
    return true;
  }

  bool close() {
    if (skipped_depth_ != 0) {
      --skipped_depth_;
      return true;
    }
    const Level level = levels_.back();
    levels_.pop_back();
    const JsonShape& shape = *level.shape;
    if (shape.kind == Kind::tuple && level.items < shape.parts.size())
      throw WrongJsonValue{"has fewer than {} items", shape.parts.size()};
    for (size_t part = 0; shape.kind == Kind::object && part < shape.parts.size(); ++part) {
      if (shape.parts[part].is_required && (level.seen >> part & 1U) == 0)
        throw WrongJsonValue{"lacks \"{}\"", shape.parts[part].name};
    }
    if (shape.end) shape.end();
    return true;
  }

  std::string_view text_;
  BoundedInput& input_;
  const JsonShape& root_;
  std::vector<Level> levels_;
  size_t skipped_depth_ = 0;
  size_t objects_ = 0;
  size_t values_ = 0;
};

}  // namespace

void read_json(std::string_view text, const JsonShape& shape) {
  BoundedInput input{text};
  std::istream stream{&input};
  ShapeWalker walker{text, input, shape};
  try {
    nlohmann::json::sax_parse(stream, &walker);
  } catch (const WrongJsonValue& error) {
    throw WrongJsonValue{"{} {}", walker.place(), error.what()};
  }
}

}  // namespace hookline
