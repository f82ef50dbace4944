// The CPU's ways to run a Group.
#pragma once

#include <memory>

#include "plan/device.h"

namespace stoker::cpu {

class PackedWeights;

/// Runs a plain Group, or the body of a Product or FusedAttention.
std::unique_ptr<plan::Kernel> load_interpreted(const ir::Group& group);

/// These work in f32, whatever the operands' type.
bool suits_tiled_product(const ir::Group& group);
std::unique_ptr<plan::Kernel> load_tiled_product(const ir::Group& group, const std::shared_ptr<PackedWeights>& store);
bool suits_winograd(const ir::Group& group);
std::unique_ptr<plan::Kernel> load_winograd(const ir::Group& group, const std::shared_ptr<PackedWeights>& store);
std::unique_ptr<plan::Kernel> load_tiled_attention(const ir::Group& group);

std::unique_ptr<plan::Kernel> load_row_sort(const ir::Group& group);
std::unique_ptr<plan::Kernel> load_suppression(const ir::Group& group);

}  // namespace stoker::cpu
