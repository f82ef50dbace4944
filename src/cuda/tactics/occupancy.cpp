#include "cuda/tactics/occupancy.h"

#include <algorithm>
#include <cmath>

namespace stoker::cuda {
namespace {

constexpr int kSchedulers = 4;
constexpr int kSchedulerRegisters = 512;  // for each lane
constexpr int kThreadRegisters = 255;
constexpr int kReservedSharedBytes = 1024;
constexpr double kBytesPerCycle = 32;

int64_t resident_blocks(const GridCost& grid, const ir::Target& target) {
  const int64_t warps = kSchedulers * (kSchedulerRegisters / (divide_up(grid.registers, 8) * 8));
  return std::min<int64_t>(warps / grid.warps,
                           (target.shared_bytes + kReservedSharedBytes) / (grid.shared_bytes + kReservedSharedBytes));
}

}  // namespace

bool GridCost::fits(const ir::Target& target) const {
  return registers <= kThreadRegisters && resident_blocks(*this, target) > 0;
}

double GridCost::cycles(const ir::Target& target) const {
  const int64_t share = std::max<int64_t>(divide_up(blocks, target.multiprocessors), 1);
  const double latency = divide_up(share, resident_blocks(*this, target)) * lone_cycles;
  const double arithmetic = divide_up(share * warps, kSchedulers) * busy_cycles;
  const double traffic = share * fetched_bytes / kBytesPerCycle;
  // The three overlap, but not perfectly.
  return std::hypot(latency, arithmetic, traffic);
}

}  // namespace stoker::cuda
