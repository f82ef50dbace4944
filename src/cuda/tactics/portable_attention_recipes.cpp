// Chooses tilings for kernels/attention/portable.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "cuda/tactics/attention_call.h"

namespace stoker::cuda {
namespace {

constexpr int kMostWarps = 16;

struct Tiling {
  int query_warps, key_warps;
  int row_blocks, key_blocks;
  int stages;

  int warps() const { return query_warps * key_warps; }
  int queries() const { return 16 * row_blocks * query_warps; }
  int step_keys() const { return 16 * key_blocks * key_warps; }
  std::array<int, 3> kind() const { return {query_warps, key_warps, row_blocks}; }
  std::string name() const {
    return fmt::format("attention_mma_{}x{}_warps{}x{}_stages{}", queries(), step_keys(), query_warps, key_warps,
                       stages);
  }
};

struct Kernel {
  AttentionCall attention;

  int depth_blocks() const { return static_cast<int>(divide_up(attention.depth(), 16)); }
  int value_blocks() const { return static_cast<int>(divide_up(attention.value_depth(), 16)); }

  Footprint footprint(const Tiling& tiling) const {
    const int line = 32 * depth_blocks(), value_line = 32 * value_blocks();
    const int ring = tiling.queries() * line + tiling.stages * tiling.step_keys() * (line + value_line);
    const int parts = tiling.key_warps * tiling.queries() * (64 * value_blocks() + 40);
    const int tiles = tiling.row_blocks * (8 * tiling.key_blocks + 8 * value_blocks() + 4 * depth_blocks());
    return {.warps = tiling.warps(),
            .registers = 48 + tiles + attention.mask_registers(tiling.row_blocks, tiling.key_blocks),
            .shared_bytes = std::max(ring, tiling.key_warps > 1 ? parts : 0)};
  }

  double cycles(const Tiling& tiling, const Problem& problem) const {
    return attention.cycles(problem, tiling.queries(), tiling.step_keys(),
                            [&](int64_t blocks, int64_t keys) { return cycles(tiling, blocks, keys, problem.target); });
  }

  double cycles(const Tiling& tiling, int64_t blocks, int64_t keys, const ir::Target& target) const {
    const int operand_blocks = depth_blocks() + value_blocks();
    const int64_t steps = divide_up(keys, tiling.step_keys());
    const double key_block_cycles = tiling.row_blocks * (32 + 16.0 * operand_blocks) + 5.0 * operand_blocks;
    const double extra_cycles = tiling.key_blocks * attention.extra_softmax_cycles(keys, tiling.step_keys());
    const double end_cycles = 45.0 * operand_blocks * (tiling.key_warps > 1 ? 2 : 1);
    const Effort effort{
        .blocks = blocks,
        .busy_cycles =
            steps * (tiling.key_blocks * key_block_cycles + 50) + tiling.row_blocks * (extra_cycles + end_cycles),
        .idle_cycles = 2200 + steps * (tiling.stages == 2 && steps > 2 ? 380.0 : 350.0),
        .fetched_bytes = 2.0 * (attention.depth() + attention.value_depth()) * (keys + tiling.queries())};
    return estimate_cycles(footprint(tiling), effort, target);
  }

  KernelSpec launch(const Tiling& tiling, const ir::Target& target) const {
    const std::string config = attention.config(tiling.key_blocks, tiling.stages)
                                   .number("kQueryWarps", tiling.query_warps)
                                   .number("kKeyWarps", tiling.key_warps)
                                   .number("kRowBlocks", tiling.row_blocks)
                                   .number("kSharedBytes", footprint(tiling).shared_bytes)
                                   .text();
    return instantiate(attention.group, target,
                       {.header = "attention/portable.cuh",
                        .definitions = config,
                        .statement = fmt::format("PortableAttention<Config>::run({})", attention.print_operands()),
                        .blocks = attention.tasks(tiling.queries()),
                        .footprint = footprint(tiling)});
  }
};

/// Adds the ways for a grid of warps to step through the keys.
void add_ways_to_step(Tiling tiling, const AttentionCall& attention, std::vector<Tiling>& tilings) {
  for (tiling.key_blocks = 1; tiling.key_blocks <= 8; ++tiling.key_blocks) {
    for (const int stages : attention.ring_stages(tiling.step_keys())) {
      tiling.stages = stages;
      tilings.push_back(tiling);
    }
  }
}

}  // namespace

Ranking portable_attention_recipes(const AttentionCall& attention, const Problem& problem) {
  std::vector<Tiling> tilings;
  for (const int row_blocks : {1, 2})
    for (int query_warps = 1; query_warps <= kMostWarps; ++query_warps)
      for (int key_warps = 1; key_warps <= std::min(8, kMostWarps / query_warps); ++key_warps)
        add_ways_to_step({query_warps, key_warps, row_blocks}, attention, tilings);
  return rank_recipes(Kernel{attention}, tilings, problem);
}

}  // namespace stoker::cuda
