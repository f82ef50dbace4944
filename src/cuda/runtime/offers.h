#pragma once

#include <functional>
#include <memory>

#include "cuda/runtime/backend.h"

namespace stoker::cuda {

/// The libraries' tactics for a Product, given whether Stoker has Hopper kernels for it.
using LibraryOffer = std::function<plan::Tactics(const Problem& problem, bool has_hopper_kernels)>;

/// Of a Product, at the typical sizes.
int64_t multiply_adds(const Problem& problem);

/// Every family's tactics for the Group, the best guess first.
plan::Tactics offer_tactics(const Problem& problem, const std::shared_ptr<Backend>& backend,
                            const LibraryOffer& libraries = {});

}  // namespace stoker::cuda
