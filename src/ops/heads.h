// The heads of attention, as [batch, heads, tokens, size].
#pragma once

#include <string>

#include "ops/node.h"

namespace stoker::ops {

/// From [batch, tokens, heads * size].
Tensor split_heads(Node& node, const Tensor& x, int64_t count);
/// The same, unless the heads are split already.
Tensor split_heads(Node& node, const Tensor& x, const std::string& count_attribute);
Tensor join_heads(const Tensor& x);

}  // namespace stoker::ops
