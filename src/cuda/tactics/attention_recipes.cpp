// Chooses tilings for kernels/attention.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "cuda/tactics/families.h"
#include "cuda/tactics/instantiation.h"
#include "cuda/tactics/occupancy.h"

namespace stoker::cuda {
namespace {

constexpr int kGreatestDepth = 256;
constexpr int kMostWarps = 16;

struct Tiling {
  int query_warps, key_warps;
  int row_blocks, key_blocks;
  int stages;

  int warps() const { return query_warps * key_warps; }
  int queries() const { return 16 * row_blocks * query_warps; }
  int step_keys() const { return 16 * key_blocks * key_warps; }
  std::string name() const {
    return fmt::format("attention_{}x{}_warps{}x{}_stages{}", queries(), step_keys(), query_warps, key_warps, stages);
  }
};

bool is_head_size(const ir::Expr& size) {
  return size.integer() && size.bounds().within(8, kGreatestDepth) && ir::divisible(size, 8);
}

bool is_supported(const ir::Group& group, const ir::FusedAttention& call, const ir::Target& target) {
  const DType dtype = group.slots[call.q.slot].dtype;
  return (dtype == DType::f16 || (dtype == DType::bf16 && target.has_bf16())) && is_head_size(call.q.shape[3]) &&
         is_head_size(call.v.shape[3]) && std::isfinite(static_cast<float>(call.options.scale));
}

/// The facts about one FusedAttention that every tiling of it shares.
class AttentionKernel {
 public:
  AttentionKernel(const ir::Group& group, const ir::FusedAttention& call)
      : group_(group),
        call_(call),
        depth_(*call.q.shape[3].integer()),
        value_depth_(*call.v.shape[3].integer()),
        mask_per_query_(call.mask && !call.mask->strides[2].is(0) && !queries().is(1)) {}

  const ir::Expr& queries() const { return call_.q.shape[2]; }
  const ir::Expr& keys() const { return call_.k.shape[2]; }

  GridCost cost(const Tiling& tiling, const Problem& problem) const {
    const int operand_blocks = depth_blocks() + value_blocks();
    const int64_t steps = divide_up(problem.typical(keys()), tiling.step_keys());
    // For 16 x 16 scores: the exponentials, the products, or a scheduler's share of shared memory.
    const double block_cycles = std::max({64.0, 13.0 * operand_blocks, 16.0 * operand_blocks / tiling.row_blocks});
    const double step_cycles = tiling.row_blocks * tiling.key_blocks * block_cycles + 60;
    const double end_cycles = 20.0 * tiling.row_blocks * operand_blocks * (tiling.key_warps > 1 ? 2 : 1);
    const double busy_cycles = steps * step_cycles + end_cycles + 100;
    const int mask_rows = mask_per_query_ ? 2 * tiling.row_blocks : call_.mask.has_value();
    return {.blocks = problem.typical(blocks(tiling)),
            .warps = tiling.warps(),
            .registers = 48 + tiling.row_blocks * (8 * tiling.key_blocks + 8 * value_blocks() + 4 * depth_blocks()) +
                         4 * mask_rows * tiling.key_blocks,
            .shared_bytes = shared_bytes(tiling),
            .busy_cycles = busy_cycles,
            .lone_cycles = 1200 + 1.3 * busy_cycles + 150.0 * steps + (steps > tiling.stages ? 200.0 * steps : 0),
            .fetched_bytes = 2.0 * (depth_ + value_depth_) * (problem.typical(keys()) + tiling.queries())};
  }

  KernelSpec launch(const Tiling& tiling) const {
    const std::string statement = fmt::format(
        "Attention<Config>::run({{{}, {}, {},\n    {},\n    {},\n    {},\n    {},\n    {}}})",
        print_int(call_.q.shape[1]), print_int(queries()), print_int(keys()), print_view(call_.q), print_view(call_.k),
        print_view(call_.v), print_view(call_.out), call_.mask ? print_view(*call_.mask) : "{}");
    const int threads = 32 * tiling.warps();
    return {.source = print_kernel(group_, "attention.cuh", config(tiling).text(), threads, statement),
            .grid = {blocks(tiling), 1, 1},
            .threads = threads,
            .shared_bytes = shared_bytes(tiling)};
  }

 private:
  int depth_blocks() const { return divide_up(depth_, 16); }
  int value_blocks() const { return divide_up(value_depth_, 16); }

  ir::Expr blocks(const Tiling& tiling) const {
    return call_.q.shape[0] * call_.q.shape[1] * ir::ceil_div(queries(), tiling.queries());
  }

  int shared_bytes(const Tiling& tiling) const {
    const int line = 32 * depth_blocks() + 16, value_line = 32 * value_blocks() + 16;
    const int ring = tiling.queries() * line + tiling.stages * tiling.step_keys() * (line + value_line);
    const int parts = tiling.key_warps * tiling.queries() * (64 * value_blocks() + 40);
    return std::max(ring, tiling.key_warps > 1 ? parts : 0);
  }

  bool mask_has_pairs() const {
    const auto even = [](const ir::Expr& size) { return ir::divisible(size, 2); };
    const auto& mask = call_.mask;
    return mask && mask->strides[3].is(1) && even(keys()) && even(mask->offset) &&
           std::all_of(mask->strides.begin(), mask->strides.end() - 1, even);
  }

  ConfigStruct config(const Tiling& tiling) const {
    const auto scale = static_cast<float>(call_.options.scale);
    return ConfigStruct("Config")
        .type("Element", group_.slots[call_.q.slot].dtype)
        .type("MaskElement", call_.mask ? group_.slots[call_.mask->slot].dtype : DType::f32)
        .real("kScale", scale)
        .flag("kRawScores", !call_.mask && scale > 1e-6F && scale < 1e6F)
        .flag("kZeroMaskedRows", call_.options.zero_masked_rows)
        .flag("kMasked", call_.mask.has_value())
        .flag("kMaskPerQuery", mask_per_query_)
        .number("kMaskWidth", mask_has_pairs() ? 2 : 1)
        .number("kDepth", depth_)
        .number("kValueDepth", value_depth_)
        .number("kQueryWarps", tiling.query_warps)
        .number("kKeyWarps", tiling.key_warps)
        .number("kRowBlocks", tiling.row_blocks)
        .number("kKeyBlocks", tiling.key_blocks)
        .number("kStages", tiling.stages)
        .number("kSharedBytes", shared_bytes(tiling));
  }

  const ir::Group& group_;
  const ir::FusedAttention& call_;
  int depth_, value_depth_;
  bool mask_per_query_;
};

/// The best way for a given grid of warps to step through the keys.
std::optional<Ranked<Tiling>> with_best_steps(Tiling tiling, const AttentionKernel& kernel, const Problem& problem) {
  std::optional<Ranked<Tiling>> best;
  for (tiling.key_blocks = 1; tiling.key_blocks <= 8; ++tiling.key_blocks) {
    const bool one_step = kernel.keys().bounds().high <= tiling.step_keys();
    for (tiling.stages = one_step ? 1 : 2; tiling.stages <= (one_step ? 1 : 3); ++tiling.stages) {
      const GridCost cost = kernel.cost(tiling, problem);
      if (!cost.fits(problem.target)) continue;
      const double cycles = cost.cycles(problem.target);
      if (!best || cycles < best->cycles) best = {tiling, cycles};
    }
  }
  return best;
}

}  // namespace

Recipes attention_recipes(const Problem& problem) {
  const auto* call = problem.group.as<ir::FusedAttention>();
  if (!call || !is_supported(problem.group, *call, problem.target)) return {};
  const AttentionKernel kernel(problem.group, *call);

  std::vector<Ranked<Tiling>> tilings;
  for (int row_blocks : {1, 2}) {
    for (int query_warps = 1; query_warps <= kMostWarps; ++query_warps) {
      for (int key_warps = 1; key_warps <= std::min(8, kMostWarps / query_warps); ++key_warps) {
        const Tiling warps{.query_warps = query_warps, .key_warps = key_warps, .row_blocks = row_blocks};
        if (const auto tiling = with_best_steps(warps, kernel, problem)) tilings.push_back(*tiling);
      }
    }
  }
  return best_recipes(kernel, std::move(tilings), problem.request);
}

}  // namespace stoker::cuda
