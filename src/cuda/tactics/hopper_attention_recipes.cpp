// Chooses tilings for kernels/attention/hopper.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "cuda/tactics/attention_call.h"

namespace stoker::cuda {
namespace {

struct Tiling {
  int warpgroups;
  int key_blocks;
  int stages;
  bool persistent;
  int polynomials = 0;

  int queries() const { return 64 * warpgroups; }
  int step_keys() const { return 16 * key_blocks; }
  std::string name() const {
    return fmt::format("attention_hopper_{}x{}_stages{}_polynomials{}{}", queries(), step_keys(), stages, polynomials,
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
            .registers = (tiling.persistent ? 36 : 32) + scores + value_depth() / 2 +
                         attention.mask_registers(1, tiling.key_blocks),
            .shared_bytes = 2 * elements + 1024};
  }

  double cycles(const Tiling& tiling, const Problem& problem) const {
    const int64_t keys = problem.typical(attention.keys()), steps = divide_up(keys, tiling.step_keys());
    const double products = tiling.key_blocks * (depth() + value_depth()) / 2.0, softmax = 64.0 * tiling.key_blocks;
    const double end_cycles = 100 + 2.0 * value_depth();
    const Effort effort{
        .blocks = problem.typical(attention.tasks(tiling.queries())),
        .busy_cycles = steps * (std::max(products, softmax) + 30) + end_cycles,
        .lone_cycles = (tiling.persistent ? 400 : 1500) +
                       steps * (products + softmax + (tiling.stages == 2 && steps > 2 ? 500 : 250)) + end_cycles,
        .fetched_bytes = 2.0 * (attention.depth() + attention.value_depth()) * (keys + tiling.queries())};
    return (tiling.persistent ? 1150 : 0) + estimate_cycles(footprint(tiling), effort, problem.target);
  }

  KernelSpec launch(const Tiling& tiling, const ir::Target& target) const {
    const ir::FusedAttention& call = attention.call;
    const std::string config = attention.config(tiling.key_blocks, tiling.stages)
                                   .number("kPolynomials", tiling.polynomials)
                                   .flag("kPersistent", tiling.persistent)
                                   .number("kWarpgroups", tiling.warpgroups)
                                   .number("kPanel", panel(attention.depth()))
                                   .number("kValuePanel", panel(attention.value_depth()))
                                   .number("kSharedBytes", footprint(tiling).shared_bytes)
                                   .text();
    const ir::Expr tasks = attention.tasks(tiling.queries());
    const int resident = target.multiprocessors * footprint(tiling).resident_blocks(target);
    KernelSpec spec = instantiate(
        attention.group, target,
        {.header = "attention/hopper.cuh",
         .definitions = config,
         .statement = fmt::format("HopperAttention<Config>::run(arguments.maps, {})", attention.print_operands()),
         .blocks = tiling.persistent ? ir::minimum(tasks, resident) : tasks,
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
      const int64_t fewest_steps = divide_up(attention.keys().bounds().low, 16 * key_blocks);
      for (int stages = 2; stages <= std::min<int64_t>(4, fewest_steps + 1); ++stages)
        tilings.push_back({warpgroups, key_blocks, stages, /*persistent=*/true});
    }
  }
  return rank_recipes(Kernel{attention}, tilings, problem);
}

}  // namespace stoker::cuda
