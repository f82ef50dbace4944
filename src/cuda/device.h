#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/log.h"
#include "plan/device.h"

namespace stoker::cuda {

/// Whether the machine has an NVIDIA GPU, usable or not.
bool machine_has_gpu();

/// Opens a GPU, or throws the reason why it cannot be used. Without an ordinal it is the calling thread's current GPU,
/// or GPU 0. Given a `target` older than the GPU, kernels are made for that target and loaded from PTX.
std::shared_ptr<plan::Device> open_device(std::optional<int> ordinal, std::optional<ir::Target> target, const Log& log);

/// A device that plans and compiles for the target, and runs nothing.
std::shared_ptr<plan::Device> absent_device(const ir::Target& target, const Log& log);

/// Nothing for a device that is not a GPU of this machine.
std::optional<int> ordinal_of(const plan::Device& device);

/// Whether the address is in a GPU's own memory, which the host cannot read. A GPU must be open.
bool is_gpu_memory(const void* address);

/// Whether the address is in host memory that is not pinned. A GPU must be open.
bool is_pageable(const void* address);

/// A typical GPU of an architecture such as "sm_86". The error lists the known names.
ir::Target target_named(std::string_view name);

}  // namespace stoker::cuda
