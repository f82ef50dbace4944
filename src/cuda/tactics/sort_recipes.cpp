// Sizes the blocks of kernels/sort.cuh and kernels/suppression.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "cuda/tactics/families.h"
#include "cuda/tactics/instantiation.h"

namespace stoker::cuda {
namespace {

/// A kernel that ranks values of `dtype`, and has `more_bytes` of shared memory for itself.
Instance ranking_instance(DType dtype, bool descending, int threads, int more_bytes = 0) {
  const DType key = size_of(dtype) == 8 ? DType::u64 : DType::u32;
  const int shared_bytes = 4 * threads * size_of(key) + 1056 + more_bytes;
  const std::string config = ConfigStruct("Config")
                                 .type("Element", dtype)
                                 .type("Value", is_real(dtype)         ? ir::arithmetic_type(dtype)
                                                : info(dtype).bits < 8 ? DType::i8
                                                                       : dtype)
                                 .type("Key", key)
                                 .flag("kDescending", descending)
                                 .number("kThreads", threads)
                                 .number("kSharedBytes", shared_bytes)
                                 .text();
  return {.definitions = config, .footprint = {.warps = threads / 32, .registers = 64, .shared_bytes = shared_bytes}};
}

Instance sort_instance(const ir::Group& group, int threads) {
  const ir::RowSort& call = *group.as<ir::RowSort>();
  const ir::Expr &length = call.values.shape[1], &count = call.positions.shape[1];
  Instance instance = ranking_instance(group.slots[call.values.slot].dtype, call.options.descending, threads);
  instance.header = "sort.cuh";
  instance.statement = fmt::format("sort_rows<Config>({}, {}, {}, {})", print_view(call.values),
                                   print_view(call.positions), print_int(length), print_int(count));
  instance.blocks = call.values.shape[0] * ir::ceil_div(count, threads);
  return instance;
}

Instance suppression_instance(const ir::Group& group, int threads) {
  const ir::RowSuppression& call = *group.as<ir::RowSuppression>();
  const ir::Shape& shape = call.scores.shape;
  Instance instance = ranking_instance(DType::f32, /*descending=*/true, threads, threads + 64);
  instance.header = "suppression.cuh";
  instance.statement =
      fmt::format("Suppression<Config>::run({}, {}, {}, {}, {}, {}, {}, {})", print_view(call.scores),
                  print_view(call.sides), print_start(call.limits), print_view(call.positions), print_int(shape[1]),
                  print_int(shape[2]), print_int(call.sides.shape[2]), print_int(call.positions.shape[2]));
  instance.blocks = shape[0] * shape[1];
  return instance;
}

/// Blocks of about `enough` threads.
Recipes block_sizes(const Problem& problem, const char* family, Instance (*instance)(const ir::Group&, int),
                    int64_t enough) {
  const int favourite = static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(enough, 32, 1024)));
  Recipes recipes;
  for (const int threads : {favourite, favourite / 2, favourite * 2}) {
    if (threads < 32 || threads > 1024 || std::ssize(recipes) == tilings_offered(problem.request)) continue;
    const auto launches = [&group = problem.group, &target = problem.target, instance, threads] {
      return std::vector{instantiate(group, target, instance(group, threads))};
    };
    recipes.push_back({fmt::format("{}_threads{}", family, threads), launches});
  }
  return recipes;
}

}  // namespace

Recipes sort_recipes(const Problem& problem) {
  const auto* call = problem.group.as<ir::RowSort>();
  if (!call) return {};
  const int64_t length = problem.typical(call->values.shape[1]), count = problem.typical(call->positions.shape[1]);
  // One round of loads for each thread, and enough threads for the cheap cut.
  return block_sizes(problem, "sort", sort_instance, std::max(length / 8, std::min(2 * count, length)));
}

Recipes suppression_recipes(const Problem& problem) {
  const auto* call = problem.group.as<ir::RowSuppression>();
  if (!call) return {};
  // Each box that is kept costs a barrier, so blocks are small unless the scores take long to read.
  const int64_t length = problem.typical(call->scores.shape[2]);
  return block_sizes(problem, "suppression", suppression_instance,
                     std::max(length / 64, std::min<int64_t>(length, 256)));
}

}  // namespace stoker::cuda
