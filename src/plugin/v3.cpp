#include <algorithm>

#include "base/dims.h"
#include "base/error.h"
#include "plugin/descriptions.h"

namespace stoker::plugin {
namespace {

using namespace nvinfer1;

class Resources final : public IPluginResourceContext {
 public:
  explicit Resources(ir::ExternInstance::Allocate allocate) : allocator_(std::move(allocate)) {}

  IGpuAllocator* getGpuAllocator() const noexcept override { return &allocator_; }
  IErrorRecorder* getErrorRecorder() const noexcept override { return nullptr; }

 private:
  mutable Allocator allocator_;
};

class V3 final : public Plugin {
 public:
  /// `call` is what made the plugin, which this takes.
  V3(Identity identity, IPluginV3* plugin, const char* call, std::unique_ptr<Resources> resources = {})
      : Plugin(std::move(identity)), resources_(std::move(resources)), plugin_(made(plugin, call)) {}

  int generation() const override { return 3; }

  int output_count() override { return build().getNbOutputs(); }

  std::vector<DType> output_types(const std::vector<DType>& inputs) override {
    std::vector<DataType> types(output_count());
    check(build().getOutputDataTypes(types.data(), output_count(), data_types(inputs).data(), count(inputs)),
          "getOutputDataTypes");
    std::vector<DType> dtypes;
    for (const DataType type : types) dtypes.push_back(to_dtype(type));
    return dtypes;
  }

  std::vector<DimsExprs> output_shapes(FormulaBuilder& builder) override {
    std::vector<DimsExprs> shapes(output_count());
    check(build().getOutputShapes(builder.inputs().data(), count(builder.inputs()), builder.shape_inputs().data(),
                                  count(builder.shape_inputs()), shapes.data(), count(shapes), builder),
          "getOutputShapes");
    return shapes;
  }

  bool supports(Ports ports, int inputs) override {
    const DynamicDescs all = dynamic_descs(ports);
    for (int position = 0; position < count(all); ++position)
      if (!build().supportsFormatCombination(position, all.data(), inputs, count(all) - inputs)) return false;
    return true;
  }

  Needs configure(Ports inputs, Ports outputs) override {
    refuse_aliases();
    const DynamicDescs in = dynamic_descs(inputs);
    const DynamicDescs out = dynamic_descs(outputs);
    check(build().configurePlugin(in.data(), count(in), out.data(), count(out)), "configurePlugin");
    Needs needs{build().getWorkspaceSize(in.data(), count(in), out.data(), count(out)),
                std::vector<int>(std::max(build().getNbTactics(), 0)), runtime().isCapturable()};
    if (!needs.tactics.empty())
      check(build().getValidTactics(needs.tactics.data(), count(needs.tactics)), "getValidTactics");
    return needs;
  }

  Fields state() override { return copy_of(runtime().getFieldsToSerialize()); }

  std::unique_ptr<ExternInstance> attach(Allocate allocate) override {
    auto resources = std::make_unique<Resources>(std::move(allocate));
    IPluginV3* copy = runtime().attachToContext(resources.get());
    return std::make_unique<V3>(identity(), copy, "attachToContext", std::move(resources));
  }

  void run(const Run& run) override {
    IPluginV3OneRuntime& plugin = runtime();
    const auto& [in, out, sources, targets] =
        std::tie(latest_.inputs, latest_.outputs, latest_.sources, latest_.targets);
    if (latest_.update(run) || tactic_ != run.tactic) {
      tactic_.reset();
      check(plugin.setTactic(run.tactic), "setTactic");
      check(plugin.onShapeChange(in.data(), count(in), out.data(), count(out)), "onShapeChange");
      tactic_ = run.tactic;
    }
    check(plugin.enqueue(in.data(), out.data(), sources.data(), targets.data(), run.workspace,
                         static_cast<cudaStream_t>(run.stream)),
          "enqueue");
  }

 private:
  template <class Capability>
  Capability& capability(PluginCapabilityType type) const {
    return *static_cast<Capability*>(made(plugin_->getCapabilityInterface(type), "getCapabilityInterface"));
  }
  IPluginV3OneBuild& build() const { return capability<IPluginV3OneBuild>(PluginCapabilityType::kBUILD); }
  IPluginV3OneRuntime& runtime() const { return capability<IPluginV3OneRuntime>(PluginCapabilityType::kRUNTIME); }

  void refuse_aliases() {
    if (build().getInterfaceInfo().major < 2) return;
    for (int output = 0; output < output_count(); ++output)
      STOKER_CHECK(static_cast<IPluginV3OneBuildV2&>(build()).getAliasedInput(output) < 0,
                   "output {} of {} aliases an input, which is not supported", output, describe(identity()));
  }

  std::unique_ptr<Resources> resources_;  ///< Outlives the plugin.
  std::unique_ptr<IPluginV3> plugin_;
  Operands latest_;
  std::optional<int> tactic_;  ///< Set while the plugin has been told of it and of the latest shapes.
};

Held<IPluginV3> held(const Identity& identity, IPluginV3* plugin, const char* call) {
  return {std::make_unique<V3>(identity, plugin, call), plugin};
}

}  // namespace

Held<IPluginV3> hold(IPluginV3& plugin) {
  const auto* core = static_cast<IPluginV3OneCore*>(plugin.getCapabilityInterface(PluginCapabilityType::kCORE));
  STOKER_CHECK(core != nullptr, "the plugin has no core capability");
  return held(identify(core->getPluginName(), core->getPluginVersion(), core->getPluginNamespace()), plugin.clone(),
              "clone");
}

Held<IPluginV3> create(IPluginCreatorV3One& creator, const Identity& identity, const std::string& name,
                       const Fields& fields) {
  return held(identity, creator.createPlugin(name.c_str(), Collection(fields).get(), TensorRTPhase::kBUILD),
              "createPlugin");
}

std::unique_ptr<Plugin> restore(IPluginCreatorV3One& creator, const Identity& identity, const std::string& name,
                                const Fields& state) {
  IPluginV3* plugin = creator.createPlugin(name.c_str(), Collection(state).get(), TensorRTPhase::kRUNTIME);
  return held(identity, plugin, "createPlugin").plugin;
}

}  // namespace stoker::plugin
