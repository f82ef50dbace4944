// Which precision rule holds for each node.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/pin.h"
#include "network/network.h"
#include "network/options.h"

namespace stoker::network {

/// Whether the name is the pattern, in which each * stands for any text.
bool matches(std::string_view pattern, std::string_view name);

/// What the rules and the overflows ask of each node that they reach, by its name. A rule for a name wins over one for
/// a pattern, and a long pattern over a short one. The nodes of a subgraph follow its If or Loop, unless they have a
/// rule of their own. Throws if a rule matches nothing, or names a type that cannot be asked for.
std::map<std::string, Pin> pins_of(const Network& network, const BuildOptions& options);

/// Whether a node with this pin may read its operands in `type`, which has 8 bits.
inline bool may_quantise(const Pin& pin, DType type) { return pin.compute.value_or(type) == type; }

}  // namespace stoker::network
