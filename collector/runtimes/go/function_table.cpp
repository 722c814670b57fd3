#include "runtimes/go/function_table.h"

#include <algorithm>
#include <array>

#include "runtimes/go/table_window.h"

namespace hookline::go {
namespace {

constexpr size_t max_functions = 2'000'000;
constexpr size_t max_entries_kept = 20'000;
constexpr size_t max_inlined_calls = 100'000;  // in one function

// The words of runtime.moduledata. A slice takes three. Those after `text` move by version.
enum ModuleWord : size_t {
  header_word = 0,
  names_word = 1,
  units_word = 4,
  files_word = 7,
  steps_word = 10,
  records_word = 13,
  index_word = 16,
  first_address_word = 20,
  last_address_word,
  text_word,
  types_word_of_1_19 = 35,
  function_data_word_of_1_19 = 38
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

// A table of steps gives a value for each stretch of a function's code, as changes from -1. The
// visitor gets each value and the length of its stretch, in instructions of the smallest size. It
// returns whether to go on.
template <typename Visitor>
void for_each_step(Window& steps, std::uint64_t offset, const Image& image, Visitor visit) {
  constexpr size_t steps_per_unit_of_work = 64;
  std::int64_t value = -1;
  for (size_t done = 0;; ++done) {
    const std::uint32_t change = steps.take_varint(offset);
    if (change == 0 && done != 0) return;
    if (done % steps_per_unit_of_work == steps_per_unit_of_work - 1) image.charge(1);
    value += change % 2 == 0 ? std::int64_t{change / 2} : -std::int64_t{change / 2} - 1;
    if (!visit(value, steps.take_varint(offset))) return;
  }
}

std::int64_t highest_value(Window& steps, std::uint64_t offset, const Image& image) {
  std::int64_t highest = -1;
  for_each_step(steps, offset, image, [&highest](std::int64_t value, std::uint32_t) {
    highest = std::max(highest, value);
    return true;
  });
  return highest;
}

// At that distance from the function's start. It is -1 if there is none, or no table.
std::int64_t value_at(Window& steps, std::uint64_t offset, std::uint64_t distance,
                      const Image& image) {
  std::int64_t found = -1;
  if (offset == 0) return found;
  std::uint64_t left = image.machine() == Machine::x86_64 ? distance : distance / 4;
  for_each_step(steps, offset, image, [&](std::int64_t value, std::uint32_t length) {
    if (left < length) found = value;
    return std::exchange(left, left - length) >= length;
  });
  return found;
}

// The size of a runtime.inlinedCall, and the offsets of its members.
struct InlinedCall {
  explicit InlinedCall(const Version& version) {
    if (version.is_at_least(20)) return;
    bytes = 20;
    kind = 2;
    name = 12;
    place = 16;
  }

  std::uint64_t bytes = 16;
  std::uint64_t kind = 0;
  std::uint64_t name = 4;
  std::uint64_t place = 8;
};

}  // namespace

// What hookline needs of a runtime._func.
struct FunctionTable::Record {
  // The start of a runtime._func. The steps are offsets of tables.
  struct Head {
    std::uint32_t entry;
    std::uint32_t name_offset;
    std::uint32_t argument_bytes;
    std::uint32_t deferred_return;
    std::uint32_t frame_steps;
    std::uint32_t file_steps;
    std::uint32_t line_steps;
    std::uint32_t step_count;  // of further tables
    std::uint32_t first_file;  // of its package
  };

  Extent code;
  Head head;
  std::uint8_t kind;  // 0 unless the runtime treats the function in a special way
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

Extent FunctionTable::text() const {
  return {module_word(first_address_word), module_word(last_address_word)};
}

// The index has a row for each function, by address. Its last row only ends the last function.
class FunctionTable::RecordReader {
 public:
  explicit RecordReader(const FunctionTable& table)
      : rows_{table.module_word(index_word + 1)},
        text_{table.module_word(text_word)},
        tail_in_record_{(table.version_.is_at_least(20) ? 10 : 9) * word},
        index_{table.image_, table.module_slice(index_word, sizeof(IndexRow))},
        records_{table.image_, table.module_slice(records_word, 1)} {
    if (rows_ > max_functions)
      throw NotFound{"it has more than {} Go functions, the limit", max_functions};
    if (Extent{start_of(0), start_of(size())} != table.text())
      refuse_table("it does not span the code, or the code lies in several sections");
  }

  [[nodiscard]] std::uint64_t size() const { return rows_ - 1; }

  Address start_of(std::uint64_t number) {
    return text_ + index_.number<IndexRow>(number * sizeof(IndexRow)).entry;
  }

  Record at(std::uint64_t number) {
    constexpr std::uint8_t is_assembly = 4;
    constexpr std::uint32_t inlining_steps = 2;
    constexpr std::uint32_t inlining_data = 3;
    const auto [row, next] = index_.number<std::array<IndexRow, 2>>(number * sizeof(IndexRow));
    const auto head = records_.number<Record::Head>(row.record);
    if (next.entry < row.entry || head.entry != row.entry)
      refuse_table("its entries are out of order");
    const auto tail = records_.number<Tail>(row.record + tail_in_record_);
    Record record{{text_ + row.entry, text_ + next.entry},
                  head,
                  tail.special_kind,
                  tail.special_kind != 0 || (tail.flags & is_assembly) != 0};
    if (head.step_count > inlining_steps && tail.data_count > inlining_data) {
      const auto listed = [&,
                           lists = row.record + tail_in_record_ + sizeof tail](std::uint64_t at) {
        return records_.number<std::uint32_t>(lists + at * word);
      };
      record.inlining_steps = listed(inlining_steps);
      record.inlined_calls = listed(std::uint64_t{head.step_count} + inlining_data);
    }
    return record;
  }

 private:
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
  static constexpr std::uint64_t word = sizeof(std::uint32_t);

  std::uint64_t rows_;
  Address text_;
  std::uint64_t tail_in_record_;
  Window index_;
  Window records_;
};

void FunctionTable::for_each_record(const std::function<void(const Record&)>& visit) const {
  RecordReader records{*this};
  for (std::uint64_t number = 0; number < records.size(); ++number) visit(records.at(number));
}

// Its number differs by version, but it is always the last of the special kinds.
std::uint8_t FunctionTable::kind_of_wrappers() const {
  if (!kind_of_wrappers_) {
    std::uint8_t highest = 1;
    for_each_record([&](const Record& record) { highest = std::max(highest, record.kind); });
    kind_of_wrappers_ = highest;
  }
  return *kind_of_wrappers_;
}

CodePlace FunctionTable::place_of(Address address) const {
  constexpr size_t deepest_inlining = 256;
  version_.require_known();
  RecordReader records{*this};
  if (!text().contains(address)) throw NotFound{"no Go function is at {:#x}", address};
  std::uint64_t low = 0;
  for (std::uint64_t high = records.size(); low + 1 < high;) {
    const std::uint64_t middle = (low + high) / 2;
    (records.start_of(middle) <= address ? low : high) = middle;
  }
  const Record record = records.at(low);

  Window steps{image_, module_slice(steps_word, 1)};
  Window names{image_, module_slice(names_word, 1)};
  Window units{image_, module_slice(units_word, sizeof(std::uint32_t))};
  Window files{image_, module_slice(files_word, 1)};
  const Address data_start = module_word(function_data_word_of_1_19);
  Window data{image_, {data_start, data_start + UINT32_MAX}};
  std::uint64_t distance = address - record.code.start;
  const auto value_in = [&](std::uint32_t table) {
    return value_at(steps, table, distance, image_);
  };

  CodePlace place{{}, value_in(record.head.frame_steps) > 0};
  const auto add_source = [&](std::uint32_t name, std::uint8_t kind) {
    SourcePlace& source = place.sources.emplace_back(
        SourcePlace{std::string{names.text(name)}, "", 0, kind == kind_of_wrappers()});
    const std::int64_t file = value_in(record.head.file_steps);
    if (file < 0) return;
    const auto start = units.number<std::uint32_t>(
        (record.head.first_file + static_cast<std::uint64_t>(file)) * sizeof(std::uint32_t));
    if (start != UINT32_MAX) source.file = files.text(start);
    source.line =
        static_cast<std::uint32_t>(std::max<std::int64_t>(value_in(record.head.line_steps), 0));
  };
  // Each inlined call names an instruction that has the file and the line of the call itself.
  const InlinedCall call{version_};
  for (std::int64_t number = 0;
       record.inlined_calls != UINT32_MAX && (number = value_in(record.inlining_steps)) >= 0;) {
    if (place.sources.size() == deepest_inlining) refuse_table("its inlined calls have no end");
    const std::uint64_t start =
        record.inlined_calls + static_cast<std::uint64_t>(number) * call.bytes;
    add_source(data.number<std::uint32_t>(start + call.name),
               data.number<std::uint8_t>(start + call.kind));
    distance = data.number<std::uint32_t>(start + call.place);
  }
  add_source(record.head.name_offset, record.kind);
  return place;
}

std::vector<TableEntry> FunctionTable::entries_named(const NameTest& is_wanted) const {
  const Extent all_names = module_slice(names_word, 1);
  Window names{image_, all_names};
  std::vector<TableEntry> found;
  for_each_record([&](const Record& record) {
    const std::string_view name = names.text(record.head.name_offset);
    if (!is_wanted(name)) return;
    if (found.size() == max_entries_kept)
      throw NotFound{"more than {} of its functions match, the limit", max_entries_kept};
    image_.charge_memory(name.size());
    found.push_back({std::string{name}, all_names.start + record.head.name_offset, record.code,
                     record.is_special});
  });
  return found;
}

std::set<std::string> FunctionTable::inlined_named(const NameTest& is_wanted) const {
  version_.require_known();
  const InlinedCall layout{version_};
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
          data.number<std::uint32_t>(record.inlined_calls + call * layout.bytes + layout.name));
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
