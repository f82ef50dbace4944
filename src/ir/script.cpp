#include "ir/script.h"

#include <algorithm>
#include <unordered_set>

#include "ir/flow.h"

namespace stoker::ir {
namespace {

constexpr int kNoSegment = -1;

bool is_placed(const Node& node) { return node.as<Input>() || node.as<Variable>(); }

/// Copies nodes into a graph of their own, which numbers its values and symbols afresh.
class Extract {
 public:
  Extract(const Graph& whole, Script::Segment& segment) : whole_(whole), segment_(segment) {}

  void receive(Value value) {
    graph.set_origins({});
    copies_[value] = graph.input(whole_[value].dtype, translate(whole_[value].shape));
    segment_.inputs.push_back(value);
  }

  void copy(Value value) {
    Node node = whole_[value];
    node.shape = translate(node.shape);
    for (Value& operand : node.operands) operand = copy_of(operand);
    if (auto* map = std::get_if<Map>(&node.operation)) map->body = translate(map->body);
    if (auto* conv = std::get_if<Conv>(&node.operation))
      for (WindowAxis& axis : conv->window) axis.before = translate(axis.before), axis.after = translate(axis.after);
    if (auto* attention = std::get_if<Attention>(&node.operation); attention && attention->causal)
      attention->causal = translate(*attention->causal);
    if (auto* call = std::get_if<Extern>(&node.operation))
      for (TensorType& result : call->results) result.shape = translate(result.shape);
    graph.set_origins(node.origins);
    copies_[value] = graph.add(std::move(node));
  }

  Value copy_of(Value value) const { return copies_.at(value); }

  Graph graph;

 private:
  Expr translate(const Expr& expr) {
    return rewrite(expr, [this](const Expr& part) -> std::optional<Expr> {
      if (part.op() == Op::load)
        return load(copy_of(part.id()), part.element(), {part.args().begin(), part.args().end()});
      if (part.op() != Op::symbol) return std::nullopt;
      std::vector<int>& symbols = segment_.symbols;
      if (std::ranges::count(symbols, part.id()) == 0) symbols.push_back(part.id());
      return renumbered(part, static_cast<int>(std::ranges::find(symbols, part.id()) - symbols.begin()));
    });
  }

  Shape translate(Shape shape) {
    for (Expr& extent : shape) extent = translate(extent);
    return shape;
  }

  const Graph& whole_;
  Script::Segment& segment_;
  std::unordered_map<Value, Value> copies_;
};

class Cutter {
 public:
  explicit Cutter(Graph graph) : graph_(std::move(graph)) {}

  Cut run() && {
    place_guards(graph_);
    std::vector<Statement> statements = std::move(graph_.flow.block.statements);
    take_input_guards(statements);
    read_scalars(statements);
    survey();
    script_.statements = with_segments(std::move(statements));
    add_segment(graph_.outputs);
    results_.back() = graph_.outputs;

    // From the last back, as each segment adds to the results of those before it.
    std::vector<Graph> graphs(results_.size());
    for (int segment = static_cast<int>(graphs.size()); segment-- > 0;) graphs[segment] = extract(segment);
    script_.inputs = graph_.inputs;
    for (const Value output : graph_.outputs) script_.outputs.push_back({graph_[output].dtype, graph_[output].shape});
    script_.given_symbols = graph_.flow.given_symbols;
    script_.symbol_count = graph_.flow.given_symbols + graph_.flow.assigned_symbols;
    return {std::move(script_), std::move(graphs)};
  }

 private:
  static void for_each_assign(std::vector<Statement>& statements, const std::function<void(Assign&)>& action) {
    for (Statement& statement : statements) {
      if (auto* assign = std::get_if<Assign>(&statement.kind)) action(*assign);
      for (Block* block : blocks_of(statement)) for_each_assign(block->statements, action);
    }
  }

  static std::vector<Block*> blocks_of(Statement& statement) {
    if (auto* branch = std::get_if<If>(&statement.kind)) return {&branch->then, &branch->otherwise};
    if (auto* repeat = std::get_if<While>(&statement.kind)) return {&repeat->body};
    return {};
  }

  void take_input_guards(std::vector<Statement>& statements) {
    std::erase_if(statements, [&](const Statement& statement) {
      const auto* guard = std::get_if<Guard>(&statement.kind);
      if (guard == nullptr || depends_on_data(graph_, guard->condition)) return false;
      script_.guards.push_back(*guard);
      return true;
    });
  }

  /// What the host reads of a computed tensor becomes a tensor itself, so that the rest need not be stored.
  void read_scalars(std::vector<Statement>& statements) {
    for_each_assign(statements, [&](Assign& assign) {
      for (Assign::Size& size : assign.sizes)
        size.value = rewrite_loads(size.value, [&](const Expr& element) {
          const Node& node = graph_[element.id()];
          if (is_placed(node)) return load(element.id(), node.dtype, {flatten(element.args(), node.shape)});
          graph_.set_origins(node.origins);
          return load(graph_.add({node.dtype, {}, Map{element}}), node.dtype, {0});
        });
    });
  }

  /// Views, and what follows from weights and shapes alone, are made again by each segment that reads them.
  void survey() {
    homes_.assign(graph_.size(), kNoSegment);
    script_.place_count = graph_.size();
    std::vector<bool> has_data;
    for (Value value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      const bool reads_clock = node.as<Map>() && node.as<Map>()->body.has(Op::clock);
      has_data.push_back(is_placed(node) || reads_clock || node.as<Extern>() ||
                         std::ranges::any_of(node.operands, [&](Value x) { return has_data[x]; }));
      needs_home_.push_back(has_data[value] && !is_placed(node) && !is_view(node));
    }
  }

  /// The roots and all that they read, in order. The search stops at values that `opens` rejects.
  Values reach(Values pending, const std::function<bool(Value)>& opens) const {
    std::unordered_set<Value> seen;
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      if (seen.insert(value).second && opens(value))
        pending.insert(pending.end(), graph_[value].operands.begin(), graph_[value].operands.end());
    }
    Values values(seen.begin(), seen.end());
    std::ranges::sort(values);
    return values;
  }

  Values homeless_under(const Values& roots) const {
    Values values = reach(roots, [&](Value value) { return homes_[value] == kNoSegment; });
    std::erase_if(values, [&](Value value) { return !needs_home_[value] || homes_[value] != kNoSegment; });
    return values;
  }

  Compute add_segment(const Values& roots) {
    const int segment = static_cast<int>(script_.segments.size());
    for (const Value value : homeless_under(roots)) {
      homes_[value] = segment;
      // Only the segment that makes a call can hand its results on.
      if (const auto* call = graph_[value].as<Extern>())
        std::fill_n(homes_.begin() + value + 1, call->results.size(), segment);
    }
    script_.segments.emplace_back();
    results_.emplace_back();
    return {segment};
  }

  /// What a device must compute for the statement.
  Values needs_of(const Assign& assign) const {
    Values values;
    for (const Assign::Size& size : assign.sizes)
      for (const Value value : loaded_ids(size.value))
        if (!is_placed(graph_[value])) values.push_back(value);
    for (const Assign::Tensor& tensor : assign.tensors) values.push_back(tensor.value);
    return values;
  }

  /// Has the latest segment write the value to a place that nothing else reads, so that a Variable can take it over.
  Value hand_over(Value value) {
    results_.back().push_back(value);
    return script_.segments.back().outputs.emplace_back(script_.place_count++);
  }

  void prepare(Assign& assign, std::vector<Statement>& done) {
    const Values needs = needs_of(assign);
    if (needs.empty()) return;
    done.push_back({add_segment(needs)});
    for (Assign::Size& size : assign.sizes)
      size.value = rewrite_loads(size.value, [&](const Expr& element) {
        return is_placed(graph_[element.id()]) ? element : load(hand_over(element.id()), element.element(), {0});
      });
    for (Assign::Tensor& tensor : assign.tensors) tensor.value = hand_over(tensor.value);
  }

  /// Computes what the blocks read from outside, ahead of them.
  void prepare(const std::vector<Block*>& blocks, std::vector<Statement>& done) {
    Values needs;
    for (Block* block : blocks)
      for_each_assign(block->statements,
                      [&](Assign& assign) { std::ranges::copy(needs_of(assign), std::back_inserter(needs)); });
    Values outside = homeless_under(needs);
    std::erase_if(outside, [&](Value value) { return value >= blocks[0]->first; });
    if (!outside.empty()) done.push_back({add_segment(outside)});
    for (Block* block : blocks) block->statements = with_segments(std::move(block->statements));
  }

  std::vector<Statement> with_segments(std::vector<Statement> statements) {
    std::vector<Statement> done;
    for (Statement& statement : statements) {
      if (auto* assign = std::get_if<Assign>(&statement.kind)) prepare(*assign, done);
      if (const std::vector<Block*> blocks = blocks_of(statement); !blocks.empty()) prepare(blocks, done);
      done.push_back(std::move(statement));
    }
    return done;
  }

  Graph extract(int segment) {
    const auto is_elsewhere = [&](Value value) { return homes_[value] != kNoSegment && homes_[value] != segment; };
    Extract part(graph_, script_.segments[segment]);
    for (const Value value : reach(results_[segment], std::not_fn(is_elsewhere))) {
      is_placed(graph_[value]) || is_elsewhere(value) ? part.receive(value) : part.copy(value);
      if (!is_elsewhere(value)) continue;
      Values& outputs = script_.segments[homes_[value]].outputs;
      if (std::ranges::count(outputs, value) != 0) continue;
      outputs.push_back(value);
      results_[homes_[value]].push_back(value);
    }
    for (const Value result : results_[segment]) part.graph.outputs.push_back(part.copy_of(result));
    return std::move(part.graph);
  }

  Graph graph_;
  Script script_;
  std::vector<bool> needs_home_;
  std::vector<int> homes_;       ///< The segment that computes each value.
  std::vector<Values> results_;  ///< What each segment writes to its outputs.
};

}  // namespace

Cut cut(Graph graph) { return Cutter(std::move(graph)).run(); }

}  // namespace stoker::ir
