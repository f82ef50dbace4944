#include "network/quantise.h"

#include <algorithm>

#include "network/structure.h"

namespace stoker::network {
namespace {

/// The input of a node, by their positions.
struct Site {
  int node = 0;
  int input = 0;
};

bool is(const Node& node, const char* op) { return node.domain.empty() && node.op == op; }

class Sites {
 public:
  explicit Sites(const Network& network)
      : network_(network), constant_(network.tensors.size()), convolved_(network.tensors.size()) {
    for (TensorId id = 0; id < std::ssize(network.tensors); ++id)
      constant_[id] = network.tensors[id].weights.has_value();
    for (const int position : topological_order(network)) visit(position);
  }

  std::vector<Site> products;
  std::vector<Site> shortcuts;

 private:
  void visit(int position) {
    const Node& node = network_.nodes[position];
    const auto mark = [&](std::vector<bool>& flags) {
      for (const TensorId output : node.outputs)
        if (output != kAbsent) flags[output] = true;
    };
    const auto has = [&](const std::vector<bool>& flags, size_t input) {
      return input < node.inputs.size() && node.inputs[input] != kAbsent && flags[node.inputs[input]];
    };
    if (std::ranges::all_of(node.inputs, [&](TensorId id) { return id == kAbsent || constant_[id]; })) {
      mark(constant_);
    } else if ((is(node, "Conv") || is(node, "MatMul") || is(node, "Gemm")) && has(constant_, 1)) {
      products.push_back({position, 0});
      if (is(node, "Conv")) mark(convolved_);
    } else if (is(node, "BatchNormalization") && has(convolved_, 0)) {
      mark(convolved_);
    } else if (is(node, "Add") && node.inputs.size() == 2) {
      const int other = has(convolved_, 0) ? 1 : 0;
      if (has(convolved_, 1 - other) && !has(constant_, other)) shortcuts.push_back({position, other});
    }
  }

  const Network& network_;
  std::vector<bool> constant_;
  std::vector<bool> convolved_;
};

}  // namespace

std::vector<TensorId> quantised_activations(const Network& network) {
  const Sites sites(network);
  std::vector<TensorId> tensors;
  for (const auto* list : {&sites.products, &sites.shortcuts})
    for (const Site& site : *list) tensors.push_back(network.nodes[site.node].inputs[site.input]);
  std::ranges::sort(tensors);
  tensors.erase(std::ranges::unique(tensors).begin(), tensors.end());
  std::erase(tensors, kAbsent);
  return tensors;
}

}  // namespace stoker::network
