#include "ops/lower.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "network/structure.h"
#include "network/weights.h"
#include "ops/contradiction.h"
#include "ops/passage.h"
#include "ops/table.h"

namespace stoker::ops {
namespace {

using network::kAbsent;
using network::TensorId;

/// An Expr has 64 indices, and some operators work at twice their operand's rank.
constexpr int kMostAxes = 30;

/// Counts what is lowered for the subgraphs of one node. Loops are unrolled, and bodies are lowered again until their
/// shapes settle, so each level of nesting multiplies it.
class NestedWork {
 public:
  explicit NestedWork(size_t nodes) {
    if (depth_ == 0) nodes_ = 0;
    nodes_ += nodes + 1;
    STOKER_CHECK(nodes_ <= kMostNodes, "nested subgraphs stand for more than {} nodes", kMostNodes);
    ++depth_;
  }
  NestedWork(const NestedWork&) = delete;
  NestedWork& operator=(const NestedWork&) = delete;
  ~NestedWork() { --depth_; }

 private:
  static constexpr size_t kMostNodes = 1 << 18;
  static inline thread_local int depth_ = 0;
  static inline thread_local size_t nodes_ = 0;
};

const Operator& operator_of(const network::Node& node) {
  if (const Operator* found = find_operator(node.domain, node.op)) return *found;
  const bool is_not_numeric = node.op.starts_with("String") || node.op == "RegexFullMatch" ||
                              node.op == "TfIdfVectorizer" || node.op == "ImageDecoder";
  fail("the operator {} is not supported{}", node.op,
       is_not_numeric ? ": text and image files must be turned into numbers before they reach the model"
                      : "; if it is a plugin, load its library first");
}

/// Lowers a network's tensors into one graph, as they are asked for.
class Lowering {
 public:
  /// The names in a subgraph need not be unique in the model, so its weights are told apart by content.
  Lowering(ir::Graph& graph, const network::Network& network, bool is_subgraph = false)
      : network_(network), graph_(graph), is_subgraph_(is_subgraph) {}

  void bind(TensorId id, Item item) {
    if (const auto* tensor = std::get_if<Tensor>(&item))
      STOKER_CHECK(tensor->rank() <= kMostAxes, "'{}' has {} axes, but at most {} are supported",
                   network_.tensors[id].name, tensor->rank(), kMostAxes);
    values_[id] = std::move(item);
  }

  void bind_input(TensorId id, Shape shape) {
    const network::Tensor& input = network_.tensors[id];
    STOKER_CHECK(input.dtype, "the input '{}' has no element type", input.name);
    graph_.set_origins({});
    bind(id, Tensor(graph_, graph_.input(*input.dtype, std::move(shape))));
  }

  /// Whether the tensor is lowered already, or needs no node.
  bool is_ready(TensorId id) const {
    return values_.contains(id) || network_.tensors[id].weights || std::ranges::count(network_.inputs, id) != 0;
  }

  /// A tensor that is ready. An input that has not been bound gets a symbol for each dynamic dimension.
  const Item& item(TensorId id) {
    if (!values_.contains(id)) {
      const network::Tensor& source = network_.tensors[id];
      if (source.weights)
        bind(id, weights_of(source));
      else
        bind_input(id, open_shape(source));
    }
    return values_.at(id);
  }

  /// Lowers a node whose inputs are ready.
  void lower(const network::Node& source) try {
    const Operator& op = operator_of(source);
    Items inputs;
    inputs.reserve(source.inputs.size());
    for (const TensorId id : source.inputs) inputs.push_back(id == kAbsent ? Item() : item(id));

    graph_.set_origins({source.name});
    Node node(graph_, source, std::move(inputs));
    const ir::Value first_new = graph_.size();
    const Items results = op.lower(node);
    node.check_all_read();
    for (int position = 0; position < node.output_count(); ++position) {
      if (!node.wants_output(position)) continue;
      STOKER_CHECK(position < results.size(), "output {} is not supported", position);
      bind(source.outputs[position], results[position]);
      // A node that adds nothing, as an Identity or the twin of another, is still an origin of its result.
      const auto* result = std::get_if<Tensor>(&results[position]);
      if (result != nullptr && result->value() < first_new && !graph_[result->value()].operands.empty())
        graph_.edit(result->value()).origins = ir::joined(graph_[result->value()].origins, {source.name});
    }
    graph_.set_origins({});
  } catch (const Divergence& error) {
    throw Divergence(fmt::format("{}: {}", describe(source), error.what()));
  } catch (const Undecided& error) {
    throw Undecided(fmt::format("{}: {}", describe(source), error.what()));
  } catch (const Contradiction& error) {
    throw Contradiction(fmt::format("{}: {}", describe(source), error.what()));
  } catch (const Error& error) {
    fail("{}: {}", describe(source), error.what());
  }

  /// Lowers nodes that stand in topological order. The `wanted` tensors are ready afterwards; others may not be.
  void lower_all(std::vector<int> order, std::span<const TensorId> wanted) {
    for (auto next = order.begin(); next != order.end(); ++next) {
      try {
        lower(network_.nodes[*next]);
      } catch (const Divergence&) {
        if (network_.nodes[*next].op != "If") throw;
        return lower_in_branches({next, order.end()}, wanted);
      }
    }
  }

  /// The tensor as the user gets it: in its declared type, if it has one.
  Tensor declared(TensorId id) {
    const Tensor result = tensor(id);
    return result.cast_to(network_.tensors[id].dtype.value_or(result.dtype()));
  }

  Tensor tensor(TensorId id) {
    STOKER_CHECK(std::holds_alternative<Tensor>(item(id)),
                 "'{}' is a sequence or an empty optional; only tensors are supported as outputs",
                 network_.tensors[id].name);
    return as_tensor(item(id));
  }

  void forget(TensorId edited) {
    if (values_.erase(edited) != 0) edition_ = fmt::format("#{}", graph_.size());
  }

 private:
  Tensor weights_of(const network::Tensor& source) {
    const bool is_narrow = network::is_stored_narrow(source);
    if (is_narrow) graph_.set_origins({});
    const Tensor stored(
        graph_, graph_.constant(*source.weights, is_subgraph_ || source.name.empty() ? "" : source.name + edition_));
    return is_narrow ? stored.cast_to(DType::f32) : stored;
  }

  /// For nodes of which the first is an If whose branches differ in rank. What follows from it moves into both
  /// branches, until the ranks agree again.
  void lower_in_branches(const std::vector<int>& order, std::span<const TensorId> wanted) {
    std::vector<int> following, apart;
    std::set<TensorId> affected;
    for (const int position : order) {
      const network::Node& node = network_.nodes[position];
      const bool follows = following.empty() || std::ranges::any_of(node.inputs, [&](TensorId id) {
                             return id != kAbsent && affected.contains(id);
                           });
      (follows ? following : apart).push_back(position);
      if (follows) affected.insert(node.outputs.begin(), node.outputs.end());
    }
    lower_all(apart, needed_of(apart, following, wanted));

    for (size_t count = 1;;) {
      count = std::min(count + (count + 1) / 2, following.size());
      const auto end = following.begin() + static_cast<int>(count);
      const std::vector<int> moved(following.begin(), end), rest(end, following.end());
      try {
        lower_twice(moved, needed_of(moved, rest, wanted));
      } catch (const Divergence&) {
        if (!rest.empty()) continue;
        throw Divergence(
            fmt::format("{}: its branches give results of different ranks or kinds, and these reach an "
                        "output. So its condition cannot depend on data or on a dynamic shape",
                        describe(network_.nodes[order[0]])));
      }
      return lower_all(rest, wanted);
    }
  }

  /// Lowers the nodes once for each branch of the first, which is an If, and joins the `needed` tensors.
  void lower_twice(const std::vector<int>& nodes, const std::vector<TensorId>& needed) {
    const network::Node& source = network_.nodes[nodes[0]];
    const auto branch = [&](bool taken) {
      Lowering inner = *this;
      const Shape shape = as_tensor(item(source.inputs[0])).shape();
      inner.bind(source.inputs[0],
                 Tensor(graph_, graph_.literal(DType::boolean, Extents(shape.size(), 1), {ir::truth(taken)})));
      try {
        inner.lower_all(nodes, needed);
      } catch (const Undecided&) {
        throw;
      } catch (const Error& error) {
        throw Contradiction(error.what());  // what follows may suit only one of the ranks
      }
      Items items;
      for (const TensorId id : needed) items.push_back(inner.item(id));
      return items;
    };
    // Inputs and weights that are first met inside a branch must be the same outside it.
    for (const int node : nodes)
      for (const TensorId id : network_.nodes[node].inputs)
        if (id != kAbsent && is_ready(id)) item(id);
    Node node(graph_, source, {});
    const Items results = choose(node, known_item(as_tensor(item(source.inputs[0]))), std::bind_front(branch, true),
                                 std::bind_front(branch, false));
    for (size_t k = 0; k < needed.size(); ++k) bind(needed[k], results[k]);
  }

  /// What the `makers` make that is wanted, or that the `readers` read.
  std::vector<TensorId> needed_of(std::span<const int> makers, std::span<const int> readers,
                                  std::span<const TensorId> wanted) const {
    std::set<TensorId> read(wanted.begin(), wanted.end());
    for (const int node : readers) read.insert(network_.nodes[node].inputs.begin(), network_.nodes[node].inputs.end());
    std::vector<TensorId> needed;
    for (const int node : makers)
      std::ranges::copy_if(network_.nodes[node].outputs, std::back_inserter(needed),
                           [&](TensorId id) { return id != kAbsent && read.contains(id); });
    return needed;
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
  ir::Graph& graph_;
  bool is_subgraph_;
  std::unordered_map<TensorId, Item> values_;
  std::map<std::string, int> named_symbols_;
  int symbol_count_ = 0;
  std::string edition_;  ///< Keeps edited weights apart from those that had their name before.
};

/// A graph whose inputs will get symbols as they are met.
ir::Graph open_graph() {
  ir::Graph graph;
  graph.flow.given_symbols = 1 << 24;
  return graph;
}

}  // namespace

Items lower_subgraph(ir::Graph& graph, const network::Network& network, const Items& inputs) {
  STOKER_CHECK(inputs.size() == network.inputs.size(),
               "its subgraph has {} inputs, counting what it captures, but is given {}", network.inputs.size(),
               inputs.size());
  const NestedWork work(network.nodes.size());
  Lowering lowering(graph, network, /*is_subgraph=*/true);
  for (size_t position = 0; position < inputs.size(); ++position)
    lowering.bind(network.inputs[position], inputs[position]);
  try {
    lowering.lower_all(topological_order(network), network.outputs);
  } catch (const Divergence& error) {
    throw Undecided(error.what());  // it is not the branches of this subgraph's own If that differ
  }
  Items outputs;
  for (const TensorId id : network.outputs) outputs.push_back(lowering.item(id));
  return outputs;
}

ir::Graph lower(const network::Network& network, std::span<const ir::Shape> input_shapes, const KnownInputs& known) {
  network::validate(network);
  STOKER_CHECK(input_shapes.size() == network.inputs.size(), "the network has {} inputs, but {} shapes were given",
               network.inputs.size(), input_shapes.size());
  ir::Graph graph;
  const auto count_symbols = [&](const Exprs& sizes) {
    for (const Expr& size : sizes)
      for (const Expr& symbol : find_all(size, Op::symbol))
        graph.flow.given_symbols = std::max(graph.flow.given_symbols, symbol.id() + 1);
  };
  for (const ir::Shape& shape : input_shapes) count_symbols(shape);
  for (const auto& [position, elements] : known) count_symbols(elements);
  Lowering lowering(graph, network);
  for (size_t position = 0; position < input_shapes.size(); ++position)
    lowering.bind_input(network.inputs[position], input_shapes[position]);
  for (const auto& [position, elements] : known) {
    const ir::Node& input = graph[graph.inputs[position]];
    Extents shape;
    for (const Expr& extent : input.shape) shape.push_back(extent.bounds().high);
    lowering.bind(network.inputs[position], Tensor(graph, graph.literal(input.dtype, shape, elements)));
  }
  lowering.lower_all(topological_order(network), network.outputs);
  for (const TensorId id : network.outputs) graph.outputs.push_back(lowering.declared(id).value());
  return graph;
}

bool supports(std::string_view domain, std::string_view op) { return find_operator(domain, op) != nullptr; }

std::vector<Blocker> find_blockers(const network::Network& network) {
  ir::Graph graph = open_graph();
  Lowering lowering(graph, network);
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
  ir::Graph graph = open_graph();
  Lowering lowering{graph, network};
  network::Producers producers{network};
};

TypeInference::TypeInference(const network::Network& network) : state_(std::make_unique<State>(network)) {}
TypeInference::~TypeInference() = default;

TypeInference::Type TypeInference::type_of(TensorId tensor) {
  auto& [network, graph, lowering, producers] = *state_;
  const auto is_ready = [this](TensorId id) { return state_->lowering.is_ready(id); };
  lowering.lower_all(producers.schedule({&tensor, 1}, is_ready), {&tensor, 1});
  const Tensor result = lowering.tensor(tensor);
  Type type{result.dtype()};
  for (const Expr& extent : result.shape()) type.shape.push_back(extent.integer().value_or(-1));
  return type;
}

void TypeInference::lower(const network::Node& node) { state_->lowering.lower(node); }

void TypeInference::forget(TensorId tensor) { state_->lowering.forget(tensor); }

}  // namespace stoker::ops
