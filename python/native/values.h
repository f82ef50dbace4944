// How values cross between C++ and Python. The Python classes are those of stoker/_values.py.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "NvInfer.h"

namespace nb = nanobind;

namespace stoker::python {

/// A pointer or a stream, which Python has as an integer.
struct Address {
  void* value = nullptr;
};

/// The bytes of an object that has the buffer protocol, held for one call.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  bool hold(nb::handle source) { return PyObject_GetBuffer(source.ptr(), &view_, PyBUF_SIMPLE) == 0; }
  const void* data() const { return view_.buf; }
  size_t size() const { return view_.len; }

 private:
  Py_buffer view_{};
};

/// A file's name, or null.
struct Path {
  nb::object encoded;
  const char* c_str() const { return encoded.is_valid() ? PyBytes_AS_STRING(encoded.ptr()) : nullptr; }
};

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <class T>
std::unique_ptr<T> owned(T* object) {
  return std::unique_ptr<T>(object);
}

/// A class or function of stoker/_values.py.
nb::object python_side(const char* name);

// Each `read` returns false, with no error set, for an object of the wrong kind.
bool read(nb::handle source, Address& address) noexcept;
bool read(nb::handle source, Buffer& buffer) noexcept;
bool read(nb::handle source, Path& path) noexcept;
bool read(nb::handle source, nvinfer1::Dims& dims) noexcept;
bool read(nb::handle source, nvinfer1::Permutation& permutation) noexcept;
/// `holder` keeps the values alive.
bool read(nb::handle source, nvinfer1::Weights& weights, nb::object& holder) noexcept;

nb::object written(Address address);
/// None for the Dims of a call that failed.
nb::object written(const nvinfer1::Dims& dims);
nb::object written(const nvinfer1::Permutation& permutation);
/// A copy, as a NumPy array.
nb::object written(const nvinfer1::Weights& weights);

/// The most derived interface that the layer has.
const std::type_info& class_of_layer(const nvinfer1::ILayer* layer);

template <class T>
struct Caster {
  using Value = T;
  template <class U>
  using Cast = nb::detail::movable_cast_t<U>;
  template <class U>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle source, uint32_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    if constexpr (std::is_same_v<T, nvinfer1::Weights>)
      return read(source, value, holder);
    else
      return read(source, value);
  }

  static nb::handle from_cpp(const T& from, nb::rv_policy /*policy*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    try {
      return written(from).release();
    } catch (nb::python_error& error) {
      error.restore();
      return {};
    }
  }

  explicit operator T&() { return value; }
  explicit operator T&&() { return std::move(value); }

  T value{};
  nb::object holder;
};

}  // namespace stoker::python

namespace nanobind::detail {

#define STOKER_CASTER(Type, taken, given)                   \
  template <>                                               \
  struct type_caster<Type> : stoker::python::Caster<Type> { \
    static constexpr auto Name = io_name(taken, given);     \
  }

STOKER_CASTER(stoker::python::Address, "typing.SupportsInt", "int");
STOKER_CASTER(stoker::python::Buffer, "stoker._values.Buffer", "bytes");
STOKER_CASTER(stoker::python::Path, "str | os.PathLike[str]", "str");
STOKER_CASTER(nvinfer1::Dims, "collections.abc.Sequence[int]", "stoker._values.Dims");
STOKER_CASTER(nvinfer1::Permutation, "collections.abc.Sequence[int]", "stoker._values.Permutation");
STOKER_CASTER(nvinfer1::Weights, "stoker._values.WeightsLike", "stoker._values.Array");

#undef STOKER_CASTER

template <>
struct type_hook<nvinfer1::ILayer> {
  static const std::type_info* get(const nvinfer1::ILayer* layer) { return &stoker::python::class_of_layer(layer); }
};

template <>
struct type_hook<nvinfer1::IPluginCreatorInterface> {
  static const std::type_info* get(const nvinfer1::IPluginCreatorInterface* creator) {
    const bool is_older = creator != nullptr && std::string_view(creator->getInterfaceInfo().kind).ends_with("_V1");
    return is_older ? &typeid(nvinfer1::IPluginCreator) : &typeid(nvinfer1::IPluginCreatorV3One);
  }
};

}  // namespace nanobind::detail
