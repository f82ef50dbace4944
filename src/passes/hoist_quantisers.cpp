// A quantiser costs nothing in the epilogue of the kernel that makes its input, and from there on each element is one
// byte. So it moves ahead of whatever only selects among elements: views, concatenations and max pools.
#include <cmath>
#include <map>

#include "ir/calls.h"
#include "ir/levels.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;
using ir::Value;

// A tensor is quantised whole for the sake of a slice that is at least this part of it.
constexpr double kSmallestSlice = 0.25;
constexpr int kFarthest = 32;

struct Quantiser {
  float factor = 1;  ///< The scale's reciprocal: a division would take longer than all the rest.
  DType dtype = DType::i8;
  int64_t zero = 0;

  Expr of(const Expr& x) const { return quantised(x * ir::real(factor), dtype, zero); }
  auto operator<=>(const Quantiser&) const = default;
};

/// `expr` as a term and a constant factor.
std::pair<Expr, float> factors_of(const Expr& expr) {
  const auto constant = expr.op() == Op::mul || expr.op() == Op::div ? expr.arg(1).real() : std::nullopt;
  if (!constant) return {expr, 1};
  return {expr.arg(0), expr.op() == Op::mul ? static_cast<float>(*constant) : 1 / static_cast<float>(*constant)};
}

/// The load that a max pool takes the greatest of.
std::optional<Expr> pooled_load(const ir::Node& node) {
  const auto* map = node.as<ir::Map>();
  if (!map || map->body.op() != Op::reduce || map->body.combiner() != Op::max) return std::nullopt;
  Expr term = map->body.arg(1);
  if (term.op() == Op::select && !term.arg(0).has(Op::load) && term.arg(2) == identity_of(Op::max, term.type()))
    term = Expr(term.arg(1));
  return term.op() == Op::load && find_all(term, Op::load).size() == 1 ? std::optional(term) : std::nullopt;
}

class Hoister {
 public:
  std::optional<Value> rewrite(Rewriter& rewriter, Value value) {
    rewriter_ = &rewriter;
    const ir::Node& node = graph()[value];
    if (!node.as<ir::Map>() || rewriter.constants.contains(value)) return std::nullopt;
    if (const auto found = as_quantised(node)) return requantised(value, *found);
    const Expr& body = node.as<ir::Map>()->body;
    const Expr direct = rewrite_loads(body, [&](const Expr& load) {
      const auto shifted = shifted_.find(load.id());
      return shifted == shifted_.end() ? load
                                       : graph().at(shifted->second.first, index_of(load)) + shifted->second.second;
    });
    if (direct == body) return std::nullopt;
    return graph().add({.dtype = node.dtype, .shape = node.shape, .operation = ir::Map{direct}, .stored = node.stored});
  }

 private:
  ir::Graph& graph() const { return rewriter_->graph; }

  std::optional<Value> requantised(Value value, const ir::Quantised& found) {
    const ir::Node& node = graph()[value];
    const auto [source, factor] = factors_of(found.steps);
    if (node.stored || node.dtype != found.dtype || !std::isnormal(factor) || factor < 0) return std::nullopt;
    // Signed levels whose zero is the lowest are unsigned ones whose zero is 0, which padding needs; and vice versa.
    const int64_t shift = found.dtype == DType::i8 ? -128 : 128;
    const bool shifts = found.zero == shift;
    const Quantiser quantiser =
        shifts ? Quantiser{factor, shift < 0 ? DType::u8 : DType::i8} : Quantiser{factor, found.dtype, found.zero};
    const Value levels = levels_of(source, node.shape, quantiser, 0);
    if (!shifts) return levels;
    shifted_[value] = {levels, shift};
    return std::nullopt;
  }

  Value levels_of(const Expr& element, const ir::Shape& shape, const Quantiser& quantiser, int distance) {
    const bool moves = element.op() == Op::load && distance < kFarthest && find_all(element, Op::load).size() == 1 &&
                       most_elements(shape) >= kSmallestSlice * most_elements(graph()[element.id()].shape);
    const Expr level =
        moves ? graph().at(levels_of(element.id(), quantiser, distance + 1), index_of(element)) : quantiser.of(element);
    return graph().add({quantiser.dtype, shape, ir::Map{level}});
  }

  Value levels_of(Value value, const Quantiser& quantiser, int distance) {
    const auto known = levels_.find({value, quantiser});
    return known != levels_.end() ? known->second : levels_[{value, quantiser}] = quantise(value, quantiser, distance);
  }

  Value quantise(Value value, const Quantiser& quantiser, int distance) {
    const ir::Node& node = graph()[value];
    const auto whole = [&](Value x) { return graph().at(x, indices_of(graph()[x].shape)); };
    if (const auto* concat = node.as<ir::Concat>()) {
      std::vector<Value> parts;
      for (const Value part : node.operands)
        parts.push_back(levels_of(whole(part), graph()[part].shape, quantiser, distance));
      return ir::concat(graph(), parts, concat->axis);
    }
    Expr level = quantiser.of(whole(value));
    if (const auto same = undone(rewriter_->look_into(whole(value)), quantiser)) {
      level = *same;
    } else if (const auto load = pooled_load(node); load && rewriter_->users(load->id()).size() == 1) {
      const Value source = levels_of(load->id(), quantiser, distance + 1);
      const auto of_levels = [&](const Expr& term) { return cast(graph().at(source, index_of(term)), DType::f32); };
      level = quantised(rewrite_loads(node.as<ir::Map>()->body, of_levels), quantiser.dtype);
      graph().set_origins(node.origins);
    }
    return graph().add({quantiser.dtype, node.shape, ir::Map{level}});
  }

  /// The level that the element was made of, if the quantiser gives it back.
  static std::optional<Expr> undone(const Expr& element, const Quantiser& quantiser) {
    const auto [steps, scale] = factors_of(element);
    const Expr level =
        steps.op() == Op::cast && is_integer(steps.arg(0).type()) ? steps.arg(0) + quantiser.zero : steps;
    const bool same = level.op() == Op::load && level.element() == quantiser.dtype && 1 / scale == quantiser.factor;
    return same ? std::optional(level) : std::nullopt;
  }

  Rewriter* rewriter_ = nullptr;
  std::map<std::pair<Value, Quantiser>, Value> levels_;
  std::map<Value, std::pair<Value, int64_t>> shifted_;  ///< Quantisers that equal other levels plus a constant.
};

}  // namespace

void hoist_quantisers(ir::Graph& graph, const Options& /*options*/) {
  Hoister hoister;
  Rewriter::run(graph, [&](Rewriter& rewriter, Value value) { return hoister.rewrite(rewriter, value); });
}

}  // namespace stoker::passes
