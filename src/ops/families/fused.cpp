// ONNX Runtime's fused operators. Each is taken apart into ONNX's own, which the passes then fuse as they see fit.
#include "ops/compose.h"

namespace stoker::ops {
namespace {

Tensor plus(Node& node, const Tensor& x, const std::optional<Tensor>& addend) {
  return addend ? call(node, "Add", {x, addend}) : x;
}

auto biased_gelu(const std::string& approximation) {
  return [approximation](Node& node) {
    return call(node, "Gelu", {plus(node, node.input(0), node.optional_input(1))}, {{"approximate", approximation}});
  };
}

Results quick_gelu(Node& node) {
  return call(node, "Swish", {node.input(0)}, {{"alpha", static_cast<float>(node.real("alpha", 1.702F))}});
}

Attributes epsilon_of(Node& node) { return {{"epsilon", static_cast<float>(node.real("epsilon", 1e-12F))}}; }

Results simplified_layer_normalization(Node& node) {
  return call(node, "RMSNormalization", {node.input(0), node.input(1)},
              hand_on(node, {"axis", "epsilon", "stash_type"}));
}

Results skip_layer_normalization(Node& node) {
  const Tensor total = plus(node, plus(node, node.input(0), node.input(1)), node.optional_input(4));
  Results results =
      call_for(3, node, "LayerNormalization", {total, node.input(2), node.optional_input(3)}, epsilon_of(node));
  results.push_back(total);
  return results;
}

Results skip_simplified_layer_normalization(Node& node) {
  STOKER_CHECK(!node.wants_output(1) && !node.wants_output(2), "the statistics that training needs are not supported");
  const Tensor total = plus(node, plus(node, node.input(0), node.input(1)), node.optional_input(3));
  const Tensor y = call(node, "RMSNormalization", {total, node.input(2)}, epsilon_of(node));
  return {y, y, y, total};
}

Results embed_layer_normalization(Node& node) {
  node.disregard("mask_index_type");  // it only says whether output 1 is there
  const Tensor words = node.input(0);
  STOKER_CHECK(words.rank() == 2, "the ids must be [batch, tokens], but are {}", words.describe());
  const auto embedded = [&](int table, const Tensor& ids) { return call(node, "Gather", {node.input(table), ids}); };
  const std::optional<Tensor> positions = node.optional_input(8);
  if (!positions)
    node.require(less_equal(words.extent(1), node.input(3).extent(0)), "there are more tokens than positions");
  Tensor total =
      plus(node, embedded(2, words), positions ? embedded(3, *positions) : node.input(3).sliced(0, 0, words.extent(1)));
  if (const std::optional<Tensor> segments = node.optional_input(1)) total = plus(node, total, embedded(4, *segments));

  const std::optional<Tensor> mask = node.optional_input(7);
  if (mask) node.require_shape(*mask, words.shape(), "the mask");
  const Tensor lengths = node.map(DType::i32, {words.extent(0)}, [&](const Index& i) {
    return mask ? sum(words.extent(1), [&](const Expr& k) { return to_integer(equal((*mask)({i[0], k}), 1)); }) : 0;
  });
  return {call(node, "LayerNormalization", {total, node.input(5), node.input(6)}, epsilon_of(node)), lengths, total};
}

Results fused_matmul(Node& node) {
  const auto operand = [&](int position, const std::string& name) {
    Tensor x = node.input(position);
    if (node.flag("transBatch" + name))  // the first axis is the matrix's rows
      for (int axis = 0; axis < x.rank() - 2; ++axis) x = x.swapped(axis, axis + 1);
    return node.flag("trans" + name) && x.rank() > 1 ? x.swapped(-2, -1) : x;
  };
  const Tensor y = call(node, "MatMul", {operand(0, "A"), operand(1, "B")});
  return node.map(y.dtype(), y.shape(), [&](const Index& i) { return y(i) * node.real("alpha", 1); });
}

/// An operator that ONNX has since taken over, under the same name.
Operator adopted(std::string_view name) {
  return {name, [name](Node& node) { return find_operator("", name)->lower(node); }, kMicrosoftDomain};
}

}  // namespace

Family fused_operators() {
  return {
      {"BiasGelu", biased_gelu("none"), kMicrosoftDomain},
      adopted("DequantizeLinear"),
      {"EmbedLayerNormalization", embed_layer_normalization, kMicrosoftDomain},
      {"FastGelu", biased_gelu("tanh"), kMicrosoftDomain},
      {"FusedMatMul", fused_matmul, kMicrosoftDomain},
      adopted("Gelu"),
      adopted("QuantizeLinear"),
      {"QuickGelu", quick_gelu, kMicrosoftDomain},
      {"SimplifiedLayerNormalization", simplified_layer_normalization, kAnyDomain},
      {"SkipLayerNormalization", skip_layer_normalization, kMicrosoftDomain},
      {"SkipSimplifiedLayerNormalization", skip_simplified_layer_normalization, kMicrosoftDomain},
  };
}

}  // namespace stoker::ops
