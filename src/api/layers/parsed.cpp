#include "api/layers/parsed.h"

#include "api/layers/layer.h"
#include "stoker.h"

namespace stoker::api {
namespace {

/// A node that no one layer stands for. It has no settings, so it never leaves its node.
class Opaque final : public LayerOf<nvinfer1::ILayer, nvinfer1::LayerType::kPLUGIN> {
  TensorId write() override { fail("internal error: the layer has lost its node"); }
};

}  // namespace

ParsedNode::ParsedNode(const Layer& layer) : layer_(layer), node_(layer.parsed_.value()) {
  expect(node_.outputs.size() == layer.outputs_.size() && layer.outputs_.size() == layer.ports().outputs);
}

int ParsedNode::wrapped(int64_t axis) const { return static_cast<int>(axis < 0 ? axis + layer_.input_rank() : axis); }

bool ParsedNode::has_input(int position) const {
  return position < node_.inputs.size() && node_.inputs[position] != kAbsent;
}

std::optional<HostTensor> ParsedNode::weights(int position) const {
  return has_input(position) ? layer_.draft().network().tensors[node_.inputs[position]].weights : std::nullopt;
}

std::optional<std::vector<double>> ParsedNode::numbers(int position) const {
  const std::optional<HostTensor> tensor = weights(position);
  return tensor ? std::optional(to_numbers(*tensor)) : std::nullopt;
}

std::optional<Extents> ParsedNode::list(const std::string& name, int position) {
  if (node_.attributes.contains(name)) return integers(name);
  const std::optional<HostTensor> tensor = weights(position);
  if (!tensor) return std::nullopt;
  Extents values(tensor->count());
  convertElements(to_data_type(tensor->dtype), tensor->data.data(), nvinfer1::DataType::kINT64, values.data(),
                  values.size());
  return values;
}

bool ParsedNode::is_all_said() const { return exact_ && read_.size() == node_.attributes.size(); }

std::pair<std::unique_ptr<Layer>, int> recognise(const network::Node& node) {
  static const auto table = [] {
    std::map<std::string_view, Recognition> rows;
    for (const Recognitions& family :
         {attention_recognitions(), data_recognitions(), indexing_recognitions(), pointwise_recognitions(),
          reducing_recognitions(), sampling_recognitions(), window_recognitions()})
      for (const Recognition& row : family)
        for (const std::string_view op : row.ops) rows.emplace(op, row);
    return rows;
  }();
  if (node.applicant) return {make_plugin_layer(node.applicant), Recognition::kAllInputs};
  const auto found = node.domain.empty() ? table.find(node.op) : table.end();
  if (found == table.end()) return {std::make_unique<Opaque>(), Recognition::kAllInputs};
  return {found->second.make(), found->second.inputs};
}

}  // namespace stoker::api
