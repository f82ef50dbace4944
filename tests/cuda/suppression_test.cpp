#include <cmath>

#include "cuda/compile_check.h"
#include "cuda/harness.h"

namespace stoker::test {
namespace {

constexpr int kScores = 0, kSides = 1, kLimits = 2;

/// Two images, each of whose two rows share their boxes.
ir::Group suppression_group(int64_t length, int64_t boxes, int64_t room) {
  ir::Group group;
  ir::RowSuppression call{add_tensor(group, DType::f32, {2, 2, length}),
                          add_tensor(group, DType::f32, {2, 1, boxes, 4}), add_tensor(group, DType::f64, {3}),
                          add_tensor(group, DType::i64, {2, 2, room})};
  call.sides.shape[1] = 2;
  call.sides.strides[1] = 0;
  group.call = call;
  return group;
}

class Suppression : public KernelTest {
 protected:
  Suppression() { request.effort = 0; }

  /// The boxes are squares of side 4, strewn over one of side `spread`. Scores are standard normal by default.
  void check_on(const ir::Group& group, int spread, double least_score, double most_kept,
                const std::function<double(int64_t)>& score = {}) {
    Trial trial(group);
    if (score) trial.fill(kScores, score);
    trial.fill(kSides,
               [&](int64_t i) { return (i / 4 * (i % 2 == 0 ? 7919 : 104729) / 13) % spread + 4 * (i % 4 / 2); });
    trial.fill(kLimits, [&](int64_t i) { return i == 0 ? least_score : i == 1 ? 0.3 : most_kept; });
    check(group, trial);
  }
};

TEST_P(Suppression, FewOrNonePass) {
  for (const double least_score : {2.0, 9.0}) check_on(suppression_group(1500, 1500, 50), 40, least_score, 1e19);
}

TEST_P(Suppression, StopsWhenItHasEnough) {
  for (const double most_kept : {0.0, 7.0, 1000.0}) check_on(suppression_group(700, 700, 20), 90, -INFINITY, most_kept);
}

TEST_P(Suppression, CrowdsTakeManySlices) { check_on(suppression_group(1500, 1500, 100), 14, -1, 100); }

TEST_P(Suppression, TiesNanAndScoresThatShareABox) {
  constexpr double kValues[] = {1, NAN, 0.5, 1, -INFINITY, INFINITY, 0};
  check_on(suppression_group(900, 300, 60), 20, 0, 60, [&](int64_t i) { return kValues[i % 7]; });
}

TEST_P(Suppression, OneBox) { check_on(suppression_group(1, 1, 1), 5, 0, 1); }

STOKER_RUN_ON(Suppression, all_machines());

TEST(SuppressionKernel, CompilesForEveryGpu) { expect_to_compile(suppression_group(500, 500, 20), "suppression"); }

}  // namespace
}  // namespace stoker::test
