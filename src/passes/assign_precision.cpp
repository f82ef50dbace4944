// Arithmetic stays in f32; this pass narrows only what products read and what is stored between kernels.
//
// The results of products and norms are taken to be activations of ordinary size. A value made from those is stored
// narrow if interval arithmetic shows that it fits, which leaves out squares, long sums, masks, and whatever comes
// from the inputs without passing through a product. Values that decide indices or an order stay wide too, and so do
// those that matter even when they are tiny, such as probabilities whose logarithm is taken.
#include <algorithm>
#include <cmath>
#include <vector>

#include "passes/passes.h"
#include "passes/range.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;
using ir::Value;

constexpr double kLargestHalf = 65504;
// Weights that are all smaller than this would be subnormal, or nearly.
constexpr double kSmallestWeights = 0x1p-12;
// Small enough for a hundred residual sums to fit, and large enough for a square not to.
constexpr Range kActivation{-300, 300};
// Typical values are a hundredth of their bound, so under this they would be subnormal.
constexpr double kSmallestBound = 0x1p-7;

bool multiplies(const ir::Node& node) { return is_product(node) || node.as<ir::Attention>(); }

class Precision {
 public:
  Precision(ir::Graph& graph, const Options& options)
      : graph_(graph), options_(options), order_(graph.order()), constants_(graph), facts_(graph.size()) {}

  void assign() {
    for (const Value value : order_) measure(value);
    for (const Value output : graph_.outputs) facts_[output].read_wide = true;
    for (auto value = order_.rbegin(); value != order_.rend(); ++value) {
      const Facts& facts = facts_[*value];
      const bool may_underflow = facts.range.magnitude() < kSmallestBound || matters_when_tiny(*value);
      const bool fits = facts.is_activation && facts.range.magnitude() <= kLargestHalf && !may_underflow;
      if (graph_[*value].dtype == DType::f32 && facts.has_data && !facts.exact && (fits || !facts.read_wide) &&
          !graph_[*value].as<ir::Input>())
        graph_.edit(*value).narrowed = options_.narrow_type;
      find_wide_operands(*value);
      find_exact_operands(*value);
      find_magnified_operands(*value);
    }
  }

 private:
  struct Facts {
    Range range;
    bool has_data = false;       ///< It depends on the content of an input, not only on weights and shapes.
    bool is_activation = false;  ///< It comes of a narrow product or a norm.
    bool read_wide = false;      ///< Something reads it that would not round it anyway.
    bool exact = false;          ///< Rounding it could change an index, an order or a comparison.
    bool magnified = false;      ///< It reaches a logarithm or a divisor.
  };

  void measure(Value value) {
    const ir::Node& node = graph_[value];
    Facts& facts = facts_[value];
    const auto any_operand = [&](bool Facts::*fact) {
      return std::ranges::any_of(node.operands, [&](Value operand) { return facts_[operand].*fact; });
    };
    facts.has_data = node.as<ir::Input>() || any_operand(&Facts::has_data);
    facts.is_activation = any_operand(&Facts::is_activation);
    if (const auto* constant = node.as<ir::Constant>()) {
      facts.range = range_of(constant->tensor);
    } else if (const auto* map = node.as<ir::Map>()) {
      facts.range = range_of(map->body, [&](Value operand) { return facts_[operand].range; });
    } else if (node.as<ir::Concat>()) {
      facts.range = facts_[node.operands[0]].range;
      for (const Value part : node.operands) facts.range = facts.range.joined(facts_[part].range);
    } else if (node.as<ir::Softmax>()) {
      facts.range = {0, 1};
    } else if (node.as<ir::Norm>()) {
      const double most = std::sqrt(most_elements(std::span(node.shape).subspan(node.as<ir::Norm>()->first_axis)));
      facts.range = {-std::min(most, kActivation.high), std::min(most, kActivation.high)};
      facts.is_activation = facts.has_data;
    } else if (multiplies(node)) {
      measure_product(value);
    }
  }

  void measure_product(Value value) {
    const ir::Node& node = graph_[value];
    Facts& facts = facts_[value];
    const auto fits = [&](Value operand) {
      const double magnitude = facts_[operand].range.magnitude();
      return !constants_.contains(operand) || options_.narrow_type == DType::bf16 || magnitude == 0 ||
             (magnitude >= kSmallestWeights && magnitude <= kLargestHalf);
    };
    const bool narrows =
        node.as<ir::Attention>() || (facts.has_data && fits(node.operands[0]) && fits(node.operands[1]));
    if (node.dtype == DType::f32 && narrows) graph_.edit(value).multiplies = options_.narrow_type;
    facts.is_activation = narrows;
    if (!narrows && facts.has_data) return;
    facts.range = kActivation;
    if (is_product(node) && node.operands.size() > 2) facts.range = facts.range.joined(facts_[node.operands[2]].range);
  }

  void find_wide_operands(Value value) {
    const ir::Node& node = graph_[value];
    const bool passes_on = (is_view(node) || node.as<ir::Concat>()) && node.narrowed;
    const size_t rounded = passes_on ? node.operands.size() : !node.multiplies ? 0 : is_product(node) ? 2 : 3;
    for (const Value operand : std::span(node.operands).subspan(rounded)) facts_[operand].read_wide = true;
  }

  void find_exact_operands(Value value) {
    const ir::Node& node = graph_[value];
    if (node.as<ir::Sort>() || (facts_[value].exact && !multiplies(node) && !node.as<ir::Norm>()))
      for (const Value operand : node.operands) facts_[operand].exact = true;
    const auto* map = node.as<ir::Map>();
    if (map == nullptr) return;
    visit(map->body, [&](const Expr& part) {
      const Op op = part.op();
      const bool is_step = op == Op::floor || op == Op::ceil || op == Op::round || op == Op::rem || op == Op::equal ||
                           op == Op::encode ||
                           (op == Op::cast && (!is_real(part.type()) || size_of(part.element()) == 1));
      // The sine of a rounded angle is far off, once the angle is large.
      if ((is_step && is_real(part.arg(0).type())) || op == Op::sin || op == Op::cos)
        for (const Value operand : loaded_ids(part)) facts_[operand].exact = true;
    });
  }

  /// A tiny value that has a sign is the rounding error of a sum. One that cannot be negative may be exact.
  bool matters_when_tiny(Value value) const { return facts_[value].magnified && facts_[value].range.low == 0; }

  void find_magnified_operands(Value value) {
    const ir::Node& node = graph_[value];
    if (matters_when_tiny(value))
      for (const Value operand : node.operands) facts_[operand].magnified = true;
    const auto* map = node.as<ir::Map>();
    if (map == nullptr) return;
    for (const Op op : {Op::log, Op::div})
      for (const Expr& part : find_all(map->body, op))
        for (const Value operand : loaded_ids(part.args().back())) facts_[operand].magnified = true;
  }

  ir::Graph& graph_;
  const Options& options_;
  std::vector<Value> order_;
  Constants constants_;
  std::vector<Facts> facts_;
};

}  // namespace

void assign_precision(ir::Graph& graph, const Options& options) {
  if (options.narrow_type != DType::f32) Precision(graph, options).assign();
  if (!options.target.is_gpu() || options.target.has_bf16()) return;
  for (const Value value : graph.order())
    if (graph[value].dtype == DType::bf16 && is_product(graph[value])) graph.edit(value).multiplies = DType::f32;
}

}  // namespace stoker::passes
