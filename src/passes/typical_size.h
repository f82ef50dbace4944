// How large values usually are, going by the weights: an estimate of their root mean square, and no bound.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "passes/range.h"

namespace stoker::passes {

/// The inputs are taken to be of size 1, as the results of norms are.
class TypicalSizes {
 public:
  explicit TypicalSizes(const ir::Graph& graph) : graph_(graph), sizes_(graph.size()) {}

  /// The value's operands must have been measured. If it is a Map, `bounds` are those of its body.
  void measure(ir::Value value, const Ranges& bounds);
  double operator[](ir::Value value) const { return sizes_[value].typical; }
  /// Whether the value is a product of weights, within a few layers of a norm: a branch of a transformer's block.
  bool is_branch(ir::Value value) const { return sizes_[value].is_branch; }

 private:
  struct Size {
    double typical = 1;
    bool has_data = false;
    bool follows_a_norm = false;
    bool is_branch = false;
    int layers = 0;  ///< The most products with weights on a path from a norm or an input.
  };

  double of_formula(const ir::Expr& body, const Ranges& bounds) const;
  void measure_product(const ir::Node& node, Size& size) const;

  const ir::Graph& graph_;
  std::vector<Size> sizes_;
};

}  // namespace stoker::passes
