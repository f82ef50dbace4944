// The user's graph, in ONNX's vocabulary. The parser and the layer API both fill it, and the engine file stores it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/host_tensor.h"

namespace stoker::plugin {
class Applicant;
}  // namespace stoker::plugin

namespace stoker::network {

using TensorId = int;
/// An optional input or output that a node leaves out.
constexpr TensorId kAbsent = -1;

struct Dimension {
  int64_t extent = -1;  ///< -1 if a profile decides it.
  std::string name;     ///< Input dimensions of one name are equal.
};

struct Tensor {
  std::string name;
  std::optional<DType> dtype;                   ///< Inputs have one. An output that has one is converted to it.
  std::optional<std::vector<Dimension>> shape;  ///< Inputs have one.
  std::optional<HostTensor> weights;
};

struct Network;

/// The body of an If, a Loop or a Scan. What it reads of the networks around it are its last inputs, and the node's
/// inputs from `first_capture` on feed them. Its inputs need no types.
struct Subgraph {
  std::shared_ptr<const Network> network;
  int first_capture = 0;
  int captures = 0;
};

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>,
                               std::vector<std::string>, HostTensor, Subgraph>;

struct Node {
  std::string name;    ///< Never empty: errors and profiles use it.
  std::string domain;  ///< "" for ONNX's own; "stoker" for what only the layer API can say.
  std::string op;
  int opset = 0;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::map<std::string, Attribute> attributes;
  std::shared_ptr<plugin::Applicant> applicant;  ///< A plugin, until a build records it in the attributes.
};

/// Nodes may stand in any order. A tensor may be an input and an output at once.
struct Network {
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

}  // namespace stoker::network
