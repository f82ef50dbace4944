// Recordings, as CUDA graphs.
#pragma once

#include <memory>
#include <vector>

#include "cuda/runtime/gpu.h"
#include "plan/device.h"

namespace stoker::cuda {

/// Captures the parts in one graph, in which early launches stay early.
std::unique_ptr<plan::Recording> record_graph(Context context, const std::vector<plan::StreamWork>& parts);

/// Every kernel of Stoker's own is launched through this, so that a recording can note its node, or amend that instead.
void launch_kernel(const cu::LaunchConfig& config, void* function, void* parameter);

}  // namespace stoker::cuda
