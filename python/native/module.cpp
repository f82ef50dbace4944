// The module stoker._core: what the generator cannot read from a declaration.
#include "module.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "NvOnnxParser.h"
#include "stoker.h"

namespace stoker::python {

using namespace nvinfer1;
using namespace nb::literals;

namespace {

int64_t element_count(const Dims& shape) {
  return std::reduce(shape.d, shape.d + std::max(0, shape.nbDims), int64_t{1}, std::multiplies());
}

int view_host_memory(PyObject* self, Py_buffer* view, int flags) {
  const IHostMemory& memory = *nb::inst_ptr<IHostMemory>(self);
  return PyBuffer_FillInfo(view, self, memory.data(), static_cast<Py_ssize_t>(memory.size()), 0, flags);
}

/// A new object for Python, which keeps alive those that it was made from.
template <class T, class... Owners>
nb::object adopted(T* made, Owners&... owners) {
  if (made == nullptr) nb::raise("the object could not be made; the logger has the cause");
  nb::object result = nb::cast(made, nb::rv_policy::take_ownership);
  (nb::keep_alive_obj(result, nb::find(&owners)), ...);
  return result;
}

void bind_constructors() {
  class_of<IBuilder>().def(nb::new_([](ILogger& logger) { return adopted(createInferBuilder(logger), logger); }),
                           "logger"_a);
  class_of<IRuntime>().def(nb::new_([](ILogger& logger) { return adopted(createInferRuntime(logger), logger); }),
                           "logger"_a);
  class_of<nvonnxparser::IParser>().def(nb::new_([](INetworkDefinition& network, ILogger& logger) {
                                          return adopted(nvonnxparser::createParser(network, logger), network, logger);
                                        }),
                                        "network"_a, "logger"_a);
  class_of<IRefitter>().def(nb::new_([](ICudaEngine& engine, ILogger& logger) {
                              return adopted(createInferRefitter(engine, logger), engine, logger);
                            }),
                            "engine"_a, "logger"_a);
  class_of<nvonnxparser::IParserRefitter>().def(nb::new_([](IRefitter& refitter, ILogger& logger) {
                                                  return adopted(nvonnxparser::createParserRefitter(refitter, logger),
                                                                 refitter, logger);
                                                }),
                                                "refitter"_a, "logger"_a);
}

/// The items of a call that fills as many as it has room for, and returns how many there are.
template <class Item, class Object, class List>
std::vector<Item> listed(Object& object, List list) {
  std::vector<Item> items(std::max(0, (object.*list)(0, nullptr)));
  (object.*list)(static_cast<int32_t>(items.size()), items.data());
  return items;
}

std::vector<int64_t> copied(const int64_t* values, int64_t count) {
  return {values, values + (values == nullptr ? 0 : std::max<int64_t>(count, 0))};
}

using Names = nb::typed<nb::list, nb::str>;

template <class Object, auto kList>
Names names_from(Object& object) {
  nb::list names;
  for (const char* name : listed<const char*>(object, kList)) names.append(name);
  return names;
}

Names infer_shapes(IExecutionContext& context) {
  if (context.inferShapes(0, nullptr) < 0) nb::raise("the inputs' shapes do not agree; the logger has the cause");
  return names_from<IExecutionContext, &IExecutionContext::inferShapes>(context);
}

/// The library cannot tell the length of an array of bindings.
std::vector<void*> checked_bindings(const IExecutionContext& context, const std::vector<Address>& bindings) {
  const int tensors = context.getEngine().getNbIOTensors();
  if (std::ssize(bindings) < tensors)
    nb::raise_type_error("the engine has %d inputs and outputs, but there are %zu bindings", tensors, bindings.size());
  // In TensorRT 8 the bindings are listed once for each profile.
  const int first = std::ssize(bindings) > tensors ? tensors * context.getOptimizationProfile() : 0;
  std::vector<void*> addresses;
  for (int index = 0; index < tensors; ++index) addresses.push_back(bindings.at(first + index).value);
  return addresses;
}

void bind_calls_with_arrays() {
  class_of<IExecutionContext>()
      .def(
          "set_tensor_addresses",
          [](IExecutionContext& context, const std::vector<Address>& bindings) {
            return context.setTensorAddresses(checked_bindings(context, bindings).data());
          },
          "bindings"_a, "Binds an address to each tensor, in get_tensor_name's order.")
      .def(
          "execute_v2",
          [](IExecutionContext& context, const std::vector<Address>& bindings) {
            const std::vector<void*> addresses = checked_bindings(context, bindings);
            return without_gil([&] { return context.executeV2(addresses.data()); });
          },
          "bindings"_a, "Binds the addresses, then runs and waits.")
      .def(
          "set_shape_input",
          [](IExecutionContext& context, int32_t binding, const std::vector<int32_t>& shape) {
            if (std::ssize(shape) != element_count(context.getBindingDimensions(binding)))
              throw nb::value_error("the number of values is not the number of elements in that binding");
            return context.setInputShapeBinding(binding, shape.data());
          },
          "binding"_a, "shape"_a)
      .def(
          "get_shape",
          [](const IExecutionContext& context, int32_t binding) {
            std::vector<int32_t> values(std::max<int64_t>(element_count(context.getBindingDimensions(binding)), 0));
            return context.getShapeBinding(binding, values.data()) ? values : std::vector<int32_t>();
          },
          "binding"_a)
      .def("infer_shapes", infer_shapes, "The inputs that still lack a shape.");
  class_of<IRefitter>()
      .def("get_all_weights", names_from<IRefitter, &IRefitter::getAllWeights>)
      .def("get_missing_weights", names_from<IRefitter, &IRefitter::getMissingWeights>);
  class_of<IOptimizationProfile>().def(
      "_get_shape_values", [](const IOptimizationProfile& profile, const char* name, OptProfileSelector select) {
        return copied(profile.getShapeValuesV2(name, select), profile.getNbShapeValues(name));
      });
  class_of<ICudaEngine>().def("_get_profile_values", [](const ICudaEngine& engine, const char* name, int32_t profile,
                                                        OptProfileSelector select) {
    return copied(engine.getProfileTensorValuesV2(name, profile, select), element_count(engine.getTensorShape(name)));
  });
  class_of<IResizeLayer>().def("_get_scales",
                               [](IResizeLayer& layer) { return listed<float>(layer, &IResizeLayer::getScales); });
}

/// `type` means one thing in ILayer and another in some of its subclasses, so a walk must meet plain ILayers.
void bind_plain_layers() {
  class_of<ILayer>()
      .def("_plain",
           [](ILayer& layer) -> nb::typed<nb::object, ILayer> {
             return nb::inst_reference(nb::type<ILayer>(), &layer, nb::find(layer));
           })
      .def(
          "_in_own_class", [](ILayer& layer) { return &layer; }, nb::rv_policy::reference);
}

nb::object item_size(DataType type) {
  const int bytes = getTypeInfo(type).bytes;
  return bytes > 0 ? nb::cast(bytes) : nb::cast(0.5);
}

}  // namespace

const PyType_Slot kHostMemorySlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(view_host_memory)}, {}};

void check_set(bool succeeded, const char* property) {
  if (succeeded) return;
  PyErr_Format(PyExc_ValueError, "%s cannot have that value; the logger has the cause", property);
  nb::raise_python_error();
}

void add_integer_methods(nb::handle enumeration) {
  const auto value = [](nb::handle self) { return nb::int_(self.attr("value")); };
  const auto shift = [](nb::handle self, const nb::int_& bits) {
    return nb::int_(bits << nb::object(self.attr("value")));
  };
  for (const char* name : {"__int__", "__index__"})
    nb::cpp_function_def(value, nb::scope(enumeration), nb::name(name), nb::is_method());
  nb::cpp_function_def(shift, nb::scope(enumeration), nb::name("__rlshift__"), nb::is_method());
}

void add_with_methods(nb::handle type) {
  nb::cpp_function_def([](nb::handle self) { return self; }, nb::scope(type), nb::name("__enter__"), nb::is_method(),
                       nb::sig("def __enter__(self) -> typing_extensions.Self"));
  nb::cpp_function_def([](nb::handle /*self*/, const nb::args& /*exception*/) {}, nb::scope(type), nb::name("__exit__"),
                       nb::is_method(), nb::sig("def __exit__(self, *exception: object) -> None"));
}

void LongCall::keep_exception(const char* callback) noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::cast_error&) {
    PyErr_Format(PyExc_TypeError, "%s returned a value of the wrong type", callback);
  } catch (const std::exception& error) {
    PyErr_Format(PyExc_RuntimeError, "%s: %s", callback, error.what());
  }
  nb::python_error error;
  if (current_ == nullptr)
    error.discard_as_unraisable(callback);
  else if (!current_->failure_)
    current_->failure_.emplace(std::move(error));
}

}  // namespace stoker::python

NB_MODULE(_core, module) {
  using namespace stoker::python;
  nb::set_leak_warnings(false);  // A program's globals outlive the module.

  module.attr("STOKER_VERSION") = STOKER_VERSION;
  module.attr("TENSORRT_VERSION") =
      nb::str("{}.{}.{}.{}").format(NV_TENSORRT_MAJOR, NV_TENSORRT_MINOR, NV_TENSORRT_PATCH, NV_TENSORRT_BUILD);

  bind_headers(module);
  bind_callbacks(module);
  bind_calibration(module);
  bind_plugins(module);
  bind_arrays(module);
  bind_constructors();
  bind_calls_with_arrays();
  bind_plain_layers();
  module.attr("DataType").attr("itemsize") = nb::handle(&PyProperty_Type)(
      nb::cpp_function(item_size, nb::is_method(), nb::is_getter(), nb::sig("def itemsize(self) -> int"),
                       "In bytes; 0.5 for INT4 and FP4."));
}
