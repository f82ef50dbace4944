// The layers that run plugins.
#include "api/layers/layer.h"
#include "api/network.h"
#include "api/plugins/plugins.h"
#include "plugin/applicant.h"

namespace stoker::api {
namespace {

template <class Face, LayerType kType, class Plugin>
class PluginLayer final : public LayerOf<Face, kType> {
 public:
  explicit PluginLayer(std::shared_ptr<plugin::Applicant> applicant, size_t shape_inputs = 0)
      : applicant_(std::move(applicant)), outputs_(applicant_->output_count()), shape_inputs_(shape_inputs) {}
  explicit PluginLayer(Plugin& given, size_t shape_inputs = 0)
      : PluginLayer(std::make_shared<plugin::Applicant>(plugin::hold(given)), shape_inputs) {}

  Plugin& getPlugin() noexcept override { return **std::get_if<Plugin*>(&applicant_->face()); }

 private:
  Layer::Ports ports() const override { return {.outputs = outputs_}; }

  TensorId write() override {
    network::Node node{"", "stoker", plugin::kOperator, 1, this->inputs(), TensorIds(outputs_)};
    std::optional<BuiltIn> operation;
    if constexpr (kType == LayerType::kPLUGIN_V2) operation = built_in(getPlugin());
    if (operation) {
      node.domain.clear();
      node.op = operation->op;
      node.attributes = operation->attributes;
    } else {
      node.attributes = {{"shape_inputs", static_cast<int64_t>(shape_inputs_)}};
      node.applicant = applicant_;
    }
    return this->yield(this->emit(std::move(node)));
  }

  std::shared_ptr<plugin::Applicant> applicant_;
  int outputs_;
  size_t shape_inputs_;
};

using PluginV2 = PluginLayer<IPluginV2Layer, LayerType::kPLUGIN_V2, IPluginV2>;
using PluginV3 = PluginLayer<IPluginV3Layer, LayerType::kPLUGIN_V3, IPluginV3>;

}  // namespace

std::unique_ptr<Layer> make_plugin_layer(const std::shared_ptr<plugin::Applicant>& applicant) {
  if (std::holds_alternative<IPluginV2*>(applicant->face())) return std::make_unique<PluginV2>(applicant);
  return std::make_unique<PluginV3>(applicant);
}

IPluginV2Layer* Network::addPluginV2(ITensor* const* inputs, int32_t count, IPluginV2& plugin) noexcept {
  return add<PluginV2>(__func__, listed(inputs, count), plugin);
}

IPluginV3Layer* Network::addPluginV3(ITensor* const* inputs, int32_t count, ITensor* const* shape_inputs,
                                     int32_t shape_count, IPluginV3& plugin) noexcept {
  std::vector<ITensor*> all = listed(inputs, count);
  const std::vector<ITensor*> shapes = listed(shape_inputs, shape_count);
  all.insert(all.end(), shapes.begin(), shapes.end());
  return add<PluginV3>(__func__, all, plugin, shapes.size());
}

}  // namespace stoker::api
