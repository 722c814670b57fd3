#include "runtimes/go/function_table.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"

namespace hookline::go {
namespace {

constexpr size_t max_functions = 2'000'000;
constexpr size_t max_entries_kept = 20'000;
constexpr size_t max_inlined_calls = 100'000;  // in one function

// The words of runtime.moduledata. A slice takes three. Those after `text` move by version.
enum ModuleWord : size_t {
  header_word = 0,
  names_word = 1,
  steps_word = 10,
  records_word = 13,
  index_word = 16,
  first_address_word = 20,
  last_address_word,
  text_word,
  types_word_of_1_19 = 35,
  function_data_word_of_1_19 = 38
};

[[noreturn]] void refuse_table(std::string_view fault) {
  throw NotFound{"its table of Go functions is damaged: {}; build it again", fault};
}

// Reads one part of the file a piece at a time, so that a large table takes little memory.
class Window {
 public:
  Window(const Image& image, Extent part) : image_{image}, part_{part} {}

  template <typename Number>
  Number number(std::uint64_t offset) {
    const std::string_view found = bytes(offset, sizeof(Number));
    if (found.size() < sizeof(Number)) refuse_table("it points outside itself");
    return record_as<Number>(found);
  }

  // Cut short if it is very long.
  std::string_view text(std::uint64_t offset) {
    constexpr size_t longest = 4096;
    const std::string_view found = bytes(offset, longest);
    if (found.empty()) refuse_table("a name lies outside it");
    return found.substr(0, found.find('\0'));
  }

  // Seven bits to a byte, the lowest first. Moves the offset past it.
  std::uint32_t take_varint(std::uint64_t& offset) {
    std::uint32_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = number<std::uint8_t>(offset++);
      if (shift >= 32) refuse_table("a number has no end");
      value |= (byte & 0x7fU) << shift;
      if (byte < 0x80) return value;
    }
  }

 private:
  std::string_view bytes(std::uint64_t offset, size_t size) {
    constexpr size_t nearby_bytes = 64 << 10;
    constexpr size_t bytes_per_unit_of_work = 2048;
    const std::uint64_t part_bytes = part_.end - part_.start;
    if (offset >= part_bytes) return {};
    size = std::min<std::uint64_t>(size, part_bytes - offset);
    if (offset < start_ || offset + size > start_ + piece_.size()) {
      // A leap is likely to be followed by another.
      const bool is_nearby = offset - start_ < piece_.size() + nearby_bytes;
      start_ = offset;
      piece_ = image_.bytes(part_.start + offset, is_nearby ? nearby_bytes : size);
      image_.charge(piece_.size() / bytes_per_unit_of_work);
    }
    return std::string_view{piece_}.substr(offset - start_, size);
  }

  const Image& image_;
  Extent part_;
  std::uint64_t start_ = 0;
  std::string piece_;
};

// The module begins with a pointer to the table's header, and then six slices that are full.
Address find_module(const Image& image) {
  constexpr std::uint32_t magic_of_1_18 = 0xfffffff0;
  constexpr std::uint32_t magic_of_1_20 = 0xfffffff1;
  using Words = std::array<std::uint64_t, first_address_word>;
  for (const std::string_view name : {".go.module", ".noptrdata"}) {
    const auto section = std::ranges::find(image.elf().sections(), name, &ElfFile::Section::name);
    if (section == image.elf().sections().end()) continue;
    const Address start = section->header.sh_addr;
    Window data{image, {start, start + section->header.sh_size}};
    for (std::uint64_t at = 0; at + sizeof(Words) <= section->header.sh_size; at += sizeof at) {
      const auto words = data.number<Words>(at);
      bool has_slices = true;
      for (size_t slice = names_word; slice <= index_word; slice += 3)
        has_slices = has_slices && words[slice + 1] != 0 && words[slice + 1] == words[slice + 2];
      if (!has_slices) continue;
      const auto magic = image.number<std::uint32_t>(image.pointer(start + at));
      if (magic == magic_of_1_18 || magic == magic_of_1_20) return start + at;
    }
  }
  throw NotFound{"its table of Go functions is missing or damaged; build it again, unpacked"};
}

// A table of steps gives a value for each stretch of a function's code, as changes from -1.
std::int64_t highest_value(Window& steps, std::uint64_t offset, const Image& image) {
  constexpr size_t steps_per_unit_of_work = 64;
  std::int64_t highest = -1;
  std::int64_t value = -1;
  for (size_t done = 0;; ++done) {
    const std::uint32_t change = steps.take_varint(offset);
    if (change == 0 && done != 0) return highest;
    if (done % steps_per_unit_of_work == steps_per_unit_of_work - 1) image.charge(1);
    value += change % 2 == 0 ? std::int64_t{change / 2} : -std::int64_t{change / 2} - 1;
    highest = std::max(highest, value);
    steps.take_varint(offset);  // the length of the stretch
  }
}

}  // namespace

// What hookline needs of a runtime._func.
struct FunctionTable::Record {
  Extent code;
  std::uint32_t name_offset;
  bool is_special;
  std::uint32_t inlining_steps = 0;  // 0 if nothing was inlined into it
  std::uint32_t inlined_calls = 0;
};

FunctionTable::FunctionTable(const Image& image, const Version& version)
    : image_{image}, version_{version}, module_{find_module(image)} {}

Address FunctionTable::module_word(size_t number) const {
  const bool has_moved = number >= types_word_of_1_19 && version_.is_at_least(20);
  return image_.pointer(module_ + (number + (has_moved ? 2 : 0)) * sizeof(Address));
}

Extent FunctionTable::module_slice(size_t first_word, size_t item_bytes) const {
  const Address start = module_word(first_word);
  return {start, start + module_word(first_word + 1) * item_bytes};
}

Extent FunctionTable::types() const {
  version_.require_known();
  return {module_word(types_word_of_1_19), module_word(types_word_of_1_19 + 1)};
}

void FunctionTable::for_each_record(const std::function<void(const Record&)>& visit) const {
  struct IndexRow {
    std::uint32_t entry;
    std::uint32_t record;
  };
  struct Tail {
    std::uint8_t special_kind;
    std::uint8_t flags;
    std::uint8_t unused;
    std::uint8_t data_count;
  };
  constexpr std::uint8_t is_assembly = 4;
  constexpr std::uint64_t word = sizeof(std::uint32_t);
  constexpr std::uint64_t step_count_in_record = 7 * word;
  constexpr std::uint32_t inlining_steps = 2;
  constexpr std::uint32_t inlining_data = 3;
  const std::uint64_t tail_in_record = (version_.is_at_least(20) ? 10 : 9) * word;

  // The last row only ends the last function.
  const std::uint64_t rows = module_word(index_word + 1);
  if (rows > max_functions)
    throw NotFound{"it has more than {} Go functions, the limit", max_functions};
  Window index{image_, module_slice(index_word, sizeof(IndexRow))};
  Window records{image_, module_slice(records_word, 1)};
  const Address text = module_word(text_word);
  if (text + index.number<IndexRow>((rows - 1) * sizeof(IndexRow)).entry !=
          module_word(last_address_word) ||
      text + index.number<IndexRow>(0).entry != module_word(first_address_word))
    refuse_table("it does not span the code, or the code lies in several sections");

  for (std::uint64_t number = 0; number + 1 < rows; ++number) {
    const auto [row, next] = index.number<std::array<IndexRow, 2>>(number * sizeof(IndexRow));
    if (next.entry < row.entry || records.number<std::uint32_t>(row.record) != row.entry)
      refuse_table("its entries are out of order");
    const auto read = [&, start = row.record](std::uint64_t offset) {
      return records.number<std::uint32_t>(start + offset);
    };
    Record record{{text + row.entry, text + next.entry}, read(word), false};
    const std::uint32_t step_count = read(step_count_in_record);
    const auto tail = records.number<Tail>(row.record + tail_in_record);
    record.is_special = tail.special_kind != 0 || (tail.flags & is_assembly) != 0;
    if (step_count > inlining_steps && tail.data_count > inlining_data) {
      const std::uint64_t lists = tail_in_record + sizeof tail;
      record.inlining_steps = read(lists + inlining_steps * word);
      record.inlined_calls = read(lists + (std::uint64_t{step_count} + inlining_data) * word);
    }
    visit(record);
  }
}

std::vector<TableEntry> FunctionTable::entries_named(const NameTest& is_wanted) const {
  const Extent all_names = module_slice(names_word, 1);
  Window names{image_, all_names};
  std::vector<TableEntry> found;
  for_each_record([&](const Record& record) {
    const std::string_view name = names.text(record.name_offset);
    if (!is_wanted(name)) return;
    if (found.size() == max_entries_kept)
      throw NotFound{"more than {} of its functions match, the limit", max_entries_kept};
    image_.charge_memory(name.size());
    found.push_back(
        {std::string{name}, all_names.start + record.name_offset, record.code, record.is_special});
  });
  return found;
}

std::set<std::string> FunctionTable::inlined_named(const NameTest& is_wanted) const {
  version_.require_known();
  const std::uint64_t call_bytes = version_.is_at_least(20) ? 16 : 20;
  const std::uint64_t name_in_call = version_.is_at_least(20) ? 4 : 12;
  const Address data_start = module_word(function_data_word_of_1_19);
  Window data{image_, {data_start, data_start + UINT32_MAX}};
  Window steps{image_, module_slice(steps_word, 1)};
  std::set<std::uint32_t> name_offsets;
  for_each_record([&](const Record& record) {
    if (record.inlining_steps == 0 || record.inlined_calls == UINT32_MAX) return;
    const auto calls =
        static_cast<std::uint64_t>(highest_value(steps, record.inlining_steps, image_) + 1);
    if (calls > max_inlined_calls) refuse_table("a function has too many inlined calls");
    image_.charge(calls / 16);
    for (std::uint64_t call = 0; call < calls && name_offsets.size() < max_functions; ++call)
      name_offsets.insert(
          data.number<std::uint32_t>(record.inlined_calls + call * call_bytes + name_in_call));
  });
  Window names{image_, module_slice(names_word, 1)};
  std::set<std::string> found;
  for (const std::uint32_t offset : name_offsets) {
    const std::string_view name = names.text(offset);
    if (found.size() < max_entries_kept && is_wanted(name)) found.emplace(name);
  }
  return found;
}

}  // namespace hookline::go
