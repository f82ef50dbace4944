#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/host_tensor.h"
#include "ir/graph.h"
#include "network/network.h"

namespace stoker::ops {

/// Inputs whose elements are constants or symbols, by position. The graph keeps them as inputs, but reads none.
using KnownInputs = std::map<int, std::vector<ir::Expr>>;

/// The network's meaning as IR, given a shape for each input. The graph's inputs and outputs are the network's, in
/// order. An error names the node.
ir::Graph lower(const network::Network& network, std::span<const ir::Shape> input_shapes,
                const KnownInputs& known = {});

bool supports(std::string_view domain, std::string_view op);

/// A node that cannot be built, whatever the profile.
struct Blocker {
  int node = 0;
  std::string message;  ///< Names the node and its operator.
};
std::vector<Blocker> find_blockers(const network::Network& network);

/// Answers questions about the tensors of a network that is still being edited, lowering only what each one needs.
class TypeInference {
 public:
  struct Type {
    DType dtype;
    Extents shape;  ///< -1 where a profile decides.
  };

  explicit TypeInference(const network::Network& network);
  ~TypeInference();

  /// An output's is its type before it is converted to the declared one.
  Type type_of(network::TensorId tensor);
  /// For an editor that keeps the nodes itself. It lowers each after those that feed it, and again after they change.
  void lower(const network::Node& node);
  /// Call after editing an input or a weight.
  void forget(network::TensorId tensor);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker::ops
