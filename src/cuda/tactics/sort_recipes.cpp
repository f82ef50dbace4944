// Sizes the blocks of kernels/sort.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "cuda/tactics/families.h"
#include "cuda/tactics/instantiation.h"

namespace stoker::cuda {
namespace {

KernelSpec launch(const ir::Group& group, const ir::Target& target, int threads) {
  const ir::RowSort& call = *group.as<ir::RowSort>();
  const ir::Expr &length = call.values.shape[1], &count = call.positions.shape[1];
  const DType dtype = group.slots[call.values.slot].dtype;
  const DType key = size_of(dtype) == 8 ? DType::u64 : DType::u32;
  const int shared_bytes = 4 * threads * size_of(key) + 1056;
  const std::string config = ConfigStruct("Config")
                                 .type("Element", dtype)
                                 .type("Value", is_real(dtype)         ? ir::arithmetic_type(dtype)
                                                : info(dtype).bits < 8 ? DType::i8
                                                                       : dtype)
                                 .type("Key", key)
                                 .flag("kDescending", call.options.descending)
                                 .number("kThreads", threads)
                                 .number("kSharedBytes", shared_bytes)
                                 .text();
  const std::string statement = fmt::format("RowSort<Config>::run({}, {}, {}, {})", print_view(call.values),
                                            print_view(call.positions), print_int(length), print_int(count));
  return instantiate(group, target,
                     {.header = "sort.cuh",
                      .definitions = config,
                      .statement = statement,
                      .blocks = call.values.shape[0] * ir::ceil_div(count, threads),
                      .footprint = {.warps = threads / 32, .registers = 64, .shared_bytes = shared_bytes}});
}

}  // namespace

Recipes sort_recipes(const Problem& problem) {
  const auto* call = problem.group.as<ir::RowSort>();
  if (!call) return {};
  const int64_t length = problem.typical(call->values.shape[1]), count = problem.typical(call->positions.shape[1]);
  // One round of loads for each thread, and enough threads for the cheap cut.
  const int64_t enough = std::max(length / 8, std::min(2 * count, length));
  const int favourite = static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(enough, 32, 1024)));

  Recipes recipes;
  for (const int threads : {favourite, favourite / 2, favourite * 2}) {
    if (threads < 32 || threads > 1024 || std::ssize(recipes) == tilings_offered(problem.request)) continue;
    const auto launches = [&group = problem.group, &target = problem.target, threads] {
      return std::vector{launch(group, target, threads)};
    };
    recipes.push_back({fmt::format("sort_threads{}", threads), launches});
  }
  return recipes;
}

}  // namespace stoker::cuda
