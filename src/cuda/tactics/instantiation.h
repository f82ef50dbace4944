// The few generated lines that apply a kernel template to one Group.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/kernel_spec.h"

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

/// A kernel that includes `header` of cuda/kernels, and runs one statement.
std::string print_kernel(const ir::Group& group, std::string_view header, std::string_view definitions, int threads,
                         std::string_view statement);

/// How many of its best tilings a family offers.
int tilings_offered(const plan::TacticRequest& request);

template <class Tiling>
struct Ranked {
  Tiling tiling;
  double cycles;
};

/// Recipes for the tilings of the fewest cycles, from `tiling.name()` and `kernel.launch(tiling)`.
template <class Kernel, class Tiling>
Recipes best_recipes(const Kernel& kernel, std::vector<Ranked<Tiling>> tilings, const plan::TacticRequest& request) {
  std::ranges::stable_sort(tilings, {}, &Ranked<Tiling>::cycles);
  tilings.resize(std::min<size_t>(tilings.size(), tilings_offered(request)));
  Recipes recipes;
  for (const Ranked<Tiling>& ranked : tilings)
    recipes.push_back({ranked.tiling.name(), [kernel, ranked] { return std::vector{kernel.launch(ranked.tiling)}; }});
  return recipes;
}

}  // namespace stoker::cuda
