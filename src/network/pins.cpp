#include "network/pins.h"

#include <algorithm>
#include <functional>
#include <set>
#include <span>

#include "base/error.h"
#include "network/structure.h"

namespace stoker::network {
namespace {

bool can_store(DType type) { return type == DType::f32 || type == DType::f16 || type == DType::bf16; }

void check_types(const PrecisionRule& rule) {
  const DType compute = rule.compute.value_or(DType::f32);
  STOKER_CHECK(can_store(compute) || compute == DType::i8 || compute == DType::f8e4m3,
               "the precision of '{}' must be FP32, FP16, BF16, INT8 or FP8, but it is {}", rule.nodes,
               info(compute).label);
  const DType output = rule.output.value_or(DType::f32);
  STOKER_CHECK(can_store(output), "the output type of '{}' must be FP32, FP16 or BF16, but it is {}", rule.nodes,
               info(output).label);
}

void apply_rules(const Network& network, std::vector<PrecisionRule> rules, std::map<std::string, Pin>& pins) {
  std::set<std::string> names;
  for_each_node(network, [&](const Node& node, const Node*) { names.insert(node.name); });
  std::ranges::stable_sort(
      rules, {}, [&](const PrecisionRule& rule) { return std::pair(names.contains(rule.nodes), rule.nodes.size()); });
  for (const PrecisionRule& rule : rules) {
    check_types(rule);
    std::vector<std::string> matched;
    if (names.contains(rule.nodes))
      matched.push_back(rule.nodes);
    else
      std::ranges::copy_if(names, std::back_inserter(matched), std::bind_front(matches, rule.nodes));
    STOKER_CHECK(!matched.empty(), "the precision rule for '{}' matches no node; the inspector lists their names",
                 rule.nodes);
    for (const std::string& name : matched) {
      if (rule.compute) pins[name].compute = rule.compute;
      if (rule.output) pins[name].output = rule.output;
    }
  }
  for (auto& [name, pin] : pins)
    if (!pin.output && pin.compute && can_store(*pin.compute)) pin.output = pin.compute;
}

void apply_overflows(const Network& network, const std::set<std::string>& overflows, std::map<std::string, Pin>& pins) {
  // Later inputs are biases and masks, which tensor cores do not read.
  constexpr size_t kMostFactors = 3;
  const auto wide_if_any = [&](std::span<const TensorId> tensors) {
    const auto overflowed = [&](TensorId id) { return id != kAbsent && overflows.contains(network.tensors[id].name); };
    return std::ranges::any_of(tensors, overflowed) ? std::optional(DType::f32) : std::nullopt;
  };
  for (const Node& node : network.nodes) {
    const Pin pin{wide_if_any(std::span(node.inputs).first(std::min(node.inputs.size(), kMostFactors))),
                  wide_if_any(node.outputs), /*from_samples=*/true};
    if (pin.compute || pin.output) pins.try_emplace(node.name, pin);
  }
}

}  // namespace

bool matches(std::string_view pattern, std::string_view name) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  name.remove_prefix(star);
  for (pattern.remove_prefix(star + 1); (star = pattern.find('*')) != std::string_view::npos;
       pattern.remove_prefix(star + 1)) {
    const size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found + star);
  }
  return name.ends_with(pattern);
}

std::map<std::string, Pin> pins_of(const Network& network, const BuildOptions& options) {
  std::map<std::string, Pin> pins;
  if (options.precision_rules.empty() && options.overflows.empty()) return pins;
  apply_rules(network, options.precision_rules, pins);
  apply_overflows(network, {options.overflows.begin(), options.overflows.end()}, pins);
  for_each_node(network, [&](const Node& node, const Node* owner) {
    if (owner != nullptr && pins.contains(owner->name)) pins.try_emplace(node.name, pins.at(owner->name));
  });
  return pins;
}

}  // namespace stoker::network
