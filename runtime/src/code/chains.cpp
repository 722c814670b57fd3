#include "chains.h"

#include <algorithm>

#include "calling.h"

namespace hookline::impl::code {
namespace {

// A section is given to its parent after its own instruments have left it.
std::pair<int, uint64_t> place_of(const std::shared_ptr<Instrument>& instrument) {
  const int group = instrument->parent ? 0 : instrument->binding->is(HOOKLINE_ON_TAG_TRAP) ? 1 : 2;
  return {group, instrument->binding->order};
}

void replace_chain(Section& section, Chain* chain) noexcept {
  auto* old = const_cast<Chain*>(section.chain());
  __atomic_store_n(&section.chain_, chain, __ATOMIC_SEQ_CST);
  __atomic_add_fetch(&section.version_, 1, __ATOMIC_RELEASE);
  if (old != nullptr) old->next_retired = std::exchange(catalog().retired, old);
}

bool is_live(const std::shared_ptr<Instrument>& instrument) {
  return instrument->is_linked && instrument->listener->attached;
}

bool has_dead_instrument(const Section& section) {
  return section.chain() != nullptr && !std::ranges::all_of(section.chain()->instruments, is_live);
}

// The live instruments, and one more. It allocates nothing when there are none.
void rebuild(Section& section, const std::shared_ptr<Instrument>& more) {
  Instruments instruments;
  if (const Chain* old = section.chain())
    std::ranges::copy_if(old->instruments, std::back_inserter(instruments), is_live);
  if (more)
    instruments.insert(std::ranges::upper_bound(instruments, place_of(more), {}, place_of), more);
  if (instruments.empty()) return take_chain_off(section);
  auto* chain = new Chain{std::move(instruments)};
  for (const auto& instrument : chain->instruments) {
    chain->newest = std::max(chain->newest, instrument->serial);
    chain->is_selected = chain->is_selected || !instrument->parent;
    chain->is_left = chain->is_left || instrument->parent ||
                     instrument->binding->request.leave != nullptr ||
                     instrument->binding->request.input != nullptr;
  }
  replace_chain(section, chain);
}

std::shared_ptr<Instrument> find_instrument(const Binding& binding, const Section& section,
                                            bool is_input) {
  if (section.chain() == nullptr) return nullptr;
  const Instruments& all = section.chain()->instruments;
  const auto found = std::ranges::find_if(all, [&](const auto& instrument) {
    return instrument->binding == &binding && instrument->is_linked &&
           (instrument->parent != nullptr) == is_input;
  });
  return found != all.end() ? *found : nullptr;
}

}  // namespace

void Invalidations::tell() noexcept {
  if (changed_.empty()) return;
  {
    const std::scoped_lock lock{registry().mutex};
    free_unused_chains();
  }
  for (const auto& [source, section] : std::exchange(changed_, {})) invalidate(*source, *section);
}

std::shared_ptr<Instrument> Invalidations::add(const std::shared_ptr<Listener>& listener,
                                               Section& section,
                                               const std::shared_ptr<Instrument>& parent) {
  Binding& binding = binding_of(*listener);
  Share& share = binding.share_in(section.source());
  std::shared_ptr<Instrument> made{new Instrument{listener, &binding, &section,
                                                  ++catalog().last_serial, parent,
                                                  parent ? parent->inputs_found++ : 0}};
  share.instruments.push_back(made);
  changed_.emplace_back(share.source, &section);
  rebuild(section, made);
  return made;
}

void Invalidations::remove(Instrument& instrument) {
  changed_.emplace_back(instrument.section->source().shared_from_this(), instrument.section);
  instrument.is_linked = false;
  rebuild(*instrument.section, nullptr);
}

void Invalidations::link(const std::shared_ptr<Listener>& listener, Section& section) {
  const Binding& binding = binding_of(*listener);
  if (find_instrument(binding, section, false)) return;
  const std::shared_ptr<Instrument> made = add(listener, section, nullptr);
  if (binding.request.input == nullptr) return;
  std::vector<Section*> children;
  for (Section* child = section.last_child; child != nullptr; child = child->earlier_sibling)
    children.push_back(child);
  for (auto child = children.rbegin(); child != children.rend(); ++child)
    review_input(made, **child);
}

bool Invalidations::unlink(const Binding& binding, Section& section) {
  const std::shared_ptr<Instrument> instrument = find_instrument(binding, section, false);
  if (!instrument) return false;
  remove(*instrument);
  for (Section* child = section.last_child; child != nullptr; child = child->earlier_sibling) {
    if (const auto input = find_instrument(binding, *child, true)) remove(*input);
  }
  return true;
}

void Invalidations::review_input(const std::shared_ptr<Instrument>& parent, Section& child) {
  const Filter& inputs = parent->binding->inputs;
  const bool is_wanted = inputs.may_match_in(child.source()) && inputs.may_match_in(*child.root) &&
                         inputs.matches(child, child.tags);
  const std::shared_ptr<Instrument> present = find_instrument(*parent->binding, child, true);
  if (is_wanted && !present) add(parent->listener, child, parent);
  if (!is_wanted && present) remove(*present);
}

void Invalidations::review_input(Section& section) {
  const Chain* chain = section.parent != nullptr ? section.parent->chain() : nullptr;
  if (chain == nullptr) return;
  for (const auto& instrument : chain->instruments) {
    if (!instrument->parent && instrument->binding->request.input != nullptr && is_live(instrument))
      review_input(instrument, section);
  }
}

void Binding::detach() noexcept { catalog().attached.erase(order); }

// Without memory the instrument stays in its chain, where it is passed over.
void Binding::let_go() noexcept {
  for (const auto& [source, share] : shares) {
    for (const auto& instrument : share.instruments) {
      if (instrument->is_linked && source->is_loaded && has_dead_instrument(*instrument->section) &&
          !succeeds([&] { rebuild(*instrument->section, nullptr); }))
        __atomic_add_fetch(&instrument->section->version_, 1, __ATOMIC_RELEASE);
    }
  }
}

void take_chain_off(Section& section) noexcept {
  if (section.chain() != nullptr) replace_chain(section, nullptr);
}

// There may be a million, so the threads' records are read only once.
void free_unused_chains() noexcept {
  if (catalog().retired == nullptr) return;
  synchronize();
  std::array<const void*, 256> held{};
  auto* end = held.begin();
  const bool are_too_many = any_reader([&](const ThreadRecord& reader) {
    return std::ranges::any_of(reader.frames, [&](const ThreadRecord::Frame& frame) {
      if (const void* pointer = frame.snapshot.load()) *end++ = pointer;
      return end == held.end();
    });
  });
  for (Chain** link = &catalog().retired; !are_too_many && *link != nullptr;) {
    if (std::find(held.begin(), end, *link) != end) {
      link = &(*link)->next_retired;
    } else {
      delete std::exchange(*link, (*link)->next_retired);
    }
  }
}

void invalidate(Source& source, Section& section) noexcept {
  if (source.info.invalidate == nullptr) return;
  Guard guard;
  if (guard.hold(source) && !succeeds([&] { source.info.invalidate(&section, source.info.data); }))
    report({"the runtime threw as it invalidated code in ", source.name});
}

void destroy_node_data(const Binding& binding, const Share& share) noexcept {
  for (const auto& instrument : share.instruments) {
    for (NodeData* node = instrument->nodes.exchange(nullptr); node != nullptr;
         delete std::exchange(node, node->next)) {
      if (node->data != nullptr && binding.request.destroy_node_data != nullptr)
        succeeds([&] { binding.request.destroy_node_data(node->data, binding.data); });
    }
  }
}

}  // namespace hookline::impl::code
