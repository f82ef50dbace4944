// The few generated lines that apply a kernel template to one Group.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/kernel_spec.h"
#include "cuda/tactics/occupancy.h"

namespace stoker::cuda {

/// A struct of types and constants that configures a template.
class ConfigStruct {
 public:
  explicit ConfigStruct(std::string name) : name_(std::move(name)) {}

  ConfigStruct& type(std::string_view name, std::string_view definition);
  ConfigStruct& type(std::string_view name, DType dtype) { return type(name, info(dtype).name); }
  ConfigStruct& flag(std::string_view name, bool value);
  ConfigStruct& number(std::string_view name, int64_t value);
  ConfigStruct& real(std::string_view name, float value);

  std::string text() const;

 private:
  std::string name_;
  std::string members_;
};

/// A size as an int.
std::string print_int(const ir::Expr& size);
/// The address of a view's first element.
std::string print_start(const ir::View& view);
/// "{start, {strides...}}"
std::string print_view(const ir::View& view);
/// The Keys of kernels/packed_weights.cuh; empty ones if the weights are not packed.
std::string print_keys(const ir::Product& product);

/// A kernel that is one call of a template.
struct Instance {
  std::string header;  ///< Under cuda/kernels.
  std::string definitions;
  std::string statement;
  ir::Expr blocks;
  Footprint footprint;  ///< The compiler is held to the number of resident blocks that follows from it.
  std::vector<TensorMapSpec> tensor_maps;
};

KernelSpec instantiate(const ir::Group& group, const ir::Target& target, const Instance& instance);

/// How many of its best tilings a family offers.
int tilings_offered(const plan::TacticRequest& request);

/// Recipes by the cycles that they should take.
using Ranking = std::multimap<double, Recipe>;

/// The tilings whose `kernel.footprint` fits, by `kernel.cycles`, as recipes made by `kernel.launch`, which gives one
/// launch or several. Only the best of each `tiling.kind` takes part, so that the few that are timed differ.
template <class Kernel, class Tiling>
Ranking rank_recipes(const Kernel& kernel, const std::vector<Tiling>& tilings, const Problem& problem) {
  std::multimap<double, Tiling> by_cycles;
  for (const Tiling& tiling : tilings)
    if (kernel.footprint(tiling).resident_blocks(problem.target) > 0)
      by_cycles.emplace(kernel.cycles(tiling, problem), tiling);

  Ranking ranking;
  std::set<decltype(Tiling().kind())> kinds;
  for (const auto& entry : by_cycles) {
    const Tiling& tiling = entry.second;
    if (!kinds.insert(tiling.kind()).second) continue;
    const auto launches = [kernel, tiling, &target = problem.target] {
      return std::vector<KernelSpec>{kernel.launch(tiling, target)};
    };
    ranking.emplace(entry.first, Recipe{tiling.name(), launches});
  }
  return ranking;
}

/// Adds the `count` best to `recipes`.
void offer_best(const Ranking& ranking, int count, Recipes& recipes);

}  // namespace stoker::cuda
