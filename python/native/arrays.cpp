// Reading other libraries' arrays through DLPack.
#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>

#include <tuple>

#include "module.h"

namespace stoker::python {
namespace {

using Array = nb::ndarray<nb::ro>;
using Shape = nb::typed<nb::tuple, int, nb::ellipsis>;

/// What the library asks of the address of a tensor on a GPU.
constexpr uintptr_t kGpuAlignment = 16;

bool is_dense(const Array& array) {
  int64_t stride = 1;
  for (size_t axis = array.ndim(); axis-- > 0; stride *= array.shape_ptr()[axis])
    if (array.shape(axis) != 1 && array.stride(axis) != stride) return array.size() == 0;
  return true;
}

std::tuple<uintptr_t, Shape, int, bool> locate(const Array& array) {
  const bool on_gpu =
      array.device_type() != nb::device::cpu::value && array.device_type() != nb::device::cuda_host::value;
  const uintptr_t address = address_of(array.data());
  const auto shape = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(array.ndim())));
  for (size_t axis = 0; axis < array.ndim(); ++axis)
    PyTuple_SET_ITEM(shape.ptr(), axis, nb::int_(array.shape(axis)).release().ptr());
  const bool is_aligned = address % (on_gpu ? kGpuAlignment : array.itemsize()) == 0;
  return {address, shape, on_gpu ? array.device_id() : -1, is_aligned && is_dense(array)};
}

}  // namespace

void bind_arrays(nb::module_& module) {
  module.def("_locate", locate, nb::arg("array"),
             nb::sig("def _locate(array: object) -> tuple[int, tuple[int, ...], int, bool]"),
             "An array's address, its shape, its GPU or -1, and whether an engine can read it where it lies.");
}

}  // namespace stoker::python
