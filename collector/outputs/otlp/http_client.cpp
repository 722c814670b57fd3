#include "outputs/otlp/http_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/library.h"

namespace hookline {
namespace {

using Fault = OtlpAnswer::Fault;

// OpenSSL would free its tables at exit, under a thread that was left behind in a handshake.
void keep_openssl_at_exit(const Library& libcurl) {
  constexpr std::uint64_t no_atexit = 0x80000;  // OPENSSL_INIT_NO_ATEXIT
  if (void* const start = libcurl.look_up("OPENSSL_init_crypto")) {
    reinterpret_cast<int (*)(std::uint64_t, const void*)>(start)(no_atexit, nullptr);
  }
}

size_t receive(char* bytes, size_t /*one*/, size_t size, void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + size > HttpClient::answer_limit) return 0;
  body.append(bytes, size);
  return size;
}

Fault fault_of(CURLcode code) {
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION: return Fault::untrusted;
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE: return Fault::tls_files;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY: return Fault::not_http;
    case CURLE_WRITE_ERROR: return Fault::too_large;
    default: return Fault::no_connection;
  }
}

OtlpAnswer failure(Fault fault, std::string account = {}) {
  return {.fault = fault, .body = std::move(account)};
}

}  // namespace

struct CurlFunctions {
  Library library{{"push OTLP", "libcurl", "libcurl4", "7.66"},
                  {"libcurl.so.4", "libcurl-gnutls.so.4"}};
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, global_init);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, easy_init);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, easy_setopt);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, easy_getinfo);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, easy_strerror);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, easy_cleanup);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, multi_init);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, multi_add_handle);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, multi_perform);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, multi_poll);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, multi_info_read);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, multi_remove_handle);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, multi_strerror);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, multi_cleanup);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, slist_append);
  HOOKLINE_LIBRARY_FUNCTION(library, curl_, slist_free_all);
};

struct HttpClient::Curl : CurlFunctions {
  CURL* easy = nullptr;
  CURLM* multi = nullptr;
  curl_slist* headers = nullptr;
  std::array<char, CURL_ERROR_SIZE> error{};
  std::string received;

  ~Curl() {
    easy_cleanup(easy);
    multi_cleanup(multi);
    slist_free_all(headers);
  }

  template <typename Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = easy_setopt(easy, option, value); code != CURLE_OK) {
      throw Error{"cannot push OTLP: libcurl refuses its option {}: {}", static_cast<int>(option),
                  easy_strerror(code)};
    }
  }

  void add_header(const std::string& line) {
    curl_slist* const longer = slist_append(headers, line.c_str());
    if (longer == nullptr) throw Error{"cannot push OTLP: libcurl is out of memory"};
    headers = longer;
  }

  void set_headers(const OtlpSettings& settings) {
    add_header("Content-Type: application/x-protobuf");
    add_header("Expect:");  // or a large body would wait for leave to be sent
    if (settings.gzip) add_header("Content-Encoding: gzip");
    for (const auto& [name, value] : settings.headers) {
      // To libcurl, a colon with no value means that the header is to be left out.
      add_header(value.empty() ? name + ';' : fmt::format("{}: {}", name, value));
    }
    set(CURLOPT_HTTPHEADER, headers);
    const char* const slash = settings.version.empty() ? "" : "/";
    set(CURLOPT_USERAGENT, fmt::format("hookline{}{}", slash, settings.version).c_str());
  }

  void set_tls_files(const OtlpSettings& settings) {
    if (!settings.certificate.empty()) {
      set(CURLOPT_CAINFO, settings.certificate.c_str());
      // Trust nothing else. A TLS library that knows no such folder refuses the option.
      easy_setopt(easy, CURLOPT_CAPATH, nullptr);
    }
    if (!settings.client_certificate.empty()) {
      set(CURLOPT_SSLCERT, settings.client_certificate.c_str());
      set(CURLOPT_KEYPASSWD, "");  // or an encrypted key would ask at the terminal
    }
    if (!settings.client_key.empty()) set(CURLOPT_SSLKEY, settings.client_key.c_str());
  }

  OtlpAnswer finished(CURLcode code) {
    if (code != CURLE_OK) {
      return failure(fault_of(code), error[0] != '\0' ? error.data() : easy_strerror(code));
    }
    OtlpAnswer answer{.body = std::move(received)};
    const char* type = nullptr;
    curl_off_t seconds = 0;  // libcurl reads both forms of the header
    easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &answer.status);
    easy_getinfo(easy, CURLINFO_CONTENT_TYPE, &type);
    easy_getinfo(easy, CURLINFO_RETRY_AFTER, &seconds);
    if (type != nullptr) answer.content_type = type;
    answer.retry_after = std::chrono::seconds{seconds};
    return answer;
  }

  OtlpAnswer transfer(Clock::time_point deadline, int interruption) {
    CURLMcode code = multi_add_handle(multi, easy);
    while (code == CURLM_OK) {
      int count = 0;
      code = multi_perform(multi, &count);
      if (code != CURLM_OK) break;
      if (const CURLMsg* done = multi_info_read(multi, &count)) return finished(done->data.result);
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      if (left.count() <= 0) return failure(Fault::timeout);
      curl_waitfd watched{interruption, CURL_WAIT_POLLIN, 0};
      code = multi_poll(multi, &watched, interruption < 0 ? 0 : 1, static_cast<int>(left.count()),
                        nullptr);
      if (watched.revents != 0) return failure(Fault::interrupted);
    }
    return failure(Fault::no_connection, multi_strerror(code));
  }
};

HttpClient::HttpClient(const OtlpSettings& settings) : curl_{std::make_unique<Curl>()} {
  keep_openssl_at_exit(curl_->library);
  if (curl_->global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) {
    curl_->easy = curl_->easy_init();
    curl_->multi = curl_->multi_init();
  }
  if (curl_->easy == nullptr || curl_->multi == nullptr) {
    throw Error{"cannot push OTLP: libcurl does not start"};
  }
  // The settings allow only http and https, and no redirect is followed.
  curl_->set(CURLOPT_URL, settings.url.c_str());
  curl_->set(CURLOPT_NOSIGNAL, 1L);
  curl_->set(CURLOPT_TCP_KEEPALIVE, 1L);
  curl_->set(CURLOPT_ERRORBUFFER, curl_->error.data());
  curl_->set(CURLOPT_WRITEFUNCTION, &receive);
  curl_->set(CURLOPT_WRITEDATA, &curl_->received);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // Giving up does not wait for a name lookup. An older library refuses the option.
  curl_->easy_setopt(curl_->easy, CURLOPT_QUICK_EXIT, 1L);
#endif
  curl_->set_headers(settings);
  curl_->set_tls_files(settings);
}

HttpClient::~HttpClient() = default;

OtlpAnswer HttpClient::post(const std::string& body, Clock::time_point deadline, int interruption) {
  curl_->error[0] = '\0';
  curl_->set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_->set(CURLOPT_POSTFIELDS, body.data());
  OtlpAnswer answer = curl_->transfer(deadline, interruption);
  curl_->multi_remove_handle(curl_->multi, curl_->easy);
  std::string{}.swap(curl_->received);
  return answer;
}

}  // namespace hookline
