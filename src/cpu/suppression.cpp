#include <algorithm>

#include "base/os.h"
#include "cpu/sized_view.h"
#include "cpu/tactics.h"
#include "ir/box.h"

namespace stoker::cpu {
namespace {

using scalar::Box;

/// The positions of the boxes that survive, best first, and at most `room` of them.
std::vector<int64_t> survivors(std::span<const float> scores, std::span<const Box> boxes,
                               const scalar::SuppressionLimits& limits, size_t room) {
  std::vector<int64_t> candidates;
  for (int64_t k = 0; k < std::ssize(scores); ++k)
    if (scores[k] > static_cast<float>(limits.least_score)) candidates.push_back(k);
  std::ranges::stable_sort(candidates, std::greater(), [&](int64_t k) { return scores[k]; });

  std::vector<int64_t> kept;
  for (const int64_t candidate : candidates) {
    if (kept.size() == room || static_cast<double>(kept.size()) >= limits.most_kept) break;
    const Box& box = boxes[candidate % boxes.size()];
    const auto suppresses = [&](int64_t better) {
      return overlap(boxes[better % boxes.size()], box) > static_cast<float>(limits.most_overlap);
    };
    if (std::ranges::none_of(kept, suppresses)) kept.push_back(candidate);
  }
  return kept;
}

class SuppressionKernel : public plan::Kernel {
 public:
  explicit SuppressionKernel(const ir::Group& group) : group_(group), call_(*group.as<ir::RowSuppression>()) {}

  void run(const plan::Arguments& arguments) const override {
    const SizedView scores(group_, call_.scores, arguments), sides(group_, call_.sides, arguments);
    const SizedView limits(group_, call_.limits, arguments), positions(group_, call_.positions, arguments);
    os::parallel_for(scores.shape[0] * scores.shape[1], [&](int64_t row) {
      const auto start = [&](const SizedView& view) {
        return row / scores.shape[1] * view.strides[0] + row % scores.shape[1] * view.strides[1];
      };
      std::vector<Box> boxes(sides.shape[2]);
      const float* side = static_cast<const float*>(sides.first) + start(sides);
      for (int64_t k = 0; k < sides.shape[2]; ++k, side += sides.strides[2])
        boxes[k] = {{side[0], side[1]}, {side[2], side[3]}};
      const std::span row_scores(static_cast<const float*>(scores.first) + start(scores), scores.shape[2]);
      std::vector<int64_t> kept = survivors(
          row_scores, boxes, *static_cast<const scalar::SuppressionLimits*>(limits.first), positions.shape[2]);
      kept.resize(positions.shape[2], -1);
      std::ranges::copy(kept, static_cast<int64_t*>(positions.first) + start(positions));
    });
  }

 private:
  const ir::Group& group_;
  const ir::RowSuppression& call_;
};

}  // namespace

std::unique_ptr<plan::Kernel> load_suppression(const ir::Group& group) {
  return std::make_unique<SuppressionKernel>(group);
}

}  // namespace stoker::cpu
