// Hoisting, broadcasting and the choice of lanes, against a walk of the expression at each position.
#include <algorithm>
#include <array>
#include <random>

#include "ir/scalar.h"
#include "support/groups.h"
#include "support/trial.h"

namespace stoker::test {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kTableSize = 2000;

class RandomExpressions {
 public:
  explicit RandomExpressions(uint32_t seed) : generator_(seed) {}

  /// On either side of each threshold of the compiler.
  int64_t extent(int64_t most) {
    constexpr std::array kExtents{1, 2, 5, 17, 27, 40, 270};
    return kExtents[below(std::ranges::upper_bound(kExtents, most) - kExtents.begin())];
  }

  /// `budget` caps the product of the extents of nested reduces.
  Expr value(const std::vector<Expr>& variables, int depth, int64_t budget) {
    const auto operand = [&] { return value(variables, depth - 1, budget); };
    const auto variable = [&] { return variables[below(variables.size())]; };
    switch (below(depth == 0 ? 2 : 8)) {
      case 0:
        return variable();
      case 1:
        return ir::load(0, DType::i32, {ir::apply(Op::add, {variable(), ir::apply(Op::mul, {variable(), below(4)})})});
      case 2:
        return ir::load(0, DType::i32, {operand() % kTableSize});
      case 3:
        return ir::apply(Op::add, {operand(), operand(), operand()});
      case 4:
        return ir::apply(Op::select, {ir::apply(Op::less, {operand(), operand()}), operand(), operand()});
      default:
        return reduction(variables, depth, budget);
    }
  }

 private:
  int64_t below(size_t limit) { return static_cast<int64_t>(generator_() % limit); }

  Expr reduction(std::vector<Expr> variables, int depth, int64_t budget) {
    const int64_t most = extent(budget);
    const Expr terms = below(4) == 0 ? variables[below(variables.size())] % most + 1 : most;
    if (below(2) == 0) variables.erase(variables.begin() + below(variables.size()));
    return ir::reduce(below(2) == 0 ? Op::add : Op::max, terms, [&](const Expr& counter) {
      variables.push_back(counter);
      return value(variables, depth - 1, budget / most);
    });
  }

  std::mt19937 generator_;
};

struct Walk {
  std::vector<double> table;
  std::array<int64_t, 2> indices{};
  std::array<int64_t, 8> counters{};

  scalar::i64 operator()(const Expr& expr) {
    const auto arg = [&](size_t position) { return (*this)(expr.arg(position)); };
    switch (expr.op()) {
      case Op::constant:
        return *expr.integer();
      case Op::index:
        return indices.at(expr.id());
      case Op::counter:
        return counters.at(expr.id());
      case Op::load:
        return static_cast<int64_t>(table.at(arg(0)));
      case Op::select:
        return arg(arg(0) ? 1 : 2);
      case Op::logical_not:
        return !arg(0);
      case Op::reduce: {
        scalar::i64 total = *ir::identity_of(expr.combiner(), DType::i64).integer();
        for (int64_t k = (*this)(expr.extent()) - 1; k >= 0; --k) {
          counters.at(expr.arg(0).id()) = k;
          total = combine(expr.combiner(), total, arg(1));
        }
        return total;
      }
      default: {
        scalar::i64 total = arg(0);
        for (size_t k = 1; k < expr.args().size(); ++k) total = combine(expr.op(), total, arg(k));
        return total;
      }
    }
  }

  static scalar::i64 combine(Op op, scalar::i64 a, scalar::i64 b) {
    if (op == Op::add) return a + b;
    if (op == Op::mul) return a * b;
    if (op == Op::max) return std::max(a, b);
    return *ir::apply(op, {a, b}).integer();
  }
};

TEST(Interpreter, AgreesWithAWalkOfRandomNestedReduces) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    RandomExpressions random(seed);
    const int64_t columns = random.extent(270);
    const int64_t rows = random.extent(540 / columns);
    ir::Group group{.domain = {rows, columns}};
    add_slot(group, DType::i32, kTableSize);
    const Expr value = random.value(ir::indices_of(group.domain), 3, 1200);
    const int out = add_output(group, DType::i64, value);

    const Trial trial(group, {}, seed);
    const std::vector<double> got = trial.expected(out);
    Walk walk{trial.input(0)};
    for (int64_t k = rows * columns - 1; k >= 0; k -= 1 + rows * columns / 12) {
      walk.indices = {k / columns, k % columns};
      ASSERT_EQ(got[k], walk(value)) << "seed " << seed << ", at " << k << " of " << ir::to_string(group);
    }
  }
}

}  // namespace
}  // namespace stoker::test
