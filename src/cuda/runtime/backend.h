#pragma once

#include <functional>
#include <memory>

#include "cuda/kernel_spec.h"
#include "cuda/runtime/launch.h"

namespace stoker::cuda {

/// Where KernelSpecs run: a GPU, or the tests' emulator. Safe to use from several threads.
class Backend {
 public:
  using Function = std::function<void(const Launch&)>;

  virtual ~Backend() = default;
  virtual void compile(const KernelSpec& spec, plan::Binaries& binaries) = 0;
  virtual Function load(const KernelSpec& spec, plan::Binaries& binaries) = 0;
};

/// The Group outlives the tactic and its Kernels.
std::unique_ptr<plan::Tactic> recipe_tactic(Recipe recipe, const ir::Group& group, std::shared_ptr<Backend> backend,
                                            bool last_resort = false);

}  // namespace stoker::cuda
