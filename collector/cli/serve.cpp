// hookline serve: a sidecar or node agent that feeds Prometheus and OpenTelemetry.
#include <malloc.h>

#include "base/rights.h"
#include "base/version.h"
#include "cli/serve/http_server.h"
#include "cli/serve/listener.h"
#include "cli/serve/service.h"
#include "cli/tracing.h"
#include "outputs/metrics/otel_names.h"
#include "outputs/metrics/prometheus.h"
#include "session/built_in.h"

namespace hookline {
namespace {

constexpr std::uint32_t default_max_rows = 1'000;

// A node agent that happens to have these variables is no sidecar of every process.
Pod own_pod(const ServeOptions& options) {
  const auto downward = [&options](const char* name) {
    const auto found = options.environment.find(name);
    return found == options.environment.end() || in_first_pid_namespace() ? "" : found->second;
  };
  return {options.k8s_pod.value_or(downward("POD_NAME")),
          options.k8s_namespace.value_or(downward("POD_NAMESPACE")), downward("POD_UID")};
}

LedgerSettings ledger_settings(const ServeOptions& options) {
  LedgerSettings settings{{labels_dropped_by(options.group_by), own_pod(options)}};
  if (options.linger) settings.linger = parse_duration(*options.linger);
  settings.max_series = options.max_series.value_or(settings.max_series);
  settings.max_process_series = options.max_process_series.value_or(settings.max_process_series);
  return settings;
}

Metrics read_named(Service& service, const ServeOptions& options, const Reader& reader) {
  Metrics metrics = service.read(reader);
  if (options.names == "otel") return with_otel_names(std::move(metrics), all_otel_names());
  return metrics;
}

HttpAnswer answer(const HttpRequest& request, Service& service, const ServeOptions& options) {
  if (request.path == "/metrics") {
    const Reader reader =
        request.scrape_timeout ? Reader::scraper_with(*request.scrape_timeout) : Reader{};
    return {.status = 200,
            .write_body = [metrics = read_named(service, options, reader)](
                              const Sink& sink) { write_prometheus(metrics, sink); },
            .content_type = prometheus_content_type,
            .is_worth_packing = true};
  }
  if (request.path == "/healthz")
    return service.is_stuck() ? plain_answer(503, "stuck\n") : plain_answer(200, "ok\n");
  if (request.path == "/readyz")
    return service.is_ready() ? plain_answer(200, "ready\n") : plain_answer(503, "attaching\n");
  return plain_answer(request.path == "/" ? 200U : 404U,
                      "hookline serves /metrics, /healthz and /readyz\n");
}

// Each scrape's text would otherwise stay in the heap of whichever thread made it.
void keep_heap_small() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
}

}  // namespace

int serve_command(const ServeOptions& options) {
  const ListenAddress address = parse_listen_address(options.listen);
  LedgerSettings ledger = ledger_settings(options);
  OtlpSignals otlp = read_otlp_settings(options.environment, options.otlp_endpoint, say);
  SessionSettings settings = settings_for(options.trace, scope_for(options.scope));
  plan_for_long_watch(settings);
  settings.kernel.has_fixed_buckets = true;
  settings.kernel.max_rows = options.trace.max_rows.value_or(default_max_rows);
  check_event_names(settings.selection, settings.adapters, {});
  Fd listener = listen_on(address);  // a port below 1024 takes a right that is about to go
  give_up_spare_rights(settings);
  require_scope(settings.scope);
  // A service that was granted any right for BPF is meant to use it, and must not go on half blind.
  const bool has_a_right = has_capability(Capability::bpf) || has_capability(Capability::perfmon);
  check_for_bpf(settings, has_a_right ? "a service that has CAP_BPF or CAP_PERFMON"
                                      : option_beyond_counters(options.trace));
  const std::string url = fmt::format("http://{}/metrics", address_of(listener));

  Signals signals = signals_of_a_watch();
  raise_descriptor_limit();
  keep_heap_small();
  std::optional<PausePusher> pause_pusher;
  if (otlp.logs) {
    otlp.logs->version = version;
    pause_pusher.emplace(*otlp.logs, ledger.identity.pod, say);
  }
  Service service{settings, std::move(ledger), say, pause_pusher ? &*pause_pusher : nullptr};
  std::optional<OtlpExporter> exporter;
  const HttpServer server{std::move(listener), [&](const HttpRequest& request) {
                            return answer(request, service, options);
                          }};
  service.start();
  if (std::optional<OtlpSettings>& metrics = otlp.metrics) {
    metrics->version = version;
    metrics->has_resource_per_service = options.names == "otel" && !metrics->has_own_service_name;
    const Reader pusher{Reader::pusher, metrics->interval};
    service.count_pushes_of(&exporter.emplace(
        std::move(*metrics),
        OtlpExporter::Hooks{[&, pusher] { return read_named(service, options, pusher); },
                            [&] { service.confirm_push(); }, say}));
  }
  say("serving on " + url);
  service.run(signals);
  if (pause_pusher)
    pause_pusher->exporter().stop();  // so that the two last pushes run side by side
  service.count_pushes_of(nullptr);
  return 0;
}

}  // namespace hookline
