// Values are decided from the outputs back, so that each Map meets the finished formulas that would take it in.
#include "passes/fusion/substitution.h"

#include <algorithm>
#include <utility>

#include "ir/levels.h"
#include "passes/fusion/uses.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;
using ir::Value;

// The most nodes in a formula; it bounds the time to compile a kernel.
constexpr int kLargestFormula = 1000;
// Recomputing costs less than a round trip to memory while it stays under this many instructions an element.
constexpr double kCostOfStoring = 8;
// What a GPU does in the time that one more kernel takes, in instructions.
constexpr double kCostOfKernel = 8e6;
constexpr int64_t kShortRow = 32;
constexpr int64_t kLongestRow = int64_t{1} << 20;

class Substitution {
 public:
  Substitution(const ir::Graph& graph, const Options& options)
      : graph_(graph), options_(options), constants_(graph), facts_(graph.size()), readers_(graph.size()) {}

  Fusion run() {
    std::vector<Value> order = graph_.order();
    for (const Value value : order)
      for (const Value operand : graph_[value].operands) ++facts_[operand].users;
    for (const Value output : graph_.outputs) ++facts_[output].users;
    for (const Value value : order) survey(value);
    std::ranges::stable_sort(order, {}, [&](Value value) { return facts_[value].level; });

    fusion_.roots.resize(graph_.size());
    for (const Value output : graph_.outputs) fusion_.outputs.push_back(whole(output));
    for (Formula& output : fusion_.outputs) add_reader({&output});
    for (auto value = order.rbegin(); value != order.rend(); ++value) {
      if (readers_[*value].empty() && !fusion_.roots[*value].part) continue;
      if (graph_[*value].as<ir::Map>() && !fusion_.roots[*value].part) substitute_where_it_pays(*value);
      if (readers_[*value].empty() && !fusion_.roots[*value].part) continue;
      make_root(*value);
      fusion_.order.push_back(*value);
    }
    std::ranges::reverse(fusion_.order);
    return std::move(fusion_);
  }

 private:
  struct Facts {
    int users = 0;
    int level = 0;           ///< The most Calls and reduces on a path from the inputs.
    bool anchored = false;   ///< It is a product or a reduce, or an elementwise function of one, and best run with it.
    Expr terms;              ///< Of that reduce.
    bool spans_row = false;  ///< It spreads that reduce over the row again, as a norm does.
  };

  struct Reader {
    Formula* formula = nullptr;
    bool is_constant = false;
    const Operand* operand = nullptr;  ///< Set if a Call reads it, and so wants a view.
  };

  void survey(Value value) {
    const ir::Node& node = graph_[value];
    Facts& facts = facts_[value];
    for (const Value operand : node.operands) facts.level = std::max(facts.level, facts_[operand].level);
    const auto* map = node.as<ir::Map>();
    const std::vector<Expr> reduces = map ? find_all(map->body, Op::reduce) : std::vector<Expr>{};
    if (!reduces.empty()) facts.terms = reduces.back().extent();
    facts.anchored = is_product(node) || !reduces.empty();
    if (!constants_.contains(value) && !node.as<ir::Input>() && !node.as<ir::Concat>() && !node.as<ir::Result>() &&
        (!map || facts.anchored))
      ++facts.level;
    if (!map || facts.anchored) return;
    for (const Value operand : node.operands) {
      const Facts& source = facts_[operand];
      if (!source.anchored || source.level != facts.level || ir::is_level_type(graph_[operand].dtype)) continue;
      const Expr count = product(graph_[operand].shape);
      if (count == product(node.shape)) {
        inherit(facts, source);
      } else if (!source.terms.empty() && !source.spans_row && count * source.terms == product(node.shape)) {
        inherit(facts, source);
        facts.spans_row = true;
      }
    }
    if (!facts.anchored) delay_product(value);
  }

  static void inherit(Facts& facts, const Facts& source) {
    facts = {facts.users, source.level, source.anchored, source.terms, source.spans_row};
  }

  // A product that only this Map reads waits for the Map's other operands, so that the Map can be its epilogue.
  void delay_product(Value map) {
    for (const Value operand : graph_[map].operands) {
      Facts& source = facts_[operand];
      if (!is_product(graph_[operand]) || source.users != 1 || constants_.contains(operand) ||
          product(graph_[operand].shape) != product(graph_[map].shape))
        continue;
      source.level = facts_[map].level + 1;
      return inherit(facts_[map], source);
    }
  }

  Formula whole(Value value) const { return {graph_[value].shape, graph_.at(value, indices_of(graph_[value].shape))}; }

  void add_reader(const Reader& reader) {
    for (const Value value : loaded_ids(reader.formula->element))
      if (std::ranges::find(readers_[value], reader.formula, &Reader::formula) == readers_[value].end())
        readers_[value].push_back(reader);
  }

  void substitute_where_it_pays(Value value) {
    const ir::Node& node = graph_[value];
    if (node.stored || !(is_view(node) || (options_.optimise && pays(value)))) return;
    const Expr& body = node.as<ir::Map>()->body;
    for (const Reader& reader : std::exchange(readers_[value], {})) {
      reader.formula->origins = ir::joined(node.origins, reader.formula->origins);
      reader.formula->element = rewrite_loads(reader.formula->element, [&](const Expr& load) {
        return load.id() == value ? substitute(body, load.args()) : load;
      });
      add_reader(reader);
    }
  }

  bool pays(Value value) {
    const ir::Node& node = graph_[value];
    const Expr& body = node.as<ir::Map>()->body;
    const bool is_constant = constants_.contains(value);
    const double elements = most_elements(node.shape);
    std::vector<Use> uses;
    for (const Reader& reader : readers_[value]) {
      if (is_constant != reader.is_constant || (reader.operand != nullptr && !is_constant)) return false;
      const std::vector<Use> found = uses_in(*reader.formula, value, elements);
      if (size_of(reader.formula->element) + size_of(body) * std::ssize(found) > kLargestFormula) return false;
      uses.insert(uses.end(), found.begin(), found.end());
    }
    // If anything is to be stored, it is best the levels.
    if (facts_[value].anchored && ir::is_level_type(node.dtype) && !is_constant) return false;
    // A short row can be taken apart again: its terms are elementwise, and its reduces join the reader by themselves.
    const bool is_short_row = facts_[value].spans_row && facts_[value].terms.bounds().high <= kShortRow &&
                              readers_[value].size() == 1 &&
                              std::ranges::all_of(uses, [](const Use& use) { return use.load.has_free_counter(); });
    if (is_short_row) return uses.size() == 1 && uses[0].evaluations <= elements;
    if (facts_[value].anchored) return uses.size() == 1 && joins(value, uses[0], *readers_[value][0].formula);
    double evaluations = 0;
    for (const Use& use : uses) evaluations += use.evaluations;
    const double allowance = kCostOfStoring * elements + (options_.target.is_gpu() ? kCostOfKernel : 0);
    return cost_of(body) * (evaluations - elements) <= allowance;
  }

  // An anchored value is never computed twice: its reader takes each element once, or once for each row.
  bool joins(Value value, const Use& use, Formula& reader) {
    const ir::Shape& shape = graph_[value].shape;
    if (use.load.has_free_counter() ||
        std::ranges::any_of(use.load.args(), [](const Expr& x) { return x.has(Op::load); }))
      return false;
    // Threads share out a reduce wherever it stands, so no select can keep its loads in range.
    for (size_t axis = 0; use.guarded && axis < shape.size(); ++axis)
      if (!proved(in_range(use.load.arg(axis), shape[axis]))) return false;
    if (product(extents_of(reader.shape, use.load.indices())) != product(shape)) return false;
    uint64_t row_axes = 0;
    for (const Expr& index : indices_of(reader.shape)) row_axes |= index.indices() & ~use.load.indices();
    const Expr& terms = facts_[value].terms;
    if (row_axes == 0 && reader.row_axes != 0)
      return facts_[value].spans_row && terms == product(extents_of(reader.shape, reader.row_axes));
    if (row_axes == 0) return !reader.element.has(Op::reduce) || (!terms.empty() && !facts_[value].spans_row);
    if (facts_[value].spans_row || terms != product(extents_of(reader.shape, row_axes)) ||
        terms.bounds().high > kLongestRow || (reader.row_axes != 0 && reader.row_axes != row_axes))
      return false;
    reader.row_axes = row_axes;
    return true;
  }

  void make_root(Value value) {
    const ir::Node& node = graph_[value];
    Root& root = fusion_.roots[value];
    for (const Reader& reader : readers_[value])
      if (reader.operand != nullptr && reader.operand->layout != Operand::Layout::any &&
          reader.formula->element.op() == Op::load)
        root.wanted_by = *reader.formula;

    if (const auto* map = node.as<ir::Map>()) {
      root.formulas = {{node.shape, map->body, node.origins}};
    } else if (node.as<ir::Concat>()) {
      place_parts(value);
    } else if (node.as<ir::Scatter>() || node.as<ir::Extern>()) {
      for (const Value operand : node.operands) root.formulas.push_back(whole(operand));
    } else if (node.as<ir::Result>()) {
      root.formulas = {{{}, ir::load(node.operands[0], graph_[node.operands[0]].dtype, {})}};
    } else if (!node.operands.empty()) {
      root.operands = operands_of(graph_, node);
      for (const Operand& operand : root.operands) root.formulas.push_back({operand.shape, operand.element});
      if (is_product(node) && node.operands.size() > 2) root.formulas.push_back(whole(node.operands[2]));
    }
    for (size_t position = 0; position < root.formulas.size(); ++position) {
      Formula& formula = root.formulas[position];
      const Operand* operand = position < root.operands.size() ? &root.operands[position] : nullptr;
      add_reader({&formula, constants_.contains(value) || (operand != nullptr && constants_.contains(formula.element)),
                  operand});
    }
  }

  void place_parts(Value whole_value) {
    const ir::Node& concat = graph_[whole_value];
    Expr start = 0;
    for (const Value operand : concat.operands) {
      const Formula copy = whole(operand);
      const Value source = copy.element.op() == Op::load ? copy.element.id() : operand;
      const ir::Node& node = graph_[source];
      const bool can_move = (node.as<ir::Map>() || is_product(node) || node.as<ir::Concat>()) && !node.stored &&
                            !constants_.contains(source) && node.storage() == concat.storage() &&
                            !fusion_.roots[source].part;
      if (can_move && node.shape == copy.shape &&
          copy.element == ir::load(source, node.dtype, indices_of(copy.shape))) {
        fusion_.roots[source].part = Part{whole_value, start};
      } else {
        fusion_.roots[whole_value].formulas.push_back(copy);
        fusion_.roots[whole_value].starts.push_back(start);
      }
      start = start + graph_[operand].shape[concat.as<ir::Concat>()->axis];
    }
  }

  const ir::Graph& graph_;
  const Options& options_;
  Constants constants_;
  std::vector<Facts> facts_;
  std::vector<std::vector<Reader>> readers_;
  Fusion fusion_;
};

}  // namespace

Fusion substitute_maps(const ir::Graph& graph, const Options& options) { return Substitution(graph, options).run(); }

}  // namespace stoker::passes
