// A program with hooks of its own, and a listener on one of them.
//
//   hookline run -- shop [ORDERS]
#include <hookline/registry.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>

namespace shop {

enum class Size { small, large };

HOOKLINE_HOOK(shop, opened);
HOOKLINE_HOOK(shop, order_placed, (std::uint64_t, id), (std::string_view, country),
              (hookline::Amount, cents));
HOOKLINE_HOOK(shop, parcel_packed, (Size, size, label), (bool, fragile), (float, kilograms),
              (double, litres), (const void*, shelf));
HOOKLINE_HOOK(shop, parcel_sent, (hookline::Symbol, carrier), (const char*, note, no_label),
              (int, days_late));
HOOKLINE_SPAN(shop, checkout, (std::string_view, payment));

}  // namespace shop

namespace {

void buy(std::uint64_t id) {
  constexpr std::array<std::string_view, 4> countries{"NZ", "NZ", "DE", "JP"};
  const bool by_invoice = id % 10 == 0;

  HOOKLINE_SCOPE(shop::checkout, by_invoice ? "invoice" : "card");
  if (by_invoice) std::this_thread::sleep_for(std::chrono::microseconds{500});
  HOOKLINE_FIRE(shop::order_placed, id, countries.at(id % countries.size()), 1250);
}

void ship() {
  static const int shelf = 0;
  HOOKLINE_FIRE(shop::parcel_packed, shop::Size::large, true, 1.5F, 20.25, &shelf);
  HOOKLINE_FIRE(shop::parcel_sent, hookline::Symbol{"Post"}, "leave at the door", -2);
}

}  // namespace

int main(int count, char** words) {
  const std::uint64_t orders = count > 1 ? std::strtoull(words[1], nullptr, 10) : 1000;

  std::uint64_t heard = 0;
  const auto binding =
      hookline::listen<shop::order_placed>([&heard](const shop::order_placed&) { ++heard; });

  HOOKLINE_FIRE(shop::opened);
  for (std::uint64_t id = 1; id <= orders; ++id) buy(id);
  ship();
  std::cout << "placed " << orders << " orders; the listener heard " << heard << '\n';
}
