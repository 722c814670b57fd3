#include "runtimes/ruby/heap.h"

namespace hookline::ruby {
namespace {

// From 3.2 there are five sizes of slot, each twice the one before, and each with a pool.
constexpr std::uint64_t smallest_slot = 40;
constexpr std::uint64_t largest_slot = 640;

struct Pools {
  Term first;
  Term stride;
};

// A pool begins with the size of its slots. The first follows the flags, and the second gives the
// stride.
Pools find_pools(Recipe& recipe, const Layout& layout, const Term& flags) {
  const std::uint64_t after_counters = layout.series() == 302   ? 24
                                       : layout.series() == 303 ? 16
                                                                : 8;
  Pools pools{recipe.mask(flags + after_counters + 4, ~std::uint64_t{7}),
              recipe.variable(layout.series() == 302   ? 200
                              : layout.series() == 303 ? 224
                                                       : 144)};
  const Term last = recipe.variable(pools.first + 32);
  recipe.repeat_while([&] { return recipe.read(pools.first, 2) != smallest_slot; },
                      [&] {
                        recipe.fail_if(pools.first == last);
                        recipe.assign(pools.first, pools.first + 8);
                      });
  recipe.repeat_while(
      [&] { return recipe.read(recipe.add(pools.first, pools.stride), 2) != 2 * smallest_slot; },
      [&] {
        recipe.fail_if(pools.stride >= 256);
        recipe.assign(pools.stride, pools.stride + 8);
      });
  return pools;
}

// The body gets the end of each pool and the size of its slots, the largest first.
void for_each_pool(Recipe& recipe, const Pools& pools,
                   const std::function<void(const Term& end, const Term& slot_bytes)>& body) {
  const Term end = recipe.add(pools.first, recipe.multiply(pools.stride, 5));
  const Term slot_bytes = recipe.variable(largest_slot);
  recipe.repeat_while(
      [&] { return slot_bytes >= smallest_slot; },
      [&] {
        recipe.fail_if(recipe.read(recipe.subtract(end, pools.stride), 2) != slot_bytes);
        body(end, slot_bytes);
        recipe.assign(end, recipe.subtract(end, pools.stride));
        recipe.assign(slot_bytes, recipe.shift_right(slot_bytes, 1));
      });
}

// Up to 3.2 the count of allocated objects follows the flags, and that of freed ones the count.
Term live_objects(Recipe& recipe, const Term& flags, const Term& count) {
  return recipe.subtract(recipe.read(flags + 8), recipe.read(count + 8));
}

}  // namespace

bool counts_objects_by_size(const Layout& layout) { return layout.series() != 302; }

Term live_bytes(Recipe& recipe, const Layout& layout, const Term& flags, const Term& count) {
  if (layout.series() == 301)
    return recipe.multiply(live_objects(recipe, flags, count), smallest_slot);

  Term bytes = recipe.variable(0);
  const auto add = [&](const Term& objects, const Term& slot_bytes) {
    recipe.assign(bytes, recipe.add(bytes, recipe.multiply(objects, slot_bytes)));
  };
  const Pools pools = find_pools(recipe, layout, flags);
  if (counts_objects_by_size(layout)) {
    // The count of freed objects follows it.
    const std::uint64_t allocated_before_end = layout.series() == 303 ? 176 : 112;
    for_each_pool(recipe, pools, [&](const Term& end, const Term& slot_bytes) {
      const Term allocated = end - allocated_before_end;
      add(recipe.subtract(recipe.read(allocated), recipe.read(allocated + 8)), slot_bytes);
    });
    return bytes;
  }

  constexpr std::uint64_t slots_before_end = 80;
  const Term unplaced = live_objects(recipe, flags, count);
  for_each_pool(recipe, pools, [&](const Term& end, const Term& slot_bytes) {
    const Term objects = recipe.read(end - slots_before_end);
    recipe.when(unplaced < objects, [&] { recipe.assign(objects, unplaced); });
    add(objects, slot_bytes);
    recipe.assign(unplaced, recipe.subtract(unplaced, objects));
  });
  return bytes;
}

}  // namespace hookline::ruby
