#include "cuda/tactics/occupancy.h"

#include <algorithm>
#include <cmath>

namespace stoker::cuda {
namespace {

constexpr int kSchedulers = 4;
constexpr int kSchedulerRegisters = 512;  // for each lane
constexpr int kThreadRegisters = 255;
constexpr int kMostBlocks = 16;
constexpr int kReservedSharedBytes = 1024;
constexpr double kBytesPerCycle = 64;

}  // namespace

int Footprint::resident_blocks(const ir::Target& target) const {
  if (registers > kThreadRegisters) return 0;
  const int most_warps = target.architecture == 75 ? 32 : 48;
  const int by_registers = kSchedulers * (kSchedulerRegisters / ((registers + 7) / 8 * 8));
  const int by_memory = (target.shared_bytes + kReservedSharedBytes) / (shared_bytes + kReservedSharedBytes);
  return std::min({std::min(most_warps, by_registers) / warps, by_memory, kMostBlocks});
}

double estimate_cycles(const Footprint& footprint, const Effort& effort, const ir::Target& target) {
  const int64_t share = std::max<int64_t>(divide_up(effort.blocks, target.multiprocessors), 1);
  // A block's warps keep roughly in step, and so hide less of each other's latency than those of other blocks do.
  const double exposed = 0.5 + 0.12 * static_cast<double>(divide_up(footprint.warps, kSchedulers));
  const double latency =
      divide_up(share, footprint.resident_blocks(target)) * (effort.idle_cycles + exposed * effort.busy_cycles);
  const double arithmetic = divide_up(share * footprint.warps, kSchedulers) * effort.busy_cycles;
  const double traffic = share * effort.fetched_bytes / kBytesPerCycle;
  // The three overlap, but not perfectly.
  return std::hypot(latency, arithmetic, traffic);
}

}  // namespace stoker::cuda
