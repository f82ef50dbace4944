#include "api/draft.h"

#include <algorithm>
#include <set>

#include "api/excerpt.h"
#include "api/layers/layer.h"
#include "network/structure.h"
#include "ops/passage.h"

namespace stoker::api {

using network::kAbsent;

Draft::Draft(bool strongly_typed, Log log) : log_(std::move(log)), strongly_typed_(strongly_typed) {}

Draft::~Draft() = default;

void Draft::adopt(network::Network parsed) {
  STOKER_CHECK(network_.tensors.empty() && layers_.empty(), "a model can only be parsed into an empty network");
  if (network_.name.empty()) network_.name = parsed.name;
  network_.inputs = parsed.inputs;
  network_.outputs = parsed.outputs;
  for (network::Tensor& tensor : parsed.tensors) add_tensor(std::move(tensor));
  for (const TensorId input : network_.inputs) faces_[input].parsed_type = network_.tensors[input].dtype;

  const auto is_weight = [&](TensorId id) { return id != kAbsent && network_.tensors[id].weights; };
  const auto make = [&](Layer& layer, std::string name, const std::vector<TensorId>& outputs) {
    layer.name_ = std::move(name);
    for (const TensorId output : outputs) {
      if (output == kAbsent) continue;
      layer.outputs_.push_back({output});
      faces_[output].maker = &layer;
    }
  };
  for (network::Node& node : parsed.nodes) {
    auto [recognised, shown] = recognise(node);
    // Weights beyond the inputs that the layer always has are its settings.
    auto end = node.inputs.end();
    while (end - node.inputs.begin() > shown && (end[-1] == kAbsent || is_weight(end[-1]))) --end;
    for (const TensorId input : std::span(node.inputs.begin(), end))
      if (is_weight(input) && !faces_[input].maker)
        make(list(make_constant(*network_.tensors[input].weights)), network_.tensors[input].name, {input});

    Layer& layer = list(std::move(recognised));
    make(layer, node.name, node.outputs);
    connect(layer, {node.inputs.begin(), end}, {end, node.inputs.end()});
    layer.parsed_ = std::move(node);
  }
}

network::Network Draft::as_written() const {
  network::Network whole = network_;
  for (const auto& layer : layers_) whole.nodes.insert(whole.nodes.end(), layer->nodes_.begin(), layer->nodes_.end());
  return whole;
}

network::Network Draft::needed() {
  for (const TensorId output : network_.outputs) advance(faces_[output].maker, Stage::written);
  for (const auto& layer : layers_)
    if (layer->type() == nvinfer1::LayerType::kASSERTION) advance(layer.get(), Stage::written);
  return as_written();
}

network::Network Draft::finished(network::BuildOptions& options) {
  const network::Network whole = needed();
  const std::vector<int> order = topological_order(whole);
  const auto check_outside_loops = [&](TensorId id) {
    STOKER_CHECK(id == kAbsent || !faces_[id].changes_in_loop,
                 "'{}' changes from one iteration to the next, so only a loop output can take it out of its loop",
                 network_.tensors[id].name);
  };
  std::ranges::for_each(network_.outputs, check_outside_loops);
  for (const int node : order) std::ranges::for_each(whole.nodes[node].inputs, check_outside_loops);
  for (const Tensor& tensor : faces_) tensor.add_to(options);

  network::Network network = excerpt(whole, order, network_.inputs, network_.outputs);
  std::set<std::string> names;
  for_each_node(network, [&](const network::Node& node, const network::Node*) { names.insert(node.name); });
  for (const auto& layer : layers_)
    if (const auto rule = layer->precision_rule(); rule && names.contains(rule->nodes))
      options.precision_rules.push_back(*rule);
  // As in TensorRT, such a layer works in place.
  for (const auto& layer : layers_) {
    if (layer->type() != nvinfer1::LayerType::kKVCACHE_UPDATE) continue;
    const TensorId cache = layer->inputs()[0], updated = layer->output();
    if (faces_[cache].isNetworkInput() && faces_[updated].isNetworkOutput())
      options.aliases.emplace(network_.tensors[updated].name, network_.tensors[cache].name);
  }
  return network;
}

TensorId Draft::add_tensor(network::Tensor tensor) {
  const auto id = static_cast<TensorId>(faces_.size());
  network_.tensors.push_back(std::move(tensor));
  faces_.emplace_back(*this, id);
  return id;
}

TensorId Draft::id_of(const nvinfer1::ITensor& tensor) const { return static_cast<const Tensor&>(tensor).id_in(*this); }

TensorType Draft::type_of(TensorId id) try {
  advance(faces_[id].maker, Stage::lowered);
  return types_.type_of(id);
} catch (const ops::Divergence&) {
  // Branches of different ranks can only be lowered together with what follows them.
  advance(faces_[id].maker, Stage::written);
  const network::Network whole = as_written();
  return ops::TypeInference(whole).type_of(id);
}

Role Draft::role_of(TensorId id) {
  if (!roles_) roles_ = roles_in(needed());
  return id < roles_->size() ? (*roles_)[id] : Role{};
}

Layer& Draft::list(std::unique_ptr<Layer> layer) {
  layer->draft_ = this;
  layer->name_ = fmt::format("(Unnamed Layer* {}) [{}]", listed_.size(), label_of(layer->type()));
  if (nvinfer1::ILayer* face = layer->face()) listed_.push_back(face);
  return *layers_.emplace_back(std::move(layer));
}

void Draft::enrol(std::unique_ptr<Layer> layer, std::vector<TensorId> inputs) {
  Layer& added = list(std::move(layer));
  for (int count = added.ports().outputs; count > 0; --count) add_output(added);
  connect(added, std::move(inputs), {});
}

TensorId Draft::add_output(Layer& layer) {
  const size_t position = layer.outputs_.size();
  std::string name = layer.face() ? layer.name_ + "_output" : fmt::format("(Tensor {})", faces_.size());
  if (position > 0) name += fmt::format("_{}", position);
  const TensorId id = add_tensor({.name = std::move(name)});
  faces_[id].maker = &layer;
  layer.outputs_.push_back({id});
  edited(layer);
  return id;
}

void Draft::connect(Layer& layer, std::vector<TensorId> inputs, std::vector<TensorId> hidden) {
  for (const TensorId id : layer.sources()) faces_[id].readers.erase(std::ranges::find(faces_[id].readers, &layer));
  layer.inputs_ = std::move(inputs);
  layer.hidden_ = std::move(hidden);
  for (const TensorId id : layer.sources()) faces_[id].readers.push_back(&layer);
  edited(layer);
}

void Draft::edited(Layer& layer) {
  roles_.reset();
  outdate(layer);
}

void Draft::outdate(Layer& layer) {
  // Whatever follows a stale layer is stale too, so the walk stops at one.
  for (std::vector<Layer*> pending{&layer}; !pending.empty();) {
    Layer& next = *pending.back();
    pending.pop_back();
    if (std::exchange(next.stage_, Stage::stale) == Stage::stale) continue;
    next.nodes_.clear();
    for (const Layer::Output& output : next.outputs_)
      pending.insert(pending.end(), faces_[output.id].readers.begin(), faces_[output.id].readers.end());
  }
}

void Draft::edited(TensorId id) {
  roles_.reset();
  if (faces_[id].maker) return edited(*faces_[id].maker);
  types_.forget(id);
  for (Layer* reader : faces_[id].readers) edited(*reader);
}

void Draft::name_weights(const void* address, const char* name) {
  for (TensorId id = 0; id < faces_.size(); ++id) {
    const std::optional<HostTensor>& weights = network_.tensors[id].weights;
    const bool is_parsed_setting = weights && !faces_[id].maker && !faces_[id].readers.empty();
    if (is_parsed_setting && weights->data.data() == address) return faces_[id].setName(name);
  }
  if (!named_weights_.contains(address)) named_weights_[address] = add_tensor({});
  faces_[named_weights_[address]].setName(name);
  for (const auto& layer : layers_) outdate(*layer);
}

/// Brings the layer, and first all that it depends on, to the stage.
void Draft::advance(Layer* last, Stage stage) {
  const auto is_behind = [&](const Layer* layer) { return layer != nullptr && layer->stage_ < stage; };
  std::vector<std::pair<Layer*, std::vector<TensorId>>> path;
  if (is_behind(last)) path.emplace_back(last, last->sources());
  while (!path.empty()) {
    auto& [layer, unseen] = path.back();
    STOKER_CHECK(path.size() <= layers_.size(), "the layers form a cycle through '{}'", layer->name_);
    if (unseen.empty()) {
      if (layer->stage_ == Stage::stale) layer->rewrite();
      if (stage == Stage::lowered) layer->lower();
      layer->stage_ = stage;
      path.pop_back();
      continue;
    }
    Layer* source = faces_[unseen.back()].maker;
    unseen.pop_back();
    if (is_behind(source)) path.emplace_back(source, source->sources());
  }
}

}  // namespace stoker::api
