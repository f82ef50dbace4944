#include "cuda/tactics/instantiation.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "cuda/codegen/source.h"

namespace stoker::cuda {

ConfigStruct& ConfigStruct::type(std::string_view name, std::string_view definition) {
  members_ += fmt::format("  using {} = {};\n", name, definition);
  return *this;
}

ConfigStruct& ConfigStruct::flag(std::string_view name, bool value) {
  members_ += fmt::format("  static constexpr bool {} = {};\n", name, value);
  return *this;
}

ConfigStruct& ConfigStruct::number(std::string_view name, int64_t value) {
  members_ += fmt::format("  static constexpr int {} = {};\n", name, value);
  return *this;
}

ConfigStruct& ConfigStruct::real(std::string_view name, float value) {
  members_ += fmt::format("  static constexpr f32 {} = {:a}F;\n", name, value);
  return *this;
}

std::string ConfigStruct::text() const { return fmt::format("struct {} {{\n{}}};\n", name_, members_); }

std::string print_int(const ir::Expr& size) {
  return size.integer() ? print_size(size) : fmt::format("int({})", print_size(size));
}

std::string print_start(const ir::View& view) {
  return fmt::format("arguments.slot{} + ({})", view.slot, print_size(view.offset));
}

std::string print_view(const ir::View& view) {
  std::vector<std::string> strides;
  for (const ir::Expr& stride : view.strides) strides.push_back(print_size(stride));
  return fmt::format("{{{}, {{{}}}}}", print_start(view), fmt::join(strides, ", "));
}

std::string print_keys(const ir::Product& product) {
  if (!product.packing) return "{}";
  const ir::View& keys = product.keys;
  return fmt::format("{{{}, {}, {}, {}, {}}}", print_start(keys), print_int(keys.strides[1]), print_int(keys.shape[1]),
                     product.packing->block, print_int(keys.shape[2]));
}

KernelSpec instantiate(const ir::Group& group, const ir::Target& target, const Instance& instance) {
  constexpr auto kSource = R"(#include "cuda/kernels/{}"
{}
{}
extern "C" __global__ void __launch_bounds__({}, {}) stoker_kernel(const __grid_constant__ Arguments arguments) {{
  {};
}}
)";
  const int threads = 32 * instance.footprint.warps;
  return {.source = fmt::format(
              kSource, instance.header, print_prelude(group, static_cast<int>(instance.tensor_maps.size())),
              instance.definitions, threads, instance.footprint.resident_blocks(target), instance.statement),
          .grid = {instance.blocks, 1, 1},
          .threads = threads,
          .shared_bytes = instance.footprint.shared_bytes,
          .tensor_maps = instance.tensor_maps};
}

void offer_best(const Ranking& ranking, int count, Recipes& recipes) {
  for (auto entry = ranking.begin(); entry != ranking.end() && count > 0; ++entry, --count)
    recipes.push_back(entry->second);
}

int tilings_offered(const plan::TacticRequest& request) {
  constexpr std::array kByEffort{1, 1, 2, 4, 8, 16};
  return kByEffort[std::clamp<int>(request.effort, 0, kByEffort.size() - 1)];
}

}  // namespace stoker::cuda
