#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "network/network.h"
#include "ops/item.h"

namespace stoker::ops {

/// A size or a value is needed now and is not known. With fixed input shapes it might be.
struct Undecided : Error {
  using Error::Error;
};

/// The value of a constant integer. `what` names it in the error.
int64_t known(const Expr& value, std::string_view what);
/// The elements of a tensor that decides a shape. Those that depend on data become symbols, which the host reads.
Exprs elements_of(const Tensor& tensor);
/// The one element of such a tensor.
Expr known_item(const Tensor& tensor);

/// Lowers a subgraph, with these for its own inputs.
using Subgraph = std::function<Items(Items arguments)>;

/// A network node while its operator lowers it. It notes what is read, so that nothing is ignored by accident.
class Node {
 public:
  using Ints = std::vector<int64_t>;

  Node(ir::Graph& graph, const network::Node& source, Items inputs)
      : graph_(graph), source_(source), inputs_(std::move(inputs)), input_read_(inputs_.size()) {}

  ir::Graph& graph() const { return graph_; }
  const network::Node& source() const { return source_; }
  int opset() const { return source_.opset; }
  /// Without those that only its subgraphs read.
  int input_count() const;
  int output_count() const { return static_cast<int>(source_.outputs.size()); }
  bool wants_output(int position) const {
    return position < output_count() && source_.outputs[position] != network::kAbsent;
  }

  /// An input of any kind. One that is left out is Nothing.
  Item item(int position);
  /// A Sequence or a PackedSequence.
  Item sequence(int position);
  std::optional<Tensor> optional_input(int position);
  Tensor input(int position);
  /// An input that must be of a real type, and have at least `least_rank` axes.
  Tensor real_input(int position, int least_rank = 0);
  /// Every input, of which there is at least one.
  std::vector<Tensor> inputs();

  // Attributes. One with no fallback is required.
  bool has(const std::string& name) const { return source_.attributes.contains(name); }
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {}) { return get(name, fallback); }
  bool flag(const std::string& name, bool fallback = false) { return integer(name, fallback) != 0; }
  double real(const std::string& name, std::optional<float> fallback = {}) { return get(name, fallback); }
  std::string text(const std::string& name) { return get<std::string>(name, {}); }
  Ints integers(const std::string& name, std::optional<Ints> fallback = {}) { return get(name, std::move(fallback)); }
  std::vector<float> reals(const std::string& name) { return get<std::vector<float>>(name, {}); }
  std::vector<std::string> texts(const std::string& name) { return get<std::vector<std::string>>(name, {}); }
  Tensor tensor(const std::string& name) { return wrap(graph_.constant(get<HostTensor>(name, {}))); }
  Subgraph subgraph(const std::string& name);
  DType dtype(const std::string& name, std::optional<DType> fallback = {});
  /// A string that must be one of `options`. The first is the default.
  std::string_view choice(const std::string& name, std::initializer_list<std::string_view> options);
  /// Accepts an attribute that has no bearing on the result.
  void disregard(const std::string& name) { attributes_read_.insert(name); }

  /// Integers that early opsets give as an attribute, and later ones as an input.
  std::optional<Exprs> list(const std::string& name, int position);
  Exprs required_list(const std::string& name, int position);
  /// A required list of extents, none of them negative.
  Shape shape_list(const std::string& name, int position);
  /// A list that must hold constants.
  std::optional<Ints> known_list(const std::string& name, int position);

  /// `size`, which is required to be from 0 to `most`. Where data decides it, the result's bounds say so.
  Expr extent(const Expr& size, const Expr& most, std::string_view what) const;

  Tensor wrap(ir::Value value) const { return {graph_, value}; }
  Tensor map(DType dtype, Shape shape, const ir::Graph::Body& body) const;
  Tensor concat(const std::vector<Tensor>& parts, int axis) const;
  std::vector<Tensor> split(const Tensor& x, int axis, const Exprs& lengths) const;
  Tensor matmul(const Tensor& a, const Tensor& b, const std::optional<Tensor>& bias = {}) const;

  /// Fails now if the condition cannot hold, or later, when shapes are set, if it turns out not to.
  void require(const Expr& condition, const std::string& message) const;
  void require_equal(const Expr& a, const Expr& b, std::string_view what) const;
  void require_shape(const Tensor& tensor, const Shape& shape, std::string_view what) const;
  /// The shape that both broadcast to.
  Shape broadcast(const Shape& a, const Shape& b) const;
  /// Requires that `tensor` broadcast to `target`, and returns that view.
  Tensor stretch(const Tensor& tensor, const Shape& target) const;

  /// Throws if the operator left an input or an attribute unread.
  void check_all_read() const;

 private:
  template <class T>
  T get(const std::string& name, std::optional<T> fallback) {
    const auto found = source_.attributes.find(name);
    if (found == source_.attributes.end()) {
      STOKER_CHECK(fallback, "the attribute '{}' is missing", name);
      return *std::move(fallback);
    }
    attributes_read_.insert(name);
    STOKER_CHECK(std::holds_alternative<T>(found->second), "the attribute '{}' is of the wrong kind", name);
    return std::get<T>(found->second);
  }

  ir::Graph& graph_;
  const network::Node& source_;
  Items inputs_;
  std::vector<bool> input_read_;
  std::set<std::string> attributes_read_;
};

/// The outputs of a subgraph, given all its inputs.
Items lower_subgraph(ir::Graph& graph, const network::Network& network, const Items& inputs);

/// The element type that the tensors share. Throws if they do not.
DType common_type(const std::vector<Tensor>& tensors);

}  // namespace stoker::ops
