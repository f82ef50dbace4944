// Classification losses.
#include "ops/compose.h"

namespace stoker::ops {
namespace {

Tensor total(Node& node, const Tensor& terms) { return call(node, "ReduceSum", {terms}, {{"keepdims", 0}}); }

Tensor negative_log_likelihood(Node& node, const Tensor& log_probabilities) {
  const Tensor labels = node.input(1);
  const std::optional<Tensor> class_weights = node.optional_input(2);
  const DType dtype = common_type({log_probabilities, class_weights.value_or(log_probabilities)});
  const Shape& shape = log_probabilities.shape();
  const Expr& classes = shape[1];
  node.require(less(0, classes), "there are no classes");
  node.require_shape(labels, join({{shape[0]}, part(shape, 2)}), "the labels");
  if (class_weights) node.require_shape(*class_weights, {classes}, "the weights");

  // A term for each label, or zero if the label is ignored.
  const auto terms = [&](const std::function<Expr(const Index&, const Expr&)>& term) {
    return node.map(ir::arithmetic_type(dtype), labels.shape(), [&](const Index& i) {
      const Expr label = confine(labels(i), classes);
      const Expr weighted =
          term(join({{i[0], label}, part(i, 1)}), class_weights ? (*class_weights)({label}) : ir::constant(1, dtype));
      return node.has("ignore_index") ? select(equal(labels(i), node.integer("ignore_index")), 0, weighted) : weighted;
    });
  };
  const Tensor losses = terms([&](const Index& i, const Expr& weight) { return -log_probabilities(i) * weight; });
  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "mean") return (reduction == "sum" ? total(node, losses) : losses).cast_to(dtype);
  const Tensor weights = terms([](const Index&, const Expr& weight) { return weight; });
  return call(node, "Div", {total(node, losses), total(node, weights)}).cast_to(dtype);
}

Results softmax_cross_entropy(Node& node) {
  const Tensor log_probabilities = call(node, "LogSoftmax", {node.real_input(0, 2)}, {{"axis", 1}});
  return {negative_log_likelihood(node, log_probabilities), log_probabilities};
}

}  // namespace

Family loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", [](Node& node) { return negative_log_likelihood(node, node.real_input(0, 2)); }},
      {"SoftmaxCrossEntropyLoss", softmax_cross_entropy},
  };
}

}  // namespace stoker::ops
