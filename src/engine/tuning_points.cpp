#include "engine/tuning_points.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "engine/profile.h"

namespace stoker::engine {
namespace {

using Point = std::vector<int64_t>;

// These bound the time of a build.
constexpr size_t kMostPoints = 24;
constexpr double kFurthestRatio = 64;
/// Of the values below a round number, for a size that must be a multiple of something.
constexpr int64_t kMostTries = 64;

/// The numbers of three significant bits (... 6, 7, 8, 10, 12, 14, 16, 20 ...) within the bounds, and the upper bound.
std::vector<int64_t> round_numbers(ir::Bounds bounds) {
  std::vector<int64_t> numbers;
  for (uint64_t number = 1; std::cmp_less(number, bounds.high);
       number += std::max<uint64_t>(std::bit_floor(number) / 4, 1))
    if (std::cmp_greater_equal(number, bounds.low)) numbers.push_back(static_cast<int64_t>(number));
  numbers.push_back(bounds.high);
  return numbers;
}

/// Nothing for the elements of shape inputs, which stay at their optimum.
std::vector<std::optional<ir::Bounds>> bounds_of_symbols(const ir::Program& program, size_t count) {
  std::vector<std::optional<ir::Bounds>> bounds(count);
  for (const ir::TensorType& input : program.inputs)
    for (const ir::Expr& extent : input.shape)
      if (const auto symbol = symbol_in(extent)) bounds[symbol->id()] = symbol->bounds();
  return bounds;
}

/// The point with one symbol at the greatest value that the program accepts, from `high` down to `low`.
std::optional<Point> accepted_point(const ir::Program& program, Point point, size_t symbol, int64_t low, int64_t high) {
  const auto holds = [&](const ir::Guard& guard) { return evaluate(guard.condition, point) != 0; };
  const auto exists = [&](const ir::Buffer& buffer) { return evaluate(buffer.count, point) > 0 || buffer.count.is(0); };
  for (point[symbol] = high; point[symbol] >= std::max(low, high - kMostTries + 1); --point[symbol])
    if (std::ranges::all_of(program.guards, holds) && std::ranges::all_of(program.buffers, exists)) return point;
  return std::nullopt;
}

/// The points on one side of the optimum, the nearest first. Each symbol in turn goes as far as it can.
std::vector<Point> walk(const ir::Program& program, Point point, bool up) {
  const auto bounds = bounds_of_symbols(program, point.size());
  std::vector<Point> points;
  double ratio = 1;
  for (size_t symbol = 0; symbol < point.size(); ++symbol) {
    if (!bounds[symbol]) continue;
    std::vector<int64_t> values = round_numbers(*bounds[symbol]);
    if (!up) std::ranges::reverse(values);
    for (const int64_t value : values) {
      const int64_t last = point[symbol];
      if ((up ? value <= last : value >= last) || ratio >= kFurthestRatio) continue;
      const auto next = accepted_point(program, point, symbol, up ? last + 1 : bounds[symbol]->low, value);
      if (!next) continue;
      points.push_back(point = *next);
      ratio *= static_cast<double>(point[symbol]) / static_cast<double>(std::max<int64_t>(last, 1));
    }
  }
  return points;
}

}  // namespace

std::vector<Point> tuning_points(const ir::Program& program, std::span<const int64_t> optimum) {
  const Point middle(optimum.begin(), optimum.end());
  std::vector<Point> all = walk(program, middle, /*up=*/false);
  std::ranges::reverse(all);
  all.push_back(middle);
  std::ranges::move(walk(program, middle, /*up=*/true), std::back_inserter(all));
  if (all.size() <= kMostPoints) return all;

  std::vector<Point> spread;
  for (size_t k = 0; k < kMostPoints; ++k) spread.push_back(all[k * (all.size() - 1) / (kMostPoints - 1)]);
  return spread;
}

}  // namespace stoker::engine
