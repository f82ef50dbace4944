#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "network/network.h"
#include "network/options.h"

namespace stoker::engine {

/// A profile in the IR's terms. Each dimension that varies is a symbol, and dimensions of one name are one symbol.
struct SymbolicProfile {
  std::vector<ir::Shape> shapes;            ///< Of each input: constants, and symbols times their factors.
  std::vector<network::ShapeRange> ranges;  ///< Of each input.
  /// The elements of each shape input, by its position: constants and bare symbols.
  std::map<int, std::vector<ir::Expr>> values;
  std::map<int, network::ShapeRange> value_ranges;
  std::vector<int64_t> optimum;  ///< Of each symbol.
  std::vector<int64_t> factors;  ///< Of each symbol: 1, unless its dimension is a multiple of more.
};

/// At least one. Throws if a profile does not fit the network, or leaves a dynamic input out.
std::vector<SymbolicProfile> symbolic_profiles(const network::Network& network,
                                               const std::vector<network::Profile>& profiles,
                                               const std::vector<network::Profile>& shape_values = {},
                                               const std::map<std::string, int64_t>& multiples = {});

/// The symbol in an extent of an input, unless that is a constant.
std::optional<ir::Expr> symbol_in(const ir::Expr& extent);

}  // namespace stoker::engine
