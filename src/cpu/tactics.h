// The CPU's ways to run a Group.
#pragma once

#include <memory>

#include "plan/device.h"

namespace stoker::cpu {

/// Runs a plain Group, or the body of a Product or FusedAttention.
std::unique_ptr<plan::Kernel> load_interpreted(const ir::Group& group);

/// Whether oneDNN has a primitive for the Group's Product.
bool suits_onednn(const ir::Group& group);
/// Opens the oneDNN module on first use, and throws if that fails.
void require_onednn();
/// The product through oneDNN in f32, and then the stores through the interpreter.
std::unique_ptr<plan::Kernel> load_onednn_product(const ir::Group& group);

std::unique_ptr<plan::Kernel> load_row_sort(const ir::Group& group);
std::unique_ptr<plan::Kernel> load_suppression(const ir::Group& group);

}  // namespace stoker::cpu
