#include "sources/eventpipe/commands.h"

#include <array>
#include <bit>

#include "base/bytes.h"
#include "base/error.h"

namespace hookline {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view magic = "DOTNET_IPC_V1\0"sv;

struct MessageHead {
  std::uint16_t size;  // of the whole message
  std::uint8_t group;
  std::uint8_t command;
  std::uint16_t unused;
};

enum Command : std::uint8_t { stop = 1, collect = 3, collect_with_choice_of_stacks = 4 };

template <typename Value>
std::string bytes_of(Value value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  return {bytes.begin(), bytes.end()};
}

std::string message(Command command, const std::string& body) {
  constexpr std::uint8_t of_event_pipe = 2;
  const auto size = static_cast<std::uint16_t>(magic.size() + sizeof(MessageHead) + body.size());
  return std::string{magic} + bytes_of(MessageHead{size, of_event_pipe, command, 0}) + body;
}

}  // namespace

std::string start_command(const Subscription& subscription) {
  // The runtime takes this memory only while events wait to be sent.
  constexpr std::uint32_t buffer_mebibytes = 16;
  constexpr std::uint32_t nettrace = 1;
  constexpr std::uint32_t providers = 1;
  constexpr bool wants_rundown = false;
  constexpr bool wants_stacks = false;
  std::string body = bytes_of(buffer_mebibytes) + bytes_of(nettrace) + bytes_of(wants_rundown);
  if (subscription.can_omit_stacks) body += bytes_of(wants_stacks);
  body += bytes_of(providers) + bytes_of(subscription.keywords) + bytes_of(subscription.level);
  body += bytes_of(static_cast<std::uint32_t>(subscription.provider.size() + 1));
  for (const char letter : subscription.provider) body += bytes_of(static_cast<char16_t>(letter));
  body += bytes_of(u'\0') + bytes_of(std::uint32_t{0});  // the provider gets no arguments
  return message(subscription.can_omit_stacks ? collect_with_choice_of_stacks : collect, body);
}

std::string stop_command(std::uint64_t stream) { return message(stop, bytes_of(stream)); }

std::optional<std::uint64_t> take_answer(std::string& bytes) {
  constexpr std::uint8_t of_server = 0xff;
  constexpr size_t body_at = magic.size() + sizeof(MessageHead);
  const std::string_view all = bytes;
  const char* const foreign = "its socket does not answer as .NET's diagnostics server does";
  if (!magic.starts_with(all.substr(0, magic.size()))) throw Error{"{}", foreign};
  if (all.size() < body_at + sizeof(std::uint32_t)) return std::nullopt;
  const auto head = record_as<MessageHead>(all.substr(magic.size()));
  if (head.group == of_server && head.command != 0) {
    throw Error{
        "it refuses a stream, with the code {:#x}; it may have 64 already, or be older than "
        ".NET 5",
        record_as<std::uint32_t>(all.substr(body_at))};
  }
  if (head.group != of_server || head.size != body_at + sizeof(std::uint64_t))
    throw Error{"{}", foreign};
  if (all.size() < head.size) return std::nullopt;
  const auto stream = record_as<std::uint64_t>(all.substr(body_at));
  bytes.erase(0, head.size);
  return stream;
}

}  // namespace hookline
