#include "passes/pins.h"

#include <fmt/format.h>

#include <algorithm>

#include "passes/rewriter.h"

namespace stoker::passes {
namespace {

using Demand = Pins::Demand;

std::vector<Demand> demands(const std::map<std::string, Pin>& pins, const ir::Node& node,
                            std::optional<DType> Pin::*aspect) {
  std::vector<Demand> found;
  for (const std::string& origin : node.origins)
    if (const auto pin = pins.find(origin); pin != pins.end() && pin->second.*aspect)
      found.push_back({*(pin->second.*aspect), pin->second.from_samples});
  return found;
}

bool differ(const std::vector<Demand>& all) {
  return std::ranges::any_of(all, [&](const Demand& demand) { return demand.type != all[0].type; });
}

std::optional<Demand> widest(const std::vector<Demand>& all) {
  if (all.empty()) return std::nullopt;
  return differ(all) ? Demand{DType::f32, std::ranges::any_of(all, &Demand::from_samples)} : all[0];
}

std::optional<DType> type_read_by(const ir::Group& group) {
  if (const auto* product = group.as<ir::Product>()) {
    const DType type = group.slots[product->a.slot].dtype;
    return type == DType::u8 ? DType::i8 : type;  // INT8 drops its sign where it can
  }
  if (const auto* attention = group.as<ir::FusedAttention>()) return group.slots[attention->q.slot].dtype;
  return std::nullopt;
}

}  // namespace

Pins::Pins(std::map<std::string, Pin> pins, ir::Graph& lowered) : pins_(std::move(pins)) {
  for (ir::Value value = lowered.size(); !pins_.empty() && value-- > 0;) {
    const ir::Node& node = lowered[value];
    if (is_view(node) && output(node)) {
      ir::Node& source = lowered.edit(node.operands[0]);
      source.origins = ir::joined(source.origins, node.origins);
    }
    if (!multiplies(node) || node.origins.empty()) continue;
    if (const auto pin = pins_.find(node.origins[0]); pin != pins_.end()) of_products_.insert(*pin);
  }
}

std::optional<Demand> Pins::compute(const ir::Node& product) const {
  return widest(demands(of_products_, product, &Pin::compute));
}

std::optional<Demand> Pins::output(const ir::Node& node) const { return widest(demands(pins_, node, &Pin::output)); }

bool Pins::widens_a_product(const ir::Node& node) const {
  return std::ranges::any_of(demands(of_products_, node, &Pin::output),
                             [](const Demand& demand) { return demand.type == DType::f32 && !demand.from_samples; });
}

bool Pins::clash_in(const ir::Graph& graph) const {
  return std::ranges::any_of(graph.order(), [&](ir::Value value) {
    return multiplies(graph[value]) && differ(demands(of_products_, graph[value], &Pin::compute));
  });
}

std::vector<std::string> Pins::disobeyed_by(const ir::Program& program) const {
  // A step also lists the products whose operands its epilogue prepares, so the steps that a node leads speak for it.
  struct Read {
    std::vector<DType> leading, joined;
  };
  std::map<std::string, Read> read;
  for (const ir::Group& step : program.steps) {
    for (const std::string& origin : step.origins) {
      if (!of_products_.contains(origin)) continue;
      std::vector<DType>& types = origin == step.origins[0] ? read[origin].leading : read[origin].joined;
      if (const auto type = type_read_by(step)) types.push_back(*type);
    }
  }
  std::vector<std::string> sentences;
  for (const auto& [name, steps] : read) {
    const std::vector<DType>& types = steps.leading.empty() ? steps.joined : steps.leading;
    const Pin& pin = pins_.at(name);
    if (!pin.compute || pin.from_samples || std::ranges::count(types, *pin.compute) != 0) continue;
    // A product too thin for tensor cores is plain arithmetic on what is stored.
    const bool is_quantised = size_of(*pin.compute) == 1;
    if (steps.leading.empty() && !is_quantised) continue;
    sentences.push_back(fmt::format(
        "node '{}' must compute in {}, but it can only do so in {}{}", name, info(*pin.compute).label,
        info(types.empty() ? DType::f32 : types[0]).label,
        is_quantised ? ": 8 bits need their build flag, a range for the input, and a product with weights" : ""));
  }
  return sentences;
}

}  // namespace stoker::passes
