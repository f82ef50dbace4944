// What each tensor of a network is needed for.
#pragma once

#include <vector>

#include "network/network.h"

namespace stoker::api {

struct Role {
  bool decides_shape = false;     ///< Its values reach an operand that says how large a result is.
  bool is_computed_with = false;  ///< Its values reach those of an output.
};

/// An entry for each tensor.
std::vector<Role> roles_in(const network::Network& network);

}  // namespace stoker::api
