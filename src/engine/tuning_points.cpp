#include "engine/tuning_points.h"

#include <algorithm>
#include <cmath>

#include "engine/profile.h"

namespace stoker::engine {
namespace {

// Each point costs about as much to build as a static engine.
constexpr int kPointsEachWay = 2;
constexpr int kDoublingsBetweenPoints = 3;
constexpr double kLeastDistance = 1.5;

/// Nothing for the elements of shape inputs, which stay at their optimum.
std::vector<std::optional<ir::Bounds>> bounds_of_symbols(const ir::Program& program, size_t count) {
  std::vector<std::optional<ir::Bounds>> bounds(count);
  for (const ir::TensorType& input : program.inputs)
    for (const ir::Expr& extent : input.shape)
      if (const auto symbol = symbol_in(extent)) bounds[symbol->id()] = symbol->bounds();
  return bounds;
}

/// Doubles or halves the first symbol that has room, and that the program accepts.
void move(std::vector<int64_t>& point, bool up, const ir::Program& program,
          std::span<const std::optional<ir::Bounds>> bounds) {
  for (size_t symbol = 0; symbol < point.size(); ++symbol) {
    if (!bounds[symbol]) continue;
    std::vector<int64_t> next = point;
    next[symbol] = up ? std::min(2 * point[symbol], bounds[symbol]->high)
                      : std::max({point[symbol] / 2, bounds[symbol]->low, std::min<int64_t>(point[symbol], 1)});
    const auto holds = [&](const ir::Guard& guard) { return evaluate(guard.condition, next) != 0; };
    const auto exists = [&](const ir::Buffer& buffer) {
      return evaluate(buffer.count, next) > 0 || buffer.count.is(0);
    };
    if (next == point || !std::ranges::all_of(program.guards, holds) || !std::ranges::all_of(program.buffers, exists))
      continue;
    point = next;
    return;
  }
}

}  // namespace

std::vector<std::vector<int64_t>> tuning_points(const ir::Program& program, std::span<const int64_t> optimum) {
  const auto bounds = bounds_of_symbols(program, optimum.size());
  std::vector<std::vector<int64_t>> points;
  for (const bool up : {false, true}) {
    std::vector<int64_t> point(optimum.begin(), optimum.end());
    for (int count = 0; count < kPointsEachWay; ++count) {
      const std::vector<int64_t> last = point;
      for (int doubling = 0; doubling < kDoublingsBetweenPoints; ++doubling) move(point, up, program, bounds);
      if (distance(point, last) >= kLeastDistance) points.push_back(point);
    }
  }
  return points;
}

double distance(std::span<const int64_t> a, std::span<const int64_t> b) {
  const auto size = [](int64_t extent) { return std::log2(static_cast<double>(std::max<int64_t>(extent, 1))); };
  double difference = 0;
  for (size_t symbol = 0; symbol < a.size(); ++symbol) difference += size(a[symbol]) - size(b[symbol]);
  return std::abs(difference);
}

}  // namespace stoker::engine
