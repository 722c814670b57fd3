/* Code instrumentation: where in the guest's program something happens. C11 and C++17; link
 * hookline::runtime. docs/embedding/instrumentation.md has the rules.
 *
 * A runtime reports its code, and brackets what it executes:
 *
 *   hookline_code_load_source(&info, &source);
 *   hookline_code_add_root(source, "main", range, false, &root);
 *   hookline_code_add_sections(root, infos, count, sections);
 *
 *   hookline_visit visit;
 *   hookline_code_enter(&visit, section, node, frame, NULL);
 *   ...
 *   hookline_code_leave(&visit, hookline_int_result(42));
 *
 * A tool selects some of it with a binding:
 *
 *   auto binding = hookline::code::on_execution(Filter{}.source({"*.lua"}).tag_is(statement))
 *                      .enter([](const Event& event) { ... })
 *                      .attach();
 *
 *   source ─ root (a function) ─ section ─ its probe: tags, and a chain of instruments
 *                                                                          ▲
 *                                            agent ─ binding ─ filter ─────┘
 *
 * Every function may be called from any thread and from a listener, but not from a signal handler.
 * One that refuses its arguments changes nothing, and hookline_code_reason says why. */
#ifndef HOOKLINE_INSTRUMENT_H
#define HOOKLINE_INSTRUMENT_H

#include <hookline/detail/instrument_bindings.h>
#include <hookline/detail/instrument_code.h>

#ifdef __cplusplus
#include <hookline/detail/instrument_cxx.h>
#endif

#endif
