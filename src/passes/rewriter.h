// The driver that applies a rewrite to every node, and what it knows of the graph meanwhile.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace stoker::passes {

/// Which values follow from weights alone, so that they can be computed once, at load.
class Constants {
 public:
  explicit Constants(const ir::Graph& graph) : graph_(graph) {}

  bool contains(ir::Value value);
  bool contains(const ir::Expr& expr);

 private:
  const ir::Graph& graph_;
  std::vector<std::optional<bool>> known_;
};

class Rewriter {
 public:
  /// Returns an equal value to stand for the given one, or nothing.
  using Rule = std::function<std::optional<ir::Value>(Rewriter&, ir::Value)>;

  /// Applies the rule to each live node, operands first.
  static void run(ir::Graph& graph, const Rule& rule);

  /// The nodes that read the value when the pass began. kOutput stands for the caller.
  const std::vector<ir::Value>& users(ir::Value value);
  static constexpr ir::Value kOutput = -1;

  /// For a rule that replaces other nodes than the one it was given.
  void replace(ir::Value value, ir::Value replacement);

  /// What a load of a Map yields; any other expression as it is.
  ir::Expr look_into(const ir::Expr& expr) const;

  ir::Graph& graph;
  Constants constants;

 private:
  explicit Rewriter(ir::Graph& graph);
  void refresh(ir::Value value);

  std::vector<std::vector<ir::Value>> users_;
};

inline ir::Index index_of(const ir::Expr& load) { return {load.args().begin(), load.args().end()}; }

inline bool is_product(const ir::Node& node) { return node.as<ir::MatMul>() || node.as<ir::Conv>(); }

inline bool multiplies(const ir::Node& node) { return is_product(node) || node.as<ir::Attention>(); }

/// The axis of a product's result that its bias runs along.
inline int column_axis(const ir::Node& product) { return product.as<ir::Conv>() ? 1 : product.rank() - 1; }

inline std::optional<ir::Value> bias_of(const ir::Node& product) {
  return product.operands.size() > 2 ? std::optional(product.operands[2]) : std::nullopt;
}

/// A product's bias for one column, which is 0 if it has none.
ir::Expr bias_at(const ir::Graph& graph, const ir::Node& product, const ir::Expr& column);

/// The most terms that each of a product's sums can have.
double most_terms(const ir::Graph& graph, const ir::Node& product);

/// Whether tensor cores would gain nothing on the product.
bool is_thin_product(const ir::Graph& graph, const ir::Node& product);

/// The most elements that the shape can have.
double most_elements(std::span<const ir::Expr> shape);

}  // namespace stoker::passes
