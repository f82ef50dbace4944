#include "cuda/tactics/hopper_tilings.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "cuda/tactics/hopper_cost.h"

namespace stoker::cuda {
namespace {

using kernels::Tiling;

constexpr int kMostStages = 16;
/// Were so small a b streamed, every block would wait on the same few lines of L2.
constexpr int kAlwaysResidentBytes = 32 << 10;
/// The driver keeps this much shared memory for each block.
constexpr int kReservedBytes = 1024;

constexpr Tiling kCrews[] = {
    {.rows = 64, .warpgroups = 1},
    {.rows = 128, .warpgroups = 2},
    {.rows = 64, .teams = 2, .persistent = true},
    {.rows = 128, .teams = 2, .persistent = true},
    {.rows = 128, .warpgroups = 2, .persistent = true, .exclusive = true},
    {.rows = 256, .warpgroups = 2, .persistent = true, .exclusive = true},
    {.rows = 192, .warpgroups = 3, .persistent = true, .exclusive = true},
    {.rows = 64, .teams = 2, .persistent = true, .exclusive = true},
    {.rows = 128, .teams = 2, .persistent = true, .exclusive = true},
    {.rows = 256, .teams = 2, .persistent = true, .exclusive = true},
    {.rows = 64, .teams = 3, .persistent = true, .exclusive = true},
    {.rows = 128, .teams = 3, .persistent = true, .exclusive = true},
    {.rows = 64, .teams = 4, .persistent = true, .exclusive = true},
    {.rows = 128, .teams = 4, .persistent = true, .exclusive = true},
    {.rows = 128, .warpgroups = 2, .teams = 2, .persistent = true, .exclusive = true},
    {.rows = 256, .warpgroups = 2, .teams = 2, .persistent = true, .exclusive = true},
};

/// Grows a list of tilings, one choice at a time.
class Options {
 public:
  explicit Options(std::vector<Tiling> tilings) : tilings_(std::move(tilings)) {}

  /// Replaces each tiling by those that `apply(tiling, value)` makes of it and accepts.
  template <class Apply>
  void vary(std::initializer_list<int> values, const Apply& apply) {
    std::vector<Tiling> varied;
    for (const Tiling& tiling : tilings_)
      for (const int value : values)
        if (Tiling copy = tiling; apply(copy, value)) varied.push_back(copy);
    tilings_ = std::move(varied);
  }

  std::vector<Tiling> take() { return std::move(tilings_); }

 private:
  std::vector<Tiling> tilings_;
};

/// Whether the sums, and the epilogue's operands for one chunk of columns, fit without spilling.
bool fits_registers(const Workload& work, const Tiling& tiling) {
  const int operands = tiling.rows / tiling.warpgroups / 32 * tiling.width * work.loaded_bytes / 4;
  const int others = tiling.persistent ? 36 : 24;
  // The assembler checks one instruction's registers against what the block has at its launch.
  const bool assembles = tiling.columns / 2 + 32 <= tiling.registers_at_launch();
  return assembles && tiling.sum_registers() + std::min(operands, 48) + others <= tiling.consumer_registers();
}

std::vector<Tiling> possible_tilings(const Workload& work, const ir::Target& target) {
  const int64_t depth_bytes = work.depth * work.element_bytes;
  Options options({std::begin(kCrews), std::end(kCrews)});

  options.vary({8, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 192, 224, 256}, [&](Tiling& tiling, int columns) {
    tiling.columns = columns;
    tiling.width = std::gcd(work.width, columns / 4);
    // Other widths than multiples of 32 have narrower stores, so they serve only to fit all the columns.
    const auto tiles = [&](int width) { return (work.columns - 1) / width + 1; };
    const bool needed = columns <= 32       ? columns == 8 || work.columns > columns / 2
                        : columns % 32 == 0 ? tiles(columns - 32) > tiles(columns)
                                            : tiles(columns - 16) > 1 && tiles(columns) == 1;
    return needed && fits_registers(work, tiling);
  });
  options.vary({128, 64, 32}, [&](Tiling& tiling, int bytes) {
    tiling.depth_bytes = bytes;
    if (work.whole_steps) return depth_bytes % bytes == 0;
    const bool half_empty = bytes > 32 && depth_bytes <= bytes / 2;
    const bool saves_work = (depth_bytes - 1) % (2 * bytes) < bytes;
    return !half_empty && (bytes == 128 || saves_work);
  });
  options.vary({false, true}, [&](Tiling& tiling, bool sliding) {
    tiling.taps = sliding ? work.sliding_taps : 1;
    tiling.halo = sliding ? work.halo : 0;
    tiling.loaded_rows = sliding ? tiling.rows + tiling.halo : std::min<int64_t>(tiling.rows, work.most_rows);
    return !sliding || work.sliding_taps > 1;
  });
  options.vary({1, 2, 3, 4, 6, 8}, [&](Tiling& tiling, int split) {
    tiling.split = split;
    const Division division(work, tiling);
    return split == 1 || (!tiling.persistent && work.fixed_depth && tiling.columns >= 16 && split <= division.steps &&
                          division.tiles * split <= 2 * target.multiprocessors);
  });
  options.vary({1, 2}, [&](Tiling& tiling, int sharers) {
    const int64_t rounds = (Division(work, tiling).tiles - 1) / target.multiprocessors + 1;
    tiling.sharers = sharers;
    if (work.fixed_rows) tiling.loaded_rows = Division(work, tiling).loaded_rows;
    if (tiling.teams > rounds && (tiling.teams > 2 || !tiling.exclusive)) return false;
    return sharers == 1 ||
           (tiling.exclusive && rounds > 1 && tiling.width >= 4 && tiling.columns >= 64 && work.rows > tiling.rows);
  });
  options.vary({false, true}, [&](Tiling& tiling, bool resident) {
    const Division division(work, tiling);
    tiling.resident_steps = resident ? std::min<int64_t>(division.steps, target.shared_bytes / 256) : 0;
    tiling.reads_b_once = resident || division.tiles <= target.multiprocessors;
    const bool possible = tiling.persistent && work.fixed_weights && division.strips <= target.multiprocessors &&
                          division.tiles > target.multiprocessors;
    if (resident) return possible && tiling.sharers == 1;
    return !possible || division.steps * tiling.b_bytes() > kAlwaysResidentBytes;
  });
  options.vary({2, 1}, [&](Tiling& tiling, int neighbours) {
    if (tiling.persistent && neighbours != tiling.blocks_per_multiprocessor()) return false;
    const int bytes = (target.shared_bytes + kReservedBytes) / neighbours - kReservedBytes;
    const int64_t steps = (Division(work, tiling).steps + tiling.split - 1) / tiling.split;
    const bool fits_whole = !tiling.persistent && work.fixed_depth && steps <= kMostStages;
    tiling.stages = fits_whole ? steps : kMostStages;
    if (neighbours == 1 && !tiling.persistent && 2 * tiling.shared_bytes() + kReservedBytes <= target.shared_bytes)
      return false;
    while (tiling.stages > 0 && tiling.shared_bytes() > bytes) --tiling.stages;
    return tiling.stages >= 3 || (fits_whole && tiling.stages == steps);
  });
  return options.take();
}

/// The features in which two tilings agree, from 0 to 1.
double likeness(const Tiling& a, const Tiling& b) {
  if (a.persistent != b.persistent || a.exclusive != b.exclusive) return 0;
  const int same = 2 * (a.columns == b.columns) + (a.rows == b.rows) + (a.teams == b.teams) +
                   (a.cluster() == b.cluster()) + (a.taps == b.taps);
  return same / 6.0;
}

}  // namespace

std::vector<Tiling> choose_tilings(const Workload& work, const ir::Target& target, size_t count) {
  struct Candidate {
    Tiling tiling;
    double cycles;
    double likeness = 0;  ///< To the closest of those chosen.

    double score() const { return cycles * (1 + 0.1 * likeness * likeness); }
  };
  std::vector<Candidate> candidates;
  for (const Tiling& tiling : possible_tilings(work, target))
    candidates.push_back({tiling, estimate_cycles(work, tiling, target)});

  std::vector<Tiling> chosen;
  while (chosen.size() < count && !candidates.empty()) {
    const auto best = std::ranges::min_element(candidates, {}, &Candidate::score);
    chosen.push_back(best->tiling);
    candidates.erase(best);
    for (Candidate& other : candidates)
      other.likeness = std::max(other.likeness, likeness(other.tiling, chosen.back()));
  }
  return chosen;
}

std::string to_string(const Tiling& tiling) {
  return fmt::format("{}x{}x{}b_{}x{}_s{}{}{}{}{}{}", tiling.rows, tiling.columns, tiling.depth_bytes,
                     tiling.warpgroups, tiling.teams, tiling.stages,
                     tiling.exclusive    ? "_persistent"
                     : tiling.persistent ? "_half_persistent"
                                         : "",
                     tiling.split > 1 ? fmt::format("_split{}", tiling.split) : "", tiling.sharers > 1 ? "_pair" : "",
                     tiling.taps > 1 ? "_sliding" : "", tiling.resident_steps != 0 ? "_resident" : "");
}

}  // namespace stoker::cuda
