#include "api/layer.h"

namespace stoker::api {
namespace {

constexpr int kOpset = 20;

network::Node identity(TensorId input) { return {.op = "Identity", .opset = kOpset, .inputs = {input}}; }

}  // namespace

TensorId Layer::apply(const char* op, std::vector<TensorId> operands, Attributes attributes) {
  return apply({.op = op, .opset = kOpset, .inputs = std::move(operands), .attributes = std::move(attributes)});
}

TensorId Layer::apply(network::Node node) {
  const int index = nodes_.next([&] { return add_node(add_intermediate()); });
  put(index, std::move(node));
  return draft_.network().nodes[index].outputs[0];
}

TensorId Layer::constant(HostTensor value) {
  const TensorId id = constants_.next([&] { return add_intermediate(); });
  draft_.network().tensors[id].weights = std::move(value);
  return id;
}

TensorId Layer::coefficients(HostTensor value) {
  const DType given = value.dtype;
  const DType wanted = input_type().dtype;
  const TensorId id = constant(std::move(value));
  return given == wanted ? id : apply("Cast", {id}, {{"to", static_cast<int64_t>(wanted)}});
}

TensorId Layer::coefficient(float value) { return coefficients({DType::f32, {}, Bytes::copy(&value, sizeof value)}); }

TensorId Layer::axis_list(std::vector<int64_t> axes) {
  const Extents shape{std::ssize(axes)};
  return constant({DType::i64, shape, Bytes::adopt(std::move(axes))});
}

HostTensor Layer::reshaped(HostTensor weights, Extents shape, const char* what) {
  STOKER_CHECK(weights.count() == element_count(shape), "expected {} {} weights, for the shape {}, found {}",
               element_count(shape), what, to_string(shape), weights.count());
  weights.shape = std::move(shape);
  return weights;
}

void Layer::rewrite() {
  nodes_.used = constants_.used = 0;
  TensorId result = network::kAbsent;
  try {
    result = write();
  } catch (const Error& failure) {
    fail("layer '{}': {}", name_, failure.what());
  }
  while (nodes_.used < nodes_.taken.size()) apply(identity(result));
  if (!last_node_) last_node_ = add_node(output_);
  put(*last_node_, identity(result));
}

std::vector<TensorId> Layer::intermediates() const {
  std::vector<TensorId> tensors = constants_.taken;
  for (const int node : nodes_.taken) tensors.push_back(draft_.network().nodes[node].outputs[0]);
  return tensors;
}

TensorId Layer::add_intermediate() {
  return draft_.add_tensor({.name = fmt::format("{}:{}", name_, draft_.network().tensors.size())});
}

int Layer::add_node(TensorId output) {
  std::vector<network::Node>& nodes = draft_.network().nodes;
  nodes.push_back({.outputs = {output}});
  return static_cast<int>(nodes.size()) - 1;
}

void Layer::put(int index, network::Node node) {
  network::Node& slot = draft_.network().nodes[index];
  node.name = name_;
  node.outputs = std::move(slot.outputs);
  slot = std::move(node);
}

}  // namespace stoker::api
