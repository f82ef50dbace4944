#pragma once

#include <vector>

#include "plan/device.h"

namespace stoker::plan {

/// Scratch for kernels that run outside a Plan, one after another. It grows to what they ask for.
class Workspace {
 public:
  explicit Workspace(Device& device) : device_(device) {}

  void* reserve(const Kernel& kernel) {
    if (kernel.workspace_bytes() > bytes_) {
      blocks_.push_back(device_.allocate(kernel.workspace_bytes()));
      bytes_ = kernel.workspace_bytes();
    }
    return blocks_.empty() ? nullptr : blocks_.back().get();
  }

  /// Frees the blocks that were outgrown. Call it when no kernel is in flight.
  void trim() {
    if (!blocks_.empty()) blocks_.erase(blocks_.begin(), blocks_.end() - 1);
  }

 private:
  Device& device_;
  std::vector<Memory> blocks_;
  size_t bytes_ = 0;
};

}  // namespace stoker::plan
