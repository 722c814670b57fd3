// What an answer means by the rules of OTLP/HTTP, and how long to wait after a bad one.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "outputs/otlp/http_client.h"
#include "outputs/otlp/settings.h"

namespace hookline {

struct Verdict {
  enum class Kind { accepted, retry, refused };

  Kind kind = Kind::accepted;
  std::string cause{};         // one of a few, whatever the server writes; empty when all is well
  std::string text{};          // safe to print
  std::uint64_t rejected = 0;  // points or records, where the receiver took the others
};

Verdict judge(const OtlpAnswer& answer, const OtlpSettings& settings);

// `failures` in a row, from 1. `jitter` is from 0 to 1.
std::chrono::milliseconds retry_delay(unsigned failures, std::chrono::seconds retry_after,
                                      double jitter);

}  // namespace hookline
