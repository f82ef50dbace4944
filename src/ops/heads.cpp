#include "ops/heads.h"

namespace stoker::ops {

Tensor split_heads(Node& node, const Tensor& x, int64_t count) {
  STOKER_CHECK(x.rank() == 3, "expected 3 or 4 axes, but found {}", x.describe());
  STOKER_CHECK(count > 0, "the number of heads must be positive, but is {}", count);
  node.require(equal(x.extent(2) % count, 0), fmt::format("{} heads do not divide {}", count, x.describe()));
  return x.reshaped({x.extent(0), x.extent(1), count, x.extent(2) / count}).swapped(1, 2);
}

Tensor split_heads(Node& node, const Tensor& x, const std::string& count_attribute) {
  node.disregard(count_attribute);
  return x.rank() == 4 ? x : split_heads(node, x, node.integer(count_attribute));
}

Tensor join_heads(const Tensor& x) {
  return x.swapped(1, 2).reshaped({x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

}  // namespace stoker::ops
