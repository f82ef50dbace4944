#include "cuda/tactics/hopper_cost.h"

#include <algorithm>
#include <cmath>

namespace stoker::cuda {
namespace {

using kernels::Tiling;

// Times are in cycles, and rates in bytes a cycle.
constexpr double kLoadLatency = 1300;
constexpr double kMemoryRate = 1650;
constexpr double kCacheRate = 4500;
constexpr double kLoadRate = 60;  // of one multiprocessor, like the next
constexpr double kStoreRate = 30;
constexpr double kStepCycles = 90;
constexpr double kSplitCycles = 500;
constexpr double kCacheBytes = 24e6;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Two limits that mostly overlap.
double overlapped(double a, double b) { return std::max(a, b) + 0.15 * std::min(a, b); }

}  // namespace

Division::Division(const Workload& work, const Tiling& tiling) {
  const int64_t rows = tiling.taps == 1 ? work.rows : work.rows / work.line * (work.line + work.halo);
  down = ceil_div(rows, int64_t{tiling.rows} * tiling.sharers) * tiling.sharers;
  across = ceil_div(work.columns, tiling.columns);
  tiles = work.batches * down * across;
  steps = ceil_div(work.depth * work.element_bytes, tiling.depth_bytes) * work.taps / tiling.taps;
}

double estimate_cycles(const Workload& work, const Tiling& tiling, const ir::Target& target) {
  const Division division(work, tiling);
  const double blocks = division.tiles * tiling.split;
  const double active = std::min<double>(blocks, target.multiprocessors);
  const double rounds = std::ceil(blocks / target.multiprocessors);
  const double steps = ceil_div(division.steps, tiling.split);
  const double load_rate = std::min(kLoadRate, kCacheRate / active);

  const double products = tiling.taps * tiling.depth_bytes / 32 * tiling.rows / 64;
  const double multiplying = products * std::max(tiling.columns / 2, 16 + tiling.columns / 4);
  const double a_bytes = tiling.loaded_rows * std::max(tiling.depth_bytes, 64);
  const double b_bytes = tiling.resident_steps != 0 ? 0 : tiling.b_bytes() / tiling.sharers;
  const double preloaded = tiling.persistent || rounds > 1 ? 0 : std::min(1.0, tiling.stages / steps);
  const double loading = (a_bytes + b_bytes * (1 - preloaded)) / load_rate;
  const double waiting = preloaded == 1 ? 0 : kLoadLatency / (tiling.stages - 0.99);
  const double main = steps * std::max({overlapped(multiplying, loading), waiting, kStepCycles});

  const double elements = std::min<double>(tiling.rows, work.rows) * tiling.columns;
  const double moving = elements * (work.stored_bytes + work.loaded_bytes / 2.0) / kStoreRate * 8 / tiling.width;
  const double computing = elements * (work.epilogue_operations + 3) / 100;
  double epilogue = overlapped(moving, computing) / std::min(tiling.split, 2);
  if (tiling.split > 1) epilogue += kSplitCycles + elements * 4 / kStoreRate;

  const double tile = main + epilogue + (tiling.persistent ? 300 : kLoadLatency);
  const int together = tiling.persistent ? tiling.teams : 2 * tiling.shared_bytes() < target.shared_bytes ? 2 : 1;
  const double start = tiling.persistent ? 2 * kLoadLatency + tiling.resident_steps * tiling.b_bytes() / load_rate : 0;
  const double chip = start + tile + (rounds - 1) * std::max(tile / together, overlapped(main, epilogue));

  const double bytes = work.a_elements * work.element_bytes +
                       1.0 * work.batches * work.rows * work.columns * (work.loaded_bytes + work.stored_bytes);
  return overlapped(chip, bytes > kCacheBytes ? bytes / kMemoryRate : 0);
}

}  // namespace stoker::cuda
