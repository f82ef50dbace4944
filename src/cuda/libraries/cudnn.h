#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cuda/libraries/library_tactic.h"

namespace stoker::cuda {

/// Declines unless the installation is whole.
os::SharedLibrary open_cudnn();

/// Ungrouped convolutions of dense, channels-last tensors through cuDNN, which is opened only when a call is tried.
class Cudnn {
 public:
  /// Loading a call borrows memory from `allocate`.
  Cudnn(std::optional<Context> context, plan::Device::Allocator allocate);

  /// Nothing if it cannot run the Product. Within each call, cuDNN's heuristic picks the kernel.
  std::vector<LibraryCall> calls(const Problem& problem) const;

 private:
  std::shared_ptr<LazyHandle> handle_;
  plan::Device::Allocator allocate_;
};

}  // namespace stoker::cuda
