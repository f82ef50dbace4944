// Where a calibrated network is quantised.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "network/network.h"
#include "network/options.h"

namespace stoker::network {

/// The tensors that calibration should find a range for: what products multiply by weights, and the shortcuts that
/// are added to convolutions. A network that quantises activations itself has none.
std::vector<TensorId> quantised_activations(const Network& network);

struct Quantised {
  Network network;
  std::set<std::string> products;  ///< The nodes whose weights are to be quantised too, once they have been folded.
};

/// The network with Q/DQ nodes on those of them that have a range, or nothing if there are none. If both types are
/// allowed, convolutions get INT8, and matrix products get FP8, whose range suits their outliers.
std::optional<Quantised> quantise(const Network& network, const BuildOptions& options);

}  // namespace stoker::network
