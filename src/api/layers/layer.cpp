// A layer's life: edits, and the nodes that follow from them.
#include "api/layers/layer.h"

#include <array>

namespace stoker::api {

using nvinfer1::DataType;
using nvinfer1::ITensor;

namespace {

/// Whether the builder may choose the type for a real tensor, so that asking for it converts nothing.
bool is_storage(DType dtype) { return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16; }
bool is_precision(DType dtype) { return is_storage(dtype) || dtype == DType::i8 || dtype == DType::f8e4m3; }

}  // namespace

const char* label_of(nvinfer1::LayerType type) {
  // clang-format off
  static constexpr std::array kLabels{
      "Convolution", "Cast", "Activation", "Pooling", "LRN", "Scale", "Softmax", "Deconvolution", "Concatenation",
      "ElementWise", "Plugin", "Unary", "Padding", "Shuffle", "Reduce", "TopK", "Gather", "Matrix Multiply",
      "RaggedSoftMax", "Constant", "Identity", "PluginV2", "Slice", "Shape", "Parametric ReLU", "Resize", "TripLimit",
      "Recurrence", "Iterator", "LoopOutput", "Select", "Fill", "Quantize", "Dequantize", "Condition",
      "ConditionalInput", "ConditionalOutput", "Scatter", "Einsum", "Assertion", "OneHot", "NonZero", "GridSample",
      "NMS", "ReverseSequence", "Normalization", "PluginV3", "Squeeze", "Unsqueeze", "Cumulative", "DynamicQuantize",
      "AttentionInput", "Attention", "RotaryEmbedding", "KVCacheUpdate"};
  // clang-format on
  return kLabels.at(static_cast<size_t>(type));
}

TensorIds Layer::sources() const {
  TensorIds all = inputs_;
  all.insert(all.end(), hidden_.begin(), hidden_.end());
  std::erase(all, kAbsent);
  return all;
}

// Reading may need the shapes of the inputs, so it waits until a setting is asked for.
void Layer::recall() const noexcept {
  if (!parsed_ || settings_say_all_) return;
  auto& self = const_cast<Layer&>(*this);
  attempt(log(), name_.c_str(), [&] {
    ParsedNode node(self);
    self.read(node);
    self.settings_say_all_ = node.is_all_said();
  });
}

void Layer::check_editable() const {
  recall();
  if (!parsed_) return;
  STOKER_CHECK(settings_say_all_ == true,
               "its settings cannot be changed, as they do not say all that its {} node does; add a layer in its place",
               parsed_->op);
}

bool Layer::change(const std::function<void()>& action) noexcept {
  return attempt(log(), name_.c_str(), [&] {
    check_editable();
    action();
    parsed_.reset();
    draft_->edited(*this);
  });
}

void Layer::rewrite() {
  nodes_.clear();
  for (const TensorId id : scratch_) draft_->network().tensors[id].weights.reset();
  scratch_used_ = 0;
  try {
    write_results();
    for (size_t position = 0; position < outputs_.size(); ++position) deliver(position);
  } catch (const Error& failure) {
    nodes_.clear();
    fail("layer '{}': {}", name_, failure.what());
  }
}

void Layer::write_results() {
  if (parsed_) {
    network::Node node = *parsed_;
    for (TensorId& id : node.inputs) {
      const std::optional<DType> expected = id == kAbsent ? std::nullopt : draft_->face(id).parsed_type;
      if (expected && expected != draft_->network().tensors[id].dtype) id = cast(id, *expected);
    }
    results_ = emit(std::move(node));
    std::erase(results_, kAbsent);
  } else {
    const TensorId result = write();
    if (outputs_.size() == 1) results_ = {result};
  }
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const std::optional<DType> wanted = outputs_[position].dtype;
    if (!wanted) continue;
    const DType natural = type_of(results_[position]).dtype;
    if (natural != *wanted && !(is_storage(natural) && is_precision(*wanted)))
      results_[position] = cast(results_[position], *wanted);
  }
}

/// Makes the output what the result is. Where the result is the layer's own, the output takes its place.
void Layer::deliver(size_t position) {
  const TensorId output = outputs_[position].id;
  std::vector<network::Tensor>& tensors = draft_->network().tensors;
  const auto is_own = [&](TensorId id) { return std::ranges::count(scratch_, id) != 0; };
  const TensorId result =
      is_own(results_[position]) ? TensorId{results_[position]} : apply("Identity", {results_[position]});
  tensors[output].weights = std::exchange(tensors[result].weights, std::nullopt);
  std::ranges::replace(results_, result, output);
  for (network::Node& node : nodes_) {
    std::ranges::replace(node.inputs, result, output);
    std::ranges::replace(node.outputs, result, output);
  }
}

void Layer::lower() {
  for (const TensorId id : scratch_) draft_->types_.forget(id);
  for (const Output& output : outputs_) draft_->types_.forget(output.id);
  for (const network::Node& node : nodes_) draft_->types_.lower(node);
}

TensorType Layer::type_of(TensorId own) {
  for (const TensorId source : sources()) draft_->advance(draft_->face(source).maker, Stage::lowered);
  lower();
  return draft_->types_.type_of(own);
}

std::optional<network::PrecisionRule> Layer::precision_rule() const {
  network::PrecisionRule rule{name_};
  if (precision_ && is_precision(*precision_)) rule.compute = precision_;
  // A rule speaks of all of a node's results, so FP32 wins.
  for (const Output& output : outputs_)
    if (output.dtype && is_storage(*output.dtype) && rule.output != DType::f32) rule.output = output.dtype;
  return rule.compute || rule.output ? std::optional(rule) : std::nullopt;
}

bool Layer::set_name(const char* name) noexcept {
  return attempt(log(), "setName", [&] {
    STOKER_CHECK(*required(name, "the name") != '\0', "a layer's name cannot be empty");
    name_ = name;
    draft_->outdate(*this);
  });
}

void Layer::set_metadata(const char* metadata) noexcept {
  attempt(log(), "setMetadata", [&] { metadata_ = text_or_empty(metadata); });
}

ITensor* Layer::face_of_input(int index) const noexcept {
  return index >= 0 && has_input(index) ? &draft_->face(input(index)) : nullptr;
}

ITensor* Layer::face_of_output(int index) const noexcept {
  return index >= 0 && index < outputs_.size() ? &draft_->face(output(index)) : nullptr;
}

bool Layer::set_input(int index, ITensor& tensor) noexcept {
  return attempt(log(), name_.c_str(), [&] {
    const TensorId id = draft_->id_of(tensor);
    const int most = std::max<int>(ports().most_inputs, static_cast<int>(inputs_.size()));
    STOKER_CHECK(index >= 0 && index < most, "there is no input {}: the layer can have {}", index, most);
    TensorIds inputs = inputs_;
    if (index >= inputs.size()) {
      check_editable();
      parsed_.reset();
      inputs.resize(index + 1, kAbsent);
    }
    inputs[index] = id;
    if (parsed_) parsed_->inputs[index] = id;
    draft_->connect(*this, std::move(inputs), hidden_);
    rewired();
  });
}

std::optional<DType> Layer::weak_type(std::optional<DataType> type) const {
  if (!type) return std::nullopt;
  STOKER_CHECK(!draft_->is_strongly_typed(),
               "a strongly typed network keeps its own types, so a layer's cannot be set; add a cast");
  return to_element_type(*type);
}

DataType Layer::precision() const noexcept { return to_data_type(precision_.value_or(DType::f32)); }

void Layer::set_precision(std::optional<DataType> type) noexcept {
  attempt(log(), name_.c_str(), [&] { precision_ = weak_type(type); });
}

DataType Layer::output_type(int index) const noexcept {
  return guard(log(), name_.c_str(), DataType::kFLOAT, [&] {
    const Output& output = item_at(outputs_, index, "output");
    return output.dtype ? to_data_type(*output.dtype) : draft_->face(output.id).getType();
  });
}

void Layer::set_output_type(int index, std::optional<DataType> type) noexcept {
  attempt(log(), name_.c_str(), [&] {
    item_at(outputs_, index, "output").dtype = weak_type(type);
    draft_->outdate(*this);
  });
}

}  // namespace stoker::api
