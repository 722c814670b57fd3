// Posts to the OTLP endpoint through libcurl. It is loaded here, and not linked, because with its
// TLS libraries it would cost every other use of hookline 9 MiB.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "base/time.h"
#include "outputs/otlp/settings.h"

namespace hookline {

struct OtlpAnswer {
  enum class Fault {
    none,
    interrupted,
    no_connection,
    timeout,
    untrusted,
    tls_files,
    not_http,
    too_large
  };

  Fault fault = Fault::none;
  long status = 0;
  std::string content_type{};
  std::string body{};  // after a fault, libcurl's account of it
  std::chrono::seconds retry_after{};
};

class HttpClient {
 public:
  static constexpr size_t answer_limit = 4 << 20;

  // Throws Error.
  explicit HttpClient(const OtlpSettings& settings);
  ~HttpClient();

  // Gives up at the deadline, or once the descriptor `interruption` is readable, unless it is -1.
  // The connection stays open for the next call.
  OtlpAnswer post(const std::string& body, Clock::time_point deadline, int interruption);

 private:
  struct Curl;
  std::unique_ptr<Curl> curl_;
};

}  // namespace hookline
