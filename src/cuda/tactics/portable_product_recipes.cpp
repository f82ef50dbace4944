// Chooses tilings for kernels/portable_product.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "cuda/codegen/source.h"
#include "cuda/tactics/families.h"
#include "cuda/tactics/instantiation.h"
#include "cuda/tactics/unfolded_operand.h"

namespace stoker::cuda {
namespace {

struct Tiling {
  int row_warps, column_warps, depth_warps;
  int row_blocks, column_blocks;
  int depth_bytes = 64;  ///< That a warp takes in each step.
  int stages = 2;
  int packing = 1;  ///< How many times smaller a weight is than an activation.

  int warps() const { return row_warps * column_warps * depth_warps; }
  int rows() const { return 16 * row_blocks * row_warps; }
  int columns() const { return 16 * column_blocks * column_warps; }
  int step_bytes() const { return depth_bytes * depth_warps; }
  int stage_bytes() const { return rows() * step_bytes() + columns() * step_bytes() / packing; }
  std::string kind() const { return name(); }
  std::string name() const {
    return fmt::format("portable_{}x{}x{}_warps{}x{}x{}", rows(), columns(), step_bytes(), row_warps, column_warps,
                       depth_warps);
  }
};

constexpr std::array<Tiling, 12> kTilings{{
    {2, 2, 1, 4, 4, 128},  // 128 x 128
    {2, 2, 1, 4, 4},       // 128 x 128, in half the shared memory
    {2, 4, 1, 4, 2},       // 128 x 128, in half the registers too
    {2, 2, 1, 4, 2},       // 128 x 64
    {4, 1, 1, 2, 2},       // 128 x 32
    {4, 1, 1, 2, 1},       // 128 x 16
    {2, 2, 1, 2, 2},       // 64 x 64
    {2, 2, 2, 2, 2},       // 64 x 64, and from here on the depth is split
    {2, 1, 4, 2, 2},       // 64 x 32
    {1, 1, 4, 2, 2},       // 32 x 32
    {1, 1, 8, 1, 2},       // 16 x 32
    {1, 1, 8, 1, 1},       // 16 x 16
}};

/// The facts about one Product that every tiling of it shares.
class ProductKernel {
 public:
  ProductKernel(const ir::Group& group, const ir::Product& product, const ir::Target& target)
      : group_(group),
        product_(product),
        operands_(unfold(group, product)),
        dtype_(group.slots[product.a.slot].dtype),
        tensor_cores_(dtype_ != DType::f32 || (product.tf32 && target.has_tf32())),
        asynchronous_(target.architecture >= 80) {}

  /// The deepest ring that is of use, and that leaves room for a second block.
  int stages(Tiling tiling, const Problem& problem) const {
    const int64_t most = std::min<int64_t>(asynchronous_ ? 4 : 2, steps(tiling, problem) + 1);
    while (tiling.stages < most && (tiling.stages + 1) * tiling.stage_bytes() <= problem.target.shared_bytes / 2)
      ++tiling.stages;
    return tiling.stages;
  }

  Footprint footprint(const Tiling& tiling) const {
    const int parts = 4 * tiling.depth_warps * tiling.rows() * tiling.columns();
    const int sums = tiling.row_blocks * tiling.column_blocks;
    const int operands = (dtype_ == DType::f32 ? 12 : 4) * tiling.row_blocks + (tensor_cores_ ? 0 : 2 * sums);
    return {.warps = tiling.warps(),
            .registers = 36 + 8 * sums + operands + loader_registers(tiling),
            .shared_bytes = std::max(tiling.stages * tiling.stage_bytes(), tiling.depth_warps > 1 ? parts : 0)};
  }

  double cycles(const Tiling& tiling, const Problem& problem) const {
    const int sums = tiling.row_blocks * tiling.column_blocks, fragments = tiling.row_blocks + tiling.column_blocks;
    const double arithmetic = tensor_cores_ ? 24.0 * sums + 4.0 * fragments : 128.0 * sums + 24.0 * fragments;
    const double step_cycles = arithmetic * tiling.depth_bytes / 64 + 16 * transfers(tiling) + 45;
    const double count = steps(tiling, problem);
    const double depth_bytes = problem.typical(operands_.a.depth()) * size_of(dtype_);
    const Effort effort{.blocks = problem.typical(blocks(tiling)),
                        .busy_cycles = count * step_cycles + (tiling.depth_warps > 1 ? 54.0 : 36.0) * sums,
                        .idle_cycles = 4000 + count * (tiling.stages == 2 ? 400 : 50),
                        .fetched_bytes = tiling.stage_bytes() * depth_bytes / tiling.step_bytes()};
    return estimate_cycles(footprint(tiling), effort, problem.target);
  }

  KernelSpec launch(const Tiling& tiling, const ir::Target& target) const {
    const std::string definitions = print_epilogue(group_, epilogue_width(group_)) +
                                    operands_.a.print_layout("LayoutA") + operands_.b.print_layout("LayoutB") +
                                    config(tiling).text();
    const std::string statement =
        fmt::format("PortableProduct<Config, Arguments, Epilogue>::run(arguments,\n    {},\n    {}, {})",
                    operands_.a.print(), operands_.b.print(), print_keys(product_));
    return instantiate(group_, target,
                       {"portable_product.cuh", definitions, statement, blocks(tiling), footprint(tiling)});
  }

 private:
  int64_t steps(const Tiling& tiling, const Problem& problem) const {
    return divide_up(problem.typical(operands_.a.depth()) * size_of(dtype_), tiling.step_bytes());
  }

  ir::Expr blocks(const Tiling& tiling) const {
    return group_.domain[0] * ir::ceil_div(operands_.a.rows, tiling.rows()) *
           ir::ceil_div(operands_.b.rows, tiling.columns());
  }

  /// The sum of `cost(pieces)` over the chunks that a thread copies in each step.
  template <class Cost>
  int over_chunks(const Tiling& tiling, const Cost& cost) const {
    const auto chunks = [&](int rows) { return divide_up(rows * tiling.step_bytes() / 16, 32 * tiling.warps()); };
    return static_cast<int>(chunks(tiling.rows()) * cost(operands_.a.pieces()) +
                            chunks(tiling.columns() / tiling.packing) * cost(operands_.b.pieces()));
  }

  int transfers(const Tiling& tiling) const { return over_chunks(tiling, std::identity()); }

  int loader_registers(const Tiling& tiling) const {
    return over_chunks(tiling, [&](int pieces) { return pieces + (asynchronous_ ? 2 : 6); });
  }

  ConfigStruct config(const Tiling& tiling) const {
    return ConfigStruct("Config")
        .type("Element", dtype_)
        .type("Weight", operands_.b.slot.dtype)
        .type("A", "LayoutA")
        .type("B", "LayoutB")
        .flag("kTensorCores", tensor_cores_)
        .number("kRowWarps", tiling.row_warps)
        .number("kColumnWarps", tiling.column_warps)
        .number("kDepthWarps", tiling.depth_warps)
        .number("kRowBlocks", tiling.row_blocks)
        .number("kColumnBlocks", tiling.column_blocks)
        .number("kWarpDepth", tiling.depth_bytes / size_of(dtype_))
        .number("kPackedBits", product_.packing ? product_.packing->bits : 0)
        .number("kStages", tiling.stages)
        .number("kSharedBytes", footprint(tiling).shared_bytes);
  }

  const ir::Group& group_;
  const ir::Product& product_;
  UnfoldedProduct operands_;
  DType dtype_;
  bool tensor_cores_;
  bool asynchronous_;  ///< Whether there is cp.async.
};

bool has_instruction(DType dtype, const ir::Target& target) {
  if (dtype == DType::bf16) return target.has_bf16();
  if (dtype == DType::f8e4m3) return target.has_fp8();
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::i8 || dtype == DType::u8;
}

}  // namespace

Recipes portable_product_recipes(const Problem& problem) {
  const auto* product = problem.group.as<ir::Product>();
  if (!product) return {};
  const DType dtype = problem.group.slots[product->a.slot].dtype;
  if (!has_instruction(dtype, problem.target)) return {};
  const ProductKernel kernel(problem.group, *product, problem.target);

  std::vector<Tiling> tilings(kTilings.begin(), kTilings.end());
  if (product->packing) {
    tilings.erase(tilings.begin());  // it would be the twin of the next
    for (Tiling& tiling : tilings)
      std::tie(tiling.depth_bytes, tiling.packing) = std::pair(128, 16 / product->packing->bits);
  }
  for (Tiling& tiling : tilings) tiling.stages = kernel.stages(tiling, problem);
  Recipes recipes;
  offer_best(rank_recipes(kernel, tilings, problem), tilings_offered(problem.request), recipes);
  return recipes;
}

}  // namespace stoker::cuda
