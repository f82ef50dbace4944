// What can be done to a sequence of either kind. A negative position counts from the end.
#pragma once

#include "ops/node.h"

namespace stoker::ops {

Tensor tensor_at(Node& node, const Item& sequence, const Expr& position);
Item inserted(Node& node, const Item& sequence, const Expr& position, const Tensor& tensor);
Item erased(Node& node, const Item& sequence, const Expr& position);

}  // namespace stoker::ops
