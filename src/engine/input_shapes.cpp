#include "engine/input_shapes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "ir/flow.h"

namespace stoker::engine {
namespace {

/// Of a symbol. One that is an element of a shape input may well be -1.
constexpr int64_t kUnknown = INT64_MIN;

std::optional<int64_t> value_if_known(const ir::Expr& size, std::span<const int64_t> symbols) {
  for (const ir::Expr& symbol : ir::find_all(size, ir::Op::symbol))
    if (symbol.id() >= std::ssize(symbols) || symbols[symbol.id()] == kUnknown) return std::nullopt;
  return ir::evaluate(size, symbols);
}

}  // namespace

InputShapes::InputShapes(const Engine::State& engine, int profile)
    : engine_(&engine), profile_(&engine.profile(profile)), profile_index_(profile) {
  for (const network::ShapeRange& range : profile_->ranges)
    shapes_.push_back(range.min == range.max ? std::optional(range.min) : std::nullopt);
}

void InputShapes::follow(const Engine::State& engine) {
  engine_ = &engine;
  profile_ = &engine.profile(profile_index_);
  symbols_.reset();
}

bool InputShapes::set(int port, const Extents& shape) {
  const std::string& name = engine_->port(port).name;
  STOKER_CHECK(engine_->port(port).is_input, "'{}' is an output: its shape follows from those of the inputs", name);
  if (shapes_[port] == shape) return false;
  const network::ShapeRange& range = profile_->ranges[port];
  STOKER_CHECK(shape.size() == range.min.size(), "input '{}' has {} dimensions, but the shape {} has {}", name,
               range.min.size(), to_string(shape), shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    STOKER_CHECK(shape[axis] >= range.min[axis] && shape[axis] <= range.max[axis],
                 "input '{}' cannot have the shape {}: axis {} is {}, and optimisation profile {} allows {} to {}",
                 name, to_string(shape), axis, shape[axis], profile_index_, range.min[axis], range.max[axis]);
  Shapes alone(shapes_.size());
  alone[port] = shape;
  solve(alone, {});
  shapes_[port] = shape;
  symbols_.reset();
  return true;
}

bool InputShapes::set_values(int port, const void* elements) {
  if (elements == nullptr) {
    if (values_.erase(port) == 0) return false;
    symbols_.reset();
    return true;
  }
  const Port& input = engine_->ports[port];
  const network::ShapeRange& range = profile_->value_ranges.at(port);
  Extents values(range.min.size());
  if (input.dtype == DType::i32)
    std::copy_n(static_cast<const int32_t*>(elements), values.size(), values.begin());
  else
    std::copy_n(static_cast<const int64_t*>(elements), values.size(), values.begin());
  if (const auto known = values_.find(port); known != values_.end() && known->second == values) return false;
  for (size_t k = 0; k < values.size(); ++k)
    STOKER_CHECK(values[k] >= range.min[k] && values[k] <= range.max[k],
                 "element {} of shape input '{}' is {}, and optimisation profile {} allows {} to {}", k, input.name,
                 values[k], profile_index_, range.min[k], range.max[k]);
  values_[port] = std::move(values);
  symbols_.reset();
  return true;
}

bool InputShapes::all_set() const { return std::ranges::all_of(shapes_, &std::optional<Extents>::has_value); }

Extents InputShapes::shape(int port) const {
  const bool is_input = engine_->port(port).is_input;
  if (is_input && shapes_[port]) return *shapes_[port];
  const std::vector<int64_t> symbols = is_input ? std::vector(profile_->optimum.size(), kUnknown) : known_symbols();
  Extents extents;
  for (const ir::Expr& extent : engine_->shape_of(port, *profile_))
    extents.push_back(value_if_known(extent, symbols).value_or(-1));
  return extents;
}

std::optional<int64_t> InputShapes::most_elements(int port) const {
  const std::vector<int64_t> symbols = known_symbols();
  bool decided_by_data = false;
  const ir::Expr count =
      rewrite(product(engine_->shape_of(port, *profile_)), [&](const ir::Expr& part) -> std::optional<ir::Expr> {
        if (part.op() != ir::Op::symbol) return std::nullopt;
        decided_by_data = decided_by_data || part.id() >= std::ssize(symbols);
        return value_if_known(part, symbols);
      });
  if (decided_by_data && count.bounds().high >= ir::kMostBoundExtent) return std::nullopt;
  return count.bounds().high;
}

const std::vector<int64_t>& InputShapes::symbols() const {
  if (symbols_) return *symbols_;
  for (size_t port = 0; port < shapes_.size(); ++port)
    STOKER_CHECK(shapes_[port], "the shape of input '{}' is dynamic, and has not been set", engine_->ports[port].name);
  for (const auto& [port, elements] : profile_->values)
    STOKER_CHECK(values_.contains(port) || elements.empty(), "no address is set for shape input '{}'",
                 engine_->ports[port].name);
  return symbols_.emplace(solve(shapes_, values_));
}

std::vector<int64_t> InputShapes::known_symbols() const {
  const bool complete = symbols_ || (all_set() && values_.size() == profile_->values.size());
  return complete ? symbols() : solve(shapes_, values_);
}

std::vector<int64_t> InputShapes::solve(const Shapes& shapes, const Values& values) const {
  std::vector<int64_t> symbols(profile_->optimum.size(), kUnknown);
  std::vector<std::pair<size_t, size_t>> sources(symbols.size());  // the port and axis that gave each its value
  for (size_t port = 0; port < shapes.size(); ++port) {
    for (size_t axis = 0; shapes[port] && axis < shapes[port]->size(); ++axis) {
      const std::optional<ir::Expr> symbol = symbol_in(profile_->shapes[port][axis]);
      if (!symbol) continue;
      const int64_t given = (*shapes[port])[axis];
      const int64_t factor = profile_->factors[symbol->id()];
      STOKER_CHECK(given % factor == 0,
                   "input '{}' cannot have the shape {}: axis {} is {}, and must be a multiple of {}",
                   engine_->ports[port].name, to_string(*shapes[port]), axis, given, factor);
      const auto [other_port, other_axis] = std::exchange(sources[symbol->id()], {port, axis});
      const int64_t other = std::exchange(symbols[symbol->id()], given / factor);
      STOKER_CHECK(other == kUnknown || other == given / factor,
                   "axis {} of input '{}' is {} and axis {} of input '{}' is {}, but the model gives them one name, so "
                   "they must be equal",
                   other_axis, engine_->ports[other_port].name, other * factor, axis, engine_->ports[port].name, given);
    }
  }
  for (const auto& [port, given] : values)
    for (size_t k = 0; const ir::Expr& element : profile_->values.at(port))
      if (const int64_t value = given[k++]; element.op() == ir::Op::symbol) symbols[element.id()] = value;
  for (const ir::Guard& guard : engine_->guards_of(profile_->general)) {
    if (value_if_known(guard.condition, symbols) != 0) continue;
    std::string given;
    for (size_t port = 0; port < shapes.size(); ++port)
      if (shapes[port]) given += fmt::format(" '{}' {}", engine_->ports[port].name, to_string(*shapes[port]));
    for (const auto& [port, elements] : values)
      given += fmt::format(", with '{}' holding [{}]", engine_->ports[port].name, fmt::join(elements, ", "));
    fail("the model cannot run with the input shapes{}: {}", given, guard.message);
  }
  return symbols;
}

}  // namespace stoker::engine
