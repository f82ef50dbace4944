#include "ir/expr.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/error.h"
#include "ir/scalar.h"

namespace stoker::ir {
namespace {

const Expr kBatch = symbol(0, {1, 8});
const Expr kLength = symbol(1, {1, 512});

TEST(Expr, PolynomialsAreCanonical) {
  EXPECT_EQ((kBatch + 1) * (kBatch - 1), kBatch * kBatch - 1);
  EXPECT_EQ(kBatch * kLength * 768 / (kLength * 64), kBatch * 12);
  EXPECT_EQ(((kLength + 1) / 2 + 1) / 2, (kLength + 3) / 4);
}

TEST(Expr, UnflattenUndoesFlatten) {
  const Expr odd = (kLength + 1) / 2;
  for (const Shape& shape : {Shape{2, 3, 5, 7}, Shape{kBatch, 12, kLength, 64}, Shape{kBatch, odd, 3, kLength}}) {
    const Index index = indices_of(shape);
    EXPECT_EQ(to_string(unflatten(flatten(index, shape), shape)), to_string(index));
    const Expr position = ir::index(0, product(shape));
    EXPECT_EQ(to_string(flatten(unflatten(position, shape), shape)), "i0");
  }
}

TEST(Expr, LanesShareQuotientsAndComparisons) {
  const Expr position = index(0, 100) * 8 + index(1, 8);
  EXPECT_EQ(to_string(position / 32), "i0 / 4");
  EXPECT_EQ(to_string(position % 32), "i1 + i0 % 4 * 8");
  EXPECT_EQ(to_string(less(position, 64)), "i0 < 8");
  EXPECT_EQ(to_string(less_equal(64, position)), "7 < i0");
}

TEST(Expr, BoundsDecideComparisons) {
  EXPECT_TRUE(proved(less(index(0, kLength), kLength)));
  EXPECT_EQ(minimum(INT64_MAX, kLength), kLength);
  EXPECT_TRUE(equal(kBatch, -1).is(0));
  EXPECT_FALSE(less(kBatch, kLength).integer());
}

TEST(Expr, DataThatMayWrapIsLeftAlone) {
  const Expr data = load(0, DType::i64, {});
  EXPECT_NE(data * 4 / 4, data);
  EXPECT_FALSE(less(data, data + 1).integer());
  const Expr narrow = load(0, DType::i32, {});
  EXPECT_EQ(narrow * 4 / 4, narrow);
}

TEST(Expr, AnUnboundedValueIsComparedWithNothing) {
  const Expr whole = cast(cast(index(0, kLength), DType::f32) * real(0.7), DType::i64);
  for (const Expr& value : {whole, maximum(whole, 0), maximum(whole, 0) * index(1, kBatch)}) {
    EXPECT_FALSE(less_equal(value + 2, 4).integer()) << to_string(value);
    EXPECT_FALSE(less_equal(2 * value, kLength).integer()) << to_string(value);
  }
  EXPECT_EQ(maximum(whole, -2).op(), Op::max);
}

TEST(Expr, SizesComputedInRealsHaveBounds) {
  const Expr length = cast(kLength, DType::f32);
  const Expr batch = cast(kBatch, DType::f32);
  const Bounds bounds = cast(apply(Op::ceil, {length * real(0.6) / batch}), DType::i64).bounds();
  EXPECT_EQ(bounds.low, 1);
  EXPECT_EQ(bounds.high, 308);
  EXPECT_EQ(cast(length / (batch - 4), DType::i64).bounds().high, INT64_MAX);
  EXPECT_EQ(cast(length, DType::i8).bounds().low, -128);
}

TEST(Expr, EqualReducesAreOneExpr) {
  const auto sum = [](const Expr& row) {
    return reduce(Op::add, 4, [&](const Expr& k) { return load(0, DType::f32, {row, k}); });
  };
  const Expr nested = reduce(Op::max, 4, sum);
  EXPECT_EQ(to_string(nested), "reduce_max(k1 < 4: reduce_add(k0 < 4: %0[k1, k0]))");
  // Substitution must not let the inner reduce capture the outer counter.
  const Expr outer = reduce(Op::max, 4, [](const Expr& k) { return load(1, DType::f32, {k}); });
  EXPECT_EQ(rewrite_loads(outer, [&](const Expr& x) { return sum(x.arg(0)); }), nested);
}

TEST(Expr, ConstantsFoldAsTheDevicesCompute) {
  EXPECT_TRUE(apply(Op::div, {-7, 2}).is(-3));
  EXPECT_TRUE((Expr(-7) / 2).is(-4));
  EXPECT_TRUE((Expr(7) / 0).is(0));
  EXPECT_TRUE(apply(Op::div, {INT64_MIN, -1}).is(INT64_MIN));
  EXPECT_TRUE(cast(300, DType::u8).is(44));
  EXPECT_TRUE(cast(real(NAN), DType::i64).is(0));
  EXPECT_EQ(cast(real(65519), DType::f16), real(65504));
  EXPECT_EQ(cast(real(65520), DType::f16), real(INFINITY));
  EXPECT_EQ(cast(real(0x1.8p-24), DType::f16), real(0x1p-23));
  EXPECT_TRUE(std::isnan(maximum(real(NAN), real(1)).real().value_or(0)));
  EXPECT_THROW(real(1) + kBatch, Error);
}

// Builds each expression twice: through the simplifier, and as a plain function of the variables.
class RandomArithmetic {
 public:
  using Point = std::array<int64_t, 5>;  // two symbols, then three indices
  struct Both {
    Expr expr;
    std::function<scalar::i64(const Point&)> plain;
  };

  explicit RandomArithmetic(unsigned seed) : random_(seed) {}

  Both make(int depth) {
    if (depth == 0) return leaf(0, 6);
    const Both a = make(depth - 1);
    const auto join = [&](Op op, const Both& b, auto function) {
      return Both{apply(op, {a.expr, b.expr}), [=](const Point& p) { return function(a.plain(p), b.plain(p)); }};
    };
    switch (pick(0, 10)) {
      case 0:
        return join(Op::sub, make(depth - 1), scalar::sub<scalar::i64>);
      case 1:
      case 2:
        return join(Op::mul, leaf(3, 6), scalar::mul<scalar::i64>);
      case 3:
      case 4:
        return join(Op::floor_div, divisor(), scalar::floor_div<scalar::i64>);
      case 5:
      case 6:
        return join(Op::mod, divisor(), scalar::mod<scalar::i64>);
      case 7:
        return join(Op::min, make(depth - 1), scalar::min<scalar::i64>);
      case 8: {
        const Both condition = join(Op::less_equal, make(depth - 1), scalar::less_equal<scalar::i64>);
        return {cast(condition.expr, DType::i64), condition.plain};
      }
      default:
        return join(Op::add, make(depth - 1), scalar::add<scalar::i64>);
    }
  }

  Point point() {
    const int64_t first = pick(1, 6);
    const int64_t second = pick(2, 9);
    return {first, second, pick(0, 23), pick(0, first - 1), pick(0, first * second - 1)};
  }

 private:
  int64_t pick(int64_t low, int64_t high) { return std::uniform_int_distribution<int64_t>(low, high)(random_); }

  Both leaf(int first, int last) {
    const Expr s = symbol(0, {1, 6});
    const Expr t = symbol(1, {2, 9});
    const std::array variables{index(0, 24), index(1, s), index(2, s * t), s, t};
    const int64_t choice = pick(first, last);
    if (choice < 5) return {variables[choice], [=](const Point& p) { return p[(choice + 2) % 5]; }};
    const int64_t value = std::array{1, 2, 3, 4, 6, 8, 12, 24}[pick(0, 7)];
    return {value, [=](const Point&) { return value; }};
  }

  Both divisor() {
    Both a = leaf(3, 6);
    const Both b = leaf(3, 6);
    const int64_t form = pick(0, 3);
    if (form == 0) return {a.expr * b.expr, [=](const Point& p) { return a.plain(p) * b.plain(p); }};
    if (form == 1) return {a.expr + b.expr, [=](const Point& p) { return a.plain(p) + b.plain(p); }};
    return a;
  }

  std::mt19937 random_;
};

TEST(Expr, SimplificationAgreesWithPlainEvaluation) {
  for (unsigned seed = 0; seed < 4000; ++seed) {
    RandomArithmetic random(seed);
    const auto [expr, plain] = random.make(2 + static_cast<int>(seed % 4));
    for (int trial = 0; trial < 8; ++trial) {
      const auto point = random.point();
      const int64_t value = evaluate(substitute(expr, Index{point[2], point[3], point[4]}), point);
      ASSERT_EQ(value, plain(point)) << "seed " << seed << ": " << to_string(expr);
      ASSERT_TRUE(value >= expr.bounds().low && value <= expr.bounds().high) << to_string(expr);
    }
  }
}

}  // namespace
}  // namespace stoker::ir
