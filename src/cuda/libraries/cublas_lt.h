#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cuda/libraries/library_tactic.h"

namespace stoker::cuda {

/// Matrix products and 1x1 convolutions through cuBLASLt. The library is opened only when a call is tried.
class CublasLt {
 public:
  explicit CublasLt(std::optional<Context> context);

  /// Its heuristic's first few algorithms, or nothing if it cannot run the Product.
  std::vector<LibraryCall> calls(const Problem& problem) const;

 private:
  std::shared_ptr<LazyHandle> handle_;
};

}  // namespace stoker::cuda
