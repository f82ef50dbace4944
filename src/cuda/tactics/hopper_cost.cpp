// The constants are fitted to times measured on an H100. They rank tilings well, but are not the hardware's own.
#include "cuda/tactics/hopper_cost.h"

#include <algorithm>
#include <cmath>

namespace stoker::cuda {
namespace {

using kernels::Tiling;

// In bytes a cycle.
constexpr double kMemoryRate = 1800;
constexpr double kCacheRate = 7200;
constexpr double kLoadRate = 230;  // This and the next two are for one multiprocessor.
constexpr double kStoreRate = 110;
constexpr double kSendRate = 13;

// In cycles.
constexpr double kLaunch = 2000;
constexpr double kColdStart = 360;
constexpr double kOverHalf = 80;
constexpr double kLateOperands = 410;
constexpr double kRefill = 100;
constexpr double kStep = 140;
constexpr double kGather = 200;
constexpr double kPairing = 290;
constexpr double kNewBlock = 180;

constexpr double kCacheBytes = 30e6;
constexpr double kLeastRowBytes = 110;  // TMA takes about as long over a narrower row.

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Two limits that overlap, but for a little where they are close. A greater `sharpness` means more overlap.
double overlapped(double a, double b, double sharpness = 3.7) {
  return std::pow(std::pow(a, sharpness) + std::pow(b, sharpness), 1 / sharpness);
}

class Estimate {
 public:
  Estimate(const Workload& work, const Tiling& tiling, const ir::Target& target)
      : work_(work), tiling_(tiling), division_(work, tiling), steps_(ceil_div(division_.steps, tiling.split)) {
    const int64_t blocks = division_.tiles * tiling.split, all = target.multiprocessors;
    // Large clusters leave some multiprocessors over, and so do blocks that keep to their strips.
    const int64_t usable = resident()         ? all / division_.strips * division_.strips
                           : tiling.split > 2 ? all - all / 10
                                              : all;
    rounds_ = ceil_div(blocks, std::max<int64_t>(usable, 1));
    active_ = std::min(blocks, all);
    halves_ = !tiling.exclusive && 2 * tiling.shared_bytes() < target.shared_bytes;
    const bool sparse = 2 * blocks <= all;
    early_ = sparse || (halves_ && (rounds_ == 1 || tiling.persistent));
    crowded_ = halves_ && !sparse;
    tiles_at_once_ = halves_ && !tiling.persistent ? 2 : tiling.teams;
  }

  double cycles() const {
    const double main = main_loop(), finish = epilogue(), tile = main + finish;
    const double period =
        overlapped(overlapped(main, finish), (tile + (tiling_.persistent ? 0 : kNewBlock)) / tiles_at_once_, 8);
    const double chip = start() + tile + (rounds_ - 1) * period;
    const double results = 1.0 * work_.batches * work_.rows * work_.columns;
    const double bytes = work_.a_elements * work_.element_bytes + results * (work_.loaded_bytes + work_.stored_bytes);
    return kLaunch + overlapped(chip, bytes > kCacheBytes ? bytes / kMemoryRate : 0, 1.9);
  }

 private:
  bool resident() const { return tiling_.resident_steps != 0; }
  double load_rate() const { return std::min(kLoadRate, kCacheRate / active_); }
  double a_bytes() const { return division_.loaded_rows * std::max<double>(tiling_.depth_bytes, kLeastRowBytes); }
  double b_bytes() const { return tiling_.b_bytes() * (tiling_.sharers > 1 ? 0.79 : 1); }
  /// The part of b that is there before the main loop.
  double preloaded() const { return resident() ? 1 : early_ ? std::min(1.0, tiling_.stages / steps_) : 0; }
  double elements() const { return 1.0 * tiling_.rows * tiling_.columns; }

  double start() const {
    const double preloading = preloaded() * b_bytes() * (early_ ? 0.2 : 0.6);
    const double crowding = crowded_ ? 0.1 * (a_bytes() + b_bytes()) : 0;
    return steps_ * (preloading + crowding) / load_rate() + (early_ ? 0 : kColdStart) + (halves_ ? 0 : kOverHalf) +
           (tiling_.sharers > 1 ? kPairing : 0);
  }

  double main_loop() const {
    // A narrow wgmma is bound by reading its operands from shared memory.
    const int products = tiling_.taps * tiling_.depth_bytes / 32 * tiling_.rows / 64;
    const double multiplying = 0.96 * products * std::max(tiling_.columns / 2, 16 + tiling_.columns / 4);
    const double loading = (a_bytes() + b_bytes() * (1 - preloaded())) / load_rate();
    const bool wraps = tiling_.stages < steps_ || (tiling_.persistent && rounds_ > 1);
    const double refilling = wraps ? (kRefill + multiplying) / std::max(tiling_.stages - 1, 1) : 0;
    return steps_ * overlapped(overlapped(multiplying, loading), kStep + refilling);
  }

  double epilogue() const {
    const double split = tiling_.split, kept = elements() * std::min(1.0, 1.0 * work_.rows / tiling_.rows);
    const double narrowness = 1 + 8.6 / (tiling_.width * work_.stored_bytes);
    const double moving = kept * (work_.stored_bytes + work_.loaded_bytes) * narrowness / kStoreRate;
    const double computing = elements() * (work_.epilogue_operations + 3.5) / (tiling_.warpgroups == 1 ? 185 : 240);
    const double gathering = split > 1 ? kGather + kept * 4 * (1 - 1 / split) / kSendRate : 0;
    const int operand_registers = tiling_.sum_registers() * work_.loaded_bytes / 4;
    const bool late = operand_registers > std::max(tiling_.spare_registers(), 0);
    return gathering + (late ? kLateOperands : 0) + overlapped(moving / split, computing / std::min(split, 2.0));
  }

  const Workload& work_;
  const Tiling& tiling_;
  Division division_;
  double steps_;   ///< Of one block in one tile.
  double rounds_;  ///< Tiles of the busiest multiprocessor.
  double active_;  ///< Multiprocessors.
  bool halves_;    ///< A block takes at most half a multiprocessor.
  bool early_;     ///< There is room for the blocks to start while the previous kernel runs.
  bool crowded_;   ///< Two blocks may land on one multiprocessor while another is idle.
  int tiles_at_once_;
};

}  // namespace

Division::Division(const Workload& work, const Tiling& tiling) {
  const int64_t rows = tiling.taps == 1 ? work.rows : work.rows / work.line * (work.line + work.halo);
  loaded_rows = static_cast<int>(tiling.pitch(rows)) + tiling.halo;
  strips = work.batches * ceil_div(work.columns, tiling.columns);
  tiles = tiling.down(rows) * strips;
  steps = ceil_div(work.depth * work.element_bytes, tiling.depth_bytes) * work.taps / tiling.taps;
}

double estimate_cycles(const Workload& work, const Tiling& tiling, const ir::Target& target) {
  return Estimate(work, tiling, target).cycles();
}

}  // namespace stoker::cuda
