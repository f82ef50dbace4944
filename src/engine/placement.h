// Which device builds an engine, and which runs it. Nothing that was meant for a GPU falls back to the CPU.
#pragma once

#include <memory>
#include <optional>

#include "engine/builder.h"
#include "plan/device.h"

namespace stoker::engine {

std::shared_ptr<plan::Device> device_for_build(const Placement& placement, const Log& log);

/// `requested_target` is the GPU target that the engine was built for, if the builder named one.
std::shared_ptr<plan::Device> device_for_load(const Placement& placement, bool built_for_gpu,
                                              const std::optional<ir::Target>& requested_target, const Log& log);

}  // namespace stoker::engine
