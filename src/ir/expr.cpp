#include "ir/expr.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "base/error.h"
#include "ir/expr_node.h"
#include "ir/scalar.h"

namespace stoker::ir {
namespace {

constexpr uint64_t bit(int position) { return uint64_t{1} << position; }

__extension__ using Wide = __int128;

// Sizes never overflow, so their bounds saturate. Data may wrap, and then nothing is known.
Bounds narrow(Wide low, Wide high, bool may_wrap) {
  if (may_wrap && (low < INT64_MIN || high > INT64_MAX)) return {};
  const auto saturate = [](Wide x) { return static_cast<int64_t>(std::clamp<Wide>(x, INT64_MIN, INT64_MAX)); };
  return {saturate(low), saturate(high)};
}

Bounds bounds_of_cast(const Expr& value, DType element) {
  if (value.type() == DType::boolean) return {0, 1};
  const Bounds all = bounds_of(element);
  if (!is_real(value.type()) || value.has(Op::load) || value.has(Op::index) || value.has(Op::counter)) return all;
  const Bounds own = bounds_of_truncated(value);
  return own.within(all.low, all.high) ? own : all;
}

Bounds derive_bounds(const Expr::Node& node) {
  if (node.type == DType::boolean) return {0, 1};
  if (node.type != DType::i64) return {};
  const auto of = [&](size_t position) { return node.args[position].bounds(); };
  const bool may_wrap = (node.ops & bit(static_cast<int>(Op::load))) != 0;
  switch (node.op) {
    case Op::index:
    case Op::counter:
      return {0, std::max<int64_t>(of(0).high, 1) - 1};
    case Op::load:
      return bounds_of(node.element);
    case Op::cast:
      return bounds_of_cast(node.args[0], node.element);
    case Op::add: {
      Wide low = 0;
      Wide high = 0;
      for (const Expr& term : node.args) low += term.bounds().low, high += term.bounds().high;
      return narrow(low, high, may_wrap);
    }
    case Op::mul: {
      Bounds result{1, 1};
      for (const Expr& factor : node.args) {
        const auto [a, b] = factor.bounds();
        const auto [low, high] =
            std::minmax({Wide{result.low} * a, Wide{result.low} * b, Wide{result.high} * a, Wide{result.high} * b});
        result = narrow(low, high, may_wrap);
      }
      return result;
    }
    case Op::floor_div: {
      if (of(1).low < 0) return {};
      const auto quotient = [](int64_t a, int64_t b) { return scalar::floor_div<scalar::i64>(a, b); };
      const int64_t least = std::max<int64_t>(of(1).low, 1);
      const auto [low, high] =
          std::minmax({quotient(of(0).low, least), quotient(of(0).high, least), quotient(of(0).low, of(1).high),
                       quotient(of(0).high, of(1).high), quotient(of(0).low, of(1).low)});
      return {low, high};
    }
    case Op::mod:
      if (of(1).low < 0) return {};
      return {0, std::min(std::max<int64_t>(of(1).high, 1) - 1, of(0).low >= 0 ? of(0).high : INT64_MAX)};
    case Op::bit_and:
      return of(1).low >= 0 ? Bounds{0, of(1).high} : Bounds{};
    case Op::min:
      return {std::min(of(0).low, of(1).low), std::min(of(0).high, of(1).high)};
    case Op::max:
      return {std::max(of(0).low, of(1).low), std::max(of(0).high, of(1).high)};
    case Op::select:
      return {std::min(of(1).low, of(2).low), std::max(of(1).high, of(2).high)};
    default:
      return {};
  }
}

Hash derive_hash(const Expr::Node& node) {
  const auto byte = [](auto field, int position) { return uint64_t{static_cast<uint8_t>(field)} << 8 * position; };
  const uint64_t kind = byte(node.op, 0) | byte(node.type, 1) | byte(node.element, 2) | byte(node.combiner, 3);
  Hash hash = combine({kind | uint64_t{static_cast<uint32_t>(node.id)} << 32, static_cast<uint64_t>(node.bits)},
                      {static_cast<uint64_t>(node.bounds.low), static_cast<uint64_t>(node.bounds.high)});
  for (const Expr& arg : node.args) hash = combine(hash, arg.hash());
  return hash;
}

}  // namespace

Expr intern(Expr::Node node) {
  node.ops = bit(static_cast<int>(node.op));
  for (const Expr& arg : node.args) {
    node.ops |= arg.node().ops;
    node.indices |= arg.node().indices;
    node.free_counters |= arg.node().free_counters;
    node.nesting = std::max(node.nesting, arg.node().nesting);
  }
  if (node.op == Op::index) node.indices |= bit(node.id);
  if (node.op == Op::counter) node.free_counters |= bit(node.id);
  if (node.op == Op::reduce) {
    node.free_counters &= ~bit(node.args[0].id());
    node.nesting = node.args[0].id() + 1;
  }
  if (node.op != Op::constant && node.op != Op::symbol) node.bounds = derive_bounds(node);
  node.hash = derive_hash(node);
  return Expr(std::make_shared<const Expr::Node>(std::move(node)));
}

Bounds bounds_of(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  const int bits = info(dtype).bits;
  if (is_real(dtype) || bits == 64) return {};
  if (info(dtype).kind == DTypeInfo::Kind::unsigned_integer) return {0, (int64_t{1} << bits) - 1};
  return {-(int64_t{1} << (bits - 1)), (int64_t{1} << (bits - 1)) - 1};
}

const char* name(Op op) {
#define STOKER_NAME(name, ...) #name,
  static constexpr std::array kNames{"constant",    "symbol", "index",  "counter",
                                     "accumulator", "load",   "reduce", "cast",
                                     "encode",      "decode", "clock",  STOKER_SCALAR_OPS(STOKER_NAME)};
#undef STOKER_NAME
  static_assert(kNames.size() == static_cast<size_t>(Op::select) + 1 && kNames.size() <= 64);
  return kNames[static_cast<size_t>(op)];
}

DType arithmetic_type(DType dtype) {
  if (is_real(dtype)) return dtype == DType::f64 ? DType::f64 : DType::f32;
  return dtype == DType::boolean || dtype == DType::u64 ? dtype : DType::i64;
}

Op Expr::op() const { return node_->op; }
DType Expr::type() const { return node_->type; }
std::span<const Expr> Expr::args() const { return node_->args; }
Hash Expr::hash() const { return node_->hash; }
Bounds Expr::bounds() const { return node_->bounds; }
int Expr::id() const { return node_->id; }
DType Expr::element() const { return node_->element; }
Op Expr::combiner() const { return node_->combiner; }
Expr Expr::extent() const { return op() == Op::reduce ? arg(0).arg(0) : arg(0); }
bool Expr::has(Op kind) const { return (node_->ops & bit(static_cast<int>(kind))) != 0; }
uint64_t Expr::indices() const { return node_->indices; }
bool Expr::has_free_counter() const { return node_->free_counters != 0; }

std::optional<int64_t> Expr::integer() const {
  return op() == Op::constant && !is_real(type()) ? std::optional(node_->bits) : std::nullopt;
}

std::optional<double> Expr::real() const {
  return op() == Op::constant && is_real(type()) ? std::optional(std::bit_cast<double>(node_->bits)) : std::nullopt;
}

bool Expr::uses(const Expr& variable) const {
  if (variable.op() == Op::index) return (node_->indices & bit(variable.id())) != 0;
  return variable.op() == Op::counter && (node_->free_counters & bit(variable.id())) != 0;
}

bool Expr::operator==(const Expr& other) const {
  return node_ == other.node_ || (node_ && other.node_ && node_->hash == other.node_->hash);
}

Expr Expr::from_integer(int64_t value) { return intern({.bits = value, .bounds = {value, value}}); }

Expr real(double value, DType dtype) {
  const DType type = dtype == DType::f64 ? DType::f64 : DType::f32;
  return intern({.type = type, .bits = std::bit_cast<int64_t>(type == DType::f64 ? value : static_cast<float>(value))});
}

Expr truth(bool value) { return intern({.type = DType::boolean, .bits = value, .bounds = {value, value}}); }

Expr constant(double value, DType dtype) { return fold_cast(real(value, DType::f64), arithmetic_type(dtype)); }

Expr symbol(int id, Bounds bounds) {
  return bounds.low == bounds.high ? bounds.low : intern({.op = Op::symbol, .id = id, .bounds = bounds});
}

Expr index(int axis, const Expr& extent) {
  STOKER_CHECK(axis < 64, "a tensor may have at most 64 axes");
  return extent.is(1) ? 0 : intern({.op = Op::index, .id = axis, .args = {extent}});
}

Index indices_of(std::span<const Expr> shape) {
  Index result;
  for (const Expr& extent : shape) result.push_back(index(static_cast<int>(result.size()), extent));
  return result;
}

Expr accumulator(DType type) { return intern({.op = Op::accumulator, .type = type}); }

Expr read_clock() { return intern({.op = Op::clock, .type = DType::u64}); }

Expr load(int id, DType element, Index indices) {
  for (const Expr& position : indices)
    STOKER_CHECK(position.type() == DType::i64, "an index must be INT64, not {}", info(position.type()).label);
  return intern(
      {.op = Op::load, .type = arithmetic_type(element), .element = element, .id = id, .args = std::move(indices)});
}

Expr identity_of(Op combiner, DType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (combiner) {
    case Op::add:
    case Op::logical_or:
      return constant(0, type);
    case Op::mul:
    case Op::logical_and:
      return constant(1, type);
    case Op::min:
      return constant(kInfinity, type);
    case Op::max:
      return constant(type == DType::u64 ? 0 : -kInfinity, type);
    default:
      fail("'{}' cannot combine the terms of a reduction", name(combiner));
  }
}

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

Expr flatten(std::span<const Expr> index, std::span<const Expr> shape) {
  Expr position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

Index unflatten(const Expr& position, std::span<const Expr> shape) {
  Index result(shape.size(), 0);
  const auto first = std::ranges::find_if(shape, [](const Expr& extent) { return !extent.is(1); }) - shape.begin();
  Expr rest = position;
  for (auto axis = std::ssize(shape) - 1; axis >= first; --axis) {
    result[axis] = axis == first ? rest : rest % shape[axis];
    if (axis != first) rest = rest / shape[axis];
  }
  return result;
}

}  // namespace stoker::ir
