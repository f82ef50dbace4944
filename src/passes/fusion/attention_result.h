// Attention has no epilogue, but it can store its result as levels.
#pragma once

#include <map>

#include "passes/fusion/substitution.h"

namespace stoker::passes {

struct AttentionQuantiser {
  ir::Value levels = 0;  ///< The root that attention writes instead of its own.
  float factor = 1;      ///< That it multiplies by before it rounds.
};

/// For each attention whose only reader is a quantiser of the whole of it.
std::map<ir::Value, AttentionQuantiser> find_attention_quantisers(const ir::Graph& graph, const Fusion& fusion);

}  // namespace stoker::passes
