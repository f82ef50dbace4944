// Nodes that choose by comparing scores. A near tie may fall either way, so what follows them is hard to compare.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "network/network.h"

namespace stoker::accuracy {

inline bool chooses(const network::Node& node) {
  constexpr std::array<std::string_view, 6> kOperators{
      "TopK", "ArgMax", "ArgMin", "Hardmax", "NonMaxSuppression", "EfficientNMS_TRT"};
  return std::ranges::count(kOperators, node.op) != 0;
}

}  // namespace stoker::accuracy
