// Sizes the blocks of kernels/sort.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "cuda/tactics/families.h"
#include "cuda/tactics/instantiation.h"

namespace stoker::cuda {
namespace {

constexpr int64_t kGreatestCapacity = 2048;

int power_of_two(int64_t least, int64_t low, int64_t high) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::clamp(least, low, high))));
}

KernelSpec launch(const ir::Group& group, const ir::Target& target, const ir::RowSort& call, int threads,
                  int capacity) {
  const ir::Expr &length = call.values.shape[1], &count = call.positions.shape[1];
  const DType dtype = group.slots[call.values.slot].dtype;
  const DType key = size_of(dtype) == 8 ? DType::u64 : DType::u32;
  ConfigStruct config = ConfigStruct("Config")
                            .type("Element", dtype)
                            .type("Key", key)
                            .flag("kDescending", call.options.descending)
                            .number("kThreadBits", std::countr_zero(static_cast<unsigned>(threads)))
                            .number("kCapacity", capacity);
  const std::string statement = fmt::format("RowSort<Config>::run({}, {}, {}, {})", print_view(call.values),
                                            print_view(call.positions), print_int(length), print_int(count));
  const int shared_bytes = capacity * 2 * size_of(key) + 8 * threads + 256;
  return instantiate(group, target,
                     {.header = "sort.cuh",
                      .definitions = config.number("kSharedBytes", shared_bytes).text(),
                      .statement = statement,
                      .blocks = call.values.shape[0] * ir::ceil_div(count, capacity),
                      .footprint = {.warps = threads / 32, .registers = 64, .shared_bytes = shared_bytes}});
}

}  // namespace

Recipes sort_recipes(const Problem& problem) {
  const auto* call = problem.group.as<ir::RowSort>();
  if (!call) return {};
  const int64_t length = problem.typical(call->values.shape[1]), count = problem.typical(call->positions.shape[1]);
  // Room to spare lets the selection stop after a digit or two.
  const int capacity = power_of_two(std::min(count + count / 2, length), 32, kGreatestCapacity);
  const int favourite =
      power_of_two(std::max<int64_t>(length / 8, capacity < length ? 2 * count : capacity / 2), 32, 1024);

  Recipes recipes;
  for (int threads = favourite; threads >= std::max(favourite / 4, 32); threads /= 2) {
    if (std::ssize(recipes) == tilings_offered(problem.request)) break;
    recipes.push_back({fmt::format("sort_{}_threads{}", capacity, threads),
                       [&group = problem.group, &target = problem.target, call, threads, capacity] {
                         return std::vector{launch(group, target, *call, threads, capacity)};
                       }});
  }
  return recipes;
}

}  // namespace stoker::cuda
