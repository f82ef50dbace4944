#include "engine/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"

namespace stoker::engine {
namespace {

/// The range of one dimension, or of all those that share a name.
struct Variable {
  ir::Bounds bounds;
  int64_t optimum = 0;
  std::string first_seen;
};

network::ShapeRange range_of(const network::Tensor& input, const network::Profile& profile) {
  Extents declared;
  for (const network::Dimension& dimension : *input.shape) declared.push_back(dimension.extent);
  const auto found = profile.find(input.name);
  if (found == profile.end()) {
    STOKER_CHECK(std::ranges::all_of(declared, [](int64_t extent) { return extent >= 0; }),
                 "input '{}' has the dynamic shape {}, so it needs minimum, optimum and maximum shapes", input.name,
                 to_string(declared));
    return {declared, declared, declared};
  }
  const auto& [min, opt, max] = found->second;
  for (const Extents& given : {min, opt, max}) {
    const auto fits = [](int64_t extent, int64_t fixed) { return extent >= 0 && (fixed < 0 || extent == fixed); };
    STOKER_CHECK(std::ranges::equal(given, declared, fits), "the shape {} does not fit input '{}', whose shape is {}",
                 to_string(given), input.name, to_string(declared));
  }
  for (size_t axis = 0; axis < declared.size(); ++axis)
    STOKER_CHECK(min[axis] <= opt[axis] && opt[axis] <= max[axis],
                 "axis {} of input '{}' needs minimum <= optimum <= maximum, but they are {}, {} and {}", axis,
                 input.name, min[axis], opt[axis], max[axis]);
  element_count(max);  // refuses a size that overflows
  return found->second;
}

void check_names(const network::Network& network, const network::Profile& profile) {
  std::vector<std::string_view> names;
  for (const network::TensorId input : network.inputs) names.push_back(network.tensors[input].name);
  for (const auto& [name, range] : profile)
    STOKER_CHECK(std::ranges::count(names, name), "there is no input '{}'; the inputs are '{}'", name,
                 fmt::join(names, "', '"));
}

SymbolicProfile symbolic_profile(const network::Network& network, const network::Profile& profile) {
  check_names(network, profile);
  std::vector<Variable> variables;
  std::map<std::string, size_t> named;
  std::vector<std::vector<size_t>> variables_of_inputs;
  for (const network::TensorId id : network.inputs) {
    const network::Tensor& input = network.tensors[id];
    const network::ShapeRange range = range_of(input, profile);
    std::vector<size_t>& axes = variables_of_inputs.emplace_back();
    for (const network::Dimension& dimension : *input.shape) {
      const size_t axis = axes.size();
      const std::string place = fmt::format("axis {} of input '{}'", axis, input.name);
      const bool shared = dimension.extent < 0 && !dimension.name.empty();
      axes.push_back(shared ? named.try_emplace(dimension.name, variables.size()).first->second : variables.size());
      if (axes.back() == variables.size()) variables.push_back({{}, range.opt[axis], place});
      Variable& variable = variables[axes.back()];
      STOKER_CHECK(variable.optimum == range.opt[axis], "{} and {} are both named '{}', but their optima are {} and {}",
                   variable.first_seen, place, dimension.name, variable.optimum, range.opt[axis]);
      variable.bounds = {std::max(variable.bounds.low, range.min[axis]),
                         std::min(variable.bounds.high, range.max[axis])};
    }
  }

  SymbolicProfile result;
  std::vector<ir::Expr> extents;
  for (const Variable& variable : variables) {
    const bool fixed = variable.bounds.low == variable.bounds.high;
    extents.push_back(fixed ? variable.optimum : ir::symbol(static_cast<int>(result.optimum.size()), variable.bounds));
    if (!fixed) result.optimum.push_back(variable.optimum);
  }
  for (const std::vector<size_t>& axes : variables_of_inputs) {
    ir::Shape& shape = result.shapes.emplace_back();
    network::ShapeRange& range = result.ranges.emplace_back();
    for (const size_t k : axes) {
      shape.push_back(extents[k]);
      range.min.push_back(variables[k].bounds.low);
      range.opt.push_back(variables[k].optimum);
      range.max.push_back(variables[k].bounds.high);
    }
  }
  return result;
}

}  // namespace

std::vector<SymbolicProfile> symbolic_profiles(const network::Network& network,
                                               const std::vector<network::Profile>& profiles) {
  if (profiles.empty()) return {symbolic_profile(network, {})};
  std::vector<SymbolicProfile> results;
  for (const network::Profile& profile : profiles) {
    try {
      results.push_back(symbolic_profile(network, profile));
    } catch (const Error& error) {
      fail("optimisation profile {}: {}", results.size(), error.what());
    }
  }
  return results;
}

}  // namespace stoker::engine
