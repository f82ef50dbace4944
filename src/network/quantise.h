// Where a calibrated network is quantised.
#pragma once

#include <vector>

#include "network/network.h"

namespace stoker::network {

/// The tensors that calibration should find a range for: what products multiply by weights, and the shortcuts that
/// are added to convolutions.
std::vector<TensorId> quantised_activations(const Network& network);

}  // namespace stoker::network
