#pragma once

#include <map>
#include <vector>

#include "ir/expr.h"
#include "network/network.h"
#include "network/options.h"

namespace stoker::engine {

/// A profile in the IR's terms. Each dimension that varies is a symbol, and dimensions of one name are one symbol.
struct SymbolicProfile {
  std::vector<ir::Shape> shapes;            ///< Of each input: constants and bare symbols.
  std::vector<network::ShapeRange> ranges;  ///< Of each input.
  /// The elements of each shape input, by its position: constants and bare symbols too.
  std::map<int, std::vector<ir::Expr>> values;
  std::map<int, network::ShapeRange> value_ranges;
  std::vector<int64_t> optimum;  ///< Of each symbol.
};

/// At least one. Throws if a profile does not fit the network, or leaves a dynamic input out.
std::vector<SymbolicProfile> symbolic_profiles(const network::Network& network,
                                               const std::vector<network::Profile>& profiles,
                                               const std::vector<network::Profile>& shape_values = {});

}  // namespace stoker::engine
