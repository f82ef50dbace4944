// The first half of fusion: which Maps move into their consumers, and which get a buffer.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "passes/fusion/operands.h"
#include "passes/pipeline.h"

namespace stoker::passes {

/// An expression over a shape that fusion has grown. It loads only values that have a buffer.
struct Formula {
  ir::Shape shape;
  ir::Expr element;
  std::vector<std::string> origins;
  uint64_t row_axes = 0;  ///< The axes that its long reduces run over, and are the same along.
};

/// Where a value lies in the concatenation that it is written straight into.
struct Part {
  ir::Value whole = 0;
  ir::Expr start;
};

/// A value that is computed into a buffer.
struct Root {
  /// A Map's body; a Call's operands, and then a product's bias; or each part of a concatenation that must be copied.
  std::vector<Formula> formulas;
  std::vector<Operand> operands;  ///< As the Call wants them.
  std::vector<ir::Expr> starts;   ///< Of the parts to be copied.
  std::optional<Part> part;
  /// A load of it by a Call, over axes that the Call would like in row-major order.
  std::optional<Formula> wanted_by;
};

struct Fusion {
  std::vector<ir::Value> order;  ///< Of the roots: each as early as its operands allow.
  std::vector<Root> roots;       ///< By value.
  std::vector<Formula> outputs;
};

Fusion substitute_maps(const ir::Graph& graph, const Options& options);

}  // namespace stoker::passes
