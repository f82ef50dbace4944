#include "values.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace stoker::python {

using namespace nvinfer1;

namespace {

bool refused() {
  PyErr_Clear();
  return false;
}

template <class T>
nb::object sequence_of(nb::handle type, std::span<const T> items) {
  nb::object made = type();
  for (const T item : items) PyList_Append(made.ptr(), nb::int_(item).ptr());
  return made;
}

}  // namespace

nb::object python_side(const char* name) { return nb::module_::import_("stoker._values").attr(name); }

bool read(nb::handle source, Address& address) noexcept {
  address = {};
  if (source.is_none()) return true;
  // PyCUDA's allocations convert to int. So does an array of one element, but not to its address.
  if (!PyLong_Check(source.ptr()) &&
      (PyFloat_Check(source.ptr()) || !nb::hasattr(source, "__int__") || nb::hasattr(source, "__dlpack__")))
    return false;
  const nb::object number = nb::steal(PyNumber_Long(source.ptr()));
  if (number.is_valid()) address.value = PyLong_AsVoidPtr(number.ptr());
  return PyErr_Occurred() == nullptr || refused();
}

bool read(nb::handle source, Buffer& buffer) noexcept { return buffer.hold(source) || refused(); }

bool read(nb::handle source, Path& path) noexcept {
  if (source.is_none()) return true;
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(source.ptr(), &encoded) == 0) return refused();
  path.encoded = nb::steal(encoded);
  return true;
}

bool read(nb::handle source, Dims& dims) noexcept {
  if (!PySequence_Check(source.ptr())) return false;
  const nb::object items = nb::steal(PySequence_Tuple(source.ptr()));
  if (!items.is_valid() || PyTuple_GET_SIZE(items.ptr()) > Dims::MAX_DIMS) return refused();
  dims = {static_cast<int32_t>(PyTuple_GET_SIZE(items.ptr())), {}};
  for (int axis = 0; axis < dims.nbDims; ++axis) {
    dims.d[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(items.ptr(), axis));
    if (dims.d[axis] == -1 && PyErr_Occurred() != nullptr) return refused();
  }
  return true;
}

bool read(nb::handle source, Permutation& permutation) noexcept {
  Dims order{};
  if (!read(source, order)) return false;
  std::iota(std::begin(permutation.order), std::end(permutation.order), 0);
  std::copy_n(order.d, order.nbDims, permutation.order);
  return true;
}

bool read(nb::handle source, Weights& weights, nb::object& holder) noexcept {
  try {
    holder = python_side("Weights")(source);
    weights = {nb::cast<DataType>(holder.attr("dtype")), nb::cast<Address>(holder.attr("address")).value,
               nb::cast<int64_t>(holder.attr("size"))};
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

nb::object written(Address address) { return nb::int_(address_of(address.value)); }

nb::object written(const Dims& dims) {
  static const nb::handle type = python_side("Dims").release();
  return dims.nbDims < 0 ? nb::none() : sequence_of(type, std::span<const int64_t>(dims.d, dims.nbDims));
}

nb::object written(const Permutation& permutation) {
  return sequence_of(python_side("Permutation"), std::span<const int32_t>(permutation.order));
}

nb::object written(const Weights& weights) {
  const nb::object view = python_side("Weights")(weights.type, address_of(weights.values), weights.count);
  return weights.values == nullptr && weights.count > 0 ? view : view.attr("numpy")();
}

}  // namespace stoker::python
