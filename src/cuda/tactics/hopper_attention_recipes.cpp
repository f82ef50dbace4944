// Chooses tilings for kernels/attention/hopper.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "cuda/tactics/attention_call.h"

namespace stoker::cuda {
namespace {

struct Tiling {
  int warpgroups;
  int key_blocks;
  int stages;
  bool persistent;

  int queries() const { return 64 * warpgroups; }
  int step_keys() const { return 16 * key_blocks; }
  std::array<int, 3> kind() const { return {warpgroups, persistent, stages == 1}; }
  std::string name() const {
    return fmt::format("attention_hopper_{}x{}_stages{}{}", queries(), step_keys(), stages,
                       persistent ? "_persistent" : "");
  }
};

/// A head size as it lies in shared memory, and the width of its panels.
int padded(int depth) { return static_cast<int>(divide_up(depth, 32) * 32); }
int panel(int depth) { return padded(depth) % 64 == 0 ? 64 : 32; }

TensorMapSpec tensor_map(const ir::View& view, int rows) {
  const int columns = panel(static_cast<int>(*view.shape[3].integer()));
  return {.slot = view.slot,
          .offset = view.offset,
          .extents = {view.shape.rbegin(), view.shape.rend()},
          .strides = {view.strides.rbegin() + 1, view.strides.rend()},
          .box = {columns, rows, 1, 1},
          .swizzle_bytes = 2 * columns};
}

bool suits_tma(const ir::View& view) {
  return std::ranges::all_of(view.strides, [](const ir::Expr& stride) { return stride.bounds().low >= 0; });
}

struct Kernel {
  AttentionCall attention;

  int depth() const { return padded(attention.depth()); }
  int value_depth() const { return padded(attention.value_depth()); }

  Footprint footprint(const Tiling& tiling) const {
    const bool one_step =
        tiling.stages == 1 || (attention.keys().integer() && *attention.keys().integer() <= tiling.step_keys());
    const int scores = (one_step ? 8 : 12) * tiling.key_blocks;
    const int elements = (tiling.persistent ? 2 : 1) * tiling.queries() * depth() +
                         tiling.stages * tiling.step_keys() * (depth() + value_depth());
    return {.warps = 4 * tiling.warpgroups,
            .registers = (attention.call.options.causal ? 40
                          : tiling.persistent           ? 36
                                                        : 32) +
                         scores + value_depth() / 2 + attention.mask_registers(1, tiling.key_blocks),
            .shared_bytes = 2 * elements + 1024};
  }

  double cycles(const Tiling& tiling, const Problem& problem) const {
    return attention.cycles(problem, tiling.queries(), tiling.step_keys(),
                            [&](int64_t blocks, int64_t keys) { return cycles(tiling, blocks, keys, problem.target); });
  }

  double cycles(const Tiling& tiling, int64_t blocks, int64_t keys, const ir::Target& target) const {
    const int64_t steps = divide_up(keys, tiling.step_keys());
    const int operand_blocks = (depth() + value_depth()) / 16;
    const double step_cycles = tiling.key_blocks * (40 + 8.0 * operand_blocks) + (tiling.persistent ? 90 : 60);
    const double extra_cycles = tiling.key_blocks * attention.extra_softmax_cycles(keys, tiling.step_keys());
    const double waiting_cycles = steps * (tiling.stages == 2 && steps > 2 ? 510.0 : 480.0);
    const Effort effort{
        .blocks = blocks,
        .busy_cycles = steps * step_cycles + extra_cycles + 70.0 * operand_blocks,
        .idle_cycles = (tiling.persistent    ? 500
                        : tiling.stages == 1 ? 1600
                                             : 2200) +
                       waiting_cycles,
        .fetched_bytes = 2.0 * (attention.depth() + attention.value_depth()) * (keys + tiling.queries())};
    return (tiling.persistent ? 1000 : 0) + estimate_cycles(footprint(tiling), effort, target);
  }

  int resident_blocks(const Tiling& tiling, const ir::Target& target) const {
    return target.multiprocessors * footprint(tiling).resident_blocks(target);
  }

  KernelSpec launch(const Tiling& tiling, const ir::Target& target) const {
    const ir::FusedAttention& call = attention.call;
    const std::string config = attention.config(tiling.key_blocks, tiling.stages)
                                   .flag("kPersistent", tiling.persistent)
                                   .number("kWarpgroups", tiling.warpgroups)
                                   .number("kPanel", panel(attention.depth()))
                                   .number("kValuePanel", panel(attention.value_depth()))
                                   .number("kSharedBytes", footprint(tiling).shared_bytes)
                                   .text();
    const ir::Expr tasks = attention.tasks(tiling.queries());
    KernelSpec spec = instantiate(
        attention.group, target,
        {.header = "attention/hopper.cuh",
         .definitions = config,
         .statement = fmt::format("HopperAttention<Config>::run(arguments.maps, {})", attention.print_operands()),
         .blocks = tiling.persistent ? ir::minimum(tasks, resident_blocks(tiling, target)) : tasks,
         .footprint = footprint(tiling),
         .tensor_maps = {tensor_map(call.q, 64), tensor_map(call.k, tiling.step_keys()),
                         tensor_map(call.v, tiling.step_keys())}});
    spec.hopper = true;
    return spec;
  }
};

}  // namespace

Ranking hopper_attention_recipes(const AttentionCall& attention, const Problem& problem) {
  const ir::FusedAttention& call = attention.call;
  if (attention.keys().bounds().low < 1 || !suits_tma(call.q) || !suits_tma(call.k) || !suits_tma(call.v)) return {};

  std::vector<Tiling> tilings;
  for (int warpgroups = 1; warpgroups <= 6; ++warpgroups) {
    for (int key_blocks = 2; key_blocks <= 16; ++key_blocks) {
      for (const int stages : attention.ring_stages(16 * key_blocks))
        tilings.push_back({warpgroups, key_blocks, stages, /*persistent=*/false});
      if (call.options.causal) continue;
      const int64_t fewest_steps = divide_up(attention.keys().bounds().low, 16 * key_blocks);
      for (int stages = 2; stages <= std::min<int64_t>(4, fewest_steps + 1); ++stages)
        tilings.push_back({warpgroups, key_blocks, stages, /*persistent=*/true});
    }
  }
  const Kernel kernel{attention};
  std::erase_if(tilings, [&](const Tiling& tiling) {
    if (attention.leaves_idle(tiling.queries(), 64)) return true;
    return tiling.persistent &&
           problem.typical(attention.tasks(tiling.queries())) <= kernel.resident_blocks(tiling, problem.target);
  });
  return rank_recipes(kernel, tilings, problem);
}

}  // namespace stoker::cuda
