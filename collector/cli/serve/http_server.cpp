#include "cli/serve/http_server.h"

#include <microhttpd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <list>
#include <vector>

#include "base/error.h"
#include "base/gzip.h"
#include "base/library.h"
#include "base/text.h"

namespace hookline {
namespace {

constexpr unsigned idle_seconds = 30;

struct Microhttpd {
  Library library{{"serve HTTP", "libmicrohttpd", "libmicrohttpd12", "0.9.74"},
                  {"libmicrohttpd.so.12"}};
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, add_response_header);
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, create_response_from_iovec);
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, destroy_response);
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, get_connection_info);
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, lookup_connection_value);
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, queue_response);
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, quiesce_daemon);
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, start_daemon);
  HOOKLINE_LIBRARY_FUNCTION(library, MHD_, stop_daemon);
};

// Linked in, it would bring GnuTLS and eight more libraries into every command.
const Microhttpd& mhd() {
  static const Microhttpd functions;
  return functions;
}

std::string_view header(MHD_Connection* connection, const char* name) {
  const char* value = mhd().lookup_connection_value(connection, MHD_HEADER_KIND, name);
  return value == nullptr ? "" : value;
}

bool accepts_gzip(MHD_Connection* connection) {
  return std::ranges::any_of(
      split(header(connection, MHD_HTTP_HEADER_ACCEPT_ENCODING), ','), [](std::string_view coding) {
        coding = trim(coding);
        return consume(coding, "gzip") &&
               (coding.empty() || coding.find_first_of("123456789") != std::string_view::npos);
      });
}

HttpRequest request_on(MHD_Connection* connection, const char* path) {
  const std::string timeout{header(connection, "X-Prometheus-Scrape-Timeout-Seconds")};
  if (timeout.empty()) return {path};
  return {path, std::chrono::duration<double>{std::strtod(timeout.c_str(), nullptr)}};
}

using Pieces = std::vector<std::string>;

// One string of many megabytes would be held twice while it grows.
Pieces pieces_of(const HttpAnswer& answer, bool is_packed) {
  constexpr size_t piece_bytes = 1 << 20;
  Pieces pieces(1);
  if (is_packed) {
    pieces.front() = gzip_pieces(answer.write_body);
    return pieces;
  }
  answer.write_body([&pieces](std::string_view text) {
    if (const std::string& last = pieces.back();
        !last.empty() && last.size() + text.size() > last.capacity())
      pieces.emplace_back().reserve(piece_bytes);
    pieces.back() += text;
  });
  return pieces;
}

}  // namespace

HttpAnswer plain_answer(unsigned status, std::string text) {
  return {status, [text = std::move(text)](const Sink& sink) { sink(text); }};
}

// All but its constructor and destructor run on the library's one thread.
class HttpServer::Daemon {
 public:
  Daemon(Fd listener, Handler handler)
      : listener_{std::move(listener)},
        handler_{std::move(handler)},
        daemon_{mhd().start_daemon(
            MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, on_request, this,
            MHD_OPTION_LISTEN_SOCKET, listener_.get(), MHD_OPTION_CONNECTION_LIMIT,
            static_cast<unsigned>(2 * max_connections), MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds,
            MHD_OPTION_NOTIFY_CONNECTION, on_connection, this, MHD_OPTION_NOTIFY_COMPLETED,
            on_completed, this, MHD_OPTION_END)} {
    if (daemon_ == nullptr) throw Error{"cannot start the HTTP server: {}", reason(errno)};
  }
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;

  ~Daemon() {
    mhd().quiesce_daemon(daemon_);  // or the library would close the listener too
    mhd().stop_daemon(daemon_);
  }

 private:
  struct Client {
    MHD_Connection* connection;
    size_t unsent_bytes = 0;
  };
  using Clients = std::list<Client>;

  static void on_connection(void* self, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode what) {
    Daemon& daemon = *static_cast<Daemon*>(self);
    Clients& clients = daemon.clients_;
    if (what != MHD_CONNECTION_NOTIFY_STARTED) return daemon.forget(connection);
    if (clients.size() == max_connections) {
      const auto idle = std::ranges::find(clients, 0, &Client::unsent_bytes);
      daemon.cut_off(idle == clients.end() ? clients.begin() : idle);
    }
    clients.push_back({connection});
  }

  static void on_completed(void* self, MHD_Connection* connection, void** /*context*/,
                           MHD_RequestTerminationCode /*why*/) {
    for (Client& client : static_cast<Daemon*>(self)->clients_) {
      if (client.connection == connection) client.unsent_bytes = 0;
    }
  }

  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*upload*/,
                               size_t* upload_size, void** context) {
    Daemon& daemon = *static_cast<Daemon*>(self);
    const std::string_view verb = method;
    if (verb != MHD_HTTP_METHOD_GET && verb != MHD_HTTP_METHOD_HEAD)
      return daemon.send(connection,
                         plain_answer(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served\n"));
    // An answer before the request's end would cost the client its connection.
    if (std::exchange(*context, self) == nullptr) return MHD_YES;
    if (*upload_size != 0) return MHD_NO;
    try {
      return daemon.send(connection, daemon.handler_(request_on(connection, path)));
    } catch (const std::exception& error) {
      return daemon.send(
          connection, plain_answer(MHD_HTTP_SERVICE_UNAVAILABLE, printable(error.what()) + '\n'));
    }
  }

  MHD_Result send(MHD_Connection* connection, const HttpAnswer& answer) {
    const bool is_packed = answer.is_worth_packing && accepts_gzip(connection);
    auto body = std::make_unique<Pieces>(pieces_of(answer, is_packed));
    std::vector<MHD_IoVec> places;
    size_t bytes = 0;
    for (const std::string& piece : *body) {
      places.push_back({piece.data(), piece.size()});
      bytes += piece.size();
    }
    note_unsent(connection, bytes);
    const auto release = [](void* owned) { delete static_cast<Pieces*>(owned); };
    Pieces* const owned = body.release();
    MHD_Response* response = mhd().create_response_from_iovec(
        places.data(), static_cast<unsigned>(places.size()), release, owned);
    if (response == nullptr) {
      release(owned);
      return MHD_NO;
    }
    mhd().add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, answer.content_type);
    mhd().add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (is_packed) mhd().add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    if (answer.status == MHD_HTTP_METHOD_NOT_ALLOWED)
      mhd().add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    const MHD_Result result = mhd().queue_response(connection, answer.status, response);
    mhd().destroy_response(response);
    return result;
  }

  void note_unsent(MHD_Connection* connection, size_t bytes) {
    forget(connection);
    clients_.push_back({connection, bytes});
    size_t answers = 0;
    size_t total = 0;
    for (auto client = clients_.end(); client != clients_.begin();) {
      --client;
      if (client->unsent_bytes == 0 || ++answers <= 2) continue;
      total += client->unsent_bytes;
      if (total > max_unsent_bytes) cut_off(client++);
    }
  }

  void forget(MHD_Connection* connection) {
    clients_.remove_if(
        [connection](const Client& client) { return client.connection == connection; });
  }

  void cut_off(Clients::iterator client) {
    shutdown(mhd()
                 .get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                 ->connect_fd,
             SHUT_RDWR);
    clients_.erase(client);
  }

  Fd listener_;
  Handler handler_;
  Clients clients_;  // the one whose last request is oldest comes first
  MHD_Daemon* daemon_;
};

HttpServer::HttpServer(Fd listener, Handler handler)
    : daemon_{std::make_unique<Daemon>(std::move(listener), std::move(handler))} {}

HttpServer::~HttpServer() = default;

}  // namespace hookline
