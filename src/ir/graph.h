// The IR: a graph of tensors with symbolic shapes. Each node has one result, so a node is its value.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/host_tensor.h"
#include "ir/expr.h"
#include "ir/extern.h"
#include "ir/packing.h"
#include "ir/statement.h"
#include "ir/window.h"

namespace stoker::ir {

struct Input {
  int position = 0;
};

/// A tensor that statements assign: the result of a branch, or what a loop carries. No pass meets one.
struct Variable {
  int id = 0;
};

struct Constant {
  HostTensor tensor;
  Hash key;  ///< Stands for the content, in every graph of one engine.
};

/// Each element is `body`: an expression of the element's indices, and of loads whose ids are Values.
struct Map {
  Expr body;
};

// Calls: operations that a device may have a fast kernel for. calls.h builds them, and gives each its body.
// A product may multiply 8-bit levels (levels.h), for an f32 result.

/// Operands a[..., M, K] and b[..., K, N] with equal leading axes, or b[K, N]; optionally bias[N].
struct MatMul {
  /// If set, b is bytes[K / per_byte, N], and keys[K / block, N] follow the bias. Such a product has no body.
  std::optional<Packing> packing;
};
/// Operands x[N, C, spatial...] and weights[K, C / groups, window...]; optionally bias[K].
struct Conv {
  Window window;
  int64_t groups = 1;

  /// Whether it is a matrix product of each pixel.
  bool is_pointwise() const;
};
/// softmax(q k' * scale + mask) v, for q[B, H, Q, D], k[B, G, S, D], v[B, G, S, E] and optionally mask[B, H, Q, S].
/// G divides H, and each run of H / G query heads shares one head of keys and values.
struct Attention {
  double scale = 1;
  bool zero_masked_rows = false;  ///< A row whose scores are all -inf gives zeros, not NaN.
  std::optional<Expr>
      causal;  ///< If set, query i's scores are -inf for the keys after i + causal. It is never negative.

  /// The score of a key for a query, given their product and the mask there.
  Expr score(const Expr& product, const Expr& mask, const Expr& query, const Expr& key) const;
};
struct Softmax {
  int axis = 0;
};
/// (x - mean) / sqrt(variance + epsilon) over the axes from `first_axis` on. If not `centred`, the mean is 0.
struct Norm {
  int first_axis = 0;
  double epsilon = 0;
  bool centred = true;
};
struct Concat {
  int axis = 0;
};
/// The i64 positions of the greatest or least elements along the last axis, best first. Of equal elements the earlier
/// comes first, and NaN counts as greatest. The result's last extent says how many.
struct Sort {
  bool descending = true;
};
/// Greedy non-maximum suppression in each row of scores[image, row, n], whose entry k scores box k % m of
/// sides[image, row, m, 4]. Both are f32; box.h describes a box and the last operand, limits[3]. The result is
/// i64[image, row, count]: the positions of the scores that survive, in Sort's order, and then -1.
struct Suppress {};
/// Operands data, positions and updates: data, but with updates[i] at the row-major position positions[i].
struct Scatter {};

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;
};

/// A call to the user's code, on dense operands. It has no value of its own: its Results follow it at once.
struct Extern {
  std::shared_ptr<const ExternFunction> function;
  std::vector<TensorType> results;
};
/// One result of its operand, an Extern.
struct Result {
  int position = 0;
};

using Operation = std::variant<Input, Variable, Constant, Map, MatMul, Conv, Attention, Softmax, Norm, Concat, Sort,
                               Suppress, Scatter, Extern, Result>;

struct Node {
  DType dtype = DType::f32;
  Shape shape;
  Operation operation;
  std::vector<Value> operands;       ///< For a Map, what its body loads.
  std::vector<std::string> origins;  ///< The network nodes that it came from.
  std::optional<DType> narrowed;     ///< The type that it is stored in, if not `dtype`.
  std::optional<DType> multiplies;   ///< The type that a product reads its operands in, if not `dtype`.
  bool stored = false;               ///< Fusion must give it a row-major buffer, and not substitute it.

  int rank() const { return static_cast<int>(shape.size()); }
  DType storage() const { return narrowed.value_or(dtype); }
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
};

class Graph {
 public:
  using Body = std::function<Expr(const Index&)>;

  /// References stay valid as the graph grows.
  const Node& operator[](Value value) const { return nodes_[value]; }
  Node& edit(Value value) { return nodes_[value]; }
  int size() const { return static_cast<int>(nodes_.size()); }

  /// Nodes made from now on remember these network nodes.
  void set_origins(std::vector<std::string> origins) { origins_ = std::move(origins); }

  Value input(DType dtype, Shape shape);
  /// A large tensor is identified by `name`, which must then be unique; any other by its content.
  Value constant(HostTensor tensor, const std::string& name = {});
  /// The body's type must be the arithmetic type of `dtype`. Integers wrap to `dtype`.
  Value map(DType dtype, Shape shape, const Body& body);
  /// A tensor with these elements in row-major order, such as a shape.
  Value literal(DType dtype, const Extents& shape, const std::vector<Expr>& elements);
  /// Adds a node, or finds its twin. A small one whose elements are known becomes a literal.
  Value add(Node node);

  /// The element of `value` at `index`. It looks through views and known elements, so chains of them never form.
  Expr at(Value value, const Index& index) const;

  /// The elements in row-major order, if the tensor is small and they follow from constants and symbols alone.
  std::optional<std::vector<Expr>> elements(Value value) const;

  /// Throws `message` now if the condition cannot hold; otherwise makes it a guard, unless it is proved.
  void require(const Expr& condition, const std::string& message);

  /// Makes `value` a view of `replacement`, which has the same type and does not depend on it.
  void redefine(Value value, Value replacement);

  /// No node made from now on is found to be a twin of `first` or a later one.
  void forget_twins_from(Value first);

  /// The inputs, and the values that the outputs depend on, each after its operands.
  std::vector<Value> order() const;

  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::vector<Guard> guards;  ///< Those that follow the last statement.
  Flow flow;

 private:
  std::optional<std::vector<Expr>> known_elements(const Node& node) const;
  Expr in_one_part(const Node& concat, Index index) const;
  Value insert(Node node);

  std::deque<Node> nodes_;
  std::unordered_map<Hash, Value> twins_;
  std::vector<std::string> origins_;
};

/// Two lists of origins as one, without repeats. A very long one is cut short.
std::vector<std::string> joined(std::vector<std::string> first, const std::vector<std::string>& second);

/// Whether the node only rearranges one other value.
bool is_view(const Node& node);

/// Throws if an operand is missing, mistyped or circular, or a body does not fit its node.
void verify(const Graph& graph);

/// The live nodes, one a line, numbered in order.
std::string to_string(const Graph& graph);
/// What the node does, and its attributes: "softmax axis=1".
std::string describe(const Operation& operation);

}  // namespace stoker::ir
