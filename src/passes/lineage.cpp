#include "passes/lineage.h"

#include <algorithm>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace stoker::passes {

Lineage::Lineage(const ir::Graph& lowered) : order_(lowered.order()), links_(lowered.size()) {
  std::vector<bool> has_data(lowered.size());
  for (const ir::Value value : order_) {
    const ir::Node& node = lowered[value];
    has_data[value] = node.as<ir::Input>() != nullptr;
    for (const ir::Value operand : node.operands) {
      has_data[value] = has_data[value] || has_data[operand];
      if (links_[operand].reader < 0) links_[operand].reader = value;
    }
    links_[value] = {node.origins, has_data[value] && !is_view(node) && !node.as<ir::Concat>()};
  }
}

void Lineage::complete(ir::Program& program) const {
  std::unordered_set<std::string> listed;
  for (const ir::Group& step : program.steps) listed.insert(step.origins.begin(), step.origins.end());

  std::vector<std::string_view> heirs(links_.size());  // the nearest listed node, at or after each value
  for (const ir::Value value : std::views::reverse(order_)) {
    const Link& link = links_[value];
    const auto own = std::ranges::find_if(link.origins, [&](const std::string& name) { return listed.contains(name); });
    if (own != link.origins.end())
      heirs[value] = *own;
    else if (link.reader >= 0)
      heirs[value] = heirs[link.reader];
  }

  std::unordered_map<std::string_view, std::vector<std::string>> swallowed;
  for (const ir::Value value : order_)
    for (const std::string& name : links_[value].origins)
      if (links_[value].computes && !heirs[value].empty() && listed.insert(name).second)
        swallowed[heirs[value]].push_back(name);

  for (ir::Group& step : program.steps) {
    std::vector<std::string> origins;
    for (const std::string& name : step.origins) {
      const bool leads = origins.empty();  // A step is known by its first.
      if (leads) origins.push_back(name);
      if (const auto found = swallowed.find(name); found != swallowed.end())
        origins.insert(origins.end(), found->second.begin(), found->second.end());
      if (!leads) origins.push_back(name);
    }
    step.origins = std::move(origins);
  }
}

}  // namespace stoker::passes
