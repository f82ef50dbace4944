#include "passes/rewriter.h"

#include <algorithm>

namespace stoker::passes {

using ir::Expr;
using ir::Value;

bool Constants::contains(Value value) {
  known_.resize(graph_.size());
  std::vector<Value> pending{value};
  while (!known_[value]) {
    const ir::Node& node = graph_[pending.back()];
    const auto unknown = std::ranges::find_if(node.operands, [&](Value operand) { return !known_[operand]; });
    if (unknown != node.operands.end()) {
      pending.push_back(*unknown);
      continue;
    }
    const auto varies = [](const Expr& expr) { return expr.has(ir::Op::symbol) || expr.has(ir::Op::clock); };
    const auto* map = node.as<ir::Map>();
    known_[pending.back()] = !node.as<ir::Input>() && !node.as<ir::Extern>() &&
                             std::ranges::none_of(node.shape, varies) && !(map && varies(map->body)) &&
                             std::ranges::all_of(node.operands, [&](Value operand) { return known_[operand] == true; });
    pending.pop_back();
  }
  return known_[value] == true;
}

bool Constants::contains(const Expr& expr) {
  return !expr.has(ir::Op::symbol) &&
         std::ranges::all_of(find_all(expr, ir::Op::load), [&](const Expr& load) { return contains(load.id()); });
}

Rewriter::Rewriter(ir::Graph& graph) : graph(graph), constants(graph), users_(graph.size()) {
  for (const Value value : graph.order()) refresh(value);
  for (const Value value : graph.order())
    for (const Value operand : graph[value].operands) users_[operand].push_back(value);
  for (const Value output : graph.outputs) users_[output].push_back(kOutput);
}

void Rewriter::run(ir::Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph);
  for (const Value value : graph.order()) {
    rewriter.refresh(value);
    graph.set_origins(graph[value].origins);
    if (const auto replacement = rule(rewriter, value)) rewriter.replace(value, *replacement);
  }
}

const std::vector<Value>& Rewriter::users(Value value) {
  users_.resize(graph.size());
  return users_[value];
}

void Rewriter::replace(Value value, Value replacement) {
  if (value == replacement) return;
  const std::vector<Value> inherited = users(value);
  users_[replacement].insert(users_[replacement].end(), inherited.begin(), inherited.end());
  graph.redefine(value, replacement);
}

// A replaced value has become a view. This makes its readers look through it.
void Rewriter::refresh(Value value) {
  ir::Node& node = graph.edit(value);
  if (std::ranges::none_of(node.operands, [&](Value operand) { return is_view(graph[operand]); })) return;
  if (const auto* map = node.as<ir::Map>()) {
    const Expr body = rewrite_loads(map->body, [&](const Expr& load) { return graph.at(load.id(), index_of(load)); });
    node.operation = ir::Map{body};
    node.operands = ir::loaded_ids(body);
    return;
  }
  for (Value& operand : node.operands) {
    const ir::Index index = indices_of(graph[operand].shape);
    const Expr element = graph.at(operand, index);
    if (element.op() == ir::Op::load && graph[element.id()].shape == graph[operand].shape && index_of(element) == index)
      operand = element.id();
  }
}

Expr Rewriter::look_into(const Expr& expr) const {
  const auto* map = expr.op() == ir::Op::load ? graph[expr.id()].as<ir::Map>() : nullptr;
  return map ? substitute(map->body, expr.args()) : expr;
}

Expr bias_at(const ir::Graph& graph, const ir::Node& product, const Expr& column) {
  return product.operands.size() > 2 ? graph.at(product.operands[2], {column}) : ir::constant(0, product.dtype);
}

double most_terms(const ir::Graph& graph, const ir::Node& product) {
  const std::span weights(graph[product.operands[1]].shape);
  return most_elements(product.as<ir::Conv>() ? weights.subspan(1) : weights.last(2).first(1));
}

bool is_thin_product(const ir::Graph& graph, const ir::Node& product) {
  constexpr int64_t kFewestTerms = 4;
  constexpr int64_t kFewestColumns = 2;
  constexpr double kMostTermsOfOneThread = 256;
  const auto* conv = product.as<ir::Conv>();
  const double terms = most_terms(graph, product);
  const int64_t columns = (product.shape[column_axis(product)] / (conv ? conv->groups : 1)).bounds().high;
  const bool is_depthwise = conv && conv->groups > 1 && graph[product.operands[1]].shape[1].is(1);
  return !is_real(product.dtype) || is_depthwise || terms < kFewestTerms ||
         (columns < kFewestColumns && terms <= kMostTermsOfOneThread);
}

double most_elements(std::span<const Expr> shape) {
  double count = 1;
  for (const Expr& extent : shape) count *= static_cast<double>(extent.bounds().high);
  return count;
}

}  // namespace stoker::passes
