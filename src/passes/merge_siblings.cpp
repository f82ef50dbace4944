#include <algorithm>
#include <map>

#include "ir/calls.h"
#include "ir/views.h"
#include "passes/fusion/uses.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Index;
using ir::Value;

constexpr int kLargestActivation = 64;

/// A product, and the function of it alone that follows it: its activation, or nothing.
struct Branch {
  Value product;
  Value last;
  Expr activation;  ///< Of `accumulator()`.
};

Branch follow(Rewriter& rewriter, Value product) {
  const ir::Graph& graph = rewriter.graph;
  const Index index = indices_of(graph[product].shape);
  Branch branch{product, product, ir::accumulator(ir::arithmetic_type(graph[product].dtype))};
  std::map<Value, Expr> functions{{product, branch.activation}};
  std::vector<Value> frontier = rewriter.users(product);
  const auto advance = [&](Value user) {
    const auto* map = user == Rewriter::kOutput ? nullptr : graph[user].as<ir::Map>();
    if (!map || graph[user].shape != graph[product].shape || graph[user].dtype != graph[product].dtype) return false;
    const Expr function = rewrite_loads(map->body, [&](const Expr& load) {
      const auto known = functions.find(load.id());
      return known != functions.end() && index_of(load) == index ? known->second : load;
    });
    if (function.has(ir::Op::load) || function.indices() != 0 || size_of(function) > kLargestActivation) return false;
    functions.emplace(user, function);
    std::erase(frontier, user);
    if (frontier.empty()) branch = {product, user, function};
    frontier.insert(frontier.end(), rewriter.users(user).begin(), rewriter.users(user).end());
    return true;
  };
  while (std::ranges::any_of(std::vector(frontier), advance)) {
  }
  return branch;
}

// Whether all that reads the value would be its epilogue. On a slice of a merged result it would cost a kernel.
bool has_epilogue(Rewriter& rewriter, Value value, const Expr& count) {
  return std::ranges::all_of(rewriter.users(value), [&](Value user) {
    if (user == Rewriter::kOutput) return true;
    const ir::Node& node = rewriter.graph[user];
    if (node.as<ir::Concat>()) return !is_view(rewriter.graph[value]);
    if (!node.as<ir::Map>() || product(node.shape) != count) return false;
    return !is_view(node) || has_epilogue(rewriter, user, count);
  });
}

bool is_mergeable(Rewriter& rewriter, Value value) {
  const ir::Node& node = rewriter.graph[value];
  if (!is_product(node) || !is_real(node.dtype) || !divisible(node.shape[column_axis(node)], 8)) return false;
  const auto* conv = node.as<ir::Conv>();
  return (conv ? conv->groups == 1 : rewriter.graph[node.operands[1]].rank() == 2) &&
         std::all_of(node.operands.begin() + 1, node.operands.end(),
                     [&](Value x) { return rewriter.constants.contains(x); });
}

void merge(Rewriter& rewriter, const std::vector<Branch>& branches) {
  ir::Graph& graph = rewriter.graph;
  ir::Node merged = graph[branches[0].product];
  const int column = column_axis(merged);
  std::vector<Value> weights;
  std::vector<Value> biases;
  std::vector<std::string> origins;
  for (const Branch& branch : branches) {
    const ir::Node& node = graph[branch.product];
    origins = ir::joined(ir::joined(origins, node.origins), graph[branch.last].origins);
    weights.push_back(node.operands[1]);
    biases.push_back(graph.map(ir::arithmetic_type(node.dtype), {node.shape[column]},
                               [&](const Index& index) { return bias_at(graph, node, index[0]); }));
  }
  graph.set_origins(origins);
  merged.operands = {merged.operands[0], concat(graph, weights, merged.as<ir::Conv>() ? 0 : 1),
                     concat(graph, biases, 0)};
  merged.shape[column] = graph[merged.operands[2]].shape[0];
  const Value product = graph.add(merged);
  const Value result = graph.map(merged.dtype, merged.shape, [&](const Index& index) {
    return replace(branches[0].activation, ir::accumulator(ir::arithmetic_type(merged.dtype)),
                   graph.at(product, index));
  });
  Expr start = 0;
  for (const Branch& branch : branches) {
    const Expr extent = graph[branch.last].shape[column];
    rewriter.replace(branch.last, slice(graph, result, column, start, extent));
    start = start + extent;
  }
}

}  // namespace

void merge_siblings(ir::Graph& graph, const Options& /*options*/) {
  Rewriter::run(graph, [](Rewriter& rewriter, Value input) {
    std::map<std::pair<std::string, Hash>, std::vector<Branch>> families;
    for (const Value user : std::vector(rewriter.users(input))) {
      if (user == Rewriter::kOutput || !is_mergeable(rewriter, user) || rewriter.constants.contains(input)) continue;
      const Branch branch = follow(rewriter, user);
      if (!has_epilogue(rewriter, branch.last, product(rewriter.graph[user].shape)))
        families[{describe(rewriter.graph[user].operation), branch.activation.hash()}].push_back(branch);
    }
    for (const auto& [key, branches] : families)
      if (branches.size() > 1) merge(rewriter, branches);
    return std::nullopt;
  });
}

}  // namespace stoker::passes
