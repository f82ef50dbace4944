#include "passes/dequantised.h"

#include <algorithm>
#include <bit>

#include "ir/calls.h"
#include "ir/levels.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;
using ir::Value;

constexpr int kDeepest = 24;

ir::Bounds joined(ir::Bounds a, ir::Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

bool fits(const Expr& integer, DType dtype) { return cast(integer, dtype) == integer; }

/// A real that is a byte, or a difference of two, as an integer.
std::optional<Expr> as_integer(const Expr& real) {
  if (real.op() == Op::sub) {
    const auto a = real.arg(0).op() == Op::cast ? as_integer(real.arg(0)) : std::nullopt;
    const auto b = real.arg(1).op() != Op::sub ? as_integer(real.arg(1)) : std::nullopt;
    return a && b ? std::optional(*a - *b) : std::nullopt;
  }
  const Expr integer = real.op() == Op::cast ? real.arg(0) : cast(real, DType::i64);
  const bool exact = integer.type() == DType::i64 && integer.bounds().within(-256, 256) &&
                     (real.op() == Op::cast ? size_of(real.element()) > 1 : cast(integer, DType::f32) == real);
  return exact ? std::optional(integer) : std::nullopt;
}

/// Zero points for each channel are usually all the same.
Expr with_uniform_bytes_read(const ir::Graph& graph, const Expr& expr) {
  return rewrite_loads(expr, [&](const Expr& load) {
    const auto* constant = graph[load.id()].as<ir::Constant>();
    if (!constant || size_of(load.element()) != 1 || constant->tensor.count() == 0) return load;
    const auto bytes = constant->tensor.data.span();
    return std::ranges::count(bytes, bytes[0]) == std::ssize(bytes) ? ir::constant_at(bytes.data(), load.element())
                                                                    : load;
  });
}

bool loads_stay_in_range(const ir::Graph& graph, const Expr& expr) {
  return std::ranges::all_of(find_all(expr, Op::load), [&](const Expr& load) {
    return std::ranges::equal(load.args(), graph[load.id()].shape, [](const Expr& position, const Expr& extent) {
      return proved(in_range(position, extent));
    });
  });
}

}  // namespace

std::optional<Dequantised> DequantisedFinder::find(Rewriter& rewriter, Value value, int depth) {
  if (const auto known = known_.find(value); known != known_.end()) return known->second;
  const ir::Node& node = rewriter.graph[value];
  std::optional<Dequantised> found;
  if (node.as<ir::Concat>()) {
    found = in_concat(rewriter, node, depth);
  } else if (const auto parts = node.as<ir::Map>() ? split(rewriter, node.as<ir::Map>()->body, depth) : std::nullopt) {
    const Value levels = rewriter.graph.add(
        {.dtype = parts->dtype, .shape = node.shape, .operation = ir::Map{parts->level}, .stored = node.stored});
    found = {levels, parts->zero, parts->scale, parts->bounds};
  }
  return known_[value] = found;
}

std::optional<Dequantised> DequantisedFinder::in_concat(Rewriter& rewriter, const ir::Node& concat, int depth) {
  ir::Graph& graph = rewriter.graph;
  const int axis = concat.as<ir::Concat>()->axis;
  ir::Index index = indices_of(concat.shape);
  const Expr position = index[axis];
  std::vector<Value> parts;
  std::optional<Dequantised> whole;
  for (Expr start = 0; const Value operand : concat.operands) {
    const auto part = depth < kDeepest ? find(rewriter, operand, depth + 1) : std::nullopt;
    if (!part || (whole && graph[part->levels].dtype != graph[parts[0]].dtype)) return std::nullopt;
    index[axis] = position - start;
    const auto extended = [&](Expr Dequantised::*field) {
      const Expr here = substitute(*part.*field, index);
      return whole ? select(less(position, start), *whole.*field, here) : here;
    };

    whole = {0, extended(&Dequantised::zero), extended(&Dequantised::scale),
             joined(whole.value_or(*part).bounds, part->bounds)};
    parts.push_back(part->levels);
    start = start + graph[operand].shape[axis];
  }
  if (whole) whole->levels = ir::concat(graph, parts, axis);
  return whole;
}

auto DequantisedFinder::split(Rewriter& rewriter, const Expr& element, int depth) -> std::optional<Parts> {
  if (element.type() != DType::f32 || ++depth > kDeepest) return std::nullopt;
  switch (element.op()) {
    case Op::cast:
      if (size_of(element.element()) == 1) return std::nullopt;
      if (element.arg(0).type() != DType::i64) return split(rewriter, element.arg(0), depth);
      [[fallthrough]];
    case Op::sub: {
      const auto integer = as_integer(element);
      return integer ? split_integer(rewriter, *integer) : std::nullopt;
    }
    case Op::load: {
      if (element.element() == DType::f8e4m3) return Parts{element, DType::f8e4m3};
      const auto source = find(rewriter, element.id(), depth);
      if (!source) return std::nullopt;
      return Parts{rewriter.graph.at(source->levels, index_of(element)), rewriter.graph[source->levels].dtype,
                   source->bounds, substitute(source->zero, element.args()), substitute(source->scale, element.args())};
    }
    case Op::mul:
    case Op::div: {
      const bool swapped =
          element.op() == Op::mul && std::popcount(element.arg(1).indices()) > std::popcount(element.arg(0).indices());
      auto parts = split(rewriter, element.arg(swapped ? 1 : 0), depth);
      if (parts) parts->scale = apply(element.op(), {parts->scale, element.arg(swapped ? 0 : 1)});
      return parts;
    }
    case Op::select:
      return split_padded(rewriter, element, depth);
    default:
      return std::nullopt;
  }
}

auto DequantisedFinder::split_padded(Rewriter& rewriter, const Expr& choice, int depth) -> std::optional<Parts> {
  auto parts = choice.arg(2).real() == 0.0 ? split(rewriter, choice.arg(1), depth) : std::nullopt;
  if (!parts || parts->zero.indices() != 0) return std::nullopt;
  parts->level = select(choice.arg(0), parts->level, parts->zero);
  parts->bounds = joined(parts->bounds, parts->zero.bounds());
  if (!loads_stay_in_range(rewriter.graph, parts->scale)) parts->scale = select(choice.arg(0), parts->scale, 1);
  return parts;
}

auto DequantisedFinder::split_integer(Rewriter& rewriter, const Expr& element) -> std::optional<Parts> {
  const std::span terms = element.op() == Op::add ? element.args() : std::span(&element, 1);
  const auto level =
      std::ranges::find_if(terms, [](const Expr& term) { return term.has(Op::load) && term.op() != Op::mul; });
  if (level == terms.end()) return std::nullopt;
  const Expr zero = with_uniform_bytes_read(rewriter.graph, *level - element);
  // Weights of any type are converted once, at load.
  const bool is_constant = rewriter.constants.contains(element);
  if (const Expr centred = *level - zero; is_constant && zero.integer() && fits(centred, DType::i8))
    return Parts{centred, DType::i8, centred.bounds()};
  if (!is_constant && (level->op() != Op::load || !ir::is_level_type(level->element()))) return std::nullopt;
  for (const DType dtype : {DType::i8, DType::u8})
    if (fits(*level, dtype) && fits(zero, dtype)) return Parts{*level, dtype, level->bounds(), zero};
  return std::nullopt;
}

}  // namespace stoker::passes
