#include "names.h"

#include <hookline/names.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "address_table.h"

namespace hookline::python {
namespace {

constexpr size_t max_name_bytes = 257;  // one more than a report shows, so that it marks the cut
constexpr Symbol without_memory{"(other)"};

// Code can be freed and its address reused. The entry owns two parts of it, which therefore no
// other code can have at the same addresses. (A slot in co_extra would do, but then every other
// user of co_extra has its destructor called for code that it never saw.)
struct KnownCode {
  const void* address;
  PyObject* qualified_name;
  PyObject* line_table;
  const char* name;

  void release() const {
    Py_DECREF(qualified_name);
    Py_DECREF(line_table);
    hookline_retire(name);
  }

  // Once the code is freed, nobody else has these, unless other code shares them.
  [[nodiscard]] bool is_stale() const {
    return Py_REFCNT(line_table) == 1 || Py_REFCNT(qualified_name) == 1;
  }
};

// So can the definition of a built-in, as pybind11's are, and the text of its name tells.
struct KnownBuiltin {
  const void* address;
  const char* short_name;
  const char* name;
  bool never_returns;

  void release() const { hookline_retire(name); }
  [[nodiscard]] static bool is_stale() { return false; }
};

constinit AddressTable<KnownCode> known_code;
constinit AddressTable<KnownBuiltin> known_builtins;

// Runs something that makes a name, whatever the state of the program. Null without memory.
template <typename Make>
const char* intern_safely(Make make) {
  KeptException exception;
  const char* name = nullptr;
  try {
    const std::string text = make();
    name = hookline_intern(text.data(), std::min(text.size(), max_name_bytes));
  } catch (const std::bad_alloc&) {
    name = nullptr;
  }
  exception.restore();
  return name;
}

// Empty unless it is a string.
std::string text_of(PyObject* object) {
  if (object == nullptr || !PyUnicode_Check(object)) return {};
  const Reference bytes{PyUnicode_AsEncodedString(object, "utf-8", "surrogatepass")};
  if (!bytes) PyErr_Clear();
  return bytes ? PyBytes_AS_STRING(bytes.get()) : "";
}

PyObject* item_of(PyObject* dictionary, const char* key) {
  return dictionary != nullptr && PyDict_Check(dictionary) ? PyDict_GetItemString(dictionary, key)
                                                           : nullptr;
}

[[gnu::noinline]] const char* name_new_code(PyCodeObject* code) {
  const char* name = intern_safely([code] {
    const std::string module = text_of(item_of(PyEval_GetGlobals(), "__name__"));
    return (module.empty() ? text_of(code->co_filename) : module) + '.' +
           text_of(code->co_qualname);
  });
  const bool is_held = name != nullptr && known_code.put({code, Py_NewRef(code->co_qualname),
                                                          Py_NewRef(code->co_linetable), name});
  return is_held ? name : without_memory.c_str();
}

bool defines(const PyTypeObject* type, const PyMethodDef* definition) {
  for (const PyMethodDef* method = type->tp_methods;
       method != nullptr && method->ml_name != nullptr; ++method) {
    if (method == definition) return true;
  }
  return false;
}

PyTypeObject* defining_base(const PyTypeObject* type, const PyMethodDef* definition) {
  for (Py_ssize_t at = 0; type->tp_mro != nullptr && at < PyTuple_GET_SIZE(type->tp_mro); ++at) {
    auto* base = reinterpret_cast<PyTypeObject*>(PyTuple_GET_ITEM(type->tp_mro, at));
    if (defines(base, definition)) return base;
  }
  return nullptr;
}

std::string name_of_type(const PyTypeObject* type) {
  if (std::strchr(type->tp_name, '.') != nullptr) return type->tp_name;
  const std::string module = text_of(item_of(type->tp_dict, "__module__"));
  return (module.empty() ? "builtins" : module) + '.' + type->tp_name;
}

// A method is named for the type that defines it, and not for the first object to use it.
std::string owner_of(const PyCFunctionObject* function) {
  PyObject* self = function->m_self;
  if (self != nullptr) {
    const PyTypeObject* type = defining_base(Py_TYPE(self), function->m_ml);
    if (type == nullptr && PyType_Check(self))
      type = defining_base(reinterpret_cast<PyTypeObject*>(self), function->m_ml);
    if (type != nullptr) return name_of_type(type);
  }
  if (std::string module = text_of(function->m_module); !module.empty()) return module;
  // All types share one definition of __new__.
  return self == nullptr || PyType_Check(self) ? "builtins" : name_of_type(Py_TYPE(self));
}

[[gnu::noinline]] Builtin describe_new(const PyCFunctionObject* function) {
  const PyMethodDef* definition = function->m_ml;
  const char* name = intern_safely([=] { return owner_of(function) + '.' + definition->ml_name; });
  if (name == nullptr) return {without_memory};
  const std::string_view text = name;
  const bool never_returns =
      text == "posix._exit" || text == "posix.execv" || text == "posix.execve";
  // A name that was cut has no short name, and so is made anew at each call.
  const size_t short_size =
      text.ends_with(definition->ml_name) ? std::strlen(definition->ml_name) : 0;
  const bool is_held =
      known_builtins.put({definition, name + text.size() - short_size, name, never_returns});
  return {is_held ? Symbol::from_stable(name) : without_memory, never_returns};
}

}  // namespace

void forget_code() { known_code.clear(); }

void abandon_code() { known_code = {}; }

Symbol name_of(PyCodeObject* code) {
  const KnownCode* known = known_code.find(code);
  const bool is_same = known != nullptr && known->qualified_name == code->co_qualname &&
                       known->line_table == code->co_linetable;
  return Symbol::from_stable(is_same ? known->name : name_new_code(code));
}

Builtin describe(PyCFunctionObject* function) {
  const KnownBuiltin* known = known_builtins.find(function->m_ml);
  if (known == nullptr || std::strcmp(known->short_name, function->m_ml->ml_name) != 0)
    return describe_new(function);
  return {Symbol::from_stable(known->name), known->never_returns};
}

}  // namespace hookline::python
