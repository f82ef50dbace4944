// Chooses tilings for kernels/few_rows_product.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "cuda/codegen/source.h"
#include "cuda/tactics/families.h"
#include "cuda/tactics/instantiation.h"

namespace stoker::cuda {
namespace {

constexpr int kMostRows = 16;
/// With fewer weights, the time is not that of reading them.
constexpr int64_t kFewestWeights = 1 << 16;
/// For each multiprocessor: enough to hide the latency of memory.
constexpr double kBusyWarps = 16;
constexpr int kOperandRegisters = 78;

struct Tiling {
  int rows, column_blocks, warps;

  int columns() const { return 16 * column_blocks; }
  std::string kind() const { return name(); }
  std::string name() const { return fmt::format("few_rows_{}x{}_warps{}", rows, columns(), warps); }
};

struct Kernel {
  const ir::Group& group;
  const ir::Product& product;

  DType dtype() const { return group.slots[product.a.slot].dtype; }
  int bits() const { return product.packing ? product.packing->bits : 16; }
  int lane_depth() const { return 128 / bits(); }
  int64_t depth() const { return product.depth().integer().value_or(0); }

  bool has_aligned_lines(const ir::View& view) const {
    const int unit = 16 / size_of(group.slots[view.slot].dtype);
    return view.strides[2].is(1) && divisible(view.offset, unit) &&
           (view.shape[1].is(1) || divisible(view.strides[1], unit));
  }

  bool supported(const ir::Target& target) const {
    const bool typed = dtype() == DType::f16 || (dtype() == DType::bf16 && target.has_bf16());
    const int64_t run = product.packing ? product.packing->block : depth();
    const auto is_countable = [](const ir::Expr& size) { return size.bounds().high < 1 << 30; };
    return typed && product.window.empty() && group.domain[0].is(1) && group.slots[product.b.slot].constant &&
           depth() > 0 && run % lane_depth() == 0 && is_countable(depth()) &&
           std::ranges::all_of(group.domain, is_countable) && has_aligned_lines(product.a) &&
           has_aligned_lines(product.b);
  }

  int64_t steps(const Tiling& tiling) const { return divide_up(depth(), int64_t{4} * lane_depth() * tiling.warps); }

  int step_registers(const Tiling& tiling) const {
    return tiling.column_blocks * (product.packing ? 10 : 8) + tiling.rows * lane_depth() / 16;
  }

  /// As many as the registers hold, in rounds of equal length.
  int steps_ahead(const Tiling& tiling) const {
    const int most = kOperandRegisters / step_registers(tiling);
    return static_cast<int>(divide_up(steps(tiling), divide_up(steps(tiling), most)));
  }

  ir::Expr blocks(const Tiling& tiling) const {
    return ir::ceil_div(group.domain[1], tiling.rows) * ir::ceil_div(group.domain[2], tiling.columns());
  }

  Footprint footprint(const Tiling& tiling) const {
    return {.warps = tiling.warps,
            .registers = 34 + 8 * tiling.column_blocks + steps_ahead(tiling) * step_registers(tiling),
            .shared_bytes = 4 * tiling.warps * tiling.rows * tiling.columns()};
  }

  /// Only a ranking: by how far the warps are from the best number, and by the activations read for each weight.
  double cycles(const Tiling& tiling, const Problem& problem) const {
    const double warps = 1.0 * problem.typical(blocks(tiling)) * tiling.warps / problem.target.multiprocessors;
    const double activations = 16.0 * problem.typical(group.domain[1]) / (tiling.columns() * bits());
    return std::abs(std::log2(warps / kBusyWarps)) + activations + 0.5 * tiling.column_blocks;
  }

  KernelSpec launch(const Tiling& tiling, const ir::Target& target) const {
    const ConfigStruct config = ConfigStruct("Config")
                                    .type("Element", dtype())
                                    .type("Weight", group.slots[product.b.slot].dtype)
                                    .number("kBits", bits())
                                    .number("kRows", tiling.rows)
                                    .number("kColumnBlocks", tiling.column_blocks)
                                    .number("kWarps", tiling.warps)
                                    .number("kDepth", depth())
                                    .number("kStepsAhead", steps_ahead(tiling))
                                    .number("kSharedBytes", footprint(tiling).shared_bytes);
    const auto lines = [](const ir::View& view) {
      return fmt::format("{{{}, {}, {}}}", print_start(view), print_size(view.strides[1]), print_int(view.shape[1]));
    };
    return instantiate(
        group, target,
        {.header = "few_rows_product.cuh",
         .definitions = print_epilogue(group, epilogue_width(group, 2)) + config.text(),
         .statement = fmt::format("FewRowsProduct<Config, Arguments, Epilogue>::run(arguments,\n    {},\n    {}, {})",
                                  lines(product.a), lines(product.b), print_keys(product)),
         .blocks = blocks(tiling),
         .footprint = footprint(tiling)});
  }
};

}  // namespace

Recipes few_rows_product_recipes(const Problem& problem) {
  const ir::Group& group = problem.group;
  if (!group.as<ir::Product>()) return {};
  const Kernel kernel{group, *group.as<ir::Product>()};
  const int64_t rows = problem.typical(group.domain[1]);
  if (!kernel.supported(problem.target) || rows < 1 || rows > kMostRows ||
      problem.typical(group.domain[2]) * kernel.depth() < kFewestWeights)
    return {};

  std::vector<Tiling> tilings;
  for (const int column_blocks : {1, 2}) {
    for (const int warps : {2, 4, 8, 16}) {
      const Tiling tiling{rows <= 8 ? 8 : 16, column_blocks, warps};
      const bool stores_at_once = tiling.rows * tiling.columns() / epilogue_width(group, 2) <= 32 * warps;
      if (stores_at_once && 2 * kernel.lane_depth() * warps < kernel.depth()) tilings.push_back(tiling);
    }
  }
  Recipes recipes;
  offer_best(rank_recipes(kernel, tilings, problem), tilings_offered(problem.request), recipes);
  return recipes;
}

}  // namespace stoker::cuda
