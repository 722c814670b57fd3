// Changes the chains of probes. A change makes a new chain, since other threads may be running the
// old.
#pragma once

#include "model.h"

namespace hookline::impl::code {

// The sections whose runtime must be told of a change. It tells them as it ends, without the lock.
class Invalidations {
 public:
  Invalidations() = default;
  Invalidations(const Invalidations&) = delete;
  Invalidations& operator=(const Invalidations&) = delete;
  ~Invalidations() { tell(); }

  void tell() noexcept;

  // These need the lock. They do nothing if the instrument is there already, or is not.
  void link(const std::shared_ptr<Listener>& listener, Section& section);
  bool unlink(const Binding& binding, Section& section);

  // Makes a section an input of its parent, or no longer one, as each binding there wants.
  void review_input(Section& section);

 private:
  std::shared_ptr<Instrument> add(const std::shared_ptr<Listener>& listener, Section& section,
                                  const std::shared_ptr<Instrument>& parent);
  void remove(Instrument& instrument);
  void review_input(const std::shared_ptr<Instrument>& parent, Section& child);

  std::vector<std::pair<std::shared_ptr<Source>, Section*>> changed_;
};

// These two need the lock.
void take_chain_off(Section& section) noexcept;
void free_unused_chains() noexcept;

// These two must not have it. The share is no longer its binding's.
void invalidate(Source& source, Section& section) noexcept;
void destroy_node_data(const Binding& binding, const Share& share) noexcept;

}  // namespace hookline::impl::code
