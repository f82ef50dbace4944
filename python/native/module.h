// The parts of the module, and what they share.
#pragma once

#include <initializer_list>
#include <utility>

#include "gil.h"
#include "values.h"

namespace stoker::python {

/// All that python/generator binds. The other parts add to its classes.
void bind_headers(nb::module_& module);
void bind_callbacks(nb::module_& module);
void bind_calibration(nb::module_& module);
void bind_plugins(nb::module_& module);
void bind_arrays(nb::module_& module);

extern const PyType_Slot kHostMemorySlots[];

template <class T>
nb::class_<T> class_of() {
  return nb::borrow<nb::class_<T>>(nb::type<T>());
}

/// An interface for Python classes to derive from. `Forwarder` passes its calls on to them.
template <class Interface, class Forwarder>
nb::handle add_callback(nb::module_& module, const char* name) {
  return nb::class_<Interface, Forwarder>(module, name).def(nb::init<>());
}

/// A property's setter has no result, so it raises.
void check_set(bool succeeded, const char* property);

/// Lets `with` take the objects. Its end frees nothing: an object lives while it, or what was made from it, is used.
void add_with_methods(nb::handle type);

/// Lets int() and << take the members. An IntEnum would make DataType.FLOAT false, and equal to LayerType.CONVOLUTION.
void add_integer_methods(nb::handle enumeration);

template <class T>
void add_enum(nb::handle scope, const char* name, const char* doc,
              std::initializer_list<std::pair<const char*, T>> members) {
  nb::enum_<T> enumeration(scope, name, doc);
  for (const auto& [member, value] : members) enumeration.value(member, value);
  add_integer_methods(enumeration);
}

}  // namespace stoker::python
