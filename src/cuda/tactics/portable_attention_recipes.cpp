// Chooses tilings for kernels/attention/portable.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "cuda/tactics/attention_call.h"

namespace stoker::cuda {
namespace {

constexpr int kMostWarps = 16;
constexpr int kMostSplits = 32;
constexpr int kPartialBytes = 32;  // of four columns
constexpr int64_t kMostWorkspaceBytes = 128 << 20;
constexpr double kMergeCycles = 2500;

struct Tiling {
  int query_warps, key_warps;
  int row_blocks, key_blocks;
  int stages;
  int splits = 1;  ///< The blocks that share a task's keys.

  int warps() const { return query_warps * key_warps; }
  int queries() const { return 16 * row_blocks * query_warps; }
  int step_keys() const { return 16 * key_blocks * key_warps; }
  std::array<int, 3> kind() const {
    return splits > 1 ? std::array{0, 0, splits} : std::array{query_warps, key_warps, row_blocks};
  }
  std::string name() const {
    return fmt::format("attention_mma_{}x{}_warps{}x{}_stages{}{}", queries(), step_keys(), query_warps, key_warps,
                       stages, splits > 1 ? fmt::format("_split{}", splits) : "");
  }
};

struct Kernel {
  AttentionCall attention;

  int depth_blocks() const { return static_cast<int>(divide_up(attention.depth(), 16)); }
  int value_blocks() const { return static_cast<int>(divide_up(attention.value_depth(), 16)); }
  int element_bytes() const { return size_of(attention.dtype()); }

  Footprint footprint(const Tiling& tiling) const {
    const int line = 16 * element_bytes() * depth_blocks(), value_line = 16 * element_bytes() * value_blocks();
    const int ring = tiling.queries() * line + tiling.stages * tiling.step_keys() * (line + value_line);
    const int parts = tiling.key_warps * tiling.queries() * (64 * value_blocks() + 40);
    const int queries = attention.needs_full_precision() ? 32 : element_bytes() == 4 ? 16 : 4 * depth_blocks();
    const int tiles = tiling.row_blocks * (8 * tiling.key_blocks + 8 * value_blocks() + queries);
    return {.warps = tiling.warps(),
            .registers = 48 + tiles + attention.mask_registers(tiling.row_blocks, tiling.key_blocks),
            .shared_bytes = std::max(ring, tiling.key_warps > 1 ? parts : 0)};
  }

  double cycles(const Tiling& tiling, const Problem& problem) const {
    const auto of_tasks = [&](int64_t tasks, int64_t keys) {
      return cycles(tiling, tasks * tiling.splits, divide_up(keys, tiling.splits), problem.target);
    };
    return attention.cycles(problem, tiling.queries(), tiling.step_keys(), of_tasks) +
           (tiling.splits > 1 ? kMergeCycles : 0);
  }

  double cycles(const Tiling& tiling, int64_t blocks, int64_t keys, const ir::Target& target) const {
    const int operand_blocks = depth_blocks() + value_blocks();
    const int64_t steps = divide_up(keys, tiling.step_keys());
    // To multiply 16 x 16 x 16, and to make 16 x 16 keys or values ready for it.
    const auto [multiply, load] = attention.needs_full_precision() ? std::pair(96.0, 40.0)
                                  : element_bytes() == 4           ? std::pair(32.0, 28.0)
                                                                   : std::pair(16.0, 5.0);
    const double key_block_cycles = tiling.row_blocks * (32 + multiply * operand_blocks) + load * operand_blocks;
    const double extra_cycles = tiling.key_blocks * attention.extra_softmax_cycles(keys, tiling.step_keys());
    const double end_cycles = 45.0 * operand_blocks * (tiling.key_warps > 1 ? 2 : 1);
    const Effort effort{.blocks = blocks,
                        .busy_cycles = steps * (tiling.key_blocks * key_block_cycles + 50) +
                                       tiling.row_blocks * (extra_cycles + end_cycles),
                        .idle_cycles = 2200 + steps * (tiling.stages == 2 && steps > 2 ? 380.0 : 350.0),
                        .fetched_bytes = 1.0 * element_bytes() * (attention.depth() + attention.value_depth()) *
                                         (keys + tiling.queries())};
    return estimate_cycles(footprint(tiling), effort, target);
  }

  /// What one split of the keys leaves in the workspace, in fours of columns.
  ir::Expr partials() const {
    const ir::Shape& shape = attention.call.out.shape;
    return shape[0] * shape[1] * shape[2] * (attention.value_depth() / 4);
  }

  bool has_workspace_for(int splits) const {
    return partials().bounds().high <= kMostWorkspaceBytes / (splits * kPartialBytes);
  }

  std::vector<KernelSpec> launch(const Tiling& tiling, const ir::Target& target) const {
    const std::string config = attention.config(tiling.key_blocks, tiling.stages)
                                   .number("kQueryWarps", tiling.query_warps)
                                   .number("kKeyWarps", tiling.key_warps)
                                   .number("kRowBlocks", tiling.row_blocks)
                                   .number("kSplits", tiling.splits)
                                   .number("kPartialBytes", kPartialBytes)
                                   .number("kSharedBytes", footprint(tiling).shared_bytes)
                                   .text();
    const auto instance = [&](std::string_view function, const ir::Expr& blocks, const Footprint& needs) {
      return instantiate(attention.group, target,
                         {.header = "attention/portable.cuh",
                          .definitions = config,
                          .statement = fmt::format("{}({}, arguments.workspace)", function, attention.print_operands()),
                          .blocks = blocks,
                          .footprint = needs});
    };
    KernelSpec attend =
        instance("PortableAttention<Config>::run", attention.tasks(tiling.queries()), footprint(tiling));
    if (tiling.splits == 1) return {attend};
    attend.grid[1] = tiling.splits;
    KernelSpec merge = instance("merge_splits<Config>", ir::ceil_div(partials(), 64),
                                {.warps = 2, .registers = 255, .shared_bytes = 0});
    attend.workspace_bytes = merge.workspace_bytes = partials().bounds().high * tiling.splits * kPartialBytes;
    return {attend, merge};
  }
};

/// Adds the ways for a grid of warps to step through the keys.
void add_ways_to_step(Tiling tiling, const AttentionCall& attention, std::vector<Tiling>& tilings) {
  for (tiling.key_blocks = 1; tiling.key_blocks <= 8; ++tiling.key_blocks) {
    for (const int stages : attention.ring_stages(tiling.splits * tiling.step_keys())) {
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

  const Kernel kernel{attention};
  const bool few_queries = problem.typical(attention.queries()) <= 32;
  for (int splits = 2; few_queries && splits <= kMostSplits && kernel.has_workspace_for(splits); splits *= 2)
    for (const int key_warps : {2, 4, 8})
      add_ways_to_step({.query_warps = 1, .key_warps = key_warps, .row_blocks = 1, .splits = splits}, attention,
                       tilings);
  std::erase_if(tilings, [&](const Tiling& tiling) {
    return attention.leaves_idle(tiling.queries(), 16 * tiling.row_blocks) ||
           (tiling.splits > 1 && (tiling.splits / 2) * tiling.step_keys() >= problem.typical(attention.keys()));
  });
  return rank_recipes(kernel, tilings, problem);
}

}  // namespace stoker::cuda
