// Operators that are defined in terms of others.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ops/table.h"

namespace stoker::ops {

using Attributes = std::map<std::string, network::Attribute>;
using Operands = std::vector<std::optional<Tensor>>;

/// The first `count` outputs of one of ONNX's own operators, in its newest form, as a part of `node`.
Results call_for(int count, Node& node, std::string_view op, const Operands& inputs, Attributes attributes = {});

inline Tensor call(Node& node, std::string_view op, const Operands& inputs, Attributes attributes = {}) {
  return call_for(1, node, op, inputs, std::move(attributes))[0];
}

/// Those of these attributes that the node has, for the operator that it calls to read.
Attributes hand_on(Node& node, std::initializer_list<const char*> names);

}  // namespace stoker::ops
