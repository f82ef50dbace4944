#include "cpu/interpreter/routine.h"

#include <omp.h>

#include <algorithm>
#include <cstring>

namespace stoker::cpu {
namespace {

/// Less work than this, in instructions on one lane, is done sooner than a second thread wakes.
constexpr double kCostWorthThreads = 1 << 16;
/// Several pieces for each thread even out the threads' speeds.
constexpr int kPiecesPerThread = 4;

struct alignas(64) CacheLine {
  std::byte bytes[64];
};
using RegisterFile = std::vector<CacheLine>;

int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// The domain as a sequence of strips.
struct Tiling {
  Extents outer;
  int64_t row_length = 0;
  int64_t width = kStripLanes;

  int64_t strips_per_row() const { return ceil_div(row_length, width); }
};

void run_strips(const Routine& routine, const Tiling& tiling, const Frame& frame, int64_t begin, int64_t end) {
  const int depth = static_cast<int>(routine.outer.size());
  const auto position = [&](int level) -> int64_t& { return frame.integer(routine.outer[level].position); };
  int64_t row = begin / tiling.strips_per_row();
  for (int level = depth - 1; level >= 0; row /= tiling.outer[level--]) position(level) = row % tiling.outer[level];

  int64_t first = begin % tiling.strips_per_row() * tiling.width;
  int stale = 0;  // the outermost loop whose body must run again
  for (int64_t strip = begin; strip < end; ++strip) {
    for (; stale < depth; ++stale) run_block(routine.outer[stale].body, frame, {});
    run_block(routine.inner.body, frame, {first, static_cast<int>(std::min(tiling.width, tiling.row_length - first))});
    first += tiling.width;
    if (first < tiling.row_length) continue;
    first = 0;
    while (--stale >= 0 && ++position(stale) == tiling.outer[stale]) position(stale) = 0;
  }
}

}  // namespace

void run_routine(const Routine& routine, std::span<void* const> slots, std::span<const int64_t> symbols) {
  Tiling tiling{.row_length = ir::evaluate(routine.inner.extent, symbols)};
  for (const Routine::Loop& loop : routine.outer) tiling.outer.push_back(ir::evaluate(loop.extent, symbols));
  const int64_t rows = element_count(tiling.outer);
  if (rows == 0 || tiling.row_length <= 0) return;

  RegisterFile registers(routine.register_bytes / sizeof(CacheLine) + 1);
  const Frame frame{registers.front().bytes, slots, symbols};
  for (const Routine::Constant& constant : routine.constants)
    std::memcpy(frame.at<std::byte>(constant.position), &constant.bits, sizeof constant.bits);
  run_block(routine.preamble, frame, {});

  const int threads = omp_get_max_threads();
  if (threads == 1 || routine.cost * static_cast<double>(rows * tiling.row_length) < kCostWorthThreads)
    return run_strips(routine, tiling, frame, 0, rows * tiling.strips_per_row());

  tiling.width = std::min(tiling.width, ceil_div(tiling.row_length, ceil_div(threads, rows)));
  const int64_t strips = rows * tiling.strips_per_row();
  const int64_t piece = ceil_div(strips, int64_t{threads} * kPiecesPerThread);
  std::vector<RegisterFile> copies(threads, registers);  // made here, as an exception must not leave a thread
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int64_t begin = 0; begin < strips; begin += piece) {
    const Frame own{copies[omp_get_thread_num()].front().bytes, slots, symbols};
    run_strips(routine, tiling, own, begin, std::min(begin + piece, strips));
  }
}

}  // namespace stoker::cpu
