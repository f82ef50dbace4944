// Arithmetic stays in f32; this pass narrows only what products read and what is stored between kernels.
//
// The results of norms, and of products whose weights do not say otherwise, are taken to be activations of ordinary
// size. A value made from those is stored narrow if interval arithmetic shows that it fits, which leaves out squares,
// long sums, masks, and whatever comes from the inputs without passing through a product. Values that decide indices
// or an order stay wide too, and so do those that matter even when they are tiny, such as probabilities whose logarithm
// is taken. Pins overrule all of this.
#include <algorithm>
#include <cmath>
#include <vector>

#include "ir/calls.h"
#include "ir/levels.h"
#include "passes/passes.h"
#include "passes/range.h"
#include "passes/rewriter.h"
#include "passes/typical_size.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;
using ir::Value;

constexpr double kLargestHalf = 65504;
// Factors that are all smaller than this would be subnormal, or nearly.
constexpr double kSmallestFactors = 0x1p-12;
// Small enough for a hundred residual sums to fit, and large enough for a square not to.
constexpr Range kActivation{-300, 300};
// Typical values are a hundredth of their bound, so under this they would be subnormal.
constexpr double kSmallestBound = 0x1p-7;
// What weights add to a transformer's residual stream has outliers of many thousand times its typical size. Other
// values are milder, and wide factors cost far more than a wide result, so they get less room.
constexpr double kLargestTypicalBranch = kLargestHalf / 16384;
constexpr double kLargestTypical = kLargestHalf / 256;

const char* reason_for(const Pins::Demand& demand) {
  return demand.from_samples ? "a sample overflows FP16 here" : "a precision rule asks for it";
}

/// The type of a product's factors or of a stored value, with the reason if that is f32 though a narrow one is allowed.
struct Choice {
  DType type;
  const char* reason = nullptr;
};

class Precision {
 public:
  Precision(ir::Graph& graph, const Options& options)
      : graph_(graph),
        options_(options),
        order_(graph.order()),
        constants_(graph),
        sizes_(graph),
        facts_(graph.size()) {
    for (const Value value : order_) measure(value);
  }

  /// The attention that no fused kernel can serve: one writes the type that it reads, and needs TF32 units for f32.
  std::vector<Value> wide_attention() const {
    std::vector<Value> found;
    std::ranges::copy_if(order_, std::back_inserter(found), [&](Value value) {
      if (!graph_[value].as<ir::Attention>()) return false;
      return facts_[value].factors.type == DType::f32 ? !options_.target.has_tf32()
                                                      : options_.pins.widens_a_product(graph_[value]);
    });
    return found;
  }

  void assign() {
    for (const Value output : graph_.outputs) facts_[output].read_wide = facts_[output].is_result = true;
    for (auto value = order_.rbegin(); value != order_.rend(); ++value) {
      ir::Node& node = graph_.edit(*value);
      if (multiplies(node) && !node.multiplies) node.multiplies = adopt(node, facts_[*value].factors);
      if (ir::arithmetic_type(node.dtype) == DType::f32 && size_of(node.dtype) > 1 && facts_[*value].has_data &&
          !node.as<ir::Input>())
        node.narrowed = adopt(node, choose_storage(*value));
      for (const Value operand : node.operands) facts_[operand].is_result |= graph_[operand].origins != node.origins;
      find_wide_operands(*value);
      find_exact_operands(*value);
      find_magnified_operands(*value);
    }
  }

 private:
  struct Facts {
    Range range;
    Choice factors{DType::f32};  ///< Of a product.
    bool has_data = false;       ///< It depends on the content of an input, not only on weights and shapes.
    bool is_activation = false;  ///< It comes of a product or a norm.
    bool is_large = false;       ///< It comes of a value that weights, samples or a rule say may not fit.
    bool is_result = false;      ///< Of a network node, rather than a step within one.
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
    const auto* map = node.as<ir::Map>();
    const Ranges bounds = map ? ranges_in(map->body, [&](Value operand) { return facts_[operand].range; }) : Ranges();
    sizes_.measure(value, bounds);
    if (const auto* constant = node.as<ir::Constant>()) {
      facts.range = range_of(constant->tensor);
    } else if (map != nullptr) {
      facts.range = bounds.at(map->body);
      facts.is_large = any_operand(&Facts::is_large);
    } else if (node.as<ir::Concat>()) {
      facts.range = facts_[node.operands[0]].range;
      for (const Value part : node.operands) facts.range = facts.range.joined(facts_[part].range);
      facts.is_large = any_operand(&Facts::is_large);
    } else if (node.as<ir::Softmax>()) {
      facts.range = {0, 1};
    } else if (node.as<ir::Norm>()) {
      const double most = std::sqrt(most_elements(std::span(node.shape).subspan(node.as<ir::Norm>()->first_axis)));
      facts.range = {-std::min(most, kActivation.high), std::min(most, kActivation.high)};
      facts.is_activation = facts.has_data;
    } else if (multiplies(node)) {
      measure_product(value);
    }
    // What is made of a value that had to be pinned wide cannot be trusted to fit either.
    const auto pinned = options_.pins.output(node);
    if (pinned && pinned->type == DType::f32 && facts.has_data && (map != nullptr || is_product(node))) {
      facts.range = {facts.range.low >= 0 ? 0 : -INFINITY, INFINITY};
      facts.is_large = true;
    }
  }

  void measure_product(Value value) {
    const ir::Node& node = graph_[value];
    Facts& facts = facts_[value];
    facts.factors = choose_factors(value);
    facts.is_activation = facts.has_data || node.as<ir::Attention>();
    const bool is_loud =
        is_half() && sizes_[value] > (sizes_.is_branch(value) ? kLargestTypicalBranch : kLargestTypical);
    const bool is_wide = facts.factors.type == DType::f32 && facts.factors.reason != nullptr;
    facts.is_large = facts.has_data && (is_wide || is_loud);
    if (facts.is_large) return;
    facts.range = kActivation;
    if (is_product(node) && node.operands.size() > 2) facts.range = facts.range.joined(facts_[node.operands[2]].range);
  }

  Choice choose_factors(Value product) {
    const ir::Node& node = graph_[product];
    if (ir::arithmetic_type(node.dtype) != DType::f32 || !(facts_[product].has_data || node.as<ir::Attention>()))
      return {node.dtype};
    if (const auto pinned = options_.pins.compute(node); pinned && can_multiply(pinned->type))
      if (!pinned->from_samples || node.dtype == DType::f32) return {pinned->type, reason_for(*pinned)};
    if (node.dtype != DType::f32) return {node.dtype};
    for (const Value factor : std::span(node.operands).first(is_product(node) ? 2 : 3))
      if (const char* reason = is_half() ? why_unfit_to_multiply(factor) : nullptr) return {DType::f32, reason};
    return {options_.narrow_type};
  }

  const char* why_unfit_to_multiply(Value factor) {
    const double magnitude = facts_[factor].range.magnitude();
    if (magnitude > 0 && magnitude < kSmallestFactors) return "one of its factors is too small for FP16";
    if (magnitude <= kLargestHalf) return nullptr;
    if (constants_.contains(factor)) return "its weights may be too large for FP16";
    return sizes_[factor] > kLargestTypical ? "the weights before it make its input too large for FP16" : nullptr;
  }

  Choice choose_storage(Value value) const {
    const ir::Node& node = graph_[value];
    const Facts& facts = facts_[value];
    if (const auto pinned = options_.pins.output(node); pinned && (pinned->type == DType::f32 || facts.is_result))
      if (!pinned->from_samples || node.dtype == DType::f32) return {pinned->type, reason_for(*pinned)};
    if (node.dtype != DType::f32) return {node.dtype};
    if (facts.exact) return {DType::f32, "it decides an index, an order, an equality or an angle"};
    const char* reason = facts.read_wide ? why_unfit_to_store(value) : nullptr;
    return {reason != nullptr ? DType::f32 : options_.narrow_type, reason};
  }

  const char* why_unfit_to_store(Value value) const {
    const Facts& facts = facts_[value];
    if (!facts.is_activation) return "it comes from the inputs with no product or norm between, so its size is unknown";
    if (facts.range.magnitude() > kLargestHalf)
      return facts.is_large ? "large weights or a wide node before it may take it past 65,504"
                            : "it may pass 65,504, as squares, exponentials, long sums and masks do";
    if (facts.range.magnitude() < kSmallestBound) return "it is too small for FP16";
    return matters_when_tiny(value) ? "it reaches a logarithm or a divisor, where tiny values matter" : nullptr;
  }

  /// The type, if it is not the node's own.
  std::optional<DType> adopt(const ir::Node& node, const Choice& choice) const {
    if (choice.type == DType::f32 && choice.reason != nullptr && !node.origins.empty() && !is_view(node) &&
        options_.explain && (options_.narrow_type != DType::f32 || node.dtype != DType::f32))
      options_.explain(node.origins[0], choice.reason);
    return choice.type == node.dtype ? std::nullopt : std::optional(choice.type);
  }

  bool is_half() const { return options_.narrow_type == DType::f16; }

  bool can_multiply(DType type) const {
    return size_of(type) > 1 && (type != DType::bf16 || !options_.target.is_gpu() || options_.target.has_bf16());
  }

  void find_wide_operands(Value value) {
    const ir::Node& node = graph_[value];
    const bool passes_on = (is_view(node) || node.as<ir::Concat>()) && node.narrowed == options_.narrow_type;
    const bool narrows = node.multiplies == options_.narrow_type;
    const size_t rounded = passes_on ? node.operands.size() : !narrows ? 0 : is_product(node) ? 2 : 3;
    for (const Value operand : std::span(node.operands).subspan(rounded)) facts_[operand].read_wide = true;
  }

  void find_exact_operands(Value value) {
    const ir::Node& node = graph_[value];
    if (node.as<ir::Sort>() || node.as<ir::Suppress>() ||
        (facts_[value].exact && !multiplies(node) && !node.as<ir::Norm>()))
      for (const Value operand : node.operands) facts_[operand].exact = true;
    const auto* map = node.as<ir::Map>();
    if (map == nullptr || as_quantised(node)) return;  // a level is far coarser than the narrow type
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
  TypicalSizes sizes_;
  std::vector<Facts> facts_;
};

void narrow(ir::Graph& graph, const Options& options) {
  Precision precision(graph, options);
  const std::vector<Value> wide = precision.wide_attention();
  if (wide.empty()) return precision.assign();
  Rewriter::run(graph, [&](Rewriter&, Value value) {
    return std::ranges::count(wide, value) != 0 ? std::optional(body_of(graph, value)) : std::nullopt;
  });
  narrow(graph, options);
}

}  // namespace

void assign_precision(ir::Graph& graph, const Options& options) {
  if (options.narrow_type != DType::f32 || !options.pins.empty()) narrow(graph, options);
  if (!options.target.is_gpu() || options.target.has_bf16()) return;
  for (const Value value : graph.order())
    if (graph[value].dtype == DType::bf16 && is_product(graph[value])) graph.edit(value).multiplies = DType::f32;
}

}  // namespace stoker::passes
