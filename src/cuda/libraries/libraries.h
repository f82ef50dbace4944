#pragma once

#include <memory>
#include <optional>

#include "cuda/libraries/cublas_lt.h"
#include "cuda/libraries/cudnn.h"

namespace stoker::cuda {

/// The tactics of NVIDIA's libraries. Listing them opens no library, so one that is missing shows in `compile`.
class Libraries {
 public:
  Libraries(std::optional<Context> context, std::shared_ptr<Backend> backend, plan::Device::Allocator allocate)
      : cublas_lt_(context), cudnn_(context, std::move(allocate)), backend_(std::move(backend)) {}

  /// For a Product.
  plan::Tactics tactics(const Problem& problem, bool has_hopper_kernels) const;

 private:
  CublasLt cublas_lt_;
  Cudnn cudnn_;
  std::shared_ptr<Backend> backend_;
};

}  // namespace stoker::cuda
