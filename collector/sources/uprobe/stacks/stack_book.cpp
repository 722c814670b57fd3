#include "sources/uprobe/stacks/stack_book.h"

#include "sources/uprobe/stacks/frame_text.h"

namespace hookline {

std::uint32_t StackBook::add_namer(StackNamer namer) {
  const std::lock_guard lock{mutex_};
  namers_.push_back(std::move(namer));
  return static_cast<std::uint32_t>(namers_.size());
}

CodeMap& StackBook::code_of(int pid) {
  std::shared_ptr<CodeMap>& code = of_processes_[pid];
  if (!code) code = std::make_shared<CodeMap>();
  return *code;
}

void StackBook::on_fork(int pid, int parent) {
  const std::lock_guard lock{mutex_};
  code_of(pid) = code_of(parent);
}

void StackBook::on_file(int pid, const Fd& file, const Mapping& mapping,
                        const std::vector<Mapping>& all) {
  const std::lock_guard lock{mutex_};
  std::weak_ptr<NativeFile>& known = files_[version_of(file)];
  std::shared_ptr<NativeFile> shared = known.lock();
  if (!shared) known = shared = std::make_shared<NativeFile>(file, mapping.path);
  code_of(pid).add(mapping.file, shared, all);
}

void StackBook::on_mappings(int pid, const std::vector<Mapping>& all, Clock::time_point now) {
  const std::lock_guard lock{mutex_};
  code_of(pid).keep_only(all, now);
}

void StackBook::on_subject(int pid, SubjectId subject) {
  const std::lock_guard lock{mutex_};
  code_of(pid);
  of_subjects_[subject] = of_processes_.at(pid);
}

void StackBook::on_gone(int pid) {
  const std::lock_guard lock{mutex_};
  of_processes_.erase(pid);
  std::erase_if(files_, [](const auto& file) { return file.second.expired(); });
}

TakenStack StackBook::read_frames(const hl_stack& stack) const {
  TakenStack taken{.is_cut = stack.ending != HL_WHOLE_STACK};
  for (size_t at = stack.first; at < std::min<size_t>(stack.depth, HL_MAX_FRAMES); ++at) {
    if (stack.has_texts == 0) {
      taken.addresses.push_back(stack.frames[at]);
    } else if (const std::optional<hl_text_frame> frame = tables_.text_frame(stack.frames[at])) {
      taken.texts.push_back({spell_frame_text(frame->scope), spell_frame_text(frame->name),
                             spell_frame_text(frame->file), frame->line});
    } else {
      taken.is_cut = true;
      break;
    }
  }
  return taken;
}

Frames StackBook::name(const hl_stack& stack) const {
  const TakenStack taken = read_frames(stack);
  if (stack.namer != HL_NATIVE_NAMER) return namers_.at(stack.namer - 1)(taken);
  const auto code = of_subjects_.find(stack.subject);
  return name_native_stack(taken, [&](std::uint64_t address) {
    return code == of_subjects_.end()
               ? nullptr
               : code->second->frame_at(address, moment_at(stack.first_taken_ns));
  });
}

Frames StackBook::frames_of(std::uint32_t stack) {
  const std::lock_guard lock{mutex_};
  const std::optional<hl_stack> stored = tables_.stack(stack);
  Frames frames = stored ? name(*stored) : Frames{std::string{cut_stack_frame}};
  if (frames.empty()) frames.emplace_back(empty_stack_frame);
  return frames;
}

}  // namespace hookline
