#include "sources/uprobe/stacks/code_map.h"

#include <algorithm>

namespace hookline {

// The kernel may split a mapping, or join two.
bool CodeMap::Stretch::is_still_in(const Mapping& mapping) const {
  return until == Clock::time_point::max() && mapping.executable && mapping.file == id &&
         mapping.start - mapping.offset == addresses.start - offset;
}

void CodeMap::add(const MappedFileId& id, const std::shared_ptr<NativeFile>& file,
                  const std::vector<Mapping>& mappings) {
  // A program may load and unload libraries without end. The frames in later ones cut their stacks.
  constexpr size_t max_stretches = 16384;
  for (const Mapping& mapping : mappings) {
    if (mapping.file != id || !mapping.executable || stretches_.size() == max_stretches) continue;
    const Extent addresses{mapping.start, mapping.end};
    if (std::ranges::none_of(stretches_, [&](const Stretch& known) {
          return known.addresses == addresses && known.is_still_in(mapping);
        })) {
      stretches_.push_back({addresses, mapping.offset, id, file});
      ++revision_;
    }
  }
}

void CodeMap::keep_only(const std::vector<Mapping>& mappings, Clock::time_point now,
                        NewCode new_code) {
  for (Stretch& stretch : stretches_) {
    const auto is_same = [&](const Mapping& mapping) { return stretch.is_still_in(mapping); };
    const auto is_in_its_place = [&](const Mapping& mapping) {
      return mapping.executable && mapping.start < stretch.addresses.end &&
             stretch.addresses.start < mapping.end;
    };
    if (stretch.until <= now || std::ranges::any_of(mappings, is_same)) continue;
    stretch.until = now;
    if (new_code == NewCode::may_have_run && std::ranges::any_of(mappings, is_in_its_place))
      stretch.certain_until = last_look_;
    ++revision_;
  }
  last_look_ = now;
}

const NativeFrame* CodeMap::frame_at(std::uint64_t address, Clock::time_point time) const {
  const auto found = std::ranges::find_if(stretches_, [&](const Stretch& stretch) {
    return stretch.until >= time && stretch.addresses.contains(address - 1);
  });
  return found == stretches_.end() || time > found->certain_until
             ? nullptr
             : &found->file->frame_at(address - found->addresses.start + found->offset);
}

}  // namespace hookline
