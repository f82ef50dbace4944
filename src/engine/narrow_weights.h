// Which FP32 weights an engine file can hold in 16 bits, because the engine would round them anyway.
#pragma once

#include <functional>
#include <span>

#include "network/network.h"
#include "plan/planner.h"

namespace stoker::engine {

/// Rounds those of the `eligible` weights, given the jobs that were made of the network as it is. Returns whether there
/// were any; the jobs must then be made again.
bool narrow_weights(network::Network& network, std::span<const plan::Job> jobs, bool refittable,
                    const std::function<bool(const network::Tensor&)>& eligible);

}  // namespace stoker::engine
