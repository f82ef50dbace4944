#pragma once

#include "cuda/kernel_spec.h"

namespace stoker::cuda {

/// As in families.h, but the best `count` whatever the effort.
Recipes hopper_product_recipes(const Problem& problem, size_t count);

}  // namespace stoker::cuda
