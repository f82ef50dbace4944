// Plugins and creators that are written in Python, as the library sees them.
#include <algorithm>
#include <memory>
#include <span>
#include <string>

#include "gil.h"
#include "plugins.h"

namespace stoker::python {

using namespace nvinfer1;

namespace {

constexpr int32_t kFailed = -1;

nb::object item(const PluginTensorDesc& tensor) {
  return plugin_class("PluginTensorDesc")(tensor.dims, tensor.type, tensor.format, tensor.scale);
}
nb::object item(const DynamicPluginTensorDesc& tensor) {
  return plugin_class("DynamicPluginTensorDesc")(item(tensor.desc), tensor.min, tensor.max, tensor.opt);
}
nb::object item(const DimsExprs& shape) {
  nb::list extents;
  for (const IDimensionExpr* extent : std::span(shape.d, shape.nbDims))
    extents.append(nb::cast(extent, nb::rv_policy::reference));
  return plugin_class("DimsExprs")(extents);
}
nb::object item(DataType type) { return nb::cast(type); }
nb::object item(const void* address) { return nb::int_(address_of(address)); }

template <class T>
nb::list list_of(const T* items, int32_t count) {
  nb::list made;
  for (int32_t index = 0; index < count; ++index) made.append(item(items[index]));
  return made;
}

void check_count(size_t given, int32_t outputs) {
  if (given != outputs) nb::raise("it gave %zu results, but the plugin has %d outputs", given, outputs);
}

/// What both classes keep of their Python object.
struct Held {
  Held(nb::handle python, nb::handle named, const char* name_attribute)
      : object(nb::borrow(python)),
        name(nb::cast<std::string>(named.attr(name_attribute))),
        version(nb::cast<std::string>(named.attr("plugin_version"))),
        space(nb::cast<std::string>(named.attr("plugin_namespace"))) {}

  ~Held() {
    const nb::gil_scoped_acquire held;
    if (held) {
      fields.reset();
      object.reset();
    } else {  // The interpreter has ended.
      std::ignore = fields.release();
      object.release();
    }
  }

  const PluginFieldCollection* keep(nb::handle collection) {
    return (fields = std::make_unique<Fields>(collection))->get();
  }

  nb::object object;
  std::string name, version, space;
  std::unique_ptr<Fields> fields;
};

class Plugin final : public IPluginV3, public IPluginV3OneCore, public IPluginV3OneBuild, public IPluginV3OneRuntime {
 public:
  explicit Plugin(nb::handle plugin) : held_(plugin, part_of(plugin, PluginCapabilityType::kCORE), "plugin_name") {}

  IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept override {
    if (type == PluginCapabilityType::kCORE) return static_cast<IPluginV3OneCore*>(this);
    if (type == PluginCapabilityType::kBUILD) return static_cast<IPluginV3OneBuild*>(this);
    return static_cast<IPluginV3OneRuntime*>(this);
  }
  IPluginV3* clone() noexcept override {
    return with_gil<IPluginV3*>("clone", nullptr, [&] { return new Plugin(held_.object.attr("clone")()); });
  }

  const char* getPluginName() const noexcept override { return held_.name.c_str(); }
  const char* getPluginVersion() const noexcept override { return held_.version.c_str(); }
  const char* getPluginNamespace() const noexcept override { return held_.space.c_str(); }

  int32_t getNbOutputs() const noexcept override {
    return building("num_outputs", kFailed, [](nb::handle count) { return nb::cast<int32_t>(count); });
  }

  int32_t getOutputDataTypes(DataType* outputs, int32_t output_count, const DataType* inputs,
                             int32_t input_count) const noexcept override {
    return building("get_output_data_types", kFailed, [&](nb::handle method) {
      const auto types = nb::cast<std::vector<DataType>>(method(list_of(inputs, input_count)));
      check_count(types.size(), output_count);
      std::ranges::copy(types, outputs);
      return 0;
    });
  }

  int32_t getOutputShapes(const DimsExprs* inputs, int32_t input_count, const DimsExprs* shape_inputs,
                          int32_t shape_input_count, DimsExprs* outputs, int32_t output_count,
                          IExprBuilder& builder) noexcept override {
    return building("get_output_shapes", kFailed, [&](nb::handle method) {
      const auto shapes = nb::cast<std::vector<std::vector<const IDimensionExpr*>>>(
          method(list_of(inputs, input_count), list_of(shape_inputs, shape_input_count),
                 nb::cast(&builder, nb::rv_policy::reference)));
      check_count(shapes.size(), output_count);
      for (const auto& shape : shapes) {
        if (shape.size() > Dims::MAX_DIMS || std::ranges::count(shape, nullptr) > 0) throw nb::cast_error();
        outputs->nbDims = static_cast<int32_t>(shape.size());
        std::ranges::copy(shape, outputs++->d);
      }
      return 0;
    });
  }

  bool supportsFormatCombination(int32_t position, const DynamicPluginTensorDesc* tensors, int32_t input_count,
                                 int32_t output_count) noexcept override {
    return building("supports_format_combination", false, [&](nb::handle method) {
      return bool(nb::bool_(method(position, list_of(tensors, input_count + output_count), input_count)));
    });
  }

  int32_t configurePlugin(const DynamicPluginTensorDesc* inputs, int32_t input_count,
                          const DynamicPluginTensorDesc* outputs, int32_t output_count) noexcept override {
    return building("configure_plugin", kFailed, [&](nb::handle method) {
      method(list_of(inputs, input_count), list_of(outputs, output_count));
      return 0;
    });
  }

  size_t getWorkspaceSize(const DynamicPluginTensorDesc* inputs, int32_t input_count,
                          const DynamicPluginTensorDesc* outputs, int32_t output_count) const noexcept override {
    return building("get_workspace_size", size_t{0}, [&](nb::handle method) {
      return nb::cast<size_t>(method(list_of(inputs, input_count), list_of(outputs, output_count)));
    });
  }

  int32_t getNbTactics() noexcept override { return static_cast<int32_t>(tactics().size()); }
  int32_t getValidTactics(int32_t* listed, int32_t count) noexcept override {
    const std::vector<int32_t> valid = tactics();
    if (std::ssize(valid) != count) return kFailed;
    std::ranges::copy(valid, listed);
    return 0;
  }

  IPluginV3* attachToContext(IPluginResourceContext* context) noexcept override {
    return running<IPluginV3*>("attach_to_context", nullptr, [&](nb::handle method) {
      return new Plugin(method(nb::cast(context, nb::rv_policy::reference)));
    });
  }

  int32_t setTactic(int32_t tactic) noexcept override {
    return running("set_tactic", kFailed, [&](nb::handle method) {
      method(tactic);
      return 0;
    });
  }

  int32_t onShapeChange(const PluginTensorDesc* inputs, int32_t input_count, const PluginTensorDesc* outputs,
                        int32_t output_count) noexcept override {
    input_count_ = input_count;
    output_count_ = output_count;
    return running("on_shape_change", kFailed, [&](nb::handle method) {
      method(list_of(inputs, input_count), list_of(outputs, output_count));
      return 0;
    });
  }

  int32_t enqueue(const PluginTensorDesc* input_tensors, const PluginTensorDesc* output_tensors,
                  const void* const* inputs, void* const* outputs, void* workspace,
                  cudaStream_t stream) noexcept override {
    return running("enqueue", kFailed, [&](nb::handle method) {
      method(list_of(input_tensors, input_count_), list_of(output_tensors, output_count_),
             list_of(inputs, input_count_), list_of(outputs, output_count_), Address{workspace}, Address{stream});
      return 0;
    });
  }

  bool isCapturable() const noexcept override {
    return running("capturable", false, [](nb::handle value) { return nb::cast<bool>(value); });
  }

  const PluginFieldCollection* getFieldsToSerialize() noexcept override {
    return running<const PluginFieldCollection*>("get_fields_to_serialize", nullptr,
                                                 [&](nb::handle method) { return held_.keep(method()); });
  }

 private:
  static nb::object part_of(nb::handle plugin, PluginCapabilityType type) {
    return plugin.attr("get_capability_interface")(type);
  }

  // These two give `use` an attribute of one of the plugin's capabilities.
  template <class Result, class Use>
  Result building(const char* name, Result failed, Use use) const noexcept {
    return with_gil(name, failed,
                    [&] { return use(nb::getattr(part_of(held_.object, PluginCapabilityType::kBUILD), name)); });
  }
  template <class Result, class Use>
  Result running(const char* name, Result failed, Use use) const noexcept {
    return with_gil(name, failed,
                    [&] { return use(nb::getattr(part_of(held_.object, PluginCapabilityType::kRUNTIME), name)); });
  }

  std::vector<int32_t> tactics() const noexcept {
    return building("get_valid_tactics", std::vector<int32_t>(),
                    [](nb::handle method) { return nb::cast<std::vector<int32_t>>(method()); });
  }

  Held held_;
  int32_t input_count_ = 0;
  int32_t output_count_ = 0;
};

class Creator final : public IPluginCreatorV3One {
 public:
  explicit Creator(nb::handle creator) : held_(creator, creator, "name") {
    held_.keep(nb::getattr(creator, "field_names"));
  }

  const char* getPluginName() const noexcept override { return held_.name.c_str(); }
  const char* getPluginVersion() const noexcept override { return held_.version.c_str(); }
  const char* getPluginNamespace() const noexcept override { return held_.space.c_str(); }
  const PluginFieldCollection* getFieldNames() noexcept override { return held_.fields->get(); }

  IPluginV3* createPlugin(const char* name, const PluginFieldCollection* fields,
                          TensorRTPhase phase) noexcept override {
    return with_gil<IPluginV3*>("create_plugin", nullptr, [&] {
      return new Plugin(held_.object.attr("create_plugin")(name, python_fields(fields), phase));
    });
  }

 private:
  Held held_;
};

}  // namespace

IPluginV3* new_python_plugin(nb::handle plugin) { return new Plugin(plugin); }
IPluginCreatorV3One* new_python_creator(nb::handle creator) { return new Creator(creator); }

}  // namespace stoker::python
