#include "engine/tuning_points.h"

#include <gtest/gtest.h>

namespace stoker::engine {
namespace {

using Points = std::vector<std::vector<int64_t>>;

ir::Program taking(const ir::Shape& shape) { return {.inputs = {{DType::f32, shape}}}; }

TEST(TuningPoints, RiseByRoundNumbersThroughTheOptimum) {
  const ir::Program program = taking({ir::symbol(0, {1, 3}), ir::symbol(1, {30, 70})});
  EXPECT_EQ(tuning_points(program, std::vector<int64_t>{2, 50}),
            (Points{{1, 32}, {1, 40}, {1, 48}, {1, 50}, {2, 50}, {3, 50}, {3, 56}, {3, 64}, {3, 70}}));
}

TEST(TuningPoints, AreFewAndNearInAVastProfile) {
  const Points points = tuning_points(taking({ir::symbol(0, {0, INT64_MAX})}), std::vector<int64_t>{1024});
  EXPECT_EQ(points.size(), 24);
  EXPECT_EQ((Points{points.front(), points.back()}), (Points{{1}, {65536}}));
}

TEST(TuningPoints, KeepToTheGuards) {
  const ir::Expr height = ir::symbol(0, {1, 100});
  ir::Program program = taking({height});
  program.guards = {{equal(height % 14, 0), ""}};
  EXPECT_EQ(tuning_points(program, std::vector<int64_t>{42}), (Points{{14}, {28}, {42}, {56}, {70}, {84}, {98}}));
}

}  // namespace
}  // namespace stoker::engine
