#include "ops/node.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/calls.h"
#include "ir/flow.h"
#include "network/structure.h"
#include "ops/contradiction.h"

namespace stoker::ops {

int64_t known(const Expr& value, std::string_view what) {
  if (const auto integer = value.integer()) return *integer;
  throw Undecided(fmt::format("{} must be a constant integer, and cannot depend on data or on a dynamic shape", what));
}

Exprs elements_of(const Tensor& tensor) {
  if (tensor.count().is(0)) return {};
  if (auto elements = ir::bind_elements(tensor.graph(), tensor.value())) return *std::move(elements);
  throw Undecided(fmt::format(
      "its input {} decides a shape, so it must be short, and its own length must be a constant", tensor.describe()));
}

Expr known_item(const Tensor& tensor) {
  const Exprs elements = elements_of(tensor);
  STOKER_CHECK(elements.size() == 1, "expected a scalar, but found {}", tensor.describe());
  return elements[0];
}

DType common_type(const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors)
    STOKER_CHECK(tensor.dtype() == tensors[0].dtype(), "{} and {} must have the same element type",
                 tensors[0].describe(), tensor.describe());
  return tensors[0].dtype();
}

int Node::input_count() const {
  int count = static_cast<int>(inputs_.size());
  for (const auto& [name, attribute] : source_.attributes)
    if (const auto* subgraph = std::get_if<network::Subgraph>(&attribute))
      count = std::min(count, subgraph->first_capture);
  return count;
}

Item Node::item(int position) {
  if (position >= input_count()) return Nothing{};
  input_read_[position] = true;
  return inputs_[position];
}

Item Node::sequence(int position) {
  Item given = item(position);
  STOKER_CHECK(std::holds_alternative<Sequence>(given) || std::holds_alternative<PackedSequence>(given),
               "input {} must be a sequence", position);
  return given;
}

std::optional<Tensor> Node::optional_input(int position) {
  const Item given = item(position);
  return std::holds_alternative<Nothing>(given) ? std::nullopt : std::optional(as_tensor(given));
}

Tensor Node::input(int position) {
  const std::optional<Tensor> tensor = optional_input(position);
  STOKER_CHECK(tensor, "input {} is missing", position);
  return *tensor;
}

Tensor Node::real_input(int position, int least_rank) {
  const Tensor tensor = input(position);
  STOKER_CHECK(is_real(tensor.dtype()), "input {} must be of a floating-point type, but is {}", position,
               tensor.describe());
  STOKER_CHECK(tensor.rank() >= least_rank, "input {} needs at least {} axes, but is {}", position, least_rank,
               tensor.describe());
  return tensor;
}

std::vector<Tensor> Node::inputs() {
  std::vector<Tensor> tensors{input(0)};
  for (int position = 1; position < input_count(); ++position) tensors.push_back(input(position));
  return tensors;
}

Subgraph Node::subgraph(const std::string& name) {
  return [this, subgraph = get<network::Subgraph>(name, {})](Items arguments) {
    const auto captured = inputs_.begin() + subgraph.first_capture;
    arguments.insert(arguments.end(), captured, captured + subgraph.captures);
    Items results = lower_subgraph(graph_, *subgraph.network, arguments);
    graph_.set_origins({source_.name});
    return results;
  };
}

DType Node::dtype(const std::string& name, std::optional<DType> fallback) {
  const int64_t code = fallback ? integer(name, 0) : integer(name);
  const std::optional<DType> dtype = code == 0 ? fallback : dtype_from_onnx(code);
  STOKER_CHECK(dtype, "'{}' is ONNX's element type {}, which is not supported", name, code);
  return *dtype;
}

std::string_view Node::choice(const std::string& name, std::initializer_list<std::string_view> options) {
  if (!has(name)) return *options.begin();
  const std::string value = text(name);
  const auto* found = std::ranges::find(options, value);
  STOKER_CHECK(found != options.end(), "'{}' is '{}', but must be one of {}", name, value, fmt::join(options, ", "));
  return *found;
}

std::optional<Exprs> Node::list(const std::string& name, int position) {
  if (has(name)) {
    const Ints values = integers(name);
    return Exprs(values.begin(), values.end());
  }
  const std::optional<Tensor> tensor = optional_input(position);
  if (!tensor) return std::nullopt;
  STOKER_CHECK(ir::arithmetic_type(tensor->dtype()) == DType::i64, "'{}' must hold integers, but is {}", name,
               tensor->describe());
  return elements_of(*tensor);
}

Exprs Node::required_list(const std::string& name, int position) {
  std::optional<Exprs> items = list(name, position);
  STOKER_CHECK(items, "'{}' is missing", name);
  return *std::move(items);
}

Shape Node::shape_list(const std::string& name, int position) {
  Shape shape = required_list(name, position);
  for (Expr& size : shape) {
    require(less_equal(0, size), fmt::format("'{}' holds a negative extent", name));
    if (depends_on_data(graph_, size)) size = extent(size, ir::kMostBoundExtent, fmt::format("each of '{}'", name));
  }
  return shape;
}

std::optional<Node::Ints> Node::known_list(const std::string& name, int position) {
  const std::optional<Exprs> items = list(name, position);
  if (!items) return std::nullopt;
  Ints values;
  for (const Expr& item : *items) values.push_back(known(item, fmt::format("each of '{}'", name)));
  return values;
}

Expr Node::extent(const Expr& size, const Expr& most, std::string_view what) const {
  const Expr value = ir::bind(graph_, size, {});
  const std::string message =
      fmt::format("{} must be from 0 to {}, but is {}", what, ir::to_string(most), ir::to_string(value));
  require(both(less_equal(0, value), less_equal(value, most)), message);
  if (!depends_on_data(graph_, value)) return value;
  Expr bounded = ir::bind(graph_, value, {0, std::min(most.bounds().high, ir::kMostBoundExtent)});
  require(less_equal(bounded, most), message);  // for the planner's guesses, which do not know that the two are equal
  return bounded;
}

Tensor Node::map(DType dtype, Shape shape, const ir::Graph::Body& body) const {
  return wrap(graph_.map(dtype, std::move(shape), body));
}

Tensor Node::concat(const std::vector<Tensor>& parts, int axis) const {
  common_type(parts);
  std::vector<ir::Value> values;
  for (const Tensor& part : parts) {
    require_shape(part, with(parts[0].shape(), axis, part.extent(axis)), "each part");
    values.push_back(part.value());
  }
  return wrap(ir::concat(graph_, values, axis));
}

std::vector<Tensor> Node::split(const Tensor& x, int axis, const Exprs& lengths) const {
  std::vector<Tensor> parts;
  Expr start = 0;
  for (const Expr& given : lengths) {
    require(less_equal(0, given), "a part's length is negative");
    const Expr length = depends_on_data(graph_, given) ? extent(given, x.extent(axis), "a part's length") : given;
    parts.push_back(x.sliced(axis, start, length));
    start = start + length;
  }
  require_equal(start, x.extent(axis), "the parts' total length and the input's");
  return parts;
}

Tensor Node::matmul(const Tensor& a, const Tensor& b, const std::optional<Tensor>& bias) const {
  const DType dtype = common_type({a, b, bias.value_or(a)});
  require_equal(a.extent(-1), b.extent(-2), "the inner extents of a product");
  if (is_real(dtype)) return wrap(ir::matmul(graph_, a.value(), b.value(), value_of(bias)));
  return map(dtype, with(a.shape(), a.rank() - 1, b.extent(-1)), [&](const Index& i) {
    const Index column = part(i, a.rank() - b.rank());
    const Expr total = sum(
        a.extent(-1), [&](const Expr& k) { return a(with(i, a.rank() - 1, k)) * b(with(column, b.rank() - 2, k)); });
    return bias ? total + (*bias)({i.back()}) : total;
  });
}

void Node::require(const Expr& condition, const std::string& message) const {
  if (condition.is(0)) throw Contradiction(message);
  if (!proved(condition)) graph_.require(condition, fmt::format("{}: {}", describe(source_), message));
}

void Node::require_equal(const Expr& a, const Expr& b, std::string_view what) const {
  if (a != b)
    require(equal(a, b), fmt::format("{} must be equal, but are {} and {}", what, ir::to_string(a), ir::to_string(b)));
}

void Node::require_shape(const Tensor& tensor, const Shape& shape, std::string_view what) const {
  if (tensor.shape() == shape) return;
  Expr same = ir::truth(tensor.rank() == shape.size());
  for (int axis = 0; axis < tensor.rank() && !same.is(0); ++axis)
    same = both(same, equal(tensor.extent(axis), shape[axis]));
  require(same, fmt::format("{} must have the shape {}, but is {}", what, ir::to_string(shape), tensor.describe()));
}

Shape Node::broadcast(const Shape& a, const Shape& b) const {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  for (size_t axis = a.size() - b.size(); const Expr& other : b) {
    Expr& extent = result[axis++];
    if (extent == other || other.is(1)) continue;
    if (!extent.is(1))
      require(either(equal(extent, other), either(equal(extent, 1), equal(other, 1))),
              fmt::format("the shapes {} and {} do not broadcast", ir::to_string(a), ir::to_string(b)));
    // An extent that cannot be 1 is the answer, whatever the other turns out to be.
    extent = equal(other, 1).is(0) && !extent.integer() ? other : select(equal(extent, 1), other, extent);
  }
  return result;
}

Tensor Node::stretch(const Tensor& tensor, const Shape& target) const {
  Expr fits = ir::truth(tensor.rank() <= target.size());
  for (int back = 1; back <= tensor.rank() && !fits.is(0); ++back)
    fits =
        both(fits, either(equal(tensor.extent(-back), 1), equal(tensor.extent(-back), target[target.size() - back])));
  if (!proved(fits))
    require(fits, fmt::format("{} does not broadcast to {}", tensor.describe(), ir::to_string(target)));
  return tensor.broadcast_to(target);
}

void Node::check_all_read() const {
  for (const auto& [name, value] : source_.attributes)
    STOKER_CHECK(attributes_read_.contains(name), "the attribute '{}' is not supported", name);
  for (int position = 0; position < input_count(); ++position)
    STOKER_CHECK(input_read_[position] || std::holds_alternative<Nothing>(inputs_[position]),
                 "input {} is not supported", position);
}

}  // namespace stoker::ops
