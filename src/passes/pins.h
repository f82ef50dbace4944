// The precisions that network nodes must have, as they bear on the IR nodes that came from them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/pin.h"
#include "ir/graph.h"
#include "ir/program.h"

namespace stoker::passes {

class Pins {
 public:
  Pins() = default;
  /// `lowered` is as lowering left it. Readers look through a view, so a pinned view's name is added to its source.
  Pins(std::map<std::string, Pin> pins, ir::Graph& lowered);

  /// A type, and whether samples rather than a rule ask for it.
  struct Demand {
    DType type;
    bool from_samples = false;
  };

  /// What a product must read.
  std::optional<Demand> compute(const ir::Node& product) const;
  /// What a value must be stored in. If it is the result of several nodes, the widest that any of them asks for.
  std::optional<Demand> output(const ir::Node& node) const;
  /// Whether a rule wants the result of one of the products in this node stored in FP32.
  bool widens_a_product(const ir::Node& node) const;

  /// Whether a rewrite has made one product of several that must read different types.
  bool clash_in(const ir::Graph& graph) const;
  /// A sentence for each pin that the program's products do not obey.
  std::vector<std::string> disobeyed_by(const ir::Program& program) const;

  bool empty() const { return pins_.empty(); }

 private:
  std::map<std::string, Pin> pins_;
  std::map<std::string, Pin> of_products_;
};

}  // namespace stoker::passes
