#include <hookline/registry.h>
#include <pthread.h>

#include <functional>
#include <mutex>
#include <string>
#include <unordered_set>

namespace hookline {
namespace {

struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
};

struct Table {
  std::mutex mutex;
  std::unordered_set<std::string, TextHash, std::equal_to<>> texts;
};

// Never destroyed: static destructors may still fire hooks that name a Symbol.
Table& table() {
  static Table* const instance = [] {
    const auto unlock = [] { table().mutex.unlock(); };
    auto* made = new Table;
    pthread_atfork([] { table().mutex.lock(); }, unlock, unlock);
    return made;
  }();
  return *instance;
}

}  // namespace

Symbol intern(std::string_view text) {
  text = text.substr(0, text.find('\0'));
  auto& [mutex, texts] = table();
  const std::scoped_lock lock{mutex};
  auto found = texts.find(text);
  if (found == texts.end()) found = texts.emplace(text).first;
  return Symbol::from_stable(found->c_str());
}

}  // namespace hookline
