#include "engine/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.h"
#include "ir/flow.h"

namespace stoker::engine {
namespace {

using Multiples = std::map<std::string, int64_t>;

/// The range of one dimension, or of all those that share a name.
struct Variable {
  ir::Bounds bounds;
  int64_t optimum = 0;
  std::string first_seen;
  int64_t factor = 1;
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

/// A new symbol of the profile, unless the bounds leave one value.
ir::Expr variable_in(SymbolicProfile& profile, const Variable& variable) {
  const auto& [bounds, optimum, first_seen, factor] = variable;
  if (bounds.low == bounds.high) return optimum;
  profile.optimum.push_back(optimum / factor);
  profile.factors.push_back(factor);
  return ir::symbol(static_cast<int>(profile.optimum.size()) - 1, {bounds.low / factor, bounds.high / factor}) * factor;
}

void set_factors(std::vector<Variable>& variables, const std::map<std::string, size_t>& named,
                 const Multiples& multiples) {
  for (const auto& [name, factor] : multiples) {
    STOKER_CHECK(named.contains(name), "'{}' is to be a multiple of {}, but the inputs' dynamic dimensions are [{}]",
                 name, factor, fmt::join(std::views::keys(named), ", "));
    STOKER_CHECK(factor > 0, "'{}' is to be a multiple of {}, which must be positive", name, factor);
    Variable& variable = variables[named.at(name)];
    const auto [low, high] = variable.bounds;
    STOKER_CHECK(low % factor == 0 && variable.optimum % factor == 0 && high % factor == 0,
                 "'{}' is to be a multiple of {}, but its minimum, optimum and maximum are {}, {} and {}", name, factor,
                 low, variable.optimum, high);
    variable.factor = factor;
  }
}

SymbolicProfile symbolic_profile(const network::Network& network, const network::Profile& profile,
                                 const Multiples& multiples) {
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
  set_factors(variables, named, multiples);

  SymbolicProfile result;
  std::vector<ir::Expr> extents;
  extents.reserve(variables.size());
  for (const Variable& variable : variables) extents.push_back(variable_in(result, variable));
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

void check_value_range(const network::Network& network, network::TensorId id, const network::ShapeRange& shapes,
                       const network::ShapeRange& values) {
  const network::Tensor& input = network.tensors[id];
  STOKER_CHECK(input.dtype == DType::i32 || input.dtype == DType::i64,
               "input '{}' is given shape values, so it must be INT32 or INT64, but it is {}", input.name,
               info(*input.dtype).label);
  STOKER_CHECK(std::ranges::count(network.outputs, id) == 0, "'{}' is an output too, so it cannot be a shape input",
               input.name);
  const int64_t count = element_count(shapes.max);
  STOKER_CHECK(shapes.min == shapes.max && count <= ir::kMostBoundElements,
               "input '{}' is given shape values, so it needs a fixed shape of at most {} elements", input.name,
               ir::kMostBoundElements);
  for (const Extents& given : {values.min, values.opt, values.max})
    STOKER_CHECK(std::ssize(given) == count, "input '{}' has {} elements, but is given {} shape values", input.name,
                 count, given.size());
  for (int64_t k = 0; k < count; ++k)
    STOKER_CHECK(values.min[k] <= values.opt[k] && values.opt[k] <= values.max[k],
                 "element {} of input '{}' needs minimum <= optimum <= maximum, but they are {}, {} and {}", k,
                 input.name, values.min[k], values.opt[k], values.max[k]);
}

void add_shape_values(const network::Network& network, const network::Profile& values, SymbolicProfile& profile) {
  check_names(network, values);
  for (int input = 0; input < std::ssize(network.inputs); ++input) {
    const auto found = values.find(network.tensors[network.inputs[input]].name);
    if (found == values.end()) continue;
    check_value_range(network, network.inputs[input], profile.ranges[input], found->second);
    const auto& [min, opt, max] = profile.value_ranges[input] = found->second;
    std::vector<ir::Expr>& elements = profile.values[input];
    for (size_t k = 0; k < opt.size(); ++k) elements.push_back(variable_in(profile, {{min[k], max[k]}, opt[k]}));
  }
}

}  // namespace

std::vector<SymbolicProfile> symbolic_profiles(const network::Network& network,
                                               const std::vector<network::Profile>& profiles,
                                               const std::vector<network::Profile>& shape_values,
                                               const Multiples& multiples) {
  if (profiles.empty()) return {symbolic_profile(network, {}, multiples)};
  std::vector<SymbolicProfile> results;
  for (const network::Profile& profile : profiles) {
    try {
      SymbolicProfile result = symbolic_profile(network, profile, multiples);
      if (results.size() < shape_values.size()) add_shape_values(network, shape_values[results.size()], result);
      STOKER_CHECK(
          results.empty() || std::ranges::equal(std::views::keys(result.values), std::views::keys(results[0].values)),
          "it gives shape values to other inputs than the first profile does");
      results.push_back(std::move(result));
    } catch (const Error& error) {
      fail("optimisation profile {}: {}", results.size(), error.what());
    }
  }
  return results;
}

std::optional<ir::Expr> symbol_in(const ir::Expr& extent) {
  if (extent.op() == ir::Op::constant) return std::nullopt;
  return extent.op() == ir::Op::symbol ? extent : ir::find_all(extent, ir::Op::symbol).front();
}

}  // namespace stoker::engine
