// Answers GET requests on a thread of its own. It waits for no client, and when clients hold too
// many connections or too much of its memory, the one that has held them longest is cut off.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/file.h"
#include "base/sink.h"

namespace hookline {

struct HttpRequest {
  std::string path;
  std::optional<std::chrono::duration<double>> scrape_timeout{};  // Prometheus states it
};

struct HttpAnswer {
  unsigned status;
  std::function<void(const Sink&)> write_body;  // called once
  const char* content_type = "text/plain; charset=utf-8";
  bool is_worth_packing = false;
};

HttpAnswer plain_answer(unsigned status, std::string text);

class HttpServer {
 public:
  // An exception from the handler becomes status 503.
  using Handler = std::function<HttpAnswer(const HttpRequest&)>;

  static constexpr size_t max_connections = 128;
  static constexpr size_t max_unsent_bytes = size_t{64} << 20U;  // beside the two latest answers

  // Throws Error.
  HttpServer(Fd listener, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

 private:
  class Daemon;
  std::unique_ptr<Daemon> daemon_;
};

}  // namespace hookline
