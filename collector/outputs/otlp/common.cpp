#include "outputs/otlp/common.h"

namespace hookline::otlp {
namespace {

enum class Request : Tag { resources = 1 };
enum class ResourceItems : Tag { resource = 1, scopes = 2 };
enum class Scope : Tag { name = 1, version = 2 };
enum class KeyValue : Tag { key = 1, value = 2 };
enum class AnyValue : Tag { string_value = 1, bool_value = 2, int_value = 3, double_value = 4 };

}  // namespace

std::string encode_value(const Value& value) {
  std::string bytes;
  Writer<AnyValue> writer{bytes};
  if (const auto* text = std::get_if<std::string>(&value)) {
    writer.add_string(AnyValue::string_value, *text);
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    writer.add_int64(AnyValue::int_value, *integer);
  } else if (const auto* number = std::get_if<double>(&value)) {
    writer.add_double(AnyValue::double_value, *number);
  } else {
    writer.add_bool(AnyValue::bool_value, std::get<bool>(value));
  }
  return bytes;
}

std::string encode_attribute(const std::string& name, const Value& value) {
  std::string bytes;
  Writer<KeyValue> writer{bytes};
  writer.add_string(KeyValue::key, name);
  writer.add_message(KeyValue::value, encode_value(value));
  return bytes;
}

std::string encode_resource(const std::map<std::string, std::string>& attributes) {
  std::string bytes;
  Writer<Resource> writer{bytes};
  for (const auto& [name, value] : attributes) write_attribute(writer, name, value);
  return bytes;
}

std::string encode_scope(const std::string& version) {
  std::string bytes;
  {
    Writer<ScopeItems> items{bytes};
    Writer<Scope> scope{items, ScopeItems::scope};
    scope.add_string(Scope::name, "hookline");
    if (!version.empty()) scope.add_string(Scope::version, version);
  }
  return bytes;
}

void append_resource(std::string& request, const std::string& resource,
                     const std::string& scope_items) {
  Writer<Request> whole{request};
  Writer<ResourceItems> writer{whole, Request::resources};
  writer.add_message(ResourceItems::resource, resource);
  writer.add_message(ResourceItems::scopes, scope_items);
}

std::uint64_t since_epoch_ns(WallClock::time_point time) {
  return static_cast<std::uint64_t>(std::chrono::nanoseconds{time.time_since_epoch()}.count());
}

}  // namespace hookline::otlp
