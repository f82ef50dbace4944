#pragma once

#include <memory>

#include "cuda/runtime/backend.h"
#include "plan/device.h"

namespace stoker::emulator {

/// Runs kernels on the host, and throws for what would go wrong on a GPU: an access that is out of range or
/// misaligned, a deadlock, or a kernel that does not wait for its inputs.
std::shared_ptr<cuda::Backend> open_backend(const ir::Target& target);

/// Offers the kernels that a GPU of this target would, and runs them on that backend.
std::shared_ptr<plan::Device> open_device(const ir::Target& target);

}  // namespace stoker::emulator
