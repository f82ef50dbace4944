#include "ops/lower.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "network/structure.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

using network::kAbsent;
using network::TensorId;

/// An Expr has 64 indices, and some operators work at twice their operand's rank.
constexpr int kMostAxes = 30;

const Operator& operator_of(const network::Node& node) {
  if (const Operator* found = find_operator(node.domain, node.op)) return *found;
  constexpr std::array<std::string_view, 4> kDataDependent{"Compress", "NonMaxSuppression", "NonZero", "Unique"};
  STOKER_CHECK(std::ranges::count(kDataDependent, node.op) == 0,
               "the operator {} is not supported, because the shape of its output depends on data", node.op);
  fail("the operator {} is not supported", node.op);
}

/// Lowers a network's tensors into one graph, as they are asked for.
class Lowering {
 public:
  explicit Lowering(const network::Network& network) : network_(network) {}

  ir::Graph& graph() { return graph_; }

  void bind_input(TensorId id, Shape shape) {
    const network::Tensor& input = network_.tensors[id];
    STOKER_CHECK(input.dtype, "the input '{}' has no element type", input.name);
    graph_.set_origins({});
    bind(id, graph_.input(*input.dtype, std::move(shape)));
  }

  /// Whether the tensor is lowered already, or needs no node.
  bool is_ready(TensorId id) const {
    return values_.contains(id) || network_.tensors[id].weights || std::ranges::count(network_.inputs, id) != 0;
  }

  /// A tensor that is ready. An input that has not been bound gets a symbol for each dynamic dimension.
  Tensor tensor(TensorId id) {
    if (!values_.contains(id)) {
      const network::Tensor& source = network_.tensors[id];
      if (source.weights)
        bind(id, graph_.constant(*source.weights, source.name.empty() ? "" : source.name + edition_));
      else
        bind_input(id, open_shape(source));
    }
    return {graph_, values_.at(id)};
  }

  /// Lowers a node whose inputs are ready.
  void lower(const network::Node& source) try {
    const Operator& op = operator_of(source);
    std::vector<std::optional<Tensor>> inputs;
    inputs.reserve(source.inputs.size());
    for (const TensorId id : source.inputs) inputs.push_back(id == kAbsent ? std::nullopt : std::optional(tensor(id)));

    graph_.set_origins({source.name});
    Node node(graph_, source, std::move(inputs));
    const Results results = op.lower(node);
    node.check_all_read();
    for (int position = 0; position < node.output_count(); ++position) {
      if (!node.wants_output(position)) continue;
      STOKER_CHECK(position < results.size(), "output {} is not supported", position);
      bind(source.outputs[position], results[position].value());
    }
    graph_.set_origins({});
  } catch (const Undecided& error) {
    throw Undecided(fmt::format("{}: {}", describe(source), error.what()));
  } catch (const Error& error) {
    fail("{}: {}", describe(source), error.what());
  }

  /// The tensor as the user gets it: in its declared type, if it has one.
  Tensor declared(TensorId id) {
    const Tensor result = tensor(id);
    return result.cast_to(network_.tensors[id].dtype.value_or(result.dtype()));
  }

  /// Forgets a tensor, and all that was lowered from it.
  void forget(TensorId edited) {
    if (!values_.contains(edited)) return;
    edition_ = fmt::format("#{}", graph_.size());
    std::unordered_multimap<TensorId, const network::Node*> readers;
    for (const network::Node& node : network_.nodes)
      for (const TensorId id : node.inputs) readers.emplace(id, &node);
    for (std::vector<TensorId> pending{edited}; !pending.empty();) {
      const TensorId id = pending.back();
      pending.pop_back();
      if (values_.erase(id) == 0) continue;
      for (auto [reader, end] = readers.equal_range(id); reader != end; ++reader)
        pending.insert(pending.end(), reader->second->outputs.begin(), reader->second->outputs.end());
    }
  }

 private:
  void bind(TensorId id, ir::Value value) {
    STOKER_CHECK(graph_[value].rank() <= kMostAxes, "'{}' has {} axes, but at most {} are supported",
                 network_.tensors[id].name, graph_[value].rank(), kMostAxes);
    values_[id] = value;
  }

  Shape open_shape(const network::Tensor& input) {
    STOKER_CHECK(input.shape, "the input '{}' has no shape", input.name);
    Shape shape;
    for (const network::Dimension& dimension : *input.shape) {
      const int fresh = symbol_count_++;
      const int id = dimension.name.empty() ? fresh : named_symbols_.try_emplace(dimension.name, fresh).first->second;
      shape.push_back(dimension.extent >= 0 ? Expr(dimension.extent) : ir::symbol(id, {1, INT32_MAX}));
    }
    return shape;
  }

  const network::Network& network_;
  ir::Graph graph_;
  std::unordered_map<TensorId, ir::Value> values_;
  std::map<std::string, int> named_symbols_;
  int symbol_count_ = 0;
  std::string edition_;  ///< Keeps edited weights apart from those that had their name before.
};

}  // namespace

ir::Graph lower(const network::Network& network, std::span<const ir::Shape> input_shapes) {
  network::validate(network);
  STOKER_CHECK(input_shapes.size() == network.inputs.size(), "the network has {} inputs, but {} shapes were given",
               network.inputs.size(), input_shapes.size());
  Lowering lowering(network);
  for (size_t position = 0; position < input_shapes.size(); ++position)
    lowering.bind_input(network.inputs[position], input_shapes[position]);
  for (const int node : topological_order(network)) lowering.lower(network.nodes[node]);
  for (const TensorId id : network.outputs) lowering.graph().outputs.push_back(lowering.declared(id).value());
  return std::move(lowering.graph());
}

bool supports(std::string_view domain, std::string_view op) { return find_operator(domain, op) != nullptr; }

std::vector<Blocker> find_blockers(const network::Network& network) {
  Lowering lowering(network);
  std::vector<Blocker> blockers;
  for (const int position : topological_order(network)) {
    const network::Node& node = network.nodes[position];
    const bool fed =
        std::ranges::all_of(node.inputs, [&](TensorId id) { return id == kAbsent || lowering.is_ready(id); });
    try {
      if (fed || !supports(node.domain, node.op)) lowering.lower(node);
    } catch (const Undecided&) {
      continue;  // a profile may settle it
    } catch (const Error& error) {
      blockers.push_back({position, error.what()});
    }
  }
  return blockers;
}

struct TypeInference::State {
  const network::Network& network;
  Lowering lowering{network};
  std::optional<network::Producers> producers{network};
};

TypeInference::TypeInference(const network::Network& network) : state_(std::make_unique<State>(network)) {}
TypeInference::~TypeInference() = default;

TypeInference::Type TypeInference::type_of(TensorId tensor) {
  auto& [network, lowering, producers] = *state_;
  const auto is_ready = [this](TensorId id) { return state_->lowering.is_ready(id); };
  for (const int node : producers->schedule({&tensor, 1}, is_ready)) lowering.lower(network.nodes[node]);
  const Tensor result = lowering.declared(tensor);
  Type type{result.dtype()};
  for (const Expr& extent : result.shape()) type.shape.push_back(extent.integer().value_or(-1));
  return type;
}

void TypeInference::invalidate(TensorId tensor) {
  state_->lowering.forget(tensor);
  state_->producers.emplace(state_->network);
}

}  // namespace stoker::ops
