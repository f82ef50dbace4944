// The vectorised functions against the C library's in double precision.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "cpu/each_isa.h"
#include "ir/scalar.h"

namespace stoker::test {
namespace {

class VectorMath : public EachIsa {
 protected:
  /// Of every magnitude, and closely spaced where the functions bend. Each comes twice, in other lanes.
  static std::vector<double> arguments() {
    std::vector<double> all{0.0, -0.0, INFINITY, -INFINITY, NAN, FLT_MAX, -FLT_MAX};
    for (uint32_t bits = 1; bits < 0x7F800000; bits += 0x200001)
      all.insert(all.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
    for (int k = -2000; k < 2000; ++k) all.insert(all.end(), {static_cast<float>(k) / 301, static_cast<float>(k) / 19});
    const std::vector<double> once = all;
    all.insert(all.end(), once.begin(), once.end());
    return all;
  }

  /// It may be off by so many steps of f32 at the result, plus `floor` of the argument.
  static void expect_near(ir::Op op, double (*exact)(double), double steps, double (*floor)(double)) {
    const std::vector<double> x = arguments();
    ir::Group group{.domain = {x.size()}};
    const int out = add_output(group, DType::f32, ir::apply(op, {add_input(group, DType::f32)}));
    Trial trial(group);
    trial.fill(0, [&](int64_t k) { return x[k]; });
    const std::vector<double> got = trial.expected(out);
    for (size_t k = 0; k < x.size() / 2; ++k) {
      const auto wanted = static_cast<float>(exact(x[k]));
      if (std::isnan(wanted)) {
        ASSERT_TRUE(std::isnan(got[k])) << name(op) << " of " << x[k];
        continue;
      }
      ASSERT_EQ(got[k], got[k + x.size() / 2]) << name(op) << " of " << x[k] << " depends on the lane";
      if (got[k] == wanted) continue;
      const double step = std::ldexp(FLT_EPSILON, std::max(std::ilogb(wanted), FLT_MIN_EXP - 1));
      ASSERT_NEAR(got[k], exact(x[k]), steps * step + floor(x[k])) << name(op) << " of " << x[k];
    }
  }
};
STOKER_FOR_EACH_ISA(VectorMath);

TEST_P(VectorMath, IsNearlyExact) {
  const auto nothing = [](double) { return 0.0; };
  expect_near(ir::Op::exp, scalar::exp, 1.5, nothing);
  expect_near(ir::Op::tanh, scalar::tanh, 2, nothing);
  expect_near(ir::Op::erf, scalar::erf, 2, nothing);
  expect_near(ir::Op::sigmoid, scalar::sigmoid, 3, [](double) { return 2.0 * FLT_MIN; });
  // Its definition takes a sum with 1, and so is no better in f32.
  expect_near(ir::Op::gelu, scalar::gelu, 2, [](double x) { return std::abs(x) * FLT_EPSILON; });
}

}  // namespace
}  // namespace stoker::test
