#pragma once

#include <functional>

#include "ir/program.h"
#include "plan/device.h"

namespace stoker::cuda {

/// Tactics for a Product with packed weights that unpack them into the workspace, and then run an ordinary product.
/// That wins where there are many rows. `offer` gives the tactics of those two steps.
plan::Tactics unpacking_tactics(const ir::Group& group, const std::function<plan::Tactics(const ir::Group&)>& offer);

}  // namespace stoker::cuda
