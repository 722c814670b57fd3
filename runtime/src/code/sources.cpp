// What a runtime reports: tags, sources, roots and sections.
#include <algorithm>

#include "delivery.h"

hookline_source::hookline_source(const hookline_source_info& given)
    : name{given.name},
      mime_type{given.mime_type},
      text{{given.text, given.text_size}},
      info{given} {
  info.size = sizeof info;
  info.name = name.c_str();
  info.mime_type = mime_type.c_str();
  info.text = text.bytes().c_str();
}

namespace hookline::impl {

using namespace code;

namespace {

constexpr const char* null_argument = "an argument is null";
constexpr const char* unknown_tag = "a tag is unknown; declare it first";

const char* fault_of(hookline_range range, const Source& source) {
  if (range.start > range.end) return "a range is reversed: its start is after its end";
  return range.end > source.text.bytes().size() ? "a range lies outside its source" : nullptr;
}

const char* fault_of(const hookline_section_info& info, size_t earlier, const Root& root) {
  if (!catalog().knows(info.tags)) return unknown_tag;
  if (info.parent != nullptr && info.parent_number != 0)
    return "a section has both a parent and a parent's number";
  if (info.parent != nullptr && static_cast<const Section*>(info.parent)->root != &root)
    return "a section's parent is of another root";
  if (info.parent_number > earlier) return "a section's parent must come before it";
  return fault_of(info.range, *root.source);
}

void note_tags(Root& root, hookline_tags tags) {
  root.tags |= tags;
  root.source->tags |= tags;
}

void place(Section& section, Root& root, const hookline_section_info& info,
           Section* parent) noexcept {
  section.tags = info.tags;
  section.range = info.range;
  section.root = &root;
  section.parent = parent;
  if (parent != nullptr) section.earlier_sibling = std::exchange(parent->last_child, &section);
  (root.last != nullptr ? root.last->next_in_root : root.first) = &section;
  root.last = &section;
  root.extent = {std::min(root.extent.start, info.range.start),
                 std::max(root.extent.end, info.range.end)};
  note_tags(root, info.tags);
}

// The change has been made, so running out of memory now is no reason to fail.
template <typename Noting>
hookline_error deliver(std::unique_lock<std::mutex> lock, Noting note) {
  Delivery delivery;
  bool is_whole = succeeds([&] { note(delivery); });
  lock.unlock();
  hookline_error error = HOOKLINE_OK;
  is_whole = succeeds([&] { error = delivery.run(); }) && is_whole;
  if (!is_whole) report({"some bindings have missed new code: out of memory"});
  return error;
}

// Returns false when no binding has any left.
bool destroy_one_share_of(const Source& source) {
  Guard guard;
  std::unique_lock lock{registry().mutex};
  for (const auto& entry : catalog().attached) {
    const std::shared_ptr<Listener> listener = entry.second;
    Binding& binding = binding_of(*listener);
    if (!binding.shares.contains(&source) || !guard.name(*listener)) continue;
    const auto share = binding.shares.extract(&source);
    lock.unlock();
    destroy_node_data(binding, share.mapped());
    return true;
  }
  return false;
}

}  // namespace

Catalog& code::catalog() {
  static auto* const instance = new Catalog;
  return *instance;
}

hookline_error code_find_tag(const char* name, hookline_tags* tag) {
  if (name == nullptr || tag == nullptr) return refuse(null_argument);
  const std::scoped_lock lock{registry().mutex};
  const std::vector<std::string>& tags = catalog().tags;
  const auto found = std::ranges::find(tags, name);
  if (found == tags.end()) return refuse(unknown_tag);
  *tag = hookline_tags{1} << (found - tags.begin());
  return HOOKLINE_OK;
}

hookline_error code_declare_tag(const char* name, hookline_tags* tag) {
  if (name == nullptr || tag == nullptr || *name == 0) return refuse("a tag needs a name");
  {
    const std::scoped_lock lock{registry().mutex};
    std::vector<std::string>& tags = catalog().tags;
    const bool is_new = std::ranges::count(tags, name) == 0;
    if (is_new && tags.size() == 64) return refuse("there are 64 tags already, the limit");
    if (is_new) tags.emplace_back(name);
  }
  return code_find_tag(name, tag);
}

hookline_error code_load_source_(const hookline_source_info* info, hookline_source** source) {
  if (!is_of_known_size(info))
    return refuse("the source's info must start from HOOKLINE_SOURCE_INFO");
  if (source == nullptr || info->name == nullptr || info->mime_type == nullptr ||
      info->text == nullptr)
    return refuse(null_argument);
  if (info->text_size >= UINT32_MAX) return refuse("a source must be under 4 GiB");
  const auto made = std::make_shared<Source>(*info);
  std::unique_lock lock{registry().mutex};
  Catalog& all = catalog();
  made->serial = ++all.last_serial;
  decltype(all.sources) entry{{made->serial, made}};
  all.sources_by_name.emplace(made->name, made->serial);
  all.sources.merge(entry);
  *source = made.get();
  return deliver(std::move(lock), [&made](Delivery& delivery) {
    delivery.note_source(*made, HOOKLINE_ON_SOURCE_LOADED);
  });
}

hookline_error code_source_runs(hookline_source* source) {
  if (source == nullptr) return refuse(null_argument);
  if (source->has_run.load(std::memory_order_relaxed)) return HOOKLINE_OK;
  std::unique_lock lock{registry().mutex};
  if (source->has_run.exchange(true)) return HOOKLINE_OK;
  return deliver(std::move(lock), [source](Delivery& delivery) {
    delivery.note_source(*source, HOOKLINE_ON_SOURCE_EXECUTED);
  });
}

hookline_error code_unload_source_(hookline_source* source, void (*announce)(const char* name)) {
  if (source == nullptr) return refuse(null_argument);
  std::shared_ptr<Source> kept;
  {
    const std::scoped_lock lock{registry().mutex};
    Catalog& all = catalog();
    if (!source->is_loaded.exchange(false)) return refuse("the source is being unloaded already");
    kept = std::move(all.sources.extract(source->serial).mapped());
    all.sources_by_name.erase({source->name, source->serial});
    all.sections -= source->sections.size();
    for (Section& section : source->sections) take_chain_off(section);
    free_unused_chains();
  }
  wait_until_let_go(source);
  while (destroy_one_share_of(*source)) {
  }
  if (announce != nullptr) announce(source->info.name);
  return HOOKLINE_OK;
}

const hookline_source_info* code_describe_source(const hookline_source* source) {
  return source != nullptr ? &source->info : nullptr;
}

uint32_t code_line_count(const hookline_source* source) {
  return source != nullptr ? source->text.line_count() : 0;
}

hookline_error code_line_range(const hookline_source* source, uint32_t line,
                               hookline_range* range) {
  if (source == nullptr || range == nullptr) return refuse(null_argument);
  if (line == 0 || line > source->text.line_count())
    return refuse("the line lies outside its source");
  *range = source->text.line_range(line);
  return HOOKLINE_OK;
}

hookline_error code_add_root(hookline_source* source, const char* name, hookline_range range,
                             bool internal, hookline_root** root) {
  if (source == nullptr || name == nullptr || root == nullptr) return refuse(null_argument);
  if (const char* fault = fault_of(range, *source)) return refuse(fault);
  const std::scoped_lock lock{registry().mutex};
  *root = &source->roots.emplace_back(Root{source, name, range, internal || source->info.internal});
  return HOOKLINE_OK;
}

hookline_error code_add_sections(hookline_root* root, const hookline_section_info* infos,
                                 size_t count, hookline_section** sections) {
  if (root == nullptr || (count != 0 && (infos == nullptr || sections == nullptr)))
    return refuse(null_argument);
  std::unique_lock lock{registry().mutex};
  for (size_t index = 0; index < count; ++index) {
    if (const char* fault = fault_of(infos[index], index, *root)) return refuse(fault);
  }
  std::vector<Section*> made(count);
  std::deque<Section>& all = root->source->sections;
  const size_t before = all.size();
  if (!succeeds([&] { std::ranges::generate(made, [&all] { return &all.emplace_back(); }); })) {
    while (all.size() != before) all.pop_back();
    return HOOKLINE_ERROR_OUT_OF_MEMORY;
  }
  for (size_t index = 0; index < count; ++index) {
    const hookline_section_info& info = infos[index];
    place(*made[index], *root, info,
          info.parent_number != 0 ? made[info.parent_number - 1]
                                  : static_cast<Section*>(info.parent));
    sections[index] = made[index];
  }
  catalog().sections += count;
  return deliver(std::move(lock),
                 [&](Delivery& delivery) { delivery.note_new_sections(*root, made); });
}

hookline_error code_add_tags(hookline_section* section, hookline_tags tags) {
  if (section == nullptr) return refuse(null_argument);
  auto& own = static_cast<Section&>(*section);
  std::unique_lock lock{registry().mutex};
  if (!catalog().knows(tags)) return refuse(unknown_tag);
  const hookline_tags old_tags = own.tags.fetch_or(tags);
  if (own.tags == old_tags) return HOOKLINE_OK;
  note_tags(*own.root, tags);
  return deliver(std::move(lock),
                 [&](Delivery& delivery) { delivery.note_new_tags(own, old_tags); });
}

hookline_error code_describe_section(const hookline_section* section,
                                     hookline_section_details* details) {
  if (section == nullptr || details == nullptr || details->size < sizeof *details)
    return refuse("an argument is null, or the details' size is not set");
  const auto& own = static_cast<const Section&>(*section);
  Source& source = own.source();
  *details = {sizeof *details,
              &source,
              source.info.name,
              own.root->name.c_str(),
              own.parent,
              own.tags,
              own.range,
              source.text.position_of(own.range.start),
              source.text.position_of(last_of(own.range)),
              own.root->internal};
  return HOOKLINE_OK;
}

hookline_error code_get_statistics(hookline_code_statistics* statistics) {
  if (statistics == nullptr || statistics->size < sizeof *statistics)
    return refuse("the statistics' size is not set");
  const std::scoped_lock lock{registry().mutex};
  const Catalog& all = catalog();
  *statistics = {sizeof *statistics, all.sources.size(), all.sections, all.sections_examined};
  return HOOKLINE_OK;
}

SavedCode save_code() { return {catalog().last_serial, catalog().tags.size()}; }

void restore_code(const SavedCode& saved) {
  while (true) {
    std::unique_lock lock{registry().mutex};
    Catalog& all = catalog();
    const auto later = all.sources.upper_bound(saved.last_serial);
    if (later == all.sources.end()) return all.tags.resize(saved.tags);
    const std::shared_ptr<Source> source = later->second;
    lock.unlock();
    code_unload_source_(source.get(), nullptr);
  }
}

}  // namespace hookline::impl
