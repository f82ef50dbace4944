#include "cuda/runtime/backend.h"

#include <algorithm>
#include <optional>

#include "cuda/codegen/source.h"

namespace stoker::cuda {
namespace {

class RecipeKernel final : public plan::Kernel {
 public:
  explicit RecipeKernel(const ir::Group& group) : group_(group), symbol_count_(symbol_count(group)) {}

  void add(KernelSpec spec, Backend::Function function) {
    spec.source = std::string();
    workspace_bytes_ = std::max(workspace_bytes_, spec.workspace_bytes);
    steps_.emplace_back(std::move(spec), std::move(function));
  }

  size_t workspace_bytes() const override { return workspace_bytes_; }
  bool amendable() const override { return true; }

  void run(const plan::Arguments& arguments) const override {
    for (const auto& [spec, function] : steps_) {
      const auto grid = evaluate_grid(spec, arguments.symbols);
      if (std::ranges::count(grid, 0U) == 0) function({group_, spec, arguments, grid, symbol_count_});
    }
  }

 private:
  const ir::Group& group_;
  int symbol_count_;
  size_t workspace_bytes_ = 0;
  std::vector<std::pair<KernelSpec, Backend::Function>> steps_;
};

class RecipeTactic final : public plan::Tactic {
 public:
  RecipeTactic(Recipe recipe, const ir::Group& group, std::shared_ptr<Backend> backend, bool last_resort)
      : recipe_(std::move(recipe)), group_(group), backend_(std::move(backend)), last_resort_(last_resort) {}

  std::string name() const override { return recipe_.name; }
  bool last_resort() const override { return last_resort_; }

  void compile(plan::Binaries& binaries) override {
    for (const KernelSpec& spec : specs()) backend_->compile(spec, binaries);
  }

  std::unique_ptr<plan::Kernel> load(plan::Binaries& binaries) override {
    auto kernel = std::make_unique<RecipeKernel>(group_);
    for (const KernelSpec& spec : specs()) kernel->add(spec, backend_->load(spec, binaries));
    return kernel;
  }

 private:
  const std::vector<KernelSpec>& specs() {
    if (!specs_) specs_ = recipe_.launches();
    return *specs_;
  }

  Recipe recipe_;
  const ir::Group& group_;
  std::shared_ptr<Backend> backend_;
  bool last_resort_;
  std::optional<std::vector<KernelSpec>> specs_;
};

}  // namespace

std::unique_ptr<plan::Tactic> recipe_tactic(Recipe recipe, const ir::Group& group, std::shared_ptr<Backend> backend,
                                            bool last_resort) {
  return std::make_unique<RecipeTactic>(std::move(recipe), group, std::move(backend), last_resort);
}

}  // namespace stoker::cuda
