// The vocabulary that layers write their nodes in.
#include <numeric>

#include "api/layers/layer.h"

namespace stoker::api {
namespace {

constexpr int kOpset = 24;
constexpr std::string_view kOwnPrefix = "stoker.";

/// TensorRT packs two elements of four bits in a byte, the first in the low half.
HostTensor unpacked(const nvinfer1::Weights& weights) {
  const HostTensor pairs = to_tensor({nvinfer1::DataType::kUINT8, weights.values, (weights.count + 1) / 2});
  std::vector<std::byte> elements;
  for (const std::byte pair : pairs.data.span()) elements.insert(elements.end(), {pair & std::byte{15}, pair >> 4});
  elements.resize(weights.count);
  return {to_element_type(weights.type), {weights.count}, Bytes::adopt(std::move(elements))};
}

bool is_packed(const nvinfer1::Weights& weights) {
  return weights.count > 0 && (weights.type == nvinfer1::DataType::kINT4 || weights.type == nvinfer1::DataType::kFP4);
}

}  // namespace

HeldWeights::HeldWeights(const nvinfer1::Weights& given)
    : values(is_packed(given) ? unpacked(given) : to_tensor(given)), origin(given.values) {}

Extents axes_in(uint32_t mask) {
  Extents axes;
  for (int axis = 0; mask != 0; ++axis, mask >>= 1)
    if ((mask & 1) != 0) axes.push_back(axis);
  return axes;
}

Extents counting(int64_t first, int64_t end) {
  Extents numbers(std::max<int64_t>(end - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

TensorId Layer::scratch() {
  if (scratch_used_ == scratch_.size()) scratch_.push_back(draft_->add_tensor({}));
  const TensorId id = scratch_[scratch_used_++];
  draft_->network().tensors[id].name = fmt::format("{}:{}", name_, id);
  return id;
}

TensorIds Layer::emit(network::Node node) {
  node.name = name_;
  for (TensorId& output : node.outputs)
    if (output != kAbsent) output = scratch();
  return nodes_.emplace_back(std::move(node)).outputs;
}

TensorIds Layer::apply_for(int count, std::string_view op, TensorIds operands, Attributes attributes) {
  const bool is_own = op.starts_with(kOwnPrefix);
  return emit({.domain = is_own ? "stoker" : "",
               .op = std::string(op.substr(is_own ? kOwnPrefix.size() : 0)),
               .opset = is_own ? 1 : kOpset,
               .inputs = std::move(operands),
               .outputs = TensorIds(count),
               .attributes = std::move(attributes)});
}

TensorId Layer::apply(std::string_view op, TensorIds operands, Attributes attributes) {
  return apply_for(1, op, std::move(operands), std::move(attributes))[0];
}

TensorId Layer::constant(HostTensor value) {
  const TensorId id = scratch();
  draft_->network().tensors[id].weights = std::move(value);
  return id;
}

TensorId Layer::constant(const HeldWeights& weights, Extents shape, const char* role) {
  STOKER_CHECK(weights.values.count() == element_count(shape), "expected {} {} weights, for the shape {}, found {}",
               element_count(shape), role, to_string(shape), weights.values.count());
  // A parsed layer's weights keep the name that the model gave them.
  for (const TensorId id : hidden_) {
    if (id == kAbsent) continue;
    const std::optional<HostTensor>& parsed = draft_->network().tensors[id].weights;
    if (parsed && parsed->data.data() == weights.values.data.data() && parsed->shape == shape) return id;
  }
  const HostTensor value{weights.values.dtype, std::move(shape), weights.values.data};
  for (const void* address : {weights.origin, static_cast<const void*>(value.data.data())})
    if (const auto named = draft_->named_weights_.find(address); named != draft_->named_weights_.end())
      return shared(named->second, value);
  const TensorId id = constant(value);
  draft_->network().tensors[id].name = fmt::format("{} {}", name_, role);
  return id;
}

TensorId Layer::shared(TensorId id, const HostTensor& value) {
  network::Tensor& tensor = draft_->network().tensors[id];
  if (!tensor.weights) tensor.weights = value;
  STOKER_CHECK(tensor.weights->dtype == value.dtype && tensor.weights->data.text() == value.data.text(),
               "the address that was named '{}' has held different weights; give each its own memory", tensor.name);
  return tensor.weights->shape == value.shape ? id : apply("Reshape", {id, list(value.shape)});
}

TensorId Layer::list(Extents values) {
  const Extents shape{std::ssize(values)};
  return constant({DType::i64, shape, Bytes::adopt(std::move(values))});
}

TensorId Layer::integer(int64_t value) { return constant({DType::i64, {}, Bytes::copy(&value, sizeof value)}); }

TensorId Layer::number(double value, DType dtype) {
  const auto single = static_cast<float>(value);
  if (dtype == DType::f32) return constant({DType::f32, {}, Bytes::copy(&single, sizeof single)});
  return cast(constant({DType::f64, {}, Bytes::copy(&value, sizeof value)}), dtype);
}

TensorId Layer::cast(TensorId x, DType dtype) { return apply("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}}); }

TensorId Layer::coefficients(const HeldWeights& weights, Extents shape, const char* role) {
  const DType wanted = input_type().dtype;
  const TensorId id = constant(weights, std::move(shape), role);
  return weights.values.dtype == wanted ? id : cast(id, wanted);
}

TensorId Layer::input_or(int index, const nvinfer1::Dims& setting) {
  return has_input(index) ? input(index) : list(to_extents(setting));
}

TensorIds Layer::matched_inputs(int first) {
  TensorIds ids(inputs_.begin() + first, inputs_.end());
  if (draft_->is_strongly_typed()) return ids;
  std::vector<DType> types;
  for (const TensorId id : ids) types.push_back(draft_->type_of(id).dtype);
  if (!std::ranges::all_of(types, is_real) || std::ranges::count(types, types[0]) == types.size()) return ids;
  for (TensorId& id : ids) id = cast(id, DType::f32);
  return ids;
}

TensorId Layer::extent(TensorId x, int64_t axis) { return apply("Gather", {apply("Shape", {x}), list({axis})}); }

}  // namespace stoker::api
