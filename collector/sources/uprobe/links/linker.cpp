#include "sources/uprobe/links/linker.h"

#include <fcntl.h>
#include <sys/inotify.h>

#include <algorithm>
#include <cerrno>

namespace hookline {

Link::Link(Linker& linker, const LinkRequest& request)
    : linker_{linker},
      inode_{request.inode},
      plan_{request.plan},
      pid_{request.pid},
      thread_{request.thread} {
  std::vector<size_t> sites;
  for (const PlannedSite& site : plan_->plan.sites) {
    if (site.description.action == HL_TELL || !request.events_left_out.contains(site.event))
      sites.push_back(owners_.size());
    owners_.push_back(site.description.action == HL_TELL
                          ? 0
                          : request.owners.at(plan_->plan.events[site.event].runtime));
  }
  linker.watch(request.file, *this);
  is_per_file_ = linker.links_per_file(*plan_, inode_);
  try {
    // Perf events are one for each site anyway.
    parts_ = divide(sites, !linker.is_governed_ ? Division::none
                           : is_by_perf()       ? Division::every_event
                                                : Division::hot_events);
    if (linker.is_governed_) {
      file_ = Fd{fcntl(request.file.get(), F_DUPFD_CLOEXEC, 0)};
      if (!file_) throw Error{"{} (raise the hard limit of open files)", reason(errno)};
    }
    // Before the first site is probed, since a target may fire as soon as it sees its semaphore
    // raised.
    for (const auto& [event, part] : parts_) set_state(part, HL_COUNTS);
    for (auto& [event, part] : parts_) part.descriptors = open(request.file, part);
  } catch (const Error&) {
    silence();
    linker.unwatch(*this);
    throw;
  }
  since_ = Clock::now();
  ++linker.count_;
  ++linker.on_file_[inode_];
}

// The link of a process that has ended traps nobody, so it can wait for others to be closed with.
Link::~Link() {
  is_per_file_ ? close() : silence();
  linker_.unwatch(*this);
  --linker_.count_;
  if (--linker_.on_file_.at(inode_) == 0) linker_.on_file_.erase(inode_);
}

void Link::silence() {
  if (!is_open()) return;
  if (yielding_) set_state(*yielding_, HL_SILENT);
  yielding_.reset();
  for (auto& [event, part] : std::exchange(parts_, {})) {
    set_state(part, HL_SILENT);
    linker_.closer_.add(std::move(part.descriptors));
  }
  if (is_per_file_) linker_.shared_.erase(inode_);
  file_.reset();
}

void Link::close() {
  silence();
  linker_.closer_.close_on_threads();
}

std::map<std::optional<EventId>, Clock::time_point> Link::revoked_parts() const {
  std::map<std::optional<EventId>, Clock::time_point> revoked;
  for (const auto& [event, part] : parts_) {
    if (const auto since = linker_.watchdog_.revoked_at(part.descriptors)) revoked[event] = *since;
  }
  return revoked;
}

void Link::keep_for_debugger(int pid) const {
  for (const auto& [event, part] : parts_)
    linker_.watchdog_.keep_for_debugger(part.descriptors, pid);
}

bool Link::is_by_perf() const {
  return linker_.programs_.backend() == Backend::perf || (!is_per_file_ && thread_ != pid_);
}

bool Link::fits(const FileVersion& other) const {
  return plan_->version.size == other.size && plan_->version.modified_ns == other.modified_ns;
}

Linker::Linker(Programs& programs, Closer& closer, Watchdog& watchdog, bool per_file,
               bool is_governed)
    : programs_{programs},
      closer_{closer},
      watchdog_{watchdog},
      per_file_{per_file},
      is_governed_{is_governed},
      writes_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)} {
  watchdog_.watch_for_writes(writes_.get());
}

std::shared_ptr<Link> Linker::link(const LinkRequest& request) {
  if (const auto known = shared_.find(request.inode); known != shared_.end()) {
    std::shared_ptr<Link> link = known->second.lock();
    if (link->fits(request.plan->version)) return link;
    link->close();
    has_closed_ = true;
  }
  auto link = std::make_shared<Link>(*this, request);
  if (link->is_per_file()) shared_[request.inode] = link;
  return link;
}

void Linker::stop_sharing(const InodeId& inode) {
  const auto known = shared_.find(inode);
  if (known == shared_.end()) return;
  unshared_.insert(inode);
  known->second.lock()->close();
  has_closed_ = true;
}

Numbering<LinkKey>::Ticket Linker::take_number(Link& link) {
  auto number = numbers_.take({++made_, &link});
  if (!number)
    throw Error{"there are {} links already, the limit; use --attach per-file", int{HL_MAX_LINKS}};
  return number;
}

Link* Linker::find(std::uint32_t number) const {
  const auto found = numbers_.find(number);
  return found ? found->key->second : nullptr;
}

// Perf events are closed one at a time, under a lock that opening one needs too.
bool Linker::is_behind() const {
  return closer_.backlog() > (programs_.backend() == Backend::perf ? 32 : 1024);
}

// A watch fires once, so the queue cannot overflow.
void Linker::watch(const Fd& file, Link& link) {
  link.watch_ = inotify_add_watch(writes_.get(), file.path().c_str(), IN_MODIFY | IN_ONESHOT);
  if (link.watch_ < 0) {
    link.unwatched_file_ = Fd{fcntl(file.get(), F_DUPFD_CLOEXEC, 0)};
    // New processes must not meet a link that could outlast its file's content. There is no way
    // back, since a later per-file link would count this process a second time.
    per_file_ = false;
  }
  watched_[link.watch_].insert(&link);
}

void Linker::unwatch(Link& link) {
  const auto found = watched_.find(link.watch_);
  if (found == watched_.end()) return;
  found->second.erase(&link);
  if (!found->second.empty()) return;
  inotify_rm_watch(writes_.get(), link.watch_);
  watched_.erase(found);
}

void Linker::poll_unwatched() {
  const auto unwatched = watched_.find(-1);
  if (unwatched == watched_.end() || Clock::now() < next_poll_) return;
  next_poll_ = Clock::now() + std::chrono::milliseconds{100};
  for (Link* link : unwatched->second) {
    struct stat status {};
    if (!link->is_open() || fstat(link->unwatched_file_.get(), &status) != 0 ||
        link->fits(version_of(status)))
      continue;
    link->close();
    has_closed_ = true;
  }
}

bool Linker::close_rewritten() {
  // The event of a file has no name after it.
  inotify_event event{};
  while (writes_ && read(writes_.get(), &event, sizeof event) == sizeof event) {
    const auto found = watched_.find(event.wd);
    if ((event.mask & IN_MODIFY) == 0 || found == watched_.end()) continue;
    for (Link* link : found->second) link->close();
    watched_.erase(found);
    has_closed_ = true;
  }
  poll_unwatched();
  return std::exchange(has_closed_, false);
}

void Linker::stop_watching() {
  watchdog_.watch_for_writes(-1);
  std::vector<Fd> descriptors;
  if (writes_) descriptors.push_back(std::move(writes_));
  closer_.add(std::move(descriptors));
}

}  // namespace hookline
