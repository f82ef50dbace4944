// A network's weights by name, those of its subgraphs too.
#pragma once

#include <map>
#include <string>

#include "network/network.h"

namespace stoker::network {

using NamedWeights = std::map<std::string, HostTensor>;

/// Subgraphs may use a name again; its later holders are then listed as "name#2", "name#3" and so on.
NamedWeights named_weights(const Network& network);

/// The names are those that `named_weights` gives.
Network with_weights(Network network, const NamedWeights& replacements);

}  // namespace stoker::network
