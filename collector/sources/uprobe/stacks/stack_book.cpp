#include "sources/uprobe/stacks/stack_book.h"

#include <algorithm>

#include "sources/uprobe/stacks/frame_text.h"

namespace hookline {

void StackBook::open_namer(std::uint32_t number, StackNamer namer) {
  const std::lock_guard lock{mutex_};
  namers_[number] = std::move(namer);
}

void StackBook::close_namers(std::span<const std::uint32_t> numbers) {
  const std::lock_guard lock{mutex_};
  name_all();
  for (const std::uint32_t number : numbers) namers_.erase(number);
}

const CodeMap* StackBook::code_of_subject(SubjectId subject) const {
  const auto code = of_subjects_.find(subject);
  return code == of_subjects_.end() ? nullptr : code->second.get();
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

void StackBook::on_mappings(int pid, const std::vector<Mapping>& all, Clock::time_point now,
                            NewCode new_code) {
  const std::lock_guard lock{mutex_};
  code_of(pid).keep_only(all, now, new_code);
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

void StackBook::on_subjects_ended(std::span<const SubjectId> subjects) {
  const std::lock_guard lock{mutex_};
  if (std::ranges::none_of(subjects, [this](SubjectId id) { return of_subjects_.contains(id); }))
    return;
  name_all();
  for (const SubjectId subject : subjects) of_subjects_.erase(subject);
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

StackBook::NamedStack StackBook::name(const hl_stack& stack) const {
  const TakenStack taken = read_frames(stack);
  NamedStack named;
  Frames frames{std::string{cut_stack_frame}};
  if (stack.namer == HL_NATIVE_NAMER) {
    named.native_subject = stack.subject;
    if (const CodeMap* code = code_of_subject(stack.subject)) {
      named.revision = code->revision();
      frames = name_native_stack(taken, [&](std::uint64_t address) {
        return code->frame_at(address, moment_at(stack.first_taken_ns));
      });
    }
  } else if (const auto namer = namers_.find(stack.namer); namer != namers_.end()) {
    frames = namer->second(taken);
  }
  if (frames.empty()) frames.emplace_back(empty_stack_frame);
  named.frames = std::make_shared<const Frames>(std::move(frames));
  return named;
}

// A native stack can be asked for before a scan has found its library, and is then named again.
const StackBook::NamedStack* StackBook::find_or_name(std::uint32_t stack) {
  if (const auto known = named_.find(stack); known != named_.end()) {
    const CodeMap* code = code_of_subject(known->second.native_subject);
    if (code == nullptr || code->revision() == known->second.revision) return &known->second;
  }
  const std::optional<hl_stack> stored = tables_.stack(stack);
  return stored ? &(named_[stack] = name(*stored)) : nullptr;
}

// The numbers rise by one. Each thread that is storing a stack may leave a gap for a moment.
void StackBook::name_all() {
  for (std::uint32_t stack = 1, gap = 0; gap <= HL_MAX_WALKS; ++stack)
    gap = find_or_name(stack) == nullptr ? gap + 1 : 0;
}

std::shared_ptr<const Frames> StackBook::frames_of(std::uint32_t stack) {
  const std::lock_guard lock{mutex_};
  const NamedStack* named = find_or_name(stack);
  return named != nullptr ? named->frames
                          : std::make_shared<const Frames>(1, std::string{cut_stack_frame});
}

}  // namespace hookline
