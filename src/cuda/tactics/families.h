// The families of Stoker's own kernels. Each offers its favourite first, and nothing for a Group that it cannot run.
#pragma once

#include "cuda/kernel_spec.h"

namespace stoker::cuda {

/// Any plain Group, and any Product through its body.
Recipes generated_recipes(const Problem& problem);
/// Products on sm_90a, through TMA and wgmma.
Recipes hopper_product_recipes(const Problem& problem);
/// Products on every GPU, through mma.sync or plain multiply-adds.
Recipes portable_product_recipes(const Problem& problem);
/// A few rows times constant 16-bit or packed weights, on every GPU.
Recipes few_rows_product_recipes(const Problem& problem);
Recipes attention_recipes(const Problem& problem);
Recipes sort_recipes(const Problem& problem);
Recipes suppression_recipes(const Problem& problem);

}  // namespace stoker::cuda
