// A runtime that does what its arguments say. Each line of a source is a statement.
#include <hookline/instrument.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace {

char** words;
hookline_source* source;
std::vector<hookline_section*> statements;

const char* word() { return *++words; }
uint32_t number() { return static_cast<uint32_t>(std::strtoul(word(), nullptr, 10)); }

void require(bool holds) {
  if (!holds) std::abort();
}

hookline_section* add(const char* root_name, uint32_t line, hookline_tags tags, bool internal) {
  hookline_section_info info{{}, tags, nullptr, 0};
  hookline_root* root = nullptr;
  hookline_section* section = nullptr;
  require(hookline_code_line_range(source, line, &info.range) == HOOKLINE_OK);
  require(hookline_code_add_root(source, root_name, info.range, internal, &root) == HOOKLINE_OK);
  require(hookline_code_add_sections(root, &info, 1, &section) == HOOKLINE_OK);
  return section;
}

void visit(hookline_section* section, uint32_t times, hookline_result result = {}) {
  for (hookline_visit open; times != 0; --times) {
    hookline_code_enter(&open, section, nullptr, nullptr, nullptr);
    hookline_code_leave(&open, result);
  }
}

// A line that starts with '!' is the runtime's own, and one that starts with '~' comes later.
void load(bool internal) {
  hookline_source_info info = HOOKLINE_SOURCE_INFO;
  info.name = word();
  info.text = word();
  info.text_size = std::strlen(info.text);
  info.internal = internal;
  require(hookline_code_load_source(&info, &source) == HOOKLINE_OK);
  statements.assign(hookline_code_line_count(source) + 1, nullptr);
  for (uint32_t line = 1; line < statements.size(); ++line) {
    hookline_range range{};
    hookline_code_line_range(source, line, &range);
    const char first = info.text[range.start];
    if (first != '~') statements[line] = add("main", line, HOOKLINE_TAG_STATEMENT, first == '!');
  }
}

void run(size_t thread_count) {
  hookline_section* section = statements.at(number());
  const uint32_t times = number();
  if (thread_count == 0) visit(section, times);
  std::vector<std::thread> threads(thread_count);
  for (std::thread& thread : threads) thread = std::thread{[=] { visit(section, times); }};
  for (std::thread& thread : threads) thread.join();
}

void leave_with_every_type() {
  for (const hookline_result result :
       {hookline_void_result(), hookline_bool_result(true), hookline_byte_result(-8),
        hookline_short_result(-300), hookline_int_result(70000), hookline_long_result(INT64_MIN),
        hookline_char_result(0x1f642), hookline_float_result(0.1F), hookline_double_result(-2.25),
        hookline_object_result(reinterpret_cast<void*>(0xabc)), hookline_exception_result(nullptr)})
    visit(statements.at(1), 1, result);
}

// The child does what comes before the next "exit", and the parent what comes after it.
void fork_child() {
  const pid_t child = fork();
  if (child == 0) return;
  require(waitpid(child, nullptr, 0) == child);
  std::printf("child: %d\n", child);
  while (word() != std::string_view{"exit"}) {
  }
}

}  // namespace

int main(int, char** arguments) {  // NOLINT(bugprone-exception-escape): a test fails either way
  hookline_agent agent = 0;
  for (words = arguments; words[1] != nullptr;) {
    const std::string_view command = word();
    if (command == "load" || command == "internal") load(command == "internal");
    if (command == "unload") hookline_code_unload_source(source);
    if (command == "run" || command == "threads") run(command == "run" ? 0 : 4);
    if (command == "types") leave_with_every_type();
    if (command == "late") {
      const uint32_t line = number();
      statements.at(line) = add("late", line, HOOKLINE_TAG_STATEMENT, false);
    }
    if (command == "function") {
      const char* name = word();
      visit(add(name, number(), HOOKLINE_TAG_ROOT, false), 1);
    }
    if (command == "spin")
      std::thread{visit, statements.at(1), UINT32_MAX, hookline_result{}}.detach();
    if (command == "agent") {
      const char* path = word();
      require(hookline_load_agent(path, word(), &agent) == HOOKLINE_OK);
    }
    if (command == "release") require(hookline_release_agent(agent) == HOOKLINE_OK);
    if (command == "chdir") require(chdir(word()) == 0);
    if (command == "fork") fork_child();
    if (command == "exec") execv(*arguments, words);
    if (command == "exit") return 0;
    if (command == "die") _exit(0);
  }
  return 0;
}
