#pragma once

#include <hookline/meta.h>
#include <hookline/testing.h>
#include <hookline/vm.h>

#include <string>
#include <vector>

#include "hooks.h"

// Each test starts from the same registry, and collects what goes to the error handler.
class Isolated : public hookline::testing::RegistryTest {
 protected:
  Isolated() {
    hookline_set_error_handler(
        [](const char* message, void* self) {
          static_cast<Isolated*>(self)->errors.emplace_back(message);
        },
        this);
  }

  // A listener that writes its name down.
  auto note(char name) {
    return [this, name](const auto&) { order += name; };
  }

  std::string order_of_tick() {
    order.clear();
    HOOKLINE_FIRE(test_tick, 0);
    return order;
  }

  std::string order;
  std::vector<std::string> errors;
};
