// The exported functions, and the table through which every copy of the library
// in a process reaches the one copy that holds the registry. Rows are only ever added at the end.
#pragma once

#include <hookline/instrument.h>

// X(name, result, value on failure, parameters, arguments)
#define HOOKLINE_OOM HOOKLINE_ERROR_OUT_OF_MEMORY
#define HOOKLINE_CALLBACK                                                          \
  hookline_listener *listener, void *data, const hookline_listen_options *options, \
      hookline_binding *binding
// clang-format off
#define HOOKLINE_FUNCTIONS(X) \
  X(set_error_handler, hookline_error, HOOKLINE_OOM, (hookline_error_handler* handler, void* data), (handler, data)) \
  X(find, hookline_hook*, nullptr, (const hookline_identity* identity), (identity)) \
  X(find_path, hookline_hook*, nullptr, (const char* path), (path)) \
  X(path, const char*, "", (const hookline_hook* hook), (hook)) \
  X(field_at, const hookline_field*, nullptr, (const hookline_hook* hook, size_t index), (hook, index)) \
  X(get_field, hookline_error, HOOKLINE_OOM, (const hookline_event* event, const char* name, hookline_value* value), (event, name, value)) \
  X(set_field, hookline_error, HOOKLINE_OOM, (const hookline_event* event, const char* name, const hookline_value* value), (event, name, value)) \
  X(reserve, hookline_error, HOOKLINE_OOM, (hookline_hook* hook), (hook)) \
  X(unreserve, hookline_error, HOOKLINE_OOM, (hookline_hook* hook), (hook)) \
  X(disable, hookline_error, HOOKLINE_OOM, (hookline_hook* hook), (hook)) \
  X(state, unsigned, 0, (const hookline_hook* hook), (hook)) \
  X(begin_once, hookline_error, HOOKLINE_OOM, (hookline_hook* hook), (hook)) \
  X(end_once, hookline_error, HOOKLINE_OOM, (hookline_hook* hook), (hook)) \
  X(create_agent, hookline_error, HOOKLINE_OOM, (const char* name, hookline_agent* agent), (name, agent)) \
  X(release_agent, hookline_error, HOOKLINE_OOM, (hookline_agent agent), (agent)) \
  X(load_agent, hookline_error, HOOKLINE_OOM, (const char* path, const char* options, hookline_agent* agent), (path, options, agent)) \
  X(add_listener, hookline_error, HOOKLINE_OOM, (hookline_hook* hook, HOOKLINE_CALLBACK), (hook, listener, data, options, binding)) \
  X(remove_listener, hookline_error, HOOKLINE_OOM, (hookline_hook* hook, hookline_listener* listener, void* data), (hook, listener, data)) \
  X(drop_listener, hookline_error, HOOKLINE_OOM, (hookline_hook* hook, hookline_listener* listener, void* data), (hook, listener, data)) \
  X(bind, hookline_error, HOOKLINE_OOM, (hookline_hook* hook, HOOKLINE_CALLBACK), (hook, listener, data, options, binding)) \
  X(bind_names, hookline_error, HOOKLINE_OOM, (const char* const* names, size_t count, HOOKLINE_CALLBACK), (names, count, listener, data, options, binding)) \
  X(bind_class, hookline_error, HOOKLINE_OOM, (hookline_hook* hook, const char* class_name, const char* const* names, size_t count, HOOKLINE_CALLBACK), (hook, class_name, names, count, listener, data, options, binding)) \
  X(add_name, hookline_error, HOOKLINE_OOM, (hookline_binding binding, const char* name), (binding, name)) \
  X(remove_name, hookline_error, HOOKLINE_OOM, (hookline_binding binding, const char* name), (binding, name)) \
  X(dispose, hookline_error, HOOKLINE_OOM, (hookline_binding binding), (binding)) \
  X(current_thread, hookline_error, HOOKLINE_OOM, (hookline_thread* thread), (thread)) \
  X(enable, hookline_error, HOOKLINE_OOM, (hookline_binding binding, hookline_thread thread, bool enabled), (binding, thread, enabled)) \
  X(define_group, hookline_error, HOOKLINE_OOM, (const char* name, const char* const* members, size_t count), (name, members, count)) \
  X(report_class, hookline_error, HOOKLINE_OOM, (const char* name, const hookline_member* members, size_t count), (name, members, count)) \
  X(notice_libraries, hookline_error, HOOKLINE_OOM, (), ()) \
  X(intern, const char*, nullptr, (const char* text, size_t size), (text, size)) \
  X(set_timing, hookline_error, HOOKLINE_OOM, (hookline_binding binding, uint32_t every_nth), (binding, every_nth)) \
  X(set_slow_threshold, hookline_error, HOOKLINE_OOM, (uint64_t nanoseconds), (nanoseconds)) \
  X(get_timing, hookline_error, HOOKLINE_OOM, (hookline_binding binding, hookline_timing* timing), (binding, timing)) \
  X(set_phase, hookline_error, HOOKLINE_OOM, (hookline_phase phase), (phase)) \
  X(get_phase, hookline_phase, HOOKLINE_PHASE_LIVE, (), ()) \
  X(interest, uint64_t, 0, (), ()) \
  X(interest_bit, uint64_t, 0, (const hookline_hook* hook), (hook)) \
  X(wants_code_events, bool, false, (), ()) \
  X(set_delivery_log, hookline_error, HOOKLINE_OOM, (bool on), (on)) \
  X(read_delivery_log, uint64_t, 0, (hookline_log_reader* reader, void* data), (reader, data)) \
  X(shutdown, hookline_error, HOOKLINE_OOM, (), ()) \
  X(save_registry, hookline_error, HOOKLINE_OOM, (), ()) \
  X(restore_registry, hookline_error, HOOKLINE_OOM, (), ())

// Those of <hookline/instrument.h>, and then that of <hookline/testing.h>.
#define HOOKLINE_CODE_FUNCTIONS(X) \
  X(code_reason, const char*, "", (), ()) \
  X(code_declare_tag, hookline_error, HOOKLINE_OOM, (const char* name, hookline_tags* tag), (name, tag)) \
  X(code_find_tag, hookline_error, HOOKLINE_OOM, (const char* name, hookline_tags* tag), (name, tag)) \
  X(code_load_source_, hookline_error, HOOKLINE_OOM, (const hookline_source_info* info, hookline_source** source), (info, source)) \
  X(code_unload_source_, hookline_error, HOOKLINE_OOM, (hookline_source* source, void (*announce)(const char* name)), (source, announce)) \
  X(code_source_runs, hookline_error, HOOKLINE_OOM, (hookline_source* source), (source)) \
  X(code_describe_source, const hookline_source_info*, nullptr, (const hookline_source* source), (source)) \
  X(code_line_count, uint32_t, 0, (const hookline_source* source), (source)) \
  X(code_line_range, hookline_error, HOOKLINE_OOM, (const hookline_source* source, uint32_t line, hookline_range* range), (source, line, range)) \
  X(code_add_root, hookline_error, HOOKLINE_OOM, (hookline_source* source, const char* name, hookline_range range, bool internal, hookline_root** root), (source, name, range, internal, root)) \
  X(code_add_sections, hookline_error, HOOKLINE_OOM, (hookline_root* root, const hookline_section_info* infos, size_t count, hookline_section** sections), (root, infos, count, sections)) \
  X(code_add_tags, hookline_error, HOOKLINE_OOM, (hookline_section* section, hookline_tags tags), (section, tags)) \
  X(code_describe_section, hookline_error, HOOKLINE_OOM, (const hookline_section* section, hookline_section_details* details), (section, details)) \
  X(code_forget_node, hookline_error, HOOKLINE_OOM, (hookline_section* section, const void* node), (section, node)) \
  X(code_enter_, hookline_error, HOOKLINE_OOM, (hookline_visit* visit, bool* is_selected), (visit, is_selected)) \
  X(code_leave_, hookline_error, HOOKLINE_OOM, (hookline_visit* visit, hookline_result result), (visit, result)) \
  X(code_take_failure, hookline_error, HOOKLINE_OOM, (hookline_failure* failure), (failure)) \
  X(code_make_binding, hookline_error, HOOKLINE_OOM, (const hookline_code_request* request, void* data, const hookline_listen_options* options, hookline_binding* binding), (request, data, options, binding)) \
  X(code_attach, hookline_error, HOOKLINE_OOM, (hookline_binding binding), (binding)) \
  X(code_binding_state, hookline_binding_state, HOOKLINE_DISPOSED, (hookline_binding binding), (binding)) \
  X(code_dispose_all, hookline_error, HOOKLINE_OOM, (const hookline_binding* bindings, size_t count), (bindings, count)) \
  X(code_remove_instrument, hookline_error, HOOKLINE_OOM, (hookline_section* section, hookline_binding binding), (section, binding)) \
  X(code_get_statistics, hookline_error, HOOKLINE_OOM, (hookline_code_statistics* statistics), (statistics)) \
  X(name_has_hooks_, bool, true, (const char* name), (name))

// These two are for the library's own constructors.
#define HOOKLINE_TABLE(X) \
  X(add_module, hookline_error, HOOKLINE_OOM, (const hookline_module* module), (module)) \
  X(load_agents_from, hookline_error, HOOKLINE_OOM, (const char* list), (list)) \
  HOOKLINE_FUNCTIONS(X) \
  HOOKLINE_CODE_FUNCTIONS(X)
// clang-format on

// They may throw std::bad_alloc, and have then changed nothing.
namespace hookline::impl {
#define HOOKLINE_DECLARE(name, Result, failure, parameters, arguments) Result name parameters;
HOOKLINE_TABLE(HOOKLINE_DECLARE)
#undef HOOKLINE_DECLARE
}  // namespace hookline::impl
