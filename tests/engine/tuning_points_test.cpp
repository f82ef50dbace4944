#include "engine/tuning_points.h"

#include <gtest/gtest.h>

namespace stoker::engine {
namespace {

using Points = std::vector<std::vector<int64_t>>;

ir::Program taking(const ir::Shape& shape) { return {.inputs = {{DType::f32, shape}}}; }

TEST(TuningPoints, SpanTheProfileOnBothSidesOfTheOptimum) {
  const ir::Program program = taking({ir::symbol(0, {1, 8}), ir::symbol(1, {1, 512})});
  EXPECT_EQ(tuning_points(program, std::vector<int64_t>{4, 128}), (Points{{1, 64}, {1, 8}, {8, 512}}));
}

TEST(TuningPoints, ANarrowProfileNeedsNone) {
  EXPECT_EQ(tuning_points(taking({ir::symbol(0, {1, 4})}), std::vector<int64_t>{2}), Points{});
}

TEST(TuningPoints, KeepToTheGuards) {
  const ir::Expr height = ir::symbol(0, {1, 1000});
  ir::Program program = taking({height});
  program.guards = {{equal(height % 32, 0), ""}};
  EXPECT_EQ(tuning_points(program, std::vector<int64_t>{128}), (Points{{32}, {512}}));
}

}  // namespace
}  // namespace stoker::engine
