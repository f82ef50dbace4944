#include "network/quantise.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>

#include "base/largest_level.h"
#include "network/pins.h"
#include "network/structure.h"

namespace stoker::network {
namespace {

// Stems and depthwise convolutions have so few channels that 8 bits would cost accuracy and gain no speed.
constexpr int64_t kFewestChannels = 8;
constexpr int kOpset = 21;

bool is_any(const Node& node, std::initializer_list<std::string_view> ops) {
  return node.domain.empty() && std::ranges::count(ops, node.op) != 0;
}

/// The input of a node that is worth quantising.
struct Site {
  enum class Kind { convolution, matrix_product, shortcut };

  Kind kind;
  int node = 0;
  int input = 0;
  bool nonnegative = false;
};

class SiteFinder {
 public:
  explicit SiteFinder(const Network& network) : network_(network), facts_(network.tensors.size()) {
    for (size_t id = 0; id < facts_.size(); ++id) facts_[id].constant = network.tensors[id].weights.has_value();
  }

  std::vector<Site> find() {
    for (const int position : topological_order(network_)) {
      const Node& node = network_.nodes[position];
      const Facts facts = deduce(node);
      if (!facts.constant && node.op.ends_with("QuantizeLinear")) return {};
      if (!facts.constant && !facts.pooled) consider(node, position);
      for (const TensorId output : node.outputs)
        if (output != kAbsent) facts_[output] = facts;
    }
    return std::move(sites_);
  }

 private:
  struct Facts {
    bool constant = false;
    bool pooled = false;  ///< It has one row for each image, so its products take no time.
    bool convolved = false;
    bool nonnegative = false;
  };

  Facts of(const Node& node, size_t input) const {
    return input < node.inputs.size() && node.inputs[input] != kAbsent ? facts_[node.inputs[input]] : Facts{};
  }

  bool pools_globally(const Node& node) const {
    if (!is_any(node, {"ReduceMax", "ReduceMean"})) return is_any(node, {"GlobalAveragePool", "GlobalMaxPool"});
    // A norm reduces one axis, or else its result meets the tensor again.
    if (const auto axes = node.attributes.find("axes"); axes != node.attributes.end()) {
      const auto* list = std::get_if<std::vector<int64_t>>(&axes->second);
      return list != nullptr && list->size() > 1;
    }
    if (!of(node, 1).constant) return false;
    const std::optional<HostTensor>& axes = network_.tensors[node.inputs[1]].weights;
    return !axes || axes->count() > 1;
  }

  Facts deduce(const Node& node) const {
    const auto all = [&](const auto& test) {
      return std::ranges::all_of(node.inputs, [&](TensorId id) { return id == kAbsent || test(facts_[id]); });
    };
    const bool selects = is_any(node, {"AveragePool", "Flatten", "Identity", "MaxPool", "Reshape", "Slice", "Split",
                                       "Squeeze", "Transpose", "Unsqueeze"});
    return {.constant = all([](const Facts& x) { return x.constant; }),
            .pooled = pools_globally(node) || (selects && of(node, 0).pooled) ||
                      all([](const Facts& x) { return x.constant || x.pooled; }),
            .convolved = is_any(node, {"Conv"}) || (is_any(node, {"BatchNormalization"}) && of(node, 0).convolved),
            .nonnegative = is_any(node, {"Relu", "Sigmoid", "Softmax"}) || (selects && of(node, 0).nonnegative) ||
                           (is_any(node, {"Concat"}) && all([](const Facts& x) { return x.nonnegative; }))};
  }

  void consider(const Node& node, int position) {
    const auto add = [&](Site::Kind kind, int input) {
      if (node.inputs[input] != kAbsent) sites_.push_back({kind, position, input, of(node, input).nonnegative});
    };
    if (is_any(node, {"Conv", "Gemm", "MatMul"}) && of(node, 1).constant) {
      const std::optional<HostTensor>& weights = network_.tensors[node.inputs[1]].weights;
      const bool convolves = node.op == "Conv";
      if (weights && (!is_real(weights->dtype) || weights->shape.size() < 2 || weights->shape[1] < kFewestChannels))
        return;
      add(convolves ? Site::Kind::convolution : Site::Kind::matrix_product, 0);
    } else if (is_any(node, {"Add"}) && node.inputs.size() == 2) {
      const int other = of(node, 0).convolved ? 1 : 0;
      if (of(node, 1 - other).convolved && !of(node, other).constant && !of(node, other).pooled)
        add(Site::Kind::shortcut, other);
    }
  }

  const Network& network_;
  std::vector<Facts> facts_;
  std::vector<Site> sites_;
};

/// FP8 is too coarse for a shortcut, whose errors add up from block to block.
std::optional<DType> level_type(const Site& site, bool int8, bool fp8) {
  if (fp8 && site.kind == Site::Kind::matrix_product) return DType::f8e4m3;
  if (int8) return site.nonnegative ? DType::u8 : DType::i8;
  return fp8 && site.kind == Site::Kind::convolution ? std::optional(DType::f8e4m3) : std::nullopt;
}

/// Adds the nodes that round `source` to levels and back, and returns their result.
TensorId add_round_trip(Network& network, TensorId source, DType dtype, float range) {
  const std::string name = network.tensors[source].name + " in " + info(dtype).label;
  const auto tensor = [&](const char* role, std::optional<HostTensor> weights = {}) {
    network.tensors.push_back({.name = name + ": " + role, .weights = std::move(weights)});
    return static_cast<TensorId>(network.tensors.size() - 1);
  };
  const auto node = [&](const char* op, std::vector<TensorId> inputs) {
    network.nodes.push_back({name, "", op, kOpset, std::move(inputs), {tensor(op)}});
    return network.nodes.back().outputs[0];
  };
  const float step = range / largest_level(dtype);
  const TensorId scale = tensor("scale", HostTensor{DType::f32, {}, Bytes::adopt(std::vector{step})});
  const TensorId zero = tensor("zero", HostTensor{dtype, {}, Bytes::adopt(std::vector{std::byte{0}})});
  const TensorId levels = node("QuantizeLinear", {source, scale, zero});
  return node("CastLike", {node("DequantizeLinear", {levels, scale, zero}), source});
}

}  // namespace

std::vector<TensorId> quantised_activations(const Network& network) {
  std::set<TensorId> tensors;
  for (const Site& site : SiteFinder(network).find()) tensors.insert(network.nodes[site.node].inputs[site.input]);
  return {tensors.begin(), tensors.end()};
}

std::optional<Quantised> quantise(const Network& network, const BuildOptions& options) {
  if (options.ranges.empty()) return std::nullopt;
  Quantised result{network};
  const auto pins = pins_of(network, options);
  std::map<std::pair<TensorId, DType>, TensorId> rounded;
  for (const Site& site : SiteFinder(network).find()) {
    const TensorId source = network.nodes[site.node].inputs[site.input];
    const auto range = options.ranges.find(network.tensors[source].name);
    const auto pin = pins.find(network.nodes[site.node].name);
    const auto allows = [&](bool allowed, DType type) {
      return allowed && (pin == pins.end() || may_quantise(pin->second, type));
    };
    const auto dtype = level_type(site, allows(options.int8, DType::i8), allows(options.fp8, DType::f8e4m3));
    if (!dtype || range == options.ranges.end() || !std::isnormal(range->second) || range->second < 0) continue;
    const auto [entry, is_new] = rounded.try_emplace({source, *dtype});
    if (is_new) entry->second = add_round_trip(result.network, source, *dtype, range->second);
    result.network.nodes[site.node].inputs[site.input] = entry->second;
    if (site.kind != Site::Kind::shortcut) result.products.insert(network.nodes[site.node].name);
  }
  return rounded.empty() ? std::nullopt : std::optional(std::move(result));
}

}  // namespace stoker::network
