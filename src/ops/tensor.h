// The vocabulary that operators are written in.
#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/levels.h"

namespace stoker::ops {

using ir::Expr;
using ir::Index;
using ir::Op;
using ir::Shape;

/// A value and its graph. `x(index)` is an element, and `x.extent(axis)` a dimension.
class Tensor {
 public:
  Tensor(ir::Graph& graph, ir::Value value) : graph_(&graph), value_(value) {}

  ir::Graph& graph() const { return *graph_; }
  ir::Value value() const { return value_; }
  DType dtype() const { return (*graph_)[value_].dtype; }
  const Shape& shape() const { return (*graph_)[value_].shape; }
  int rank() const { return (*graph_)[value_].rank(); }
  Expr count() const { return ir::product(shape()); }

  /// An axis of this tensor, where a negative one counts from the end. Throws if there is no such axis.
  int axis(int64_t position) const;
  const Expr& extent(int64_t position) const { return shape()[axis(position)]; }

  Expr operator()(const Index& index) const { return graph_->at(value_, index); }
  /// The element that broadcasting puts at `index` of a tensor of shape `target`.
  Expr broadcast_at(const Index& index, const Shape& target) const;
  /// The one element of a scalar, of whatever rank.
  Expr item() const;

  Tensor reshaped(Shape shape) const;
  Tensor transposed(std::span<const int64_t> order) const;
  Tensor swapped(int64_t first_axis, int64_t second_axis) const;
  Tensor sliced(int axis, const Expr& start, const Expr& extent) const;
  Tensor reversed(int axis) const;
  Tensor broadcast_to(const Shape& target) const;
  Tensor cast_to(DType dtype) const;

  /// "FP32[s0, 3]"
  std::string describe() const;

 private:
  ir::Graph* graph_;
  ir::Value value_;
};

/// For the optional operand of a Call.
inline std::optional<ir::Value> value_of(const std::optional<Tensor>& tensor) {
  return tensor ? std::optional(tensor->value()) : std::nullopt;
}

/// `position` among `rank` axes, where a negative one counts from the end. Throws if there is no such axis.
int wrap_axis(int64_t position, int64_t rank);
/// The same for several axes, which must differ.
std::vector<int> wrap_axes(std::span<const int64_t> positions, int64_t rank);
/// first, first + 1, ..., end - 1.
std::vector<int64_t> axis_range(int64_t first, int64_t end);

/// An index that came from data, made safe: a negative one counts from the end, and the rest are clamped.
Expr confine(const Expr& position, const Expr& extent);
/// `position` bounced back and forth between 0 and `last`.
Expr reflect(const Expr& position, const Expr& last);
/// `count` bits of an integer, from bit `first` up.
Expr bits_of(const Expr& word, const Expr& first, int count);

// Shapes and indices are edited as values.
using Exprs = std::vector<Expr>;
Exprs with(Exprs list, int position, const Expr& item);
Exprs part(const Exprs& list, size_t first, size_t end = SIZE_MAX);
Exprs join(std::initializer_list<Exprs> lists);

// A real literal takes the type of the expression beside it.
inline Expr like(const Expr& x, double value) { return ir::constant(value, x.type()); }
Expr operator+(const Expr& a, std::floating_point auto b) { return a + like(a, b); }
Expr operator-(const Expr& a, std::floating_point auto b) { return a - like(a, b); }
Expr operator*(const Expr& a, std::floating_point auto b) { return a * like(a, b); }
Expr operator/(const Expr& a, std::floating_point auto b) { return a / like(a, b); }

inline Expr apply(Op op, const Expr& x) { return ir::apply(op, {x}); }
inline Expr to_real(const Expr& x) { return ir::cast(x, DType::f32); }
inline Expr to_integer(const Expr& x) { return ir::cast(x, DType::i64); }
inline Expr square(const Expr& x) { return x * x; }
inline Expr sum(const Expr& extent, const std::function<Expr(const Expr&)>& term) {
  return ir::reduce(Op::add, extent, term);
}
/// `total / count`, where `count` is an integer.
Expr average(const Expr& total, const Expr& count);
/// An Lp norm is the `lp_root` of a sum of `lp_term`s.
Expr lp_term(const Expr& x, int64_t p);
Expr lp_root(const Expr& total, int64_t p);

}  // namespace stoker::ops
