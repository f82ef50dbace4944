// One expression language for dimensions, indices and values.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/hash.h"

namespace stoker::ir {

enum class Op : uint8_t {
  constant,
  symbol,       ///< A size that is known when shapes are set: `id` numbers it.
  index,        ///< The position on axis `id` of the enclosing Map or Group. Its one argument is the extent.
  counter,      ///< The variable of a `reduce`. Its one argument is the extent.
  accumulator,  ///< In a Group's stores, the result of its Product at this position.
  load,         ///< An element of value or buffer `id`. The arguments are its indices.
  reduce,       ///< Arguments: a counter, and the body to fold with `combiner` over it.
  cast,         ///< Rounds or wraps to `element`.
  encode,       ///< The bits that an `element` of this value has, as u64.
  decode,       ///< The `element` that has these bits.
  clock,        ///< A u64 that differs from run to run, and between readings: only a stored scalar may hold it.
  // The scalar operations, in the order of scalar.h. On i64, `add` and `mul` take two or more arguments.
  add,
  sub,
  mul,
  div,
  floor_div,
  mod,
  rem,
  min,
  max,
  pow,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  neg,
  abs,
  floor,
  ceil,
  round,
  sqrt,
  exp,
  log,
  log1p,
  sin,
  cos,
  asin,
  acos,
  atan,
  tanh,
  erf,
  sigmoid,
  gelu,
  is_nan,
  less,
  less_equal,
  equal,
  logical_not,
  logical_and,
  logical_or,
  select,
};

const char* name(Op op);

/// The type that arithmetic on `dtype` is done in: boolean, i64, u64, f32 or f64. Every Expr has one of these.
DType arithmetic_type(DType dtype);

/// Inclusive bounds on an integer. The limits of int64_t stand for "unknown".
struct Bounds {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;

  bool within(int64_t least, int64_t most) const { return low >= least && high <= most; }
};

/// An immutable expression, simplified as it is built and identified by a hash of its content: `==` compares
/// structure in constant time. Integer arithmetic is kept as a canonical polynomial; real arithmetic keeps its order.
class Expr {
 public:
  struct Node;

  Expr() = default;  ///< No expression: only `empty` may be asked of it.
  template <std::integral Integer>
  Expr(Integer value) : Expr(from_integer(static_cast<int64_t>(value))) {}  // NOLINT(google-explicit-constructor)
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  bool empty() const { return node_ == nullptr; }
  Op op() const;
  DType type() const;
  std::span<const Expr> args() const;
  const Expr& arg(size_t position) const { return args()[position]; }
  Hash hash() const;
  Bounds bounds() const;

  int id() const;         ///< Of a symbol, index, counter or load.
  DType element() const;  ///< The stored type of a load, or the target of a cast.
  Op combiner() const;    ///< Of a reduce: add, mul, min, max, logical_and or logical_or.
  Expr extent() const;    ///< Of an index, counter or reduce.

  std::optional<int64_t> integer() const;  ///< The value, if this is an integer or boolean constant.
  std::optional<double> real() const;      ///< The value, if this is a real constant.
  bool is(int64_t value) const { return integer() == value; }

  /// Whether a leaf, load or reduce of this kind occurs anywhere inside, extents included. Takes constant time.
  bool has(Op kind) const;
  /// Bit k is set if index k occurs.
  uint64_t indices() const;
  /// Whether the index or counter occurs free.
  bool uses(const Expr& variable) const;
  /// Whether a counter occurs outside its reduce.
  bool has_free_counter() const;

  bool operator==(const Expr& other) const;
  const Node& node() const { return *node_; }

 private:
  static Expr from_integer(int64_t value);

  std::shared_ptr<const Node> node_;
};

using Shape = std::vector<Expr>;
using Index = std::vector<Expr>;

// Leaves.
Expr real(double value, DType dtype = DType::f32);
Expr truth(bool value);
/// `value` in the arithmetic type of `dtype`.
Expr constant(double value, DType dtype);
/// The element of type `dtype` that lies at `address`, which need not be aligned.
Expr constant_at(const std::byte* address, DType dtype);
void write_constant(std::byte* address, DType dtype, const Expr& value);
Expr symbol(int id, Bounds bounds);
/// The index on `axis` (below 64), from 0 to `extent` - 1. If the extent is 1, it is the constant 0.
Expr index(int axis, const Expr& extent);
/// One index for each axis.
Index indices_of(std::span<const Expr> shape);
Expr accumulator(DType type = DType::f32);
Expr read_clock();

/// A load must be in range wherever its value is used. It may be out of range in the arm of a `select` that is not
/// taken, so a device either skips that arm or confines the address. Indices that come from data need a `clamp`.
Expr load(int id, DType element, Index indices);

/// Folds `body(k)` for k from 0 to `extent` - 1, in any order. Reduce several axes as one, with `unflatten`.
/// The extent may differ from element to element, and come from data if it is clamped.
Expr reduce(Op combiner, const Expr& extent, const std::function<Expr(const Expr&)>& body);
/// What a reduce over nothing gives.
Expr identity_of(Op combiner, DType type);

/// A scalar operation. Operands must agree in type, but an integer constant takes the type of the others.
Expr apply(Op op, std::vector<Expr> args);
Expr cast(const Expr& value, DType element);
Expr encode(const Expr& value, DType element);
Expr decode(const Expr& bits, DType element);

inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::sub, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Op::mul, {a, b}); }
inline Expr operator-(const Expr& a) { return apply(Op::neg, {a}); }
/// On i64, `/` and `%` round down. Op::div and Op::rem truncate.
inline Expr operator/(const Expr& a, const Expr& b) {
  return apply(a.type() == DType::i64 && b.type() == DType::i64 ? Op::floor_div : Op::div, {a, b});
}
inline Expr operator%(const Expr& a, const Expr& b) { return apply(Op::mod, {a, b}); }
inline Expr less(const Expr& a, const Expr& b) { return apply(Op::less, {a, b}); }
inline Expr less_equal(const Expr& a, const Expr& b) { return apply(Op::less_equal, {a, b}); }
inline Expr equal(const Expr& a, const Expr& b) { return apply(Op::equal, {a, b}); }
inline Expr negation(const Expr& a) { return apply(Op::logical_not, {a}); }
inline Expr both(const Expr& a, const Expr& b) { return apply(Op::logical_and, {a, b}); }
inline Expr either(const Expr& a, const Expr& b) { return apply(Op::logical_or, {a, b}); }
inline Expr select(const Expr& condition, const Expr& a, const Expr& b) { return apply(Op::select, {condition, a, b}); }
inline Expr minimum(const Expr& a, const Expr& b) { return apply(Op::min, {a, b}); }
inline Expr maximum(const Expr& a, const Expr& b) { return apply(Op::max, {a, b}); }
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) { return minimum(maximum(x, low), high); }
inline Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }
/// 0 <= position < extent.
inline Expr in_range(const Expr& position, const Expr& extent) {
  return both(less_equal(0, position), less(position, extent));
}
/// Whether the condition is known to hold for every value of its variables.
inline bool proved(const Expr& condition) { return condition.is(1); }
inline bool divisible(const Expr& value, const Expr& divisor) { return (value % divisor).is(0); }

Expr product(std::span<const Expr> factors);
/// The row-major position of `index` in `shape`, and its inverse.
Expr flatten(std::span<const Expr> index, std::span<const Expr> shape);
Index unflatten(const Expr& position, std::span<const Expr> shape);

/// `value` as `rest + stride * variable`, where neither part uses the variable; nothing if it is not of that form.
struct Affine {
  Expr rest;
  Expr stride;
};
std::optional<Affine> affine_in(const Expr& value, const Expr& variable);

/// Calls `visitor` once for each distinct subexpression, arguments first.
void visit(const Expr& root, const std::function<void(const Expr&)>& visitor);

/// The distinct subexpressions of one kind, inner ones first.
std::vector<Expr> find_all(const Expr& root, Op kind);

/// The distinct ids of the loads.
std::vector<int> loaded_ids(const Expr& root);

/// Rebuilds from the leaves up. `rule` sees each node, with its arguments already rewritten, and may replace it.
/// What it returns is not rewritten again.
using Rule = std::function<std::optional<Expr>(const Expr&)>;
Expr rewrite(const Expr& root, const Rule& rule);
/// The same, for a rule that sees only loads.
Expr rewrite_loads(const Expr& root, const Rule& rule);

/// Replaces each index k by `values[k]`, all at once.
Expr substitute(const Expr& root, std::span<const Expr> values);
Expr replace(const Expr& root, const Expr& from, const Expr& to);
/// The body of a reduce, with `position` for its counter.
Expr body_at(const Expr& reduction, const Expr& position);

/// Spells out each reduce of at most `most_terms` terms.
Expr unroll(const Expr& root, int64_t most_terms);

/// The value of an expression of symbols alone. Symbol k is `symbols[k]`. A real is given as the bits of a double.
int64_t evaluate(const Expr& size, std::span<const int64_t> symbols);

std::string to_string(const Expr& expr);
/// "[s0, 3, 224, 224]"
std::string to_string(std::span<const Expr> shape);

}  // namespace stoker::ir

template <>
struct std::hash<stoker::ir::Expr> {
  size_t operator()(const stoker::ir::Expr& expr) const { return expr.hash().low; }
};
