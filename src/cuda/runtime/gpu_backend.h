#pragma once

#include <memory>
#include <optional>

#include "cuda/runtime/backend.h"
#include "cuda/runtime/gpu.h"

namespace stoker::cuda {

/// Compiles with NVRTC, and launches through the driver. For a target older than the GPU it compiles to PTX, and checks
/// that each loaded function came from that PTX. Without a GPU it only compiles.
std::shared_ptr<Backend> gpu_backend(const ir::Target& target, std::optional<Gpu> gpu);

}  // namespace stoker::cuda
