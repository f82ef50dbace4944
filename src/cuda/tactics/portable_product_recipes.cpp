// Chooses tilings for kernels/portable_product.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "cuda/codegen/source.h"
#include "cuda/tactics/families.h"
#include "cuda/tactics/instantiation.h"
#include "cuda/tactics/unfolded_operand.h"

namespace stoker::cuda {
namespace {

constexpr int kWarpDepthBytes = 64;

struct Tiling {
  int row_warps, column_warps, depth_warps;
  int row_blocks, column_blocks;
  int stages = 2;

  int warps() const { return row_warps * column_warps * depth_warps; }
  int rows() const { return 16 * row_blocks * row_warps; }
  int columns() const { return 16 * column_blocks * column_warps; }
  std::string name() const {
    return fmt::format("portable_{}x{}_warps{}x{}x{}", rows(), columns(), row_warps, column_warps, depth_warps);
  }
};

constexpr std::array<Tiling, 11> kTilings{{
    {2, 2, 1, 4, 4},  // 128 x 128
    {2, 4, 1, 4, 2},  // 128 x 128, in half the registers
    {2, 2, 1, 4, 2},  // 128 x 64
    {4, 1, 1, 2, 2},  // 128 x 32
    {4, 1, 1, 2, 1},  // 128 x 16
    {2, 2, 1, 2, 2},  // 64 x 64
    {2, 2, 2, 2, 2},  // 64 x 64, and from here on the depth is split
    {2, 1, 4, 2, 2},  // 64 x 32
    {1, 1, 4, 2, 2},  // 32 x 32
    {1, 1, 8, 1, 2},  // 16 x 32
    {1, 1, 8, 1, 1},  // 16 x 16
}};

/// The facts about one Product that every tiling of it shares.
class ProductKernel {
 public:
  ProductKernel(const ir::Group& group, const ir::Product& product, const ir::Target& target)
      : group_(group),
        operands_(unfold(group, product)),
        dtype_(group.slots[product.a.slot].dtype),
        tensor_cores_(dtype_ != DType::f32 || (product.tf32 && target.has_tf32())),
        asynchronous_(target.architecture >= 80) {}

  /// The deepest ring that is of use, and that leaves room for a second block.
  int stages(Tiling tiling, const Problem& problem) const {
    const int64_t most = std::min<int64_t>(asynchronous_ ? 4 : 2, steps(tiling, problem) + 1);
    while (tiling.stages < most && (tiling.stages + 1) * stage_bytes(tiling) <= problem.target.shared_bytes / 2)
      ++tiling.stages;
    return tiling.stages;
  }

  Footprint footprint(const Tiling& tiling) const {
    const int parts = 4 * tiling.depth_warps * tiling.rows() * tiling.columns();
    const int operands = (tensor_cores_ ? 8 : 12) * tiling.row_blocks;
    return {.warps = tiling.warps(),
            .registers = 48 + 8 * tiling.row_blocks * tiling.column_blocks + operands + loader_registers(tiling),
            .shared_bytes = std::max(tiling.stages * stage_bytes(tiling), tiling.depth_warps > 1 ? parts : 0)};
  }

  double cycles(const Tiling& tiling, const Problem& problem) const {
    const int sums = tiling.row_blocks * tiling.column_blocks, fragments = tiling.row_blocks + tiling.column_blocks;
    const double arithmetic = tensor_cores_ ? std::max(26.0 * sums, 32.0 * fragments) : 128.0 * sums + 48.0 * fragments;
    const double end_cycles = (tiling.depth_warps > 1 ? 120.0 : 80.0) * sums;
    const double count = steps(tiling, problem);
    const double busy_cycles = count * (arithmetic + 8 * transfers(tiling) + 20) + end_cycles + 100;
    const double depth_bytes = problem.typical(operands_.a.depth()) * size_of(dtype_);
    const Effort effort{.blocks = problem.typical(blocks(tiling)),
                        .busy_cycles = busy_cycles,
                        .lone_cycles = 1500 + 1.2 * busy_cycles + count * 500 / (tiling.stages - 1),
                        .fetched_bytes = (tiling.rows() + tiling.columns()) * depth_bytes};
    return estimate_cycles(footprint(tiling), effort, problem.target);
  }

  KernelSpec launch(const Tiling& tiling, const ir::Target& target) const {
    const std::string definitions = print_epilogue(group_, epilogue_width(group_)) +
                                    operands_.a.print_layout("LayoutA") + operands_.b.print_layout("LayoutB") +
                                    config(tiling).text();
    const std::string statement =
        fmt::format("PortableProduct<Config, Arguments, Epilogue>::run(arguments,\n    {},\n    {})",
                    operands_.a.print(), operands_.b.print());
    return instantiate(group_, target,
                       {"portable_product.cuh", definitions, statement, blocks(tiling), footprint(tiling)});
  }

 private:
  int warp_depth() const { return kWarpDepthBytes / size_of(dtype_); }

  int64_t steps(const Tiling& tiling, const Problem& problem) const {
    return divide_up(problem.typical(operands_.a.depth()), warp_depth() * tiling.depth_warps);
  }

  ir::Expr blocks(const Tiling& tiling) const {
    return group_.domain[0] * ir::ceil_div(operands_.a.rows, tiling.rows()) *
           ir::ceil_div(operands_.b.rows, tiling.columns());
  }

  int stage_bytes(const Tiling& tiling) const {
    const int depth = warp_depth() * tiling.depth_warps;
    return operands_.a.tile_bytes(tiling.rows(), depth) + operands_.b.tile_bytes(tiling.columns(), depth);
  }

  /// The copies that a thread makes in each step.
  int transfers(const Tiling& tiling) const {
    const auto chunks = [&](int rows) { return divide_up(rows * tiling.depth_warps * 4, 32 * tiling.warps()); };
    return static_cast<int>(chunks(tiling.rows()) * operands_.a.pieces() +
                            chunks(tiling.columns()) * operands_.b.pieces());
  }

  int loader_registers(const Tiling& tiling) const { return (asynchronous_ ? 3 : 6) * transfers(tiling); }

  ConfigStruct config(const Tiling& tiling) const {
    return ConfigStruct("Config")
        .type("Element", dtype_)
        .type("A", "LayoutA")
        .type("B", "LayoutB")
        .flag("kTensorCores", tensor_cores_)
        .number("kRowWarps", tiling.row_warps)
        .number("kColumnWarps", tiling.column_warps)
        .number("kDepthWarps", tiling.depth_warps)
        .number("kRowBlocks", tiling.row_blocks)
        .number("kColumnBlocks", tiling.column_blocks)
        .number("kWarpDepth", warp_depth())
        .number("kStages", tiling.stages)
        .number("kSharedBytes", footprint(tiling).shared_bytes);
  }

  const ir::Group& group_;
  UnfoldedProduct operands_;
  DType dtype_;
  bool tensor_cores_;
  bool asynchronous_;  ///< Whether there is cp.async.
};

}  // namespace

Recipes portable_product_recipes(const Problem& problem) {
  const auto* product = problem.group.as<ir::Product>();
  if (!product) return {};
  const DType dtype = problem.group.slots[product->a.slot].dtype;
  if (dtype != DType::f32 && dtype != DType::f16 && !(dtype == DType::bf16 && problem.target.has_bf16())) return {};
  const ProductKernel kernel(problem.group, *product, problem.target);

  std::vector<Tiling> tilings(kTilings.begin(), kTilings.end());
  for (Tiling& tiling : tilings) tiling.stages = kernel.stages(tiling, problem);
  return in_order(rank_recipes(kernel, tilings, problem));
}

}  // namespace stoker::cuda
