// What one change means to each binding. It is noted with the lock, and run without it.
#pragma once

#include <span>

#include "calling.h"
#include "chains.h"

namespace hookline::impl::code {

// It must outlive the lock.
class Delivery {
 public:
  // These need the lock.
  void note_source(Source& source, hookline_code_kind kind);
  void note_new_sections(Root& root, std::span<Section* const> sections);
  void note_new_tags(Section& section, hookline_tags old_tags);
  void note_new_binding(const std::shared_ptr<Listener>& listener);

  // These two must not have it. The first is for a binding that is about to be attached.
  void test_sources(const Listener& listener);
  hookline_error run();

 private:
  struct Item {
    Section* section;
    hookline_tags new_tags = 0;  // for an observer of probes, as is the next
    bool is_new = true;
  };

  struct Match {
    std::shared_ptr<Listener> listener;
    std::shared_ptr<Source> source;
    std::vector<Item> items;
  };

  void add(const std::shared_ptr<Listener>& listener, Source& source, std::vector<Item> items = {});
  void run(Match& match);
  bool passes_tests(const Binding& binding, hookline_clause_kind kind, hookline_code_event event);
  bool passes_source_tests(const Listener& listener, const std::shared_ptr<Source>& source);
  void link(const Match& match);
  void move_to_nearest(Match& match);
  void tell(const Binding& binding, Source& source, const Item& item);

  std::vector<Match> matches_;
  Failures failures_;
  Invalidations invalidations_;
};

}  // namespace hookline::impl::code
