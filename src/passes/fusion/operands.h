#pragma once

#include <vector>

#include "ir/graph.h"

namespace stoker::passes {

/// An operand of a Call, with its axes as the Call's Group takes them (see program.h).
struct Operand {
  enum class Layout {
    any,                 ///< Any strides will do.
    inner_last,          ///< The last axis must be contiguous.
    inner_either_matrix  ///< One of the last two must be.
  };

  ir::Shape shape;
  ir::Expr element;
  DType dtype = DType::f32;
  Layout layout = Layout::inner_last;
};

/// Of a product (without its bias), attention, sort or suppression.
std::vector<Operand> operands_of(const ir::Graph& graph, const ir::Node& call);

/// A product's Group.
struct ProductDomain {
  ir::Shape extents;   ///< [batch, row, column]
  ir::Index position;  ///< Of the product's result, in terms of those.
  ir::Window window;   ///< Empty for a 1x1 convolution too.
};

ProductDomain domain_of(const ir::Graph& graph, const ir::Node& product);

}  // namespace stoker::passes
