#include "session/image.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace hookline {

std::vector<Notice> Image::all_notices(int pid, bool holds) const {
  std::vector<Notice> all = notices.list();
  for (Notice& notice : missing_probes.notices(pid)) all.push_back(std::move(notice));
  if (forked_unheld) {
    all.push_back(
        {pid, Code::late_attach,
         "it was forked without waiting for hookline, so its first events may be missing"});
  } else if (!linked_late.empty()) {
    std::vector<std::string_view> paths;
    paths.reserve(linked_late.size());
    for (const auto& [path, inode] : linked_late) paths.emplace_back(path);
    all.push_back(
        {pid, Code::late_attach,
         fmt::format(
             "code in {} ran before hookline could attach, so its first events may be missing",
             fmt::join(paths, " and "))});
  } else if (!accounted_for) {
    const char* why =
        holds ? "did not wait for hookline (it or an ancestor cannot load hookline's library, its "
                "environment was cleared, it is sandboxed or set-uid, hookline was stopped, or it "
                "is behind a static or Go program that --launcher does not name)"
              : "was not made to wait for hookline";
    all.push_back({0, Code::not_held,
                   fmt::format("{} {}, so probes that it loaded may have been missed",
                               base_name(name), why)});
  }
  const bool is_probed =
      std::ranges::any_of(handled, [](const auto& file) { return file.second.linked.has_value(); });
  if (holds && could_wait && !launchers_before.empty() &&
      (is_probed || !linked_late.empty() || !accounted_for)) {
    all.push_back(
        {0, Code::behind_launcher,
         fmt::format(
             "what a static or Go program starts is not held, and gets no switch; add --launcher "
             "{} if its children are 64-bit, are not set-uid and stay in its root",
             fmt::join(launchers_before, ","))});
  }
  if (leader_exited) {
    all.push_back(
        {pid, Code::leader_exited,
         fmt::format(
             "its first thread ended before the others; the kernel ties probes to that thread, so "
             "{}",
             Programs::can_link_by_thread()
                 ? "events are missing until they are tied to another"
                 : "later events are missing (needs CAP_SYS_ADMIN, or --attach per-file)")});
  }
  return all;
}

}  // namespace hookline
