#include "ir/flow.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ir/expr_node.h"

namespace stoker::ir {
namespace {

int next_symbol(Graph& graph) { return graph.flow.given_symbols + graph.flow.assigned_symbols++; }

/// A fresh symbol for an extent that is now `a` and now `b`.
Expr either_extent(Graph& graph, const Expr& a, const Expr& b) {
  return symbol(next_symbol(graph), {std::max<int64_t>(std::min(a.bounds().low, b.bounds().low), 0),
                                     std::max(a.bounds().high, b.bounds().high)});
}

Value variable(Graph& graph, DType dtype, Shape shape) {
  return graph.add({dtype, std::move(shape), Variable{graph.size()}});
}

void append(Graph& graph, Statement statement) {
  place_guards(graph);
  graph.flow.block.statements.push_back(std::move(statement));
}

/// Bounds may leave a symbol one value, which makes it a constant.
void assign_size(Assign& assign, const Expr& symbol, const Expr& value) {
  if (symbol.op() == Op::symbol && symbol != value) assign.sizes.push_back({symbol, value});
}

/// Gives the Variable its value, and each extent that differs its own.
void assign_tensor(const Graph& graph, Assign& assign, Value variable, Value value) {
  if (variable == value) return;
  assign.tensors.push_back({variable, value});
  for (int axis = 0; axis < graph[variable].rank(); ++axis)
    assign_size(assign, graph[variable].shape[axis], graph[value].shape[axis]);
}

void check_alike(const Node& a, const Node& b, std::string_view what) {
  STOKER_CHECK(a.dtype == b.dtype && a.rank() == b.rank(),
               "{} must agree in element type and rank, but are {}{} and {}{}", what, info(a.dtype).label,
               to_string(a.shape), info(b.dtype).label, to_string(b.shape));
}

/// While it lives, statements go to a block of their own, and nothing made meanwhile is shared with what follows.
class Scope {
 public:
  explicit Scope(Graph& graph) : graph_(graph), first_(graph.size()), bound_(graph.flow.bound) {
    place_guards(graph);
    outer_ = std::exchange(graph.flow.block, {first_});
  }
  ~Scope() {
    graph_.guards.clear();
    graph_.flow.block = std::move(outer_);
    graph_.flow.bound = std::move(bound_);
    graph_.forget_twins_from(first_);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  Block take() {
    place_guards(graph_);
    return std::move(graph_.flow.block);
  }

 private:
  Graph& graph_;
  Value first_;
  std::unordered_map<Expr, Expr> bound_;
  Block outer_;
};

bool is_small(const Node& node) {
  return std::ranges::all_of(node.shape, [](const Expr& extent) { return extent.integer().has_value(); }) &&
         product(node.shape).bounds().high <= kMostBoundElements;
}

bool is_fixed(const Expr& load) {
  return std::ranges::all_of(load.args(), [](const Expr& position) { return position.integer().has_value(); });
}

/// Replaces loads by symbols, which one statement reads. It looks through arithmetic on small tensors, so that what is
/// known of a shape stays known, and the device need not run to tell the host what it was given.
class Binder {
 public:
  explicit Binder(Graph& graph) : graph_(graph) {}

  Expr operator()(const Expr& expr) {
    return rewrite_loads(expr, [this](const Expr& load) {
      if (const auto found = graph_.flow.bound.find(load); found != graph_.flow.bound.end()) return found->second;
      const std::optional<Expr> formula = formula_of(load);
      return graph_.flow.bound[load] = formula ? (*this)(*formula) : read(load);
    });
  }

  void finish() {
    if (!reads_.sizes.empty()) append(graph_, {std::move(reads_)});
  }

 private:
  std::optional<Expr> formula_of(const Expr& load) const {
    const Node& node = graph_[load.id()];
    if (!is_small(node)) return std::nullopt;
    Index index(load.args().begin(), load.args().end());
    if (const auto* concat = node.as<Concat>()) {
      for (const Value part : node.operands) {
        const Expr& extent = graph_[part].shape[concat->axis];
        if (proved(less(index[concat->axis], extent))) return graph_.at(part, index);
        index[concat->axis] = index[concat->axis] - extent;
      }
    }
    const auto* map = node.as<Map>();
    if (map == nullptr || node.stored || map->body.has(Op::reduce)) return std::nullopt;
    const Expr element = substitute(map->body, index);
    if (!std::ranges::all_of(find_all(element, Op::load), is_fixed)) return std::nullopt;
    return rewrite_loads(element, [&](const Expr& x) { return graph_.at(x.id(), {x.args().begin(), x.args().end()}); });
  }

  /// A symbol holds an integer, or the bits of a double.
  Expr read(const Expr& load) {
    const int id = next_symbol(graph_);
    const Expr holder = is_real(load.type()) ? intern({.op = Op::symbol, .type = DType::f64, .id = id})
                                             : symbol(id, bounds_of(load.element()));
    reads_.sizes.push_back({holder, cast(load, holder.type())});
    return cast(holder, load.type());
  }

  Graph& graph_;
  Assign reads_;
};

/// Builds a loop on the guess that only the extents marked in `changes` do so.
class LoopAttempt {
 public:
  using Changes = std::vector<std::vector<bool>>;

  LoopAttempt(Graph& graph, const Values& initial, const Expr& most, Changes& changes)
      : graph_(graph),
        changes_(changes),
        first_symbol_(symbol_count(graph)),
        most_(most),
        number_(symbol(next_symbol(graph), {0, std::clamp<int64_t>(most.bounds().high, 1, kMostBoundExtent)})),
        again_(symbol(next_symbol(graph), {0, 1})) {
    for (size_t k = 0; k < initial.size(); ++k) {
      Shape shape = graph[initial[k]].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        if (changes[k][axis]) shape[axis] = either_extent(graph, 0, kMostBoundExtent);
      results_.push_back(variable(graph, graph[initial[k]].dtype, shape));
      assign_tensor(graph, before_, results_[k], initial[k]);
    }
  }

  /// Nothing if the guess was wrong; `changes` then holds a better one.
  std::optional<Values> build(const Expr& enter, const LoopBody& body) {
    std::optional<Block> block = build_body(body);
    if (!block) return std::nullopt;
    assign_size(before_, number_, 0);
    assign_size(before_, again_, cast(enter, DType::i64));
    append(graph_, {std::move(before_)});
    append(graph_, {While{both(equal(again_, 1), less(number_, most_)), *std::move(block)}});
    return results_;
  }

 private:
  std::optional<Block> build_body(const LoopBody& body) {
    Scope scope(graph_);
    const Iteration iteration = body(number_, results_);
    STOKER_CHECK(iteration.carried.size() == results_.size(), "the loop carries {} values, but its body returns {}",
                 results_.size(), iteration.carried.size());
    if (!guess_holds(iteration.carried)) return std::nullopt;
    Assign after;
    for (size_t k = 0; k < results_.size(); ++k) assign_tensor(graph_, after, results_[k], iteration.carried[k]);
    for (const Value row : iteration.rows) results_.push_back(stack(row, after));
    assign_size(after, number_, number_ + 1);
    assign_size(after, again_, cast(iteration.again, DType::i64));
    append(graph_, {std::move(after)});
    return scope.take();
  }

  bool guess_holds(const Values& carried) {
    bool holds = true;
    for (size_t k = 0; k < carried.size(); ++k) {
      const Node &before = graph_[results_[k]], &after = graph_[carried[k]];
      check_alike(before, after, "the values that a loop carries into an iteration and out of it");
      for (int axis = 0; axis < before.rank(); ++axis) {
        if (changes_[k][axis] || before.shape[axis] == after.shape[axis]) continue;
        changes_[k][axis] = true;
        holds = false;
      }
    }
    return holds;
  }

  /// An extent that the body decides is 0 if the body never runs.
  Value stack(Value row, Assign& after) {
    Shape shape{number_};
    for (const Expr& extent : graph_[row].shape) {
      shape.push_back(uses_symbol_from(first_symbol_, extent) ? either_extent(graph_, 0, extent) : extent);
      if (shape.back() == extent) continue;
      graph_.require(either(equal(number_, 0), equal(shape.back(), extent)),
                     "a loop stacks values that differ in shape between iterations");
      assign_size(before_, shape.back(), 0);
      assign_size(after, shape.back(), extent);
    }
    const Value rows = variable(graph_, graph_[row].dtype, shape);
    after.tensors.push_back({rows, row, number_});
    return rows;
  }

  Graph& graph_;
  Changes& changes_;
  int first_symbol_;
  Expr most_, number_, again_;
  Assign before_;
  Values results_;
};

}  // namespace

int symbol_count(const Graph& graph) { return graph.flow.given_symbols + graph.flow.assigned_symbols; }

bool uses_symbol_from(int first, const Expr& size) {
  return std::ranges::any_of(find_all(size, Op::symbol), [&](const Expr& symbol) { return symbol.id() >= first; });
}

bool depends_on_data(const Graph& graph, const Expr& size) { return uses_symbol_from(graph.flow.given_symbols, size); }

std::optional<std::vector<Expr>> bind_elements(Graph& graph, Value value) {
  if (auto known = graph.elements(value)) return known;
  if (!is_small(graph[value])) return std::nullopt;
  const Shape& shape = graph[value].shape;
  Binder binder(graph);
  std::vector<Expr> elements;
  for (int64_t position = 0; position < product(shape).bounds().high; ++position)
    elements.push_back(binder(graph.at(value, unflatten(position, shape))));
  binder.finish();
  return elements;
}

Expr bind(Graph& graph, const Expr& integer, Bounds bounds) {
  Binder binder(graph);
  const Expr size = binder(integer);
  binder.finish();
  if (size.bounds().within(bounds.low, bounds.high)) return size;
  const Expr bounded =
      symbol(next_symbol(graph), {bounds.low, std::clamp(size.bounds().high, bounds.low, bounds.high)});
  Assign assign;
  assign_size(assign, bounded, size);
  append(graph, {std::move(assign)});
  return bounded;
}

Values choose(Graph& graph, const Expr& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise) {
  const auto build = [&](const std::function<Values()>& branch) {
    Scope scope(graph);
    Values values = branch();
    return std::pair(std::move(values), scope.take());
  };
  auto [first, first_block] = build(then);
  auto [second, second_block] = build(otherwise);
  STOKER_CHECK(first.size() == second.size(), "the branches have {} and {} results", first.size(), second.size());

  Values results;
  Assign from_first, from_second;
  for (size_t k = 0; k < first.size(); ++k) {
    const Node &a = graph[first[k]], &b = graph[second[k]];
    check_alike(a, b, "the results of branches that are chosen at run time");
    // What both branches know of a shape stays known.
    if (const auto elements = graph.elements(first[k]);
        elements && a.shape == b.shape && elements == graph.elements(second[k])) {
      Extents shape;
      for (const Expr& extent : a.shape) shape.push_back(extent.bounds().high);
      results.push_back(graph.literal(a.dtype, shape, *elements));
      continue;
    }
    Shape shape = a.shape;
    for (int axis = 0; axis < a.rank(); ++axis)
      if (shape[axis] != b.shape[axis]) shape[axis] = either_extent(graph, shape[axis], b.shape[axis]);
    results.push_back(variable(graph, a.dtype, shape));
    assign_tensor(graph, from_first, results[k], first[k]);
    assign_tensor(graph, from_second, results[k], second[k]);
  }
  first_block.statements.push_back({std::move(from_first)});
  second_block.statements.push_back({std::move(from_second)});
  append(graph, {If{condition, std::move(first_block), std::move(second_block)}});
  return results;
}

Values loop(Graph& graph, const Expr& enter, const Expr& most, const Values& initial, const LoopBody& body) {
  LoopAttempt::Changes changes;
  for (const Value value : initial) changes.emplace_back(graph[value].rank());
  while (true)
    if (auto results = LoopAttempt(graph, initial, most, changes).build(enter, body)) return *std::move(results);
}

void place_guards(Graph& graph) {
  for (Guard& guard : std::exchange(graph.guards, {})) graph.flow.block.statements.push_back({std::move(guard)});
}

Expr renumbered(const Expr& symbol, int id) {
  return intern({.op = Op::symbol, .type = symbol.type(), .id = id, .bounds = symbol.bounds()});
}

}  // namespace stoker::ir
