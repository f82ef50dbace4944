#include <algorithm>
#include <valarray>

#include "base/dims.h"
#include "base/error.h"
#include "plugin/descriptions.h"

namespace stoker::plugin {
namespace {

using namespace nvinfer1;

PluginVersion level_of(const IPluginV2& plugin) {
  constexpr int kShift = 24;
  return static_cast<PluginVersion>(plugin.getTensorRTVersion() >> kShift);
}

std::unique_ptr<class V2> adapt(const Identity& identity, IPluginV2* plugin, const char* call);

/// What all classes of the generation share: their life, their types and their state.
class V2 : public Plugin {
 public:
  /// Takes the plugin.
  V2(const Identity& names, IPluginV2& plugin) : Plugin(names), plugin_(plugin) {
    plugin.setPluginNamespace(identity().space.c_str());
  }
  V2(const V2&) = delete;
  V2& operator=(const V2&) = delete;
  ~V2() override {
    if (allocator_ && extended()) extended()->detachFromContext();
    if (initialised_) plugin_.terminate();
    plugin_.destroy();
  }

  void initialise() {
    check(plugin_.initialize(), "initialize");
    initialised_ = true;
  }

  int generation() const final { return 2; }
  int output_count() final { return plugin_.getNbOutputs(); }

  std::vector<DType> output_types(const std::vector<DType>& inputs) final {
    std::vector<DType> dtypes(output_count(), inputs.at(0));
    for (int output = 0; extended() && output < count(dtypes); ++output)
      dtypes[output] = to_dtype(extended()->getOutputDataType(output, data_types(inputs).data(), count(inputs)));
    return dtypes;
  }

  Fields state() final {
    std::string data(plugin_.getSerializationSize(), '\0');
    STOKER_CHECK(data.size() <= INT32_MAX, "{} has {} bytes to serialise, which is too many", describe(identity()),
                 data.size());
    plugin_.serialize(data.data());
    return {{.length = count(data), .data = data}};
  }

  std::unique_ptr<ExternInstance> attach(Allocate allocate) final {
    std::unique_ptr<V2> copy = adapt(identity(), plugin_.clone(), "clone");
    copy->allocator_.emplace(std::move(allocate));
    if (copy->extended()) copy->extended()->attachToContext(nullptr, nullptr, &*copy->allocator_);
    return copy;
  }

 protected:
  IPluginV2Ext* extended() const {
    return level_of(plugin_) == PluginVersion::kV2 ? nullptr : static_cast<IPluginV2Ext*>(&plugin_);
  }

  IPluginV2& plugin_;
  Operands latest_;

 private:
  bool initialised_ = false;
  std::optional<Allocator> allocator_;  ///< Set while it is attached.
};

class Dynamic final : public V2 {
 public:
  using V2::V2;

  std::vector<DimsExprs> output_shapes(FormulaBuilder& builder) override {
    std::vector<DimsExprs> shapes;
    for (int output = 0; output < output_count(); ++output)
      shapes.push_back(plugin().getOutputDimensions(output, builder.inputs().data(), count(builder.inputs()), builder));
    return shapes;
  }

  bool supports(Ports ports, int inputs) override {
    const Descs all = descs(ports);
    for (int position = 0; position < count(all); ++position)
      if (!plugin().supportsFormatCombination(position, all.data(), inputs, count(all) - inputs)) return false;
    return true;
  }

  Needs configure(Ports inputs, Ports outputs) override {
    plugin().configurePlugin(dynamic_descs(inputs).data(), count(inputs), dynamic_descs(outputs).data(),
                             count(outputs));
    return {.workspace_bytes = plugin().getWorkspaceSize(largest_descs(inputs).data(), count(inputs),
                                                         largest_descs(outputs).data(), count(outputs)),
            .capturable = plugin().isCapturable()};
  }

  void run(const Run& run) override {
    const auto fixed = [](const Descs& tensors) {
      DynamicDescs all;
      for (const PluginTensorDesc& desc : tensors) all.push_back({desc, desc.dims, desc.dims, desc.dims});
      return all;
    };
    if (latest_.update(run))
      plugin().configurePlugin(fixed(latest_.inputs).data(), count(run.inputs), fixed(latest_.outputs).data(),
                               count(run.outputs));
    check(plugin().enqueue(latest_.inputs.data(), latest_.outputs.data(), latest_.sources.data(),
                           latest_.targets.data(), run.workspace, static_cast<cudaStream_t>(run.stream)),
          "enqueue");
  }

 private:
  IPluginV2DynamicExt& plugin() const { return static_cast<IPluginV2DynamicExt&>(plugin_); }
};

/// The classes that see one item of a batch.
class Batched final : public V2 {
 public:
  using V2::V2;

  std::vector<DimsExprs> output_shapes(FormulaBuilder& builder) override {
    std::vector<Dims> items;
    for (const DimsExprs& input : builder.inputs()) {
      Extents item;
      for (int axis = 1; axis < input.nbDims; ++axis) item.push_back(input.d[axis]->getConstantValue());
      STOKER_CHECK(input.nbDims > 0 && std::ranges::count(item, INT64_MIN) == 0,
                   "{} is not an IPluginV2DynamicExt, so input {} needs a batch axis and fixed extents after it",
                   describe(identity()), items.size());
      items.push_back(to_dims(item));
    }
    std::vector<DimsExprs> shapes;
    for (int output = 0; output < output_count(); ++output) {
      const Extents item = to_extents(plugin_.getOutputDimensions(output, items.data(), count(items)));
      STOKER_CHECK(item.size() < Dims::MAX_DIMS, "output {} has no room for a batch axis", output);
      DimsExprs& shape = shapes.emplace_back(DimsExprs{1, {builder.inputs()[0].d[0]}});
      for (const int64_t extent : item) shape.d[shape.nbDims++] = builder.constant(extent);
    }
    return shapes;
  }

  bool supports(Ports ports, int inputs) override {
    const Descs all = item_descs(ports);
    for (int position = 0; position < count(all); ++position) {
      const bool is_supported =
          by_tensor() ? by_tensor()->supportsFormatCombination(position, all.data(), inputs, count(all) - inputs)
                      : plugin_.supportsFormat(all[position].type, TensorFormat::kLINEAR);
      if (!is_supported) return false;
    }
    return true;
  }

  Needs configure(Ports inputs, Ports outputs) override {
    const auto batch = static_cast<int32_t>(std::min<int64_t>(inputs[0].max[0], INT32_MAX));
    const Descs in = item_descs(inputs);
    const Descs out = item_descs(outputs);
    const auto dims = [](const Descs& all) { return each(all, &PluginTensorDesc::dims); };
    const auto types = [](const Descs& all) { return each(all, &PluginTensorDesc::type); };
    const std::valarray<bool> unbroadcast(in.size() + out.size());
    if (by_tensor())
      by_tensor()->configurePlugin(in.data(), count(in), out.data(), count(out));
    else if (extended())
      extended()->configurePlugin(dims(in).data(), count(in), dims(out).data(), count(out), types(in).data(),
                                  types(out).data(), &unbroadcast[0], &unbroadcast[0], TensorFormat::kLINEAR, batch);
    else
      plugin_.configureWithFormat(dims(in).data(), count(in), dims(out).data(), count(out), in[0].type,
                                  TensorFormat::kLINEAR, batch);
    return {.workspace_bytes = plugin_.getWorkspaceSize(batch), .capturable = plugin_.isCapturable()};
  }

  void run(const Run& run) override {
    latest_.update(run);
    check(plugin_.enqueue(static_cast<int32_t>(run.inputs[0].shape[0]), latest_.sources.data(), latest_.targets.data(),
                          run.workspace, static_cast<cudaStream_t>(run.stream)),
          "enqueue");
  }

 private:
  template <class T>
  static std::vector<T> each(const Descs& all, T PluginTensorDesc::*member) {
    std::vector<T> values;
    for (const PluginTensorDesc& desc : all) values.push_back(desc.*member);
    return values;
  }

  static Descs item_descs(Ports ports) {
    Descs all = descs(ports);
    for (PluginTensorDesc& desc : all) desc.dims = to_dims(std::span(desc.dims.d + 1, desc.dims.nbDims - 1));
    return all;
  }

  IPluginV2IOExt* by_tensor() const {
    return level_of(plugin_) == PluginVersion::kV2_IOEXT ? static_cast<IPluginV2IOExt*>(&plugin_) : nullptr;
  }
};

/// `call` is what made the plugin, which the result takes.
std::unique_ptr<V2> adapt(const Identity& identity, IPluginV2* plugin, const char* call) {
  STOKER_CHECK(plugin != nullptr, "{} of {} gave null", call, describe(identity));
  if (level_of(*plugin) == PluginVersion::kV2_DYNAMICEXT) return std::make_unique<Dynamic>(identity, *plugin);
  return std::make_unique<Batched>(identity, *plugin);
}

}  // namespace

Held<IPluginV2> hold(IPluginV2& plugin) {
  const Identity identity = identify(plugin.getPluginType(), plugin.getPluginVersion(), plugin.getPluginNamespace());
  IPluginV2* clone = plugin.clone();
  return {adapt(identity, clone, "clone"), clone};
}

Held<IPluginV2> create(IPluginCreator& creator, const Identity& identity, const std::string& name,
                       const Fields& fields) {
  IPluginV2* plugin = creator.createPlugin(name.c_str(), Collection(fields).get());
  return {adapt(identity, plugin, "createPlugin"), plugin};
}

std::unique_ptr<Plugin> restore(IPluginCreator& creator, const Identity& identity, const std::string& name,
                                const Fields& state) {
  const std::string& data = state.at(0).data;
  std::unique_ptr<V2> plugin =
      adapt(identity, creator.deserializePlugin(name.c_str(), data.data(), data.size()), "deserializePlugin");
  plugin->initialise();
  return plugin;
}

}  // namespace stoker::plugin
