// The messages that OTLP's metrics and logs share, with the field numbers of opentelemetry.proto.
#pragma once

#include <map>
#include <protozero/pbf_builder.hpp>
#include <string>
#include <variant>

#include "outputs/metrics/metric.h"

namespace hookline::otlp {

// Receivers commonly refuse more than 4 MiB.
inline constexpr size_t request_limit = 4'000'000;

using Tag = protozero::pbf_tag_type;

template <typename Message>
using Writer = protozero::pbf_builder<Message>;

enum class Resource : Tag { attributes = 1 };
// ScopeMetrics and ScopeLogs, whose items are metrics and log records.
enum class ScopeItems : Tag { scope = 1, items = 2 };

using Value = std::variant<std::string, std::int64_t, double, bool>;  // text is valid UTF-8

std::string encode_value(const Value& value);
std::string encode_attribute(const std::string& name, const Value& value);

template <typename Message>
void write_attribute(Writer<Message>& owner, const std::string& name, const Value& value) {
  owner.add_message(Message::attributes, encode_attribute(name, value));
}

std::string encode_resource(const std::map<std::string, std::string>& attributes);

// A ScopeItems that has no items yet.
std::string encode_scope(const std::string& version);

// Adds one resource and its items to a request of either signal.
void append_resource(std::string& request, const std::string& resource,
                     const std::string& scope_items);

std::uint64_t since_epoch_ns(WallClock::time_point time);

}  // namespace hookline::otlp
